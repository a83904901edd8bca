package grid

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode"

	"weir/internal/fault"
	"weir/internal/project"
)

const (
	// The header and the separator are chosen by this many rows, or bytes.
	sampleRows  = 50
	sampleBytes = 1 << 20
)

// record is a copy of a row that is not empty. It stays valid after the next row is read.
type record struct {
	cells []Cell
	line  int
	// start and end are its offsets in a CSV file, and next is the line after it.
	start, end int64
	next       int
	// quoted counts its cells that are in quotes.
	quoted int
	// inSheet is set for a row of a workbook, whose cells do not depend on a separator.
	inSheet bool
}

// sample returns the first records below the lines to skip, and the error that ended them early, if one did.
func sample(in project.Input, next func() (record, error)) (records []record, _ error) {
	for size := 0; len(records) < sampleRows && (size < sampleBytes || len(records) < 3); {
		r, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return records, err
		}
		if empty(r.cells) || in.SkipRows != nil && r.line <= *in.SkipRows {
			continue
		}
		r.cells = slices.Clone(r.cells)
		for i := range r.cells {
			r.cells[i].Text = bytes.Clone(r.cells[i].Text)
			size += len(r.cells[i].Text)
		}
		records = append(records, r)
	}
	return records, nil
}

// cell returns a Null one beyond the record's end.
func (r record) cell(column int) Cell {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return Cell{}
}

func (r record) filled() (n int) {
	for i := range r.cells {
		if !r.cells[i].blank() {
			n++
		}
	}
	return n
}

// widthOf returns the most cells that any of the records fills.
func widthOf(records []record) (width int) {
	for _, r := range records {
		width = max(width, r.filled())
	}
	return width
}

func all[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !holds(item) })
}

func (c Cell) blank() bool { return len(bytes.TrimSpace(c.Text)) == 0 }

// isFigure reports whether a cell is a number, an amount or a date. A year does not count, since years are common headings.
func (c Cell) isFigure() bool {
	text := bytes.TrimFunc(c.Text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
	year := len(text) == 4 && (bytes.HasPrefix(text, []byte("19")) || bytes.HasPrefix(text, []byte("20")))
	characters := "0123456789.,-+/: "
	if len(text) > len("2006-01-02T") && text[len("2006-01-02")] == 'T' {
		characters += "TZ"
	}
	return !year && bytes.ContainsAny(text, "0123456789") && len(bytes.Trim(text, characters)) == 0
}

// placeholders stand for a figure that is missing.
var placeholders = []string{"n/a", "#n/a", "n.a.", "na", "nan", "null", "none", `\n`, "-", "?"}

// isWord reports whether a cell is filled with something other than a figure or a placeholder for one.
func (c Cell) isWord() bool {
	isText := func(placeholder string) bool { return bytes.EqualFold(bytes.TrimSpace(c.Text), []byte(placeholder)) }
	return !c.blank() && !c.isFigure() && !slices.ContainsFunc(placeholders, isText)
}

func (r record) hasFigures() bool { return slices.ContainsFunc(r.cells, Cell.isFigure) }

// findHeader returns the place of the record that is the header or, in a file that has none, the first row.
func findHeader(records []record, in project.Input) (at int, err error) {
	if len(records) == 0 || in.Header != nil && !*in.Header {
		return 0, nil
	}
	if in.SkipRows == nil {
		at, err = belowTitle(records)
	}
	if err == nil && in.Header == nil && isData(records[at], records[at+1:]) {
		return 0, fault.At(Place(records[at].line, ""), fault.New("the first row looks like data, not like the columns' names").Fix("set header: false, or header: true"))
	}
	return at, err
}

// isData reports whether a row looks like data and not like a header. It must have a figure in a column where the
// next row has no word, or a later row has a figure. It must not have a word above a figure.
func isData(r record, below []record) bool {
	var next record
	if len(below) > 0 {
		next = below[0]
	}
	figures := false
	for i, cell := range r.cells {
		if cell.isWord() && next.cell(i).isFigure() {
			return false
		}
		hasFigure := func(later record) bool { return later.cell(i).isFigure() }
		figures = figures || cell.isFigure() && (!next.cell(i).isWord() || slices.ContainsFunc(below, hasFigure))
	}
	return figures
}

// heading is what lies above a table's rows.
type heading struct{ names }

func (h *heading) noteTitle(line int) {
	h.note("all down to line %d is taken for a title; set skip_rows: if it is not", line)
}

// read takes the names from the header's record, and returns the place of the first row of data in the sample.
func (h *heading) read(records []record, at int, in project.Input) (first int, _ error) {
	if at > 0 {
		h.noteTitle(records[at-1].line)
	}
	headed := in.Header == nil || *in.Header
	for _, cell := range records[at].cells {
		if !headed {
			cell.Text = nil
		} else if bytes.IndexByte(cell.Text, 0) >= 0 {
			return 0, fault.At(Place(records[at].line, ""), notUTF8())
		}
		h.add(string(cell.Text))
	}
	if headed {
		at++
	}
	return at, nil
}
