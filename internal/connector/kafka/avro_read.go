package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/hamba/avro/v2"

	"weir/internal/change"
)

// The limits of one Avro message, which a few bytes could otherwise exceed.
const (
	deepest     = 100
	longestJSON = 128 << 20
)

var errNotAvro = errors.New("it does not fit its Avro schema")

// recordSchema is an Avro schema, and the columns that its fields are.
type recordSchema struct {
	fields  []*avro.Field
	columns []change.Column
}

func parseRecordSchema(text string) (*recordSchema, error) {
	parsed, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	if err != nil {
		return nil, fmt.Errorf("its Avro schema can't be read: %.200w", err)
	}
	record, ok := parsed.(*avro.RecordSchema)
	if !ok {
		return nil, errors.New("its Avro schema is not a record")
	}
	s := &recordSchema{fields: record.Fields()}
	for _, f := range s.fields {
		name, renamed := f.Prop(nameProperty).(string)
		if !renamed {
			name = f.Name()
		}
		s.columns = append(s.columns, change.Column{Name: name, Type: typeOfAvro(f.Type())})
	}
	return s, nil
}

func logicalOf(schema avro.Schema) avro.LogicalSchema {
	if typed, ok := schema.(avro.LogicalTypeSchema); ok {
		return typed.Logical()
	}
	return nil
}

var typesOfAvro = map[string]change.Type{
	"boolean": change.Boolean, "int": change.Integer, "long": change.BigInt, "float": change.Float, "double": change.Double,
	"bytes": change.Blob, "fixed": change.Blob, "record": change.JSON, "array": change.JSON, "map": change.JSON,
	"uuid": change.UUID, "date": change.Date, "time-millis": change.Time, "time-micros": change.Time,
	"timestamp-millis": change.TimestampTZ, "timestamp-micros": change.TimestampTZ,
	"local-timestamp-millis": change.Timestamp, "local-timestamp-micros": change.Timestamp,
}

func typeOfAvro(schema avro.Schema) (t change.Type) {
	switch s := schema.(type) {
	case *avro.RefSchema:
		return typeOfAvro(s.Schema())
	case *avro.UnionSchema:
		for _, branch := range s.Types() {
			t = wider(t, typeOfAvro(branch))
		}
		return t
	case *avro.NullSchema:
		return ""
	}
	logical := logicalOf(schema)
	if decimal, ok := logical.(*avro.DecimalLogicalSchema); ok {
		return decimalOrText(decimal.Precision(), decimal.Scale())
	}
	if logical != nil && typesOfAvro[string(logical.Type())] != "" {
		return typesOfAvro[string(logical.Type())]
	}
	if t = typesOfAvro[string(schema.Type())]; t == "" {
		return change.Varchar
	}
	return t
}

// avroReader writes Avro values as JSON. Past the end it reads zeros, and is bad from then on.
type avroReader struct {
	rest, json []byte
	bad        bool
}

func (r *avroReader) long() int64 {
	x, n := binary.Varint(r.rest)
	if n <= 0 {
		r.bad = true
		return 0
	}
	r.rest = r.rest[n:]
	return x
}

func (r *avroReader) bytes(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.bad = true
		return make([]byte, 8)
	}
	data := r.rest[:n]
	r.rest = r.rest[n:]
	return data
}

// blocks calls item for each of an array's or a map's.
func (r *avroReader) blocks(item func()) {
	for count := r.long(); count != 0 && !r.bad; count = r.long() {
		if count < 0 {
			count, _ = -count, r.long()
		}
		for ; count > 0 && !r.bad; count-- {
			item()
		}
	}
}

// container reads up to the record of a file that has one, and returns its schema.
func (r *avroReader) container() (schema []byte, err error) {
	r.bytes(int64(len(containerMagic)))
	codec := "null"
	r.blocks(func() {
		switch name, value := r.bytes(r.long()), r.bytes(r.long()); string(name) {
		case "avro.schema":
			schema = value
		case "avro.codec":
			codec = string(value)
		}
	})
	r.bytes(markerSize)
	count, record := r.long(), r.bytes(r.long())
	if r.bad || count != 1 || codec != "null" || len(r.rest) != markerSize {
		return nil, errors.New("it is not an Avro file of one uncompressed record")
	}
	r.rest = record
	return schema, nil
}

// record appends a record's members, whose values last until the reader's next use.
func (r *avroReader) record(members []member, schema *recordSchema) ([]member, error) {
	r.json = r.json[:0]
	for i, f := range schema.fields {
		start := len(r.json)
		r.value(f.Type(), 0)
		members = append(members, member{[]byte(schema.columns[i].Name), r.json[start:]})
	}
	if r.bad || len(r.rest) > 0 {
		return members, errNotAvro
	}
	return members, nil
}

