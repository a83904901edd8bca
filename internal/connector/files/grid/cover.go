package grid

import (
	"bytes"
	"slices"
	"strings"

	"weir/internal/fault"
	"weir/internal/project"
)

// coverNames are what people call a sheet that introduces the others.
var coverNames = []string{
	"about", "contents", "cover", "cover page", "cover sheet", "coversheet", "deckblatt", "hinweise", "info", "information",
	"inhalt", "instructions", "intro", "introduction", "notes", "read me", "readme", "title", "title page",
}

// firstTable opens the first sheet that is neither hidden nor clearly a cover for a wider one.
func (w *Workbook) firstTable(in project.Input) (*Sheet, error) {
	shown := w.shown()
	if len(shown) == 0 {
		return w.openSheet("", in)
	}
	s, err := w.openSheet(shown[0], in)
	for i := 1; err == nil && i < len(shown) && s.mayBeCover(); i++ {
		later, laterErr := w.openSheet(shown[i], in)
		switch {
		case laterErr != nil && isCover(s.name, s.waiting):
			return nil, fault.At("sheet "+shown[i], laterErr)
		case laterErr != nil || len(later.waiting) < 2 || widthOf(later.waiting) <= widthOf(s.waiting):
		case isCover(s.name, s.waiting):
			s = later
		case s.waiting[0].filled() == 1 || isCoverName(s.name):
			return nil, fault.New("the sheet %s may be a table, or a cover for the sheet %s", s.name, later.name).Fix("set sheet: to the one to read")
		}
	}
	if err != nil || len(shown) == 1 {
		return s, err
	}
	others := strings.Join(slices.DeleteFunc(slices.Clone(shown), func(name string) bool { return name == s.name }), " or ")
	if s.name == shown[0] {
		s.note("only the first sheet is read; set sheet: for %s", others)
	} else {
		s.note("the sheet %s is read, as what comes before it is a cover; set sheet: for %s", s.name, others)
	}
	return s, nil
}

func (s *Sheet) mayBeCover() bool { return len(s.waiting) < sampleRows && widthOf(s.waiting) <= 2 }

func isCoverName(name string) bool { return slices.Contains(coverNames, strings.ToLower(name)) }

// isCover reports whether a short and narrow sheet is a cover page. It is one if it is named like
// one and not shaped like a table, or if it has only labels or lines of prose.
func isCover(name string, records []record) bool {
	if len(records) == 0 || isCoverName(name) && !hasTableShape(records) {
		return true
	}
	pairs := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.filled() == 1 })
	if len(pairs) > 0 {
		return all(pairs, record.isLabelled)
	}
	const proseWords = 3
	prose := 0
	for _, r := range records {
		if len(bytes.Fields(r.firstFilled())) >= proseWords {
			prose++
		}
	}
	return 2*prose > len(records)
}

func hasTableShape(records []record) bool {
	return isTable(records) || mayBeTable(records) || len(records) > 1 && records[1].mayLieBelow(records[0])
}

func (r record) firstFilled() []byte {
	return r.cell(max(r.margin(), 0)).Text
}
