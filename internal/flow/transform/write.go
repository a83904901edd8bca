package transform

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// writer writes the tables of a flow that runs in DuckDB.
type writer struct{ *boundFlow }

// write carries out a decision, short of the commit.
func (w writer) write(ctx context.Context, d decision, report api.Reporter) (rows api.Rows, err error) {
	if d.rows == "" {
		return rows, nil
	}
	if w.Write == project.Delete {
		return w.remove(ctx)
	} else if draft := w.draft(); draft != nil && w.target == nil && !query.IsOpen(w.tx, w.Target) {
		return w.adopt(ctx, draft)
	}
	before := w.targetRows()
	var unpadded connector.Paddings
	if d.strategy != api.Incremental { // A table that loses its padding gets a new epoch.
		if unpadded, err = w.lostPadding(ctx); err != nil {
			return rows, err
		}
	}
	if err := w.checkPaddedKey(ctx, unpadded); err != nil {
		return rows, err
	}
	if w.target, err = w.prepare(ctx, w.Target, w.schema, unpadded); err != nil {
		return rows, err
	}
	result, err := w.compute(ctx, d, report)
	if err != nil {
		return rows, err
	}
	if rows.Rejected, err = w.applyChecks(ctx, result.table, report); err != nil {
		return rows, err
	}
	if rows.Counts, err = w.tx.Merge(ctx, w.target, w.accepted(d, result)); err != nil {
		return rows, w.explainDuplicate(err)
	}
	w.target = w.tx.Latest(w.target)
	rows.Read = result.rows
	if result.table == "" {
		rows.Read = w.target.Rows
	}
	if err = w.refuseEmptying(before, w.target.Rows); err == nil && w.Rejects() {
		err = w.writeRejected(ctx, d, result)
	}
	return rows, err
}

// refuseEmptying takes how many rows the target has before and after a run.
func (w *boundFlow) refuseEmptying(before, after int64) error {
	if before > 0 && after == 0 && !w.delta() && !w.AllowEmpty {
		return w.at(fault.New("the query gives no rows, and would empty %s", w.Target.Name).Fix("set allow_empty: true if that is right"))
	}
	return nil
}

func (w *boundFlow) targetRows() int64 {
	if w.target == nil {
		return 0
	}
	return w.target.Rows
}

// result is the rows that a run has computed, or the query that will.
type result struct {
	query string
	// table holds them, unless they go straight to the target, and then rows counts them.
	table string
	rows  int64
}

func (w writer) compute(ctx context.Context, d decision, report api.Reporter) (r result, err error) {
	r.query = w.writable(d.rows)
	if d.strategy == api.Incremental {
		r.table, r.rows, err = w.tx.Temp.Create(ctx, r.query, w.params)
		return r, err
	}
	if draft := w.draft(); draft != nil {
		r.table, r.rows = "("+draft.Current()+")", w.job.Staged.Rows
	} else if column := w.batchColumn(report); column != "" {
		r.table, r.rows, err = w.inBatches(ctx, r.query, column, report)
	} else if len(w.Checks) > 0 || w.accumulates() || w.unlockedRows() != "" {
		r.table, r.rows, err = w.tx.Temp.Create(ctx, r.query, w.params)
	}
	return r, err
}

// accepted returns the write that brings the target up to date.
func (w *boundFlow) accepted(d decision, r result) store.Write {
	write := store.Write{Rows: r.query, Args: []any{w.params}, Scope: w.scopeOf(d), Unique: w.unique()}
	write.Large = w.sources.anyLargeRows()
	if r.table != "" {
		// A part of the query that the plan doesn't take apart may have a collation, which the store must shed.
		write.Rows, write.Args, write.Staged = w.checker().acceptedRows(r.table), nil, w.isTransparent() || w.draft() != nil
	}
	return write
}

// scopeOf returns the stored rows that a run replaces.
func (w *boundFlow) scopeOf(d decision) store.Scope {
	scope := store.All()
	switch {
	case w.accumulates() && w.Write == project.Upsert:
		scope = store.Upsert()
	case w.accumulates():
		scope = store.Scope{}
	case len(d.scope) > 0:
		scope = store.Matching("("+d.affected.Keys+")", d.scope)
	}
	return scope.And(w.unlockedRows())
}

func (w writer) writeRejected(ctx context.Context, d decision, r result) error {
	table, err := w.prepare(ctx, w.rejected(), w.checker().rejectedSchema(), nil)
	if err != nil {
		return err
	}
	w.tx.Records.Edit(table).Owner = w.Name
	scope := w.scopeOf(d)
	if w.accumulates() && w.Write == project.Upsert {
		scope = store.All()
	}
	_, err = w.tx.Merge(ctx, table, store.Write{Rows: w.checker().rejectedRows(r.table), Scope: scope})
	return err
}

