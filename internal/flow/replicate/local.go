package replicate

import (
	"context"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// local is the destination of tables in the store. Their rows commit together with their positions,
// so no write is ever in doubt, and nothing has to be sent, inspected or cleaned up.
type local struct{}

func (local) can() capabilities {
	return capabilities{keepDrafts: true, editRows: true, lookUpRows: true, readBack: true, checkKeys: true, excludeOthers: true}
}

func (local) recover(context.Context, *run) error                  { return nil }
func (local) inspect(context.Context, []*object) error             { return nil }
func (local) nextSequence(*object) int64                           { return 0 }
func (local) beginLoad(*run, *load) error                          { return nil }
func (local) abortLoad(context.Context, *load)                     {}
func (local) send(context.Context, *applier, []*publication) error { return nil }

// unpad leaves the work to Reshape, which every write to such a table begins with.
func (local) unpad(context.Context, *run, *plan) error { return nil }

func (local) readState(tx *store.Tx, flow ident.Name, o *object) error {
	own := state.RecordOf(o.live.table, flow)
	filled := o.live.table != nil && o.live.table.Rows > 0
	o.target.open = query.IsOpen(tx, o.Target)
	o.target.foreign = o.target.open || filled && (own == nil || own.Foreign || o.live.record == nil && o.keepsRows())
	return nil
}

func (local) loadPartitions(ctx context.Context, c copier, session *store.Session, copies []*partitionCopy) error {
	tx, err := session.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	for _, part := range copies {
		if err := fillDraft(tx, part.load, c.rows(part)); err != nil {
			part.load.cancel(err)
			return err
		}
	}
	return c.commit(ctx, tx, copies)
}

func fillDraft(tx *store.Tx, l *load, rows connector.Rows) error {
	if err := l.shape.Prepare(l.ctx, tx.Conn); err != nil {
		return err
	}
	return tx.Drafts.Load(l.ctx, l.draft.table, l.shape.Rows(duck.Appended), l.shape.Source.Schema().Columns, rows)
}

func (local) apply(ctx context.Context, tx *commitTx, t *follower) error {
	table, err := tx.Open(ctx, t.current(tx.Tx))
	if err != nil {
		return err
	}
	if t.outdated() {
		delete(tx.progress.Positions, table.Epoch)
		if table, err = tx.Reshape(ctx, table, t.shape.Target, t.reshaping(table.Record)); err != nil {
			return err
		}
		if err := t.currentRecord().Save(tx.Tx, table.Record); err != nil {
			return err
		}
		tx.keepPosition(table.Epoch)
	}
	if !t.polled() {
		tx.progress.Positions[table.Epoch] = max(t.position, tx.applier.reached)
	} else if err := state.UpdateRecord(tx.Tx, table.Record, t.advance); err != nil {
		return err
	}
	t.counts = change.Counts{}
	if !t.dirty() {
		return nil
	}
	if rows, deleted := t.foldFew(); rows != nil && table.CanOverwrite(rows) {
		t.counts, err = tx.Overwrite(ctx, table, rows, deleted)
		return err
	}
	write, err := t.fold(ctx, tx.Tx, table)
	if err != nil {
		return err
	}
	if t.counts, err = tx.Merge(ctx, table, write); err != nil {
		return err
	}
	return tx.Temp.DropAll(ctx)
}

// reshaping says how a table's stored rows, old versions too, get to the object's present shape.
func (o *object) reshaping(table *store.Record) store.Reshaping {
	how := store.Reshaping{Renamed: o.columns.renamed, Lossy: o.allowsDataLoss(), Convert: map[string]func(string, change.Type) string{}}
	if was := state.RecordOf(table, table.Owner); was != nil {
		how.Unpad = o.storedPadding(was)
		for name := range o.shape.Masks {
			if was.Masks[name] == "" && table.Index(name) >= 0 {
				how.Convert[name] = shape.Masked
			}
		}
	}
	return how
}

func (local) storedRows(_ context.Context, _ *object, table *store.Table, _ []change.Column, _ spool) (string, error) {
	return "(" + table.Current() + ")", nil
}

func (local) normalizer(context.Context, *object, []change.Column) (roundTrip, error) {
	return nil, nil
}
