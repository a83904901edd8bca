package postgres

import (
	"bytes"
	"encoding/binary"
	"math"

	"weir/internal/data/change"
	"weir/internal/data/pgbinary"
)

var be = binary.BigEndian

func binaryBool(v *change.Vector, b []byte) bool {
	if len(b) != 1 {
		return false
	}
	v.AppendBool(b[0] != 0)
	return true
}

func binary16(v *change.Vector, b []byte) bool {
	if len(b) != 2 {
		return false
	}
	v.AppendInt16(int16(be.Uint16(b)))
	return true
}

func binary32(v *change.Vector, b []byte) bool {
	if len(b) != 4 {
		return false
	}
	v.AppendInt32(int32(be.Uint32(b)))
	return true
}

func binary64(v *change.Vector, b []byte) bool {
	if len(b) != 8 {
		return false
	}
	v.AppendInt64(int64(be.Uint64(b)))
	return true
}

func binaryMoney(v *change.Vector, b []byte) bool {
	if len(b) != 8 {
		return false
	}
	v.AppendUnscaled(int64(be.Uint64(b)))
	return true
}

func binaryJSONB(v *change.Vector, b []byte) bool {
	return len(b) > 0 && b[0] == 1 && verbatim(v, b[1:])
}

func binaryUUID(v *change.Vector, b []byte) bool {
	if len(b) != 16 {
		return false
	}
	v.AppendUUID([16]byte(b))
	return true
}

func binaryDate(v *change.Vector, b []byte) bool {
	if len(b) != 4 {
		return false
	}
	switch days := int32(be.Uint32(b)); days {
	case math.MaxInt32:
		v.AppendInt32(change.InfiniteDate)
	case math.MinInt32:
		v.AppendInt32(-change.InfiniteDate)
	default:
		v.AppendInt32(days + pgbinary.EpochDays)
	}
	return true
}

func binaryTimestamp(v *change.Vector, b []byte) bool {
	if len(b) != 8 {
		return false
	}
	switch micros := int64(be.Uint64(b)); {
	case micros == math.MaxInt64:
		v.AppendInt64(change.InfiniteTimestamp)
	case micros == math.MinInt64:
		v.AppendInt64(-change.InfiniteTimestamp)
	case micros >= change.InfiniteTimestamp-pgbinary.EpochMicros:
		return false
	default:
		v.AppendInt64(micros + pgbinary.EpochMicros)
	}
	return true
}

func binaryTimeTZ(v *change.Vector, b []byte) bool {
	if len(b) != 12 {
		return false
	}
	v.AppendTimeTZ(int64(be.Uint64(b)), -int32(be.Uint32(b[8:])))
	return true
}

func binaryInterval(v *change.Vector, b []byte) bool {
	if len(b) != 16 {
		return false
	}
	micros, days, months := int64(be.Uint64(b)), int32(be.Uint32(b[8:])), int32(be.Uint32(b[12:]))
	if micros == math.MinInt64 || micros == math.MaxInt64 && days == math.MaxInt32 && months == math.MaxInt32 {
		return false // infinity, which DuckDB's intervals lack
	}
	v.AppendInterval(months, days, micros)
	return true
}

var powers = func() (p [19]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

// binaryNumeric reads a count of digits in base 10,000, the power of the first, a sign, a scale, and the digits.
func binaryNumeric(v *change.Vector, b []byte) bool {
	const negative = 0x4000
	if len(b) < 8 {
		return false
	}
	count, weight, sign, digits := int(be.Uint16(b)), int(int16(be.Uint16(b[2:]))), be.Uint16(b[4:]), b[8:]
	if len(digits) != 2*count || sign&^negative != 0 {
		return false
	}
	precision, scale := v.Digits()
	shift, room := 4*(weight-count+1)+scale, min(precision, 18)
	if count > 4 || shift > room || shift < -3 {
		return wideNumeric(v, digits, weight, sign == negative)
	}
	var x uint64
	for ; len(digits) > 1; digits = digits[2:] {
		x = x*10000 + uint64(be.Uint16(digits))
	}
	if shift < 0 {
		// The last digit has up to three zeros beyond the scale.
		divisor := uint64(powers[-shift])
		if x%divisor != 0 {
			return false
		}
		x, shift = x/divisor, 0
	}
	if x >= uint64(powers[room-shift]) {
		return wideNumeric(v, b[8:], weight, sign == negative)
	}
	if unscaled := int64(x) * powers[shift]; sign == negative {
		v.AppendUnscaled(-unscaled)
	} else {
		v.AppendUnscaled(unscaled)
	}
	return true
}

// wideNumeric converts a large number through text.
func wideNumeric(v *change.Vector, digits []byte, weight int, negative bool) bool {
	const maxDigits = change.MaxPrecision/4 + 1
	count := len(digits) / 2
	if count > 0 && (weight >= maxDigits || weight-count+1 < -maxDigits) {
		return false
	}
	var buffer [8*maxDigits + 2]byte
	text := append(buffer[:0], '-')
	for power := maxDigits - 1; power >= -maxDigits; power-- {
		var digit uint16
		if i := weight - power; i >= 0 && i < count {
			digit = be.Uint16(digits[2*i:])
		}
		if power == -1 {
			text = append(text, '.')
		}
		text = append(text, byte('0'+digit/1000), byte('0'+digit/100%10), byte('0'+digit/10%10), byte('0'+digit%10))
	}
	if !negative {
		text = bytes.TrimPrefix(text, []byte("-"))
	}
	return v.AppendDecimal(text)
}
