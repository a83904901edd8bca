package sqlite

import (
	"strings"
	"time"
)

const (
	dateLength   = len("2006-01-02")
	minuteLength = len("2006-01-02 15:04")
)

// parseTimestamp reads the text forms of SQLite's date functions: a date, then
// perhaps a time to the minute, second or microsecond, then perhaps a zone. As
// for those functions, the result is in UTC, and so is text without a zone.
func parseTimestamp(text string) (micros int64, ok bool) {
	// RFC 3339 is the one layout that package time parses without interpreting it.
	var buffer [64]byte
	full := append(buffer[:0], text...)
	switch {
	case len(text) == dateLength:
		full = append(full, "T00:00:00"...)
	case len(text) < minuteLength || text[dateLength] != ' ' && text[dateLength] != 'T':
		return 0, false
	case len(text) == minuteLength || text[minuteLength] != ':':
		full = append(append(full[:minuteLength], ":00"...), text[minuteLength:]...)
	}
	full[dateLength] = 'T'
	if !zoned(text) {
		full = append(full, 'Z')
	}
	var t time.Time
	if t.UnmarshalText(full) != nil || finerThanMicros(text) {
		return 0, false
	}
	return t.UnixMicro(), true
}

func zoned(text string) bool { return strings.ContainsAny(text[dateLength:], "Z+-") }

// offUTC reports whether a valid timestamp is in a zone other than UTC.
func offUTC(text string) bool {
	return zoned(text) && !strings.HasSuffix(text, "Z") && !strings.HasSuffix(text, "+00:00")
}

func finerThanMicros(text string) bool {
	point := strings.IndexAny(text, ".,")
	if point < 0 {
		return false
	}
	fraction := text[point+1:]
	if end := strings.IndexAny(fraction, "Z+-"); end >= 0 {
		fraction = fraction[:end]
	}
	return len(strings.TrimRight(fraction, "0")) > 6
}
