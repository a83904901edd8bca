package grid

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/fault"
	"weir/internal/project"
)

// Sheet is the rows of one sheet. Its lines are Excel's rows.
type Sheet struct {
	heading
	name, part string
	book       *Workbook
	decoder    *xml.Decoder
	// waiting are the rows that were read to find the header.
	waiting []record
	// line is that of the last row that was returned, and row that of the last that was read.
	line, row int
	cells     []Cell
}

// Sheet opens the sheet that the input names, or else the first that has a table.
func (w *Workbook) Sheet(in project.Input) (s *Sheet, err error) {
	if in.Sheet != "" {
		s, err = w.openSheet(in.Sheet, in)
	} else {
		s, err = w.firstTable(in)
	}
	if err != nil || len(s.waiting) == 0 {
		return s, err
	}
	return s, s.readHeader(in)
}

// openSheet reads a sheet's first rows.
func (w *Workbook) openSheet(name string, in project.Input) (*Sheet, error) {
	found, err := w.find(name)
	if err != nil {
		return nil, err
	}
	s := &Sheet{book: w, name: found.Name, part: found.part}
	if s.decoder, err = w.open(found.part); err != nil {
		return nil, err
	}
	s.waiting, err = sample(in, s.readRow)
	return s, err
}

func (s *Sheet) readHeader(in project.Input) error {
	records := s.waiting
	at, ambiguity := findHeader(records, in)
	if ambiguity != nil && at == 0 {
		return ambiguity
	}
	// Merged cells may show that what looked like a title is part of the header.
	if (in.Header == nil || *in.Header) && (ambiguity != nil || lacksNames(records[at], records[at+1:])) {
		merges, err := s.book.merges(s.part, records[len(records)-1].line)
		if err != nil {
			return err
		}
		if first, last := headerRows(records, at, merges); first < last {
			s.note("lines %d to %d are the header, as their merged cells show; set skip_rows: to take only the last", records[first].line, records[last].line)
			records = slices.Replace(records, first, last+1, joinHeader(records[first:last+1], merges))
			at = first
		}
	}
	if ambiguity != nil {
		at, ambiguity = findHeader(records, in)
		if ambiguity != nil {
			return ambiguity
		}
	}
	first, err := s.read(records, at, in)
	s.waiting = records[first:]
	return err
}

// Line implements Rows.
func (s *Sheet) Line() int { return s.line }

// Next implements Rows.
func (s *Sheet) Next() ([]Cell, error) {
	for {
		var r record
		var err error
		if len(s.waiting) > 0 {
			r, s.waiting = s.waiting[0], s.waiting[1:]
		} else if r, err = s.readRow(); err != nil {
			return nil, err
		}
		s.line = r.line
		if empty(r.cells) {
			continue
		}
		for len(s.list) < len(r.cells) {
			s.add("")
		}
		return r.cells, nil
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (s *Sheet) readRow() (record, error) {
	s.cells = s.cells[:0]
	for column := -1; ; {
		token, err := s.decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return record{}, err
		} else if err != nil {
			return record{}, damaged(err)
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "row" {
			return record{cells: s.cells, line: s.row, next: s.row + 1, inSheet: true}, nil
		}
		switch start, _ := token.(xml.StartElement); start.Name.Local {
		case "row":
			number, _ := strconv.Atoi(attribute(start, "r")) // without one, it is the next
			s.row = max(number, s.row+1)
		case "c":
			column = max(columnOf(attribute(start, "r")), column+1)
			if err := s.readCell(start, column); err != nil {
				return record{}, s.errorAt(s.row, column, err)
			}
		}
	}
}

// columnOf returns the place of a cell such as AB7 in its row.
func columnOf(reference string) (column int) {
	for i := 0; i < min(len(reference), 4) && reference[i] >= 'A'; i++ {
		column = 26*column + int(reference[i]-'A') + 1
	}
	return column - 1
}

func (s *Sheet) readCell(start xml.StartElement, column int) error {
	kind, style := attribute(start, "t"), attribute(start, "s")
	text, formula, err := content(s.decoder)
	switch {
	case err != nil:
		return err
	case formula && (text == nil || len(text) == 0 && kind != "str"):
		return fault.New("the formula has never been calculated").Fix("open the workbook in Excel, and save it")
	case len(text) == 0:
		return nil
	case column >= MaxColumns:
		return tooWide()
	case len(text) > MaxRowBytes:
		return tooLong()
	}
	cell, err := s.book.cell(text, kind, style)
	for len(s.cells) < column {
		s.cells = append(s.cells, Cell{})
	}
	s.cells = append(s.cells, cell)
	return damaged(err)
}

func (w *Workbook) cell(text []byte, kind, style string) (Cell, error) {
	switch kind {
	case "s":
		at, err := strconv.Atoi(string(text))
		if err != nil || at < 0 || at >= len(w.texts) {
			return Cell{}, errors.New("a cell's text is missing")
		}
		return Cell{w.texts[at], Quoted}, nil
	case "b":
		return Cell{strconv.AppendBool(nil, string(text) == "1" || string(text) == "true"), Truth}, nil
	case "", "n":
		var shown numberFormat
		if at, _ := strconv.Atoi(style); at >= 0 && at < len(w.styles) {
			shown = w.styles[at]
		}
		return w.number(string(text), shown)
	}
	return Cell{unescape(text), Quoted}, nil
}

const (
	// lastDay is 31 December 9999.
	lastDay = 2958465
	// leapDay is 29 February 1900, which Excel counts although there was none.
	leapDay = 60
	// longestSpan is the most days that a cell formatted as a time is read as a duration. A larger value is read as a timestamp.
	longestSpan = 366
)

// number writes a number as Excel shows it in full: a date as such, and else with at most 15 digits.
func (w *Workbook) number(text string, shown numberFormat) (Cell, error) {
	value, err := strconv.ParseFloat(text, 64)
	switch whole := !strings.ContainsAny(text, ".eE"); {
	case err != nil:
		return Cell{}, err
	case shown.date && value >= 0 && value < lastDay+1, shown.clock && value >= 0 && value < lastDay:
		return Cell{w.moment(value, shown), Plain}, nil
	case whole && value >= 0 && len(text) < shown.zeros:
		return Cell{[]byte(strings.Repeat("0", shown.zeros-len(text)) + text), Plain}, nil
	case whole:
		return Cell{[]byte(text), Number}, nil
	}
	return Cell{strconv.AppendFloat(nil, value, 'g', 15, 64), Number}, nil
}

func (w *Workbook) moment(days float64, shown numberFormat) []byte {
	millis := int64(math.Round(days * 24 * 3600 * 1000))
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if w.from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < leapDay {
		epoch = epoch.AddDate(0, 0, 1)
	}
	at := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	switch {
	case !shown.date && (shown.elapsed || days < longestSpan):
		return at.AppendFormat(fmt.Appendf(nil, "%02d", millis/(3600*1000)), ":04:05.999")
	case millis%(24*3600*1000) == 0:
		return at.AppendFormat(nil, time.DateOnly)
	}
	return at.AppendFormat(nil, "2006-01-02 15:04:05.999")
}
