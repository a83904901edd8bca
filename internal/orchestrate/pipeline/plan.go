// Package pipeline decides when the flows below a freshness are refreshed, and which of them together. It runs nothing, and reads no clock.
//
// An object with a freshness is a goal, and needs the flows upstream of it. Goals that share anything form a pipeline.
// A round refreshes the flows of some goals at one moment. It does so in one transaction, unless that would keep
// a goal waiting for flows that it doesn't need: see lane.
package pipeline

import (
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/definitions/lineage"
	"weir/internal/project"
)

// Plan is what the freshness in a project asks for. Only one goroutine at a time may use its pipelines.
type Plan struct {
	Project   *project.Project
	Pipelines []*Pipeline
	// Demands are on replication flows and replicas, by the keys of their names.
	Demands map[ident.Name]*project.Demand

	flows map[ident.Name]*Flow
}

// Pipeline is goals that have to agree with each other.
type Pipeline struct {
	// flows are in dependency order.
	flows []*Flow
	goals []*goal
	// apart has the indexes of the flows that were apart when their lanes were worked out. It is nil before that.
	apart []int
}

// Flow is a transformation flow, a persisted view or a data flow that a goal needs.
type Flow struct {
	Object project.Object
	// Alone is set if it can't share a transaction.
	Alone bool
	// Reads are the nearest flows upstream.
	Reads []*Flow

	pipeline *Pipeline
	goals    []*goal
	lane     lane
	// proven is set once it has been refreshed under this plan.
	proven bool
	*experience
}

// Name returns that of the flow's object.
func (f *Flow) Name() ident.Name { return f.Object.Head().Name }

// goal is a freshness, with the flows that it needs in dependency order.
type goal struct {
	freshness time.Duration
	flows     []*Flow
	needs     map[*Flow]bool
	// refreshedAt is when its last round began, and cost how long its flows had taken at the last look.
	refreshedAt time.Time
	cost        time.Duration
}

// Build makes the plan of a project. Alone says which flows can't share a transaction.
func Build(p *project.Project, g *lineage.Graph, alone func(project.Object) bool) *Plan {
	b := builder{
		Plan: &Plan{Project: p, Demands: map[ident.Name]*project.Demand{}, flows: map[ident.Name]*Flow{}}, alone: alone,
		pipelineOf: map[*lineage.Node]*Pipeline{},
	}
	for _, n := range g.Nodes() {
		if freshness, declared := project.FreshnessOf(n.Object); declared {
			b.addGoal(n, freshness)
		}
	}
	for _, n := range g.Nodes() {
		if f := b.Flow(n.Name); f != nil && f.Object == n.Object {
			f.pipeline, f.Reads = b.pipelineOf[n], b.nearestFlows(n, map[*lineage.Node]bool{})
			f.pipeline.flows = append(f.pipeline.flows, f)
			for _, goal := range f.goals {
				goal.flows = append(goal.flows, f)
			}
		}
	}
	b.Pipelines = slices.DeleteFunc(b.Pipelines, func(p *Pipeline) bool { return len(p.flows) == 0 })
	return b.Plan
}

// Flow returns the flow of a name, or nil if no goal needs it. The plan may be nil.
func (p *Plan) Flow(name ident.Name) *Flow {
	if p == nil {
		return nil
	}
	return p.flows[name.Key()]
}

// Demand returns that on a replication flow, or nil. The plan may be nil.
func (p *Plan) Demand(name ident.Name) *project.Demand {
	if p == nil {
		return nil
	}
	return p.Demands[name.Key()]
}

// Beyond returns the objects that the plan runs more often than another, which may be nil.
func (p *Plan) Beyond(other *Plan) (names []ident.Name) {
	for _, object := range p.Project.Objects() {
		name := object.Head().Name
		now, before := p.Flow(name), other.Flow(name)
		if now != nil && (before == nil || now.leastFreshness() < before.leastFreshness()) || p.Demand(name).Exceeds(other.Demand(name)) {
			names = append(names, name)
		}
	}
	return names
}

