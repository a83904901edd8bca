package mysql

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
)

// jsonPrinter writes binary JSON as the server prints it.
type jsonPrinter struct {
	text []byte
	// most limits the text, which a damaged document with overlapping parts could otherwise blow up.
	most int
}

// printJSON returns false for a document that has to be left to the server, such as one with a date or a decimal.
func printJSON(text, document []byte) ([]byte, bool) {
	if len(document) == 0 {
		return append(text, "null"...), true
	}
	p := jsonPrinter{text, 8*len(document) + 32}
	ok := p.value(document[0], document[1:], 0)
	return p.text, ok
}

func (p *jsonPrinter) value(typ byte, data []byte, depth int) bool {
	const deepest = 200
	r := reader{rest: data}
	switch {
	case len(p.text) > p.most || depth > deepest:
		return false
	case typ <= jsonLargeArray:
		return p.container(typ, data, depth)
	case typ == jsonLiteral:
		p.text = append(p.text, [...]string{"null", "true", "false"}[min(r.number(1), 2)]...)
	case typ <= jsonUint64:
		size := 2 << ((typ - jsonInt16) / 2)
		if x, unusedBits := r.number(size), 64-8*size; typ%2 == jsonUint16%2 {
			p.text = strconv.AppendUint(p.text, x, 10)
		} else {
			p.text = strconv.AppendInt(p.text, int64(x)<<unusedBits>>unusedBits, 10)
		}
	case typ == jsonDouble:
		return p.double(math.Float64frombits(r.number(8))) && !r.short
	case typ == jsonString:
		var size uint64
		for shift, b := 0, uint64(0x80); b&0x80 != 0 && shift < 35; shift += 7 {
			b = r.number(1)
			size |= b & 0x7f << shift
		}
		return p.string(r.bytes(int(size))) && !r.short
	default:
		return false
	}
	return !r.short
}

// double prints the numbers for which the server uses no exponent.
func (p *jsonPrinter) double(x float64) bool {
	p.text = strconv.AppendFloat(p.text, x, 'f', -1, 64)
	if x == math.Trunc(x) {
		p.text = append(p.text, ".0"...)
	}
	return x == 0 || math.Abs(x) >= 1e-4 && math.Abs(x) < 1e15
}

var jsonEscapes = map[byte]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func (p *jsonPrinter) string(data []byte) bool {
	p.text = append(p.text, '"')
	for _, b := range data {
		switch {
		case b >= ' ' && b != '"' && b != '\\':
			p.text = append(p.text, b)
		case jsonEscapes[b] != "":
			p.text = append(p.text, jsonEscapes[b]...)
		default:
			p.text = fmt.Appendf(p.text, `\u%04x`, b)
		}
	}
	p.text = append(p.text, '"')
	return utf8.Valid(data)
}

// container prints an object or array: a count, a size, where each key is, and where each value is unless it fits there.
func (p *jsonPrinter) container(typ byte, data []byte, depth int) bool {
	object, width, brackets := typ <= jsonLargeObject, 2<<(typ%2), "[]"
	values := reader{rest: data}
	count, _ := int(values.number(width)), values.number(width)
	var keys reader
	if object {
		keys.rest, brackets = values.bytes(count*(width+2)), "{}"
	}
	from := func(offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
	p.text = append(p.text, brackets[0])
	for i := range count {
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if object {
			key := reader{rest: from(keys.number(width))}
			if !p.string(key.bytes(int(keys.number(2)))) || key.short {
				return false
			}
			p.text = append(p.text, ": "...)
		}
		typ, entry := byte(values.number(1)), values.bytes(width)
		if inline := typ >= jsonLiteral && (typ <= jsonUint16 || width == 4 && typ <= jsonUint32); !inline {
			entry = from(littleEndian(entry))
		}
		if values.short || !p.value(typ, entry, depth+1) {
			return false
		}
	}
	p.text = append(p.text, brackets[1])
	return !values.short
}
