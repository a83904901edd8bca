package transform

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/warehouse/store"
)

// run is boundFlow.run on Spark. Each table is written by one commit, after the checks and the key have been tested.
func (w *sparkFlow) run(ctx context.Context, forceFull string, report api.Reporter) error {
	defer func() { w.tx.Close() }()
	d, err := w.decide(ctx, forceFull, !w.job.Simulate)
	if err != nil {
		return err
	}
	reported := w.reportStrategy(d.decision, report)
	if d.strategy == api.Unchanged {
		return nil
	}
	var rows api.Rows
	writes := []*sparkWrite{nil}
	if d.rows != "" {
		report.Logf(api.Info, "computing on %s", w.runtime)
		if rows, writes, err = w.compute(ctx, d, report); err != nil {
			return err
		}
	}
	switch {
	case w.job.Simulate:
		reported.Sample, err = w.sample(ctx, writes[0])
	case d.rows != "":
		err = w.write(ctx, writes)
	default:
		w.next.Rejected = w.last.Rejected
		err = w.commit(ctx)
	}
	if err == nil {
		report.Update(func(run *api.Run) { run.Rows, run.TransformationRun = rows, reported })
	}
	return err
}

// compute finds out what a decision would write.
func (w *sparkFlow) compute(ctx context.Context, d sparkDecision, report api.Reporter) (rows api.Rows, writes []*sparkWrite, err error) {
	result, staged := "(\n"+d.rows+"\n)", d.strategy == api.Incremental || len(w.Checks) > 0 || w.accumulates()
	if staged {
		if result, err = w.session.materialize(ctx, d.rows); d.strategy == api.Incremental {
			err = w.asIncrementalError(err)
		}
		if err == nil {
			rows, err = w.applyChecks(ctx, result, report)
		}
	}
	if err == nil {
		writes, err = w.writesFor(ctx, d, result)
	}
	if err != nil {
		return rows, nil, err
	}
	before := w.targetRows()
	rows.Counts = writes[0].Counts
	after := before + rows.Inserted - rows.Deleted
	if !staged {
		rows.Read = after
	}
	return rows, writes, w.refuseEmptying(before, after)
}

// write has Spark commit, and then saves the flow's state. A run that ends in between leaves a version which the next does not know.
func (w *sparkFlow) write(ctx context.Context, writes []*sparkWrite) (err error) {
	if slices.ContainsFunc(writes, (*sparkWrite).reshapes) {
		if writes[0].table == nil {
			defer func() { w.dropEmptyTarget(ctx, err) }()
		}
		if err := w.reshape(ctx, writes); err != nil {
			return err
		}
	}
	if err := w.session.Set(ctx, map[string]string{"spark.sql.iceberg.snapshot-property." + runKey: w.runID()}); err != nil {
		return err
	}
	for _, write := range writes {
		if err := w.apply(ctx, write); err != nil {
			return err
		} else if write.Total() > 0 {
			// One table is written, so the run has to finish.
			ctx = context.WithoutCancel(ctx)
		}
	}
	if w.Rejects() {
		w.next.Rejected = writes[1].table.Version
	}
	return w.commit(ctx)
}

func (write *sparkWrite) reshapes() bool {
	return write.table == nil || !write.table.Iceberg().Exists() || !write.table.Equal(write.schema)
}

// reshape makes the tables, or gives them their new columns. Spark sees only what is committed, so the run goes on in another transaction.
func (w *sparkFlow) reshape(ctx context.Context, writes []*sparkWrite) error {
	for _, write := range writes {
		table, err := w.prepare(ctx, write.name, write.schema, nil)
		if err != nil {
			return err
		}
		w.tx.Records.Edit(table).Owner = w.Name
	}
	if err := w.tx.Commit(ctx); err != nil {
		return err
	}
	tx, err := w.runner.store.Begin(ctx, w.writes()...)
	if err != nil {
		return err
	}
	w.tx = tx
	for _, write := range writes {
		before := write.table
		if write.table, err = w.tx.Target(ctx, write.name); err != nil {
			return err
		} else if before == nil && write.table.Rows == 0 {
			continue
		}
		// The rows may lie in other files now.
		table, err := w.session.table(ctx, write.table)
		if err == nil {
			err = w.session.Exec(ctx, "refresh table "+table.Name)
		}
		if err == nil {
			err = w.compare(ctx, write)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropEmptyTarget takes away the empty tables of a first run that has failed, which other flows would take for its result.
func (w *sparkFlow) dropEmptyTarget(ctx context.Context, failure error) {
	if failure == nil {
		return
	}
	w.tx.Close()
	w.session.close()
	ctx = context.WithoutCancel(ctx)
	_ = w.runner.store.Update(ctx, w.writes(), func(tx *store.Tx) error {
		target, err := tx.Target(ctx, w.Target)
		if err != nil || target == nil || target.Rows > 0 {
			return err
		}
		return tx.Drop(ctx, target)
	})
}

// apply commits a difference. That names rows by file and position, so it holds only for the snapshot that it was made from.
func (w *sparkFlow) apply(ctx context.Context, write *sparkWrite) error {
	if write.Total() == 0 {
		return nil
	}
	before, err := w.session.table(ctx, write.table)
	if err != nil {
		return err
	}
	conflict := fault.At(write.name.String(), iceberg.ErrConflict)
	err = w.session.Exec(ctx, sparksql.Apply(before.Name, write.difference, write.schema, write.Counts))
	if failure, ok := errors.AsType[*sparkconnect.Error](err); ok && failure.Conflict() {
		return conflict
	} else if err != nil {
		return err
	}
	if write.table, err = w.tx.FileSpaces.Refresh(context.WithoutCancel(ctx), write.name, w.Name); err != nil {
		return err
	}
	none := &iceberg.Snapshot{}
	if write.table == nil {
		return conflict
	}
	now := cmp.Or(write.table.Iceberg().Metadata().Current(), none)
	if now.ID == cmp.Or(before.Now(), none).ID {
		return fault.New("%s has written %s, but not where weir reads it", w.runtime, write.name).Fix("put the space on an object store, or in a folder that both have at one path")
	} else if now.Summary[runKey] != w.runID() || *cmp.Or(now.Parent, &none.ID) != cmp.Or(before.Now(), none).ID {
		return conflict
	}
	return nil
}
