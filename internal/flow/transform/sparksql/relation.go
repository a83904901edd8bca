package sparksql

import (
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// column is a value in the rows of a relation. It stays the same one for as long as a query passes it on as it is.
type column struct {
	// of is nil for one that is computed.
	of *origin
	change.Column
}

type columns []*column

func (cs columns) within(others columns) columns {
	return slices.DeleteFunc(slices.Clone(cs), func(c *column) bool { return !slices.Contains(others, c) })
}

func (cs columns) hasAll(others columns) bool { return len(others.within(cs)) == len(others) }

// origin is one use of a source, or else the branches of a set operation.
type origin struct {
	source   string
	branches []branch
}

type branch struct {
	changePath
	// columns has the branch's own for each of the origin's.
	columns map[*column]*column
}

// changePath says how changes get to the rows of a relation. A changed row of the
// anchor can touch only the rows that have its values in the usable columns. A
// changed row of a linked origin counts as a change to the parent's rows that it joins.
type changePath struct {
	anchor *origin
	usable columns
	links  []link
	// untraced are the sources with a use that no link leads from.
	untraced []string
}

// link is the two sides of a join's equalities.
type link struct{ own, parent columns }

func (w changePath) covers(o *origin) bool {
	return o == w.anchor || slices.ContainsFunc(w.links, func(l link) bool { return l.own[0].of == o })
}

func (w changePath) withUntraced(sources []string) changePath {
	w.untraced = union(w.untraced, sources)
	return w
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// field is a column as SQL knows it.
type field struct {
	table, name string
	*column
	// hidden is set if only its table's name refers to it, as after USING.
	hidden bool
}

// relation is what is known of a query or a FROM clause.
type relation struct {
	fields []field
	// hasUnknownFields is set if it has more fields, whose names and places are not known.
	hasUnknownFields bool
	keys             []columns
	paths            []changePath
	sources          []string
	// why completes "the query ...", and says why a change path was lost.
	why string
}

// resolve returns the column that an expression is, or nil if it is anything more.
func (r relation) resolve(expression tokens) *column {
	changePath, rest := expression.path()
	if len(rest) > 0 || len(changePath) == 0 || len(changePath) > 2 {
		return nil
	}
	var found *column
	for _, f := range r.fields {
		if strings.EqualFold(f.name, changePath[len(changePath)-1]) && (len(changePath) == 1 && !f.hidden || len(changePath) == 2 && strings.EqualFold(f.table, changePath[0])) {
			if found != nil && found != f.column {
				return nil
			}
			found = f.column
		}
	}
	return found
}

func (r relation) columns() (all columns) {
	for _, f := range r.fields {
		all = append(all, f.column)
	}
	return all
}

// under returns the relation as a table of some name, with other names for its fields if any are listed.
func (r relation) under(table string, list tokens) relation {
	names := list.split(",")
	r.fields = slices.DeleteFunc(slices.Clone(r.fields), func(f field) bool { return f.hidden })
	if len(names) > 0 && (r.hasUnknownFields || len(names) != len(r.fields)) {
		r.fields, r.hasUnknownFields = nil, true
	}
	for i := range r.fields {
		r.fields[i].table = table
		if len(names) > 0 {
			r.fields[i].name = names[i].at(0).name()
		}
	}
	return r
}

func scan(source string, schema change.Schema) relation {
	o := &origin{source: source}
	r, key := relation{sources: []string{source}}, columns{}
	for _, c := range schema.Columns {
		r.fields = append(r.fields, field{table: source, name: c.Name, column: &column{o, c}})
	}
	for _, name := range schema.Key {
		key = append(key, r.fields[schema.Index(name)].column)
	}
	r.paths = []changePath{{anchor: o, usable: r.columns()}}
	if len(key) > 0 {
		r.keys = []columns{key}
	}
	return r
}

// best returns the path that leaves the fewest sources loose, and then has the most of some columns, and those.
func (r relation) best(among columns) (best changePath, usable columns) {
	for _, w := range r.paths {
		has := among.within(w.usable)
		if len(has) > 0 && (usable == nil || len(w.untraced) < len(best.untraced) || len(w.untraced) == len(best.untraced) && len(has) > len(usable)) {
			best, usable = w, has
		}
	}
	return best, usable
}

// combine returns a set operation. Whichever it is, a row of it depends only on equal rows of its branches.
func combine(parts []relation) relation {
	o := &origin{}
	r, w := relation{}, changePath{anchor: o}
	for _, f := range parts[0].fields {
		r.fields = append(r.fields, field{name: f.name, column: &column{o, f.Column}})
	}
	w.usable = r.columns()
	for _, part := range parts {
		r.sources = union(r.sources, part.sources)
		r.hasUnknownFields = r.hasUnknownFields || part.hasUnknownFields || len(part.fields) != len(r.fields)
		if r.hasUnknownFields {
			w.usable, r.why = nil, part.why
			continue
		}
		b := branch{columns: map[*column]*column{}}
		b.changePath, _ = part.best(part.columns())
		for i, f := range r.fields {
			// Spark would cast both to a common type, in which other values are equal.
			if own := part.fields[i].column; slices.Contains(b.usable, own) && own.Type == f.Type {
				b.columns[f.column] = own
			}
		}
		w.usable = slices.DeleteFunc(w.usable, func(c *column) bool { return b.columns[c] == nil })
		o.branches, w = append(o.branches, b), w.withUntraced(b.untraced)
	}
	for _, c := range r.columns() {
		if !slices.Contains(w.usable, c) {
			*c = column{}
		}
	}
	r.paths = []changePath{w}
	return r
}

// index returns the place of the one field that a bare name refers to, or -1.
func (r relation) index(name string) int {
	return slices.IndexFunc(r.fields, func(f field) bool { return !f.hidden && ident.Fold(f.name) == ident.Fold(name) })
}
