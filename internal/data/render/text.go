// Package render writes a batch's values as text and as JSON, without losing
// a digit. DuckDB casts either form back to the same value, except for a BLOB's base64.
package render

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"weir/internal/data/change"
)

// Func appends the value in one row of a vector.
type Func func(dst []byte, v *change.Vector, row int) []byte

// Text returns how DuckDB casts a type's values to text, in UTC. It is not for NULL.
func Text(t change.Type) Func {
	switch t {
	case change.Boolean:
		return func(dst []byte, v *change.Vector, row int) []byte { return strconv.AppendBool(dst, v.Bool(row)) }
	case change.SmallInt, change.Integer, change.BigInt:
		return integer
	case change.Float:
		return func(dst []byte, v *change.Vector, row int) []byte { return float(dst, float64(v.Float32(row)), 32) }
	case change.Double:
		return func(dst []byte, v *change.Vector, row int) []byte { return float(dst, v.Float64(row), 64) }
	case change.Varchar, change.JSON:
		return func(dst []byte, v *change.Vector, row int) []byte { return append(dst, v.Bytes(row)...) }
	case change.Blob:
		return blob
	case change.UUID:
		return uuid
	case change.Date:
		return date
	case change.Time:
		return func(dst []byte, v *change.Vector, row int) []byte { return clock(dst, uint64(v.Int64(row))) }
	case change.TimeTZ:
		return timeTZ
	case change.Timestamp:
		return timestamp(' ', "")
	case change.TimestampTZ:
		return timestamp(' ', "+00")
	case change.Interval:
		return interval
	}
	return decimal
}

// Shown returns a value for a message: NULL, or its text, cut short and with control characters escaped.
func Shown(v *change.Vector, row int) string {
	const most = 80
	if v.Null(row) {
		return "NULL"
	}
	text := Text(v.Type)(nil, v, row)
	if len(text) > most {
		text = append(bytes.ToValidUTF8(text[:most], nil), "…"...)
	}
	if quoted := strconv.Quote(string(text)); bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' }) || len(text) == 0 {
		return quoted
	}
	return string(text)
}

// Row names a row for a message, as in "the row with id = 7". The batch starts with the schema's columns.
func Row(schema change.Schema, batch *change.Batch, row int) string {
	if len(schema.Key) == 0 {
		return "a row"
	}
	parts := make([]string, len(schema.Key))
	for i, name := range schema.Key {
		parts[i] = name + " = " + Shown(&batch.Vectors[schema.Index(name)], row)
	}
	return "the row with " + strings.Join(parts, ", ")
}

func integer(dst []byte, v *change.Vector, row int) []byte {
	_, low := v.Unscaled(row)
	return strconv.AppendInt(dst, int64(low), 10)
}

func decimal(dst []byte, v *change.Vector, row int) []byte {
	signed, low := v.Unscaled(row)
	high := uint64(signed)
	if signed < 0 {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high, dst = -high-borrow, append(dst, '-')
	}
	_, scale := v.Digits()
	if high == 0 {
		dst = padded(dst, low, scale+1)
	} else {
		upper, lower := bits.Div64(high, low, 1e19)
		dst = padded(padded(dst, upper, scale+1-19), lower, 19)
	}
	if scale > 0 {
		dst = append(dst, 0)
		point := len(dst) - 1 - scale
		copy(dst[point+1:], dst[point:])
		dst[point] = '.'
	}
	return dst
}

// padded appends a number with at least so many digits.
func padded(dst []byte, x uint64, digits int) []byte {
	for rest := x / 10; rest > 0; rest /= 10 {
		digits--
	}
	for ; digits > 1; digits-- {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, x, 10)
}

func float(dst []byte, x float64, size int) []byte {
	switch magnitude := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, "nan"...)
	case math.IsInf(x, 1):
		return append(dst, "inf"...)
	case math.IsInf(x, -1):
		return append(dst, "-inf"...)
	case x != 0 && (magnitude < 1e-4 || magnitude >= 1e16):
		return strconv.AppendFloat(dst, x, 'e', -1, size)
	case x == math.Trunc(x):
		return append(strconv.AppendFloat(dst, x, 'f', -1, size), ".0"...)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, size)
}

func blob(dst []byte, v *change.Vector, row int) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range v.Bytes(row) {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' || b == '"' {
			dst = append(dst, '\\', 'x', digits[b>>4], digits[b&15])
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

func uuid(dst []byte, v *change.Vector, row int) []byte {
	x := v.UUID(row)
	for _, group := range [][]byte{x[:4], x[4:6], x[6:8], x[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, x[10:])
}
