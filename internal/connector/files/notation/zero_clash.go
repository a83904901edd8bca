package notation

import (
	"bytes"

	"weir/internal/connector/files/grid"
)

// ZeroClashFinder looks for values such as 1.1 and 1.10, which are different sections or versions but the same number. It
// has to remember all values, so it runs as a separate pass, and only for the few columns that need it.
type ZeroClashFinder struct {
	profile *Profile
	// lengths are those of the values, by their text without the zeros at its end.
	lengths map[string]int
}

// ZeroClashFinder returns nil if the column can have no such values, or is clearly one of amounts.
func (p *Profile) ZeroClashFinder() *ZeroClashFinder {
	if p.stated != "" || p.notations&numbers == 0 || p.extent(p.notations).traits&(uneven|zeroAtEnd|amount|grouped) != uneven|zeroAtEnd {
		return nil
	}
	return &ZeroClashFinder{p, map[string]int{}}
}

// Add makes the column text if the cell is the second of two such values.
func (o *ZeroClashFinder) Add(cell *grid.Cell, line int) {
	text := trim(cell.Text)
	if o.profile.zeroClash.Line > 0 || !bytes.ContainsAny(text, ".,") {
		return
	}
	short := string(bytes.TrimRight(text, "0"))
	if length, seen := o.lengths[short]; seen && length != len(text) {
		o.profile.zeroClash = sampleOf(line, text)
	}
	o.lengths[short] = len(text)
}
