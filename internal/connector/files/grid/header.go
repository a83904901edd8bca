package grid

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"weir/internal/fault"
	"weir/internal/project"
)

const (
	// The header and the separator are chosen by this many rows, or bytes.
	sampleRows  = 50
	sampleBytes = 1 << 20
)

// record is a row that is not empty, kept beyond the next.
type record struct {
	cells []Cell
	line  int
	// start and end are its offsets in a CSV file, and next is the line after it.
	start, end int64
	next       int
	// quoted counts its cells that are in quotes.
	quoted int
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

func (r record) filled() (n int) {
	for i := range r.cells {
		if len(bytes.TrimSpace(r.cells[i].Text)) > 0 {
			n++
		}
	}
	return n
}

// figure reports whether a cell is a number or a date, but no year, which is a common heading.
func (c Cell) figure() bool {
	text := bytes.TrimSpace(c.Text)
	year := len(text) == 4 && (bytes.HasPrefix(text, []byte("19")) || bytes.HasPrefix(text, []byte("20")))
	return !year && bytes.ContainsAny(text, "0123456789") && len(bytes.Trim(text, "0123456789.,-+/: ")) == 0
}

func (r record) hasFigures() bool { return slices.ContainsFunc(r.cells, Cell.figure) }

// findHeader returns the place of the record that is the header or, in a file that has none, the first row.
func findHeader(records []record, in project.Input) (int, error) {
	if in.Header != nil && !*in.Header {
		return 0, nil
	}
	at := 0
	if in.SkipRows == nil {
		at = belowTitle(records)
	}
	if in.Header == nil && at+1 < len(records) && alike(records[at], records[at+1]) {
		return 0, fault.At(Place(records[at].line, ""), fault.New("the first row looks like data, not like the columns' names").Fix("set header: false, or header: true"))
	}
	return at, nil
}

// belowTitle passes over rows only if they are much shorter than the table's, and what follows reads like names.
func belowTitle(records []record) int {
	width := 0
	for _, r := range records {
		width = max(width, r.filled())
	}
	at := slices.IndexFunc(records, func(r record) bool { return 2*r.filled() > width })
	// Details of an export are pairs, which in a narrow table only an empty row sets apart.
	for i := 1; i < len(records) && records[i-1].filled() <= 2; i++ {
		if records[i].line > records[i-1].next && records[i].filled() > 2 {
			at = max(at, i)
		}
	}
	if at <= 0 || records[at].hasFigures() {
		return 0
	}
	// A header may have a blank first cell. A title hardly starts in the second of two columns.
	if above := records[at-1]; width == 2 && !above.cells[0].filled() && records[at].cells[0].filled() {
		return at - 1
	}
	return at
}

// alike reports whether two rows have figures, and in the same columns.
func alike(a, b record) bool {
	for i := range min(len(a.cells), len(b.cells)) {
		if len(a.cells[i].Text) > 0 && len(b.cells[i].Text) > 0 && a.cells[i].figure() != b.cells[i].figure() {
			return false
		}
	}
	return a.hasFigures()
}

// heading is what lies above a table's rows.
type heading struct {
	names
	// Title is the last line that was taken for a title, or 0.
	Title int
}

// read takes the names from a sample, and returns the place of the first row of data in it.
func (h *heading) read(records []record, in project.Input) (first int, _ error) {
	at, err := findHeader(records, in)
	if err != nil || len(records) == 0 {
		return 0, err
	}
	if at > 0 {
		h.Title = records[at-1].line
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