// prepare creates a table that the flow writes, or gives it the columns of a changed query.
func (w *boundFlow) prepare(ctx context.Context, name ident.Name, schema change.Schema, unpadded connector.Paddings) (*store.Table, error) {
	table := w.tx.Records.Get(name)
	if query.IsOpen(w.tx, name) {
		return nil, w.at(fault.New("%s is an open table", name).Fix("choose another target, or discard it with weir drop"))
	}
	if table == nil {
		created, err := w.tx.Create(ctx, name, w.Name, schema)
		if err == nil {
			created.Unpadded = unpadded
		}
		return created, err
	}
	replacing := !w.accumulates() && w.unlockedRows() == ""
	irreplaceable := !replacing && table.Rows > 0 || w.tx.Settings(name).History && table.Rows+table.Retired > 0
	var allowed bool
	if _, err := w.tx.Documents.Get(allowanceKey(w.Target), &allowed); err != nil {
		return nil, err
	}
	if lost := lostColumns(table, schema); len(lost) > 0 && irreplaceable && !allowed && !w.job.AllowDataLoss {
		return nil, w.at(fault.New("the query no longer has %s, and %s holds values from earlier runs in it", strings.Join(lost, ", "), name.Name).
			Fix("select it again, or discard them with weir run %s --allow-data-loss", w.Name.Name))
	}
	return w.tx.Reshape(ctx, table, schema, store.Reshaping{Replacing: replacing, Unpad: unpadded.Except(table.Unpadded)})
}

func (w *boundFlow) explainDuplicate(err error) error {
	duplicate, ok := errors.AsType[*store.DuplicateKey](err)
	switch {
	case !ok:
		return err
	case w.unlockedRows() != "" && w.unique():
		return fault.At(w.Target.String(), fault.New("%w, one of them in a locked partition", duplicate).Fix("unlock it, or add %s to key:", w.partitions.Column))
	case w.accumulates() && w.Write == project.Append:
		return fault.At(w.Target.String(), fault.New("%w", duplicate).Fix("append only new keys, use write: upsert, or leave out key:"))
	}
	return err
}

// sampleRows is how many rows a simulated run shows.
const sampleRows = 10

// sample returns some of the rows that the run wrote to a target which was as before, or nil.
func (w writer) sample(ctx context.Context, before *store.Table) (*api.Sample, error) {
	var since int64
	if before != nil {
		since = before.Version
	}
	sample := &api.Sample{Columns: w.schema.Names(), Rows: [][]*string{}}
	order := ""
	if len(w.schema.Key) > 0 {
		order = "ORDER BY " + ident.QuoteList(w.schema.Key)
	}
	first := fmt.Sprintf("SELECT COLUMNS(*)::VARCHAR FROM (FROM (%s) %s LIMIT %d)", w.target.Added(since), order, sampleRows)
	return sample, w.tx.Each(ctx, first, func(row *duck.Rows) error {
		sample.Rows = append(sample.Rows, row.Texts())
		return nil
	})
}

// adopt makes a draft the target, without writing its rows again.
func (w writer) adopt(ctx context.Context, draft *store.Table) (rows api.Rows, err error) {
	if w.target, err = w.tx.Drafts.PublishAs(ctx, draft, w.Target, w.schema.Key); err != nil {
		return rows, err
	}
	if w.target.Unpadded, err = w.lostPadding(ctx); err != nil {
		return rows, err
	}
	return api.Rows{Read: w.target.Rows, Counts: change.Counts{Inserted: w.target.Rows}}, nil
}

// NothingToDeleteFrom is the error for a flow that deletes from a table which nobody has made.
func NothingToDeleteFrom(target ident.Name) error {
	return fault.Invalidf("there is no table %s to delete from", target.Name).Fix("to delete from a table that others fill, declare it under tables: with open: true")
}

// remove deletes the target's rows that have the result's keys.
func (w writer) remove(ctx context.Context) (rows api.Rows, err error) {
	if w.target == nil {
		return rows, w.at(NothingToDeleteFrom(w.Target))
	}
	for _, name := range w.schema.Key {
		if w.target.Index(name) < 0 {
			return rows, w.at(fault.New("%s has no column %s", w.Target.Name, name).Fix("%s", ident.Suggest(name, w.target.Names(), "correct key:")))
		}
	}
	keys, n, err := w.tx.Temp.Create(ctx, "select "+ident.QuoteList(w.schema.Key)+" from ("+w.sql+")", w.params)
	rows.Read = n
	if err == nil {
		rows.Counts, err = w.tx.Merge(ctx, w.target, store.Write{Scope: store.Matching(keys, w.schema.Key)})
	}
	return rows, err
}
