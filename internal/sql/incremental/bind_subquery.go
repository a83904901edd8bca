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
	sub := &subquery{}
	var result table
	var reads columns
	if query := tree.Query(); query.Type() == "SELECT_NODE" {
		inner := s.newBlock(query, env{ctes: s.env.ctes, outer: s})
		result = inner.bind()
		reads, sub.uncorrelated, sub.on = inner.outer, inner.uncorrelated, inner.on
	} else {
		result = s.binder.bind(query, env{ctes: s.env.ctes})
	}
	if !outputOf(s.top).hasAll(reads) {
		panic(unsupported("has a subquery that reads a column which is not itself in the GROUP BY"))
	}
	sub.top, sub.results = result.node, result.fields.columns()
	correlated := sub.uncorrelated != nil
	if !correlated {
		sub.uncorrelated = newUncorrelated(sub.top)
		sub.top = sub.uncorrelated
	}
	switch kind, operator := tree.Text("subquery_type"), comparisons[tree.Text("comparison_type")]; {
	case kind == "SCALAR":
	case kind == "EXISTS":
		sub.opening, sub.results = "EXISTS ", nil
	case kind == "ANY" && operator != "":
		sub.opening, sub.test = operator+" ANY ", s.newExpr(tree.Child("child").Clone())
		reads = reads.with(sub.test.refs...)
		if !correlated && operator == equal {
			s.linkIn(sub, filters)
		}
	default:
		panic(unsupported("has a kind of subquery that weir doesn't follow"))
	}
	value := s.attach(sub, s.top, reads)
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

// attach puts a subquery above its input, of which it reads some columns, and returns its value.
func (b *binder) attach(sub *subquery, input node, reads columns) *column {
	sub.input, sub.outer = input, reads.within(outputOf(input))
	sub.value = b.newColumn("subquery")
	sub.value.derived, sub.value.from = true, slices.Concat(sub.results, sub.outer)
	if sub.opening != "" {
		sub.value.typ = change.Boolean
	}
	sub.relation = above(input, sub.value)
	sub.inputs = append(sub.inputs, sub.top)
	return sub.value
}
