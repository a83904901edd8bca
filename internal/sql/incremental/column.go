package incremental

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/sqlast"
)

// column is a value that a node gives. Its name is unique in the plan, so the
// SQL that nodes write needs no table aliases.
type column struct {
	name string
	// typ is filled in when first asked for: see binder.typeOf.
	typ change.Type
	// def computes the column, unless it comes from a table, a union or a subquery.
	def *expr
	// from are the columns that it is made of.
	from columns
	// derived is set if the value depends on other rows than its own. What it
	// was before a change is not known, so no changed row is ever found by it.
	derived bool
	// merged is set for the column that FULL JOIN ... USING makes of two.
	merged bool
	role   role
}

// role ranks columns by how naturally they name a row.
type role int

const (
	attribute role = iota
	sourceKey
	grouping
)

func (c *column) sql() string { return ident.Quote(c.name) }

// label is the name that the user's SQL has for it, if it has one.
func (c *column) label() string { return c.name[:strings.LastIndexByte(c.name, ':')] }

// expr returns the expression that is just this column.
func (c *column) expr() *expr {
	return &expr{tree: sqlast.Column(c.name), sql: c.sql(), refs: columns{c}, bare: c}
}

// columns is a list, mostly used as an ordered set.
type columns []*column

func (cs columns) has(c *column) bool { return slices.Contains(cs, c) }

func (cs columns) hasAll(others columns) bool {
	return !slices.ContainsFunc(others, func(c *column) bool { return !cs.has(c) })
}

func (cs columns) hasAny(others columns) bool { return slices.ContainsFunc(others, cs.has) }

func (cs columns) with(others ...*column) columns {
	all := slices.Clip(cs)
	for _, c := range others {
		if !all.has(c) {
			all = append(all, c)
		}
	}
	return all
}

func (cs columns) within(others columns) columns { return filtered(cs, others.has) }

func (cs columns) without(others ...*column) columns {
	return filtered(cs, func(c *column) bool { return !slices.Contains(others, c) })
}

// plain returns the columns that are not derived.
func (cs columns) plain() columns { return filtered(cs, func(c *column) bool { return !c.derived }) }

// closure returns cs and all that they are made of.
func (cs columns) closure() columns {
	all := columns{}.with(cs...)
	for i := 0; i < len(all); i++ {
		all = all.with(all[i].from...)
	}
	return all
}

// sql returns the columns as a select list.
func (cs columns) sql() string { return cs.list((*column).sql) }

// list returns a select list with an item for each column.
func (cs columns) list(item func(*column) string) string {
	if len(cs) == 0 {
		return "true AS present"
	}
	return strings.Join(mapped(cs, item), ", ")
}

// defining returns a select list that computes the columns of own and passes on the others.
func (cs columns) defining(own columns) string {
	return cs.list(func(c *column) string {
		if own.has(c) {
			return c.def.sql + " AS " + c.sql()
		}
		return c.sql()
	})
}

// needing returns what defining reads.
func (cs columns) needing(own columns) columns {
	needs := cs.without(own...)
	for _, c := range cs.within(own) {
		needs = needs.with(c.def.refs...)
	}
	return needs
}

// expr is an expression of the user's, over the plan's columns.
type expr struct {
	tree sqlast.Node
	// sql is filled in when binding ends.
	sql  string
	refs columns
	// typ is filled in when first asked for: see binder.typeOfExpr.
	typ change.Type
	// bare is set if the expression is just a column.
	bare *column
	// sides are set if it is an equality, and operator says which.
	sides    []*expr
	operator string
	// either is set if it is the coalesce of two columns.
	either columns
	// clockTerms are its parts that read the clock. If it has any, before is the expression as of the last run.
	clockTerms []*clockTerm
	before     *expr
}

func (e *expr) plain() bool { return len(e.refs.plain()) == len(e.refs) }

// over reports whether e reads some of the given columns and no others.
func (e *expr) over(cs columns) bool { return len(e.refs) > 0 && cs.hasAll(e.refs) }

// conditions are expressions that must all be true.
type conditions []*expr

func (cs conditions) refs() columns {
	var refs columns
	for _, c := range cs {
		refs = refs.with(c.refs...)
	}
	return refs
}

// plain leaves out the conditions on derived columns, which lets more rows pass.
func (cs conditions) plain() conditions { return filtered(cs, (*expr).plain) }

// on returns the conditions that read only the given columns.
func (cs conditions) on(available columns) conditions {
	return filtered(cs, func(e *expr) bool { return available.hasAll(e.refs) })
}

func (cs conditions) sql() string {
	if len(cs) == 0 {
		return "true"
	}
	return strings.Join(mapped(cs, func(e *expr) string { return e.sql }), " AND ")
}

// before returns the conditions as of the last run.
func (cs conditions) before() conditions {
	return mapped(cs, func(e *expr) *expr { return cmp.Or(e.before, e) })
}

// equality is an equality between an expression on one relation and one on another.
type equality struct {
	near, far *expr
	operator  string
	// prefilter is duck.Hint.Prefilter.
	prefilter bool
}

// equalities returns the equalities between two sets of columns.
func (cs conditions) equalities(near, far columns) []equality {
	var links []equality
	for _, c := range cs {
		for i, side := range c.sides {
			if other := c.sides[1-i]; side.over(near) && other.over(far) {
				links = append(links, equality{near: side, far: other, operator: c.operator})
			}
		}
	}
	return links
}

func filtered[S ~[]T, T any](items S, keep func(T) bool) S {
	var kept S
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
