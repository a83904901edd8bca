package sqltarget

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"weir/internal/data/change"
	"weir/internal/data/render"
)

// capacityOf returns the capacity that holds exactly a type's values.
func capacityOf(t change.Type) Capacity {
	if precision, scale, ok := t.Digits(); ok {
		return Capacity{Class: Number, Precision: precision, Scale: scale}
	}
	if bits, ok := integerBits[t]; ok {
		return Capacity{Class: Number, Bits: bits}
	}
	return Capacity{Class: classes[t]}
}

var (
	integerBits = map[change.Type]int{change.SmallInt: 16, change.Integer: 32, change.BigInt: 64}
	classes     = map[change.Type]Class{
		change.Boolean: Boolean, change.Float: Float, change.Double: Double, change.Varchar: Text, change.JSON: Text, change.Blob: Binary,
		change.Date: Date, change.Time: Time, change.Timestamp: Timestamp, change.TimestampTZ: Timestamp,
		change.UUID: Other, change.TimeTZ: Other, change.Interval: Other,
	}
)

// accepts reports whether a type's values can be checked against the capacity, and written in a form that the server leaves alone.
func (c Capacity) accepts(t change.Type) bool {
	from := capacityOf(t).Class
	switch c.Class {
	case Text:
		return from != Binary
	case Boolean, Number, Float, Double:
		return slices.Contains([]Class{Boolean, Number, Float, Double}, from) || t == change.Varchar
	case Date, Timestamp:
		return from == Date || from == Timestamp
	case Other:
		return from == Other || from == Text
	}
	return c.Class == from
}

// isWiderThan reports whether c is a different type that has room for the values of another.
func (c Capacity) isWiderThan(other Capacity) bool {
	switch {
	case c.Class == Number && other.Class == Number:
		return !other.holdsAll(c) && c.Scale >= other.Scale && c.wholeDigits()+c.Scale >= other.wholeDigits()+other.Scale
	case c.Class == Text:
		return other.Class != Text && other.Class != Binary && other.Class != Untyped
	}
	return c.Class == Double && other.Class == Float || c.Class == Timestamp && other.Class == Date
}

func (c Capacity) wholeDigits() int {
	switch {
	case c.Bits > 0:
		return int(math.Ceil(float64(c.Bits-1) * math.Log10(2)))
	case c.Precision > 0:
		return c.Precision - c.Scale
	}
	return math.MaxInt32
}

// holdsAll reports whether c holds every value of another capacity. Both are of the class Number.
func (c Capacity) holdsAll(other Capacity) bool {
	switch {
	case c.Unsigned, c.Floating && other.Bits == 0 && other.Precision > ExactDigits && (other.Scale > 0 || other.Precision > 18):
		return false
	case c.Bits > 0:
		return other.Bits > 0 && other.Bits <= c.Bits || other.Scale == 0 && other.wholeDigits() < c.wholeDigits()
	}
	return c.Precision == 0 || c.Scale >= other.Scale && c.wholeDigits() >= other.wholeDigits()
}

// ExactDigits is how many decimal digits survive a double.
const ExactDigits = 15

// check says what a column would do to a value that is not NULL, or returns "" if it holds it.
type check func(v *change.Vector, row int) string

const (
	tooLong    = "is too long for"
	rounded    = "would be rounded by"
	outOfRange = "is out of the range of"
	notAValue  = "is not a value of"
)

// check returns nil if the field holds every value. What it returns is not for concurrent use.
func (f Field) check() check {
	from := capacityOf(f.From)
	var buffer []byte
	switch {
	case f.Class == Text || f.Class == Binary || f.Class == Other && from.Class == Text:
		if f.Length == 0 && f.Labels == nil && !f.NoNumbers && !f.OnlyASCII && (!f.NoNUL || from.Class != Text) {
			return nil
		}
		if from.Class == Text || from.Class == Binary {
			return func(v *change.Vector, row int) string { return f.checkBytes(v.Bytes(row)) }
		}
		text := render.Text(f.From)
		return func(v *change.Vector, row int) string {
			buffer = text(buffer[:0], v, row)
			return f.checkBytes(buffer)
		}
	case f.Class == Date || f.Class == Timestamp:
		return f.checkMoment
	case f.Class == Time || f.Class == Other:
		return f.checkClock
	case from.Class == Boolean, from.Class == Number && f.Class == Number && f.holdsAll(from):
		if f.Class != Number || f.wholeDigits() > 0 || from.Class != Boolean {
			return nil
		}
	case (from.Class == Float || from.Class == Double) && (f.Class == Float || f.Class == Double):
		return f.checkFloat
	}
	literal := f.Literal()
	return func(v *change.Vector, row int) string {
		buffer = literal(buffer[:0], v, row)
		return f.checkNumber(buffer)
	}
}

var numberLike = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)

