package lineage

import (
	"errors"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
)

// sort puts the nodes in dependency order. What writes open tables may lie on a
// cycle, as when it updates a table from a report on that table: what it reads
// there is left out of the graph. Any other cycle is an error.
func (g *Graph) sort() error {
	for _, object := range g.project.Objects() {
		if flow, ok := object.(*project.DataFlow); object.Kind() != project.KindProcedure && (!ok || !flow.Target.Open) {
			continue
		}
		n := g.Node(object.Head().Name)
		fed := walk([]*Node{n}, downwards)
		for _, from := range slices.Clone(n.From) {
			if fed[from] {
				n.From = slices.DeleteFunc(n.From, func(other *Node) bool { return other == from })
				from.To = slices.DeleteFunc(from.To, func(other *Node) bool { return other == n })
			}
		}
	}

	const onPath = -1
	var sorted, path []*Node
	var errs []error
	var visit func(*Node)
	visit = func(n *Node) {
		if n.rank == onPath {
			errs = append(errs, cycle(path[slices.Index(path, n):]))
		}
		if n.rank != 0 {
			return
		}
		n.rank, path = onPath, append(path, n)
		for _, from := range n.From {
			visit(from)
		}
		sorted, path = append(sorted, n), path[:len(path)-1]
		n.rank = len(sorted)
	}
	for _, n := range g.nodes {
		visit(n)
	}
	g.nodes = sorted
	return errors.Join(errs...)
}

// cycle returns the error for a cycle of nodes, each of which takes data from the next.
func cycle(nodes []*Node) error {
	names := []string{nodes[0].ID}
	place := ""
	for _, n := range slices.Backward(nodes) {
		names = append(names, n.ID)
		if n.Object != nil && n.Object.Kind() != project.KindTable {
			place = n.Object.Head().At.String()
		}
	}
	return fault.At(place, fault.Invalidf("there is a cycle: %s", strings.Join(names, " -> ")).
		Fix("a flow or view must not read what it writes, directly or indirectly"))
}

func upwards(n *Node) []*Node   { return n.From }
func downwards(n *Node) []*Node { return n.To }

// walk returns the nodes that lie one or more steps from the given ones.
func walk(start []*Node, step func(*Node) []*Node) map[*Node]bool {
	seen := map[*Node]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		for _, next := range step(queue[0]) {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return seen
}

func inOrder(set map[*Node]bool) []*Node {
	nodes := make([]*Node, 0, len(set))
	for n := range set {
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return a.rank - b.rank })
	return nodes
}

// Downstream returns all that takes data from the nodes, in dependency order.
func Downstream(nodes ...*Node) []*Node { return inOrder(walk(nodes, downwards)) }

// WithUpstream returns the nodes and all that they take data from, in dependency order.
func WithUpstream(nodes ...*Node) []*Node {
	all := walk(nodes, upwards)
	for _, n := range nodes {
		all[n] = true
	}
	return inOrder(all)
}

// Lineage returns all that a node's data comes from and goes to.
func (n *Node) Lineage() api.Lineage {
	up, down := walk([]*Node{n}, upwards), walk([]*Node{n}, downwards)
	for from := range up {
		// A replication flow's other tables have no part in this one.
		if from.copy != nil && from.copy != n && !up[from.copy] && !down[from.copy] {
			delete(up, from)
		}
	}
	lineage := api.Lineage{Node: n.Node, Upstream: []api.Node{}, Downstream: []api.Node{}, Edges: []api.Edge{}}
	link := func(to *Node, among map[*Node]bool) {
		for _, from := range to.From {
			if among[from] || from == n {
				lineage.Edges = append(lineage.Edges, api.Edge{From: from.ID, To: to.ID})
			}
		}
	}
	for _, other := range inOrder(up) {
		lineage.Upstream = append(lineage.Upstream, other.Node)
		link(other, up)
	}
	link(n, up)
	for _, other := range inOrder(down) {
		lineage.Downstream = append(lineage.Downstream, other.Node)
		link(other, down)
	}
	return lineage
}