// Inherit has the plan go by what an earlier one has learnt, and may still learn, of the flows' speed. That may be nil.
func (p *Plan) Inherit(earlier *Plan) {
	for name, f := range p.flows {
		if old := earlier.Flow(name); old != nil {
			f.experience = old.experience
			f.retryAt, f.pause = time.Time{}, 0 // The deploy may have mended it.
		}
	}
}

// Upstream returns a flow and all that it needs.
func (f *Flow) Upstream() []*Flow {
	flows, seen := []*Flow{f}, map[*Flow]bool{}
	for i := 0; i < len(flows); i++ {
		for _, read := range flows[i].Reads {
			if !seen[read] {
				seen[read], flows = true, append(flows, read)
			}
		}
	}
	return flows
}

// Pipeline returns the one that the flow is in.
func (f *Flow) Pipeline() *Pipeline { return f.pipeline }

type builder struct {
	*Plan
	alone      func(project.Object) bool
	pipelineOf map[*lineage.Node]*Pipeline
}

func (b builder) addGoal(top *lineage.Node, freshness time.Duration) {
	g := &goal{freshness: freshness, needs: map[*Flow]bool{}}
	own := &Pipeline{goals: []*goal{g}}
	b.Pipelines = append(b.Pipelines, own)
	seen := map[*lineage.Node]bool{}
	var visit func(n, reader *lineage.Node)
	visit = func(n, reader *lineage.Node) {
		if project.ReplicationOf(n.Object) != nil {
			b.demand(n, reader, freshness)
		}
		if seen[n] {
			return
		}
		seen[n] = true
		b.join(own, n)
		if project.Refreshable(n.Object) {
			f := b.flowOf(n.Object)
			g.needs[f], f.goals = true, append(f.goals, g)
		} else if stopsAt(n) {
			return
		}
		for _, from := range n.From {
			visit(from, n)
		}
	}
	visit(top, nil)
}

// stopsAt reports whether a node that is not refreshable runs only when users say so. What lies above it is then of no use.
func stopsAt(n *lineage.Node) bool {
	_, runs := project.AsRunnable(n.Object)
	return runs && project.ReplicationOf(n.Object) == nil
}

func (b builder) flowOf(object project.Object) *Flow {
	key := object.Head().Name.Key()
	if b.flows[key] == nil {
		b.flows[key] = &Flow{Object: object, Alone: b.alone(object), experience: &experience{}}
	}
	return b.flows[key]
}

// demand asks a replication flow for one of its tables, or for all if that is nil. A replica is its own table.
func (b builder) demand(flow, table *lineage.Node, freshness time.Duration) {
	d := b.Demands[flow.Name.Key()]
	if d == nil {
		d = &project.Demand{Freshness: freshness, Targets: []ident.Name{}}
		b.Demands[flow.Name.Key()] = d
	}
	d.Freshness = min(d.Freshness, freshness)
	switch {
	case table == nil || flow.Object.Kind() == project.KindRemoteTable:
		d.Targets = nil
	case d.Targets != nil && !slices.Contains(d.Targets, table.Name):
		d.Targets = append(d.Targets, table.Name)
	}
}

// join puts a node into a pipeline, and with it all of the pipeline that it was in.
func (b builder) join(into *Pipeline, n *lineage.Node) {
	if other := b.pipelineOf[n]; other != nil && other != into {
		into.goals, other.goals = append(into.goals, other.goals...), nil
		for node, pipeline := range b.pipelineOf {
			if pipeline == other {
				b.pipelineOf[node] = into
			}
		}
	}
	b.pipelineOf[n] = into
}

func (b builder) nearestFlows(n *lineage.Node, seen map[*lineage.Node]bool) (flows []*Flow) {
	for _, from := range n.From {
		if seen[from] {
			continue
		}
		seen[from] = true
		if project.Refreshable(from.Object) {
			flows = append(flows, b.Flow(from.Name))
		} else if !stopsAt(from) {
			flows = append(flows, b.nearestFlows(from, seen)...)
		}
	}
	return flows
}
