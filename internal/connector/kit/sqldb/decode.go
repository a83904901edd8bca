package sqldb

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// Codec is how a column is read.
type Codec struct {
	// Declared is its type as DDL spells it.
	Declared string
	Type     change.Type
	// Unbounded is as in connector.Column. OverflowTest, unless empty, is a condition on %s that is true for every value which Type can't hold.
	Unbounded    bool
	OverflowTest string
	// Padded is set if the server fills values up with blanks, which Plain takes off, and Collated if it compares them by a collation.
	Padded, Collated bool
	// Select, unless empty, is what is selected for the value %s.
	Select string
	// Plain, unless nil, converts the driver's value to nil, a bool, an int64, a float, a time.Time, a string or bytes. A decimal becomes a string or bytes.
	Plain func(any) (any, error)
	// Test renders a test of the column, as Where's write does. Nil is for a column that can't be tested.
	Test func(test Test, column string) string
}

func (c Codec) selected(value string) string {
	if c.Select == "" {
		return value
	}
	return fmt.Sprintf(c.Select, value)
}

// decoder puts a table's rows into batches, the same for a snapshot and a stream.
type decoder struct {
	table connector.Table
	row   []cell
}

// cell holds a column's value until the next row is read, without the copy that database/sql would make.
type cell struct {
	Codec
	value any
	// nulled is set once Plain has made NULL of a value.
	nulled bool
}

func (c *cell) Scan(value any) (err error) {
	c.value = value
	if value != nil && c.Plain != nil {
		c.value, err = c.Plain(value)
		c.nulled = c.nulled || c.value == nil && err == nil
	}
	return err
}

func (d *Dialect) newDecoder(table connector.Table) *decoder {
	row := make([]cell, len(table.Columns))
	for i, column := range table.Columns {
		if !Technical(column) {
			row[i].Codec = d.Codec(RelationOf(table).Column(column.Name))
		}
	}
	return &decoder{table, row}
}

func (d *decoder) selectOf(query Query) string {
	return "select " + List(query.Values, func(i int, value string) string { return d.row[i].selected(value) }) + " from " + query.From + query.Order
}

func (d *decoder) append(batch *change.Batch) error {
	for i := range d.row {
		if v, c := &batch.Vectors[i], &d.row[i]; c.value == nil {
			v.AppendNull()
		} else if !c.appendTo(v) {
			return d.valueError(i)
		}
	}
	return nil
}

func (d *decoder) warnOfNulled(ctx context.Context) {
	for i, c := range d.row {
		if c.nulled {
			connector.Warn(ctx, fmt.Sprintf("column %s of %s holds empty values, which arrive as NULL", d.table.Columns[i].Name, d.table.Ref))
		}
	}
}

func (d *decoder) valueError(i int) error {
	schema, column := d.table.Schema(), d.table.Columns[i]
	key := List(d.table.Key, func(_ int, name string) string {
		if at := schema.Index(name); at >= 0 {
			return name + " = " + string(d.row[at].text())
		}
		return name
	})
	if column.Type == change.Varchar {
		return fault.New("%s: column %s of the row with %s is not UTF-8 text", d.table.Ref, column.Name, key).Fix("correct the value in the source, or exclude the column")
	}
	return connector.NewValueError(d.table.Ref, key, column, string(d.row[i].text()))
}

// appendTo appends the value, or reports that it can't do so exactly.
func (c *cell) appendTo(v *change.Vector) bool {
	switch v.Type {
	case change.Varchar, change.JSON:
		text := c.text()
		ok := utf8.Valid(text)
		if ok {
			v.AppendBytes(text)
		}
		return ok
	case change.UUID:
		return v.AppendUUIDText(c.text())
	}
	switch x := c.value.(type) {
	case bool:
		return v.Type == change.Boolean && appended(v.AppendBool, x)
	case int64:
		return appendInteger(v, x)
	case float32:
		return appendFloat(v, float64(x))
	case float64:
		return appendFloat(v, x)
	case time.Time:
		return appendTime(v, x)
	case []byte:
		if v.Type == change.Blob {
			return appended(v.AppendBytes, x)
		}
	}
	precision, _ := v.Digits()
	return precision > 0 && v.AppendDecimal(c.text())
}

func appended[T any](add func(T), x T) bool {
	add(x)
	return true
}

func appendInteger(v *change.Vector, x int64) bool {
	switch v.Type {
	case change.SmallInt:
		return x == int64(int16(x)) && appended(v.AppendInt16, int16(x))
	case change.Integer:
		return x == int64(int32(x)) && appended(v.AppendInt32, int32(x))
	case change.BigInt:
		return appended(v.AppendInt64, x)
	}
	precision, _ := v.Digits()
	return precision > 0 && v.AppendDecimal(strconv.AppendInt(nil, x, 10))
}

func appendFloat(v *change.Vector, x float64) bool {
	if v.Type == change.Float {
		return float64(float32(x)) == x && appended(v.AppendFloat32, float32(x))
	}
	return v.Type == change.Double && appended(v.AppendFloat64, x)
}

func appendTime(v *change.Vector, x time.Time) bool {
	const secondsPerDay = 24 * 60 * 60
	if x.Nanosecond()%1000 != 0 {
		return false
	}
	_, offset := x.Zone()
	wall := x.Add(time.Duration(offset) * time.Second)
	switch v.Type {
	case change.Date:
		return wall.Unix()%secondsPerDay == 0 && appended(v.AppendInt32, int32(wall.Unix()/secondsPerDay))
	case change.Time:
		hour, minute, second := x.Clock()
		return appended(v.AppendInt64, int64(hour*3600+minute*60+second)*1e6+int64(x.Nanosecond()/1000))
	case change.Timestamp:
		return appended(v.AppendInt64, wall.UnixMicro())
	}
	return v.Type == change.TimestampTZ && appended(v.AppendInt64, x.UnixMicro())
}

// layouts print all seven digits of the finest clocks, so that the text sorts as the times do.
var layouts = map[change.Type]string{
	change.Date:        time.DateOnly,
	change.Time:        "15:04:05.0000000",
	change.Timestamp:   "2006-01-02 15:04:05.0000000",
	change.TimestampTZ: "2006-01-02 15:04:05.0000000 -07:00",
}

// text prints the value. The result is read-only.
func (c *cell) text() []byte {
	switch x := c.value.(type) {
	case nil:
		return []byte("NULL")
	case string:
		return unsafe.Slice(unsafe.StringData(x), len(x))
	case []byte:
		if c.Type == change.Blob {
			return hex.AppendEncode(nil, x)
		}
		return x
	case float64:
		if c.Type == change.Float {
			return strconv.AppendFloat(nil, x, 'g', -1, 32)
		}
	case time.Time:
		return x.AppendFormat(nil, layouts[c.Type])
	}
	return fmt.Append(nil, c.value)
}
