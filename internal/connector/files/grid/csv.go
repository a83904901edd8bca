package grid

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/project"
)

const (
	byteOrderMark = "\ufeff"
	separators    = ",;\t|"
)

// CSV is how one file is written, and where its rows are.
type CSV struct {
	heading
	dialect
	// Offset and FirstLine are those of the first row.
	Offset    int64
	FirstLine int
	// fields is how many each row has.
	fields int
	// quoteKnown is set if the input or the header shows that quotes are no part of the text.
	quoteKnown bool
}

// Sniff reads the start of a file, several times. Its error may be about a row below the header.
func Sniff(open func() (io.Reader, error), in project.Input) (*CSV, error) {
	c, records, cut := chooseSeparator(open, in)
	if len(records) == 0 {
		return c, cut
	}
	at, err := findHeader(records, in)
	if err != nil {
		return nil, cmp.Or(cut, err)
	}
	first, err := c.read(records, at, in)
	if err != nil {
		return nil, err
	}
	c.Offset, c.FirstLine, c.fields = records[0].start, records[0].line, len(c.list)
	var header *record
	if first > 0 {
		header = &records[first-1]
		c.Offset, c.FirstLine = header.end, header.next
		c.spaced = c.separator != ' ' && header.spaced()
	}
	if c.fields == 1 && in.Separator == "" && slices.ContainsFunc(records, record.hasSeparator) {
		c.note("it is read as one column, since no separator fits all rows; set separator: if one does")
	}
	rows := records[first:]
	c.readQuotes(header, rows)
	c.quoteKnown = in.Quote != "" || header != nil && header.quoted > 0
	if len(rows) > 0 {
		c.allowTrailingSeparator(rows)
	}
	return c, nil
}

func (r record) hasSeparator() bool {
	return r.cells[0].Kind == Plain && bytes.ContainsAny(r.cells[0].Text, separators)
}

func (r record) spaced() bool {
	return len(r.cells) > 1 && !slices.ContainsFunc(r.cells[1:], func(c Cell) bool { return len(c.Text) > 0 && c.Text[0] != ' ' }) && r.filled() > 1 && r.quoted <= 1
}

// allowTrailingSeparator takes a file in which only the header ends in a separator, or only the rows do.
func (c *CSV) allowTrailingSeparator(rows []record) {
	switch n := c.fields; {
	case c.list[n-1].Generated && all(rows, func(r record) bool { return len(r.cells) == n-1 }):
		c.fields--
	case len(rows) > 1 && all(rows, func(r record) bool { return len(r.cells) == n+1 && r.cells[n].Kind == Null }):
		c.fields++
		c.add("")
	}
}

