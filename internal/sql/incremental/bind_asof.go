package incremental

import (
	"cmp"
	"strings"

	"weir/internal/sql/sqlast"
)

// asof binds an ASOF join. Both has the fields of its two sides.
func (b *binder) asof(kind string, both table, left, right node, on conditions) table {
	if kind != "INNER" && kind != "LEFT" {
		panic(unsupported("uses an ASOF %s JOIN", kind))
	}
	both.node = newASOFJoin(strings.TrimSuffix("ASOF "+kind, " INNER"), left, b.withoutTies(right, left, on), on)
	nearest := map[*column]*column{}
	var own columns
	for _, c := range outputOf(right) {
		nearest[c] = b.define(c.label(), c.expr())
		nearest[c].derived = true
		own = append(own, nearest[c])
	}
	read := func(f field) field {
		f.column = cmp.Or(nearest[f.column], f.column)
		return f
	}
	return table{node: newExtend(both.node, own), fields: mapped(both.fields, read), qualified: mapped(both.qualified, read)}
}

// withoutTies keeps one of the rows of an ASOF join's right side that are equally near to every row of the left.
func (b *binder) withoutTies(right, left node, on conditions) node {
	compared := mapped(on, func(e *expr) sqlast.Node {
		sides := []sqlast.Node{e.tree.Child("left"), e.tree.Child("right")}
		for i, side := range sides {
			if e.tree.Class() == "COMPARISON" && outputOf(right).hasAll(b.refs(side)) && outputOf(left).hasAll(b.refs(sides[1-i])) {
				return side.Clone()
			}
		}
		panic(unsupported("has an ASOF JOIN with a condition that doesn't compare its two sides"))
	})
	b.prepareJoins(right)
	if right.dependencies(b).identifies(filtered(mapped(compared, b.bare), func(c *column) bool { return c != nil })) {
		return right
	}
	clause := &block{binder: b, top: right}
	first := sqlast.Compare("COMPARE_EQUAL", sqlast.RowNumber(compared, nil), sqlast.Literal("INTEGER", "1"))
	clause.windows([]sqlast.Node{first})
	clause.filter(first)
	return clause.top
}
