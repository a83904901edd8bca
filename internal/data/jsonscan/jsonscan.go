// Package jsonscan takes JSON apart without copying it, where encoding/json would allocate for each value.
// It checks only as much as it needs to find a value's end.
package jsonscan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"weir/internal/data/change"
)

// The first and the greatest size of a Scanner's buffer.
const (
	BufferBytes   = 128 << 10
	MaxValueBytes = 256 << 20
)

// ErrTooLarge says that one Step needs more bytes than the Scanner may hold.
var ErrTooLarge = errors.New("a value is too large")

// SyntaxError is the start of what is not JSON, or not what was expected.
type SyntaxError struct{ Near string }

func (e *SyntaxError) Error() string { return fmt.Sprintf("it is not JSON at %.20q", e.Near) }

// ErrShort says that the bytes at hand end within a value.
var ErrShort = errors.New("it ends too early")

// Form is what sort of JSON a value is.
type Form byte

// The forms. The zero Value is Absent.
const (
	Absent Form = iota
	Null
	// Bare is a number, true or false.
	Bare
	Nested
	// Plain is a string of ASCII without escapes, and Mixed any other.
	Plain
	Mixed
)

// Value is a piece of JSON in a Scanner's buffer. A string's Raw has its quotes.
type Value struct {
	Form Form
	Raw  []byte
}

