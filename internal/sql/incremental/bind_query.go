package incremental

import (
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// inner binds a query that stands within another.
func (b *binder) inner(query sqlast.Node, around env) table {
	if isSorted(query) {
		b.sorts++
	}
	return b.bindOrOpaque(query, around, false)
}

func isSorted(query sqlast.Node) bool {
	onlyPicks := modifier(query, "DISTINCT_MODIFIER").Len("distinct_on_targets") > 0 && modifier(query, "LIMIT_MODIFIER") == nil
	return modifier(query, "ORDER_MODIFIER") != nil && !onlyPicks
}

func (b *binder) bind(query sqlast.Node, around env) table {
	if b.volatile && !b.lenient {
		if what := b.query.Functions.FindUnpredictable(query); what != "" {
			panic(bailout{UsesVolatile(what)})
		}
	}
	if query.Type() == "SELECT_NODE" {
		return b.newBlock(query, around).bind()
	}
	if query.Type() != "SET_OPERATION_NODE" {
		panic(unsupported("is recursive"))
	}
	around = env{ctes: around.with(query)}
	return b.limitSet(query, b.setOperation(query, mapped(query.List("children"), func(child sqlast.Node) table { return b.inner(child, around) })))
}

// with returns the CTEs that the body of a query sees.
func (e env) with(query sqlast.Node) *cte {
	ctes := e.ctes
	for i, one := range query.CTEs() {
		ctes = &cte{CTE: one, entry: query.Child("cte_map").List("map")[i], before: ctes}
	}
	return ctes
}

func modifier(query sqlast.Node, kind string) sqlast.Node {
	for _, m := range query.List("modifiers") {
		if m.Type() == kind {
			return m
		}
	}
	return nil
}

func (b *binder) setOperation(query sqlast.Node, branches []table) table {
	operator, byName := strings.CutSuffix(query.Text("setop_type"), "_BY_NAME")
	s := &setOperation{operator: operator}
	if query.Bool("setop_all") || operator == "UNION" {
		s.operator += " ALL"
	}
	if byName {
		b.alignByName(branches)
	}
	if slices.ContainsFunc(branches, func(t table) bool { return len(t.fields) != len(branches[0].fields) }) {
		panic(unsupported("has columns that weir can't trace"))
	}
	result := table{node: s}
	casts := make([]columns, len(branches))
	for i, f := range branches[0].fields {
		c := b.unionColumn(f.name, mapped(branches, func(t table) *column { return t.fields[i].column }), casts)
		s.output = append(s.output, c)
		result.fields = append(result.fields, field{name: f.name, column: c})
	}
	for i, branch := range branches {
		s.inputs = append(s.inputs, newExtend(branch.node, casts[i]))
	}
	if operator != "UNION" {
		s.tested = s.output
	} else if !query.Bool("setop_all") {
		result.node = newAggregate(s, s.output, nil)
	}
	return result
}

// unionColumn returns the column that a set operation makes of one from each branch.
// It adds to casts what each branch must compute to give it the common type.
func (b *binder) unionColumn(name string, parts columns, casts []columns) *column {
	c := b.newColumn(name)
	c.typ, c.role = b.typeOf(parts[0]), grouping
	if slices.ContainsFunc(parts, func(part *column) bool { return b.typeOf(part) != c.typ }) {
		c.typ = b.describe(unionAll(mapped(parts, func(part *column) string { return "SELECT " + b.null(part) })...))[0].Type
	}
	for i, part := range parts {
		c.derived, c.role = c.derived || part.derived, min(c.role, part.role)
		if b.typeOf(part) != c.typ {
			part = b.define(name, &expr{sql: "CAST(" + part.sql() + " AS " + string(c.typ) + ")", refs: columns{part}})
			part.typ = c.typ
			casts[i] = append(casts[i], part)
		}
		c.from = append(c.from, part)
	}
	return c
}

// alignByName gives every branch the same columns in the same order, with NULL for those that it lacks.
func (b *binder) alignByName(branches []table) {
	var all fields
	for _, branch := range branches {
		for _, f := range branch.fields {
			if f.name == "" {
				panic(unsupported("has a column without a name in a UNION BY NAME"))
			}
			if all.only(f.name) == nil {
				all = append(all, f)
			}
		}
	}
	for i, branch := range branches {
		aligned := slices.Clone(all)
		var nulls columns
		for j, f := range all {
			aligned[j].column = branch.fields.only(f.name)
			if aligned[j].column == nil {
				aligned[j].column = b.define(f.name, b.newExpr(sqlast.Literal("NULL_LITERAL", "")))
				nulls = append(nulls, aligned[j].column)
			}
		}
		branches[i] = table{node: newExtend(branch.node, nulls), fields: aligned}
	}
}
