package pgwire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/pgbinary"
	"weir/internal/data/render"
)

// pgType is how a column's type is shown to clients.
type pgType struct {
	OID      uint32
	Size     int16
	Modifier int32
}

func typeOf(t change.Type) pgType {
	t = change.Carrier(t)
	shown := pgType{OID: pgbinary.For(t).OID, Modifier: -1}
	if precision, scale, ok := t.Digits(); ok {
		shown.Modifier = int32(precision<<16|scale) + 4
	}
	shown.Size = builtinOf(shown.OID).Size
	return shown
}

// rowEncoder has for each column a function that appends a value's length and the value.
type rowEncoder []pgbinary.Codec

func encoders(columns []change.Column, formats []int16, zone *time.Location) rowEncoder {
	codecs := make(rowEncoder, len(columns))
	for i, column := range change.Carriers(columns) {
		codecs[i] = pgbinary.For(column.Type)
		if isBinary(formats, i) || column.Type == change.Varchar || column.Type == change.JSON {
			continue
		}
		text := textOf(column.Type, zone)
		codecs[i].Append = func(dst []byte, v *change.Vector, row int) []byte {
			at := len(dst)
			dst = text(append(dst, 0, 0, 0, 0), v, row)
			binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
			return dst
		}
	}
	return codecs
}

// append appends a DataRow.
func (e rowEncoder) append(dst []byte, batch *change.Batch, row int) []byte {
	at := len(dst) + 1
	dst = pgbinary.AppendRow(append(dst, 'D', 0, 0, 0, 0), e, batch, row)
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at))
	return dst
}

// textOf returns PostgreSQL's text for a type, which for most is DuckDB's.
func textOf(t change.Type, zone *time.Location) render.Func {
	text := render.Text(t)
	switch t {
	case change.Boolean:
		return func(dst []byte, v *change.Vector, row int) []byte { return text(dst, v, row)[:len(dst)+1] }
	case change.Blob:
		return func(dst []byte, v *change.Vector, row int) []byte {
			return hex.AppendEncode(append(dst, `\x`...), v.Bytes(row))
		}
	case change.Float, change.Double:
		return amended(text, float)
	case change.Interval:
		return amended(text, func(value []byte) []byte { return bytes.Replace(value, []byte("month"), []byte("mon"), 1) })
	case change.TimestampTZ:
		if zone != time.UTC {
			text = inZone(zone)
		}
		return amended(text, era)
	case change.Date, change.Timestamp:
		return amended(text, era)
	}
	return text
}

func amended(text render.Func, amend func(value []byte) []byte) render.Func {
	return func(dst []byte, v *change.Vector, row int) []byte {
		at := len(dst)
		dst = text(dst, v, row)
		return append(dst[:at], amend(dst[at:])...)
	}
}

func float(value []byte) []byte {
	switch string(value) {
	case "nan":
		return []byte("NaN")
	case "inf":
		return []byte("Infinity")
	case "-inf":
		return []byte("-Infinity")
	}
	return bytes.TrimSuffix(value, []byte(".0"))
}

// era moves the mark of a year before Christ to the end.
func era(value []byte) []byte {
	const mark = " (BC)"
	if at := len("0001-01-01"); len(value) < at+len(mark) || value[at+1] != '(' && value[at] == ' ' {
		return value
	}
	if day, rest, found := bytes.Cut(value, []byte(mark)); found {
		return append(append(day, rest...), " BC"...)
	}
	return value
}

// inZone prints a TIMESTAMP WITH TIME ZONE as the clock in a zone shows it, with the offset.
func inZone(zone *time.Location) render.Func {
	wall, text := &change.NewBatch([]change.Column{{Type: change.Timestamp}}).Vectors[0], render.Text(change.Timestamp)
	return func(dst []byte, v *change.Vector, row int) []byte {
		micros := v.Int64(row)
		if micros > math.MaxInt64/2 || micros < math.MinInt64/2 {
			return render.Text(change.TimestampTZ)(dst, v, row)
		}
		_, east := time.UnixMicro(micros).In(zone).Zone()
		var local [8]byte
		binary.LittleEndian.PutUint64(local[:], uint64(micros+int64(east)*1e6))
		wall.SetRaw(local[:], nil)
		sign := byte('+')
		if east < 0 {
			sign, east = '-', -east
		}
		dst = text(dst, wall, 0)
		for unit := 3600; unit == 3600 || east > 0; east, unit, sign = east%unit, unit/60, ':' {
			dst = append(dst, sign, '0'+byte(east/unit/10), '0'+byte(east/unit%10))
		}
		return dst
	}
}
