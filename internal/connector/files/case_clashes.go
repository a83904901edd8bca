package files

import (
	"maps"
	"slices"
	"strconv"

	"weir/internal/data/ident"
)

// caseClashes maps the exact spelling of names that differ only in letter case within one file to their columns. A table can't
// have both names, so one gets a number. It keeps that number whatever the order of the columns in a file.
type caseClashes map[string]string

func (t caseClashes) columnOf(field *field) string {
	if name, found := t[field.spelled]; found {
		return name
	}
	return field.name
}

// fieldOf returns the spelling in the files of a column that has a number, and "" for any other.
func (t caseClashes) fieldOf(column string) string {
	for spelled, name := range t {
		if name == column && ident.Fold(spelled) != ident.Fold(name) {
			return spelled
		}
	}
	return ""
}

// nameCaseClashes assigns a column to each clashing name that has none yet. The spelling that came first keeps the plain name.
func (l *layout) nameCaseClashes(files []*file) {
	first := map[string]string{}
	for _, c := range l.Columns {
		first[ident.Fold(c.Name)] = c.Name
	}
	for _, f := range files {
		spellings := map[string][]*field{}
		for i := range f.fields {
			if field := &f.fields[i]; field.spelled != "" {
				spellings[ident.Fold(field.spelled)] = append(spellings[ident.Fold(field.spelled)], field)
			}
		}
		for _, folded := range slices.Sorted(maps.Keys(spellings)) {
			group := spellings[folded]
			if first[folded] == "" {
				first[folded] = group[0].spelled
			}
			if len(group) > 1 {
				l.nameGroup(f, group, first[folded])
			}
		}
	}
}

func (l *layout) nameGroup(f *file, group []*field, plain string) {
	if l.CaseClashes == nil {
		l.CaseClashes = caseClashes{}
	}
	taken := func(name string) bool {
		return ident.Index(slices.Collect(maps.Values(l.CaseClashes)), name) >= 0 ||
			slices.ContainsFunc(f.fields, func(other field) bool {
				return ident.Fold(other.spelled) == ident.Fold(name) && ident.Fold(name) != ident.Fold(plain)
			})
	}
	holder := group[max(0, slices.IndexFunc(group, func(field *field) bool { return field.spelled == plain }))]
	if l.CaseClashes[holder.spelled] == "" && !taken(plain) {
		l.CaseClashes[holder.spelled] = plain
	}
	for _, field := range group {
		if l.CaseClashes[field.spelled] != "" {
			continue
		}
		name := field.name
		for n := 2; taken(name); n++ {
			name = field.spelled + "_" + strconv.Itoa(n)
		}
		l.CaseClashes[field.spelled] = name
	}
}
