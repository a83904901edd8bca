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
}

// New returns a Runner.
func New(s *store.Store) *Runner { return &Runner{store: s} }

// Job names a transformation flow or a persisted view, and says how to run it.
type Job struct {
	Project *project.Project
	Object  project.Object
	// Parameters replace the flow's defaults.
	Parameters map[string]string
	// Reload runs the whole query, whatever has changed.
	Reload bool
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
	f, err := flowOf(job.Object)
	if err != nil {
		return err
	}
	try := func(forceFull string) error {
		tx, err := r.store.Begin(ctx, f.writes()...)
		if err != nil {
			return err
		}
		defer tx.Close()
		if job.onSpark() {
			return r.onSpark(ctx, tx, job, func(w *sparkFlow) error { return w.run(ctx, forceFull, report) })
		}
		w, err := r.open(ctx, tx, job)
		if err != nil {
			return err
		}
		return w.bound.Explain(w.run(ctx, forceFull, report))
	}
	return store.RetryOnConflict(func() error { return withFallback(try) })
}

// withFallback tries again, with a reason for a full run, if the incremental SQL failed.
func withFallback(try func(forceFull string) error) error {
	err := try("")
	if s, ok := errors.AsType[incrementalError](err); ok {
		return try("the incremental SQL failed (" + s.Error() + ")")
	}
	return err
}

func (w *boundFlow) run(ctx context.Context, forceFull string, report api.Reporter) error {
	began := time.Now()
	d, err := w.decide(ctx, forceFull)
	if err != nil {
		return err
	}
	outcome := w.reportStrategy(d, report)
	if d.strategy == api.Unchanged {
		return nil
	}
	before := w.target
	rows, err := writer{w}.write(ctx, d, report)
	if err != nil {
		return err
	}
	if w.job.Simulate {
		outcome.Sample, err = writer{w}.sample(ctx, before)
	} else {
		// On few rows, noise would decide what is learnt.
		if w.sources.rows() > fewRows {
			w.next.History.learn(d, time.Since(began), before != nil && before.Rows > 0)
		}
		err = w.commit(ctx)
	}
	if err == nil {
		report.Update(func(run *api.Run) { run.Rows, run.TransformationRun = rows, outcome })
	}
	return err
}

func (w *boundFlow) reportStrategy(d decision, report api.Reporter) (outcome api.TransformationRun) {
	if w.object.Kind() != project.KindDataFlow {
		outcome = api.TransformationRun{Strategy: d.strategy, Reason: d.reason}
		report.Update(func(run *api.Run) { run.TransformationRun = outcome })
		report.Logf(api.Info, "%s: %s", d.strategy, d.reason)
	}
	return outcome
}

func (w *boundFlow) commit(ctx context.Context) error {
	record := w.tx.Records.Edit(w.tx.Records.Get(w.Target))
	record.Owner, record.Reads = w.Name, nil
	if w.delta() {
		record.Reads = w.sources.watermarks()
	}
	w.next.Version = record.Version
	w.tx.Documents.Delete(allowanceKey(w.Target))
	if err := w.next.saveIn(w.tx, record); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return context.Cause(ctx)
	}
	return w.tx.Commit(ctx)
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
