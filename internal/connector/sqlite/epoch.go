package sqlite

import (
	"fmt"
	"math"
	"strings"
	"time"

	"weir/internal/data/ident"
)

// unit is the unit of a time that is stored as a number.
type unit struct {
	// name is its value of the key date_numbers.
	name string
	// micros is the unit's length, and unixEpoch the number that stands for the start of 1970.
	micros, unixEpoch float64
	// A number from low to high implies the unit: it is a recent time in this unit, and in no other common one.
	low, high float64
}

// The ranges end with the year 2099. That of seconds starts in 2010, above the seconds since 2001 that Apple's Core Data
// stores; the next two in 1980, where the unit before each has passed the year 9999; and that of days in 1900.
var units = []*unit{
	{name: "seconds", micros: 1e6, low: 1262304000, high: 4102444800},
	{name: "milliseconds", micros: 1e3, low: 315532800e3, high: 4102444800e3},
	{name: "microseconds", micros: 1, low: 315532800e6, high: 4102444800e6},
	{name: "julian_days", micros: 86400e6, unixEpoch: 2440587.5, low: 2415020.5, high: 2488069.5},
}

// The years 1 to 9999, in microseconds since 1970.
const (
	firstMicros = -62135596800e6
	endMicros   = 253402300800e6
)

func unitNamed(name string) *unit {
	for _, u := range units {
		if u.name == name {
			return u
		}
	}
	return nil
}

// unitShownBy returns the unit that a number implies, or nil if it is ambiguous.
func unitShownBy(number any) *unit {
	x := asFloat(number)
	for _, u := range units {
		if u.low <= x && x <= u.high {
			return u
		}
	}
	return nil
}

func asFloat(number any) float64 {
	if n, whole := number.(int64); whole {
		return float64(n)
	}
	return number.(float64)
}

// time reads a number. A float holds a Julian day only to the millisecond, and SQLite rounds it to that too.
func (u *unit) time(number any) (t time.Time, ok bool) {
	x := asFloat(number) - u.unixEpoch
	if x*u.micros < firstMicros || x*u.micros > endMicros {
		return t, false
	}
	if u.unixEpoch != 0 {
		return time.UnixMilli(int64(math.Round(x * u.micros / 1e3))).UTC(), true
	}
	whole, exact := number.(int64)
	if !exact {
		whole = int64(x)
	}
	return time.UnixMicro(whole*int64(u.micros) + int64(math.Round((x-float64(whole))*u.micros))).UTC(), true
}

func (u *unit) shownSQL(number string) string {
	return fmt.Sprintf("%s between %.1f and %.1f", number, u.low, u.high)
}

func (u *unit) secondsSQL(number string) string {
	return fmt.Sprintf("(%s - %.1f) * %f", number, u.unixEpoch, u.micros/1e6)
}

// secondsSQL gives a number as seconds since 1970, in the stated unit or else in the one that it shows, if any.
func secondsSQL(number string, stated *unit) string {
	if stated != nil {
		return stated.secondsSQL(number)
	}
	sql := "case"
	for _, u := range units {
		sql += " when " + u.shownSQL(number) + " then " + u.secondsSQL(number)
	}
	return sql + " end"
}

// unitSampleSQL asks for a column's first number that shows a unit.
func unitSampleSQL(table, column string) string {
	number := "+t." + ident.Quote(column)
	shown := make([]string, len(units))
	for i, u := range units {
		shown[i] = u.shownSQL(number)
	}
	return fmt.Sprintf("select %s from %s t where %s limit 1", number, ident.Quote(table), strings.Join(shown, " or "))
}
