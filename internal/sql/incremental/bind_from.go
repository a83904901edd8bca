package incremental

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// from binds a FROM clause, or a part of one.
func (b *binder) from(ref sqlast.Node, ctes *cte) table {
	switch ref.Type() {
	case "JOIN":
		return b.join(ref, ctes)
	case "EMPTY":
		return table{node: &constant{}}
	case "BASE_TABLE":
		return aliased(b.base(ref, ctes), ref, nameOf(ref.Path()).Name)
	case "SUBQUERY":
		return aliased(b.inner(ref.Query(), env{ctes: ctes}), ref, "")
	case "EXPRESSION_LIST", "TABLE_FUNCTION":
		return aliased(b.constant(ref, nil), ref, ref.Child("function").Function())
	case "PIVOT":
		return aliased(b.pivot(ref, ctes), ref, "")
	}
	panic(unsupported("uses %s", strings.TrimSuffix(ref.Type(), "_REF")))
}

// aliased gives a table the names that its reference has for it and its columns.
func aliased(bound table, ref sqlast.Node, name string) table {
	bound.fields = bound.fields.under(cmp.Or(ref.Alias(), name), ref.Texts("column_name_alias"))
	bound.qualified = bound.fields
	return bound
}

func (b *binder) base(ref sqlast.Node, ctes *cte) table {
	if found := ctes.find(ref.Path()); found != nil {
		if found.Query == nil {
			panic(unsupported("is recursive"))
		}
		bound := b.inner(found.Query, env{ctes: found.before})
		b.cteUses[found.Name] = append(b.cteUses[found.Name], bound.node)
		bound.fields = bound.fields.under("", found.Columns)
		return bound
	}
	name := nameOf(ref.Path())
	schema, ok := b.query.Tables[name.Key()]
	if !ok || ref.Child("at_clause") != nil {
		panic(unsupported("reads %s in a way that weir doesn't follow", name.Name))
	}
	s := &scan{table: name, schema: schema}
	if capture, ok := b.query.Partial[name.Key()]; ok {
		s.capture = &capture
	}
	bound := table{node: s}
	for _, given := range schema.Columns {
		c := b.newColumn(given.Name)
		c.typ = given.Type
		if slices.Contains(schema.Key, given.Name) {
			c.role = sourceKey
		}
		s.output = append(s.output, c)
		bound.fields = append(bound.fields, field{name: given.Name, column: c})
	}
	return bound
}

// constant binds VALUES or a table function, which may read some columns of an outer row.
func (b *binder) constant(ref sqlast.Node, outer columns) table {
	ref.Walk(func(n sqlast.Node) bool {
		if n.Class() == "COLUMN_REF" && len(outer) == 0 && !isClock(n.Path()) || n.Class() == "SUBQUERY" {
			panic(unsupported("makes rows from the values of other rows, with %s", cmp.Or(ref.Child("function").Function(), "VALUES")))
		}
		return true
	})
	rows := &constant{query: must(sqlast.Print(b.ctx, b.conn, sqlast.Select(ref, sqlast.Star())))}
	rows.clockTerms, _ = b.clockTermsOf(ref)
	if len(outer) > 0 || ref.Child("function").Function() == "unnest" {
		b.sorts++
	}
	bound := table{node: rows}
	for _, given := range b.describe("SELECT given.* FROM " + b.nulls(outer) + ", " + nested(rows.query) + " AS given") {
		c := b.newColumn(given.Name)
		c.typ = given.Type
		rows.output = append(rows.output, c)
		bound.fields = append(bound.fields, field{name: given.Name, column: c})
	}
	return bound
}

func (b *binder) join(ref sqlast.Node, ctes *cte) table {
	var right table
	left := b.from(ref.Child("left"), ctes)
	if refused := b.try(func() { right = b.from(ref.Child("right"), ctes) }); refused != nil {
		if kind := ref.Child("right").Type(); kind != "SUBQUERY" && kind != "TABLE_FUNCTION" {
			panic(bailout{refused})
		}
		return b.lateral(ref, left, ctes)
	}
	both := table{fields: slices.Concat(left.fields, right.fields), qualified: slices.Concat(left.qualified, right.qualified)}
	using := ref.Texts("using_columns")
	switch ref.Text("ref_type") {
	case "REGULAR", "CROSS", "ASOF":
	case "NATURAL":
		shared := filtered(left.fields, func(f field) bool { return right.fields.only(f.name) != nil })
		using = mapped(shared, func(f field) string { return f.name })
	default:
		panic(unsupported("uses a %s JOIN", ref.Text("ref_type")))
	}
	kind := ref.Text("join_type")
	on, merged := b.using(&both, left, right, using, kind)
	clause := &block{binder: b, from: both, env: env{ctes: ctes}}
	condition := clause.resolve(ref.Child("condition"))
	if contains(condition, b.isUnnest) {
		panic(unsupported("uses unnest in the condition of a join"))
	}
	asof := ref.Text("ref_type") == "ASOF"
	if kind == "INNER" && !asof {
		clause.top = joinInner(left.node, right.node, on)
		clause.where(condition)
		both.node = clause.top
		return both
	}
	if contains(condition, isSubquery) {
		panic(unsupported("has a subquery in the condition of a %s JOIN", kind))
	}
	on = append(on, mapped(conjuncts(condition), b.newExpr)...)
	if asof {
		if len(using) > 0 {
			last := on[len(using)-1].tree
			on[len(using)-1] = b.newExpr(sqlast.Compare("COMPARE_GREATERTHANOREQUALTO", last.Child("left"), last.Child("right")))
		}
		return b.asof(kind, both, left.node, right.node, on)
	}
	switch kind {
	case "LEFT":
		both.node = joinLeft(left.node, right.node, on)
	case "RIGHT":
		both.node = joinLeft(right.node, left.node, on)
	case "FULL", "OUTER":
		both.node = newExtend(newFullJoin(left.node, right.node, on), merged)
	case "SEMI", "ANTI":
		left.node = b.semiJoin(left.node, right.node, on, kind == "ANTI")
		return left
	default:
		panic(unsupported("uses a %s JOIN", kind))
	}
	return both
}

