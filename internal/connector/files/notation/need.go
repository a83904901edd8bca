package notation

import (
	"cmp"
	"slices"

	"weir/internal/data/change"
)

// TypeNeed is what a column's type must hold. The zero value is that of a column without values.
type TypeNeed struct {
	// Type is exact for a number, which then has Whole digits before the point and Scale after it. For a type that a
	// file declares, Whole is the digits that its values really have, or 0 if that is not known.
	Type  change.Type `json:"t,omitempty"`
	Whole int         `json:"w,omitempty"`
	Scale int         `json:"s,omitempty"`
	// Long is set if a double would not hold a number.
	Long bool `json:"l,omitempty"`
	// Declared is set for floats that a file declares as such. Unlike 1e-300 in a text file, these are mostly ordinary numbers.
	Declared bool `json:"d,omitempty"`
	// Currency is the one that the numbers were written with.
	Currency string `json:"m,omitempty"`
	// Formatted is set if a number was written with more than digits and a decimal mark.
	Formatted bool `json:"r,omitempty"`
	// HasOutlier is set for a column that is text only because of a few values. Code is set for digits with a leading zero.
	HasOutlier bool `json:"x,omitempty"`
	Code       bool `json:"c,omitempty"`
}

const exact change.Type = "N"

// floatPlaces is the scale that a decimal column gets when floats are added to it.
const floatPlaces = 18

var wholeDigits = map[change.Type]int{change.SmallInt: 5, change.Integer: 10, change.BigInt: fastDigits}

func isFloat(t change.Type) bool { return t == change.Float || t == change.Double }

func isNumeric(t change.Type) bool {
	_, _, decimal := t.Digits()
	return decimal || wholeDigits[t] > 0 || isFloat(t)
}

// Declared returns the need of a column whose type a file declares. Whole is as in TypeNeed.
func Declared(t change.Type, whole int) TypeNeed {
	return TypeNeed{Type: t, Whole: whole, Declared: isFloat(t)}
}

// digits restates the need of an exact number in digits, and returns any other need unchanged.
func (n TypeNeed) digits() TypeNeed {
	if precision, scale, ok := n.Type.Digits(); ok {
		return TypeNeed{Type: exact, Whole: cmp.Or(n.Whole, precision-scale), Scale: scale, Long: true}
	}
	if whole := wholeDigits[n.Type]; whole > 0 {
		return TypeNeed{Type: exact, Whole: whole, Long: cmp.Or(n.Whole, whole) > sureDigits}
	}
	return n
}

// Join returns the need of two sets of values together.
func (n TypeNeed) Join(other TypeNeed) TypeNeed {
	switch {
	case n == other || other.Type == "":
		return n
	case n.Type == "":
		return other
	case n.Type == other.Type && isNumeric(n.Type) && !isFloat(n.Type):
		if n.Whole == 0 || other.Whole == 0 {
			return TypeNeed{Type: n.Type}
		}
		return TypeNeed{Type: n.Type, Whole: max(n.Whole, other.Whole)}
	}
	a, b := n.digits(), other.digits()
	among := func(types ...change.Type) bool {
		return slices.Contains(types, a.Type) && slices.Contains(types, b.Type)
	}
	currency := cmp.Or(a.Currency, b.Currency)
	oneCurrency := currency == cmp.Or(b.Currency, a.Currency)
	whole, scale, code := max(a.Whole, b.Whole), max(a.Scale, b.Scale), a.Code || b.Code
	switch {
	case !oneCurrency:
	case among(exact):
		return TypeNeed{Type: exact, Whole: whole, Scale: scale, Long: a.Long || b.Long, Currency: currency, Formatted: a.Formatted || b.Formatted}
	case among(change.Float):
		return TypeNeed{Type: change.Float, Declared: a.Declared && b.Declared}
	case among(exact, change.Float, change.Double) && !a.Long && !b.Long:
		return TypeNeed{Type: change.Double, Declared: a.Declared == isFloat(a.Type) && b.Declared == isFloat(b.Type), Currency: currency}
	case among(exact, change.Float, change.Double) && (a.Declared || b.Declared):
		scale = max(scale, min(floatPlaces, change.MaxPrecision-whole))
		return TypeNeed{Type: exact, Whole: max(whole, min(fastDigits, change.MaxPrecision-scale)), Scale: scale, Long: true, Currency: currency}
	case among(change.Date):
		return TypeNeed{Type: change.Date}
	case among(change.Date, change.Timestamp):
		return TypeNeed{Type: change.Timestamp}
	case a.Type == change.JSON || b.Type == change.JSON:
		return TypeNeed{Type: change.JSON}
	}
	return TypeNeed{Type: change.Varchar, Code: code, HasOutlier: !code && (a.HasOutlier && b.HasOutlier || !among(change.Varchar))}
}

// Verbatim reports whether casting the values to text gives what the files had. That is certain only for plain digits.
func (n TypeNeed) Verbatim() bool {
	number := n.digits()
	return number.Type == exact && number.Scale == 0 && !n.Formatted
}

// ColumnType returns the type that meets the need. A decimal has 18 digits or 38, so that few new values widen it.
func (n TypeNeed) ColumnType() change.Type {
	switch digits := n.Whole + n.Scale; {
	case n.Type != exact && n.Type != "":
		return n.Type
	case n.Type == "" || digits > change.MaxPrecision && n.Long:
		return change.Varchar
	case digits > change.MaxPrecision:
		return change.Double
	case digits > fastDigits:
		return change.Decimal(change.MaxPrecision, n.Scale)
	case n.Scale > 0:
		return change.Decimal(fastDigits, n.Scale)
	}
	return change.BigInt
}
