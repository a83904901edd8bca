package transform

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/diff"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/incremental"
	"weir/internal/project"
	"weir/internal/store"
)

// tolerance is the relative difference up to which two floating-point aggregates are one, added up in another order.
const tolerance = 1e-9

// Verify compares a target with the whole query, under the parameters of the last run. Repair then runs it in full, if they differ.
func (r *Runner) Verify(ctx context.Context, job Job, repair bool) (api.Verification, error) {
	result := api.Verification{Name: job.Object.Head().Name.String()}
	var err error
	if job.Parameters, err = r.LastParameters(ctx, job.Object); err != nil {
		return result, err
	}
	err = r.store.View(ctx, func(tx *store.Tx) error {
		if job.onSpark() {
			return r.onSpark(ctx, tx, job, func(w *sparkWork) (err error) {
				result.Tables, err = w.verify(ctx)
				return err
			})
		}
		w, err := r.open(ctx, tx, job)
		if err != nil {
			return err
		}
		result.Tables, err = w.compare(ctx)
		return w.bound.Explain(err)
	})
	result.Equal = !slices.ContainsFunc(result.Tables, func(c api.Comparison) bool { return c.Missing+c.Extra+c.Different > 0 })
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
		last, err := f.stateOf(tx.Table(f.Target))
		if parameters = maps.Clone(last.Parameters); err == nil && last.Fingerprint == "" {
			return fault.New("%s has never run", f.Name).Fix("run it first")
		}
		return err
	})
	maps.DeleteFunc(parameters, func(name, _ string) bool { _, declared := f.Parameters.Lookup(name); return !declared })
	return parameters, err
}

func (w *work) compare(ctx context.Context) ([]api.Comparison, error) {
	if err := w.compile(ctx); err != nil {
		return nil, err
	}
	if err := w.refuseOtherColumns(); err != nil {
		return nil, err
	}
	d := w.full("", nil)
	rows, _, err := w.tx.Temporary(ctx, w.writable(d.rows), w.params)
	if err != nil {
		return nil, err
	}
	write := w.accepted(d, result{table: rows})
	write.Rows, write.Staged = w.lenient(write.Rows), false
	comparison, err := w.tx.Compare(ctx, w.target, write)
	comparison.Note = w.caveat(comparison)
	comparisons := []api.Comparison{comparison}
	if rejected := w.tx.Table(w.rejected()); err == nil && w.Rejects() && rejected != nil && rejected.Equal(w.rejectedSchema()) {
		comparison, err = w.tx.Compare(ctx, rejected, store.Write{Rows: w.rejectedRows(rows), Scope: store.All()})
		comparisons = append(comparisons, comparison)
	}
	return comparisons, err
}

func (w *work) refuseOtherColumns() error {
	if !w.schema.Equal(w.target.Schema) {
		return fault.New("the query has other columns, or another key, than %s", w.Target).Fix("run %s", w.Name.Name)
	}
	return nil
}

// caveat says why a difference need not be a fault, or what was not compared.
func (w *work) caveat(c api.Comparison) string {
	switch differs := c.Missing+c.Extra+c.Different > 0; {
	case differs && w.last.Fingerprint != w.next.Fingerprint:
		return "the query or its settings have changed since the last run"
	case differs && w.next.Restless != "":
		return w.next.Restless
	case differs && slices.ContainsFunc(w.target.Reads, w.moved):
		return "its sources have changed since the last run"
	case len(w.unordered()) > 0:
		return "not compared, since no ORDER BY fixes their values: " + strings.Join(w.unordered(), ", ")
	}
	return ""
}

func (w *work) unordered() []string {
	if w.plan == nil {
		return nil
	}
	return slices.DeleteFunc(w.plan.Unordered(), func(name string) bool { return w.schema.Index(name) < 0 || slices.Contains(w.schema.Key, name) })
}

// lenient gives the rows of a query the stored value wherever SQL allows that one as well.
func (w *work) lenient(rows string) string {
	aggregates := slices.ContainsFunc(slices.Collect(maps.Values(w.next.Functions)), func(f incremental.Function) bool { return f.Aggregate })
	var replacements, exact []string
	for _, column := range w.schema.Columns {
		var allowed string
		name := ident.Quote(column.Name)
		rounds := aggregates && (column.Type == change.Double || column.Type == change.Float) && (w.plan == nil || !w.plan.Plain(column.Name))
		switch {
		case slices.Contains(w.unordered(), column.Name):
			allowed = "s._weir_stored"
		case rounds && !slices.Contains(w.schema.Key, column.Name):
			allowed = fmt.Sprintf("isfinite(w.%[1]s) AND abs(w.%[1]s - s.%[1]s) <= %[2]g * abs(w.%[1]s)", name, tolerance)
		default:
			exact = append(exact, column.Name)
			continue
		}
		replacements = append(replacements, fmt.Sprintf("CASE WHEN %s THEN s.%s ELSE w.%[2]s END AS %[2]s", allowed, name))
	}
	if len(replacements) == 0 {
		return rows
	}
	if len(w.schema.Key) > 0 {
		exact = w.schema.Key
	}
	exact = append(slices.Clip(exact), "_weir_stored")
	return fmt.Sprintf(`SELECT w.* EXCLUDE (_weir_stored) REPLACE (%s) FROM (SELECT *, true AS _weir_stored FROM (%s)) w
		LEFT JOIN (SELECT DISTINCT ON (%s) * FROM (SELECT *, true AS _weir_stored FROM (%s))) s ON %s`,
		strings.Join(replacements, ", "), rows, ident.QuoteList(exact), w.target.Current(), diff.Match("w", "s", exact))
}
