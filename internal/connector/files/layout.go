package files

import (
	"slices"

	"weir/internal/change"
	"weir/internal/connector/files/notation"
	"weir/internal/ident"
)

// layout is what the surveys of an object's files have found.
type layout struct {
	Columns []column `json:"columns"`
	// Proved are the notations that some column of some file leaves no doubt of.
	Proved notation.Ways `json:"proved,omitempty"`
}

type column struct {
	Name string `json:"n"`
	notation.Need
}

func (l layout) places() map[string]int {
	places := make(map[string]int, len(l.Columns))
	for i, c := range l.Columns {
		places[ident.Fold(c.Name)] = i
	}
	return places
}

// with returns the layout that holds some more files too.
func (l layout) with(files []*file) layout {
	l.Columns = slices.Clone(l.Columns)
	for _, f := range files {
		l.Proved |= f.proved
	}
	places := l.places()
	for _, f := range files {
		for i := range f.fields {
			field := &f.fields[i]
			at, found := places[ident.Fold(field.name)]
			if !found {
				at, places[ident.Fold(field.name)] = len(l.Columns), len(l.Columns)
				l.Columns = append(l.Columns, column{Name: field.name})
			}
			l.Columns[at].Need = l.Columns[at].Join(f.judge(field, l.Proved).Need)
		}
	}
	return l
}

// recalling keeps the names and types that the columns had, so that they don't come and go
// with each day's values. Only a column that was text for a stray value gets its type back.
func (l layout) recalling(was layout) layout {
	places := was.places()
	for i := range l.Columns {
		if at, found := places[ident.Fold(l.Columns[i].Name)]; found {
			c, old := &l.Columns[i], was.Columns[at]
			if c.Name = old.Name; old.Type == change.Varchar && !old.Stray {
				c.Need = old.Need
			} else if both := old.Join(c.Need); both.Type != change.Varchar {
				c.Need = both
			}
		}
	}
	return l
}
