package odata

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// batchTypes gives the type of each primitive but decimals. Collections, geography and the unknown are JSON.
var batchTypes = map[string]change.Type{
	"Edm.String": change.Varchar, "Edm.Boolean": change.Boolean, "Edm.Guid": change.UUID, "Edm.Binary": change.Blob,
	"Edm.Byte": change.SmallInt, "Edm.SByte": change.SmallInt, "Edm.Int16": change.SmallInt, "Edm.Int32": change.Integer, "Edm.Int64": change.BigInt,
	"Edm.Single": change.Float, "Edm.Float": change.Float, "Edm.Double": change.Double,
	"Edm.Date": change.Date, "Edm.Time": change.Time, "Edm.TimeOfDay": change.Time, "Edm.Duration": change.Interval,
	"Edm.DateTime": change.Timestamp, "Edm.DateTimeOffset": change.TimestampTZ,
}

// columnOf does not measure the times of an ODP set, since each read of its rows starts an extraction.
func columnOf(p edmProperty, queued bool) connector.Column {
	c := connector.Column{SourceType: p.Type}
	switch t, known := batchTypes[p.Type]; {
	case p.Type == "Edm.Decimal":
		c.Type, c.Unbounded = decimalOf(p)
	case t == change.Timestamp && p.Display == "Date":
		c.Type = change.Date
	case known:
		c.Type, c.Unbounded = t, !queued && mayExceedMicros(p)
	default:
		c.Type = change.JSON
	}
	return c
}

// mayExceedMicros reports whether a time may be finer than microseconds. Without a precision
// it should have whole seconds, but .NET then sends seven digits. Edm.DateTime comes in milliseconds.
func mayExceedMicros(p edmProperty) bool {
	digits, err := strconv.Atoi(p.Precision)
	return (err != nil || digits > 6) && slices.Contains([]string{"Edm.DateTimeOffset", "Edm.TimeOfDay", "Edm.Time", "Edm.Duration"}, p.Type)
}

// decimalOf does not treat a missing scale as 0, although V4 says so, since many services leave it out for amounts.
func decimalOf(p edmProperty) (t change.Type, unbounded bool) {
	precision, _ := strconv.Atoi(p.Precision)
	scale, unbound := strconv.Atoi(p.Scale)
	switch {
	case precision < 1 || precision > change.MaxPrecision:
	case unbound == nil && scale >= 0 && scale <= precision:
		return change.Decimal(precision, scale), false
	case p.Scale == "variable" && 2*precision <= change.MaxPrecision:
		return change.Decimal(2*precision, precision), false
	}
	return change.Decimal(change.MaxPrecision, 0), true
}

// decoder appends a value, given as JSON's text for it without quotes or escapes. If the vector can't hold it exactly, it appends nothing.
type decoder func(v *change.Vector, text []byte) bool

func decoderOf(t change.Type) decoder {
	switch t {
	case change.Varchar:
		return func(v *change.Vector, text []byte) bool { v.AppendBytes(text); return true }
	case change.JSON:
		return decodeJSON
	case change.Boolean:
		return decoding(parseBool, (*change.Vector).AppendBool)
	case change.SmallInt:
		return decoding(parseInteger[int16], (*change.Vector).AppendInt16)
	case change.Integer:
		return decoding(parseInteger[int32], (*change.Vector).AppendInt32)
	case change.BigInt:
		return decoding(parseInteger[int64], (*change.Vector).AppendInt64)
	case change.Float:
		return decoding(parseFloat(32), func(v *change.Vector, x float64) { v.AppendFloat32(float32(x)) })
	case change.Double:
		return decoding(parseFloat(64), (*change.Vector).AppendFloat64)
	case change.UUID:
		return (*change.Vector).AppendUUIDText
	case change.Blob:
		return decoding(parseBinary, (*change.Vector).AppendBytes)
	case change.Date:
		return decoding(parseDate, (*change.Vector).AppendInt32)
	case change.Time:
		return decoding(parseTime, (*change.Vector).AppendInt64)
	case change.Timestamp, change.TimestampTZ:
		return decoding(parseTimestamp, (*change.Vector).AppendInt64)
	case change.Interval:
		return decoding(parseDuration, func(v *change.Vector, x int64) { v.AppendInterval(0, int32(x/day), x%day) })
	}
	return func(v *change.Vector, text []byte) bool {
		return v.AppendDecimal(text) || v.AppendDecimal(change.PlainNumber(text))
	}
}

func decoding[T any](parse func([]byte) (T, bool), add func(*change.Vector, T)) decoder {
	return func(v *change.Vector, text []byte) bool {
		x, ok := parse(text)
		if ok {
			add(v, x)
		}
		return ok
	}
}

// decodeJSON takes out white space, so that a value is the same however a response is laid out.
func decodeJSON(v *change.Vector, text []byte) bool {
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil {
		return false
	}
	v.AppendBytes(compact.Bytes())
	return true
}

func parseBool(text []byte) (x, ok bool) {
	x, err := strconv.ParseBool(string(text))
	return x, err == nil
}

func parseInteger[T int16 | int32 | int64](text []byte) (T, bool) {
	x, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		x, err = strconv.ParseInt(string(change.PlainNumber(text)), 10, 64)
	}
	return T(x), err == nil && int64(T(x)) == x
}

func parseFloat(bits int) func([]byte) (float64, bool) {
	return func(text []byte) (float64, bool) {
		return change.ExactFloat(bytes.TrimSpace(text), bits)
	}
}

// parseBinary takes V2's alphabet and V4's, since services mix them up.
func parseBinary(text []byte) ([]byte, bool) {
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	x, err := encoding.AppendDecode(nil, bytes.TrimRight(text, "=\r\n"))
	return x, err == nil
}
