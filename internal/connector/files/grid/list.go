package grid

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/project"
)

// mostTitleLines is the most lines that may precede a list's frame.
const mostTitleLines = 30

// List is the rows of a list that SAP GUI has saved "unconverted": padded cells between bars, in a
// frame of dashes. Each page repeats the title and the header.
type List struct {
	heading
	lines *bufio.Scanner
	line  int
	// header is the header's line, or nil, and bars are the places of the first line's bars, in characters.
	header []byte
	bars   []int
	// waiting is set if the current line has not been returned yet. outside is set once a line outside the frame has been reported.
	waiting, outside bool
	cells            []Cell
}

// OpenList returns nil for a text that is no such list.
func OpenList(from io.Reader, in project.Input) *List {
	l := &List{lines: bufio.NewScanner(from)}
	l.lines.Buffer(nil, MaxRowBytes)
	if in.Separator != "" && in.Separator != "|" || !l.findFrame(in) {
		return nil
	}
	for i, r := range []rune(string(l.text())) {
		if r == '|' {
			l.bars = append(l.bars, i)
		}
	}
	l.waiting = in.Header != nil && !*in.Header
	if !l.waiting {
		l.header = bytes.Clone(l.text())
	}
	for _, name := range splitAtBars(l.text()) {
		if l.waiting {
			name = nil
		}
		l.add(string(name))
	}
	return l
}

// findFrame goes to a line between bars that lies right below one of dashes.
func (l *List) findFrame(in project.Input) bool {
	skip, title, ruled := 0, 0, false
	if in.SkipRows != nil {
		skip = *in.SkipRows
	}
	for l.line < skip+mostTitleLines && l.scan() {
		switch text := l.text(); {
		case isRule(text):
			ruled = true
			continue
		case l.line <= skip || len(text) == 0:
		case ruled && isFramed(text):
			if title > 0 {
				l.noteTitle(title)
			}
			return utf8.Valid(text) && bytes.Count(text, []byte("|")) <= MaxColumns
		case bytes.ContainsRune(text, '"'): // The frame may be part of a quoted field.
			return false
		default:
			title = l.line
		}
		ruled = false
	}
	return false
}

func (l *List) scan() bool {
	l.line++
	return l.lines.Scan()
}

func (l *List) text() []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(l.lines.Bytes(), []byte(byteOrderMark)))
}

func isRule(text []byte) bool {
	return len(bytes.Trim(text, "-|")) == 0 && bytes.Contains(text, []byte("---"))
}

func isFramed(text []byte) bool { return len(text) > 1 && text[0] == '|' && text[len(text)-1] == '|' }

func splitAtBars(text []byte) [][]byte { return bytes.Split(text[1:len(text)-1], []byte("|")) }

// Line implements Rows.
func (l *List) Line() int { return l.line }

// Next implements Rows.
func (l *List) Next() ([]Cell, error) {
	for l.waiting || l.scan() {
		l.waiting = false
		switch text := l.text(); {
		case len(text) == 0 || isRule(text) || bytes.Equal(text, l.header):
		case !bytes.ContainsRune(text, '|'):
			if !l.outside {
				l.note("line %d is outside the list's frame, and is skipped, as are others like it", l.line)
			}
			l.outside = true
		default:
			if err := l.split(text); err != nil {
				return nil, fault.At(Place(l.line, ""), err)
			} else if !empty(l.cells) {
				return l.cells, nil
			}
		}
	}
	if err := l.lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fault.At(Place(l.line, ""), tooLong())
	} else if err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (l *List) split(text []byte) error {
	if !utf8.Valid(text) {
		return notUTF8()
	} else if !isFramed(text) {
		return fault.New("the row does not lie between two bars").Fix("save the list again, wide enough for a row to fit on a line")
	}
	fields := splitAtBars(text)
	if len(fields) != len(l.list) {
		found := len(fields)
		fields = l.splitByPosition([]rune(string(text)))
		if fields == nil {
			return fault.New("the row has %s, and the header %d", render.Count(found, "field"), len(l.list)).Fix("correct the row, or set skip_rows: to skip a box above the list")
		}
	}
	l.cells = l.cells[:0]
	for _, field := range fields {
		cell := Cell{Text: bytes.TrimSpace(field)}
		if len(cell.Text) > 0 {
			cell.Kind = Plain
		}
		l.cells = append(l.cells, cell)
	}
	return nil
}

// splitByPosition splits a row whose cells contain bars, at the positions of the header's bars. It returns nil if the row has no bars there.
func (l *List) splitByPosition(text []rune) (fields [][]byte) {
	if len(text) != l.bars[len(l.bars)-1]+1 {
		return nil
	}
	for i, end := range l.bars[1:] {
		if text[end] != '|' {
			return nil
		}
		fields = append(fields, []byte(string(text[l.bars[i]+1:end])))
	}
	return fields
}
