package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// outcome is the result of decoding a value. The vector has grown only if it is appended.
type outcome byte

const (
	appended outcome = iota
	// doesNotFit is a value that the column's type can't hold.
	doesNotFit
	// needsFetch is one that only the server can print.
	needsFetch
)

// field appends one column's values. The rows of a query and those of the log
// are written differently, but all that decides a value is here, for both.
type field struct {
	*attribute
	// asText is set if the column is to arrive as text, whatever it is.
	asText, inKey bool
	scratch       []byte
	// nulled, unless nil, is called when an invalid date becomes NULL.
	nulled func()
}

func fieldsOf(table connector.Table) []field {
	fields := make([]field, len(table.Columns))
	for i, column := range table.Columns {
		fields[i] = field{attribute: relationOf(table).attribute(column.Name), asText: column.Type == change.Varchar, inKey: slices.Contains(table.Key, column.Name)}
	}
	return fields
}

// warnOfNulled sets up a warning, once for each field, for when an invalid date becomes NULL.
func warnOfNulled(ctx context.Context, table connector.Ref, fields []field) {
	for i := range fields {
		f := &fields[i]
		f.nulled = func() {
			f.nulled = nil
			connector.Warn(ctx, fmt.Sprintf("column %s of %s holds invalid dates, such as 0000-00-00, which arrive as NULL; "+
				"to keep them, list it under columns: with type: varchar", f.name, table))
		}
	}
}

// appendScratch appends text that was written into the scratch.
func (f *field) appendScratch(v *change.Vector, text []byte) outcome {
	f.scratch = text
	v.AppendBytes(text)
	return appended
}

// integer appends a number of 1 to 8 bytes.
func (f *field) integer(v *change.Vector, bits uint64, size int, unsigned bool) outcome {
	x, unusedBits := int64(bits), 64-8*size
	if !unsigned {
		x = x << unusedBits >> unusedBits
	}
	switch width := v.Width(); {
	case unsigned && x < 0:
		f.scratch = strconv.AppendUint(f.scratch[:0], bits, 10)
		return f.decimal(v, f.scratch)
	case f.asText || f.kind == kindDecimal:
		f.scratch = strconv.AppendInt(f.scratch[:0], x, 10)
		return f.decimal(v, f.scratch)
	case width == 1:
		v.AppendBool(x != 0)
	case width < 8 && x<<(64-8*width)>>(64-8*width) != x:
		return doesNotFit
	default:
		v.AppendUnscaled(x)
	}
	return appended
}

// decimal appends a number written like -12.50.
func (f *field) decimal(v *change.Vector, text []byte) outcome {
	if f.asText {
		// ZEROFILL pads a query's values, and not the log's.
		for len(text) > 1 && text[0] == '0' && text[1] != '.' {
			text = text[1:]
		}
		v.AppendBytes(text)
	} else if precision, _ := v.Digits(); precision == 0 || !v.AppendDecimal(text) {
		return doesNotFit
	}
	return appended
}

// float appends a number of 4 or 8 bytes.
func (f *field) float(v *change.Vector, data []byte) outcome {
	x := math.Float64frombits(littleEndian(data))
	if len(data) == 4 {
		x = float64(math.Float32frombits(le.Uint32(data)))
	}
	switch {
	case f.asText:
		return f.appendScratch(v, strconv.AppendFloat(f.scratch[:0], x, 'g', -1, 8*len(data)))
	case f.kind == kindDouble:
		v.AppendFloat64(x)
	case float64(float32(x)) != x:
		return doesNotFit
	default:
		v.AppendFloat32(float32(x))
	}
	return appended
}

// dateTime is a date and a time of day as MySQL keeps them, which need not be in the calendar.
type dateTime struct {
	year, month, day int
	micros           int64
}

const microsPerSecond = int64(time.Second / time.Microsecond)

func clock(hours, minutes, seconds, micros uint64) int64 {
	return int64((hours*60+minutes)*60+seconds)*microsPerSecond + int64(micros)
}

