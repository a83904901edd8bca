package grid

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"unicode/utf8"

	"weir/internal/fault"
)

// ErrOpenQuote is in the error for text that ends inside quotes.
var ErrOpenQuote = errors.New("the quote is never closed")

// errShort asks for more of the file.
var errShort = errors.New("the buffer ends within the record")

// dialect is how a CSV file is written.
type dialect struct {
	separator, quote byte
	// spaced is set if a space follows each separator.
	spaced bool
	// backslash is set if \" and \\ stand for a quote and a backslash inside quotes.
	backslash bool
	// emptyText is the kind of "", and quotedText that of any other cell in quotes.
	emptyText, quotedText Kind
}

// scanner cuts CSV into records. Package encoding/csv won't do: it changes the line ends inside
// quotes, can't tell "" from nothing, and takes longer than the rest of a load.
type scanner struct {
	dialect
	names
	from io.Reader
	// buffer holds the file from offset on. The bytes before at have been consumed.
	buffer []byte
	offset int64
	at     int
	ended  bool

	cells []Cell
	// unescaped holds the cells that had doubled quotes.
	unescaped []byte
	// line is where the last record began, and next where the next will. Quoted counts the last one's cells in quotes.
	line, next, quoted int
	// start is where the last record lies in the buffer.
	start int
}

func newScanner(from io.Reader, d dialect, line int) *scanner {
	return &scanner{dialect: d, from: from, buffer: make([]byte, 0, 64<<10), next: line}
}

func (s *scanner) Line() int { return s.line }

// scan reads the next record into cells.
func (s *scanner) scan() error {
	for s.line = s.next; ; {
		if s.at == len(s.buffer) && s.ended {
			return io.EOF
		}
		end, lines, err := s.record(s.buffer, s.at)
		if err == errShort { //nolint:errorlint // It is never wrapped, and this is once a row.
			if err = s.fill(); err == nil {
				continue
			}
			return err
		}
		if !utf8.Valid(s.buffer[s.at:end]) {
			return s.fail(s.firstInvalid(), notUTF8())
		}
		if err != nil {
			return s.fail(len(s.cells), err)
		}
		s.start, s.at, s.next = s.at, end, s.next+lines
		return nil
	}
}

func (s *scanner) fail(column int, err error) error { return s.errorAt(s.line, column, err) }

func (s *scanner) firstInvalid() int {
	for i, cell := range s.cells {
		if !utf8.Valid(cell.Text) {
			return i
		}
	}
	return len(s.cells)
}

// fill reads more, into a buffer that doubles when one record has taken it all.
func (s *scanner) fill() error {
	rest, buffer := s.buffer[s.at:], s.buffer[:cap(s.buffer)]
	if len(rest) >= MaxRowBytes {
		return s.fail(len(s.cells), fault.New("%w", tooLong()).Fix("look for a quote that is never closed"))
	} else if len(rest) == len(buffer) {
		buffer = make([]byte, 2*len(rest))
	}
	kept := copy(buffer, rest)
	s.offset, s.at = s.offset+int64(s.at), 0
	for !s.ended && kept < len(buffer) {
		n, err := s.from.Read(buffer[kept:])
		kept, s.ended = kept+n, err == io.EOF
		if err != nil && !s.ended {
			return err
		}
	}
	s.buffer = buffer[:kept]
	return nil
}

// record cuts the record at i into cells, and returns where it ends and how many lines it has.
func (s *scanner) record(text []byte, i int) (end, lines int, err error) {
	s.cells, s.unescaped, s.quoted = s.cells[:0], s.unescaped[:0], 0
	for ; len(s.cells) < MaxColumns; i++ {
		for s.spaced && i < len(text) && text[i] == ' ' {
			i++
		}
		if i < len(text) && text[i] == s.quote && s.quote != 0 {
			start := i
			if i, err = s.inQuotes(text, i+1); err != nil {
				return i, 0, err
			}
			lines += bytes.Count(text[start:i], []byte{'\n'})
		} else if stop := s.stop(text, i); stop > i {
			s.cells, i = append(s.cells, Cell{text[i:stop], Plain}), stop
		} else {
			s.cells = append(s.cells, Cell{})
		}
		switch {
		case i < len(text) && text[i] == s.separator:
		case i+1 >= len(text) && !s.ended:
			return i, 0, errShort
		case i+1 < len(text) && text[i] == '\r' && text[i+1] == '\n':
			return i + 2, lines + 1, nil
		default:
			return min(i+1, len(text)), lines + 1, nil
		}
	}
	return s.at, 0, tooWide()
}

// stop finds the end of a field that is not in quotes, eight bytes at a time.
func (s *scanner) stop(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for separators := ones * uint64(s.separator); i+8 <= len(text); i++ {
		isWord := binary.LittleEndian.Uint64(text[i:])
		other := isWord ^ separators
		// This marks the first byte that is the separator, or at most a carriage return.
		marks := ((other-ones)&^other | (isWord-ones*('\r'+1))&^isWord) & highs
		if marks == 0 {
			i += 7
			continue
		}
		i += bits.TrailingZeros64(marks) / 8
		if s.ends(text[i]) {
			return i
		}
	}
	for i < len(text) && !s.ends(text[i]) {
		i++
	}
	return i
}

func (s *scanner) ends(b byte) bool { return b == s.separator || b == '\n' || b == '\r' }

// inQuotes adds the cell whose text starts at i, and returns where its field ends.
func (s *scanner) inQuotes(text []byte, i int) (int, error) {
	for start, kept := i, len(s.unescaped); ; {
		n := bytes.IndexByte(text[i:], s.quote)
		if s.backslash && n > 0 {
			if next := s.unescape(text, i, i+n); next > i {
				i = next
				continue
			}
		}
		switch {
		case n < 0 && s.ended:
			return start, fault.New("%w", ErrOpenQuote).Fix(`close it, write a quote inside a field as "", or set quote: none`)
		case n < 0:
			return i, errShort
		case i+n+1 < len(text) && text[i+n+1] == s.quote:
			s.unescaped, i = append(s.unescaped, text[i:i+n+1]...), i+n+2
			continue
		}
		cell := Cell{text[start : i+n], s.quotedText}
		if i > start {
			s.unescaped = append(s.unescaped, text[i:i+n]...)
			cell.Text = s.unescaped[kept:]
		} else if n == 0 {
			cell.Kind = s.emptyText
		}
		for i += n + 1; i < len(text) && text[i] == ' ' && s.separator != ' '; {
			i++
		}
		if i < len(text) && !s.ends(text[i]) {
			return i, fault.New("there is text after the closing quote").Fix(`write a quote inside a field as "", or set quote: none or escape:`)
		}
		s.cells, s.quoted = append(s.cells, cell), s.quoted+1
		return i, nil
	}
}

// unescape copies the text from i on, up to the last escape that begins before a quote, and returns where that escape ends.
func (s *scanner) unescape(text []byte, i, quote int) int {
	for at := i; at < quote; at++ {
		if text[at] == '\\' && (text[at+1] == '\\' || text[at+1] == s.quote) {
			s.unescaped = append(append(s.unescaped, text[i:at]...), text[at+1])
			at++
			i = at + 1
		}
	}
	return i
}
