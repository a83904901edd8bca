package notation

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"weir/internal/data/change"
	"weir/internal/fault"
)

// Hints are the notations that other values prove: the same column in all files, all columns in this file, and all columns in all files.
type Hints struct {
	Column, File, Object Notations
	// Mixed are the notations on which the files of some column disagree. For these, only evidence from the file itself counts.
	Mixed Notations
	// SectionNumbers are those of the same column in all files.
	SectionNumbers SectionNumbers
}

// Resolve returns the one of several notations that the hints prove, or 0.
func (h Hints) Resolve(among Notations) Notations {
	if among == Compact {
		return h.Column & Compact
	}
	sources := []Notations{h.Column, h.File, h.Object}
	if h.Mixed&among != 0 {
		sources = []Notations{h.File}
	}
	for _, source := range sources {
		if proved := source & among; proved != 0 && proved != among {
			return proved
		}
	}
	return 0
}

// Inference is how a column of one file is read.
type Inference struct {
	TypeNeed TypeNeed
	Notation Notations
	// Among are the notations between which the column's own values do not decide, so that hints had to.
	Among Notations
	// Doubt says why Value is ambiguous, in words that follow it, and names the key that would decide. If the
	// needed type is text, the value is kept as text; otherwise the column can't be read.
	Value     Sample
	Ambiguity *fault.Error
	// Mismatch is set if Value is not of the stated type.
	Mismatch bool
}

// Proves returns the notation that the column's values prove.
func (p *Profile) Proves() Notations {
	switch notation := p.notations; {
	case notation&Compact != 0 && p.dated && (p.Initial > 0 || notation&dates != 0):
		return Compact
	case notation&Compact != 0 && p.dated:
		return compactDays
	case notation&Compact != 0 && p.Initial > 0:
		return compactInitial
	case notation == Point || notation == Comma:
		if p.extent(notation).traits&marked != 0 && !p.MayBeList() && !p.mixesCells() && !p.isCode(notation) && p.zeroClash.Line == 0 {
			return notation
		}
	case (notation == DayFirst || notation == MonthFirst) && p.ambiguous.Line > 0:
		return notation
	}
	return 0
}

// Infer decides how to read the column, from the values seen so far.
func (p *Profile) Infer(hints Hints) Inference {
	v := p.infer(hints)
	if p.stated != "" {
		v.TypeNeed = TypeNeed{Type: p.stated}
	}
	return v
}

var dateLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\d\d\.\d\d\.|\d\d?[/-]\d\d?[/-]|\d\d?[ -][A-Za-z]{3}[ -])\d\d(\d\d)?( \d\d?:\d\d.*)?\s*$`)
})

func (p *Profile) infer(hints Hints) Inference {
	onlyZeros := p.code && !p.dated // They may as well be a code that is not set.
	switch {
	case p.values == 0:
		return Inference{Notation: p.notations &^ (Comma | MonthFirst | Compact)}
	case p.stated != "" && p.notations == 0:
		return Inference{Value: p.Counterexample, Mismatch: p.Counterexample.Line > 0}
	case p.nested:
		return Inference{TypeNeed: TypeNeed{Type: change.JSON}}
	case p.notations&dates != 0 && (!onlyZeros || hints.Column&(dates|Compact) != 0):
		return p.inferDates(hints)
	case p.notations&Compact != 0:
		return p.inferCompact(hints)
	case p.notations&numbers != 0:
		return p.inferNumbers(hints)
	case p.notations == truth:
		return Inference{TypeNeed: TypeNeed{Type: change.Boolean}}
	case p.notations == clock:
		return Inference{TypeNeed: TypeNeed{Type: change.Time}}
	case !p.HasOutlier() && dateLike().MatchString(p.Counterexample.Text):
		return asText(p.Counterexample, p.unreadDate())
	}
	return Inference{TypeNeed: TypeNeed{Type: change.Varchar, HasOutlier: p.HasOutlier(), Code: p.code}}
}

// unreadDate is the explanation for a value that looks like a date but can't be read as one.
func (p *Profile) unreadDate() *fault.Error {
	value := strings.TrimSpace(p.Counterexample.Text)
	if p.layout != "" {
		return fault.New("may be a date, but is not in the stated format").Fix("if it is one, correct date_format:")
	}
	format := "DD/MM/YY"
	if strings.ContainsFunc(value[:len("1-Jan")], unicode.IsLetter) {
		format = "DD/MMM/YY"
	}
	return fault.New("may be a date, but does not show which part is the year").Fix("if it is one, state the format, as in %s", dateKey(format, value))
}

func asText(value Sample, ambiguous *fault.Error) Inference {
	return Inference{TypeNeed: TypeNeed{Type: change.Varchar}, Value: value, Ambiguity: ambiguous}
}

func (p *Profile) inferDates(hints Hints) Inference {
	v := Inference{TypeNeed: TypeNeed{Type: change.Date}, Notation: p.notations & dates}
	if p.zoned {
		v.TypeNeed.Type = change.TimestampTZ
	} else if p.timed {
		v.TypeNeed.Type = change.Timestamp
	}
	if v.Notation != dates || p.ambiguous.Line == 0 {
		return v
	}
	v.Notation, v.Among, v.Value = hints.Resolve(dates), dates, p.ambiguous
	if v.Notation == 0 {
		v.Ambiguity = fault.New("may have its day or its month first, and no other value shows which").
			Fix("state the format, as %s or %s", dateKey("DD/MM/YYYY", p.ambiguous.Text), dateKey("MM/DD/YYYY", p.ambiguous.Text))
	}
	return v
}

// inferCompact reads a value like 20260131 as a date only if the column also has SAP's initial date, 00000000, or has a declared type.
func (p *Profile) inferCompact(hints Hints) Inference {
	switch {
	case p.stated != "" || p.Proves() == Compact || hints.Resolve(Compact) != 0:
		return Inference{TypeNeed: TypeNeed{Type: change.Date, Code: true}, Notation: Compact}
	case p.code:
		return Inference{TypeNeed: TypeNeed{Type: change.Varchar, Code: true}, Among: Compact}
	}
	v := p.inferNumbers(hints)
	v.Among = Compact
	return v
}

func (p *Profile) inferNumbers(hints Hints) Inference {
	open := p.notations & numbers
	v := Inference{Notation: open & -open}
	switch clash := p.findZeroClash(hints.SectionNumbers); {
	case clash.Line > 0:
		return asText(clash, fault.New("differs from another only by zeros at its end, as 1.10 does from 1.1").Fix("if they are one number, state types:"))
	case p.MayBeList() && hints.Column&Comma == 0:
		return asText(p.ambiguous, fault.New("may be a list or a number").Fix(`state which, as decimal_separator: "," for a number, or with types:`))
	case p.mixesCells():
		return asText(p.ambiguous, fault.New("is text among cells that are numbers, so a value like 1.234 may have thousands or decimal places").
			Fix(`state what the texts have, as decimal_separator: "." or decimal_separator: ","`))
	case p.marked || p.ambiguous.Line == 0 || open != numbers && p.extent(open).traits&marked != 0:
	case hints.Resolve(numbers)&open != 0:
		v.Notation, v.Among, v.Value = hints.Resolve(numbers), numbers, p.ambiguous
	case open == numbers:
		v.Value, v.Ambiguity = p.ambiguous, fault.New("may have thousands or decimal places, and no other value shows which").
			Fix(`state which, as decimal_separator: "." or decimal_separator: ","`)
	case p.stated == "" && p.currency == 0: // 10.100.200.250 is no number for having groups of three.
		return asText(p.ambiguous, fault.New("may be a code or a number with thousands").Fix("if it is a number, state decimal_separator:"))
	}
	if p.isCode(v.Notation) {
		return Inference{TypeNeed: TypeNeed{Type: change.Varchar, Code: true}}
	}
	e := p.extent(v.Notation)
	v.TypeNeed = TypeNeed{Type: exact, Whole: e.whole, Scale: e.scale, Long: e.traits&long != 0, Formatted: e.traits&(grouped|amount|oddSign) != 0}
	if p.currency > 0 {
		v.TypeNeed.Currency = currencies[p.currency-1]
	}
	if e.traits&floating != 0 {
		v.TypeNeed = v.TypeNeed.Join(TypeNeed{Type: change.Double})
	}
	return v
}

// extent returns the digits that the values need when they are read with a decimal mark, preferably a point.
func (p *Profile) extent(notation Notations) extent {
	if notation&Point != 0 {
		return p.extents[0]
	}
	return p.extents[1]
}

// MayBeList reports whether the column's commas are all in quotes, as in "3,10", and nothing shows it to have amounts.
func (p *Profile) MayBeList() bool {
	return p.notations == Comma && !p.marked && p.stated == "" && p.extents[1].traits&(marked|unquoted|amount|grouped) == marked
}

// mixesCells reports whether the column has both number cells and a text like 1.234, which its other texts would have read as
// thousands. Such a column was filled in more than one way, so one of its texts proves nothing about another.
func (p *Profile) mixesCells() bool {
	const both = onlyGrouped | nativeFraction
	return (p.notations == Point || p.notations == Comma) && !p.marked && p.extent(p.notations).traits&both == both
}

// isCode reports whether the column has values like +49 or (1), and nothing shows that these are signed numbers.
func (p *Profile) isCode(notation Notations) bool {
	const mostPlaces = 4
	e := p.extent(notation)
	return p.stated == "" && e.traits&(oddSign|amount|grouped) == oddSign && (e.scale == 0 || e.scale > mostPlaces)
}
