package kafka

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/render"
)

const (
	// nameProperty is the property that keeps a column's name when Avro does not allow that name for a field.
	nameProperty   = "weir.name"
	containerMagic = "Obj\x01"
	markerSize     = 16
)

// avroName returns a name that Avro allows.
func avroName(name string) string {
	name = strings.Map(func(r rune) rune { return onlyAlphanumeric(r, "") }, name)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// avroSchema returns a record whose fields may all be null, so that one can be added or dropped compatibly.
func avroSchema(table string, columns []change.Column) string {
	taken := map[string]bool{}
	for _, c := range columns {
		taken[c.Name] = true
	}
	fields := make([]map[string]any, len(columns))
	for i, c := range columns {
		fields[i] = map[string]any{"name": c.Name, "type": []any{"null", avroType(c.Type)}, "default": nil}
		if name := avroName(c.Name); name != c.Name {
			for n := 2; taken[name]; n++ {
				name = fmt.Sprint(avroName(c.Name), "_", n)
			}
			fields[i]["name"], fields[i][nameProperty], taken[name] = name, c.Name, true
		}
	}
	// The suffix keeps a table from being called like one of Avro's own types.
	return string(toJSON(map[string]any{"type": "record", "namespace": "weir", "name": avroName(table) + "_row", "fields": fields}))
}

// avroTypes has Avro's type and logical type. All others but decimals are strings.
var avroTypes = map[change.Type][2]string{
	change.Boolean: {"boolean"}, change.SmallInt: {"int"}, change.Integer: {"int"}, change.BigInt: {"long"},
	change.Float: {"float"}, change.Double: {"double"}, change.Blob: {"bytes"}, change.UUID: {"string", "uuid"},
	change.Date: {"int", "date"}, change.Time: {"long", "time-micros"},
	change.Timestamp: {"long", "local-timestamp-micros"}, change.TimestampTZ: {"long", "timestamp-micros"},
}

func avroType(t change.Type) any {
	precision, scale, decimal := t.Digits()
	switch known, ok := avroTypes[t]; {
	case decimal:
		return map[string]any{"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
	case !ok:
		return "string"
	case known[1] == "":
		return known[0]
	default:
		return map[string]any{"type": known[0], "logicalType": known[1]}
	}
}

// avroWriter returns a function that appends a row, and returns the column that it can't hold, or -1.
// The library would need each row as a map, which takes several times as long: see BenchmarkAvro.
func avroWriter(columns []change.Column) func(dst []byte, batch *change.Batch, row int) ([]byte, int) {
	values := make([]render.Func, len(columns))
	for i, c := range columns {
		values[i] = avroValue(c.Type)
	}
	return func(dst []byte, batch *change.Batch, row int) ([]byte, int) {
		for i, value := range values {
			if batch.Vectors[i].Null(row) {
				dst = binary.AppendVarint(dst, 0)
				continue
			}
			dst = value(binary.AppendVarint(dst, 1), &batch.Vectors[i], row)
			if dst == nil {
				return nil, i
			}
		}
		return dst, -1
	}
}

// avroValue's function returns nil for a value that Avro has no way to write.
func avroValue(t change.Type) render.Func {
	le, text := binary.LittleEndian, render.Text(t)
	_, _, decimal := t.Digits()
	var scratch []byte
	return func(dst []byte, v *change.Vector, row int) []byte {
		switch {
		case v.HoldsBytes():
			return appendCounted(dst, v.Bytes(row))
		case decimal:
			high, low := v.Unscaled(row)
			scratch = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(scratch[:0], uint64(high)), low)
			digits := scratch
			for len(digits) > 1 && digits[0] == byte(int8(digits[1])>>7) {
				digits = digits[1:]
			}
			return appendCounted(dst, digits)
		}
		switch t {
		case change.Boolean:
			if v.Bool(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		case change.SmallInt:
			return binary.AppendVarint(dst, int64(v.Int16(row)))
		case change.Integer:
			return binary.AppendVarint(dst, int64(v.Int32(row)))
		case change.BigInt:
			return binary.AppendVarint(dst, v.Int64(row))
		case change.Float:
			return le.AppendUint32(dst, math.Float32bits(v.Float32(row)))
		case change.Double:
			return le.AppendUint64(dst, math.Float64bits(v.Float64(row)))
		case change.Date, change.Time, change.Timestamp, change.TimestampTZ:
			return appendAvroTime(dst, v, row)
		}
		scratch = text(scratch[:0], v, row)
		return appendCounted(dst, scratch)
	}
}

func appendAvroTime(dst []byte, v *change.Vector, row int) []byte {
	switch days, _, finite := render.Moment(v, row); {
	case !finite, v.Type == change.Time && days > 0:
		return nil
	case v.Type == change.Date:
		return binary.AppendVarint(dst, days)
	}
	return binary.AppendVarint(dst, v.Int64(row))
}

func appendCounted(dst, data []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// inContainer makes each row an Avro file of its own, which needs no registry to be read.
func inContainer(schema string, value func([]byte, *change.Batch, int) ([]byte, int)) func([]byte, *change.Batch, int) ([]byte, int) {
	marker := digestOf([]byte(schema))
	head := binary.AppendVarint([]byte(containerMagic), 2)
	for _, text := range []string{"avro.schema", schema, "avro.codec", "null"} {
		head = appendCounted(head, []byte(text))
	}
	head = binary.AppendVarint(append(append(head, 0), marker[:]...), 1)
	var record []byte
	return func(dst []byte, batch *change.Batch, row int) (_ []byte, badColumn int) {
		record, badColumn = value(record[:0], batch, row)
		return append(appendCounted(append(dst, head...), record), marker[:]...), badColumn
	}
}
