package notation

import (
	"encoding/json"
	"strconv"
	"strings"

	"weir/internal/connector/files/grid"
	"weir/internal/data/change"
)

// Converter appends a cell that is not Null. If the vector's type can't hold it exactly, it appends nothing and returns false.
type Converter func(*change.Vector, *grid.Cell) bool

// Converter returns the converter for a type, in the notation that an Inference has chosen.
func (r Rules) Converter(t change.Type, notation Notations) Converter {
	switch t {
	case change.Varchar:
		return func(v *change.Vector, cell *grid.Cell) bool {
			v.AppendBytes(cell.Text)
			return true
		}
	case change.JSON:
		return appendJSON
	case change.Boolean:
		return unlessBlank(appendTruth)
	case change.UUID:
		return unlessBlank((*change.Vector).AppendUUIDText)
	case change.Time:
		return unlessBlank(appendClock)
	case change.Date, change.Timestamp, change.TimestampTZ:
		return r.momentConverter(t, notation)
	}
	if !isNumeric(t) {
		return func(*change.Vector, *grid.Cell) bool { return false }
	}
	if notation == Comma || r.notations&numbers == Comma {
		return numberConverter(t, ',')
	}
	return numberConverter(t, '.')
}

func unlessBlank(convert func(*change.Vector, []byte) bool) Converter {
	return func(v *change.Vector, cell *grid.Cell) bool {
		if text := trim(cell.Text); len(text) > 0 {
			return convert(v, text)
		}
		v.AppendNull()
		return true
	}
}

func numberConverter(t change.Type, mark byte) Converter {
	store := storeDecimal
	if wholeDigits[t] > 0 {
		store = storeInteger
	} else if isFloat(t) {
		store = storeFloat
	}
	n := new(number)
	return func(v *change.Vector, cell *grid.Cell) bool {
		switch text := trim(cell.Text); {
		case len(text) == 0:
			v.AppendNull()
			return true
		case cell.Kind == grid.Number:
			return n.readNative(text) && store(v, n)
		default:
			return n.read(text, mark) && store(v, n)
		}
	}
}

func storeDecimal(v *change.Vector, n *number) bool {
	precision, scale := v.Digits()
	if n.spelled != nil || n.scale > scale || n.whole+scale > min(precision, fastDigits) {
		return v.AppendDecimal(n.text())
	}
	v.AppendUnscaled(n.unscaled * powers[scale-n.scale])
	return true
}

func storeInteger(v *change.Vector, n *number) bool {
	value, ok := n.unscaled, true
	if n.spelled != nil || n.scale > 0 {
		value, ok = n.integer()
	}
	if unused := 64 - 8*v.Width(); !ok || value<<unused>>unused != value {
		return false
	}
	v.AppendUnscaled(value)
	return true
}

func storeFloat(v *change.Vector, n *number) bool {
	value, err := strconv.ParseFloat(string(n.text()), 8*v.Width())
	if err == nil && v.Type == change.Float {
		v.AppendFloat32(float32(value))
	} else if err == nil {
		v.AppendFloat64(value)
	}
	return err == nil
}

func (r Rules) momentConverter(t change.Type, notation Notations) Converter {
	date, zoned, monthFirst := t == change.Date, t == change.TimestampTZ, notation == MonthFirst
	return unlessBlank(func(v *change.Vector, text []byte) bool {
		var m moment
		ok := notation == Compact && m.readCompact(text) || m.read(text, monthFirst, r.layout)
		if !ok && (isInitial(text, r.layout) || string(text) == compactZeros) {
			v.AppendNull()
			return true
		}
		if !ok || m.zoned != zoned || date && m.micros%change.DayMicros != 0 {
			return false
		}
		if date {
			v.AppendInt32(int32(m.micros / change.DayMicros))
		} else {
			v.AppendInt64(m.micros)
		}
		return true
	})
}

func appendClock(v *change.Vector, text []byte) bool {
	c := cursor{text: text}
	micros, ok := readClock(&c)
	if ok = ok && c.done(); ok {
		v.AppendInt64(micros)
	}
	return ok
}

// appendTruth accepts more spellings than inference does, for a column that is declared boolean. X is SAP's true.
func appendTruth(v *change.Vector, text []byte) bool {
	for i, word := range [...]string{"true", "false", "t", "f", "1", "0", "yes", "no", "y", "n", "x"} {
		if len(text) == len(word) && strings.EqualFold(string(text), word) {
			v.AppendBool(i%2 == 0)
			return true
		}
	}
	return false
}

func appendJSON(v *change.Vector, cell *grid.Cell) bool {
	text := cell.Text
	if cell.Kind == grid.Text || len(text) == 0 || cell.Kind == grid.Number && !isDigit(text[len(text)-1]) { // JSON has no NaN.
		text, _ = json.Marshal(string(text)) // any text can be
	} else if (cell.Kind == grid.Plain || cell.Kind == grid.Quoted) && !json.Valid(text) {
		return false
	}
	v.AppendBytes(text)
	return true
}
