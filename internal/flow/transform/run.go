package transform

import (
	"context"
	"errors"
	"time"

	"weir/internal/api"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// Runner runs the transformations of a store. It is safe for concurrent use.
type Runner struct {
	store     *store.Store
	functions incremental.FunctionCache
	plans     planCache
	// Tests change these.
	sizes         incremental.Sizes
	leastPatience time.Duration
}

// New returns a Runner.
func New(s *store.Store) *Runner {
	return &Runner{store: s, sizes: incremental.DefaultSizes, leastPatience: leastPatience}
}

// Job names a transformation flow or a persisted view, and says how to run it.
type Job struct {
	Project *project.Project
	Object  project.Object
	// Parameters replace the flow's defaults.
	Parameters map[string]string
	// Reload runs the whole query, whatever has changed.
	Reload bool
	// SameDefinition promises that nothing has been deployed since the last run, so that the records can tell if there is nothing to do.
	SameDefinition bool
	// Again repeats the last run, with its parameters, if its sources have changed and its definition has not. Otherwise it does nothing.
	Again bool
	// Simulate reports counts and a sample, and keeps nothing.
	Simulate bool
	// AllowDataLoss lets a changed query drop a column whose values it can't bring back.
	AllowDataLoss bool
	// ColumnsOnly spares Check the work of inferring a key. It is not for a flow that needs one to upsert.
	ColumnsOnly bool
	// Offline keeps Check from reaching Spark.
	Offline bool
	// SQLOnly keeps a data flow's Check from starting Python, reaching its target, and minding a source that fails.
	SQLOnly bool
	// Staged is needed by a flow whose steps read connections or run Python.
	Staged Staged
}

func (j Job) onSpark() bool { return j.Project.RuntimeOf(j.Object) != "" }

// Run brings a target up to date.
func (r *Runner) Run(ctx context.Context, job Job, report api.Reporter) error {
	if !job.onSpark() {
		return r.RunTogether(ctx, []Job{job}, func(ctx context.Context, _ int, run RunOne) error { return run(ctx, report) })
	}
	return store.RetryOnConflict(func() error {
		return withFallback(func(way fallback) error {
			tx, err := r.store.Begin(ctx, project.Targets(job.Object)...)
			if err != nil {
				return err
			}
			defer tx.Close()
			return r.onSpark(ctx, tx, job, func(w *sparkFlow) error { return w.run(ctx, way.reason, report) })
		})
	})
}

// outcome is what a run reports once it has committed.
type outcome struct {
	api.TransformationRun
	rows api.Rows
}

// run does all but commit. It gives up on following a change once that has clearly taken longer than a full run would.
func (w *boundFlow) run(ctx context.Context, way fallback, report api.Reporter) (result outcome, err error) {
	began := time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	impatience := time.AfterFunc(w.patience(way), func() { cancel(errTooSlow) })
	defer impatience.Stop()
	d, err := w.decide(ctx, way.reason)
	if d.strategy != api.Incremental {
		impatience.Stop()
	}
	if way.costly != nil {
		d.changed = way.costly
	}
	if err == nil {
		result, err = w.carryOut(ctx, d, way, began, report)
	}
	if errors.Is(err, errTooSlow) {
		return result, ownSQLError{err, fallback{reason: errTooSlow.Error(), costly: d.changed}}
	}
	return result, err
}

func (w *boundFlow) carryOut(ctx context.Context, d decision, way fallback, began time.Time, report api.Reporter) (result outcome, err error) {
	result.TransformationRun = w.reportStrategy(d, report)
	// A run that had to look may still note the time up to which it has.
	if d.strategy == api.Unchanged && !d.followed {
		return result, nil
	}
	if w.update != nil && !d.followed {
		if err := w.buildStages(&d, !way.withoutStages); err != nil {
			return result, err
		}
	}
	before := w.target
	if result.rows, err = (writer{w}).write(ctx, d, report); err != nil {
		return result, w.blameFor(d, err)
	}
	if w.job.Simulate {
		result.Sample, err = writer{w}.sample(ctx, before)
		return result, err
	}
	w.learn(d, time.Since(began), before)
	return result, w.save(ctx)
}

// blameFor is blame for the SQL of a decision, which may be the user's own.
func (w *boundFlow) blameFor(d decision, err error) error {
	switch hasStages := w.update != nil && w.update.HasStages(); {
	case d.strategy == api.Incremental || d.followed && hasStages:
		return w.blame(incrementalFailed, err)
	case hasStages:
		return w.blame(stagesFailed, err)
	}
	return err
}

// learn notes what a run has cost, unless noise or something other than the changed rows has decided that.
func (w *boundFlow) learn(d decision, took time.Duration, before *store.Table) {
	if w.sources.rows() <= fewRows || d.followed && (len(d.changed) == 0 || w.update.Unusual()) {
		return
	}
	// Later full runs also have to compare their result with the target, which counts unless that is small.
	if d.strategy == api.Full && (before == nil || before.Rows == 0) && w.targetRows() > w.runner.sizes.WholeUpTo {
		took *= 2
	}
	w.next.History.learn(d, took)
}

func (w *boundFlow) reportStrategy(d decision, report api.Reporter) (reported api.TransformationRun) {
	if w.object.Kind() != project.KindDataFlow {
		reported = api.TransformationRun{Strategy: d.strategy, Reason: d.reason}
		report.Update(func(run *api.Run) { run.TransformationRun = reported })
		report.Logf(api.Info, "%s: %s", d.strategy, d.reason)
	}
	return reported
}

func (w *boundFlow) commit(ctx context.Context) error {
	if err := w.save(ctx); err != nil {
		return err
	}
	return w.tx.Commit(ctx)
}

// save writes the watermarks and the state that the next run goes on from.
func (w *boundFlow) save(ctx context.Context) error {
	record := w.tx.Records.Edit(w.tx.Records.Get(w.Target))
	record.Owner, record.Reads = w.Name, nil
	if w.delta() {
		record.Reads, w.next.Changed = w.sources.watermarks(), w.sources.changeCounters()
	}
	if err := w.savePlan(ctx, record); err != nil {
		return err
	}
	w.next.Version = record.Version
	w.tx.Documents.Delete(allowanceKey(w.Target))
	if err := w.next.saveIn(w.tx, record); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// ReloadNext makes a flow's next run a full one.
func (r *Runner) ReloadNext(ctx context.Context, object project.Object) error {
	f, err := flowOf(object)
	if err != nil {
		return err
	}
	return r.store.Update(ctx, f.writes(), func(tx *store.Tx) error {
		target := tx.Records.Get(f.Target)
		last, err := f.stateOf(target)
		if err != nil || last.Fingerprint == "" {
			return err
		}
		last.Reload = true
		return last.saveIn(tx, target)
	})
}
