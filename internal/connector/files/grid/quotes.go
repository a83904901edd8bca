package grid

import (
	"bytes"
	"slices"
)

// readQuotes decides what quotes mean in a file. If the file quotes only where it has to, "" is
// the empty string. If it also quotes names or figures, quotes carry no meaning.
func (d *dialect) readQuotes(header *record, rows []record) {
	needless := func(c Cell) bool { return c.Kind == Quoted && c.isFigure() && bytes.IndexByte(c.Text, d.separator) < 0 }
	quotesFigures := slices.ContainsFunc(rows, func(r record) bool { return slices.ContainsFunc(r.cells, needless) })
	if header != nil && header.quoted < header.filled() && !quotesFigures {
		d.emptyText = Text
	}
	// With a comma as the separator, "3,10" needs its quotes both as a list and as a number, so they prove nothing.
	if d.separator != ',' && all(rows, func(r record) bool { return r.quoted >= r.filled() }) {
		d.quotedText = Plain
	}
}

// mayBeSeveralRows reports whether each line of a multi-line record would be a valid row if its quotes were
// plain text. Then the opening quote is probably a stray one, and the closing quote an inch mark.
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
	// Prose rarely has tabs but often has commas, so with a comma as the separator the lines must also look like rows.
	for column := range fields {
		if d.separator == '\t' || all(rows, func(r record) bool { return r.cells[column].isFigure() }) {
			return true
		}
	}
	last := bytes.LastIndexByte(text, d.quote)
	inchMark := last > 0 && text[last-1]-'0' <= 9
	return inchMark && !slices.ContainsFunc(rows, record.hasFigures) && !bytes.Contains(text, []byte{d.separator, ' '})
}
