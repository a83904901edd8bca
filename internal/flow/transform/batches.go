package transform

import (
	"cmp"
	"context"
	"fmt"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/project"
)

const (
	defaultBatchRows = 1_000_000
	// maxBatches bounds the waste of a tiny size, since each batch scans the sources.
	maxBatches = 1000
)

func (f flow) wantsBatches() bool { return f.Batch != nil || f.RunMode == project.ForMemory }

func (w *boundFlow) whyNotTransparent() string {
	if w.plan == nil {
		return w.whyFull
	}
	return w.plan.WhyOpaque()
}

// batchColumn returns the column by which a full run is split, or "" if it is not.
func (w writer) batchColumn(report api.Reporter) string {
	if !w.wantsBatches() {
		return ""
	}
	// Each batch runs the query anew, so a row must be sure to fall into the same one every time.
	if !w.isTransparent() {
		report.Logf(api.Warning, "running without batches, because %s", w.whyNotTransparent())
		return ""
	}
	if w.Batch != nil {
		name := w.schema.Columns[w.schema.Index(w.Batch.Column)].Name
		if w.plan.Plain(name) {
			return name
		}
		report.Logf(api.Warning, "running without batches, because %s is computed from several rows; batch by a column that is grouped or copied", name)
		return ""
	}
	if scope := w.scope(); len(scope) > 0 {
		return scope[0]
	}
	report.Logf(api.Warning, "running without batches, because the result has no column to split it by")
	return ""
}

// inBatches computes a query in ranges of a column, into a temporary table that
// DuckDB moves to disk as it must. DuckDB carries a range down through joins,
// groups and windows, so that these hold only a batch at a time.
func (w writer) inBatches(ctx context.Context, query, name string, report api.Reporter) (table string, rows int64, err error) {
	size := defaultBatchRows
	if w.Batch != nil {
		size = cmp.Or(w.Batch.Size, size)
	}
	column := ident.Quote(name)
	bounds, err := w.tx.Texts(ctx, fmt.Sprintf(`SELECT min(value)::VARCHAR FROM (
			SELECT value, (sum(n) OVER (ORDER BY value) - n) // greatest(%d, sum(n) OVER () // %d + 1) AS batch
			FROM (SELECT %s AS value, count(*) AS n FROM (%s) GROUP BY 1) WHERE value IS NOT NULL)
		WHERE batch > 0 GROUP BY batch ORDER BY batch`, size, maxBatches, column, query), w.params)
	if err != nil {
		return "", 0, err
	}
	batch := func(condition string) string { return "SELECT * FROM (" + query + ") WHERE " + condition }
	table, rows, err = w.tx.Temp.Create(ctx, batch(column+" IS NULL"), w.params)
	var from *string
	for i := 0; i <= len(bounds) && err == nil; i++ {
		var to *string
		if i < len(bounds) {
			to = &bounds[i]
		}
		var n int64
		n, err = w.tx.Exec(ctx, "INSERT INTO "+table+" "+batch(between(column, from, to)), w.params)
		rows, from = rows+n, to
		report.Update(func(run *api.Run) { run.Rows.Read = rows })
	}
	report.Logf(api.Info, "computed %s in %s by %s", render.Count(rows, "row"), render.Count(len(bounds)+1, "batch"), name)
	return table, rows, err
}
