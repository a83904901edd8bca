package lineage

import (
	"maps"
	"slices"
	"strings"

	"weir/internal/fault"
	"weir/internal/project"
)

// Find returns the object or table that a user means by NAME or SPACE.NAME.
func (g *Graph) Find(text string) (*Node, error) {
	var found []*Node
	for _, n := range g.nodes {
		if isLocal(n) && n.Name.Is(project.ParseName(text, n.Space)) {
			found = append(found, n)
		}
	}
	// A table is often sent to another system under its own name.
	if inSpaces := slices.DeleteFunc(slices.Clone(found), func(n *Node) bool { return n.Kind == Target }); len(inSpaces) > 0 {
		found = inSpaces
	}
	switch len(found) {
	case 0:
		remedy := fault.Hint{Text: "`weir status` lists what there is"}
		if near := g.nearest(project.ParseName(text, "").Name, isLocal); near != nil {
			remedy = fault.DidYouMean(near.ID)
		}
		return nil, fault.Invalidf("there is no object or table %s", text).Fix("%s", remedy)
	case 1:
		return found[0], nil
	}
	return nil, fault.Invalidf("%s is in more than one space", text).Fix("write %s or %s", found[0].ID, found[1].ID)
}

func isLocal(n *Node) bool { return n.Kind != Source && n.Kind != Unknown }

func runs(n *Node) bool {
	_, ok := project.AsRunnable(n.Object)
	return ok
}

// Step is one run of a selection.
type Step struct {
	Object project.Object
	// After are the nearest of the selected objects that it takes data from.
	After []project.Object
}

// Select returns the runs of a selection, in dependency order. A selection is a
// name or a pattern with *. A + in front adds all that is upstream, and one
// behind all that is downstream.
func (g *Graph) Select(selection string) ([]Step, error) {
	chosen, err := g.choose(selection, withoutChains)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(chosen, func(n *Node, _ bool) bool { return !runs(n) })
	if len(chosen) == 0 {
		return nil, fault.Invalidf("%s selects nothing that can run", selection).Fix("`weir status` lists what there is")
	}
	return steps(chosen), nil
}

// Covered returns all that a selection names, also chains, and views and tables that don't run.
func (g *Graph) Covered(selection string) ([]*Node, error) {
	chosen, err := g.choose(selection, slices.Clone)
	if err == nil && len(chosen) == 0 {
		err = fault.Invalidf("%s selects nothing", selection).Fix("`weir status` lists what there is")
	}
	return inOrder(chosen), err
}

// choose narrows the matches of a selection, and adds what is upstream and downstream of them.
func (g *Graph) choose(selection string, narrow func([]*Node) []*Node) (map[*Node]bool, error) {
	text, up := strings.CutPrefix(selection, "+")
	text, down := strings.CutSuffix(text, "+")
	if text == "" || strings.Contains(text, "+") {
		return nil, fault.Invalidf("%s is not a selection", selection).Fix("write +NAME, NAME+, +NAME+ or a pattern such as TF_*")
	}
	start, err := g.match(text)
	if err != nil {
		return nil, err
	}
	start = narrow(start)
	chosen := map[*Node]bool{}
	for _, n := range start {
		chosen[n] = true
	}
	if up {
		maps.Copy(chosen, walk(start, upwards))
	}
	if down {
		maps.Copy(chosen, walk(start, downwards))
	}
	return chosen, nil
}

func (g *Graph) match(text string) ([]*Node, error) {
	if !strings.Contains(text, "*") {
		n, err := g.Find(text)
		return []*Node{n}, err
	}
	pattern := project.ParseName(text, "*")
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *Node) bool {
		return !isLocal(n) || !project.Match(pattern.Space, n.Space) || !project.Match(pattern.Name, n.Name.Name)
	}), nil
}

// withoutChains leaves chains out unless only they fit, or * would run their flows twice.
func withoutChains(nodes []*Node) []*Node {
	if others := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n.Kind == string(project.KindChain) }); len(others) > 0 {
		return others
	}
	return nodes
}

func steps(chosen map[*Node]bool) []Step {
	var list []Step
	for _, n := range inOrder(chosen) {
		above := walk([]*Node{n}, func(at *Node) []*Node {
			if at != n && chosen[at] {
				return nil
			}
			return at.From
		})
		step := Step{Object: n.Object}
		for _, from := range slices.DeleteFunc(inOrder(above), func(from *Node) bool { return !chosen[from] }) {
			step.After = append(step.After, from.Object)
		}
		list = append(list, step)
	}
	return list
}
