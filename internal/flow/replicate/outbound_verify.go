package replicate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

func (d *outbound) verify(ctx context.Context, tx *commitTx, p *publication, draft *store.Table) error {
	copied, err := d.copyTable(ctx, tx.Tx, p.object, draft.Schema)
	if err != nil {
		return err
	}
	wanted, err := d.normalizeDraft(ctx, tx.Tx, p.object, draft, copied)
	if err != nil {
		return err
	}
	write, err := p.compare(ctx, tx, copied, wanted)
	if err != nil {
		return err
	}
	if c := p.comparison; p.verification.repair && c.Missing+c.Extra+c.Different > 0 {
		if err := d.repair(ctx, tx, p, copied, write); err != nil {
			return err
		}
	}
	if wanted != draft {
		if err := tx.Drop(ctx, wanted); err != nil {
			return err
		}
	}
	return cmp.Or(tx.Temp.DropAll(ctx), tx.Drop(ctx, copied), tx.dropDraft(ctx, draft))
}

// copyTable reads an object's table from the target into a draft.
func (d *outbound) copyTable(ctx context.Context, tx *store.Tx, o *object, schema change.Schema) (*store.Table, error) {
	copied, err := tx.Drafts.Create(ctx, o.Target.Suffixed(" as it is"), d.flow.Name, schema)
	if err != nil {
		return nil, err
	}
	fed, rows, err := d.read(ctx, o, schema.Columns)
	if err != nil {
		return nil, err
	}
	// Rows from elsewhere may hold any value, and share a key.
	onlyOwnRows := !keepsDeletedRows(o.ReplicationObject)
	if err := tx.Drafts.Load(ctx, copied, converted(schema.Columns, fed, onlyOwnRows), fed, rows); err != nil || !onlyOwnRows {
		return copied, err
	}
	err = tx.CheckKey(ctx, copied)
	if twice, ok := errors.AsType[*store.DuplicateKey](err); ok {
		return nil, fault.New("%s has two rows with the key %s", o.Target, twice.Key).Fix("`weir reload %s %s` repairs it", d.flow.Name.Name, o.objectFlag())
	}
	return copied, err
}

// normalizeDraft returns a draft of a verification's rows as the target would hold them. It is the given one if they are the same.
func (d *outbound) normalizeDraft(ctx context.Context, tx *store.Tx, o *object, draft, stored *store.Table) (*store.Table, error) {
	normalize, err := d.normalizer(ctx, o, draft.Columns)
	if normalize == nil || err != nil {
		return draft, err
	}
	rows, err := normalize.unmatched(ctx, tx.Conn, draft.Columns, "("+draft.Current()+")", "("+stored.Current()+")", diff.Same("w", "s", draft.Columns))
	if err != nil {
		return nil, err
	}
	normalized, err := tx.Drafts.Create(ctx, o.Target.Suffixed(" as it would be"), d.flow.Name, draft.Schema)
	if err != nil {
		return nil, err
	}
	if err := tx.Script(ctx, normalized.Insert(rows)); err != nil {
		return nil, err
	}
	return normalized, tx.CheckKey(ctx, normalized)
}

// repair sends the target the difference. It needs no intent: if its number is lost, the table is loaded again.
func (d *outbound) repair(ctx context.Context, tx *commitTx, p *publication, stored *store.Table, write store.Write) error {
	key := stored.Key
	if len(key) == 0 {
		return fault.New("%s has no key by which to repair its rows", p.Target).Fix("run %s, which loads it again", d.flow.Name.Name)
	}
	changes := fmt.Sprintf("select w.*, %d::smallint as %s from (%s) w anti join (%s) s on %s",
		change.Update, change.OpColumn, write.Rows, stored.Current(), diff.Same("w", "s", stored.Columns))
	if p.comparison.Extra > 0 {
		changes += fmt.Sprintf(" union all by name select %s, %d::smallint as %s from (%s) s anti join (%s) w on %s",
			ident.QuoteList(key), change.Delete, change.OpColumn, stored.Current(), write.Rows, diff.Match("w", "s", key))
	}
	packed, count, err := tx.Temp.Create(ctx, changes)
	if err != nil || count == 0 {
		return err
	}
	live := tx.Records.Get(p.Target)
	now := state.RecordOf(live, live.Owner)
	p.target.written, p.target.unused = now.Written, now.Unused
	delivery := connector.Delivery{TargetTable: d.table(p.object, d.nextSequence(p.object)), Count: count}
	delivery.Changes = tx.applier.changesOf(ctx, delivery.TargetTable, "from "+packed)
	if err := d.target.Apply(ctx, []connector.Delivery{delivery}); err != nil {
		return err
	}
	p.counts = change.Counts{Inserted: p.comparison.Missing, Updated: p.comparison.Different, Deleted: p.comparison.Extra}
	return state.UpdateRecord(tx.Tx, live, func(r *state.Record) { r.Written, r.Unused = delivery.Sequence, delivery.Sequence+count })
}
