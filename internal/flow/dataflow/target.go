package dataflow

import (
	"context"
	"strings"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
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
		return tx.Temp.Create(ctx, "select distinct "+ident.QuoteList(result.Key)+" from "+relation)
	}
	return relation, rows, fault.At(flow.Name.String(), store.CheckKey(ctx, tx.Conn, relation, result.Key))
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
	err = w.checkPaddedKey(ctx, tx, flow, result, func(padding connector.Paddings) (bool, error) {
		return w.replicator.MayHavePaddedKey(ctx, w.job.Project, s, padding)
	})
	if err != nil {
		return rows, err
	}
	relation, n, err := compute(ctx, tx, flow, result)
	rows.Read, s.Count = n, n
	if err != nil {
		return rows, err
	} else if w.job.Simulate {
		return rows, w.replicator.CheckSend(ctx, w.job.Project, s)
	}
	s.Rows = func(emit connector.Emit) error { return tx.Batches(ctx, "from "+relation, s.Schema.Columns, emit) }
	rows.Counts, err = w.replicator.Send(ctx, w.job.Project, s)
	return rows, err
}

// openTarget is a result that is written to an open table.
type openTarget struct {
	result transform.Result
	// filled are the table's columns that the result has.
	filled change.Schema
}

// bindOpen checks a flow's result against its open table, whose primary key is the flow's unless that names one.
func (w *work) bindOpen(ctx context.Context, tx *store.Tx, flow *project.DataFlow) (t openTarget, err error) {
	name := flow.Target.Table
	if err := query.DeployOpen(ctx, tx, w.job.Project.Table(name)); err != nil {
		return t, err
	}
	all, err := query.OpenSchema(ctx, tx.Conn, name)
	if err != nil {
		return t, err
	}
	job := w.job
	if flow.Write == project.Upsert || flow.Write == project.Delete {
		job.Staged.Key = all.Key
	}
	if t.result, err = w.transformer.Result(ctx, tx, job); err != nil {
		return t, err
	}
	t.filled.Key = t.result.Key
	for _, c := range written(flow, t.result.Schema).Columns {
		i := all.Index(c.Name)
		if i < 0 {
			return t, fault.At(flow.At.String(), fault.Invalidf("%s has no column %s", name.Name, c.Name).
				Fix("%s", ident.Suggest(c.Name, all.Names(), "leave it out in a select step, or add it to the table")))
		}
		t.filled.Columns = append(t.filled.Columns, all.Columns[i])
	}
	return t, nil
}

func (w *work) writeOpen(ctx context.Context, tx *store.Tx, flow *project.DataFlow) (rows api.Rows, err error) {
	t, err := w.bindOpen(ctx, tx, flow)
	if err != nil {
		return rows, err
	}
	err = w.checkPaddedKey(ctx, tx, flow, t.result, func(padding connector.Paddings) (bool, error) {
		return query.OpenHasPadding(ctx, tx, flow.Target.Table, padding)
	})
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
	if relation, rows.Read, err = tx.Temp.Create(ctx, "select "+strings.Join(list, ", ")+" from "+relation); err == nil {
		rows.Counts, err = query.WriteOpen(ctx, tx, flow.Target.Table, flow.Write, relation, t.filled)
	}
	if flow.Write == project.Replace && rows.Deleted > 0 && rows.Read == 0 && !flow.AllowEmpty {
		err = fault.New("the steps give no rows, and would empty it").Fix("set allow_empty: true if that is right")
	}
	return rows, fault.At(flow.Target.Table.String(), query.Plain(err))
}
