package grid

import (
	"bytes"
	"slices"

	"weir/internal/fault"
)

// belowTitle returns the index of the header, below any title. If the rows above it could also be data, it returns an error too.
func belowTitle(records []record) (int, error) {
	at := firstOfTable(records)
	if at > 0 && !isTitle(records[:at], records[at], records[at+1:]) {
		return at, fault.At(Place(records[at].line, ""), fault.New("the rows above are shorter, and may be a title or data").
			Fix("set skip_rows: %d if this line is the header, or skip_rows: 0; for a file of one column, set separator: to a character that it lacks", records[at].line-1))
	}
	return at, nil
}

// firstOfTable finds a row that reads like names, below rows of another shape than the table's.
func firstOfTable(records []record) int {
	width := widthOf(records)
	at := slices.IndexFunc(records, func(r record) bool { return 2*r.filled() > width })
	// An export's details are pairs of a label and a value. Above a narrow table, only an empty row separates them from it.
	for i := 1; i < len(records) && records[i-1].filled() <= 2; i++ {
		if records[i].line > records[i-1].next && records[i].filled() > 2 {
			at = max(at, i)
		}
	}
	if at == 0 && len(records) > 1 && isPageHeading(records[0], records[1]) && namesFigures(records[1], records[2:]) {
		return 1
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

// isPageHeading reports whether a row is like SAP's page heading of date, name and page number: set apart, and unlike the rows of the table below.
func isPageHeading(r, header record) bool {
	otherFields := !r.inSheet && len(r.cells) != len(header.cells)
	return header.line > r.next && r.hasFigures() && (otherFields || r.filled() < header.filled())
}

// isTitle needs more evidence the narrower the table is, since one stray separator is enough to make two columns.
func isTitle(title []record, header record, rows []record) bool {
	wide := header.filled() > 2
	apart := header.line > title[len(title)-1].next || all(title, record.isComment)
	named := namesFigures(header, rows)
	// A cell further to the right may be the only name in a header, as pandas writes one beside an index.
	oneCellEach := all(title, func(r record) bool {
		return r.filled() == 1 && r.margin() <= header.margin() && (r.inSheet || len(r.cells) == len(header.cells))
	})
	switch {
	case isTable(title) || mayBeTable(title), !apart && slices.ContainsFunc(title, header.mayLieBelow):
		return false
	case len(rows) == 0:
		return wide && apart
	case wide:
		return apart || named || oneCellEach
	case len(title) == 1:
		return apart || named
	}
	return apart && named || all(title, record.isComment)
}

// mayLieBelow reports whether a row may be data below a header that names only some of its columns.
func (r record) mayLieBelow(header record) bool {
	fits := r.inSheet || len(header.cells) == len(r.cells)
	return fits && header.filled() > 1 && !header.hasFigures() && !header.isLabelled() && !header.isComment()
}

// margin counts the blank cells in front.
func (r record) margin() int {
	return slices.IndexFunc(r.cells, func(c Cell) bool { return !c.blank() })
}

// isLabelled reports whether a row is like "Created:", "2026-01-31".
func (r record) isLabelled() bool {
	return bytes.HasSuffix(bytes.TrimSpace(r.firstFilled()), []byte(":"))
}

// mayBeTable reports whether there are too many consecutive rows for a title: three with several cells, or many with one.
func mayBeTable(records []record) bool {
	const fewestPairs, fewestSingles = 3, 10
	run := 0
	for i, r := range records {
		if i > 0 && (r.line > records[i-1].next || r.filled() != records[i-1].filled()) {
			run = 0
		}
		run++
		if r.isComment() || r.isLabelled() {
			run = 0
		}
		if run >= fewestSingles || run >= fewestPairs && r.filled() > 1 {
			return true
		}
	}
	return false
}

func (r record) isComment() bool { return bytes.HasPrefix(r.cells[0].Text, []byte("#")) }

// namesFigures reports whether a row has no figures, and stands above a column that has mostly those.
func namesFigures(header record, rows []record) bool {
	if header.hasFigures() {
		return false
	}
	for column, name := range header.cells {
		figures, words := 0, 0
		for _, r := range rows {
			if r.cell(column).isFigure() {
				figures++
			} else if r.cell(column).isWord() {
				words++
			}
		}
		if figures > words && name.isWord() {
			return true
		}
	}
	return false
}

// isTable reports whether some rows are names above a column of figures, with no empty row between.
func isTable(records []record) bool {
	if len(records) < 3 || records[len(records)-1].line-records[0].line >= len(records) || records[0].hasFigures() {
		return false
	}
	for column, name := range records[0].cells {
		// Details such as "Created: 2026-01-31" have their figures to the right of a label.
		values := all(records[1:], func(r record) bool {
			return r.cell(column).isFigure() && !r.isLabelled()
		})
		if values && name.isWord() {
			return true
		}
	}
	return false
}
