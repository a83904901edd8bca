package incremental

import (
	"cmp"
	"slices"
	"strconv"

	"weir/internal/sql/sqlast"
)

// block is one SELECT while it is being bound. Its clauses are first resolved
// to trees over the columns of its FROM clause. Then the nodes are stacked in
// SQL's order, and each takes its part out of the trees and leaves a column.
type block struct {
	*binder
	query sqlast.Node
	env   env
	from  table
	items []item
	// top is the node that the clauses so far have made.
	top node
	// grouped are the expressions of GROUP BY.
	grouped []sqlast.Node

	// The rest is for a subquery that reads the columns of env.outer: which
	// ones, and the uncorrelated part and the conditions of the subquery node.
	outer        columns
	uncorrelated *uncorrelated
	on           conditions
}

// item is an entry of the select list. Its tree is nil until it is resolved.
type item struct {
	name    string
	aliased bool
	tree    sqlast.Node
}

func (b *binder) newBlock(query sqlast.Node, around env) *block {
	b.blocks++
	if b.blocks > maxBlocks {
		panic(unsupported("is too large to analyze"))
	}
	around.ctes = around.with(query)
	s := &block{binder: b, query: query, env: around, from: b.from(query.Child("from_table"), around.ctes)}
	s.top = s.from.node
	return s
}

func (s *block) bind() table {
	s.selectList()
	where := s.resolve(s.query.Child("where_clause"))
	s.groupBy()
	having := s.resolveAs(s.query.Child("having"), names{having: true})
	qualify := s.resolve(s.query.Child("qualify"))
	pick := s.rowNumberFilter()
	list := mapped(s.items, func(it item) sqlast.Node { return it.tree })
	later := slices.Concat(list, []sqlast.Node{qualify, pick})

	s.where(where)
	s.aggregate(append(later, having), having != nil)
	s.filter(having)
	s.windows(append(slices.Clip(list), qualify))
	s.filter(qualify)
	if pick != nil {
		s.windows([]sqlast.Node{pick})
		s.filter(pick)
	}
	result := table{fields: make(fields, len(list))}
	for i, c := range s.compute(list, mapped(s.items, func(it item) string { return it.name })) {
		result.fields[i] = field{name: s.items[i].name, column: c}
	}
	if distinct := modifier(s.query, "DISTINCT_MODIFIER"); distinct != nil && distinct.Len("distinct_on_targets") == 0 {
		s.top = newAggregate(s.top, columns{}.with(result.fields.columns()...), nil)
	}
	result.node = s.top
	return result
}

func (s *block) selectList() {
	var unresolved []sqlast.Node
	for _, tree := range s.query.List("select_list") {
		if tree.Class() == "STAR" {
			for _, expanded := range s.star(tree) {
				s.items, unresolved = append(s.items, item{name: expanded.name}), append(unresolved, expanded.tree)
			}
			continue
		}
		it := item{name: tree.Alias(), aliased: tree.Alias() != ""}
		if path := tree.Path(); !it.aliased && tree.Class() == "COLUMN_REF" {
			it.name = path[len(path)-1]
		}
		s.items, unresolved = append(s.items, it), append(unresolved, tree)
	}
	for i, tree := range unresolved {
		s.items[i].tree = s.resolve(tree)
		delete(s.items[i].tree, "alias")
	}
}

func (s *block) groupBy() {
	if s.query.Len("group_sets") > 1 {
		panic(unsupported("uses ROLLUP, CUBE or GROUPING SETS"))
	}
	for _, tree := range s.query.List("group_expressions") {
		s.grouped = append(s.grouped, s.resolveKey(tree, false))
	}
	if s.query.Text("aggregate_handling") != "FORCE_AGGREGATES" {
		return
	}
	for _, it := range s.items {
		switch {
		case contains(it.tree, isSubquery) || contains(it.tree, isWindow):
			panic(unsupported("has a subquery or a window beside GROUP BY ALL"))
		case !contains(it.tree, s.isAggregate) && len(s.refs(it.tree)) > 0:
			s.grouped = append(s.grouped, it.tree.Clone())
		}
	}
	if len(s.grouped) == 0 {
		panic(unsupported("has GROUP BY ALL with no column to group by"))
	}
}

