package engine

import (
	"context"
	"errors"
	"sync"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/dataflow"
	"weir/internal/deploy"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/lineage"
	"weir/internal/project"
	"weir/internal/store"
	"weir/internal/transform"
)

// transforming is what the engine keeps for transformation flows and views.
type transforming struct {
	once   sync.Once
	runner *transform.Runner
}

// transformationKind serves transformation flows and views, persisted or not.
func (e *Engine) transformationKind() kind {
	return kind{
		atomic: true, simulates: true,
		links: transformationLinks, check: e.checkTransformation, plan: e.planTransformation, apply: applyTransformation,
		run: e.runTransformation, stored: transformationStatus, verify: e.verifyTransformation, reload: e.reloadTransformation,
	}
}

func (e *Engine) transformer(ctx context.Context, p *project.Project) (*transform.Runner, error) {
	s, err := e.store(ctx, p)
	if err != nil {
		return nil, err
	}
	e.transforming.once.Do(func() { e.transforming.runner = transform.New(s) })
	return e.transforming.runner, nil
}

func (s subject) transformation() transform.Job {
	return transform.Job{Project: s.project, Object: s.object}
}

func transformationLinks(ctx context.Context, tx *store.Tx, s subject) (links lineage.Links, err error) {
	reads, err := transform.Reads(ctx, tx.Conn, s.project, s.object)
	for _, read := range reads {
		links.Reads = append(links.Reads, lineage.Reference(read))
	}
	return links, err
}

func (e *Engine) checkTransformation(ctx context.Context, c *checking, object project.Object) error {
	runner, err := e.transformer(ctx, c.project)
	if err != nil {
		return err
	}
	var schemas map[ident.Name]change.Schema
	err = c.share(ctx, func(tx *store.Tx) error {
		job := subject{c.project, object}.transformation()
		flow, _ := object.(*project.TransformationFlow)
		job.ColumnsOnly = !c.keys || flow != nil && len(flow.Key) > 0
		job.Offline = c.offline
		schemas, err = runner.Check(ctx, tx, job)
		return err
	})
	if errors.Is(err, transform.ErrNeedsSpark) {
		return errUnbound
	}
	return errors.Join(err, c.declareAll(ctx, object.Head().Name, schemas))
}

func (e *Engine) planTransformation(ctx context.Context, tx *store.Tx, c *deploy.Change) error {
	targets := project.Targets(c.New)
	if len(targets) == 0 || !c.Exists(tx, targets[0]) {
		return nil
	}
	// A new target that is not there yet is the old one, which the deploy renames.
	takesOver := c.Touches("target") && tx.Table(targets[0]) != nil
	if c.Old != nil && !takesOver && !c.Touches("sql", "steps", "key", "parameters", "checks", "load_type", "write", "persist", "partitions") {
		return nil
	}
	if c.New.Kind() != project.KindDataFlow {
		c.Add(api.Recompute, targets[0], "its query runs in full")
	}
	runner, err := e.transformer(ctx, c.After)
	if err != nil {
		return err
	}
	loss, err := runner.Loss(ctx, subject{c.After, c.New}.transformation())
	if loss != "" {
		c.Add(api.Discard, targets[0], loss)
	}
	return err
}

func applyTransformation(_ context.Context, tx *store.Tx, c *deploy.Change) error {
	if c.New == nil || !c.Has(api.Discard) {
		return nil
	}
	return transform.Allow(tx, c.New)
}

func (e *Engine) runTransformation(ctx context.Context, j *job) error {
	runner, err := e.transformer(ctx, j.project)
	if err != nil {
		return err
	}
	return runner.Run(ctx, j.transformationRun(), j)
}

func (j *job) transformationRun() transform.Job {
	work := j.transformation()
	work.Parameters, work.Simulate, work.AllowDataLoss = j.parameters, j.simulate, j.allowDataLoss
	return work
}

func transformationStatus(tx *store.Tx, s subject, status *api.ObjectStatus) (err error) {
	status.TransformationStatus, err = transform.Status(tx, s.object)
	return err
}

func (e *Engine) verifyTransformation(ctx context.Context, s subject, repair bool) (api.Verification, error) {
	runner, err := e.storingTransformer(ctx, s)
	if err != nil {
		return api.Verification{}, err
	}
	return runner.Verify(ctx, s.transformation(), repair)
}

func (e *Engine) reloadTransformation(ctx context.Context, s subject, r api.ReloadRequest) error {
	if r.Object != "" {
		return fault.Invalidf("%s has no objects", s.name()).Fix("leave out --object, which is for replication flows")
	}
	runner, err := e.storingTransformer(ctx, s)
	if err != nil {
		return err
	}
	return runner.ReloadNext(ctx, s.object)
}

// storingTransformer is transformer for what needs stored rows.
func (e *Engine) storingTransformer(ctx context.Context, s subject) (*transform.Runner, error) {
	if _, ok := project.AsRunnable(s.object); !ok {
		return nil, fault.Invalidf("the view %s stores no rows", s.name()).Fix("set persist: true on it")
	}
	return e.transformer(ctx, s.project)
}

// Explain implements api.Transformations.
func (e *Engine) Explain(ctx context.Context, r api.ExplainRequest) (api.Explanation, error) {
	p, err := e.intended()
	if err != nil {
		return api.Explanation{}, err
	}
	s, err := e.findIn(p, r.Name)
	if writer := writerOf(p, r.Name); err != nil && writer != nil && api.CallerOf(ctx).Sees(writer.Head().Name.Space) {
		s, err = subject{p, writer}, nil
	}
	if err != nil {
		return api.Explanation{}, err
	}
	runner, err := e.transformer(ctx, p)
	if err == nil {
		err = e.checkExplainable(ctx, s)
	}
	if err != nil {
		return api.Explanation{}, err
	}
	work := s.transformation()
	if work.Parameters = r.Parameters; dataflow.Serves(s.object) {
		if r.Analyze {
			if err := e.checkStageable(ctx, s); err != nil {
				return api.Explanation{}, err
			}
		}
		return e.explainStaged(ctx, work, r.Analyze)
	}
	return runner.Explain(ctx, work, r.Analyze)
}
