package cursor

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"weir/internal/data/change"
	"weir/internal/fault"
)

const packedTime = "20060102150405"

// layouts are the spellings of a time in text. Each takes fractions of a second too.
var layouts = []string{
	time.DateTime, time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "20060102", packedTime,
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02 15:04", "2006-01-02T15:04",
}

// unsetTexts stand for no time, as in an ABAP date that was never set.
var unsetTexts = []string{"", "00000000", "00000000000000"}

func (c *Cursor) numeric() bool {
	switch c.Column.Type {
	case change.Date, change.Timestamp, change.TimestampTZ, change.Varchar:
		return false
	}
	return true
}

func (c *Cursor) read(v *change.Vector, row int) (Point, error) {
	if v.Null(row) {
		return Point{}, nil
	}
	switch v.Type {
	case change.SmallInt:
		return Point{int64(v.Int16(row)), true}, nil
	case change.Integer:
		return Point{int64(v.Int32(row)), true}, nil
	case change.BigInt, change.Timestamp, change.TimestampTZ:
		return Point{v.Int64(row), true}, nil
	case change.Date:
		const maxDays = math.MaxInt64 / change.DayMicros
		return Point{min(max(int64(v.Int32(row)), -maxDays), maxDays) * day.Microseconds(), true}, nil
	case change.Varchar:
		return c.parse(string(v.Bytes(row)))
	}
	high, low := v.Unscaled(row)
	_, scale := v.Digits()
	whole := big.NewInt(high)
	whole.Lsh(whole, 64).Add(whole, new(big.Int).SetUint64(low)).Div(whole, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	if !whole.IsInt64() {
		return Point{}, fault.New("the cursor %s holds %s, which has more than 18 digits", c.Column.Name, c.show(whole.String())).Fix("choose another column, or method: compare")
	}
	return Point{whole.Int64(), true}, nil
}

func (c *Cursor) show(value string) string {
	if c.Hidden {
		return "a value"
	}
	return fmt.Sprintf("%.40q", value)
}

func (c *Cursor) parse(text string) (Point, error) {
	if slices.Contains(unsetTexts, text) {
		return Point{}, nil
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return Point{t.UnixMicro(), true}, nil
		}
	}
	return Point{}, fault.New("the cursor %s holds %s, which is no time like 2026-01-31 12:00:00 or 20260131", c.Column.Name, c.show(text)).
		Fix("choose another column, or method: compare")
}
