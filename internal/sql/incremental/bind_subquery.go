package incremental

import (
	"slices"

	"weir/internal/data/change"
	"weir/internal/sql/sqlast"
)

var comparisons = map[string]string{
	"COMPARE_EQUAL": "=", "COMPARE_NOTEQUAL": "<>",
	"COMPARE_LESSTHAN": "<", "COMPARE_LESSTHANOREQUALTO": "<=",
	"COMPARE_GREATERTHAN": ">", "COMPARE_GREATERTHANOREQUALTO": ">=",
}

// subqueries adds a node for each subquery in a tree, and leaves its value in its place.
// Filters says that the tree is a condition, for which NULL is as good as false.
func (s *block) subqueries(tree sqlast.Node, filters bool) {
	filters = filters && isSubquery(tree)
	for _, found := range outermost([]sqlast.Node{tree}, isSubquery) {
		if s.uncorrelated != nil || s.refs(found.Child("child")).hasAny(s.outer) {
			panic(unsupported("has a subquery within the part of another that depends on the outer row"))
		}
		s.subqueries(found.Child("child"), false)
		replace(found, s.subquery(found, filters))
	}
}

func (s *block) subquery(tree sqlast.Node, filters bool) *column {
	sub := s.bindSubquery(tree.Query())
	if !outputOf(s.top).hasAll(sub.outer) {
		panic(unsupported("has a subquery that reads a column which is not itself in the GROUP BY"))
	}
	correlated := len(sub.outer) > 0
	switch kind, operator := tree.Text("subquery_type"), comparisons[tree.Text("comparison_type")]; {
	case kind == "SCALAR":
	case kind == "EXISTS":
		sub.opening, sub.results = "EXISTS ", nil
	case kind == "ANY" && operator != "":
		sub.opening, sub.test = operator+" ANY ", s.newExpr(tree.Child("child").Clone())
		sub.outer = sub.outer.with(sub.test.refs...)
		if !correlated && operator == equal {
			s.linkIn(sub, filters)
		}
	default:
		panic(unsupported("has a kind of subquery that weir doesn't follow"))
	}
	value := s.subqueryValue("subquery", sub, sub.results)
	sub.attach(s.top)
	s.top = sub
	return value
}

// linkIn notes that "x IN (SELECT y ...)" depends on the rows in which y is x.
func (s *block) linkIn(sub *subquery, filters bool) {
	tested := []sqlast.Node{sub.test.tree}
	if len(sub.results) > 1 {
		tested = sub.test.tree.Arguments()
		if sub.test.tree.Function() != "row" || len(tested) != len(sub.results) || !filters {
			return
		}
	}
	for i, test := range tested {
		sub.on = append(sub.on, s.newExpr(sqlast.Compare("COMPARE_EQUAL", test, sub.results[i].expr().tree)))
	}
	sub.nullMatters = !filters
}

// bindSubquery binds the query of an expression.
func (s *block) bindSubquery(query sqlast.Node) (sub *subquery) {
	around := env{ctes: s.env.ctes}
	if query.Type() != "SELECT_NODE" {
		return newSubquery(&block{}, s.bindOrOpaque(query, around, false))
	}
	refused := s.try(func() {
		inner := s.newBlock(query, env{ctes: around.ctes, outer: s})
		sub = newSubquery(inner, inner.bind())
	})
	if refused != nil {
		return newSubquery(&block{}, s.opaque(query, around, refused, false))
	}
	return sub
}

// newSubquery returns a subquery node, still without its input, for the result of a block.
func newSubquery(inner *block, result table) *subquery {
	sub := &subquery{top: result.node, results: result.fields.columns(), outer: inner.outer, uncorrelated: inner.uncorrelated, on: inner.on}
	if sub.uncorrelated == nil {
		sub.uncorrelated = newUncorrelated(sub.top)
		sub.top = sub.uncorrelated
	}
	return sub
}

// subqueryValue adds a column to those that a subquery gives, which is made of some of its results.
func (b *binder) subqueryValue(label string, sub *subquery, results columns) *column {
	value := b.newColumn(label)
	value.derived, value.from = true, slices.Concat(results, sub.outer)
	if sub.opening != "" {
		value.typ = change.Boolean
	}
	sub.values = append(sub.values, value)
	return value
}

// attach puts a subquery above its input.
func (s *subquery) attach(input node) {
	s.input, s.outer = input, s.outer.within(outputOf(input))
	s.relation = above(input, s.values...)
	s.inputs = append(s.inputs, s.top)
}
