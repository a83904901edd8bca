package transform

import (
	"context"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Staged is what has been done for a flow before its query runs.
type Staged struct {
	// Provide gives a catalog the rows that the steps read from outside the store.
	Provide func(context.Context, *store.Tx, *query.Catalog) error
	// Clock, unless zero, is the time for which those were chosen, and so the query's present.
	Clock time.Time
	// Draft names one that holds just what the query gives, which are Rows. A new target takes it over.
	Draft ident.Name
	Rows  int64
	// Key is that of a target which the flow does not own.
	Key []string
}

// reads returns the tables and views that the flow's SQL or steps name.
func (f flow) reads(ctx context.Context, conn *duck.Conn, p *project.Project) ([]query.Reference, error) {
	if len(f.Steps) == 0 {
		return query.Reads(ctx, conn, p, f.Name.Space, f.SQL)
	}
	graph, err := steps.Parse(ctx, conn, p, f.object)
	if err != nil {
		return nil, err
	}
	_, err = graph.Output()
	return graph.Reads(), err
}

// bind binds the flow's SQL, or that of its steps.
func (w *boundFlow) bind(ctx context.Context) (*query.Bound, error) {
	if len(w.Steps) == 0 {
		return w.catalog.Bind(ctx, w.Name.Space, w.SQL)
	}
	graph, err := steps.Parse(ctx, w.tx.Conn, w.job.Project, w.object)
	if err != nil {
		return nil, err
	}
	output, err := graph.Output()
	if err == nil && w.job.Staged.Provide != nil {
		err = w.job.Staged.Provide(ctx, w.tx, w.catalog)
	}
	if err != nil {
		return nil, err
	}
	return w.catalog.Bind(ctx, w.Name.Space, graph.Rows(output).SQL)
}

func (w *boundFlow) setClock(ctx context.Context) error {
	if w.job.Staged.Clock.IsZero() {
		return nil
	}
	return w.catalog.FreezeClock(ctx, w.job.Staged.Clock)
}

// pushDown has the sources fetch only the rows that the query needs. Following a change may read others.
func (w *boundFlow) pushDown(ctx context.Context) error {
	if w.plan != nil || w.next.Volatile == "" {
		return nil
	}
	return w.catalog.PushDown(ctx, w.sql)
}

// keepScale keeps the decimal places of a target's column. Where a source declares none, they
// are those that the rows at hand need, which say nothing of the rows of other runs.
func (w *boundFlow) keepScale() {
	if w.target == nil || !w.sources.anyProvided() || !w.accumulates() {
		return
	}
	for i, c := range w.schema.Columns {
		precision, scale, _ := c.Type.Digits()
		if at := w.target.Index(c.Name); at >= 0 && precision == change.MaxPrecision {
			if _, kept, _ := w.target.Columns[at].Type.Digits(); kept > scale {
				w.schema.Columns[i].Type = change.Decimal(precision, kept)
			}
		}
	}
}

// draft returns the draft that holds the rows to write, if one does.
func (w *boundFlow) draft() *store.Table {
	draft := w.tx.Drafts.Get(w.job.Staged.Draft)
	if draft == nil || len(w.Checks) > 0 || !slices.Equal(draft.Columns, w.schema.Columns) {
		return nil
	}
	return draft
}

// Result is a flow's query, for a target that the flow does not own.
type Result struct {
	change.Schema
	// LostPadding returns the columns that pass on values which arrive without their source's padding.
	LostPadding func(context.Context) (connector.Paddings, error)
	// Rows computes the result, and returns a relation that holds it.
	Rows func(context.Context) (relation string, rows int64, err error)
}

// Result binds a flow's query in a transaction.
func (r *Runner) Result(ctx context.Context, tx *store.Tx, job Job) (Result, error) {
	w, err := r.open(ctx, tx, job)
	if err != nil {
		return Result{}, err
	}
	if err := w.compile(ctx); err != nil {
		return Result{}, err
	}
	return Result{w.schema, w.lostPadding, func(ctx context.Context) (string, int64, error) {
		if draft := w.draft(); draft != nil {
			return "(" + draft.Current() + ")", job.Staged.Rows, nil
		}
		relation, rows, err := tx.Temp.Create(ctx, w.writable(w.fullSQL), w.params)
		return relation, rows, w.bound.Explain(err)
	}}, nil
}
