package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// maxExactFloat is the largest integer below which a double holds them all.
const maxExactFloat = 1 << 53

// An appender adds a value that is not NULL to a vector, or says why it can't.
type appender func(v *change.Vector, value any) error

var errDoesNotFit = errors.New("the value does not fit")

// decoder puts a table's rows into batches, the same for a snapshot and a stream.
type decoder struct {
	table     connector.Table
	appenders []appender
	// key has the place of each key column, or -1 for one that is not read.
	key []int
}

func (c *conn) newDecoder(ctx context.Context, table connector.Table) *decoder {
	d := &decoder{table: table}
	for _, column := range table.Columns {
		findUnit := sync.OnceValues(func() (*unit, error) { return c.findUnit(ctx, table.Ref, column.Name) })
		d.appenders = append(d.appenders, appenderFor(column, timeColumn{definitionOf(table).dateUnit, findUnit}))
	}
	schema := table.Schema()
	for _, name := range table.Key {
		d.key = append(d.key, schema.Index(name))
	}
	return d
}

// selectOf puts a plus before each value. That hides its declared type from
// the driver, which would turn a date that it can't parse into year 1.
func selectOf(query sqldb.Query) string {
	return "select +" + strings.Join(query.Values, ", +") + " from " + query.From + query.Order
}

// append adds the first values of r to the batch, or nothing. A dispensable row may have a value that does not fit, and is then skipped.
func (d *decoder) append(batch *change.Batch, r row, canSkip func(row) bool) error {
	for i, add := range d.appenders {
		v := &batch.Vectors[i]
		if r[i] == nil {
			v.AppendNull()
			continue
		}
		err := add(v, r[i])
		if err == nil {
			continue
		}
		batch.Truncate(batch.Len())
		timeErr, ofTime := errors.AsType[*timeError](err)
		switch {
		case (errors.Is(err, errDoesNotFit) || errors.Is(err, errNoMidnight)) && canSkip(r):
			return nil
		case ofTime:
			return d.timeValueError(r, i, timeErr)
		case !errors.Is(err, errDoesNotFit):
			return err
		}
		return d.valueError(r, i)
	}
	return nil
}

func (d *decoder) timeValueError(r row, i int, err *timeError) error {
	valueError := &connector.ValueError{Table: d.table.Ref, Column: d.table.Columns[i], Key: d.keyOf(r), Value: literal(r[i]), Why: err.why}
	return &fault.Error{Cause: valueError, Remedy: err.remedy}
}

func (d *decoder) valueError(r row, i int) error {
	column := d.table.Columns[i]
	if holdsFineTimes(column) {
		column.Type = change.Timestamp
	}
	if column.Type != change.Varchar {
		return connector.NewValueError(d.table.Ref, d.keyOf(r), column, literal(r[i]))
	}
	where := ""
	if key := d.keyOf(r); key != "" {
		where = " of the row with " + key
	}
	return fault.New("%s: column %s%s holds %.80s, which is not UTF-8 text", d.table.Ref, column.Name, where, literal(r[i])).
		Fix("correct the value in the source, or exclude the column")
}

func (d *decoder) keyOf(r row) string {
	var parts []string
	for _, at := range d.key {
		if at >= 0 {
			parts = append(parts, fmt.Sprintf("%s = %.80s", d.table.Columns[at].Name, literal(r[at])))
		}
	}
	return strings.Join(parts, ", ")
}

// literal writes a value as it would be typed to find it.
func literal(value any) string {
	switch x := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return fmt.Sprintf("x'%.40x'", x)
	case string:
		if !utf8.ValidString(x) {
			return literal([]byte(x))
		}
		return ident.Literal(x)
	}
	return string(asText(value))
}