func (c *Capacity) checkBytes(value []byte) string {
	switch {
	case c.NoNUL && bytes.IndexByte(value, 0) >= 0:
		return "has a NUL character, and so is not a value of"
	case c.Labels != nil && !slices.Contains(c.Labels, string(value)), c.Padded && len(value) < c.Length:
		return notAValue
	case c.NoNumbers && numberLike.Match(value), c.OnlyASCII && utf8.RuneCount(value) < len(value):
		return "would be changed by"
	case c.Length == 0 || len(value) <= c.Length:
		return ""
	}
	length := len(value)
	if c.Unit != Bytes {
		length = utf8.RuneCount(value)
	}
	if c.Unit == UTF16 {
		for _, b := range value {
			if b >= 0xf0 { // starts a character that takes two units
				length++
			}
		}
	}
	if length > c.Length {
		return tooLong
	}
	return ""
}

func (c *Capacity) checkMoment(v *change.Vector, row int) string {
	switch days, micros, finite := render.Moment(v, row); {
	case !finite && !c.NoInfinity:
	case !finite, c.LastDay != 0 && (days < c.FirstDay || days > c.LastDay):
		return outOfRange
	case c.Class == Date && micros != 0, c.Step > 1 && micros%c.Step != 0:
		return rounded
	}
	return ""
}

func (c *Capacity) checkClock(v *change.Vector, row int) string {
	var micros int64
	switch v.Type {
	case change.Time:
		micros = v.Int64(row)
	case change.TimeTZ:
		micros, _ = v.TimeTZ(row)
	case change.Interval:
		_, _, micros = v.Interval(row)
	}
	switch {
	case c.Step > 1 && micros%c.Step != 0:
		return rounded
	case c.NoEndOfDay && micros == 24*3600e6:
		return outOfRange
	}
	return ""
}

func floatOf(v *change.Vector, row int) float64 {
	if v.Type == change.Float {
		return float64(v.Float32(row))
	}
	return v.Float64(row)
}

func (c *Capacity) checkFloat(v *change.Vector, row int) string {
	switch x := floatOf(v, row); {
	case math.IsNaN(x) && c.NoNaN, math.IsInf(x, 0) && c.NoInfinity:
		return notAValue
	case c.Class == Float && !math.IsNaN(x) && float64(float32(x)) != x:
		return rounded
	}
	return ""
}

// plainNumber leaves out 007 and 1e3, which would not be read back as they were written.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// checkNumber takes what Literal wrote.
func (c *Capacity) checkNumber(text []byte) string {
	if !plainNumber.Match(text) {
		if c.Class == Number && c.Bits == 0 && c.Precision == 0 && !c.Floating && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, string(text)) {
			return ""
		}
		return notAValue
	}
	text = withoutZeros(text)
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	_, notInt64 := strconv.ParseInt(string(text), 10, 64)
	switch {
	case c.Class == Boolean && string(text) != "0" && string(text) != "1":
		return notAValue
	case c.Class == Float && !roundTrips(text, 32), (c.Class == Double || c.Floating && notInt64 != nil) && !roundTrips(text, 64):
		return rounded
	case c.Bits > 0 && len(fraction) > 0, c.Precision > 0 && len(fraction) > max(c.Scale, 0),
		c.Scale < 0 && string(whole) != "0" && len(whole)-len(bytes.TrimRight(whole, "0")) < -c.Scale:
		return rounded
	case c.Bits > 0 && !c.holdsInteger(string(whole)), c.Precision > 0 && len(bytes.TrimLeft(whole, "-0")) > max(c.wholeDigits(), 0):
		return outOfRange
	}
	return ""
}

func (c *Capacity) holdsInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, c.Bits)
	if c.Unsigned {
		_, err = strconv.ParseUint(text, 10, c.Bits)
	}
	return err == nil
}

// roundTrips reports whether a number is read back from a float of that size as it was written.
func roundTrips(text []byte, size int) bool {
	x, err := strconv.ParseFloat(string(text), size)
	return err == nil && strconv.FormatFloat(x, 'f', -1, size) == string(text)
}

// withoutZeros drops the zeros at the end of a number's fraction.
func withoutZeros(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}

// Literal returns how a value that the field holds is written for the server to parse. It is not for the class Binary.
func (f Field) Literal() render.Func {
	text, from := render.Text(f.From), capacityOf(f.From).Class
	var plain render.Func
	switch {
	case f.Class == Text || f.Class == Other || f.Class == Time:
		return text
	case f.Class == Date:
		return render.Text(change.Date)
	case f.Class == Timestamp:
		return render.Text(change.Timestamp) // Sessions are in UTC.
	case from == Boolean:
		return func(dst []byte, v *change.Vector, row int) []byte { return append(dst, byte('0'+flag(v.Bool(row)))) }
	case from != Float && from != Double:
		plain = text
	case f.Class == Float || f.Class == Double:
		return func(dst []byte, v *change.Vector, row int) []byte {
			return strconv.AppendFloat(dst, floatOf(v, row), 'g', -1, 64)
		}
	default:
		plain = func(dst []byte, v *change.Vector, row int) []byte {
			return strconv.AppendFloat(dst, floatOf(v, row), 'f', -1, 8*v.Width())
		}
	}
	if f.Bits == 0 && f.Class != Boolean {
		return plain
	}
	return func(dst []byte, v *change.Vector, row int) []byte {
		start := len(dst)
		dst = plain(dst, v, row)
		return dst[:start+len(withoutZeros(dst[start:]))]
	}
}
