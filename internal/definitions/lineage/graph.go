// Package lineage is the graph of what reads and writes what in a project. It
// finds cycles, and turns selections such as +NAME into runs in dependency order.
package lineage

import (
	"errors"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// Links is how one object touches tables and views.
type Links struct {
	// Reads are those that its SQL names itself, not those behind a view.
	Reads []Reference
	// Writes are its tables beside project.Targets.
	Writes []ident.Name
	// Sources and Targets are the tables of other systems that it reads and writes, unless it is a replication flow.
	Sources, Targets []ident.Name
}

// Reference is a name in SQL. It may be a generated one, such as T_Delta.
type Reference struct {
	ident.Name
	At project.Pos
}

// Stored is a table that exists already.
type Stored struct {
	Name ident.Name
	// Owner is the flow that wrote it, if any.
	Owner ident.Name
}

// Node is an object, a table or a source's table.
type Node struct {
	api.Node
	// Object is nil for a table that the files don't declare.
	Object project.Object
	// From are the nodes that it takes data from, and To those that take its data.
	From, To []*Node

	// copy is the local table of a source's table.
	copy *Node
	rank int
}

// The kinds of node that are no project.Kind.
const (
	Source = "source"
	// Target is a table in another system that a flow writes.
	Target = "target"
	// Unknown is a name that SQL reads and nothing provides.
	Unknown = "unknown"
)

// Graph is never changed once built.
type Graph struct {
	project *project.Project
	byName  map[ident.Name]*Node
	// nodes are in dependency order.
	nodes    []*Node
	dangling []Reference
	unshared []error
}

// Build returns a project's graph, or names a cycle.
func Build(p *project.Project, links map[project.Object]Links, stored []Stored) (*Graph, error) {
	g := &Graph{project: p, byName: map[ident.Name]*Node{}}
	for _, o := range p.Objects() {
		g.node(o.Head().Name, string(o.Kind())).Object = o
	}
	for _, o := range p.Objects() {
		for _, table := range slices.Concat(project.Targets(o), links[o].Writes) {
			g.writes(o, table)
		}
		for _, table := range links[o].Sources {
			g.source(table, o.Head().Name)
		}
		for _, table := range links[o].Targets {
			connect(g.Node(o.Head().Name), g.node(table, Target))
		}
	}
	for _, flow := range p.ReplicationFlows {
		for _, object := range flow.Objects {
			if !object.IsPattern() {
				g.copies(flow, object)
			}
		}
	}
	for _, table := range stored {
		g.node(table.Name, string(project.KindTable))
		if flow, ok := p.Object(table.Owner).(*project.ReplicationFlow); ok {
			g.matchPatterns(table.Name, flow)
		}
	}
	for _, o := range p.Objects() {
		for _, reference := range links[o].Reads {
			connect(g.read(reference, o.Head().Name.Space), g.Node(o.Head().Name))
		}
	}
	if err := g.sort(); err != nil {
		return g, err
	}
	return g, g.checkEvents()
}

// read is resolve for an object in some space, and notes a name that is not shared with that.
func (g *Graph) read(reference Reference, space string) *Node {
	n := g.resolve(reference)
	if n.Kind != Unknown && !g.project.Readable(n.Name, space) {
		g.unshared = append(g.unshared, fault.At(reference.At.String(), project.Unshared(n.Name, space)))
	}
	return n
}

// Node returns the node of a name, or nil.
func (g *Graph) Node(name ident.Name) *Node { return g.byName[name.Key()] }

// Nodes returns all nodes, each after those that it takes data from.
func (g *Graph) Nodes() []*Node { return g.nodes }

func (g *Graph) node(name ident.Name, kind string) *Node {
	n := g.Node(name)
	if n == nil {
		n = &Node{Node: api.Node{ID: name.String(), Name: name, Kind: kind}}
		g.byName[name.Key()], g.nodes = n, append(g.nodes, n)
	}
	return n
}

func connect(from, to *Node) {
	if !slices.Contains(to.From, from) {
		from.To, to.From = append(from.To, to), append(to.From, from)
	}
}

func (g *Graph) writes(o project.Object, table ident.Name) {
	// A persisted view is its own table.
	if writer, written := g.Node(o.Head().Name), g.node(table, string(project.KindTable)); writer != written {
		connect(writer, written)
	}
}

func (g *Graph) copies(flow *project.ReplicationFlow, object project.ReplicationObject) {
	if object.Target.Outside() {
		g.node(object.Target, Target)
	}
	g.writes(flow, object.Target)
	if flow.Source.Connection == "" {
		return
	}
	g.source(ident.Outside(flow.Source.Connection, object.Container, object.Name), flow.Name).copy = g.Node(object.Target)
}

// source adds a table of another system that an object reads.
func (g *Graph) source(table, reader ident.Name) *Node {
	source := &Node{Node: api.Node{ID: table.String(), Name: ident.Name{Name: table.String()}, Kind: Source}}
	g.nodes = append(g.nodes, source)
	connect(source, g.Node(reader))
	return source
}

// matchPatterns gives a table that nothing writes to the first of the flows whose patterns would bring it.
func (g *Graph) matchPatterns(table ident.Name, flows ...*project.ReplicationFlow) {
	if n := g.Node(table); n != nil && len(n.From) > 0 {
		return
	}
	for _, flow := range flows {
		prefix := len(flow.Target.Prefix)
		for _, pattern := range flow.Objects {
			if !pattern.IsPattern() || len(table.Name) <= prefix {
				continue
			}
			for _, object := range flow.Expand(pattern, []string{table.Name[prefix:]}) {
				if object.Target.Is(table) {
					g.copies(flow, object)
					return
				}
			}
		}
	}
}

// resolve returns the node behind a name in SQL.
func (g *Graph) resolve(reference Reference) *Node {
	name := reference.Name
	if g.Node(name) == nil {
		name, _ = project.CutSuffix(name)
	}
	if n := g.Node(name); n == nil || isFlowTarget(n.Object) {
		g.matchPatterns(name, g.project.ReplicationFlows...)
	}
	n := g.node(name, Unknown)
	if n.Kind == Unknown {
		g.dangling = append(g.dangling, reference)
	}
	return n
}

func isFlowTarget(o project.Object) bool {
	table, ok := o.(*project.Table)
	return ok && !table.Open
}

// Dangling returns an error for each name that SQL reads and nothing provides, or that is another space's and not shared.
func (g *Graph) Dangling() error {
	errs := slices.Clone(g.unshared)
	for _, reference := range g.dangling {
		remedy := fault.Hint{Text: "add it to a flow, or declare it under tables:"}
		if near := g.nearest(reference.Name.Name, isRelation); near != nil {
			remedy = fault.DidYouMean(near.ID)
		}
		errs = append(errs, fault.At(reference.At.String(),
			fault.Invalidf("there is no table or view %s", reference.Name).Fix("%s", remedy)))
	}
	return errors.Join(errs...)
}

func isRelation(n *Node) bool {
	return n.Kind == string(project.KindTable) || n.Kind == string(project.KindView) || n.Kind == string(project.KindRemoteTable)
}

// nearest returns the node, in any space, that a bare name most likely misspells, or nil.
func (g *Graph) nearest(name string, among func(*Node) bool) *Node {
	var nodes []*Node
	var names []string
	for _, n := range g.nodes {
		if among(n) {
			nodes, names = append(nodes, n), append(names, n.Name.Name)
		}
	}
	if best, ok := ident.Nearest(name, names); ok {
		return nodes[slices.Index(names, best)]
	}
	return nil
}
