package incremental

import (
	"slices"

	"weir/internal/sql/sqlast"
)

func isSubquery(n sqlast.Node) bool { return n.Class() == "SUBQUERY" }

func isWindow(n sqlast.Node) bool { return n.Class() == "WINDOW" }

func (b *binder) isAggregate(n sqlast.Node) bool {
	return n.Class() == "FUNCTION" && b.query.Functions[n.Function()].Aggregate
}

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
	groups := s.compute(s.grouped, nil)
	values := s.extract(calls)
	s.top = newAggregate(s.top, columns{}.with(groups...), values)

	// A constant needs no group to be read, and may stand where only a constant can.
	isGroup := func(n sqlast.Node) bool { return n.Class() != "CONSTANT" && slices.Contains(shapes, n.Shape()) }
	for _, tree := range outermost(trees, isGroup) {
		replace(tree, groups[slices.Index(shapes, tree.Shape())])
	}
	for _, tree := range outermost(trees, func(n sqlast.Node) bool { return n.Class() == "COLUMN_REF" }) {
		if !outputOf(s.top).with(s.outer...).hasAll(s.refs(tree)) {
			panic(unsupported("reads a column that is not itself in its GROUP BY"))
		}
	}
}

// windows computes the window functions in the trees, with a node for each way to partition.
func (s *block) windows(trees []sqlast.Node) {
	calls := outermost(trees, isWindow)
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
