package dataflow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/diff"
	"weir/internal/duck"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/replicate"
	"weir/internal/store"
	"weir/internal/transform"
)

// write takes the result to the flow's target.
func (w *work) write(ctx context.Context) error {
	flow, ok := w.job.Object.(*project.DataFlow)
	if !ok {
		return w.transformer.Run(ctx, w.job, w.report)
	}
	var writes []ident.Name
	if flow.Target.Connection == "" {
		writes = append(writes, flow.Target.Table)
	}
	tx, err := w.store.Begin(ctx, writes...)
	if err != nil {
		return err
	}
	defer tx.Close()
	var rows api.Rows
	switch {
	case flow.Target.Connection != "":
		rows, err = w.send(ctx, tx, flow)
	case flow.Target.Open || query.IsOpen(tx, flow.Target.Table):
		if rows, err = w.writeOpen(ctx, tx, flow); err == nil && !w.job.Simulate {
			err = tx.Commit(ctx)
		}
	default:
		tx.Close()
		return w.transformer.Run(ctx, w.job, w.report)
	}
	if err == nil {
		w.report.Update(func(run *api.Run) { run.Rows = rows })
	}
	return err
}

// compute returns a relation with a result's rows, which have keys of their own unless they say what to delete.
func compute(ctx context.Context, tx *store.Tx, flow *project.DataFlow, result transform.Result) (relation string, rows int64, err error) {
	if relation, rows, err = result.Rows(ctx); err != nil || len(result.Key) == 0 {
		return relation, rows, err
	}
	if flow.Write == project.Delete {
		return tx.Temporary(ctx, "select distinct "+ident.QuoteList(result.Key)+" from "+relation)
	}
	shared, err := tx.Texts(ctx, diff.Duplicate(relation, result.Key))
	if len(shared) > 0 {
		err = fault.At(flow.Name.String(), fault.New("%w", &store.DuplicateKey{Key: shared[0]}).Fix("make the rows unique, or set a key: that tells them apart"))
	}
	return relation, rows, err
}

// written returns the columns of a result that reach the target.
func written(flow *project.DataFlow, result change.Schema) change.Schema {
	if flow.Write == project.Delete {
		result.Columns = result.KeyColumns()
	}
	return result
}

func shipment(flow *project.DataFlow, result change.Schema) replicate.Shipment {
	result = written(flow, result)
	result.Columns = change.Carriers(result.Columns)
	t := flow.Target
	return replicate.Shipment{
		Flow: flow.Name, Connection: t.Connection, Container: t.Container, Name: t.Name, Output: t.Output,
		Write: flow.Write, AllowEmpty: flow.AllowEmpty, Schema: result,
	}
}

func (w *work) send(ctx context.Context, tx *store.Tx, flow *project.DataFlow) (rows api.Rows, err error) {
	result, err := w.transformer.Result(ctx, tx, w.job)
	if err != nil {
		return rows, err
	}
	s := shipment(flow, result.Schema)
	relation, n, err := compute(ctx, tx, flow, result)
	if rows.Read, s.Count = n, n; err != nil {
		return rows, err
	} else if w.job.Simulate {
		return rows, w.replicator.CheckSend(ctx, w.job.Project, s)
	}
	s.Rows = func(emit connector.Emit) error { return tx.Batches(ctx, "from "+relation, s.Schema.Columns, emit) }
	rows.Counts, err = w.replicator.Send(ctx, w.job.Project, s)
	return rows, err
}

// openTarget is an open table with the result that is written to it.
type openTarget struct {
	*project.DataFlow
	table string
	// all are the table's columns, and filled those that the result has.
	all, filled change.Schema
	result      transform.Result
}

