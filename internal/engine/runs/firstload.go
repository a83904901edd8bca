package runs

import (
	"context"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/project"
)

// lookAtLoadsEvery is how often a run that waits for a first load asks whether that is over.
const lookAtLoadsEvery = 100 * time.Millisecond

// awaitFirstLoads holds back the run of a live flow while tables that it needs are being loaded for the first time.
func (rn *Runner) awaitFirstLoads(ctx context.Context, j *job) error {
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	for logged := false; ; logged = true {
		unloaded, err := rn.unloadedAbove(ctx, j.Subject)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(unloaded, func(table ident.Name) bool { return rn.isLoading(j.Project, table) })
		if i < 0 {
			return nil
		}
		if !logged {
			j.Logf(api.Info, "waiting for the first load of %s", unloaded[i])
		}
		select {
		case <-time.After(lookAtLoadsEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (rn *Runner) unloadedAbove(ctx context.Context, s workspace.Subject) (tables []ident.Name, err error) {
	plan := rn.workspace.Plan()
	flow := plan.Flow(s.Name())
	if flow == nil {
		return nil, nil
	}
	survey, err := rn.tracker.Survey(ctx, plan.Project)
	if err != nil {
		return nil, err
	}
	for _, needed := range flow.Upstream() {
		links, err := rn.tracker.Links(ctx, workspace.Subject{Project: plan.Project, Object: needed.Object})
		if err != nil {
			return nil, err
		}
		tables = append(tables, survey.Unloaded(links)...)
	}
	return tables, nil
}

// isLoading reports whether a run is under way that may bring a table, and has not failed at it.
func (rn *Runner) isLoading(p *project.Project, table ident.Name) bool {
	return slices.ContainsFunc(p.Replications(), func(flow project.Object) bool {
		j := rn.claims.job(flow.Head().Name)
		if j == nil || project.ReplicationOf(flow).Outbound() || ident.Fold(flow.Head().Name.Space) != ident.Fold(table.Space) {
			return false
		}
		run := j.Snapshot()
		brings := slices.ContainsFunc(run.Objects, func(o api.ObjectRun) bool {
			return ident.Fold(o.Target) == ident.Fold(table.Name) && o.Status != api.Failed && o.Status != api.Paused
		})
		return run.Status != api.Retrying && (brings || len(run.Objects) == 0)
	})
}
