package queries

import (
	"context"
	"slices"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/workspace"
	"weir/internal/flow/dataflow"
	"weir/internal/flow/transform"
	"weir/internal/project"
)

func (q *Querier) explainStaged(ctx context.Context, job transform.Job, analyze bool) (api.Explanation, error) {
	runner, err := q.workspace.DataFlows(ctx, job.Project)
	if err != nil {
		return api.Explanation{}, err
	}
	return runner.Explain(ctx, job, analyze)
}

// authorizeAnalyze refuses to read a flow's sources and run its Python for a caller who could not simulate it.
func (q *Querier) authorizeAnalyze(ctx context.Context, s workspace.Subject) error {
	caller := api.CallerOf(ctx)
	if !caller.Can(api.Integrator, s.Name().Space) {
		return access.Denied(caller, api.Integrator, s.Name().Space, "analyzing a flow that reads connections or runs Python")
	}
	return q.workspace.AuthorizeTrial(caller, s)
}

// authorizeExplain refuses an object whose SQL, with its views written out, has a definition that the caller can't see.
func (q *Querier) authorizeExplain(ctx context.Context, s workspace.Subject) error {
	caller := api.CallerOf(ctx)
	if caller.Sees(api.AllSpaces) {
		return nil
	}
	g, err := q.kinds.Graph(ctx, s.Project)
	if err != nil {
		return err
	}
	seen := map[*lineage.Node]bool{}
	for queue := slices.Clone(g.Node(s.Name()).From); len(queue) > 0; queue = queue[1:] {
		if view, ok := queue[0].Object.(*project.View); ok && !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, queue[0].From...)
			if !caller.Sees(view.Name.Space) {
				return access.Denied(caller, api.Viewer, view.Name.Space, "explaining a query that reads the view "+view.Name.String())
			}
		}
	}
	return nil
}

// Explain implements api.Transformations.
func (q *Querier) Explain(ctx context.Context, r api.ExplainRequest) (api.Explanation, error) {
	p, err := q.workspace.Intended()
	if err != nil {
		return api.Explanation{}, err
	}
	s, err := q.workspace.FindIn(p, r.Name)
	if writer := workspace.WriterOf(p, r.Name); err != nil && writer != nil && api.CallerOf(ctx).Sees(writer.Head().Name.Space) {
		s, err = workspace.Subject{Project: p, Object: writer}, nil
	}
	if err != nil {
		return api.Explanation{}, err
	}
	runner, err := q.workspace.Transformer(ctx, p)
	if err == nil {
		err = q.authorizeExplain(ctx, s)
	}
	if err != nil {
		return api.Explanation{}, err
	}
	work := s.Transformation()
	work.Parameters = r.Parameters
	if dataflow.Serves(s.Object) {
		if r.Analyze {
			if err := q.authorizeAnalyze(ctx, s); err != nil {
				return api.Explanation{}, err
			}
		}
		return q.explainStaged(ctx, work, r.Analyze)
	}
	return runner.Explain(ctx, work, r.Analyze)
}
