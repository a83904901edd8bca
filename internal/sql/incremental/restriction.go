package incremental

import (
	"fmt"
	"strings"
)

// The ways to compare with a key. DuckDB skips row groups and rows early only
// for the first, so the second is kept for keys among which there is a NULL.
const (
	equal       = "="
	notDistinct = "IS NOT DISTINCT FROM"
)

// restriction admits the rows that match some row of a table of keys.
type restriction struct {
	table string
	// terms have an expression on the restricted node near, and one on the table far.
	terms []equality
}

// restrictions must all be met.
type restrictions []restriction

// matching returns the restriction to rows that have a match in table.
func matching(table string, links []equality) restrictions {
	if len(links) == 0 {
		return nil
	}
	return restrictions{{table: table, terms: links}}
}

func (rs restrictions) refs() columns {
	var refs columns
	for _, r := range rs {
		for _, term := range r.terms {
			refs = refs.with(term.near.refs...)
		}
	}
	return refs
}

// push splits the restrictions at a node. Move says what a term is below the
// node, or nil if it can't go there. The terms that can go make up down, which
// admits at least the rows that are needed; rest are the restrictions that lost
// a term on the way, and must be applied again above.
func (rs restrictions) push(move func(*expr) *expr) (down, rest restrictions) {
	for _, r := range rs {
		var terms []equality
		for _, term := range r.terms {
			term.near = move(term.near)
			if term.near != nil {
				terms = append(terms, term)
			}
		}
		down = append(down, matching(r.table, terms)...)
		if len(terms) < len(r.terms) {
			rest = append(rest, r)
		}
	}
	return down, rest
}

// pushTo moves down the terms that read only the given columns.
func (rs restrictions) pushTo(cs columns) (down, rest restrictions) {
	return rs.push(func(e *expr) *expr {
		if e.over(cs) {
			return e
		}
		return nil
	})
}

// prefilters returns restrictions on one column each, which follow from these and are faster.
func (rs restrictions) prefilters() (prefilters restrictions) {
	for _, r := range rs {
		if len(r.terms) > 1 {
			prefilters = append(prefilters, matching(r.table, filtered(r.terms, func(term equality) bool { return term.prefilter }))...)
		}
	}
	return prefilters
}

// apply restricts a query. Build is asked for the wanted columns and those that the restrictions read.
func (rs restrictions) apply(want columns, build func(want columns) string) string {
	if len(rs) == 0 {
		return build(want)
	}
	rs = append(rs.prefilters(), rs...)
	joins := make([]string, len(rs))
	for i, r := range rs {
		keys, matches := make([]string, len(r.terms)), make([]string, len(r.terms))
		for j, term := range r.terms {
			name := fmt.Sprintf(`"key %d.%d"`, i+1, j+1)
			keys[j] = term.far.sql + " AS " + name
			matches[j] = fmt.Sprintf("(%s) %s %s", term.near.sql, term.operator, name)
		}
		joins[i] = fmt.Sprintf("SEMI JOIN (SELECT %s FROM %s) ON %s", strings.Join(keys, ", "), r.table, strings.Join(matches, " AND "))
	}
	return selectFrom(want.sql(), build(want.with(rs.refs()...)), strings.Join(joins, "\n"))
}
