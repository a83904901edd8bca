package files

import (
	"fmt"
	"slices"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// mostNotes limits the notes to as many as a user would read.
const mostNotes = 10

func (o *object) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(o.notes) < mostNotes && !slices.Contains(o.notes, text) {
		o.notes = append(o.notes, text)
	}
}

// addNotes tells the user what may be surprising about the files. Notes on how values
// were read are exempt from the limit, but each column gets only one.
func (o *object) addNotes(files []*file) {
	var readings []string
	told := map[[2]string]bool{}
	for _, f := range files {
		for _, note := range f.notes {
			o.note("%s: %s", f.Name, note)
		}
		fields := o.layout.fieldsOf(f)
		for _, c := range o.layout.Columns {
			field := fields[ident.Fold(c.Name)]
			if field == nil {
				if f.rows > 0 && f.format != jsonFormat {
					o.note("%s has no column %s, which is NULL in its rows", f.Name, c.Name)
				}
				continue
			}
			for _, r := range o.notesOn(f, field, c) {
				if !told[[2]string{c.Name, r.text}] {
					told[[2]string{c.Name, r.text}] = true
					readings = append(readings, fmt.Sprintf("%s: %s: %s", f.Name, grid.Place(r.line, c.Name), r.text))
				}
			}
		}
	}
	o.readings = readings
}

// readingNote returns a note about the value on a line or, if the line is 0, about the whole column.
type readingNote struct {
	line int
	text string
}

func (o *object) notesOn(f *file, field *field, c column) (remarks []readingNote) {
	add := func(line int, format string, args ...any) {
		remarks = append(remarks, readingNote{line, fmt.Sprintf(format, args...)})
	}
	if field.spelled != "" && ident.Fold(field.spelled) != ident.Fold(c.Name) {
		add(0, "this is the file's %s, since another has that name but for letter case", field.spelled)
	}
	v, of := o.layout.inferType(f, field), o.typeOf(c)
	switch {
	case v.Ambiguity != nil && v.TypeNeed.Type == change.Varchar:
		add(v.Value.Line, "the column is text, as the value %v", v.Ambiguity)
	case of == change.Varchar && field.profile.HasOutlier():
		add(field.profile.Counterexample.Line, "the value is not like the others, so the column is text; if that is wrong, correct it, list it under null_values:, or state types:")
	case of == change.Varchar || of == change.JSON || v.Ambiguity != nil:
		return remarks
	case v.Among != 0 && v.Among != notation.Compact:
		reading, key := v.Notation.Explain(v.Value.Text)
		add(v.Value.Line, "the value reads in two ways, and is read %s, as other columns or files are; %s says so, and can say otherwise", reading, key)
	}
	if v.TypeNeed.Currency != "" && of != change.Varchar {
		add(0, "the amounts are read without their currency, %s; to keep it, state varchar under types:", v.TypeNeed.Currency)
	}
	if field.profile.Initial > 0 && (of == change.Date || of == change.Timestamp || of == change.TimestampTZ) {
		add(field.profile.Initial, "an initial date, which is all zeros, is read as NULL")
	}
	return remarks
}
