package transform

import (
	"context"
	"errors"
	"slices"

	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/query"
)

// describe sets the result's columns, and returns them with those of the checks.
func (w *boundFlow) describe(ctx context.Context) (_ []change.Column, err error) {
	if w.schema.Columns, err = w.bound.Describe(ctx, w.tx.Conn, project.Parameters(w.params)); err != nil {
		return nil, err
	}
	return w.describeChecks(ctx)
}

// analyze describes the query and takes it apart. It returns the key that follows from it, if any.
func (w *boundFlow) analyze(ctx context.Context) (key []string, err error) {
	if w.job.ColumnsOnly {
		_, err := w.describe(ctx)
		return nil, err
	}
	q := incremental.Query{Tree: w.tree, Params: w.params, Partial: w.sources.partialCaptures()}
	if q.Tables, err = query.Schemas(ctx, w.tx.Conn, w.sources); err != nil {
		return nil, err
	}
	if w.whyFull, err = w.sources.whyNoSnapshot(ctx, w.tx.Conn, q.Tables); err != nil {
		return nil, err
	}
	if cached := w.runner.plans.find(w.Name, w.next.Fingerprint, q); cached.plan != nil && w.whyFull == "" {
		w.analyzed, w.plan, w.next.Functions = cached.query, cached.plan, cached.query.Functions
		w.schema.Columns = slices.Clone(cached.query.Columns[:len(cached.query.Columns)-len(w.Checks)])
	} else if err := w.makePlan(ctx, q); err != nil {
		return nil, err
	}
	w.next.Volatile, w.next.Timed = w.whyVolatile(), w.next.Functions.FindVolatile(w.tree) != ""
	if w.isTransparent() {
		return w.plan.Key(w.schema.Names()), nil
	}
	if key, err = incremental.Key(ctx, w.tx.Conn, w.analyzed, w.schema.Names()); isUnsupported(err) {
		return nil, nil
	}
	return key, err
}

// makePlan completes the query, and sets plan or else whyFull.
func (w *boundFlow) makePlan(ctx context.Context, q incremental.Query) (err error) {
	if q.Columns, err = w.describe(ctx); err != nil {
		return err
	}
	if w.next.Functions == nil {
		if w.next.Functions, err = w.runner.functions.Lookup(ctx, w.tx.Conn, w.tree); err != nil {
			return err
		}
	}
	q.Functions = w.next.Functions
	w.analyzed = q
	// A flow that never follows changes has a plan only for its ties and batches, where those are repeatable.
	if !w.delta() {
		w.whyFull = w.whyVolatile()
	}
	if w.whyFull != "" {
		return nil
	}
	w.plan, err = incremental.Analyze(ctx, w.tx.Conn, q)
	switch {
	case isUnsupported(err):
		w.whyFull = err.Error()
		return nil
	case err == nil:
		w.runner.plans.keep(w.Name, cachedPlan{w.next.Fingerprint, q, w.plan})
	}
	return err
}

// isTransparent reports whether the query has a plan that takes all of it apart.
func (w *boundFlow) isTransparent() bool { return w.plan != nil && w.plan.WhyOpaque() == "" }

func isUnsupported(err error) bool {
	_, ok := errors.AsType[*incremental.UnsupportedError](err)
	return ok
}

// whyVolatile says why the result can change while no source's version does, if it can. A plan follows the clock by itself.
func (w *boundFlow) whyVolatile() string {
	for _, source := range w.sources {
		if why := whyUncaptured(source); why != "" {
			return why
		}
	}
	what := w.next.Functions.FindVolatile(w.tree)
	if what != "" && w.plan != nil {
		what = w.next.Functions.FindUnpredictable(w.tree)
	}
	if what != "" {
		return incremental.UsesVolatile(what).Error()
	}
	return ""
}