// Text returns the value without quotes and escapes, perhaps in scratch. It is not ok unless it is UTF-8.
func (v Value) Text(scratch *[]byte) (text []byte, ok bool) {
	switch v.Form {
	case Absent, Null:
		return nil, true
	case Bare, Nested:
		return v.Raw, utf8.Valid(v.Raw)
	}
	text = v.Raw[1 : len(v.Raw)-1]
	if v.Form == Plain {
		return text, true
	}
	if ok = utf8.Valid(text); !ok || bytes.IndexByte(text, '\\') < 0 {
		return text, ok
	}
	// The escapes that each date of OData V2 has are worth a short cut.
	for *scratch = (*scratch)[:0]; ; {
		before, after, found := bytes.Cut(text, []byte(`\`))
		*scratch = append(*scratch, before...)
		if !found {
			return *scratch, true
		}
		if after[0] != '/' {
			return change.ExactString(v.Raw)
		}
		text = after
	}
}

func (v Value) String() string {
	text, _ := v.Text(new([]byte))
	return string(text)
}

// Scanner reads Data, which Reset and Step can fill from a stream. After an error its methods find nothing.
type Scanner struct {
	Data []byte
	// At is the place in Data of what comes next.
	At  int
	Err error
	// CutOff is the error of a stream that ended too early. The bytes before that are still scanned.
	CutOff error
	// Deepest is the most levels of brackets that Value has passed.
	Deepest int
	from    io.Reader

	// MaxBytes, unless 0, takes the place of MaxValueBytes.
	MaxBytes int
	// AnyWord has Value take any word as Bare, such as NaN, for a caller that checks it.
	AnyWord bool
}

// Reset starts on a stream, and keeps the buffer.
func (s *Scanner) Reset(from io.Reader) {
	*s = Scanner{Data: s.Data[:0], from: from, MaxBytes: s.MaxBytes, AnyWord: s.AnyWord}
}

// Step runs work on the bytes at hand, and again with more until they are enough.
func (s *Scanner) Step(work func()) error {
	for {
		start := s.At
		work()
		if !errors.Is(s.Err, ErrShort) || s.from == nil {
			return s.Err
		}
		s.refill(start)
	}
}

// refill keeps what follows start. It fills the buffer whole, so that no value is scanned more than a few times.
func (s *Scanner) refill(start int) {
	kept, buffer := s.Data[start:], s.Data[:cap(s.Data)]
	limit := cmp.Or(s.MaxBytes, MaxValueBytes)
	if len(kept) >= limit {
		s.Err = ErrTooLarge
		return
	}
	if 2*len(kept) >= len(buffer) {
		buffer = make([]byte, min(max(BufferBytes, 2*len(buffer)), limit))
	}
	filled := copy(buffer, kept)
	var err error
	for filled < len(buffer) && err == nil { // io.ReadFull would not tell the stream's end from its being cut off.
		var n int
		n, err = s.from.Read(buffer[filled:])
		filled += n
	}
	s.Data, s.At, s.Err = buffer[:filled], 0, nil
	switch {
	case errors.Is(err, io.EOF):
		s.from = nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.from, s.CutOff = nil, err
	default:
		s.Err = err
	}
}

func (s *Scanner) stop(err error) {
	if s.Err == nil {
		s.Err = err
	}
	s.At = len(s.Data)
}

func (s *Scanner) unexpected() {
	const shown = 100
	rest := s.Data[s.At:]
	s.stop(&SyntaxError{string(rest[:min(len(rest), shown)])})
}

// Peek returns the next byte that is not white space.
func (s *Scanner) Peek() byte {
	for ; s.At < len(s.Data); s.At++ {
		if b := s.Data[s.At]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	s.stop(ErrShort)
	return 0
}

func (s *Scanner) take(b byte) bool {
	found := s.Peek() == b
	if found {
		s.At++
	}
	return found
}

// Expect passes a sign that has to come next.
func (s *Scanner) Expect(b byte) {
	if !s.take(b) && s.Err == nil {
		s.unexpected()
	}
}

// More moves to the next member or element, and reports whether there is one before the closing sign.
func (s *Scanner) More(first bool, closing byte) bool {
	if s.take(closing) {
		return false
	}
	if !first {
		s.Expect(',')
	}
	return s.Err == nil
}

// Name reads a member's name and colon.
func (s *Scanner) Name() Value {
	if s.Peek() != '"' {
		s.unexpected()
		return Value{}
	}
	name := s.quoted()
	s.Expect(':')
	return name
}

// Value reads the next value.
func (s *Scanner) Value() Value {
	switch s.Peek() {
	case '"':
		return s.quoted()
	case '{', '[':
		return s.nested()
	}
	rest := s.Data[s.At:]
	for n, b := range rest {
		if b > ' ' && b != ',' && b != '}' && b != ']' {
			continue
		}
		s.At += n
		switch raw := rest[:n]; {
		case string(raw) == "null":
			return Value{Null, raw}
		case n > 0 && (raw[0]-'0' <= 9 || raw[0] == '-') || string(raw) == "true" || string(raw) == "false":
			return Value{Bare, raw}
		case s.AnyWord && n > 0:
			return Value{Bare, raw}
		}
		s.At -= n
		s.unexpected()
		return Value{}
	}
	s.stop(ErrShort)
	return Value{}
}

// special is set for the bytes that end a string or make it Mixed. One look here is quicker than three comparisons.
var special = func() (table [256]bool) {
	for b := range table {
		table[b] = b == '"' || b == '\\' || b >= utf8.RuneSelf
	}
	return table
}()

func (s *Scanner) quoted() Value {
	rest, kind := s.Data[s.At:], Plain
	for n := 1; n < len(rest); n++ {
		switch b := rest[n]; {
		case !special[b]:
		case b == '"':
			s.At += n + 1
			return Value{kind, rest[:n+1]}
		case b == '\\':
			kind, n = Mixed, n+1
		default:
			kind = Mixed
		}
	}
	s.stop(ErrShort)
	return Value{}
}

// nested passes an object or array by counting brackets. Whoever uses it checks the rest.
func (s *Scanner) nested() Value {
	rest, depth := s.Data[s.At:], 0
	for n := 0; n < len(rest); n++ {
		switch rest[n] {
		case '"':
			for n++; n < len(rest) && rest[n] != '"'; n++ {
				if rest[n] == '\\' {
					n++
				}
			}
		case '{', '[':
			depth++
			s.Deepest = max(s.Deepest, depth)
		case '}', ']':
			depth--
			if depth == 0 {
				s.At += n + 1
				return Value{Nested, rest[:n+1]}
			}
		}
	}
	s.stop(ErrShort)
	return Value{}
}
