package lineage

import (
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// event is a change of a node's rows, or the end of a run of it.
type event struct {
	node *Node
	run  bool
}

// events knows what each event leads to, with nobody at the keyboard.
type events struct {
	*Graph
	// starts has the runs that schedules start.
	starts map[event][]event
	// live are the flows that follow the tables which they read.
	live map[*Node]bool
}

// checkEvents notes the unknown tables that schedules watch, and returns an error if schedules would start each other for ever.
func (g *Graph) checkEvents() error {
	e := events{Graph: g, starts: map[event][]event{}, live: map[*Node]bool{}}
	var started []event
	var fresh []*Node
	for _, object := range g.project.Objects() {
		head, n := object.Head(), g.Node(object.Head().Name)
		if _, declared := project.FreshnessOf(object); declared {
			fresh = append(fresh, n)
		}
		flow := project.ReplicationOf(object)
		e.live[n] = flow != nil && flow.Continuous()
		runnable, runs := project.AsRunnable(object)
		if !runs || runnable.RunPolicy().Schedule == nil {
			continue
		}
		schedule, run := runnable.RunPolicy().Schedule, event{n, true}
		for _, table := range schedule.OnChange {
			change := event{node: g.read(Reference{table, head.At}, head.Name.Space)}
			e.starts[change] = append(e.starts[change], run)
		}
		for _, other := range schedule.After {
			end := event{g.Node(other), true}
			e.starts[end] = append(e.starts[end], run)
		}
		if schedule.HasEvents() {
			started = append(started, run)
		}
	}
	for _, n := range WithUpstream(fresh...) {
		e.live[n] = project.Refreshable(n.Object) || project.ReplicationOf(n.Object) != nil
	}
	for _, run := range started {
		if err := e.checkAwaited(run.node); err != nil {
			return err
		}
		if path := e.path(run, run, map[event]bool{}); path != nil {
			return endless(run, path)
		}
	}
	return nil
}

// checkAwaited refuses a schedule that waits for the runs of a flow which only freshness keeps up to date.
func (e events) checkAwaited(n *Node) error {
	for _, name := range n.Object.(project.Runnable).RunPolicy().Schedule.After {
		awaited := e.Node(name)
		inChain := slices.ContainsFunc(e.project.Chains, func(c *project.Chain) bool { return slices.Contains(e.tasks(c), event{awaited, true}) })
		if e.live[awaited] && !inChain && awaited.Object.(project.Runnable).RunPolicy().Schedule == nil {
			return fault.At(n.Object.Head().At.String(), fault.Invalidf("%s stays active for a freshness downstream, so its runs don't complete", name.Name).
				Fix("use on_change: with its tables"))
		}
	}
	return nil
}

// path returns the events after one that lead to another, or nil if none do.
func (e events) path(from, to event, seen map[event]bool) []event {
	for _, next := range e.after(from) {
		if next == to {
			return []event{next}
		}
		if !seen[next] {
			seen[next] = true
			if rest := e.path(next, to, seen); rest != nil {
				return append([]event{next}, rest...)
			}
		}
	}
	return nil
}

func (e events) after(from event) []event {
	next, n := slices.Clone(e.starts[from]), from.node
	if chain, ok := n.Object.(*project.Chain); ok {
		return append(next, e.tasks(chain)...)
	}
	if from.run && isRelation(n) { // It is its own table.
		return append(next, event{node: n})
	}
	for _, to := range n.To {
		if !isRelation(n) || !runs(to) || e.live[to] {
			next = append(next, event{node: to})
		}
	}
	return next
}

func (e events) tasks(chain *project.Chain) (next []event) {
	add := func(name ident.Name, run bool) {
		if n := e.Node(name); n != nil {
			next = append(next, event{n, run})
		}
	}
	for _, task := range chain.Tasks {
		switch {
		case project.IsSelection(task.Run):
			steps, _ := e.Select(task.Run) // A check reports one that picks nothing.
			for _, step := range steps {
				if step.Object != project.Object(chain) {
					add(step.Object.Head().Name, true)
				}
			}
		case task.Run != "":
			add(project.ParseName(task.Run, ""), true)
		case task.PurgeDeleted == nil:
			add(task.Table(), false)
		}
	}
	return next
}

func endless(run event, path []event) error {
	names := []string{run.node.ID}
	for _, e := range path {
		names = append(names, e.node.ID)
	}
	if len(names) > 2 {
		names = slices.Compact(names)
	}
	return fault.At(run.node.Object.Head().At.String(), fault.Invalidf("schedules would start each other in a cycle: %s", strings.Join(names, " -> ")).
		Fix("take out an on_change or an after on the way"))
}
