// Package cursor reads the column by which a source says when each row last
// changed, and tells which rows a delta has to ask for.
package cursor

import (
	"strconv"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

const (
	defaultLookback = 5 * time.Minute
	day             = 24 * time.Hour
	// clockChange is how far a local clock goes back.
	clockChange = time.Hour
	// easternmost is how far a local clock may be ahead of UTC.
	easternmost = 14 * time.Hour
)

// Cursor is such a column. It holds times, as such or as text, or numbers that only grow.
type Cursor struct {
	Column connector.Column
	// Hidden keeps its values out of errors.
	Hidden   bool
	lookback time.Duration
}

// New returns the cursor of a column. Lookback is nil for the default.
func New(column connector.Column, lookback *time.Duration) (*Cursor, error) {
	c := &Cursor{Column: column, lookback: defaultLookback}
	switch _, _, decimal := column.Type.Digits(); column.Type {
	case change.Date:
		c.lookback = day
	case change.Timestamp, change.TimestampTZ, change.Varchar, change.SmallInt, change.Integer, change.BigInt:
	default:
		if !decimal {
			return nil, fault.New("column %s is of type %s, which can't be a cursor", column.Name, column.Type).Fix("name a timestamp, a date, or a number that only grows")
		}
	}
	if lookback != nil {
		c.lookback = *lookback
	}
	return c, nil
}

// Point is a value of a cursor: microseconds since 1970, or the whole part of a number. The zero value is none.
type Point struct {
	value int64
	set   bool
}

// Parse undoes String.
func Parse(token string) Point {
	value, err := strconv.ParseInt(token, 10, 64)
	return Point{value, err == nil}
}

func (p Point) String() string {
	if !p.set {
		return ""
	}
	return strconv.FormatInt(p.value, 10)
}

// Later returns the later of two points, or the one that is set.
func Later(a, b Point) Point {
	if !a.set || b.set && b.value > a.value {
		return b
	}
	return a
}

// Earlier returns the earlier of where to read from and a point. Reading from no point reads all.
func Earlier(from, p Point) Point {
	if from.set && p.set && p.value < from.value {
		return p
	}
	return from
}

// horizon returns the time after which a value lies in the future.
func (c *Cursor) horizon() int64 {
	if c.Column.Type == change.TimestampTZ {
		return time.Now().Add(defaultLookback).UnixMicro()
	}
	return time.Now().Add(easternmost).UnixMicro()
}

// timeOf returns the time that a point stands for, or 0 for a number that spells none.
func (c *Cursor) timeOf(p Point) int64 {
	switch {
	case !c.numeric():
		return p.value
	case p.value >= 1e7 && p.value < 1e8:
		p.value *= 1e6 // a day, like 20260131
	case p.value < 1e13 || p.value >= 1e14:
		return 0
	}
	t, _ := time.Parse(packedTime, p.String())
	return max(t.UnixMicro(), 0)
}

// Earliest returns the earliest of a point and a vector's values.
func (c *Cursor) Earliest(v *change.Vector, earliest Point) (Point, error) {
	for row := range v.Len() {
		p, err := c.read(v, row)
		if err != nil {
			return earliest, err
		}
		if p.set {
			earliest = Earlier(p, earliest)
		}
	}
	return earliest, nil
}

// Back returns where to read from when all up to a point has been seen.
func (c *Cursor) Back(p Point) Point {
	if c.Column.Type == change.TimestampTZ || c.Column.Type == change.Date {
		return c.before(p, c.lookback)
	}
	return c.before(p, c.lookback+clockChange)
}

func (c *Cursor) before(p Point, d time.Duration) Point {
	if !p.set {
		return p
	}
	if !c.numeric() {
		return Point{max(p.value, earliestTime) - d.Microseconds(), true}
	}
	// ABAP keeps timestamps as numbers.
	if t, err := time.Parse(packedTime, p.String()); err == nil {
		return Parse(t.Add(-d).Format(packedTime))
	}
	return p
}

// earliestTime is the year 1000, before which sources differ in what they can be asked.
const earliestTime = -30610224000e6

// Since returns a condition for the rows at or after a point, and those without a value.
func (c *Cursor) Since(p Point) connector.Condition {
	if !p.set || !c.numeric() && p.value <= earliestTime {
		return connector.Condition{}
	}
	test := func(operator connector.Operator, values ...string) connector.Condition {
		return connector.Condition{Operator: operator, Column: c.Column, Values: values}
	}
	since := func(value string) connector.Condition { return test(connector.GreaterOrEqual, value) }
	null, t := test(connector.IsNull), time.UnixMicro(p.value).UTC()
	switch c.Column.Type {
	case change.Date:
		return connector.Any(since(t.Format(time.DateOnly)), null)
	case change.Timestamp:
		return connector.Any(since(t.Format(time.DateTime)), null)
	case change.TimestampTZ:
		return connector.Any(since(t.Format(time.DateTime)+"+00"), null)
	case change.Varchar:
		// Only the year sorts alike in every spelling and collation. Text may name a zone, and so another day.
		return connector.Any(since(t.Add(-day).Format("2006")), null, test(connector.In, unsetTexts...))
	}
	return connector.Any(since(p.String()), null, test(connector.In, "0"))
}
