package notation

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"weir/internal/data/change"
	"weir/internal/fault"
)

// Hints are the ways that other values prove: those of the same column in all files, of all columns in this file, and of all in all.
type Hints struct {
	Column, File, Object Ways
	// Mixed are the ways on which the files of some column disagree. For those, only the file itself counts.
	Mixed Ways
	// Chapters are those of the same column in all files.
	Chapters Chapters
}

// Settle returns the one among some ways that the hints prove, or 0.
func (h Hints) Settle(among Ways) Ways {
	if among == Compact {
		return h.Column & Compact
	}
	sources := []Ways{h.Column, h.File, h.Object}
	if h.Mixed&among != 0 {
		sources = []Ways{h.File}
	}
	for _, source := range sources {
		if proved := source & among; proved != 0 && proved != among {
			return proved
		}
	}
	return 0
}

// Verdict is how a column of one file is read.
type Verdict struct {
	Need Need
	Way  Ways
	// Among are the ways between which the column's own values do not decide, so that hints had to.
	Among Ways
	// Doubt completes a sentence about Value, and names the key that decides. If Need is text, the text is kept;
	// otherwise the column can't be read.
	Value   Sample
	Recheck *fault.Error
	// Misfit is set if Value is not of the stated type.
	Misfit bool
}

// Proves returns the way that the column's values leave no doubt of.
func (p *Profile) Proves() Ways {
	switch way := p.ways; {
	case way&Compact != 0 && p.dated && (p.Initial > 0 || way&dates != 0):
		return Compact
	case way&Compact != 0 && p.dated:
		return compactDays
	case way&Compact != 0 && p.Initial > 0:
		return compactInitial
	case way == Point || way == Comma:
		if p.extent(way).traits&marked != 0 && !p.MayBeList() && !p.mixesCells() && !p.isCode(way) && p.outline.Line == 0 {
			return way
		}
	case (way == DayFirst || way == MonthFirst) && p.doubt.Line > 0:
		return way
	}
	return 0
}

// Judge decides by the values so far.
func (p *Profile) Judge(hints Hints) Verdict {
	v := p.judge(hints)
	if p.stated != "" {
		v.Need = Need{Type: p.stated}
	}
	return v
}

var dateLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\d\d\.\d\d\.|\d\d?[/-]\d\d?[/-]|\d\d?[ -][A-Za-z]{3}[ -])\d\d(\d\d)?( \d\d?:\d\d.*)?\s*$`)
})

func (p *Profile) judge(hints Hints) Verdict {
	onlyZeros := p.code && !p.dated // They may as well be a code that is not set.
	switch {
	case p.values == 0:
		return Verdict{Way: p.ways &^ (Comma | MonthFirst | Compact)}
	case p.stated != "" && p.ways == 0:
		return Verdict{Value: p.Objection, Misfit: p.Objection.Line > 0}
	case p.nested:
		return Verdict{Need: Need{Type: change.JSON}}
	case p.ways&dates != 0 && (!onlyZeros || hints.Column&(dates|Compact) != 0):
		return p.judgeDates(hints)
	case p.ways&Compact != 0:
		return p.judgeCompact(hints)
	case p.ways&numbers != 0:
		return p.judgeNumbers(hints)
	case p.ways == truth:
		return Verdict{Need: Need{Type: change.Boolean}}
	case p.ways == clock:
		return Verdict{Need: Need{Type: change.Time}}
	case !p.Stray() && dateLike().MatchString(p.Objection.Text):
		return asText(p.Objection, p.unreadDate())
	}
	return Verdict{Need: Need{Type: change.Varchar, Stray: p.Stray(), Code: p.code}}
}

// unreadDate is the doubt about a value that is dateLike.
func (p *Profile) unreadDate() *fault.Error {
	value := strings.TrimSpace(p.Objection.Text)
	if p.layout != "" {
		return fault.New("may be a date, but is not in the stated format").Fix("if it is one, correct date_format:")
	}
	format := "DD/MM/YY"
	if strings.ContainsFunc(value[:len("1-Jan")], unicode.IsLetter) {
		format = "DD/MMM/YY"
	}
	return fault.New("may be a date, but does not show which part is the year").Fix("if it is one, state the format, as in %s", dateKey(format, value))
}

func asText(value Sample, doubt *fault.Error) Verdict {
	return Verdict{Need: Need{Type: change.Varchar}, Value: value, Recheck: doubt}
}

func (p *Profile) judgeDates(hints Hints) Verdict {
	v := Verdict{Need: Need{Type: change.Date}, Way: p.ways & dates}
	if p.zoned {
		v.Need.Type = change.TimestampTZ
	} else if p.timed {
		v.Need.Type = change.Timestamp
	}
	if v.Way != dates || p.doubt.Line == 0 {
		return v
	}
	v.Way, v.Among, v.Value = hints.Settle(dates), dates, p.doubt
	if v.Way == 0 {
		v.Recheck = fault.New("may have its day or its month first, and no other value settles it").
			Fix("state the format, as %s or %s", dateKey("DD/MM/YYYY", p.doubt.Text), dateKey("MM/DD/YYYY", p.doubt.Text))
	}
	return v
}

// judgeCompact takes the like of 20260131 for a date only beside SAP's initial date, 00000000, or under a stated type.
func (p *Profile) judgeCompact(hints Hints) Verdict {
	switch {
	case p.stated != "" || p.Proves() == Compact || hints.Settle(Compact) != 0:
		return Verdict{Need: Need{Type: change.Date, Code: true}, Way: Compact}
	case p.code:
		return Verdict{Need: Need{Type: change.Varchar, Code: true}, Among: Compact}
	}
	v := p.judgeNumbers(hints)
	v.Among = Compact
	return v
}

func (p *Profile) judgeNumbers(hints Hints) Verdict {
	open := p.ways & numbers
	v := Verdict{Way: open & -open}
	switch twin := p.twinAmong(hints.Chapters); {
	case twin.Line > 0:
		return asText(twin, fault.New("differs from another only by zeros at its end, as 1.10 does from 1.1").Fix("if they are one number, state types:"))
	case p.MayBeList() && hints.Column&Comma == 0:
		return asText(p.doubt, fault.New("may be a list or a number").Fix(`state which, as decimal_separator: "," for a number, or with types:`))
	case p.mixesCells():
		return asText(p.doubt, fault.New("is text among cells that are numbers, so the like of 1.234 may have thousands or decimal places").
			Fix(`state what the texts have, as decimal_separator: "." or decimal_separator: ","`))
	case p.marked || p.doubt.Line == 0 || open != numbers && p.extent(open).traits&marked != 0:
	case hints.Settle(numbers)&open != 0:
		v.Way, v.Among, v.Value = hints.Settle(numbers), numbers, p.doubt
	case open == numbers:
		v.Value, v.Recheck = p.doubt, fault.New("may have thousands or decimal places, and no other value settles it").
			Fix(`state which, as decimal_separator: "." or decimal_separator: ","`)
	case p.stated == "" && p.currency == 0: // 10.100.200.250 is no number for having groups of three.
		return asText(p.doubt, fault.New("may be a code or a number with thousands").Fix("if it is a number, state decimal_separator:"))
	}
	if p.isCode(v.Way) {
		return Verdict{Need: Need{Type: change.Varchar, Code: true}}
	}
	e := p.extent(v.Way)
	v.Need = Need{Type: exact, Whole: e.whole, Scale: e.scale, Long: e.traits&long != 0, Respelled: e.traits&(grouped|amount|oddSign) != 0}
	if p.currency > 0 {
		v.Need.Currency = currencies[p.currency-1]
	}
	if e.traits&floating != 0 {
		v.Need = v.Need.Join(Need{Type: change.Double})
	}
	return v
}

// extent returns that of the values as they are read with a decimal mark, by preference a point.
func (p *Profile) extent(way Ways) extent {
	if way&Point != 0 {
		return p.extents[0]
	}
	return p.extents[1]
}

// MayBeList reports whether the column's commas are all in quotes, as in "3,10", and nothing shows it to have amounts.
func (p *Profile) MayBeList() bool {
	return p.ways == Comma && !p.marked && p.stated == "" && p.extents[1].traits&(marked|unquoted|amount|grouped) == marked
}

// mixesCells reports whether other texts would make thousands of the text 1.234, beside number cells that may look just like it.
// Such a column was filled in more than one way, so one of its texts proves nothing of another.
func (p *Profile) mixesCells() bool {
	const both = onlyGrouped | nativeFraction
	return (p.ways == Point || p.ways == Comma) && !p.marked && p.extent(p.ways).traits&both == both
}

// isCode reports whether the column has the like of +49 or (1), and nothing that shows these to be signs.
func (p *Profile) isCode(way Ways) bool {
	const mostPlaces = 4
	e := p.extent(way)
	return p.stated == "" && e.traits&(oddSign|amount|grouped) == oddSign && (e.scale == 0 || e.scale > mostPlaces)
}
