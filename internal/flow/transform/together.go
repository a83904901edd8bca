package transform

import (
	"context"
	"errors"
	"maps"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// RunOne runs one of the jobs of RunTogether. The reporter gets the counts after the commit.
type RunOne func(context.Context, api.Reporter) error

// RunTogether runs jobs in their order and in one transaction, so that all read the same versions and readers see their targets
// change at once. None may be on Spark. It calls around for each, which has to call run, and may start over with the first.
func (r *Runner) RunTogether(ctx context.Context, jobs []Job, around func(ctx context.Context, index int, run RunOne) error) error {
	ways := make([]fallback, len(jobs))
	return store.RetryOnConflict(func() error {
		for {
			failed, err := r.tryTogether(ctx, jobs, ways, around)
			failure, ok := errors.AsType[ownSQLError](err)
			if !ok {
				return err
			}
			ways[failed] = failure.next
		}
	})
}

// tryTogether returns with an error the index of the job that has had it.
func (r *Runner) tryTogether(ctx context.Context, jobs []Job, ways []fallback, around func(context.Context, int, RunOne) error) (int, error) {
	var writes []ident.Name
	for _, job := range jobs {
		writes = append(writes, project.Targets(job.Object)...)
	}
	tx, err := r.store.Begin(ctx, writes...)
	if err != nil {
		return 0, err
	}
	defer tx.Close()
	outcomes, reporters := make([]outcome, len(jobs)), make([]api.Reporter, len(jobs))
	for i, job := range jobs {
		err := around(ctx, i, func(ctx context.Context, report api.Reporter) (err error) {
			reporters[i] = report
			outcomes[i], err = r.runIn(ctx, tx, job, ways[i], report)
			return err
		})
		if err != nil {
			return i, err
		}
	}
	if !slices.ContainsFunc(jobs, func(job Job) bool { return job.Simulate }) {
		if err := tx.Commit(ctx); err != nil {
			return 0, err
		}
	}
	for i, result := range outcomes {
		reporters[i].Update(func(run *api.Run) { run.Rows, run.TransformationRun = result.rows, result.TransformationRun })
	}
	return 0, nil
}

var nothingToDo = outcome{TransformationRun: api.TransformationRun{Strategy: unchanged.strategy, Reason: unchanged.reason}}

func (r *Runner) runIn(ctx context.Context, tx *store.Tx, job Job, way fallback, report api.Reporter) (outcome, error) {
	f, err := flowOf(job.Object)
	if err != nil {
		return outcome{}, err
	}
	if job.SameDefinition && f.isUpToDate(tx) || job.Again && !mayHaveChanged(tx, tx.Records.Get(f.Target)) {
		return nothingToDo, nil
	}
	w, err := r.open(ctx, tx, job)
	switch {
	case err != nil:
		return outcome{}, err
	case w.isAheadOfMoment():
		return outcome{}, store.ErrMomentPassed
	case job.Again && (w.next.Fingerprint != w.last.Fingerprint || !w.sources.changedSince(w.target.Reads)):
		return nothingToDo, nil
	}
	result, err := w.run(ctx, way, report)
	if err != nil {
		return result, w.bound.Explain(err)
	}
	return result, tx.Temp.DropAll(ctx)
}

// isUpToDate reports whether the records alone show that a run with the same definition would find nothing to do.
func (f flow) isUpToDate(tx *store.Tx) bool {
	target := tx.Records.Get(f.Target)
	last, err := f.stateOf(target)
	if err != nil || last.Fingerprint == "" || !f.delta() || last.Reload || last.Version != target.Version || target.MayBeStale() {
		return false
	}
	return last.Volatile == "" && len(last.Plan.Clock) == 0 && maps.Equal(last.Parameters, f.Parameters) && !mayHaveChanged(tx, target)
}

// mayHaveChanged reports whether the records leave it open that a table's sources have changed since its last run. It may be nil.
func mayHaveChanged(tx *store.Tx, target *store.Record) bool {
	return target != nil && slices.ContainsFunc(target.Reads, func(mark store.Watermark) bool {
		source := tx.Records.Get(mark.Table)
		return source == nil || source.MayBeStale() || source.Watermark() != mark
	})
}

// isAheadOfMoment reports whether another run has given the target later changes than the transaction's moment has.
func (w *boundFlow) isAheadOfMoment() bool {
	if w.target == nil {
		return false
	}
	for _, source := range w.sources {
		if t := source.Table; t != nil && t != t.Present() {
			if mark, ok := w.watermarkOf(t); ok && mark.Version > t.Version {
				return true
			}
		}
	}
	return false
}
