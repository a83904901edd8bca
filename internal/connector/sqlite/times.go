package sqlite

import (
	"context"
	"fmt"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// timeColumn reads the values of a DATE or TIMESTAMP column, which are texts or numbers.
type timeColumn struct {
	// stated is the unit that date_numbers names, if any.
	stated *unit
	// findUnit returns the one that the column's numbers show, if any. It is asked at the first number.
	findUnit func() (*unit, error)
}

// timeError is a value that can't be read as a time, with its own reason and remedy.
type timeError struct{ why, remedy string }

func (e *timeError) Error() string { return e.why }

const keepNumbers = "list the column under columns: with type: bigint or varchar, which keep the numbers"

var (
	errUnclearUnit = &timeError{"and the column's numbers do not show what they count", "set date_numbers to seconds, milliseconds, microseconds or julian_days, or " + keepNumbers}
	errNoMidnight  = &timeError{"which is not midnight in UTC, as a DATE has to be", "list the column under columns: with type: timestamp"}
)

// twoUnits is the error for a number that shows another unit than the column's first.
func twoUnits(shown, first *unit) error {
	return &timeError{
		fmt.Sprintf("which by its size counts %s, while others in the column count %s", shown.name, first.name),
		"give them one unit in the source, or " + keepNumbers,
	}
}

func (c timeColumn) read(value any) (t time.Time, err error) {
	ok := false
	switch x := value.(type) {
	case string:
		t, ok = parseTimestamp(x)
	case int64, float64:
		u, err := c.unitOf(x)
		if err != nil {
			return t, err
		}
		t, ok = u.time(x)
	}
	if !ok {
		return t, errDoesNotFit
	}
	return t, nil
}

func (c timeColumn) unitOf(number any) (*unit, error) {
	if c.stated != nil {
		return c.stated, nil
	}
	found, err := c.findUnit()
	if err != nil {
		return nil, err
	}
	switch shown := unitShownBy(number); {
	case found == nil:
		return nil, errUnclearUnit
	case shown != nil && shown != found:
		return nil, twoUnits(shown, found)
	}
	return found, nil
}

// findUnit returns the unit of a column's first number that shows one, and tells the user of it.
func (c *conn) findUnit(ctx context.Context, table connector.Ref, column string) (*unit, error) {
	rows, err := c.all(ctx, unitSampleSQL(table.Name, column))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	found := unitShownBy(rows[0][0])
	connector.Warn(ctx, fmt.Sprintf("%s: the numbers in column %s are read as %s, judging by their size; date_numbers states the unit", table, column, found.name))
	return found, nil
}

func (c timeColumn) appendTimestamp(v *change.Vector, value any) error {
	t, err := c.read(value)
	switch {
	case err != nil:
		return err
	case t.Nanosecond()%1000 != 0:
		return errDoesNotFit
	}
	v.AppendInt64(t.UnixMicro())
	return nil
}

func (c timeColumn) appendDate(v *change.Vector, value any) error {
	t, err := c.read(value)
	switch {
	case err != nil:
		return err
	case t.Nanosecond() != 0 || t.UnixMicro()%change.DayMicros != 0 || !inUTC(t):
		return errNoMidnight
	}
	v.AppendInt32(int32(t.UnixMicro() / change.DayMicros))
	return nil
}

// appendText is for times that are too fine for a TIMESTAMP. They get one spelling, in UTC, which sorts and casts.
func (c timeColumn) appendText(v *change.Vector, value any) error {
	t, err := c.read(value)
	if err == nil {
		v.AppendBytes(t.UTC().AppendFormat(nil, time.DateTime+".999999999"))
	}
	return err
}

func appendTime(v *change.Vector, value any) bool {
	text, _ := value.(string)
	t, ok := parseTimestamp("1970-01-01 " + text)
	ok = ok && inUTC(t) && t.Nanosecond()%1000 == 0
	if ok {
		v.AppendInt64(t.UnixMicro())
	}
	return ok
}

func inUTC(t time.Time) bool {
	_, offset := t.Zone()
	return offset == 0
}

// holdsFineTimes reports whether a column is one of timestamps that has been found to need text.
func holdsFineTimes(c connector.Column) bool {
	return c.Unbounded && c.Type == change.Varchar && declares(c) == change.Timestamp
}
