package incremental

import (
	"cmp"
	"slices"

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
	// sorted is set if its FROM clause has added to the binder's sorts.
	sorted bool

	// The rest is for a subquery that reads the columns of env.outer: which
	// ones, and the uncorrelated part and the conditions of the subquery node.
	outer        columns
	uncorrelated *uncorrelated
	on           conditions
	// madeFromOuter is set if its FROM clause is a table function of those columns.
	madeFromOuter bool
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
	s, sorts, ref := &block{binder: b, query: query, env: around}, b.sorts, query.Child("from_table")
	if ref.Type() == "TABLE_FUNCTION" && around.outer != nil {
		s.from = s.tableFunction(ref)
	} else {
		s.from = b.from(ref, around.ctes)
	}
	s.top, s.sorted = s.from.node, b.sorts > sorts
	return s
}

func (s *block) bind() table {
	s.selectList()
	where := s.resolve(s.query.Child("where_clause"))
	s.groupBy()
	having := s.resolveAs(s.query.Child("having"), names{having: true})
	qualify := s.resolve(s.query.Child("qualify"))
	pick := s.picking()
	list := append(mapped(s.items, func(it item) sqlast.Node { return it.tree }), pick.keys()...)
	s.checkUnnests(list, where, having, qualify, pick.numbered)

	s.where(where)
	s.aggregate(slices.Concat(list, []sqlast.Node{qualify, pick.numbered, having}), having != nil)
	s.filter(having)
	s.windows(append(slices.Clip(list), qualify))
	s.filter(qualify)
	if pick.numbered != nil {
		s.windows([]sqlast.Node{pick.numbered})
		s.filter(pick.numbered)
	}
	s.unnest(list)
	computed := s.compute(list, mapped(s.items, func(it item) string { return it.name }))
	result := table{fields: make(fields, len(s.items))}
	for i, it := range s.items {
		result.fields[i] = field{name: it.name, column: computed[i]}
	}
	if distinct := modifier(s.query, "DISTINCT_MODIFIER"); distinct != nil && distinct.Len("distinct_on_targets") == 0 {
		s.top = newAggregate(s.top, columns{}.with(result.fields.columns()...), nil)
	}
	result.node = pick.limit(s.top, computed[len(s.items):])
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
	if i, ok := position(tree, len(s.items)); ok {
		return s.items[i].tree.Clone()
	}
	path := tree.Path()
	if !aliasFirst || tree.Class() != "COLUMN_REF" || len(path) != 1 {
		return s.resolve(tree)
	}
	found := s.alias(path[0])
	if found == nil {
		found = s.resolve(tree)
	}
	if slices.ContainsFunc(s.items, func(it item) bool { return sqlast.SameName(it.name, path[0]) && it.tree.Shape() != found.Shape() }) {
		panic(unsupported("is ordered by %s, which names two things", path[0]))
	}
	return found
}

// where applies the WHERE clause. In a subquery, the conditions that read the outer query go above the uncorrelated part.
func (s *block) where(tree sqlast.Node) {
	var nested []sqlast.Node
	for _, one := range conjuncts(tree) {
		switch {
		case contains(one, isSubquery):
			nested = append(nested, one)
		case s.refs(one).hasAny(s.outer) || s.madeFromOuter:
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
