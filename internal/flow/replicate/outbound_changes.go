package replicate

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

func (t *follower) packed() string { return t.temporary("packed") }

// pack folds a follower's changes into one for each of the target's keys, in a temporary table that outlasts its transaction.
func (d *outbound) pack(ctx context.Context, a *applier, t *follower) (delivery connector.Delivery, err error) {
	packed := t.packed()
	tx, err := a.session.Begin(ctx)
	if err != nil {
		return delivery, err
	}
	defer tx.Close()
	changes, err := t.outgoing(ctx, tx)
	if err != nil {
		return delivery, err
	}
	if delivery.Count, err = tx.Exec(ctx, "create or replace temp table "+packed+" as "+changes); err != nil {
		return delivery, err
	}
	if t.source.coverage.LooseKey {
		if err := store.CheckKey(ctx, tx.Conn, packed, t.shape.Target.Key); err != nil {
			return delivery, err
		}
	}
	if t.asksSourceForKeys() && t.rows > 0 {
		if err := t.checkNewKeys(ctx, tx); err != nil {
			return delivery, err
		}
	}
	counts := fmt.Sprintf("select count_if(%[1]s = %[2]d)::bigint, count_if(%[1]s = %[3]d)::bigint from %[4]s", change.OpColumn, change.Insert, change.Update, packed)
	err = tx.Each(ctx, counts, func(row *duck.Rows) error {
		t.counts = change.Counts{Inserted: row.Int(0), Updated: row.Int(1), Deleted: delivery.Count - row.Int(0) - row.Int(1)}
		return nil
	})
	if err != nil {
		return delivery, err
	}
	delivery.TargetTable = d.table(t.object, d.nextSequence(t.object))
	delivery.Exact = t.source.exact && (t.source.coverage.LooseKey || !t.shape.Filters()) && !t.keepsRows()
	delivery.KeysMayRepeat = delivery.Exact && t.source.coverage.LooseKey
	delivery.Changes = a.changesOf(ctx, delivery.TargetTable, "from "+packed)
	return delivery, tx.Commit(ctx)
}

// changesOf returns the rows of a query for a table's columns and an op. A target may read several at once, but not the session.
func (a *applier) changesOf(ctx context.Context, table connector.TargetTable, query string) connector.Rows {
	return func(emit connector.Emit) error {
		a.sessionMu.Lock()
		defer a.sessionMu.Unlock()
		return a.session.Batches(ctx, query, withOp(table.Columns), emit)
	}
}

func withOp(columns []change.Column) []change.Column {
	return append(slices.Clone(columns), change.Column{Name: change.OpColumn, Type: change.SmallInt})
}

// outgoing returns a query for the target's columns and the op of each change.
func (t *follower) outgoing(ctx context.Context, tx *store.Tx) (string, error) {
	key := t.shape.Target.Key
	if len(key) == 0 {
		return fmt.Sprintf("select *, %d::smallint as %s from (%s)", change.Insert, change.OpColumn, t.shape.Rows(t.staged())), nil
	}
	none := "(" + duck.NoRows(t.shape.Target.KeyColumns()) + ")"
	rows, left, existed := "("+duck.NoRows(t.shape.Target.Columns)+")", none, none
	if t.rows > 0 {
		table, err := tx.Open(ctx, t.table)
		if err != nil {
			return "", err
		}
		final, err := t.folded(ctx, tx, table)
		if err == nil && t.source.coverage.LooseKey && !t.polled() {
			final, err = t.withLookups(ctx, tx, final)
		}
		if err != nil {
			return "", err
		}
		if rows, _, err = tx.Temp.Create(ctx, t.shape.Rows("(from "+final+" where "+adds+")")); err != nil {
			return "", err
		}
		left, existed = t.formerKeys(final)
	}
	if t.gone > 0 {
		left = "(from " + left + " union all from " + t.goneKeys() + ")"
	}
	return fmt.Sprintf(`select r.*, if(e._weir_existed, %[1]d, %[2]d)::smallint as %[3]s from %[4]s r
			left join (select distinct %[5]s, true as _weir_existed from %[6]s) e on %[7]s
		union all by name select distinct %[5]s, %[8]d::smallint as %[3]s from %[9]s e anti join %[4]s r on %[7]s`,
		change.Update, change.Insert, change.OpColumn, rows, ident.QuoteList(key), existed, diff.Match("r", "e", key), change.Delete, left), nil
}

// formerKeys returns the target's keys under which it may hold a row that the changes replace or
// remove, and those under which it should. Keys that never passed the filter stay out where that can be known.
func (t *follower) formerKeys(final string) (may, should string) {
	if t.source.coverage.LooseKey {
		removed := "(" + t.shape.Keys(t.shape.Passing("(from "+final+" where "+removes+")")) + ")"
		return removed, removed
	}
	where := func(having string) string {
		key := ident.QuoteList(t.shape.Source.Key)
		keys := fmt.Sprintf("select %[1]s from %[2]s where %[3]s group by %[1]s having %[4]s", key, t.staged(), t.counted(), having)
		if t.rechecks != nil && t.rechecks.outcome != "" {
			keys += " union select " + key + " from " + t.rechecks.outcome
		}
		if t.skipped != "" {
			keys += " except from " + t.skipped
		}
		return "(" + t.shape.Keys("("+keys+")") + ")"
	}
	old := fmt.Sprintf("arg_min(%s, %s) <> %d", change.OpColumn, sequence, change.Insert)
	if !t.source.exact || t.ignoresDeletes() {
		return where("true"), where(old)
	}
	return where(old + " or count(*) > 1"), where(old)
}
