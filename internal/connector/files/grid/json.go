package grid

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"weir/internal/data/jsonscan"
	"weir/internal/fault"
)

// jsonRows are objects: those of a list, or one after another.
type jsonRows struct {
	names
	in      jsonscan.Scanner
	records []string
	// line is where the last object began, and next where the reader is.
	line, next int
	// begun is set after the first call. within holds the closing brackets around the rows, and listed is set after a list's first item.
	begun, listed bool
	within        []byte

	cells []Cell
	// compacted holds the cells that are objects or lists.
	compacted bytes.Buffer
	// byKey finds a column by the key as written, and byName by the folded name.
	byKey, folded map[string]int
	// filled is set for each cell that the current object has.
	filled []bool
	// caseSensitive is set if keys that differ in letter case are different columns.
	caseSensitive bool
}

// JSON reads both JSON and JSON Lines. records is the dotted path of keys that leads to the rows.
// Keys match in any letter case, unless caseSensitive is set: see ErrDuplicateKey.
func JSON(from io.Reader, records string, caseSensitive bool) Rows {
	r := &jsonRows{caseSensitive: caseSensitive, next: 1, byKey: map[string]int{}, folded: map[string]int{}}
	r.in = jsonscan.Scanner{MaxBytes: MaxRowBytes, AnyWord: true}
	r.in.Reset(from)
	if records != "" {
		r.records = strings.Split(records, ".")
	}
	return r
}

func (r *jsonRows) Line() int { return r.line }

func (r *jsonRows) Next() ([]Cell, error) {
	if err := r.advance(); err != nil {
		return nil, err
	}
	row, err := r.readValue()
	if err != nil {
		return nil, err
	}
	if row[0] != '{' {
		return nil, r.errorAtLine(fault.New("the row is %.20s, not an object", row).Fix(`write each row like {"id": 1}`))
	}
	err = r.split(row)
	return r.cells, err
}

func (r *jsonRows) errorAtLine(err error) error { return fault.At(Place(r.line, ""), err) }

// scan runs one step of the scanner, and returns the bytes that it has passed.
func (r *jsonRows) scan(step func()) (passed []byte, err error) {
	var start int
	err = r.in.Step(func() {
		start = r.in.At
		step()
	})
	if errors.Is(err, jsonscan.ErrShort) && r.in.CutOff != nil {
		err = r.in.CutOff
	}
	passed = r.in.Data[start:r.in.At]
	r.next += bytes.Count(passed, []byte{'\n'})
	return passed, err
}

// peek returns the next byte that is no space.
func (r *jsonRows) peek() (b byte, err error) {
	_, err = r.scan(func() { b = r.in.Peek() })
	r.line = r.next
	switch {
	case errors.Is(err, jsonscan.ErrShort) && len(r.within) > 0:
		return 0, r.errorAtLine(fault.New("the file ends before its %c", r.within[len(r.within)-1]).Fix("it may have been cut off"))
	case errors.Is(err, jsonscan.ErrShort):
		return 0, io.EOF
	case errors.Is(err, jsonscan.ErrTooLarge):
		return 0, r.errorAtLine(tooLong())
	}
	return b, err
}

// take skips the next byte that is no space, which has to be one of the given ones.
func (r *jsonRows) take(allowed string) (byte, error) {
	b, err := r.peek()
	if err != nil {
		return 0, err
	}
	if strings.IndexByte(allowed, b) < 0 {
		return 0, r.errorAtLine(fault.New("the JSON has %q where %s belongs", b, strings.Join(strings.Split(allowed, ""), " or ")))
	}
	r.in.At++
	return b, nil
}

func (r *jsonRows) enter(brackets string) error {
	_, err := r.take(brackets[:1])
	r.within, r.listed = append(r.within, brackets[1]), false
	return err
}

// more reports whether the innermost list or object has another item, and otherwise leaves it.
func (r *jsonRows) more() (bool, error) {
	closing := r.within[len(r.within)-1]
	b, err := r.peek()
	if err == nil && (r.listed || b == closing) {
		b, err = r.take("," + string(closing))
	}
	r.listed = true
	if err == nil && b == closing {
		r.within = r.within[:len(r.within)-1]
	}
	return b != closing, err
}

// advance goes to the start of the next row.
func (r *jsonRows) advance() error {
	if !r.begun {
		if _, err := r.peek(); err == nil && bytes.HasPrefix(r.in.Data, []byte(byteOrderMark)) {
			r.in.At = len(byteOrderMark)
		}
	}
	for r.begun = true; ; {
		if len(r.within) == 0 {
			b, err := r.peek()
			if err != nil || b != '[' && r.records == nil {
				return err
			}
			if err := r.descend(); err != nil {
				return err
			}
		}
		if more, err := r.more(); more || err != nil {
			return err
		}
		for len(r.within) > 0 {
			if _, err := r.seek(nil); err != nil {
				return err
			}
		}
	}
}

// descend enters the list of rows.
func (r *jsonRows) descend() error {
	for _, key := range r.records {
		if err := r.enter("{}"); err != nil {
			return err
		}
		if found, err := r.seek(&key); err != nil {
			return err
		} else if !found {
			return r.errorAtLine(fault.New("there is no key %s", key).Fix("correct records:"))
		}
	}
	return r.enter("[]")
}

// seek goes to the value of a key of the innermost object, or else leaves that.
func (r *jsonRows) seek(wanted *string) (bool, error) {
	for {
		if more, err := r.more(); !more || err != nil {
			return false, err
		}
		name, err := r.readValue()
		if err != nil {
			return false, err
		}
		key := string(unquote(name))
		if _, err := r.take(":"); err != nil || wanted != nil && key == *wanted {
			return true, err
		}
		if _, err := r.readValue(); err != nil {
			return false, err
		}
	}
}
