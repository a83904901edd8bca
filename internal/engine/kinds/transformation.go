package kinds

import (
	"context"
	"errors"
	"slices"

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
	"weir/internal/warehouse/store"
)

// transformationKind serves transformation flows and views, persisted or not.
func (reg *Registry) transformationKind() Kind {
	return Kind{
		Atomic: true, Simulates: true,
		Links: transformationLinks, Check: reg.checkTransformation, Plan: reg.planTransformation, Apply: applyTransformation,
		Run: reg.runTransformation, Stored: transformationStatus, Verify: reg.verifyTransformation, Reload: reg.reloadTransformation,
	}
}

func transformationLinks(ctx context.Context, tx *store.Tx, s workspace.Subject) (links lineage.Links, err error) {
	reads, err := transform.Reads(ctx, tx.Conn, s.Project, s.Object)
	for _, read := range reads {
		links.Reads = append(links.Reads, lineage.Reference(read))
	}
	return links, err
}

func (reg *Registry) checkTransformation(ctx context.Context, c *scratch.Store, object project.Object) error {
	runner, err := reg.workspace.Transformer(ctx, c.Project)
	if err != nil {
		return err
	}
	var schemas map[ident.Name]change.Schema
	err = c.InTx(ctx, func(tx *store.Tx) error {
		job := workspace.Subject{Project: c.Project, Object: object}.Transformation()
		flow, _ := object.(*project.TransformationFlow)
		job.ColumnsOnly = !c.NeedsKeys || flow != nil && len(flow.Key) > 0
		job.Offline = c.Offline
		schemas, err = runner.Check(ctx, tx, job)
		return err
	})
	if errors.Is(err, transform.ErrNeedsSpark) {
		return scratch.ErrUnbound
	}
	return errors.Join(err, c.DeclareAll(ctx, object.Head().Name, schemas))
}

func (reg *Registry) planTransformation(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	targets := project.Targets(c.New)
	if len(targets) == 0 || !c.Exists(tx, targets[0]) {
		return nil
	}
	// A new target that is not there yet is the old one, which the deploy renames.
	takesOver := c.Touches("target") && tx.Records.Get(targets[0]) != nil
	if c.Old != nil && !takesOver && !c.Touches("sql", "steps", "key", "parameters", "checks", "load_type", "write", "persist", "partitions") {
		return nil
	}
	if c.New.Kind() != project.KindDataFlow {
		reason := "its query runs in full"
		if slices.Equal(c.Keys, []string{"sql"}) {
			reason += ", unless only its comments or layout have changed"
		}
		c.Add(api.Recompute, targets[0], reason)
	}
	runner, err := reg.workspace.Transformer(ctx, c.After)
	if err != nil {
		return err
	}
	loss, err := runner.DataLoss(ctx, workspace.Subject{Project: c.After, Object: c.New}.Transformation())
	if loss != "" {
		c.Add(api.Discard, targets[0], loss)
	}
	return err
}

func applyTransformation(_ context.Context, tx *store.Tx, c *deploy.Change) error {
	if c.New == nil || !c.Has(api.Discard) {
		return nil
	}
	return transform.AllowDataLoss(tx, c.New)
}

func (reg *Registry) runTransformation(ctx context.Context, j *Job) error {
	runner, err := reg.workspace.Transformer(ctx, j.Project)
	if err != nil {
		return err
	}
	return runner.Run(ctx, j.transformationRun(), j)
}

// SharesTransactions reports whether an object can be among the jobs of transform.Runner.RunTogether, and commit with them.
func SharesTransactions(p *project.Project, object project.Object) bool {
	return project.Refreshable(object) && !dataflow.Serves(object) && p.Lake(project.Targets(object)[0].Space) == nil
}

func (j *Job) transformationRun() transform.Job {
	work := j.Transformation()
	work.Parameters, work.Simulate, work.AllowDataLoss = j.Parameters, j.Simulate, j.AllowDataLoss
	return work
}

func transformationStatus(tx *store.Tx, s workspace.Subject, status *api.ObjectStatus) (err error) {
	status.TransformationStatus, err = transform.Status(tx, s.Object)
	return err
}

func (reg *Registry) verifyTransformation(ctx context.Context, s workspace.Subject, repair bool) (api.Verification, error) {
	runner, err := reg.storingTransformer(ctx, s)
	if err != nil {
		return api.Verification{}, err
	}
	return runner.Verify(ctx, s.Transformation(), repair)
}

func (reg *Registry) reloadTransformation(ctx context.Context, s workspace.Subject, r api.ReloadRequest) error {
	if r.Object != "" {
		return fault.Invalidf("%s has no objects", s.Name()).Fix("leave out --object, which is for replication flows")
	}
	runner, err := reg.storingTransformer(ctx, s)
	if err != nil {
		return err
	}
	return runner.ReloadNext(ctx, s.Object)
}

// storingTransformer returns the transformer, or refuses a view that stores no rows.
func (reg *Registry) storingTransformer(ctx context.Context, s workspace.Subject) (*transform.Runner, error) {
	if _, ok := project.AsRunnable(s.Object); !ok {
		return nil, fault.Invalidf("the view %s stores no rows", s.Name()).Fix("set persist: true on it")
	}
	return reg.workspace.Transformer(ctx, s.Project)
}
