package incremental

import (
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/sqlast"
)

// limit keeps the first rows in an order. Its stage holds some more than those.
type limit struct {
	relation
	input         node
	order         order
	count, offset int64
}

func newLimit(input node, by order, count, offset int64) *limit {
	l := &limit{relation: above(input), input: input, order: by, count: count, offset: offset}
	l.tested = by.columns()
	return l
}

// candidates returns a node that has the first rows among its own.
func (l *limit) candidates(r *run) node {
	if r.staged(l) {
		return l.stages[0]
	}
	return l.input
}

func (l *limit) rows(r *run, want columns, where restrictions) string {
	return where.apply(want, func(want columns) string {
		return l.order.first(want, l.candidates(r).rows(r, want.with(l.tested...), nil), l.count, l.offset)
	})
}

func (l *limit) changed(r *run, want columns) string {
	if tables, _ := r.size(l); tables == 0 && len(l.stages) > 0 && len(want) > 0 {
		return r.changedExactly(l, want)
	}
	changed := r.read(r.materializeAny(l.candidates(r).changed(r, want)), want)
	if changed == "" || len(want) == 0 {
		return changed
	}
	return unionAll(changed, l.candidates(r).rows(r, want, nil))
}

func (l *limit) delta(r *run, want columns) string { return r.newMinusOld(l, want, nil) }

func (l *limit) dependencies(b *binder) dependencies { return l.input.dependencies(b) }

// isLimited reports whether a node's rows are those of a LIMIT, with no more than filters and expressions on top.
func isLimited(n node) bool { return lastLimit(n) != nil }

func lastLimit(n node) *limit {
	switch n := n.(type) {
	case *limit:
		return n
	case *extend, *filter:
		return lastLimit(n.base().inputs[0])
	}
	return nil
}

// order is an ORDER BY of columns.
type order []orderTerm

type orderTerm struct {
	by                     *column
	descending, nullsFirst bool
}

// termOf returns an entry of a parsed ORDER BY, given the column of its expression.
func termOf(entry sqlast.Node, by *column) orderTerm {
	return orderTerm{by: by, descending: entry.Type() == "DESCENDING", nullsFirst: strings.HasSuffix(entry.Text("null_order"), "FIRST")}
}

func (t orderTerm) direction() string {
	direction, nulls := "ASC", "LAST"
	if t.descending {
		direction = "DESC"
	}
	if t.nullsFirst {
		nulls = "FIRST"
	}
	return direction + " NULLS " + nulls
}

func (o order) columns() columns {
	return columns{}.with(mapped(o, func(t orderTerm) *column { return t.by })...)
}

// first returns a query of some rows of another.
func (o order) first(want columns, query string, count, offset int64) string {
	terms := mapped(o, func(t orderTerm) string { return t.by.sql() + " " + t.direction() })
	tail := fmt.Sprintf("ORDER BY %s LIMIT %d", strings.Join(terms, ", "), count)
	if offset > 0 {
		tail += fmt.Sprint(" OFFSET ", offset)
	}
	return "SELECT " + want.sql() + " FROM " + nested(selectFrom(want.sql(), query, tail))
}

// sortKey returns a blob that is less for a row that comes earlier. Its columns must have sort keys.
func (o order) sortKey() string { return o.sortKeyOf((*column).sql) }

func (o order) sortKeyOf(value func(*column) string) string {
	arguments := mapped(o, func(t orderTerm) string { return value(t.by) + ", " + ident.Literal(t.direction()) })
	return "create_sort_key(" + strings.Join(arguments, ", ") + ")"
}

// hasSortKey is false for the types whose sort keys are in another order than their values, such as intervals.
func hasSortKey(t change.Type) bool {
	return (equalMeansSame(t) || isFloat(t)) && !strings.Contains(string(t), "BIT")
}

func isFloat(t change.Type) bool { return t == change.Double || t == change.Float }
