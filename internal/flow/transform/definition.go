package transform

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Reads returns the tables and views that an object's query and checks name. It looks none of them up.
func Reads(ctx context.Context, conn *duck.Conn, p *project.Project, object project.Object) ([]query.Reference, error) {
	f, err := flowOf(object)
	if err != nil {
		return nil, err
	}
	if p.RuntimeOf(object) != "" {
		return f.sparkReads(p)
	}
	reads, err := f.reads(ctx, conn, p)
	for _, check := range f.Checks {
		more, failure := query.Reads(ctx, conn, p, f.Name.Space, selecting(check.Assert))
		reads, err = append(reads, more...), errors.Join(err, failure)
	}
	return reads, err
}

// Check checks an object against the columns of the tables in a transaction,
// and returns the schemas of the tables that a run would write.
func (r *Runner) Check(ctx context.Context, tx *store.Tx, job Job) (map[ident.Name]change.Schema, error) {
	if view, ok := job.Object.(*project.View); ok && !view.Persist {
		bound, err := query.NewCatalog(job.Project, tx).Bind(ctx, view.Name.Space, view.SQL)
		if err == nil {
			_, err = bound.Describe(ctx, tx.Conn, nil)
		}
		return nil, err
	}
	if job.onSpark() {
		return r.checkOnSpark(ctx, tx, job)
	}
	w, err := r.open(ctx, tx, job)
	if err != nil {
		return nil, err
	}
	if err := w.compile(ctx); err != nil {
		return nil, err
	}
	if w.Write == project.Delete {
		return nil, nil
	}
	return w.schemas(), nil
}

func (w *boundFlow) schemas() map[ident.Name]change.Schema {
	schemas := map[ident.Name]change.Schema{w.Target: w.schema}
	if w.Rejects() {
		schemas[w.rejected()] = w.checker().rejectedSchema()
	}
	return schemas
}

// DataLoss says what the next run of a definition that is new or changed would
// discard of a target's rows, which no run could bring back. It returns "" if
// nothing, or if that can't be told until the sources have been loaded.
func (r *Runner) DataLoss(ctx context.Context, job Job) (loss string, err error) {
	f, err := flowOf(job.Object)
	if err != nil {
		return "", err
	}
	err = r.store.View(ctx, func(tx *store.Tx) error {
		target := tx.Records.Get(f.Target)
		if target == nil || target.Rows == 0 || f.Write == project.Delete {
			return nil
		}
		if !f.accumulates() && !recomputable(target) {
			loss = "it holds rows that the query doesn't give, and " + f.Name.Name + " would replace them"
			return nil
		}
		if !f.accumulates() && f.lockedRows() == "" && !tx.Settings(f.Target).History {
			return nil
		}
		job.Offline = true
		if schemas, err := r.Check(ctx, tx, job); err == nil {
			if lost := lostColumns(target, schemas[f.Target]); len(lost) > 0 {
				loss = "the query no longer has " + strings.Join(lost, ", ") + ", where it holds values of earlier runs"
			}
		}
		return ctx.Err()
	})
	return loss, err
}

// AllowDataLoss lets the next run of an object discard what DataLoss has named. The transaction writes its target.
func AllowDataLoss(tx *store.Tx, object project.Object) error {
	f, err := flowOf(object)
	if err != nil {
		return err
	}
	return tx.Documents.Put(allowanceKey(f.Target), true)
}

func allowanceKey(target ident.Name) string { return "transform/may-discard/" + target.Key().SQL() }

func lostColumns(table *store.Record, schema change.Schema) []string {
	return slices.DeleteFunc(table.Names(), func(column string) bool { return schema.Index(column) >= 0 })
}

// Status returns a flow's target and watermarks.
func Status(tx *store.Tx, object project.Object) (*api.TransformationStatus, error) {
	f, err := flowOf(object)
	if err != nil {
		return nil, err
	}
	status := &api.TransformationStatus{Target: f.Target.String(), Watermarks: []api.Watermark{}}
	target := tx.Records.Get(f.Target)
	last, err := f.stateOf(target)
	if err != nil || last.Fingerprint == "" {
		return status, err
	}
	status.Loaded, status.TargetRows, status.ReloadPending = true, target.Rows, last.Reload
	for _, mark := range target.Reads {
		now := tx.Records.Get(mark.Table)
		status.Watermarks = append(status.Watermarks, api.Watermark{
			Source: mark.Table.String(), Version: mark.Version, At: mark.Time(), Pending: now == nil || now.Version != mark.Version,
		})
	}
	return status, nil
}

// Timed reports whether an object's result, as of its last run, can change with time alone.
func Timed(tx *store.Tx, object project.Object) bool {
	f, err := flowOf(object)
	if err != nil {
		return false
	}
	last, _ := f.stateOf(tx.Records.Get(f.Target)) // The next run reports it.
	return last.Timed
}
