package incremental

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/sql/diff"
)

// weight is the column of a delta that says how many copies of a row were gained, or if negative lost.
var weight = &column{name: "weight:0"}

// weighted gives all rows of a query one weight.
func weighted(want columns, query string, sign int) string {
	return selectFrom(want.with(weight).list(func(c *column) string {
		if c == weight {
			return fmt.Sprintf("%d AS %s", sign, weight.sql())
		}
		return c.sql()
	}), query, "")
}

// net adds up the weights of a delta's identical rows, and leaves out those that cancel out. The columns must have their types.
func net(want columns, delta string) string {
	sum := "sum(" + weight.sql() + ")"
	list := append(mapped(want, (*column).sql), sum+"::BIGINT AS "+weight.sql())
	return selectFrom(strings.Join(list, ", "), delta, groupByIdentical(want)+" HAVING "+sum+" <> 0")
}

// groupByIdentical returns a GROUP BY clause that keeps apart the values which are equal and yet differ, such as 0.0 and -0.0.
func groupByIdentical(cs columns, more ...string) string {
	return "GROUP BY (" + strings.Join(append(diff.Identities("", cs.typed()), more...), ", ") + ")"
}

// newMinusOld is the delta of any node: its rows in the affected part of a scope as they are, and as they were.
func (r *run) newMinusOld(n node, want, scope columns) string {
	where, ok := r.affected(n, scope)
	if !ok {
		return ""
	}
	return r.difference(n, want, where)
}

func (r *run) difference(n node, want columns, where restrictions) string {
	now, before := r.nowAndBefore(func() string { return n.rows(r, want, where) })
	return net(want, unionAll(weighted(want, now, 1), weighted(want, before, -1)))
}

// changedExactly is changed for a node that has few rows, and reads only stages: it compares all its rows, in the used columns, with those before.
// That spares the nodes above a search for rows that haven't changed.
func (r *run) changedExactly(n node, want columns) string {
	if !r.touched(n) {
		return ""
	}
	return r.read(r.materializeAny(r.difference(n, n.base().used.with(want...), nil)), want)
}

// isAffected marks the rows that deltaByRow takes off as they were, and adds again as they are.
var isAffected = &column{name: "affected:0"}

// deltaByRow is the delta of a node that makes its rows from each row of its input by itself, and from another relation.
// Own is the input's delta, and affected its present rows for which the other relation may have changed. Both have the columns
// of needs. Apply gives the node's rows for a table of the input's.
func (r *run) deltaByRow(want, needs columns, own, affected string, apply func(want columns, table string) string) string {
	marked := func(query string, mark bool) string {
		return selectFrom(fmt.Sprintf("%s, %t AS %s", needs.with(weight).sql(), mark, isAffected.sql()), query, "")
	}
	table := r.materializeAny(unionAll(marked(net(needs, own), false), marked(weighted(needs, affected, -1), true)))
	if table == "" {
		return ""
	}
	rows := func() string { return apply(want.with(weight, isAffected), table) }
	if affected == "" {
		return selectFrom(want.with(weight).sql(), r.before(rows), "")
	}
	now, before := r.nowAndBefore(rows)
	return unionAll(selectFrom(want.with(weight).sql(), before, ""), weighted(want, selectFrom(want.sql(), now, "WHERE "+isAffected.sql()), 1))
}

// repeatable reports whether a node gives exactly the same rows whenever it is computed from the same tables.
// Only then can the rows that it had be computed again, and taken off a total.
func (b *binder) repeatable(n node, used columns) bool {
	// Of values that are equal and yet differ, a group may show either.
	ambiguous := func(c *column) bool { return !equalMeansSame(b.typeOf(c)) }
	var open bool
	switch n := n.(type) {
	case *opaque:
		return true // It is followed only through its copy.
	case *scan:
		open = n.capture != nil && n.capture.Loose
	case *setOperation:
		open = slices.ContainsFunc(n.tested, ambiguous)
	case *aggregate:
		open = slices.ContainsFunc(n.groups, ambiguous) || slices.ContainsFunc(n.values.within(used), func(c *column) bool {
			return b.orderDependence(c.def.tree) != orderIndependent || isExtreme(c.def.tree) && ambiguous(c)
		})
	case *window:
		open = slices.ContainsFunc(n.own.within(used), func(c *column) bool {
			return b.orderDependence(c.def.tree) == onlyRounding || isExtreme(c.def.tree) && ambiguous(c)
		})
	}
	return !open && !slices.ContainsFunc(n.base().inputs, func(input node) bool { return !b.repeatable(input, used) })
}
