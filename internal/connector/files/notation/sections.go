package notation

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxSectionNumbers bounds what is remembered of a column, in each file's scan and in a token.
	maxSectionNumbers = 100
	// sectionDigits is the most digits that a section or version number has.
	sectionDigits = 9
)

// SectionNumbers is what the files of a column have shown, so that 1.1 in one and 1.10 in another are told apart too.
type SectionNumbers struct {
	// Texts are the first of its decimals that differ, in order.
	Texts []string `json:"t,omitempty"`
	// Amounts is set if it has a value that can't be a section number, such as -2.5 or 2.05.
	Amounts bool `json:"a,omitempty"`
}

// IsZero reports whether nothing is known.
func (c SectionNumbers) IsZero() bool { return !c.Amounts && len(c.Texts) == 0 }

// Join returns what both have shown.
func (c SectionNumbers) Join(later SectionNumbers) SectionNumbers {
	if c.Amounts || later.Amounts {
		return SectionNumbers{Amounts: true}
	}
	texts := slices.Clone(c.Texts)
	for _, text := range later.Texts {
		at, found := slices.BinarySearch(texts, text)
		if !found && len(texts) < maxSectionNumbers {
			texts = slices.Insert(texts, at, text)
		}
	}
	return SectionNumbers{Texts: texts}
}

// SectionNumbers returns what the column's values show.
func (p *Profile) SectionNumbers() SectionNumbers {
	switch {
	case p.stated != "" || p.notations&numbers == 0:
		return SectionNumbers{}
	case p.hasAmounts():
		return SectionNumbers{Amounts: p.extent(p.notations).scale > 0}
	}
	texts := make([]string, len(p.decimals))
	for i, d := range p.decimals {
		texts[i] = d.String()
	}
	slices.Sort(texts)
	return SectionNumbers{Texts: texts}
}

func (p *Profile) hasAmounts() bool { return p.extent(p.notations).traits&(amount|grouped) != 0 }

// decimal is a value that may be a section number, with its first line. It is small, since an object may have thousands of files.
type decimal struct{ digits, places, line int32 }

func (d decimal) String() string {
	whole, fraction := shift(strconv.Itoa(int(d.digits)), "", -int(d.places))
	return cmp.Or(whole, "0") + "." + fraction
}

func (p *Profile) keepDecimal(d decimal) {
	if len(p.decimals) == maxSectionNumbers {
		return
	}
	at, found := slices.BinarySearchFunc(p.decimals, d, func(a, b decimal) int {
		if a.digits != b.digits {
			return int(a.digits - b.digits)
		}
		return int(a.places - b.places)
	})
	if !found {
		p.decimals = slices.Insert(p.decimals, at, d)
	}
}

// findZeroClash returns a value that differs from another of the column's only by zeros at its end, unless the column has amounts.
func (p *Profile) findZeroClash(column SectionNumbers) Sample {
	if column.Amounts || p.stated != "" || p.hasAmounts() {
		return Sample{}
	} else if p.zeroClash.Line > 0 {
		return p.zeroClash
	}
	for _, d := range p.decimals {
		text := d.String()
		// In sorted order, texts that differ only by trailing zeros are adjacent, and the one without zeros comes first.
		short := strings.TrimRight(text, "0")
		at, _ := slices.BinarySearch(column.Texts, short)
		for ; at < len(column.Texts) && strings.TrimRight(column.Texts[at], "0") == short; at++ {
			if column.Texts[at] != text {
				return Sample{int(d.line), text}
			}
		}
	}
	return Sample{}
}