// resolveKey resolves an entry of GROUP BY, ORDER BY or DISTINCT ON, which may be a position in the select list.
func (s *block) resolveKey(tree sqlast.Node, aliasFirst bool) sqlast.Node {
	if literal := tree.Child("literal"); literal.Text("kind") == "INTEGER" {
		position, err := strconv.Atoi(literal.Text("text"))
		if err != nil || position < 1 || position > len(s.items) {
			panic(unsupported("has %s in place of a column", literal.Text("text")))
		}
		return s.items[position-1].tree.Clone()
	}
	if path := tree.Path(); aliasFirst && tree.Class() == "COLUMN_REF" && len(path) == 1 {
		if found := s.alias(path[0]); found != nil {
			return found
		}
	}
	return s.resolve(tree)
}

// rowNumberFilter returns DISTINCT ON, or the LIMIT of a subquery, as a condition on a row number.
func (s *block) rowNumberFilter() sqlast.Node {
	distinct, limit := modifier(s.query, "DISTINCT_MODIFIER"), modifier(s.query, "LIMIT_MODIFIER")
	comparison, count := "COMPARE_EQUAL", sqlast.Literal("INTEGER", "1")
	if s.env.outer != nil && distinct == nil && limit.Child("limit").Child("literal").Text("kind") == "INTEGER" &&
		limit.Child("offset") == nil && limit.Text("limit_type") == "ROW_COUNT" {
		comparison, count = "COMPARE_LESSTHANOREQUALTO", limit.Child("limit").Clone()
	} else {
		s.refuseLimit(s.query)
		if distinct.Len("distinct_on_targets") == 0 {
			return nil
		}
	}
	partition := mapped(distinct.List("distinct_on_targets"), func(tree sqlast.Node) sqlast.Node { return s.resolveKey(tree, true) })
	order := mapped(modifier(s.query, "ORDER_MODIFIER").Clone().List("orders"), func(entry sqlast.Node) sqlast.Node {
		entry["expression"] = s.resolveKey(entry.Child("expression"), true)
		return entry
	})
	if slices.ContainsFunc(slices.Concat(partition, order), func(tree sqlast.Node) bool { return contains(tree, isWindow) }) {
		panic(unsupported("picks rows in the order of a window function"))
	}
	return sqlast.Compare(comparison, sqlast.RowNumber(partition, order), count)
}

// where applies the WHERE clause. In a subquery, the conditions that read the outer query go above the uncorrelated part.
func (s *block) where(tree sqlast.Node) {
	var nested []sqlast.Node
	for _, one := range conjuncts(tree) {
		switch {
		case contains(one, isSubquery):
			nested = append(nested, one)
		case s.refs(one).hasAny(s.outer):
			s.on = append(s.on, s.newExpr(one))
		default:
			s.top = pushFilters(s.top, s.newExpr(one))
		}
	}
	for _, one := range nested {
		s.filter(one)
	}
	if len(s.outer) > 0 {
		s.uncorrelated = newUncorrelated(s.top)
		s.top = newFilter(s.uncorrelated, s.on...)
	}
}

func (s *block) filter(tree sqlast.Node) {
	for _, one := range conjuncts(tree) {
		s.subqueries(one, true)
		s.top = newFilter(s.top, s.newExpr(one))
	}
}

// compute returns a column for each tree.
func (s *block) compute(trees []sqlast.Node, labels []string) columns {
	var own columns
	result := make(columns, len(trees))
	byShape := map[string]*column{}
	for i, tree := range trees {
		s.subqueries(tree, false)
		if c := s.bare(tree); outputOf(s.top).has(c) {
			result[i] = c
			continue
		}
		base, label := tree.Shape(), ""
		if i < len(labels) {
			label = labels[i]
		}
		if byShape[base] == nil {
			byShape[base] = s.define(cmp.Or(label, "value"), s.newExpr(tree.Clone()))
			own = append(own, byShape[base])
		}
		result[i] = byShape[base]
	}
	s.top = newExtend(s.top, own)
	return result
}
