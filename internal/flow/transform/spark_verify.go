package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/warehouse/store"
)

// verify compares the target with the query's result, on Spark.
func (w *sparkFlow) verify(ctx context.Context) (comparisons []api.Comparison, err error) {
	if err := w.compile(ctx, false); err != nil {
		return nil, err
	} else if err := w.refuseOtherColumns(); err != nil {
		return nil, err
	}
	rows, err := w.session.materialize(ctx, w.result())
	if err != nil {
		return nil, err
	}
	writes, err := w.writesFor(ctx, w.full(""), rows)
	for _, write := range writes {
		c, err := w.comparison(ctx, write)
		if err != nil {
			return nil, err
		}
		comparisons = append(comparisons, c)
	}
	if err == nil {
		comparisons[0].Note = w.caveat(comparisons[0], false)
	}
	return comparisons, err
}

func (w *sparkFlow) comparison(ctx context.Context, write *sparkWrite) (c api.Comparison, err error) {
	c = api.Comparison{Target: write.name.String(), Missing: write.Inserted, Extra: write.Deleted}
	if c.Rows, err = w.session.count(ctx, "("+write.rows+")"); err != nil || write.Total() == 0 {
		return c, err
	}
	names, differences := write.schema.Names(), write.difference
	if len(write.schema.Key) > 0 {
		names, differences = write.schema.Key, fmt.Sprintf("(select * from %s where %s <> '%s' or not (%s))", write.difference, sparksql.Action, sparksql.Update, w.differsOnlyByRounding())
	}
	rows, err := w.session.query(ctx, fmt.Sprintf("select %[1]s || ': ' || %[2]s, count_if(%[1]s = '%[3]s') over () from %[4]s order by %[5]s limit %[6]d",
		sparksql.Action, sparksql.Label(names), sparksql.Update, differences, sparksql.List(names), store.NamedKeys))
	for _, row := range rows {
		c.Keys, c.Different = append(c.Keys, row.Text(0)), row.Int(1)
	}
	return c, err
}

// differsOnlyByRounding is the condition that an updated row differs only as floating-point numbers do that are added up in another order.
func (w *sparkFlow) differsOnlyByRounding() string {
	var conditions []string
	for _, column := range w.schema.Columns {
		now := sparksql.Quote(column.Name)
		was, rounded := sparksql.Before+"."+now, "false"
		if (column.Type == change.Double || column.Type == change.Float) && !slices.Contains(w.unchangedColumns, column.Name) {
			rounded = fmt.Sprintf("abs(%[1]s) < double('inf') and abs(%[1]s - %[2]s) <= %[3]g * abs(%[1]s)", now, was, tolerance)
		}
		conditions = append(conditions, fmt.Sprintf("(%s <=> %s or (%s) is true)", now, was, rounded))
	}
	return strings.Join(conditions, " and ")
}
