package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/avro"

	"weir/internal/data/change"
)

// The limits of one Avro message, which a few bytes could otherwise exceed.
const (
	deepest        = 100
	longestJSON    = 128 << 20
	longestDecimal = 512
)

// singleObjectMagic starts a message that names its schema by a fingerprint.
const singleObjectMagic = "\xc3\x01"

var errNotAvro = errors.New("it does not fit its Avro schema")

// avroReader converts Avro values to JSON. If it reads past the end, it returns zeros and sets bad. The Avro library
// would make a map of each record, which loses the order of its fields and is slower: see BenchmarkAvro.
type avroReader struct {
	rest, json []byte
	bad        bool
	// excess is set if the reason for bad is one of weir's limits.
	excess bool
}

// limit ends the reading if a limit is exceeded.
func (r *avroReader) limit(exceeded bool) {
	if exceeded && !r.bad {
		r.bad, r.excess = true, true
	}
}

// finish says what was wrong with a message that has been read.
func (r *avroReader) finish() error {
	switch {
	case r.excess:
		return unsupported("Avro that is nested more than %d deep, takes more than %d MiB as JSON, or has a decimal of more than %d bytes or places", deepest, longestJSON>>20, longestDecimal)
	case r.bad || len(r.rest) > 0:
		return errNotAvro
	}
	return nil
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

// container reads the header of an Avro container file that holds one record, and returns its schema.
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
	if r.bad || len(r.rest) < markerSize {
		return nil, errors.New("it is not a whole Avro file")
	}
	if count != 1 || codec != "null" || len(r.rest) > markerSize {
		return nil, unsupported("an Avro file that is compressed, or has several records")
	}
	r.rest = record
	return schema, nil
}

// record appends a record's members, whose values last until the reader's next use.
func (r *avroReader) record(members []member, schema *recordSchema) ([]member, error) {
	r.json = r.json[:0]
	for i := range schema.fields {
		start := len(r.json)
		r.value(&schema.fields[i].Type, 0)
		members = append(members, member{[]byte(schema.columns[i].Name), r.json[start:]})
	}
	return members, r.finish()
}

func (r *avroReader) value(schema *avro.SchemaNode, depth int) {
	r.limit(depth > deepest || len(r.json) > longestJSON)
	if r.bad {
		return
	}
	switch schema.Type {
	case "union":
		if branch := r.index(len(schema.Branches)); !r.bad {
			r.value(&schema.Branches[branch], depth+1)
		}
	case "enum":
		if symbol := r.index(len(schema.Symbols)); !r.bad {
			r.text([]byte(schema.Symbols[symbol]))
		}
	case "record":
		r.list("{}", func(next func()) {
			for i := range schema.Fields {
				next()
				r.named([]byte(schema.Fields[i].Name), &schema.Fields[i].Type, depth)
			}
		})
	case "array":
		r.list("[]", func(next func()) { r.blocks(func() { next(); r.value(schema.Items, depth+1) }) })
	case "map":
		r.list("{}", func(next func()) { r.blocks(func() { next(); r.named(r.bytes(r.long()), schema.Values, depth) }) })
	case "fixed":
		r.binary(r.bytes(int64(schema.Size)), schema)
	default:
		r.primitive(schema)
	}
}

func (r *avroReader) index(n int) int64 {
	i := r.long()
	r.bad = r.bad || i < 0 || i >= int64(n)
	return i
}

// list writes brackets around the output of items, which must call next before each item.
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

func (r *avroReader) named(name []byte, schema *avro.SchemaNode, depth int) {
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

func (r *avroReader) primitive(schema *avro.SchemaNode) {
	switch schema.Type {
	case "boolean":
		r.json = strconv.AppendBool(r.json, r.bytes(1)[0] != 0)
	case "int", "long":
		r.integer(r.long(), schema.LogicalType)
	case "float":
		r.float(float64(math.Float32frombits(binary.LittleEndian.Uint32(r.bytes(4)))), 32)
	case "double":
		r.float(math.Float64frombits(binary.LittleEndian.Uint64(r.bytes(8))), 64)
	case "string":
		r.text(r.bytes(r.long()))
	case "bytes":
		r.binary(r.bytes(r.long()), schema)
	default:
		r.json = append(r.json, "null"...)
	}
}

func (r *avroReader) integer(x int64, logical string) {
	const local, clock = "2006-01-02T15:04:05.999999", "15:04:05.999999"
	at := time.UnixMicro(x)
	if strings.HasSuffix(logical, "-millis") {
		at = time.UnixMilli(x)
	}
	at = at.UTC()
	switch typesOfAvro[logical] {
	case change.Date:
		r.text([]byte(time.Unix(x*86400, 0).UTC().Format(time.DateOnly)))
	case change.Time:
		r.bad = r.bad || x < 0 || at.Unix() >= 86400 // As text it would wrap around.
		r.text([]byte(at.Format(clock)))
	case change.Timestamp:
		r.text([]byte(at.Format(local)))
	case change.TimestampTZ:
		r.text([]byte(at.Format(local + "Z")))
	default:
		r.json = strconv.AppendInt(r.json, x, 10)
	}
}

func (r *avroReader) binary(data []byte, schema *avro.SchemaNode) {
	if schema.LogicalType != "decimal" {
		r.json = append(base64.StdEncoding.AppendEncode(append(r.json, '"'), data), '"')
		return
	}
	r.limit(len(data) > longestDecimal || schema.Scale > longestDecimal)
	if r.bad {
		return
	}
	x := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		r.json = append(r.json, '-')
		x.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))), x)
	}
	digits := fmt.Sprintf("%0*d", schema.Scale+1, x)
	point := len(digits) - schema.Scale
	r.json = append(r.json, digits[:point]...)
	if point < len(digits) {
		r.json = append(append(r.json, '.'), digits[point:]...)
	}
}
