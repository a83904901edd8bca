// Package notation decides what a column of text cells holds, by all of them,
// and converts them. A column gets a type only if every value keeps its meaning
// in it, and where a value can be read in two ways, nothing is guessed.
package notation

import (
	"bytes"
	"cmp"
	"strings"

	"weir/internal/connector/files/grid"
	"weir/internal/data/change"
	"weir/internal/project"
)

// Notations is a set of notations in which a value can be read.
type Notations uint16

// The notations. Point and Comma are numbers with that decimal mark, and Compact is a date like 20260131.
const (
	Point Notations = 1 << iota
	Comma
	DayFirst
	MonthFirst
	truth
	clock
	Compact
	// compactDays and compactInitial are not notations. Together they prove Compact, and they may come from different files.
	compactDays
	compactInitial

	numbers     = Point | Comma
	dates       = DayFirst | MonthFirst
	anyNotation = numbers | dates | truth | clock | Compact
)

// Opposite returns the other notation of each pair.
func (w Notations) Opposite() Notations {
	return w&(Point|DayFirst)<<1 | w&(Comma|MonthFirst)>>1
}

// Completed adds the notations that a column's partial proofs prove together.
func (w Notations) Completed() Notations {
	if w&compactDays != 0 && w&compactInitial != 0 {
		return w | Compact
	}
	return w
}

// OfCompact returns the proofs that are about Compact.
func (w Notations) OfCompact() Notations { return w & (Compact | compactDays | compactInitial) }

// Explain describes a notation that was chosen by hints. Given a sample value, it also returns the key that would state the notation.
func (w Notations) Explain(value string) (reading, key string) {
	switch w {
	case Point:
		return "with a decimal point", `decimal_separator: "."`
	case Comma:
		return "with a decimal comma", `decimal_separator: ","`
	case DayFirst:
		return "with the day first", dateKey("DD/MM/YYYY", value)
	}
	return "with the month first", dateKey("MM/DD/YYYY", value)
}

// dateKey returns a date format that has the same separator as a sample date.
func dateKey(format, value string) string {
	at := strings.IndexAny(value, "./- ")
	if at >= 0 {
		format = strings.ReplaceAll(format, "/", value[at:at+1])
	}
	return "date_format: " + format
}

var marks = [2]byte{'.', ','}

// Rules are what an input states of its values.
type Rules struct {
	notations Notations
	layout    string
	// marked is set if the decimal mark is stated.
	marked bool
}

// RulesOf takes an input that has passed its check.
func RulesOf(in project.Input) Rules {
	layout, _ := in.DateLayout()
	notations := anyNotation &^ map[string]Notations{".": Comma, ",": Point}[in.DecimalSeparator]
	if layout != "" {
		notations &^= MonthFirst
	}
	return Rules{notations, layout, in.DecimalSeparator != ""}
}

// Sample is a value with its line, or nothing.
type Sample struct {
	Line int
	Text string
}

func sampleOf(line int, text []byte) Sample { return Sample{line, string(text[:min(len(text), 200)])} }

// Profile is what the values of a column allow.
type Profile struct {
	Rules
	// stated is the column's type, if the input has one.
	stated change.Type
	// values counts the values, up to probes, and typed those among them that could be other than text.
	values, typed int
	// extents are by the decimal mark.
	extents [2]extent
	// local is set for a date or time without an offset.
	timed, zoned, local, nested bool
	// code is set if a leading zero kept a value from being a number.
	code bool
	// dated is set if a value is a real date. Initial is the line of the first that is all zeros, which is NULL in a column of dates.
	dated   bool
	Initial int
	// currency is that of the numbers that have one.
	currency uint8
	// Counterexample is the last value that ruled out a notation, and doubt the first that can be read in two. For outline, see Outline.
	Counterexample, ambiguous, zeroClash Sample
	// decimals are the first distinct values that may be section numbers, sorted.
	decimals []decimal
}

type extent struct {
	whole, scale int
	traits
}

func (e *extent) add(whole, scale int, t traits) {
	if scale != e.scale && scale > 0 && e.scale > 0 {
		t |= uneven
	}
	e.whole, e.scale, e.traits = max(e.whole, whole), max(e.scale, scale), e.traits|t
}

// probes is how many values are enough to tell a text column from one with an outlier.
const probes = 64

// Profile returns that of a column with no values yet, whose type may be stated.
func (r Rules) Profile(stated change.Type) Profile {
	switch {
	case isNumeric(stated):
		r.notations &= numbers
	case stated == change.Date || stated == change.Timestamp || stated == change.TimestampTZ:
		r.notations &= dates | Compact
	case stated != "":
		return Profile{stated: stated, values: probes}
	}
	return Profile{Rules: r, stated: stated}
}

// Seen reports whether the column has a value.
func (p *Profile) Seen() bool { return p.values > 0 }

// Add takes a cell that is not Null.
func (p *Profile) Add(cell *grid.Cell, line int) {
	if p.notations == 0 && p.values >= probes && cell.Kind != grid.Nested {
		return
	}
	p.add(cell, line)
}

func (p *Profile) add(cell *grid.Cell, line int) {
	text := trim(cell.Text)
	if len(text) == 0 && (cell.Kind != grid.Text || p.stated != "") {
		return
	}
	probing := p.values < probes
	if probing {
		p.values++
	}
	p.nested = p.nested || cell.Kind == grid.Nested
	if p.notations == 0 {
		if probe := (Profile{Rules: Rules{notations: anyNotation, layout: p.layout}}); probing && probe.notationsOf(cell.Kind, text, line) != 0 {
			p.typed++
		}
		return
	}
	notations := p.notationsOf(cell.Kind, text, line)
	if notations != p.notations {
		p.notations, p.Counterexample = notations, sampleOf(line, cell.Text)
	}
	if notations != 0 && probing {
		p.typed++
	}
}

