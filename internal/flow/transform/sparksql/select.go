package sparksql

import (
	"slices"
	"strconv"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// maxBlocks bounds the work. A CTE is read once for each use, so a short query can stand for a vast one.
const maxBlocks = 1000

// analyzer reads the outline of a query that Spark accepts. Where that is not
// plain it claims less: a wrong guess would be a wrong result, and claiming less costs only a full run.
type analyzer struct {
	schemas map[string]change.Schema
	blocks  int
}

type cte struct {
	definition
	recursive bool
	sources   []string
	before    *cte
}

func (c *cte) find(name string) *cte {
	for c != nil && !strings.EqualFold(c.name, name) {
		c = c.before
	}
	return c
}

func (a *analyzer) sources(references []reference, scope *cte) (sources []string) {
	for _, r := range references {
		if c := scope.find(r.path[0]); c != nil {
			sources = union(sources, c.sources)
		} else {
			sources = union(sources, r.path[:1])
		}
	}
	return sources
}

// unknown returns a relation of which only the sources are known.
func (a *analyzer) unknown(references []reference, scope *cte, why string) relation {
	return relation{hasUnknownFields: true, sources: a.sources(references, scope), why: why}
}

func (r relation) withUntraced(sources []string) relation {
	r.sources, r.paths = union(r.sources, sources), slices.Clone(r.paths)
	for i, w := range r.paths {
		r.paths[i] = w.withUntraced(sources)
	}
	return r
}

func (a *analyzer) named(name string, scope *cte) relation {
	switch c := scope.find(name); {
	case c == nil:
		return scan(name, a.schemas[name])
	case c.recursive:
		return relation{hasUnknownFields: true, sources: c.sources, why: "is recursive"}
	case a.blocks > maxBlocks:
		return relation{hasUnknownFields: true, sources: c.sources, why: "is too large to analyze"}
	default:
		return a.query(c.query, c.before).under(name, c.columns)
	}
}

func (a *analyzer) query(ts tokens, scope *cte) relation {
	a.blocks++
	definitions, recursive, ts := ts.with()
	for _, d := range definitions {
		scope = &cte{d, recursive, a.sources(d.query.references(), scope), scope}
	}
	var parts []relation
	start, distinct := 0, false
	for i := range ts {
		if ts.startsClause(i) && ts[i].is("limit", "offset", "qualify") || ts[i].is("|") && ts.at(i+1).is(">") {
			r := a.unknown(ts.references(), scope, "uses "+strings.Replace(strings.ToUpper(ts[i].text), "|", "pipes", 1))
			if ts[i].is("limit", "offset") && start == 0 && i > 0 {
				whole := a.block(ts[:i], scope)
				r.fields, r.keys, r.hasUnknownFields = whole.fields, whole.keys, whole.hasUnknownFields
			}
			return r
		} else if ts.keyword(i, setOperators...) && !ts.at(i-1).is("*") {
			parts, start, distinct = append(parts, a.block(ts[start:i], scope)), i+1, ts[i].is("union") && !ts.at(i+1).is("all")
		} else if i == start && i > 0 && ts[i].is("all", "distinct") {
			start++
		}
	}
	parts = append(parts, a.block(ts[start:], scope))
	if len(parts) == 1 {
		return parts[0]
	}
	r := combine(parts)
	if distinct && !r.hasUnknownFields {
		r.keys = []columns{r.columns()}
	}
	return r
}

// generators give several rows or columns.
var generators = []string{"explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "stack", "json_tuple"}

// block reads one SELECT.
func (a *analyzer) block(ts tokens, scope *cte) relation {
	if len(ts) == 1 && ts[0].is("(") {
		return a.query(ts[0].inner, scope)
	}
	parts := map[string]tokens{}
	clause := ""
	for i, t := range ts {
		if i == 0 || clause == "select" && ts.startsFrom(i) || clause != "select" && ts.startsClause(i) {
			clause = ident.Fold(t.text)
		} else {
			parts[clause] = append(parts[clause], t)
		}
	}
	if why := unsupported(ts, parts); why != "" {
		return a.unknown(ts.references(), scope, why)
	}
	filters := parts["where"].conjuncts()
	input := a.from(parts["from"], filters, scope)
	for clause, part := range parts {
		if clause != "from" {
			input = input.withUntraced(a.sources(part.references(), scope))
		}
	}
	input.dropConstantKeyColumns(filters)
	return applySelectList(input, parts["select"], parts["group"])
}

func unsupported(ts tokens, parts map[string]tokens) (why string) {
	switch {
	case !ts.at(0).is("select") || parts["from"] == nil:
		return "has a part that is no SELECT with a FROM"
	case parts["group"].has("rollup", "cube", "grouping"):
		return "uses grouping sets"
	}
	parts["select"].walk(func(list tokens, i int) {
		if name := ident.Fold(list[i].name()); slices.Contains(generators, name) && list.at(i+1).is("(") {
			why = "uses " + name
		}
	})
	return why
}

// dropConstantKeyColumns takes out of the keys the columns that a filter holds to a number, such as that of a row in its window.
func (r *relation) dropConstantKeyColumns(filters []tokens) {
	for _, filter := range filters {
		sides := filter.split("=")
		if len(sides) != 2 || len(sides[1]) != 1 || number(sides[1]) == 0 {
			continue
		}
		c := r.resolve(sides[0])
		for _, key := range r.keys {
			if c != nil && c.of == nil && isInteger(c.Type) && len(key) > 1 && slices.Contains(key, c) {
				r.keys = append(slices.Clip(r.keys), slices.DeleteFunc(slices.Clone(key), func(other *column) bool { return other == c }))
			}
		}
	}
}

// number returns 0 for all but a whole number.
func number(ts tokens) (n int) {
	if len(ts) == 1 {
		n, _ = strconv.Atoi(ts[0].text)
	}
	return n
}
