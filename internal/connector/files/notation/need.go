package notation

import (
	"slices"

	"weir/internal/change"
	"weir/internal/fault"
)

// Need is what a column's type must hold. The zero value is that of a column without values.
type Need struct {
	// Type is exact for a number, which then has Whole and Scale digits.
	Type  change.Type `json:"t,omitempty"`
	Whole int         `json:"w,omitempty"`
	Scale int         `json:"s,omitempty"`
	// Long is set if a number has more digits than a double.
	Long bool `json:"l,omitempty"`
	// Stray is set for text that would be something else but for a few values, and Code for digits with a zero in front.
	Stray bool `json:"x,omitempty"`
	Code  bool `json:"c,omitempty"`
}

const exact change.Type = "N"

var wholeDigits = map[change.Type]int{change.SmallInt: 5, change.Integer: 10, change.BigInt: fastDigits}

func isNumeric(t change.Type) bool {
	_, _, decimal := t.Digits()
	return decimal || wholeDigits[t] > 0 || t == change.Float || t == change.Double
}

// digits returns the need of an exact number by its digits, and any other as it is.
func (n Need) digits() Need {
	if precision, scale, ok := n.Type.Digits(); ok {
		return Need{Type: exact, Whole: precision - scale, Scale: scale, Long: precision > doubleDigits}
	}
	if whole := wholeDigits[n.Type]; whole > 0 {
		return Need{Type: exact, Whole: whole, Long: whole > doubleDigits}
	}
	return n
}

// Join returns the need of two sets of values together.
func (n Need) Join(other Need) Need {
	if n == other || other.Type == "" {
		return n
	} else if n.Type == "" {
		return other
	}
	a, b := n.digits(), other.digits()
	among := func(types ...change.Type) bool {
		return slices.Contains(types, a.Type) && slices.Contains(types, b.Type)
	}
	switch {
	case among(exact):
		return Need{Type: exact, Whole: max(a.Whole, b.Whole), Scale: max(a.Scale, b.Scale), Long: a.Long || b.Long}
	case among(exact, change.Float, change.Double) && !a.Long && !b.Long:
		return Need{Type: change.Double}
	case among(change.Date, change.Timestamp):
		return Need{Type: change.Timestamp}
	case a.Type == change.JSON || b.Type == change.JSON:
		return Need{Type: change.JSON}
	}
	code := a.Code || b.Code
	return Need{Type: change.Varchar, Code: code, Stray: !code && (a.Stray && b.Stray || !among(change.Varchar))}
}

// Met returns the type that meets the need. A decimal has 18 digits or 38, so that few new values widen it.
func (n Need) Met() change.Type {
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

// Proves returns the decimal mark or the order of day and month that the column's values leave no doubt of.
func (p *Profile) Proves() Ways {
	switch way := p.ways; {
	case way == Point && p.extents[0].traits&marked != 0, way == Comma && p.extents[1].traits&marked != 0:
		return way
	case (way == DayFirst || way == MonthFirst) && p.doubt.Line > 0:
		return way
	}
	return 0
}

// Hints are what other columns prove: those of the same file, and those of all the object's files.
type Hints struct {
	File, Object Ways
	// Separator is that of a CSV file. Beside commas the decimal mark is a point; beside semicolons it may well not be.
	Separator byte
}

// settle returns the one of two ways that the hints prove, or 0.
func (h Hints) settle(pair Ways) Ways {
	for _, proved := range []Ways{h.File & pair, h.Object & pair} {
		if proved != 0 && proved != pair {
			return proved
		}
	}
	return 0
}

// Verdict is how a column of one file is read.
type Verdict struct {
	Need Need
	Way  Ways
	// Obstacle, unless it is nothing, is a value for which the column can be read only as text.
	// Question completes a sentence about it, and is nil if it merely is not of the stated type.
	Obstacle Sample
	Question *fault.Error
}

// Judge decides by the values so far.
func (p *Profile) Judge(hints Hints) Verdict {
	v := p.judge(hints)
	if p.stated != "" {
		v.Need = Need{Type: p.stated}
	}
	return v
}

func (p *Profile) judge(hints Hints) Verdict {
	switch {
	case p.values == 0:
		return Verdict{Way: p.ways &^ (Comma | MonthFirst)}
	case p.stated != "" && p.ways == 0:
		return Verdict{Obstacle: p.Objection}
	case p.nested:
		return Verdict{Need: Need{Type: change.JSON}}
	case p.ways&dates != 0:
		return p.judgeDates(hints)
	case p.ways&numbers != 0:
		return p.judgeNumbers(hints)
	case p.ways == truth:
		return Verdict{Need: Need{Type: change.Boolean}}
	case p.ways == clock:
		return Verdict{Need: Need{Type: change.Time}}
	}
	return Verdict{Need: Need{Type: change.Varchar, Stray: p.Stray(), Code: p.code}}
}

func (p *Profile) judgeDates(hints Hints) Verdict {
	v := Verdict{Need: Need{Type: change.Date}, Way: p.ways & dates}
	if p.zoned {
		v.Need.Type = change.TimestampTZ
	} else if p.timed {
		v.Need.Type = change.Timestamp
	}
	if v.Way != dates {
		return v
	}
	if v.Way = hints.settle(dates); v.Way == 0 && p.doubt.Line > 0 {
		v.Obstacle, v.Question = p.doubt, fault.New("may have its day or its month first, and no other value settles it").
			Fix("state the format, as date_format: DD/MM/YYYY or date_format: MM/DD/YYYY")
	}
	return v
}

func (p *Profile) judgeNumbers(hints Hints) (v Verdict) {
	pointed := p.ways&Point != 0 && p.extents[0].traits&grouped == 0
	switch hint := hints.settle(numbers) & p.ways; {
	case p.Proves() != 0 || p.marked || p.doubt.Line == 0:
		v.Way = p.ways & numbers & -(p.ways & numbers)
	case pointed && hints.Separator == ',':
		v.Way = Point
	case hint != 0:
		v.Way = hint
	case pointed && hints.Separator != ';':
		v.Way = Point
	case p.ways&numbers == numbers:
		v.Way, v.Obstacle, v.Question = Point, p.doubt, fault.New("may have thousands or decimal places, and no other value settles it").
			Fix(`state which, as decimal_separator: "." or decimal_separator: ","`)
	case p.stated == "": // 10.100.200.250 is no number for having groups of three.
		return Verdict{Need: Need{Type: change.Varchar}}
	default:
		v.Way = p.ways & numbers
	}
	e := p.extents[v.Way/Comma]
	if v.Need = (Need{Type: exact, Whole: e.whole, Scale: e.scale, Long: e.traits&long != 0}); e.traits&floating != 0 {
		v.Need = v.Need.Join(Need{Type: change.Double})
	}
	return v
}