// trim takes off the spaces that are no part of a number or date.
func trim(text []byte) []byte {
	if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
		return bytes.TrimSpace(text)
	}
	return text
}

// notationsOf returns those of the profile's remaining notations in which a value can be read.
func (p *Profile) notationsOf(kind grid.Kind, text []byte, line int) (notations Notations) {
	if len(text) == 0 || kind == grid.Nested {
		return 0
	}
	if p.notations&numbers != 0 && (kind != grid.Text || p.stated != "") {
		notations = p.asNumber(kind, text, line)
	}
	if p.notations&dates != 0 {
		notations |= p.asDate(text, line)
	}
	if p.notations&Compact != 0 {
		notations |= p.asCompact(text, line)
	}
	if p.notations&truth != 0 && kind != grid.Text && (bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))) {
		notations |= truth
	}
	if c := (cursor{text: text}); p.notations&clock != 0 && len(text) >= len("00:00") {
		if _, ok := readClock(&c); ok && c.done() {
			notations |= clock
		}
	}
	return notations
}

func (p *Profile) asNumber(kind grid.Kind, text []byte, line int) (notations Notations) {
	var n number
	if kind == grid.Number {
		if !n.readNative(text) {
			return 0
		}
		n.traits &^= zeroAtEnd // The format says that it is a number.
		if n.scale > 0 {
			n.traits |= nativeFraction
		}
		return p.eitherMark(&n)
	}
	for i, mark := range marks {
		switch notation := Point << i; {
		case p.notations&notation == 0 || !n.read(text, mark):
		case n.traits&padded != 0 && p.stated == "":
			p.code = true
			return 0
		case n.currency != 0 && !p.takeCurrency(n.currency):
			return 0
		case n.traits&(marked|grouped) == 0:
			return p.eitherMark(&n)
		default:
			if kind != grid.Quoted {
				n.traits |= unquoted
			}
			notations |= notation
			p.extents[i].add(n.whole, n.scale, n.traits)
			if p.extents[i].traits&(amount|grouped) == 0 && n.spelled == nil && n.whole+n.scale <= sectionDigits {
				p.keepDecimal(decimal{int32(n.unscaled), int32(n.scale), int32(line)})
			}
		}
	}
	if notations != 0 && p.ambiguous.Line == 0 {
		p.ambiguous = sampleOf(line, text)
	}
	return notations
}

// takeCurrency records a value's currency, and reports whether it is the column's only one. With two currencies, plain numbers would lose information.
func (p *Profile) takeCurrency(currency uint8) bool {
	p.currency = cmp.Or(p.currency, currency)
	return currency == 0 || currency == p.currency
}

// eitherMark takes a number that says nothing of the column's decimal mark.
func (p *Profile) eitherMark(n *number) Notations {
	p.extents[0].add(n.whole, n.scale, n.traits&^marked)
	p.extents[1].add(n.whole, n.scale, n.traits&^marked)
	return p.notations & numbers
}

func (p *Profile) asDate(text []byte, line int) (notations Notations) {
	var m moment
	for i := range 2 {
		notation := DayFirst << i
		if p.notations&notation == 0 || !m.read(text, notation == MonthFirst, p.layout) {
			continue
		}
		p.dated, p.timed, p.zoned, p.local = true, p.timed || m.timed, p.zoned || m.zoned, p.local || !m.zoned
		switch {
		case p.zoned && p.local:
			return 0
		case !m.ordered:
			return p.notations & dates
		case p.ambiguous.Line == 0:
			p.ambiguous = sampleOf(line, text)
		}
		notations |= notation
	}
	if notations == 0 && isInitial(text, p.layout) {
		p.Initial = cmp.Or(p.Initial, line)
		return p.notations & dates
	}
	return notations
}

func (p *Profile) asCompact(text []byte, line int) Notations {
	var m moment
	switch {
	case string(text) == compactZeros:
		p.Initial, p.code = cmp.Or(p.Initial, line), true
	case m.readCompact(text):
		p.dated = true
	default:
		return 0
	}
	return Compact
}

// Merge adds the profile of later values, whose line numbers continue from the given line.
func (p *Profile) Merge(later *Profile, lines int) {
	if later.ambiguous.Line > 0 && p.ambiguous.Line == 0 {
		p.ambiguous = Sample{later.ambiguous.Line + lines, later.ambiguous.Text}
	}
	p.timed, p.zoned, p.local = p.timed || later.timed, p.zoned || later.zoned, p.local || later.local
	notations := p.notations & later.notations
	if p.zoned && p.local {
		notations &^= dates
	}
	if !p.takeCurrency(later.currency) {
		notations &^= numbers
	}
	if notations != p.notations {
		p.notations, p.Counterexample, p.code = notations, Sample{later.Counterexample.Line + lines, later.Counterexample.Text}, p.code || later.code
	}
	if later.Initial > 0 && p.Initial == 0 {
		p.Initial = later.Initial + lines
	}
	p.dated = p.dated || later.dated
	for _, d := range later.decimals {
		d.line += int32(lines)
		p.keepDecimal(d)
	}
	p.nested = p.nested || later.nested
	if p.values < probes {
		p.values, p.typed = p.values+later.values, p.typed+later.typed
	}
	for i, e := range later.extents {
		p.extents[i].add(e.whole, e.scale, e.traits)
	}
}

// HasOutlier reports whether the column is text only for the Counterexample, and a few like it.
func (p *Profile) HasOutlier() bool {
	return p.stated == "" && p.notations == 0 && !p.code && !p.nested && p.Counterexample.Text != "" && 2*p.typed >= p.values
}
