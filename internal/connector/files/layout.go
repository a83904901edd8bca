package files

import (
	"maps"
	"slices"

	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// layout is the columns and types that the scans of an object's files have found.
type layout struct {
	Columns     []column    `json:"columns"`
	CaseClashes caseClashes `json:"twins,omitempty"`
	evidence
}

type column struct {
	Name string `json:"n"`
	notation.TypeNeed
}

func (l layout) indexes() map[string]int {
	indexes := make(map[string]int, len(l.Columns))
	for i, c := range l.Columns {
		indexes[ident.Fold(c.Name)] = i
	}
	return indexes
}

func (l layout) clone() layout {
	l.Columns, l.CaseClashes = slices.Clone(l.Columns), maps.Clone(l.CaseClashes)
	l.Proofs, l.Assumed, l.Chapters = maps.Clone(l.Proofs), slices.Clone(l.Assumed), maps.Clone(l.Chapters)
	return l
}

// with returns the layout extended by more files.
func (l layout) with(files []*file) layout {
	l = l.clone()
	l.nameCaseClashes(files)
	for _, f := range files {
		for i := range f.fields {
			name, profile := l.CaseClashes.columnOf(&f.fields[i]), &f.fields[i].profile
			l.prove(name, profile.Proves())
			l.addChapters(name, profile.SectionNumbers())
		}
	}
	indexes := l.indexes()
	for _, f := range files {
		for i := range f.fields {
			field := &f.fields[i]
			name := l.CaseClashes.columnOf(field)
			at, found := indexes[ident.Fold(name)]
			if !found {
				at, indexes[ident.Fold(name)] = len(l.Columns), len(l.Columns)
				l.Columns = append(l.Columns, column{Name: name})
			}
			verdict := l.inferType(f, field)
			l.Columns[at].TypeNeed = l.Columns[at].Join(verdict.TypeNeed)
			l.assume(name, f.proved, verdict)
		}
	}
	return l
}

// fieldsOf returns a file's fields by the folded names of their columns.
func (l layout) fieldsOf(f *file) map[string]*field {
	fields := make(map[string]*field, len(f.fields))
	for i := range f.fields {
		fields[ident.Fold(l.CaseClashes.columnOf(&f.fields[i]))] = &f.fields[i]
	}
	return fields
}

// inferType says how a field is read, given what all the object's files prove.
func (l layout) inferType(f *file, field *field) notation.Inference {
	if field.own != "" {
		return notation.Inference{TypeNeed: notation.Declared(field.carrier, field.whole)}
	}
	return field.profile.Infer(l.hints(l.CaseClashes.columnOf(field), f.proved))
}

// withPolled adds what polls have found since the layout was made. That is stored only in their token.
func (l layout) withPolled(polled layout) layout {
	l = l.clone()
	indexes := polled.indexes()
	for i, c := range l.Columns {
		if at, found := indexes[ident.Fold(c.Name)]; found && c.Join(polled.Columns[at].TypeNeed).ColumnType() == c.ColumnType() {
			l.Columns[i].TypeNeed = c.Join(polled.Columns[at].TypeNeed)
		}
	}
	l.evidence.add(polled.evidence)
	return l
}

// keepingColumnsOf keeps the earlier names and types of the columns, so that they don't change with each day's values.
// The exception is a column that was text only because of an outlier, which gets its proper type back.
func (l layout) keepingColumnsOf(was layout) layout {
	indexes := was.indexes()
	for i := range l.Columns {
		if at, found := indexes[ident.Fold(l.Columns[i].Name)]; found {
			c, old := &l.Columns[i], was.Columns[at]
			c.Name = old.Name
			if old.Type == change.Varchar && !old.HasOutlier {
				c.TypeNeed = old.TypeNeed
			} else if both := old.Join(c.TypeNeed); both.Type != change.Varchar {
				c.TypeNeed = both
			}
		}
	}
	return l
}
