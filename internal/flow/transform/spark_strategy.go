package transform

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/warehouse/store"
)

// maxBroadcastKeys is how many values of a scope may be sent to every executor.
const maxBroadcastKeys = 2_000_000

// sparkDecision has in keys the relation of the scope's values, if the run is incremental and affects any.
type sparkDecision struct {
	decision
	keys  string
	steps []api.Step
}

func (w *sparkFlow) decide(ctx context.Context, forceFull string, writing bool) (sparkDecision, error) {
	if forceFull == "" {
		forceFull = w.whyLastRunIsUnusable()
	}
	if forceFull == "" && w.Rejects() {
		rejected, err := w.tx.Target(ctx, w.rejected())
		if err != nil {
			return sparkDecision{}, err
		} else if rejected.Version != w.last.Rejected {
			forceFull = writtenByOthers(w.rejected())
		}
	}
	if forceFull == "" && w.unchanged() {
		return sparkDecision{decision: unchanged}, nil
	}
	if err := w.compile(ctx, writing); err != nil {
		return sparkDecision{}, err
	}
	forceFull = w.whyNotIncremental(forceFull)
	if forceFull != "" {
		return w.full(forceFull), nil
	}
	d, err := w.planIncremental(ctx)
	return d, w.asIncrementalError(err)
}

func (w *sparkFlow) full(reason string) sparkDecision {
	return sparkDecision{decision: decision{strategy: api.Full, reason: reason, rows: w.result()}}
}

func (w *sparkFlow) asIncrementalError(err error) error {
	if _, ok := errors.AsType[*sparkconnect.Error](err); ok {
		return incrementalFailed(err)
	}
	return err
}

// planIncremental finds the rows that the sources' changes have touched, unless a full run is likely to be faster.
func (w *sparkFlow) planIncremental(ctx context.Context) (sparkDecision, error) {
	changes, changed := map[string]string{}, map[string]int64{}
	for i, source := range w.sources {
		mark, _ := w.watermarkOf(source.Table)
		if mark.Version == source.Table.Version {
			continue
		} else if slices.Contains(w.route.Untraced, sparksql.Source(i)) {
			return w.full(w.shortName(source.Name) + " has changed, and it is not joined to the result by equal columns"), nil
		}
		var err error
		if changes[sparksql.Source(i)], changed[w.shortName(source.Name)], err = w.changesOf(ctx, source.Table, mark.Version); err != nil {
			return sparkDecision{}, err
		}
	}
	whatChanged := w.describeChanges(changed)
	if w.tooManyChanges(changed) {
		return w.full(whatChanged + tooLarge), nil
	}
	began, affected := time.Now(), w.route.Affected(changes)
	keys, err := w.session.materialize(ctx, affected)
	if err != nil {
		return sparkDecision{}, err
	}
	n, err := w.session.count(ctx, keys)
	if err != nil || n > maxBroadcastKeys {
		return w.full(whatChanged + affectsTooMuch), err
	}
	d := sparkDecision{
		decision: decision{strategy: api.Incremental, reason: whatChanged + ", which " + describeAffected(n, w.route.Scope), scope: w.route.Scope},
		steps:    []api.Step{{SQL: indent(affected), Rows: n, DurationMS: time.Since(began).Milliseconds()}},
	}
	if n > 0 {
		d.keys, d.rows = keys, sparksql.Matching(w.result(), keys, d.scope, true)
	}
	return d, nil
}

func (w *sparkFlow) changesOf(ctx context.Context, source *store.Table, since int64) (query string, rows int64, err error) {
	table, err := w.session.table(ctx, source)
	if err != nil {
		return "", 0, err
	}
	files := source.Iceberg()
	before, err := files.At(since)(ctx)
	if err != nil {
		return "", 0, err
	}
	query, rows = table.Changes(sparksql.Version{Snapshot: files.Snapshot(since), Files: before.Files()}, sparksql.Version{Snapshot: table.Now(), Files: files.Contents.Files()})
	return query, rows, nil
}

func (w *sparkFlow) explain(ctx context.Context, forceFull string, analyze bool) (api.Explanation, error) {
	d, err := w.decide(ctx, forceFull, false)
	if err == nil && d.strategy == api.Unchanged {
		err = w.compile(ctx, false)
	}
	if err != nil {
		return api.Explanation{}, err
	}
	if d.rows == "" {
		d.rows = w.result()
	}
	e, sql := w.explanation(d.decision), w.session.with(d.rows)
	e.Steps, e.SQL = d.steps, indent(sql)
	e.Incremental, e.Method = w.method()
	if analyze {
		step, began := api.Step{SQL: e.SQL}, time.Now()
		rows, err := w.session.Materialize(ctx, sql)
		step.DurationMS = time.Since(began).Milliseconds()
		if err == nil {
			step.Rows, err = w.session.count(ctx, rows)
		}
		e.Steps = append(e.Steps, step)
		if err != nil {
			return e, err
		}
	}
	e.Plan, err = w.session.Plan(ctx, sql)
	return e, err
}

func (w *sparkFlow) method() (incremental bool, how string) {
	how = "on " + w.runtime + ", "
	if w.route == nil || !w.delta() {
		_, forceFull := w.boundFlow.method()
		return false, how + forceFull
	}
	var untraced []string
	for i, source := range w.sources {
		if slices.Contains(w.route.Untraced, sparksql.Source(i)) {
			untraced = append(untraced, w.shortName(source.Name))
		}
	}
	how += describeScope(w.route.Scope)
	if len(untraced) > 0 {
		how += "; but a change of " + strings.Join(untraced, " or ") + " recomputes the whole query"
	}
	return len(untraced) < len(w.sources), how
}
