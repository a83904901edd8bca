package project

import (
	"math"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"

	"weir/internal/fault"
)

// Pos is a line of a file, whose path is relative to the project's folder.
type Pos struct {
	File string
	Line int
}

// String returns file:line.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

func (p Pos) fault(err error) error { return fault.At(p.String(), err) }

// PosOf returns the line that an error is placed at, and the error without that place. The Pos is zero if it has none.
func PosOf(err error) (Pos, error) {
	for e := range fault.Chain(err) {
		colon := strings.LastIndexByte(e.Place, ':')
		if line, err := strconv.Atoi(e.Place[colon+1:]); colon > 0 && err == nil {
			unplaced := *e
			unplaced.Place = ""
			return Pos{File: e.Place[:colon], Line: line}, &unplaced
		}
	}
	return Pos{}, err
}

// SQL is a statement or expression as the user typed it. Its JSON form is its text.
type SQL struct {
	Text string
	// At is where Text begins.
	At Pos
	// Breaks are the offsets in Text at which each further line of the file
	// begins. They are nil if those are the lines of Text, which YAML may fold.
	Breaks []int

	// Parts are the users' texts in SQL that Compose has made.
	Parts []Part
}

// Part is a text within a composed one.
type Part struct {
	Offset int
	SQL
}

// Compose joins texts into one that knows where each came from. One without a
// place, which weir wrote, counts as the end of the one before.
func Compose(texts ...SQL) SQL {
	var whole SQL
	var text strings.Builder
	for _, one := range texts {
		if one.At.File != "" {
			whole.Parts = append(whole.Parts, Part{text.Len(), one})
		}
		text.WriteString(one.Text)
	}
	whole.Text = text.String()
	if len(whole.Parts) > 0 {
		whole.At = whole.Parts[0].At
	}
	return whole
}

// PosAt returns the line of the user's file that holds a byte offset of Text.
func (s SQL) PosAt(offset int) Pos {
	offset = min(max(offset, 0), len(s.Text))
	if len(s.Parts) > 0 {
		in := s.Parts[max(sort.Search(len(s.Parts), func(i int) bool { return s.Parts[i].Offset > offset })-1, 0)]
		return in.PosAt(offset - in.Offset)
	}
	if s.Breaks != nil {
		return Pos{s.At.File, s.At.Line + sort.SearchInts(s.Breaks, offset+1)}
	}
	return Pos{s.At.File, s.At.Line + strings.Count(s.Text[:offset], "\n")}
}

// within returns s between two texts, of which the first has no line end, with its places kept.
func (s SQL) within(before, after string) SQL {
	whole := SQL{Text: before + s.Text + after, At: s.At, Breaks: slices.Clone(s.Breaks)}
	for i := range whole.Breaks {
		whole.Breaks[i] += len(before)
	}
	return whole
}

// IsZero reports whether there is no SQL.
func (s SQL) IsZero() bool { return s.Text == "" }

// MarshalText implements encoding.TextMarshaler.
func (s SQL) MarshalText() ([]byte, error) { return []byte(s.Text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *SQL) UnmarshalText(text []byte) error {
	s.Text = string(text)
	return nil
}

// Duration is a length of time, written as 90s, 1h30m or 7d.
type Duration time.Duration

const day = 24 * time.Hour

var wholeDays = pattern(`^(\d{1,5})d`)

// ParseDuration reads a length of time that is not negative.
func ParseDuration(text string) (Duration, error) {
	rest, days := strings.ReplaceAll(text, " ", ""), 0
	if match := wholeDays().FindStringSubmatch(rest); match != nil {
		days, _ = strconv.Atoi(match[1])
		rest = rest[len(match[0]):] + "0s"
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || d > math.MaxInt64-time.Duration(days)*day {
		return 0, fault.Invalidf("%q is not a length of time", text).Fix("write it like 30s, 15m, 2h or 7d")
	}
	return Duration(time.Duration(days)*day + d), nil
}

// Std returns d as the standard library has it.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String returns the shortest form that ParseDuration reads.
func (d Duration) String() string {
	if d > 0 && d.Std()%day == 0 {
		return strconv.FormatInt(int64(d.Std()/day), 10) + "d"
	}
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	return strings.Replace(text, "h0m", "h", 1)
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}

// pattern compiles an expression when it is first used, as most commands use few.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
