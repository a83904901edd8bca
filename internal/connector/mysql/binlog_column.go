package mysql

import (
	"time"

	"weir/internal/data/change"
)

// binlogColumn is a column as the log describes it.
type binlogColumn struct {
	typ  byte
	kind kind
	// A value has either a fixed size, or a length prefix of so many bytes.
	size, prefix     int
	precision, scale int
}

var fixedTypes = map[byte]binlogColumn{
	typeTiny: {kind: kindInteger, size: 1}, typeShort: {kind: kindInteger, size: 2}, typeInt24: {kind: kindInteger, size: 3},
	typeLong: {kind: kindInteger, size: 4}, typeLongLong: {kind: kindInteger, size: 8}, typeYear: {kind: kindYear, size: 1},
	typeDate: {kind: kindDate, size: 3}, typeNull: {}, typeTime: {size: 3}, typeTimestamp: {size: 4}, typeDateTime: {size: 8},
	typeFloat: {kind: kindFloat, size: 4}, typeDouble: {kind: kindDouble, size: 8},
	typeTime2: {kind: kindTime, size: 3}, typeTimestamp2: {kind: kindTimestamp, size: 4}, typeDateTime2: {kind: kindDateTime, size: 5},
}

// binlogColumns returns nil if the rows can't be taken apart.
func binlogColumns(types, metadata []byte) []binlogColumn {
	columns, r := make([]binlogColumn, len(types)), reader{rest: metadata}
	for i, typ := range types {
		c, known := fixedTypes[typ]
		c.typ = typ
		switch typ {
		case typeFloat, typeDouble:
			r.bytes(1)
		case typeTime2, typeTimestamp2, typeDateTime2:
			c.scale = int(r.number(1))
			c.size, known = c.size+(c.scale+1)/2, c.scale <= 6
		case typeDecimal:
			c.kind, c.precision, c.scale = kindDecimal, int(r.number(1)), int(r.number(1))
			known = c.scale <= c.precision && c.precision > 0 && c.precision <= 65
			if known {
				c.size = packedSize(c.precision-c.scale) + packedSize(c.scale)
			}
		case typeBit:
			c.kind, c.size = kindBit, int(min(r.number(1), 1)+r.number(1))
			known = c.size > 0 && c.size <= 8
		case typeVarchar, typeCompressedVarchar:
			c.kind, c.prefix, known = kindText, prefixFor(r.number(2)), true
		case typeBlob, typeCompressedBlob, typeGeometry, typeVector, typeJSON:
			c.kind, c.prefix = kindText, int(r.number(1))
			known = c.prefix <= 4
		case typeString:
			c, known = loggedString(byte(r.number(1)), r.number(1)), true
		}
		columns[i] = c
		if !known || r.short {
			return nil
		}
	}
	return columns
}

// loggedString reads the description of a CHAR, ENUM or SET. Two bits of a CHAR's length are kept in its type.
func loggedString(typ byte, length uint64) binlogColumn {
	switch typ {
	case typeEnum:
		return binlogColumn{typ: typ, kind: kindEnum, size: int(length)}
	case typeSet:
		return binlogColumn{typ: typ, kind: kindSet, size: int(length)}
	}
	return binlogColumn{typ: typeString, kind: kindText, prefix: prefixFor(length | uint64(^typ&0x30)<<4)}
}

func prefixFor(longest uint64) int {
	if longest > 255 {
		return 2
	}
	return 1
}

func (c binlogColumn) isCompatible(a *attribute) bool {
	switch a.kind {
	case kindOther:
		return true
	case kindText, kindBlob, kindUUID, kindJSON:
		return c.kind == kindText && (c.typ == typeJSON) == (a.kind == kindJSON)
	case kindDecimal:
		return c.kind == a.kind && c.precision == a.precision && c.scale == a.scale
	}
	return c.kind == a.kind
}

// append decodes a value that is not NULL.
func (c *binlogColumn) append(f *field, v *change.Vector, data []byte) outcome {
	switch f.kind {
	case kindInteger:
		return f.integer(v, littleEndian(data), len(data), f.unsigned)
	case kindYear:
		return f.integer(v, uint64(data[0])+1900*uint64(min(data[0], 1)), 2, true)
	case kindBit:
		return f.integer(v, bigEndian(data), len(data), true)
	case kindDecimal:
		if c.precision <= 18 && !f.asText {
			v.AppendUnscaled(unscaled(data, c.precision, c.scale))
			return appended
		}
		f.scratch = appendPacked(f.scratch[:0], data, c.precision, c.scale)
		return f.decimal(v, f.scratch)
	case kindFloat, kindDouble:
		return f.float(v, data)
	case kindDate, kindDateTime, kindTimestamp:
		return f.dateTime(v, loggedDateTime(f.kind, data))
	case kindTime:
		return f.duration(v, loggedDuration(data))
	case kindEnum, kindSet:
		return f.labelsFor(v, littleEndian(data))
	case kindJSON:
		if text, ok := printJSON(f.scratch[:0], data); ok {
			return f.appendScratch(v, text)
		}
	case kindText, kindBlob, kindUUID:
		if c.typ != typeCompressedBlob && c.typ != typeCompressedVarchar {
			return f.bytes(v, data)
		}
	}
	return needsFetch
}