func appenderFor(column connector.Column, times timeColumn) appender {
	switch {
	case column.Type == change.Date:
		return times.appendDate
	case column.Type == change.Timestamp:
		return times.appendTimestamp
	case holdsFineTimes(column):
		return times.appendText
	}
	add := plainAppender(column.Type)
	return func(v *change.Vector, value any) error {
		if !add(v, value) {
			return errDoesNotFit
		}
		return nil
	}
}

// plainAppender is for the types whose values need no context to be read. It reports whether a value fits.
func plainAppender(t change.Type) func(v *change.Vector, value any) bool {
	switch t {
	case change.BigInt:
		return appendInteger
	case change.SmallInt: // a change.Op
		return func(v *change.Vector, value any) bool { v.AppendInt16(int16(value.(int64))); return true }
	case change.Double:
		return appendDouble
	case change.Varchar:
		return appendText
	case change.Blob:
		return func(v *change.Vector, value any) bool { v.AppendBytes(asText(value)); return true }
	case change.Boolean:
		return appendBoolean
	case change.Time:
		return appendTime
	}
	return decimalAppender(t)
}

func appendInteger(v *change.Vector, value any) bool {
	switch x := value.(type) {
	case int64:
		v.AppendInt64(x)
		return true
	case float64:
		if x == math.Trunc(x) && math.Abs(x) <= maxExactFloat {
			v.AppendInt64(int64(x))
			return true
		}
	}
	return false
}

func appendDouble(v *change.Vector, value any) bool {
	switch x := value.(type) {
	case float64:
		v.AppendFloat64(x)
		return true
	case int64:
		if -maxExactFloat <= x && x <= maxExactFloat {
			v.AppendFloat64(float64(x))
			return true
		}
	}
	return false
}

func appendText(v *change.Vector, value any) bool {
	text := asText(value)
	ok := utf8.Valid(text)
	if ok {
		v.AppendBytes(text)
	}
	return ok
}

// asText is SQLite's cast to text, with every digit of a float. The result is read-only.
func asText(value any) []byte {
	switch x := value.(type) {
	case string:
		return unsafe.Slice(unsafe.StringData(x), len(x))
	case int64:
		return strconv.AppendInt(nil, x, 10)
	case float64:
		if size := math.Abs(x); size >= 1e15 || size != 0 && size < 1e-4 {
			return strconv.AppendFloat(nil, x, 'e', -1, 64)
		} else if x == math.Trunc(x) {
			return strconv.AppendFloat(nil, x, 'f', 1, 64)
		}
		return strconv.AppendFloat(nil, x, 'f', -1, 64)
	}
	return value.([]byte)
}

func appendBoolean(v *change.Vector, value any) bool {
	if n, ok := value.(int64); ok && (n == 0 || n == 1) {
		v.AppendBool(n == 1)
		return true
	}
	text, _ := value.(string)
	truth, err := strconv.ParseBool(text)
	if err == nil {
		v.AppendBool(truth)
	}
	return err == nil
}

// decimalAppender reads a float as the decimal that it stands for. SQLite keeps 15 digits of a number. Digits
// beyond those, as in 0.1 + 0.2, are ignored if they are also far below the column's last digit.
func decimalAppender(t change.Type) func(*change.Vector, any) bool {
	precision, scale, _ := t.Digits()
	unit, quick := math.Pow10(scale), math.Pow10(min(precision, 12))
	return func(v *change.Vector, value any) bool {
		var x float64
		switch n := value.(type) {
		case float64:
			x = n
		case int64:
			x = float64(n)
		default:
			return v.AppendDecimal(asText(value))
		}
		scaled := x * unit
		if whole := math.Round(scaled); math.Abs(whole) < quick && math.Abs(scaled-whole) <= math.Abs(whole)*1e-15 {
			v.AppendUnscaled(int64(whole))
			return true
		}
		if _, isFloat := value.(float64); isFloat {
			return v.AppendDecimal(strconv.AppendFloat(nil, x, 'f', -1, 64))
		}
		return v.AppendDecimal(asText(value))
	}
}
