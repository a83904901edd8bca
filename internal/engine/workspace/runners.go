package workspace

import (
	"context"
	"time"

	"weir/internal/data/ident"
	"weir/internal/flow/dataflow"
	"weir/internal/flow/replicate"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/remote"
)

// attachRunners gives the store that was just opened its runners, and connects it to sources and file spaces.
func (ws *Workspace) attachRunners() {
	ws.replicator = replicate.New(ws.opened, ws.Connections)
	ws.transformer = transform.New(ws.opened)
	ws.dataFlows = dataflow.New(ws.opened, ws.replicator, ws.transformer)
	ws.opened.UseRemoteSources(sources{ws})
	ws.opened.UseLakes(ws.Current)
}

// Transformer returns the runner of transformation flows and views.
func (ws *Workspace) Transformer(ctx context.Context, p *project.Project) (*transform.Runner, error) {
	if _, err := ws.Store(ctx, p); err != nil {
		return nil, err
	}
	return ws.transformer, nil
}

// Replicator returns the runner of replication flows.
func (ws *Workspace) Replicator(ctx context.Context, p *project.Project) (*replicate.Runner, error) {
	if _, err := ws.Store(ctx, p); err != nil {
		return nil, err
	}
	return ws.replicator, nil
}

// DataFlows returns the runner of flows whose inputs are staged.
func (ws *Workspace) DataFlows(ctx context.Context, p *project.Project) (*dataflow.Runner, error) {
	if _, err := ws.Store(ctx, p); err != nil {
		return nil, err
	}
	return ws.dataFlows, nil
}

// MergeBuffer merges into a table of a file space what replication has written for it.
func (ws *Workspace) MergeBuffer(ctx context.Context, p *project.Project, table ident.Name) (lakebuffer.Merged, error) {
	if _, err := ws.Store(ctx, p); err != nil {
		return lakebuffer.Merged{}, err
	}
	return ws.replicator.Merge(ctx, table)
}

// sources lets the store's queries reach the project's connections.
type sources struct{ workspace *Workspace }

func (s sources) Extract(ctx context.Context, p *project.Project, connection string, object project.ReplicationObject) (x remote.Extraction, err error) {
	err = s.workspace.Replicate(ctx, Subject{Project: p}, func(r *replicate.Runner, _ replicate.Flow) error {
		x, err = r.Extract(ctx, p, connection, object)
		return err
	})
	return x, err
}

// FlowOf returns a replication flow, or the one that fills a remote table's replica.
func FlowOf(p *project.Project, object project.Object) replicate.Flow {
	return replicate.Flow{ReplicationFlow: p.Buffering(project.ReplicationOf(object)), Project: p}
}

// Replicate hands work the runner and the flow.
func (ws *Workspace) Replicate(ctx context.Context, s Subject, work func(*replicate.Runner, replicate.Flow) error) error {
	if _, err := ws.Store(ctx, s.Project); err != nil {
		return err
	}
	flow := FlowOf(s.Project, s.Object)
	if s.Continuous() && !flow.Continuous() && ws.Serving {
		flow.Delta.Interval = new(project.Duration)
	}
	if s.Object != nil {
		flow.Demand = ws.Plan().Demand(s.Name())
	}
	return work(ws.replicator, flow)
}

// FreshAsOf returns up to when a replication flow has the changes of the tables that it reads, or zero. It is nil for other objects.
func (ws *Workspace) FreshAsOf(ctx context.Context, s Subject) *time.Time {
	if project.ReplicationOf(s.Object) == nil {
		return nil
	}
	var asOf time.Time
	// Where the store can't be read, nothing is known.
	_ = ws.Replicate(ctx, s, func(r *replicate.Runner, f replicate.Flow) (err error) {
		asOf, err = r.FreshAsOf(f)
		return err
	})
	return &asOf
}
