package incremental

import (
	"slices"

	"weir/internal/data/change"
	"weir/internal/sql/sqlast"
)

func isSubquery(n sqlast.Node) bool { return n.Class() == "SUBQUERY" }

func isWindow(n sqlast.Node) bool { return n.Class() == "WINDOW" }

func (b *binder) isAggregate(n sqlast.Node) bool {
	return n.Class() == "FUNCTION" && b.query.Functions[n.Function()].Aggregate || isGrouping(n)
}

func isGrouping(n sqlast.Node) bool { return n.Type() == "GROUPING_FUNCTION" }

// outermost returns the nodes that match and lie in no other that does. Of a
// subquery it sees only the value that IN tests, as the rest is another query's.
func outermost(trees []sqlast.Node, match func(sqlast.Node) bool) []sqlast.Node {
	var found []sqlast.Node
	for _, tree := range trees {
		switch {
		case tree == nil:
		case tree.Class() != "" && match(tree):
			found = append(found, tree)
		case isSubquery(tree):
			found = append(found, outermost([]sqlast.Node{tree.Child("child")}, match)...)
		default:
			found = append(found, outermost(tree.Children(), match)...)
		}
	}
	return found
}

func contains(tree sqlast.Node, match func(sqlast.Node) bool) bool {
	return len(outermost([]sqlast.Node{tree}, match)) > 0
}

// replace turns a tree into a reference to a column.
func replace(tree sqlast.Node, c *column) {
	alias := tree.Alias()
	tree.Become(c.expr().tree)
	tree["alias"] = alias
}

// extract makes a column of each call, and leaves a reference to it in the call's place.
func (s *block) extract(calls []sqlast.Node) columns {
	var own columns
	byShape := map[string]*column{}
	for _, call := range calls {
		s.subqueries(call, false)
		base := call.Shape()
		if byShape[base] == nil {
			byShape[base] = s.define(call.Function(), s.newExpr(call.Clone()))
			byShape[base].derived = true
			if isGrouping(call) {
				byShape[base].typ = change.BigInt
			}
			own = append(own, byShape[base])
		}
		replace(call, byShape[base])
	}
	return own
}

// aggregate groups the rows, if the query does, and makes the trees read the groups.
func (s *block) aggregate(trees []sqlast.Node, having bool) {
	calls := outermost(trees, s.isAggregate)
	if len(calls) == 0 && len(s.grouped) == 0 && s.query.Len("group_sets") == 0 && !having {
		return
	}
	for _, call := range calls {
		if refs := s.refs(call); len(refs) > 0 && s.outer.hasAll(refs) {
			panic(unsupported("has a subquery that aggregates the columns of the query around it"))
		}
	}
	shapes := mapped(s.grouped, sqlast.Node.Shape)
	groups := s.compute(s.grouped, mapped(shapes, s.nameOfShape))
	readGroups := func(trees []sqlast.Node) {
		// A constant needs no group to be read, and may stand where only a constant can.
		isGroup := func(n sqlast.Node) bool { return n.Class() != "CONSTANT" && slices.Contains(shapes, n.Shape()) }
		for _, tree := range outermost(trees, isGroup) {
			replace(tree, groups[slices.Index(shapes, tree.Shape())])
		}
	}
	readGroups(filtered(calls, isGrouping))
	s.refuseRelianceOnOrder(calls)
	values := s.extract(calls)
	grouped := newAggregate(s.top, columns{}.with(groups...), values)
	grouped.sets = s.groupingSets(groups)
	s.top = grouped
	readGroups(trees)
	for _, tree := range outermost(trees, func(n sqlast.Node) bool { return n.Class() == "COLUMN_REF" }) {
		if !outputOf(s.top).with(s.outer...).hasAll(s.refs(tree)) {
			panic(unsupported("reads a column that is not itself in its GROUP BY"))
		}
	}
}

// nameOfShape returns the name of the item of the select list that has a shape, if one has.
func (s *block) nameOfShape(shape string) string {
	if i := slices.IndexFunc(s.items, func(it item) bool { return it.tree.Shape() == shape }); i >= 0 {
		return s.items[i].name
	}
	return ""
}

// groupingSets returns those of the query, if it has several. Groups has a column for each expression of its GROUP BY.
func (s *block) groupingSets(groups columns) []columns {
	sets := s.query.GroupingSets()
	if len(sets) < 2 {
		return nil
	}
	// Which of these DuckDB takes an item of the select list for decides where that is NULL.
	if len(columns{}.with(groups...)) < len(groups) || slices.ContainsFunc(groups, func(c *column) bool { return c.def != nil && c.def.tree.Class() == "CONSTANT" }) {
		panic(unsupported("has a constant, or one column under two names, in its grouping sets"))
	}
	return mapped(sets, func(set []int) columns { return mapped(set, func(i int) *column { return groups[i] }) })
}

// refuseRelianceOnOrder refuses the calls that take their rows in the order in which a subquery or a list gives them.
func (s *block) refuseRelianceOnOrder(calls []sqlast.Node) {
	if !s.sorted || s.lenient {
		return
	}
	for _, call := range calls {
		ordered := call.Child("order_bys").Len("orders")+call.Len("orders")+call.Len("arg_orders") > 0
		if !ordered && (!slices.Contains(sums, call.Function()) && s.orderDependence(call) == anyValue || countsRows(call)) {
			panic(unsupported("may rely on the order of a subquery or a list for %s; give the function an ORDER BY of its own", call.Function()))
		}
	}
}

// windows computes the window functions in the trees, with a node for each way to partition.
func (s *block) windows(trees []sqlast.Node) {
	calls := outermost(trees, isWindow)
	s.refuseRelianceOnOrder(calls)
	keys := s.compute(slices.Concat(mapped(calls, func(call sqlast.Node) []sqlast.Node { return call.List("partitions") })...), nil)
	var partitions []columns
	var members [][]sqlast.Node
	for _, call := range calls {
		partition := columns{}.with(keys[:call.Len("partitions")]...)
		keys = keys[call.Len("partitions"):]
		call["partitions"] = sqlast.ListOf(mapped(partition, func(c *column) sqlast.Node { return c.expr().tree })...)
		i := slices.IndexFunc(partitions, func(other columns) bool { return len(other) == len(partition) && other.hasAll(partition) })
		if i < 0 {
			i, partitions, members = len(partitions), append(partitions, partition), append(members, nil)
		}
		members[i] = append(members[i], call)
	}
	for i, partition := range partitions {
		own := s.extract(members[i])
		s.top = newWindow(s.top, partition, own)
	}
}
