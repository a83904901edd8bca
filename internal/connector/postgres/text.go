package postgres

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"weir/internal/data/change"
)

func textBool(v *change.Vector, b []byte) bool {
	v.AppendBool(string(b) == "t")
	return string(b) == "t" || string(b) == "f"
}

func textInt16(v *change.Vector, b []byte) bool {
	x, err := strconv.ParseInt(string(b), 10, 16)
	v.AppendInt16(int16(x))
	return err == nil
}

func textInt32(v *change.Vector, b []byte) bool {
	x, err := strconv.Atoi(string(b))
	v.AppendInt32(int32(x))
	return err == nil && x == int(int32(x))
}

func textInt64(v *change.Vector, b []byte) bool {
	x, err := strconv.Atoi(string(b))
	v.AppendInt64(int64(x))
	return err == nil
}

func textFloat32(v *change.Vector, b []byte) bool {
	x, err := strconv.ParseFloat(string(b), 32)
	v.AppendFloat32(float32(x))
	return err == nil
}

func textFloat64(v *change.Vector, b []byte) bool {
	x, err := strconv.ParseFloat(string(b), 64)
	v.AppendFloat64(x)
	return err == nil
}

// textMoney reads the digits alone: all else depends on the locale.
func textMoney(v *change.Vector, b []byte) bool {
	digits := make([]byte, 0, 24)
	if bytes.ContainsAny(b, "-(") {
		digits = append(digits, '-')
	}
	for _, c := range b {
		if isDigit(c) {
			digits = append(digits, c)
		}
	}
	x, err := strconv.ParseInt(string(digits), 10, 64)
	v.AppendUnscaled(x)
	return err == nil
}

func textBytea(v *change.Vector, b []byte) bool {
	digits, ok := bytes.CutPrefix(b, []byte(`\x`))
	value, err := hex.AppendDecode(nil, digits)
	return ok && err == nil && verbatim(v, value)
}

func textDate(v *change.Vector, b []byte) bool {
	if sign := infinity(b); sign != 0 {
		v.AppendInt32(int32(sign) * change.InfiniteDate)
		return true
	}
	s := scanner{rest: b}
	days := s.date()
	v.AppendInt32(int32(days))
	return s.done() && days == int64(int32(days))
}

func textTimestamp(v *change.Vector, b []byte) bool {
	if sign := infinity(b); sign != 0 {
		v.AppendInt64(sign * change.InfiniteTimestamp)
		return true
	}
	s := scanner{rest: b}
	days := s.date()
	s.expect(' ')
	micros := s.clock()
	if len(s.rest) > 0 {
		micros -= s.offset() * 1e6
	}
	v.AppendInt64(days*change.DayMicros + micros)
	return s.done() && days <= (change.InfiniteTimestamp-1-max(micros, 0))/change.DayMicros
}

func textTime(v *change.Vector, b []byte) bool {
	s := scanner{rest: b}
	v.AppendInt64(s.clock())
	return s.done()
}

func textTimeTZ(v *change.Vector, b []byte) bool {
	s := scanner{rest: b}
	micros := s.clock()
	v.AppendTimeTZ(micros, int32(s.offset()))
	return s.done()
}

// textInterval reads values like "1 year 2 mons -3 days +04:05:06.7".
func textInterval(v *change.Vector, b []byte) bool {
	var months, days, micros int64
	for words := bytes.Fields(b); len(words) > 0; words = words[min(2, len(words)):] {
		s := scanner{rest: words[0]}
		switch sign := s.sign(); {
		case len(words) == 1:
			micros = sign * s.clock()
		case bytes.HasPrefix(words[1], []byte("year")):
			months += sign * s.number() * 12
		case bytes.HasPrefix(words[1], []byte("mon")):
			months += sign * s.number()
		case bytes.HasPrefix(words[1], []byte("day")):
			days = sign * s.number()
		}
		if !s.done() {
			return false
		}
	}
	v.AppendInterval(int32(months), int32(days), micros)
	return micros != math.MinInt64
}

func infinity(b []byte) (sign int64) {
	switch string(b) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// scanner reads dates and times in PostgreSQL's ISO style, and remembers a mistake.
type scanner struct {
	rest []byte
	bad  bool
}

func (s *scanner) done() bool { return !s.bad && len(s.rest) == 0 }

func (s *scanner) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(c byte) { s.bad = !s.take(c) || s.bad }

func (s *scanner) sign() int64 {
	if s.take('-') {
		return -1
	}
	s.take('+')
	return 1
}

func (s *scanner) number() (x int64) {
	i := 0
	for ; i < len(s.rest) && isDigit(s.rest[i]); i++ {
		x = x*10 + int64(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[i:], s.bad || i == 0 || i > 10
	return x
}

// date returns the days since 1970, and takes the era from the end of the text.
func (s *scanner) date() int64 {
	var bc bool
	s.rest, bc = bytes.CutSuffix(s.rest, []byte(" BC"))
	year := s.number()
	if bc {
		year = 1 - year
	}
	s.expect('-')
	month := s.number()
	s.expect('-')
	return time.Date(int(year), time.Month(month), int(s.number()), 0, 0, 0, 0, time.UTC).Unix() / 86400
}

// clock returns the microseconds of hh:mm:ss.ffffff.
func (s *scanner) clock() int64 {
	seconds := s.number() * 3600
	s.expect(':')
	seconds += s.number() * 60
	s.expect(':')
	micros := (seconds + s.number()) * 1e6
	if s.take('.') {
		before := len(s.rest)
		fraction := s.number()
		if digits := before - len(s.rest); digits <= 6 {
			return micros + fraction*powers[6-digits]
		}
		s.bad = true
	}
	return micros
}

// offset returns the seconds of +hh[:mm[:ss]].
func (s *scanner) offset() int64 {
	sign := s.sign()
	seconds := s.number() * 3600
	if s.take(':') {
		seconds += s.number() * 60
	}
	if s.take(':') {
		seconds += s.number()
	}
	return sign * seconds
}
