package sparksql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/project"
)

// Plan is what the outline of a query tells of its result.
type Plan struct {
	result relation
	// names are those of the result's columns that are known.
	names map[*column]string
	order columns
}

// Analyze takes apart a bound query that Spark has accepted, and whose result has the named columns.
func Analyze(sql project.SQL, sources []change.Schema, names []string) *Plan {
	a := &analyzer{schemas: map[string]change.Schema{}}
	for i, schema := range sources {
		a.schemas[Source(i)] = schema
	}
	ts, _ := lex(sql)
	p := &Plan{result: a.query(ts, nil), names: map[*column]string{}}
	byPlace := !p.result.hasUnknownFields && len(p.result.fields) == len(names)
	for i, name := range names {
		if at := p.result.index(name); at >= 0 || !byPlace {
			i = at
		}
		if i >= 0 && p.names[p.result.fields[i].column] == "" {
			c := p.result.fields[i].column
			p.names[c], p.order = name, append(p.order, c)
		}
	}
	return p
}

func (p *Plan) named(cs columns) (names []string) {
	for _, c := range p.order.within(cs) {
		names = append(names, p.names[c])
	}
	return names
}

func (p *Plan) called(names []string) columns {
	return slices.DeleteFunc(slices.Clone(p.order), func(c *column) bool { return !slices.Contains(names, p.names[c]) })
}

// Key returns columns, from among some, in which no two rows of the result can agree, if there are such.
func (p *Plan) Key(among []string) (key []string) {
	for _, candidate := range p.result.keys {
		if names := p.named(candidate); p.called(among).hasAll(candidate) && (key == nil || len(names) < len(key)) {
			key = names
		}
	}
	return key
}

// UnchangedColumns returns the columns whose values are those of a source.
func (p *Plan) UnchangedColumns() []string {
	return p.named(slices.DeleteFunc(slices.Clone(p.order), func(c *column) bool { return c.of == nil }))
}

// Route leads from changed rows to the values that the touched rows of a result have, or had, in some of its columns.
type Route struct {
	// Scope names those columns.
	Scope []string
	// Untraced are the sources, as Source names them, whose changes it can't follow.
	Untraced []string

	path  changePath
	scope columns
}

// Route chooses a scope from among the stored columns, within the key if it can. Without one it says why, to complete "the query ...".
func (p *Plan) Route(stored, key []string) (r *Route, why string) {
	// Two zeros that are equal need not be alike.
	exact := func(names []string) columns {
		return slices.DeleteFunc(p.called(names), func(c *column) bool { return c.Type == change.Float || c.Type == change.Double })
	}
	w, scope := p.result.best(exact(key))
	if other, wider := p.result.best(exact(stored)); scope == nil || len(other.untraced) < len(w.untraced) {
		w, scope = other, wider
	}
	if scope == nil {
		return nil, cmp.Or(p.result.why, "selects no unchanged source column that is also in every GROUP BY and PARTITION BY")
	}
	return &Route{Scope: p.named(scope), Untraced: w.untraced, path: w, scope: scope}, ""
}

// Affected returns a query of the scope's values, each once. Changes has, for each source that has changed, a query of
// the old and new images of its changed rows. The result is as it was in all rows with other values.
func (r *Route) Affected(changes map[string]string) string {
	list := make([]string, len(r.Scope))
	for i, name := range r.Scope {
		list[i] = fmt.Sprintf("k%d as %s", i, Quote(name))
	}
	touched := r.path.touched(r.path.anchor, r.scope, changes)
	if touched == "" {
		touched = r.path.anchor.rows(r.scope) + " limit 0"
	}
	return "select distinct " + strings.Join(list, ", ") + " from (\n" + touched + "\n)"
}

// touched returns a query of some columns of an origin's rows that count as changed, or "" if none do.
// A parent's present rows are enough: one that has gone is among its own changes.
func (w changePath) touched(o *origin, cs columns, changes map[string]string) string {
	var parts []string
	if changed := changes[o.source]; changed != "" {
		parts = append(parts, cs.selectFrom("(\n"+changed+"\n)"))
	}
	for _, b := range o.branches {
		if part := b.touched(b.anchor, b.own(cs), changes); part != "" {
			parts = append(parts, part)
		}
	}
	for _, l := range w.links {
		if l.parent[0].of != o {
			continue
		}
		if child := w.touched(l.own[0].of, l.own, changes); child != "" {
			list := each(len(cs), ", ", func(i int) string { return fmt.Sprintf("p.k%d", i) })
			on := each(len(l.own), " and ", func(i int) string { return fmt.Sprintf("p.k%d = c.k%d", len(cs)+i, i) })
			parts = append(parts, fmt.Sprintf("select /*+ broadcast(c) */ %s from (%s) p left semi join (\n%s\n) c on %s", list, o.rows(slices.Concat(cs, l.parent)), child, on))
		}
	}
	return strings.Join(parts, "\nunion all ")
}

// rows returns a query of some columns of all that an origin may give now.
func (o *origin) rows(cs columns) string {
	if o.source != "" {
		return cs.selectFrom(o.source)
	}
	return each(len(o.branches), " union all ", func(i int) string { return o.branches[i].anchor.rows(o.branches[i].own(cs)) })
}

func (b branch) own(cs columns) (own columns) {
	for _, c := range cs {
		own = append(own, b.columns[c])
	}
	return own
}

func (cs columns) selectFrom(from string) string {
	return "select " + each(len(cs), ", ", func(i int) string { return fmt.Sprintf("%s as k%d", Quote(cs[i].Name), i) }) + " from " + from
}

func each(n int, separator string, text func(int) string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = text(i)
	}
	return strings.Join(list, separator)
}
