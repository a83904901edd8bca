package kinds

import (
	"cmp"
	"context"
	"errors"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/scratch"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/dataflow"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// stagedKind serves data flows, and transformation flows whose steps read connections or run Python.
func (reg *Registry) stagedKind(object project.Object) Kind {
	k := reg.transformationKind()
	k.Links, k.Check, k.Run, k.Verify = stagedLinks, reg.checkStaged, reg.runStaged, reg.verifyStaged
	if flow, ok := object.(*project.DataFlow); ok {
		k.Reload = nil
		if !flow.Target.Owned() {
			k.Stored = nil
		}
	}
	k.Apply = func(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
		if c.Action == api.Remove {
			return dataflow.Forget(ctx, tx, c.Name)
		}
		return applyTransformation(ctx, tx, c)
	}
	return k
}

func stagedLinks(ctx context.Context, tx *store.Tx, s workspace.Subject) (lineage.Links, error) {
	links, err := transformationLinks(ctx, tx, s)
	for _, step := range project.StepsOf(s.Object) {
		if step.Connection != "" {
			links.Sources = append(links.Sources, ident.Outside(step.Connection, step.Container, step.Object))
		}
	}
	if flow, ok := s.Object.(*project.DataFlow); ok && flow.Target.Open {
		links.Writes = append(links.Writes, flow.Target.Table)
	} else if ok && flow.Target.Connection != "" {
		links.Targets = append(links.Targets, ident.Outside(flow.Target.Connection, flow.Target.Container, flow.Target.Name))
	}
	return links, err
}

func (reg *Registry) checkStaged(ctx context.Context, c *scratch.Store, object project.Object) error {
	runner, err := reg.workspace.DataFlows(ctx, c.Project)
	switch flow, ok := object.(*project.DataFlow); {
	case !ok || err != nil:
	case flow.Target.Open:
		err = reg.declareOpenTable(ctx, c, flow.Target.Table)
	case flow.Target.Owned() && flow.Write == project.Delete && !c.SQLOnly:
		err = reg.checkDeletable(ctx, c.Project, flow)
	}
	if err != nil {
		return err
	}
	var schemas map[ident.Name]change.Schema
	err = c.InTx(ctx, func(tx *store.Tx) (err error) {
		job := workspace.Subject{Project: c.Project, Object: object}.Transformation()
		job.SQLOnly = c.SQLOnly
		schemas, err = runner.Check(ctx, tx, job, c.Offline)
		return err
	})
	if errors.Is(err, dataflow.ErrUnknownColumns) {
		return scratch.ErrUnbound
	}
	return cmp.Or(err, c.DeclareAll(ctx, object.Head().Name, schemas))
}

// checkDeletable looks in the real store, since the files make no table for a flow that only deletes.
func (reg *Registry) checkDeletable(ctx context.Context, p *project.Project, flow *project.DataFlow) error {
	return reg.workspace.View(ctx, p, func(tx *store.Tx) error {
		if target := flow.Target.Table; tx.Records.Get(target) == nil && !query.IsOpen(tx, target) {
			return fault.At(flow.At.String(), transform.NothingToDeleteFrom(target))
		}
		return nil
	})
}

func (reg *Registry) runStaged(ctx context.Context, j *Job) error {
	runner, err := reg.workspace.DataFlows(ctx, j.Project)
	if err != nil {
		return err
	}
	return runner.Run(ctx, j.transformationRun(), dataflow.Attempt{Run: j.ID, Retry: j.RetryOf != nil}, j)
}

func (reg *Registry) verifyStaged(ctx context.Context, s workspace.Subject, repair bool) (api.Verification, error) {
	runner, err := reg.workspace.DataFlows(ctx, s.Project)
	if err != nil {
		return api.Verification{}, err
	}
	return runner.Verify(ctx, s.Transformation(), repair)
}