// dateTime appends NULL for an invalid date, such as 0000-00-00. In a key it refuses one, since NULL would merge different rows.
func (f *field) dateTime(v *change.Vector, m dateTime) outcome {
	if f.asText {
		text := fmt.Appendf(f.scratch[:0], "%04d-%02d-%02d", m.year, m.month, m.day)
		if f.kind != kindDate {
			text = f.appendClock(append(text, ' '), m.micros)
		}
		return f.appendScratch(v, text)
	}
	switch days, exists := change.Days(m.year, m.month, m.day), change.IsDay(m.year, m.month, m.day); {
	case !exists && f.inKey:
		return doesNotFit
	case !exists:
		v.AppendNull()
		if f.nulled != nil {
			f.nulled()
		}
	case f.kind == kindDate:
		v.AppendInt32(int32(days))
	default:
		v.AppendInt64(days*change.DayMicros + m.micros)
	}
	return appended
}

// duration appends a TIME, which may be negative and longer than a day.
func (f *field) duration(v *change.Vector, micros int64) outcome {
	switch {
	case !f.asText:
		v.AppendInterval(0, 0, micros)
		return appended
	case micros < 0:
		return f.appendScratch(v, f.appendClock(append(f.scratch[:0], '-'), -micros))
	}
	return f.appendScratch(v, f.appendClock(f.scratch[:0], micros))
}

func (f *field) appendClock(text []byte, micros int64) []byte {
	seconds := micros / microsPerSecond
	text = fmt.Appendf(text, "%02d:%02d:%02d.%06d", seconds/3600, seconds/60%60, seconds%60, micros%microsPerSecond)
	if f.scale == 0 {
		return text[:len(text)-7]
	}
	return text[:len(text)-6+f.scale]
}

// bytes appends a string of any kind.
func (f *field) bytes(v *change.Vector, data []byte) outcome {
	if f.kind == kindText && f.charset.isUTF8() && utf8.Valid(data) {
		v.AppendBytes(data)
		return appended
	}
	if len(data) < f.padded {
		data = append(slices.Clip(data), make([]byte, f.padded-len(data))...)
	}
	switch {
	case f.kind == kindUUID && len(data) != 16:
		return doesNotFit
	case f.kind == kindUUID && f.asText:
		return f.appendScratch(v, fmt.Appendf(f.scratch[:0], "%x-%x-%x-%x-%x", data[:4], data[4:6], data[6:8], data[8:10], data[10:]))
	case f.kind == kindUUID:
		v.AppendUUID([16]byte(data))
	case f.kind == kindBlob && f.asText:
		return f.appendScratch(v, hex.AppendEncode(f.scratch[:0], data))
	case f.kind == kindBlob:
		v.AppendBytes(data)
	default:
		text, ok := f.charset.decode(&f.scratch, data)
		// If a key has two encodings of the same text, two rows would be merged.
		if !ok || f.inKey && f.charset.hasAlias(data) {
			return doesNotFit
		}
		v.AppendBytes(text)
	}
	return appended
}

// decoder appends the value of a row's column to a vector.
type decoder func(f *field, v *change.Vector, column int) outcome

// asString returns a value as text, or false if it has none.
func (f field) asString(decode decoder, column int) (string, bool) {
	f.asText, f.scratch = true, nil
	v := &change.NewBatch([]change.Column{{Type: change.Varchar}}).Vectors[0]
	if decode(&f, v, column) != appended || v.Null(0) {
		return "", false
	}
	return string(v.Bytes(0)), true
}

// valueError returns the error for a row's unfit value.
func valueError(table connector.Table, fields []field, column int, decode decoder) error {
	var key []string
	for i, f := range fields {
		if text, ok := f.asString(decode, i); ok && f.inKey {
			key = append(key, f.name+" = "+text)
		}
	}
	f := fields[column]
	f.inKey = false
	value, ok := f.asString(decode, column)
	switch {
	case !ok:
		value = "bytes that are not text in its character set"
	case f.kind == kindText:
		return fault.New("%s: column %s of the key holds %.80s, with a character that has two codes in %s but only one in Unicode", table.Ref, f.name, value, f.charset.name).
			Fix("convert the column to utf8mb4, or set another key:")
	}
	return connector.NewValueError(table.Ref, strings.Join(key, ", "), table.Columns[column], value)
}