// using merges the named columns of a join's two sides. It returns their
// equalities, and for a full join the columns that it must compute.
func (b *binder) using(both *table, left, right table, names []string, kind string) (on conditions, merged columns) {
	full := kind == "FULL" || kind == "OUTER"
	rights := right.fields
	both.fields = slices.Clone(left.fields)
	for _, name := range names {
		l, r := left.fields.only(name), right.fields.only(name)
		if l == nil || r == nil || !full && (l.merged || r.merged) {
			panic(unsupported("joins USING (%s) in a way that weir doesn't follow", name))
		}
		on = append(on, b.newExpr(sqlast.Compare("COMPARE_EQUAL", l.expr().tree, r.expr().tree)))
		rights = filtered(rights, func(f field) bool { return !sqlast.SameName(f.name, name) })
		kept := &both.fields[slices.IndexFunc(both.fields, func(f field) bool { return sqlast.SameName(f.name, name) })]
		kept.table = ""
		switch {
		case full:
			kept.column = b.define(name, b.newExpr(sqlast.Operator("OPERATOR_COALESCE", l.expr().tree, r.expr().tree)))
			kept.column.merged = true
			merged = append(merged, kept.column)
		case kind == "RIGHT":
			kept.column = r
		}
	}
	both.fields = append(both.fields, rights...)
	return on, merged
}

// joinInner joins two nodes, as one join with any inner joins that they are.
func joinInner(left, right node, on conditions) node {
	var inputs []node
	var known conditions
	for _, side := range []node{left, right} {
		if j, ok := side.(*join); ok {
			inputs, known = append(inputs, j.inputs...), append(known, j.on...)
		} else {
			inputs = append(inputs, side)
		}
	}
	return pushFilters(newJoin(inputs, known), on...)
}

// joinLeft makes filters of the conditions that compare the right side with the clock, since only a filter follows that.
func joinLeft(left, right node, on conditions) node {
	movable := func(e *expr) bool { return len(e.clockTerms) > 0 && e.over(outputOf(right)) }
	return newLeftJoin(left, pushFilters(right, filtered(on, movable)...), filtered(on, func(e *expr) bool { return !movable(e) }))
}

// pushFilters filters a node, as far down as joins allow. That turns the WHERE of
// "FROM a, b" into conditions of the join.
func pushFilters(n node, on ...*expr) node {
	for _, e := range on {
		n = pushFilter(n, e)
	}
	return n
}

func pushFilter(n node, e *expr) node {
	switch j := n.(type) {
	case *join:
		inputs := slices.Clone(j.inputs)
		i := slices.IndexFunc(inputs, func(input node) bool { return e.over(outputOf(input)) })
		if i < 0 {
			return newJoin(inputs, append(slices.Clip(j.on), e))
		}
		inputs[i] = pushFilter(inputs[i], e)
		return newJoin(inputs, j.on)
	case *leftJoin:
		if e.over(outputOf(j.left)) {
			return newLeftJoin(pushFilter(j.left, e), j.right, j.on)
		}
	case *extend:
		// The rows that the clock lets in or shuts out are found fastest in their table.
		if len(e.clockTerms) > 0 && e.over(outputOf(j.input)) {
			return newExtend(pushFilter(j.input, e), j.own)
		}
	}
	return newFilter(n, e)
}

func (b *binder) semiJoin(left, right node, on conditions, anti bool) node {
	s := &subquery{opening: "EXISTS ", uncorrelated: newUncorrelated(right), on: on, outer: on.refs()}
	s.top = newFilter(s.uncorrelated, on...)
	test := b.subqueryValue("subquery", s, nil).expr().tree
	s.attach(left)
	if anti {
		test = sqlast.Operator("OPERATOR_NOT", test)
	}
	return newFilter(s, b.newExpr(test))
}

// conjuncts splits a condition at its ANDs.
func conjuncts(tree sqlast.Node) []sqlast.Node {
	if tree == nil {
		return nil
	}
	if tree.Type() != "CONJUNCTION_AND" {
		return []sqlast.Node{tree}
	}
	return slices.Concat(mapped(tree.List("children"), conjuncts)...)
}