// bindOpen holds a flow's result against its open table, whose primary key is the flow's unless that names one.
func (w *work) bindOpen(ctx context.Context, tx *store.Tx, flow *project.DataFlow) (t openTarget, err error) {
	name := flow.Target.Table
	t = openTarget{DataFlow: flow, table: duck.Catalog + "." + name.SQL()}
	if err := query.DeployOpen(ctx, tx, w.job.Project.Table(name)); err != nil {
		return t, err
	}
	if t.all.Columns, err = tx.Describe(ctx, "from "+t.table); err != nil {
		return t, err
	}
	job := w.job
	if flow.Write == project.Upsert || flow.Write == project.Delete {
		if job.Staged.Key, err = tx.Texts(ctx, "select column_name from (describe "+t.table+") where key = 'PRI'"); err != nil {
			return t, err
		}
	}
	if t.result, err = w.transformer.Result(ctx, tx, job); err != nil {
		return t, err
	}
	t.filled.Key = t.result.Key
	for _, c := range written(flow, t.result.Schema).Columns {
		i := t.all.Index(c.Name)
		if i < 0 {
			return t, fault.At(flow.At.String(), fault.Invalidf("%s has no column %s", name.Name, c.Name).
				Fix("%s", ident.Suggest(c.Name, t.all.Names(), "leave it out in a select step, or add it to the table")))
		}
		t.filled.Columns = append(t.filled.Columns, t.all.Columns[i])
	}
	return t, nil
}

func (w *work) writeOpen(ctx context.Context, tx *store.Tx, flow *project.DataFlow) (rows api.Rows, err error) {
	t, err := w.bindOpen(ctx, tx, flow)
	if err != nil {
		return rows, err
	}
	relation, _, err := compute(ctx, tx, flow, t.result)
	if err != nil {
		return rows, err
	}
	list := make([]string, len(t.filled.Columns))
	for i, c := range written(flow, t.result.Schema).Columns {
		list[i] = converted(c, t.filled.Columns[i], "round or cast it in a select step, or widen the column")
	}
	if relation, rows.Read, err = tx.Temporary(ctx, "select "+strings.Join(list, ", ")+" from "+relation); err == nil {
		rows.Counts, err = t.apply(ctx, tx, relation, rows.Read)
	}
	return rows, fault.At(flow.Target.Table.String(), query.Plain(err))
}

// apply writes a relation of n rows with the filled columns.
func (t openTarget) apply(ctx context.Context, tx *store.Tx, relation string, n int64) (counts change.Counts, err error) {
	match := diff.Match("t", "r", t.filled.Key)
	switch t.Write {
	case project.Delete:
		counts.Deleted, err = tx.Exec(ctx, fmt.Sprintf("delete from %s t using %s r where %s", t.table, relation, match))
		return counts, err
	case project.Replace:
		if counts.Deleted, err = tx.Exec(ctx, "delete from "+t.table); counts.Deleted > 0 && n == 0 && !t.AllowEmpty {
			return counts, fault.New("the steps give no rows, and would empty it").Fix("set allow_empty: true if that is right")
		}
	case project.Upsert:
		counts.Updated, err = t.update(ctx, tx, relation, match)
		relation = fmt.Sprintf("%s r anti join %s t on %s", relation, t.table, match)
	default:
	}
	if err == nil {
		counts.Inserted, err = tx.Exec(ctx, "insert into "+t.table+" by name select * from "+relation)
	}
	return counts, err
}

// update replaces the rows that differ, as the store never runs UPDATE. They keep the columns that the result lacks.
func (t openTarget) update(ctx context.Context, tx *store.Tx, relation, match string) (int64, error) {
	list := make([]string, len(t.all.Columns))
	for i, c := range t.all.Columns {
		if list[i] = "t." + ident.Quote(c.Name); slices.Contains(t.filled.Columns, c) {
			list[i] = "r." + ident.Quote(c.Name)
		}
	}
	changed, n, err := tx.Temporary(ctx, fmt.Sprintf("select t.rowid as %s, %s from %s t join %s r on %s where not (%s)",
		diff.Row, strings.Join(list, ", "), t.table, relation, match, diff.Same("t", "r", t.filled.Columns)))
	if err != nil || n == 0 {
		return 0, err
	}
	return n, tx.Script(ctx, fmt.Sprintf("delete from %[1]s where rowid in (select %[2]s from %[3]s); insert into %[1]s select * exclude (%[2]s) from %[3]s", t.table, diff.Row, changed))
}
