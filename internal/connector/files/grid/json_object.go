package grid

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"

	"weir/internal/data/ident"
	"weir/internal/data/jsonscan"
	"weir/internal/fault"
)

// readValue returns the next value, which is valid JSON and lasts until the next scan.
func (r *jsonRows) readValue() ([]byte, error) {
	if _, err := r.peek(); err != nil {
		return nil, err
	}
	value, err := r.scan(func() { r.in.Value() })
	syntax, malformed := errors.AsType[*jsonscan.SyntaxError](err)
	switch {
	case r.in.Deepest > MaxNesting:
		return nil, r.errorAtLine(fault.New("the JSON is nested more deeply than the limit of %d", MaxNesting))
	case errors.Is(err, jsonscan.ErrTooLarge):
		return nil, r.errorAtLine(fault.New("%w", tooLong()).Fix("if it is an object that holds the rows, name their key under records:"))
	case malformed:
		value = []byte(syntax.Near[:1]) // a sign with which no value begins
	case err != nil && !errors.Is(err, jsonscan.ErrShort):
		return nil, err
	}
	return value, r.validate(value)
}

// validate has package json check a value, since the scanner only finds its end.
func (r *jsonRows) validate(value []byte) error {
	switch {
	case !utf8.Valid(value):
		return r.errorAtLine(notUTF8())
	case json.Valid(value) || json.Valid(quoteNonFinite(value)):
		return nil
	case bytes.IndexByte(value[:min(2, len(value))], 0) >= 0: // UTF-16
		return r.errorAtLine(notUTF8())
	}
	err, at := json.Unmarshal(value, new(json.RawMessage)), 0
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at = min(max(int(syntax.Offset)-1, 0), len(value))
	}
	return fault.At(Place(r.line+bytes.Count(value[:at], []byte{'\n'}), lastKey(value[:at])), fault.New("this is not JSON: %v", err))
}

// lastKey takes the beginning of an object. If that ends inside a member's value, it returns the member's key, and otherwise "".
func lastKey(start []byte) string {
	s := jsonscan.Scanner{Data: start, AnyWord: true}
	for s.Expect('{'); ; {
		key := s.Name()
		if s.Err != nil {
			return ""
		}
		s.Value()
		s.Expect(',')
		if s.Err != nil {
			return key.String()
		}
	}
}

// quoteNonFinite makes strings of NaN and Infinity, which Python writes although JSON has no such numbers.
func quoteNonFinite(value []byte) (quoted []byte) {
	done, inString := 0, false
	for i := 0; i < len(value); i++ {
		switch b := value[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case !inString && (b == 'N' || b == 'I' || b == '-'):
			for _, isWord := range [...]string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(value[i:], []byte(isWord)) {
					quoted = strconv.AppendQuote(append(quoted, value[done:i]...), isWord)
					done = i + len(isWord)
					i = done - 1
					break
				}
			}
		}
	}
	return append(quoted, value[done:]...)
}

// ErrDuplicateKey is wrapped by the error for an object that has a key twice. If the two differ in letter case, JSON can read them as separate columns.
var ErrDuplicateKey = errors.New("the object has this key twice")

// split makes cells of a valid object's members.
func (r *jsonRows) split(object []byte) error {
	clear(r.cells)
	clear(r.filled)
	r.compacted.Reset()
	s := jsonscan.Scanner{Data: object, At: 1, AnyWord: true}
	for first := true; s.More(first, '}'); first = false {
		at, err := r.columnIndex(s.Name().Raw)
		if err != nil {
			return err
		} else if r.filled[at] {
			return r.errorAt(r.line, at, fault.New("%w", ErrDuplicateKey).Fix("keep one"))
		}
		r.cells[at], r.filled[at] = r.cellOf(s.Value().Raw), true
	}
	return nil
}

func (r *jsonRows) columnIndex(key []byte) (int, error) {
	if at, known := r.byKey[string(key)]; known {
		return at, nil
	}
	name := string(unquote(key))
	folded := name
	if !r.caseSensitive {
		folded = ident.Fold(name)
	}
	at, known := r.folded[folded]
	if len(r.byKey) == MaxColumns {
		return 0, r.errorAtLine(tooWide())
	} else if !known {
		at = len(r.cells)
		r.add(name)
		r.cells, r.filled, r.folded[folded] = append(r.cells, Cell{}), append(r.filled, false), at
	}
	r.byKey[string(key)] = at
	return at, nil
}

func (r *jsonRows) cellOf(value []byte) Cell {
	switch value[0] {
	case 'n':
		return Cell{}
	case 't', 'f':
		return Cell{value, Truth}
	case '{', '[':
		start := r.compacted.Len()
		if json.Compact(&r.compacted, value) != nil {
			_ = json.Compact(&r.compacted, quoteNonFinite(value)) // It is valid but for those.
		}
		return Cell{r.compacted.Bytes()[start:], Nested}
	case '"':
		if len(value) == 2 {
			return Cell{Kind: Plain}
		}
		return Cell{unquote(value), Text}
	}
	return Cell{value, Number}
}

// unquote returns the text of a valid string, and any other value as it is.
func unquote(value []byte) []byte {
	if value[0] != '"' {
		return value
	} else if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // it is valid
	return []byte(text)
}
