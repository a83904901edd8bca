package grid

import (
	"bytes"
	"slices"
)

// readQuotes finds what a file means by its quotes. One that quotes only where it has to
// means the empty text by "", and one that quotes its names or figures means nothing by it.
func (d *dialect) readQuotes(header *record, rows []record) {
	needless := func(c Cell) bool { return c.Kind == Quoted && c.isFigure() && bytes.IndexByte(c.Text, d.separator) < 0 }
	quotesFigures := slices.ContainsFunc(rows, func(r record) bool { return slices.ContainsFunc(r.cells, needless) })
	if header != nil && header.quoted < header.filled() && !quotesFigures {
		d.emptyText = Text
	}
	// Beside commas, "3,10" is written the same as a list and as a number, whatever else is in quotes.
	if d.separator != ',' && all(rows, func(r record) bool { return r.quoted >= r.filled() }) {
		d.quotedText = Plain
	}
}

// mayBeSeveralRows reports whether a record of several lines is also as many rows, if its quotes are taken
// for text: then the first is likely a stray one, and the last an inch mark.
func (d *dialect) mayBeSeveralRows(text []byte, fields int) bool {
	if fields == 1 || bytes.Contains(text, []byte{d.quote, d.quote}) {
		return false
	}
	var rows []record
	for line := range bytes.Lines(text) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		} else if bytes.Count(line, []byte{d.separator}) != fields-1 {
			return false
		}
		var row record
		for field := range bytes.SplitSeq(line, []byte{d.separator}) {
			row.cells = append(row.cells, Cell{Text: field})
		}
		rows = append(rows, row)
	}
	// Text has no tabs, but it has commas, so beside those the lines must look like rows too.
	for column := range fields {
		if d.separator == '\t' || all(rows, func(r record) bool { return r.cells[column].isFigure() }) {
			return true
		}
	}
	last := bytes.LastIndexByte(text, d.quote)
	inchMark := last > 0 && text[last-1]-'0' <= 9
	return inchMark && !slices.ContainsFunc(rows, record.hasFigures) && !bytes.Contains(text, []byte{d.separator, ' '})
}