// labelsFor appends the label of an ENUM by its number from 1, or those of a SET by their bits.
func (f *field) labelsFor(v *change.Vector, chosen uint64) outcome {
	text, labels := f.scratch[:0], uint64(len(f.labels))
	switch {
	case f.kind == kindEnum && chosen > labels, f.kind == kindSet && chosen>>labels != 0:
		return needsFetch
	case f.kind == kindEnum && chosen > 0:
		text = append(text, f.labels[chosen-1]...)
	case f.kind == kindSet:
		for i, label := range f.labels {
			if chosen>>i&1 != 0 && len(text) > 0 {
				text = append(append(text, ','), label...)
			} else if chosen>>i&1 != 0 {
				text = append(text, label...)
			}
		}
	}
	return f.appendScratch(v, text)
}

// fraction reads the microseconds after a time: each byte has two more digits.
func fraction(data []byte) uint64 { return bigEndian(data) * [...]uint64{0, 10000, 100, 1}[len(data)] }

func loggedDateTime(k kind, data []byte) dateTime {
	switch k {
	case kindDate:
		x := int(littleEndian(data))
		return dateTime{year: x >> 9, month: x >> 5 & 15, day: x & 31}
	case kindDateTime:
		x := bigEndian(data[:5]) &^ (1 << 39)
		months := int(x >> 22)
		return dateTime{months / 13, months % 13, int(x >> 17 & 31), clock(x>>12&31, x>>6&63, x&63, fraction(data[5:]))}
	}
	micros := int64(be.Uint32(data))*microsPerSecond + int64(fraction(data[4:]))
	if micros == 0 {
		return dateTime{}
	}
	year, month, day := time.UnixMicro(micros).UTC().Date()
	return dateTime{year, int(month), day, micros % change.DayMicros}
}

// loggedDuration reads a TIME. It is stored, with its fraction, as one number offset by half its range.
func loggedDuration(data []byte) int64 {
	x, sign, extra := int64(bigEndian(data))-1<<(8*len(data)-1), int64(1), len(data)-3
	if x < 0 {
		x, sign = -x, -1
	}
	var whole [8]byte
	be.PutUint64(whole[:], uint64(x))
	hms := uint64(x) >> (8 * extra)
	return sign * clock(hms>>12&1023, hms>>6&63, hms&63, fraction(whole[8-extra:]))
}

// packedSize is the bytes of one side of a DECIMAL: four for nine digits.
func packedSize(digits int) int { return digits/9*4 + (digits%9+1)/2 }

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// unscaled reads a DECIMAL of up to 18 digits. Its first bit is set unless it is negative, and then all bits are flipped.
func unscaled(data []byte, precision, scale int) (x int64) {
	flip, first := ^byte(int8(data[0])>>7), byte(0x80)
	whole := precision - scale
	for _, digits := range [...]int{whole % 9, min(whole/9, 1) * 9, whole / 18 * 9, min(scale/9, 1) * 9, scale / 18 * 9, scale % 9} {
		var group int64
		for range packedSize(digits) {
			group, data, first = group<<8|int64(data[0]^flip^first), data[1:], 0
		}
		x = x*powersOfTen[digits] + group
	}
	if flip != 0 {
		return -x
	}
	return x
}

// appendPacked writes a DECIMAL of any size as the server prints it.
func appendPacked(text, data []byte, precision, scale int) []byte {
	var own [32]byte
	r := reader{rest: own[:copy(own[:], data)]}
	own[0] ^= 0x80
	if own[0]&0x80 != 0 {
		text = append(text, '-')
		for i := range own {
			own[i] = ^own[i]
		}
	}
	group := func(digits int) {
		text = append(text, "000000000"[:digits]...)
		for i, x := len(text)-1, bigEndian(r.bytes(packedSize(digits))); i >= len(text)-digits; i, x = i-1, x/10 {
			text[i] += byte(x % 10)
		}
	}
	start := len(text)
	text = append(text, '0')
	group((precision - scale) % 9)
	for range (precision - scale) / 9 {
		group(9)
	}
	first := start
	for first < len(text)-1 && text[first] == '0' {
		first++
	}
	text = append(text[:start], text[first:]...)
	if scale > 0 {
		text = append(text, '.')
	}
	for range scale / 9 {
		group(9)
	}
	group(scale % 9)
	return text
}