func (r *avroReader) value(schema avro.Schema, depth int) {
	if r.bad = r.bad || depth > deepest || len(r.json) > longestJSON; r.bad {
		return
	}
	switch s := schema.(type) {
	case *avro.RefSchema:
		r.value(s.Schema(), depth+1)
	case *avro.UnionSchema:
		if branch := r.index(len(s.Types())); !r.bad {
			r.value(s.Types()[branch], depth+1)
		}
	case *avro.EnumSchema:
		if symbol := r.index(len(s.Symbols())); !r.bad {
			r.text([]byte(s.Symbols()[symbol]))
		}
	case *avro.RecordSchema:
		r.list("{}", func(next func()) {
			for _, f := range s.Fields() {
				next()
				r.named([]byte(f.Name()), f.Type(), depth)
			}
		})
	case *avro.ArraySchema:
		r.list("[]", func(next func()) { r.blocks(func() { next(); r.value(s.Items(), depth+1) }) })
	case *avro.MapSchema:
		r.list("{}", func(next func()) { r.blocks(func() { next(); r.named(r.bytes(r.long()), s.Values(), depth) }) })
	case *avro.FixedSchema:
		r.binary(r.bytes(int64(s.Size())), s.Logical())
	default:
		r.primitive(schema.Type(), logicalOf(schema))
	}
}

func (r *avroReader) index(n int) int64 {
	i := r.long()
	r.bad = r.bad || i < 0 || i >= int64(n)
	return i
}

// list writes brackets around what items writes, which calls next before each.
func (r *avroReader) list(brackets string, items func(next func())) {
	r.json = append(r.json, brackets[0])
	start := len(r.json)
	items(func() {
		if len(r.json) > start {
			r.json = append(r.json, ',')
		}
	})
	r.json = append(r.json, brackets[1])
}

func (r *avroReader) named(name []byte, schema avro.Schema, depth int) {
	r.text(name)
	r.json = append(r.json, ':')
	r.value(schema, depth+1)
}

func (r *avroReader) text(text []byte) {
	r.bad = r.bad || !utf8.Valid(text)
	r.json = append(r.json, toJSON(string(text))...)
}

func (r *avroReader) float(x float64, bits int) {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		r.text(strconv.AppendFloat(nil, x, 'g', -1, bits))
	} else {
		r.json = strconv.AppendFloat(r.json, x, 'g', -1, bits)
	}
}

func (r *avroReader) primitive(t avro.Type, logical avro.LogicalSchema) {
	switch t {
	case avro.Boolean:
		r.json = strconv.AppendBool(r.json, r.bytes(1)[0] != 0)
	case avro.Int, avro.Long:
		r.integer(r.long(), logical)
	case avro.Float:
		r.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(r.bytes(4)))), 32)
	case avro.Double:
		r.float(math.Float64frombits(binary.LittleEndian.Uint64(r.bytes(8))), 64)
	case avro.String:
		r.text(r.bytes(r.long()))
	case avro.Bytes:
		r.binary(r.bytes(r.long()), logical)
	default:
		r.json = append(r.json, "null"...)
	}
}

func (r *avroReader) integer(x int64, logical avro.LogicalSchema) {
	const local, clock = "2006-01-02T15:04:05.999999", "15:04:05.999999"
	var name avro.LogicalType
	if logical != nil {
		name = logical.Type()
	}
	at := time.UnixMicro(x)
	if name == avro.TimeMillis || name == avro.TimestampMillis || name == avro.LocalTimestampMillis {
		at = time.UnixMilli(x)
	}
	switch at = at.UTC(); typesOfAvro[string(name)] {
	case change.Date:
		r.text([]byte(time.Unix(x*86400, 0).UTC().Format(time.DateOnly)))
	case change.Time:
		r.text([]byte(at.Format(clock)))
	case change.Timestamp:
		r.text([]byte(at.Format(local)))
	case change.TimestampTZ:
		r.text([]byte(at.Format(local + "Z")))
	default:
		r.json = strconv.AppendInt(r.json, x, 10)
	}
}

func (r *avroReader) binary(data []byte, logical avro.LogicalSchema) {
	const longestDecimal = 512
	decimal, ok := logical.(*avro.DecimalLogicalSchema)
	if !ok {
		r.json = append(base64.StdEncoding.AppendEncode(append(r.json, '"'), data), '"')
		return
	}
	if r.bad = r.bad || len(data) > longestDecimal || decimal.Scale() > longestDecimal; r.bad {
		return
	}
	x := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		r.json = append(r.json, '-')
		x.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))), x)
	}
	digits := fmt.Sprintf("%0*d", decimal.Scale()+1, x)
	point := len(digits) - decimal.Scale()
	if r.json = append(r.json, digits[:point]...); point < len(digits) {
		r.json = append(append(r.json, '.'), digits[point:]...)
	}
}
