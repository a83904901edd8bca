package transform

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// Verify compares a target with the whole query, under the parameters and the clock of the last run. Repair then runs it in full, if they differ.
func (r *Runner) Verify(ctx context.Context, job Job, repair bool) (api.Verification, error) {
	result := api.Verification{Name: job.Object.Head().Name.String()}
	var err error
	if job.Parameters, err = r.LastParameters(ctx, job.Object); err != nil {
		return result, err
	}
	err = r.store.View(ctx, func(tx *store.Tx) error {
		if job.onSpark() {
			return r.onSpark(ctx, tx, job, func(w *sparkFlow) (err error) {
				result.Tables, err = w.verify(ctx)
				return err
			})
		}
		w, err := r.open(ctx, tx, job)
		if err != nil {
			return err
		}
		if result.Tables, err = (verifier{w}).compare(ctx); err != nil {
			return w.bound.Explain(err)
		}
		stages, err := verifier{w}.compareStages(ctx)
		result.Tables = append(result.Tables, stages...)
		return w.bound.Explain(err)
	})
	result.Equal = !slices.ContainsFunc(result.Tables, differs)
	if err != nil || result.Equal || !repair {
		return result, err
	}
	job.Reload = true
	err = r.Run(ctx, job, api.Silence{})
	result.Repaired = err == nil
	return result, err
}

// LastParameters returns those of an object's last run, if that has left a target which can be verified.
func (r *Runner) LastParameters(ctx context.Context, object project.Object) (parameters map[string]string, err error) {
	f, err := flowOf(object)
	if err != nil {
		return nil, err
	}
	if f.accumulates() && f.Write != project.Upsert {
		return nil, fault.Invalidf("%s %ss, so no query says what its target should hold", f.Name, f.Write)
	}
	err = r.store.View(ctx, func(tx *store.Tx) error {
		last, err := f.stateOf(tx.Records.Get(f.Target))
		parameters = f.declared(last.Parameters)
		if err == nil && last.Fingerprint == "" {
			return fault.New("%s has never run", f.Name).Fix("run it first")
		}
		return err
	})
	return parameters, err
}

// verifier compares the tables that a flow writes with its whole query.
type verifier struct{ *boundFlow }

func (v verifier) compare(ctx context.Context) ([]api.Comparison, error) {
	if v.last.Now != 0 {
		if err := v.catalog.FreezeClock(ctx, time.UnixMicro(v.last.Now)); err != nil {
			return nil, err
		}
	}
	if err := v.compile(ctx); err != nil {
		return nil, err
	}
	if err := v.refuseOtherColumns(); err != nil {
		return nil, err
	}
	// Unless the last run has noted how it decided ties, they may have gone any way.
	if v.plan != nil && v.plan.BreaksTies() && v.last.Plan.Choices == "" {
		v.plan, v.fullSQL = nil, v.sql
	}
	tables, err := v.written(ctx)
	if err != nil {
		return nil, err
	}
	d := v.full("", nil)
	rows, _, err := v.tx.Temp.Create(ctx, v.writable(d.rows), v.params)
	if err != nil {
		return nil, err
	}
	comparisons := make([]api.Comparison, len(tables))
	for i, t := range tables {
		write := store.Write{Scope: t.scope}
		if i == 0 {
			write = v.accepted(d, result{table: rows})
		}
		write.Rows, write.Staged = v.ignoreRounding(t, t.rowsOf(rows), t.Current()), false
		if comparisons[i], err = v.tx.Compare(ctx, t.Table, write); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(comparisons, differs) {
		return comparisons, nil
	}
	clockMoved, err := v.clockHasMoved(ctx)
	if err != nil {
		return nil, err
	}
	err = v.recompareIgnoringTies(ctx, tables, comparisons, rows)
	comparisons[0].Note = v.caveat(comparisons[0], clockMoved)
	// A variant may fail where the query does not, as on a row that only it keeps.
	if failure, ok := errors.AsType[*duck.Error](err); ok && ctx.Err() == nil {
		message, _, _ := strings.Cut(failure.Message, ":")
		comparisons[0].Note = cmp.Or(comparisons[0].Note, "could not check whether ties in the query explain this ("+message+")")
		return comparisons, nil
	}
	return comparisons, err
}

func differs(c api.Comparison) bool { return c.Missing+c.Extra+c.Different > 0 }

// recompareIgnoringTies amends the comparisons that differ, if the query leaves anything open.
func (v verifier) recompareIgnoringTies(ctx context.Context, tables []written, comparisons []api.Comparison, result string) error {
	variants, err := v.runVariants(ctx)
	if err != nil || len(variants.Ties)+len(variants.Sums) == 0 {
		return err
	}
	for i, t := range tables {
		if !differs(comparisons[i]) {
			continue
		}
		tolerated, err := v.ignoreTies(ctx, t, comparisons[i], result, variants)
		if err != nil {
			return err
		}
		comparisons[i] = tolerated
	}
	return nil
}

func (w *boundFlow) refuseOtherColumns() error {
	if !w.schema.Equal(w.target.Schema) {
		return fault.New("the query has other columns, or another key, than %s", w.Target).Fix("run %s", w.Name.Name)
	}
	return nil
}

// caveat says why a difference need not be a fault.
func (w *boundFlow) caveat(c api.Comparison, clockMoved bool) string {
	switch {
	case !differs(c):
		return c.Note
	case w.last.Fingerprint != w.next.Fingerprint:
		return "the query or its settings have changed since the last run"
	case w.next.Volatile != "":
		return w.next.Volatile
	case w.sources.changedSince(w.target.Reads):
		return "its sources have changed since the last run"
	case clockMoved:
		return "the query reads the date or time, which has changed since the last run"
	}
	return ""
}

// written is a table that a flow writes.
type written struct {
	*store.Table
	// rowsOf returns its part of a table with the whole result.
	rowsOf func(result string) string
	scope  store.Scope
	// upserts is set if it may have more rows than the query, and unlocked is the condition on those that a run writes.
	upserts      bool
	unlockedRows string
}

// written returns the target, and the table of its rejected rows if it has one.
func (v verifier) written(ctx context.Context) ([]written, error) {
	upserts := v.accumulates() && v.Write == project.Upsert
	tables := []written{{Table: v.target, rowsOf: v.checker().acceptedRows, scope: v.scopeOf(v.full("", nil)), upserts: upserts, unlockedRows: v.unlockedRows()}}
	if !v.Rejects() {
		return tables, nil
	}
	rejected, err := v.tx.Target(ctx, v.rejected())
	if rejected != nil && rejected.Equal(v.checker().rejectedSchema()) {
		tables = append(tables, written{Table: rejected, rowsOf: v.checker().rejectedRows, scope: store.All()})
	}
	return tables, err
}

// compareStages compares the stages that the next run would build on, with the sources' changes applied, with their queries.
func (v verifier) compareStages(ctx context.Context) (comparisons []api.Comparison, err error) {
	if v.plan == nil || len(v.target.Stages) == 0 || v.whyLastRunIsUnusable() != "" {
		return nil, nil
	}
	if whyFull, err := v.startUpdate(ctx, ""); err != nil || whyFull != "" {
		return nil, err
	}
	if err := v.update.FollowStages(); err != nil {
		return nil, err
	}
	differences, err := v.update.Verify()
	for _, d := range differences {
		comparisons = append(comparisons, api.Comparison{Target: v.Target.String() + ", the stage of " + d.Holds, Rows: d.Rows, Missing: d.Missing, Extra: d.Extra})
	}
	return comparisons, err
}