// chooseSeparator picks the separator that splits the first rows most evenly.
func chooseSeparator(open func() (io.Reader, error), in project.Input) (best *CSV, records []record, cut error) {
	separator, quote := in.Characters()
	candidates := []byte(separators)
	if separator != 0 {
		candidates = []byte{separator}
	}
	var most []int
	for _, candidate := range candidates {
		from, err := open()
		if err != nil {
			return nil, nil, err
		}
		s := newScanner(from, dialect{separator: candidate, quote: quote, backslash: in.Escape == `\`, emptyText: Plain, quotedText: Quoted}, 1)
		if err := s.skipPreamble(in); err != nil {
			return nil, nil, err
		}
		sampled, err := sample(in, s.keep)
		score := regularity(sampled)
		if len(sampled) == 0 && len(s.cells) > 0 && err != nil {
			score[0] = 1 // A bad first row that has fields is not to pass for a good one that has none.
		}
		if in.SkipRows == nil && hasOneColumn(sampled) {
			score[0] = -1
		}
		if best == nil || slices.Compare(score, most) > 0 {
			best, records, cut, most = &CSV{dialect: s.dialect}, sampled, err, score
		}
	}
	return best, records, cut
}

// regularity scores a separator; higher is likelier. Most rows should have the same number of
// fields, more than one, and no single-field row should follow the first such row.
func regularity(records []record) []int {
	counts, common := map[int]int{}, 0
	for _, r := range records {
		if n := len(r.cells); n > 1 {
			counts[n]++
			if counts[n] > counts[common] {
				common = n
			}
		}
	}
	first := slices.IndexFunc(records, func(r record) bool { return len(r.cells) == common })
	if first < 0 {
		return []int{0, 0, 0, len(records)}
	}
	score := 2 * counts[common]
	for _, r := range records[first:] {
		if len(r.cells) == 1 {
			score -= 3
		}
	}
	if first == 0 {
		score = max(score, 1)
	}
	return []int{score, -first, common, len(records)}
}

// hasOneColumn reports whether a separator splits only a few rows, and the other rows are single fields that are not a title.
func hasOneColumn(records []record) bool {
	single := func(r record) bool { return len(r.cells) == 1 }
	first := slices.IndexFunc(records, func(r record) bool { return !single(r) })
	if first < 1 {
		return false
	}
	split := len(slices.DeleteFunc(slices.Clone(records), single))
	_, err := belowTitle(records)
	return err != nil && 2*split < len(records) && (split == 1 || slices.ContainsFunc(records[first:], single))
}

// skipPreamble skips a byte-order mark, Excel's sep= line, and the lines that the input says to skip. Quotes in those lines are ignored.
func (s *scanner) skipPreamble(in project.Input) error {
	if err := s.fill(); err != nil {
		return err
	}
	if bytes.HasPrefix(s.buffer, []byte(byteOrderMark)) {
		s.at = len(byteOrderMark)
	}
	skip := 0
	if text := s.buffer[s.at:]; len(text) > 5 && bytes.EqualFold(text[:4], []byte("sep=")) && (text[5] == '\r' || text[5] == '\n') {
		skip = 1
		if in.Separator == "" {
			s.separator = text[4]
		}
	}
	if in.SkipRows != nil {
		skip = max(skip, *in.SkipRows)
	}
	defer func(quote byte) { s.quote = quote }(s.quote)
	for s.quote = 0; s.next <= skip; {
		if err := s.scan(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) keep() (record, error) {
	start := s.offset + int64(s.at)
	err := s.scan()
	return record{cells: s.cells, line: s.line, next: s.next, start: start, end: s.offset + int64(s.at), quoted: s.quoted}, err
}

// CSVRows are the rows in a part of a file.
type CSVRows struct {
	*scanner
	fields, first int
	quoteKnown    bool
}

// Rows reads from the start of a row, which lies on the given line.
func (c *CSV) Rows(from io.Reader, line int) *CSVRows {
	s := newScanner(from, c.dialect, line)
	s.names = c.names
	return &CSVRows{s, c.fields, line, c.quoteKnown}
}

// Done returns how much of the input the complete rows so far have consumed.
func (r *CSVRows) Done() (bytes int64, lines int) { return r.offset + int64(r.at), r.next - r.first }

// Next implements Rows.
func (r *CSVRows) Next() ([]Cell, error) {
	for {
		switch err := r.scan(); {
		case err != nil:
			return nil, err
		case empty(r.cells):
		case r.next > r.line+1 && !r.quoteKnown && r.mayBeSeveralRows(r.buffer[r.start:r.at], r.fields):
			return nil, fault.At(Place(r.line, ""), fault.New("a quote opens here and closes on line %d, but each of these lines may be a row of its own", r.next-1).
				Fix(`set quote: none if quotes are part of the text, or quote: '"' if they are not`))
		case len(r.cells) == r.fields:
			return r.cells, nil
		default:
			return nil, r.fail(min(len(r.cells), r.fields), fault.New("the row has %s, and the header %d", render.Count(len(r.cells), "field"), r.fields).
				Fix("correct the row, with quotes around a field that holds a %q; or set separator:, quote: or skip_rows:", r.separator))
		}
	}
}
