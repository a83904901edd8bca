package notation

import (
	"bytes"
	"strings"
	"time"

	"weir/internal/data/change"
)

const microsPerSecond = 1_000_000

// moment is a date, perhaps with a time.
type moment struct {
	// micros counts from 1970, in UTC if the moment is zoned.
	micros       int64
	timed, zoned bool
	// ordered is set if swapping day and month would give another date.
	ordered bool
}

// named are the layouts of dates with the name of their month.
var named = []string{"2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}

// cursor reads a text from the left.
type cursor struct {
	text []byte
	at   int
}

// digits reads at most the given number, and returns how many there were.
func (c *cursor) digits(most int) (value, count int) {
	for ; count < most && c.at < len(c.text) && c.text[c.at]-'0' <= 9; count, c.at = count+1, c.at+1 {
		value = 10*value + int(c.text[c.at]-'0')
	}
	return value, count
}

// skip skips b, if that is next.
func (c *cursor) skip(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

func (c *cursor) done() bool { return c.at == len(c.text) }

// read takes a date whose year has four digits, and comes first or last, or one in the stated layout.
func (m *moment) read(text []byte, monthFirst bool, layout string) bool {
	*m = (moment{})
	if layout != "" && m.readLayout(text, layout) {
		return true
	}
	c := cursor{text: text}
	first, width := c.digits(4)
	if width == 0 || c.done() || text[c.at] != '-' && text[c.at] != '/' && text[c.at] != '.' {
		return m.readNamed(text)
	}
	between := text[c.at]
	c.at++
	month, monthWidth := c.digits(2)
	if monthWidth == 0 || !c.skip(between) {
		return m.readNamed(text)
	}
	last, lastWidth := c.digits(4)
	year, day := first, last
	switch {
	case width == 4 && (lastWidth == 1 || lastWidth == 2):
	case width > 2 || lastWidth != 4 || layout != "":
		return false
	case between != '.' && monthFirst:
		year, month, day, m.ordered = last, first, month, first != month
	default:
		year, day, m.ordered = last, first, between != '.' && first != month
	}
	if year < 1 || !change.IsDay(year, month, day) {
		return false
	}
	m.micros = change.Days(year, month, day) * change.DayMicros
	return c.done() || (c.skip(' ') || c.skip('T')) && m.readTime(&c)
}

// compactZeros is SAP's initial date.
const compactZeros = "00000000"

// readCompact takes a date like 20260131, in a year that business data has.
func (m *moment) readCompact(text []byte) bool {
	c := cursor{text: text}
	year, _ := c.digits(4)
	month, _ := c.digits(2)
	day, width := c.digits(2)
	if width != 2 || !c.done() || year < 1900 || year > 2199 && year != 9999 || !change.IsDay(year, month, day) {
		return false
	}
	*m = moment{micros: change.Days(year, month, day) * change.DayMicros}
	return true
}

// isInitial reports whether a text is a date of zeros, which SAP and MySQL write for none.
func isInitial(text []byte, layout string) bool {
	if text[0] != '0' || len(bytes.Trim(text, "0./-: T")) > 0 {
		return false
	}
	day, _, _ := strings.Cut(strings.ReplaceAll(string(text), "T", " "), " ")
	switch strings.ReplaceAll(strings.ReplaceAll(day, "/", "."), "-", ".") {
	case "00.00.0000", "0000.00.00":
		return true
	case "00.00.00":
		return layout != ""
	}
	return len(day) == len(layout) && digits(layout) && digits(day)
}

func (m *moment) readNamed(text []byte) bool {
	if len(text) < 10 || len(text) > 50 || !bytes.ContainsAny(text, "JFMASONDjfmasond") {
		return false
	}
	for _, layout := range named {
		if m.readLayout(text, layout) {
			return true
		}
	}
	return false
}

// readLayout reads a date in the stated layout. A time may follow, even if the layout has none.
func (m *moment) readLayout(text []byte, layout string) bool {
	end := len(text)
	at, err := time.Parse(layout, string(text))
	if colon := bytes.IndexByte(text, ':'); err != nil && colon > 0 {
		end = max(bytes.LastIndexAny(text[:colon], " T"), 0)
		at, err = time.Parse(layout, string(text[:end]))
	}
	if err != nil || at.Nanosecond()%1000 != 0 {
		return false
	}
	*m = moment{micros: at.UnixMicro(), timed: at.UnixMicro()%change.DayMicros != 0}
	return end == len(text) || m.readTime(&cursor{text, end + 1})
}

// readTime adds a time of day, and perhaps an offset, with which the text ends.
func (m *moment) readTime(c *cursor) bool {
	micros, ok := readClock(c)
	m.micros, m.timed = m.micros+micros, true
	if !ok || c.done() {
		return ok
	}
	c.skip(' ')
	m.zoned = true
	if string(c.text[c.at:]) == "Z" || string(c.text[c.at:]) == "UTC" {
		return true
	}
	sign := int64(1)
	if c.skip('-') {
		sign = -1
	} else if !c.skip('+') {
		return false
	}
	hours, width := c.digits(2)
	c.skip(':')
	minutes, _ := c.digits(2)
	m.micros -= sign * int64(60*hours+minutes) * 60 * microsPerSecond
	return width == 2 && hours < 16 && minutes < 60 && c.done()
}

// readClock takes a time like 9:30, 09:30:15.25, 9:30 PM or 24:00. One finer than microseconds is refused, not rounded.
func readClock(c *cursor) (micros int64, ok bool) {
	hour, width := c.digits(2)
	if width == 0 || !c.skip(':') {
		return 0, false
	}
	minute, width := c.digits(2)
	second, fraction := 0, 0
	if width == 2 && c.skip(':') {
		second, width = c.digits(2)
		if c.skip('.') {
			value, places := c.digits(6)
			for fraction = value * int(powers[6-places]); c.skip('0'); {
			}
		}
	}
	if rest := bytes.TrimPrefix(c.text[c.at:], []byte(" ")); len(rest) == 2 && rest[1]|0x20 == 'm' && hour >= 1 && hour <= 12 {
		switch rest[0] | 0x20 {
		case 'a':
			hour, c.at = hour%12, len(c.text)
		case 'p':
			hour, c.at = hour%12+12, len(c.text)
		}
	}
	micros = int64(3600*hour+60*minute+second)*microsPerSecond + int64(fraction)
	return micros, width == 2 && micros <= change.DayMicros && minute < 60 && second < 60
}
