package replicate

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// asksSourceForKeys reports whether only the source can tell that a new row has the key of an old one.
// Files and topics can't be asked, and a table that keeps rows may have the key for a good reason.
func (t *follower) asksSourceForKeys() bool {
	return t.source.coverage.LooseKey && t.hasCustomKey() && (!t.destination.can().readBack || t.keepsRows())
}

// checkNewKeys fails if the source has two rows under a key that the staged changes add.
func (t *follower) checkNewKeys(ctx context.Context, tx *store.Tx) error {
	key := t.shape.Source.Key
	added, count, err := tx.Temp.Create(ctx, t.surplusKeys(adds, removes))
	if err != nil || count == 0 {
		return err
	}
	var rows string
	// The key may have no index, so that each fetch reads the whole table.
	if t.canFetch() && count <= keysPerFetch {
		rows, err = t.fetch(ctx, tx, added, t.allColumns())
	} else {
		rows, err = t.readWhole(ctx, tx, t.shape.KeyScan(""))
	}
	if err != nil {
		return err
	}
	suspects := fmt.Sprintf("(select r.* from %s r semi join %s a on %s)", t.shape.Passing(rows), added, diff.Match("r", "a", key))
	return store.CheckKey(ctx, tx.Conn, "("+t.shape.Keys(suspects)+")", t.shape.Target.Key)
}

func (t *follower) canFetch() bool {
	_, fetches := t.plan.source.(connector.Fetcher)
	return fetches
}

// surplusKeys returns a query for the keys that have more staged changes of one kind than of another.
func (t *follower) surplusKeys(more, fewer string) string {
	return fmt.Sprintf("(select %[1]s from %[2]s where %[3]s except all select %[1]s from %[2]s where %[4]s)",
		ident.QuoteList(t.shape.Source.Key), t.shape.Passing(t.staged()), more, fewer)
}

// readWhole returns a temporary table with all rows of the source's table, which may be narrowed to some columns.
func (t *follower) readWhole(ctx context.Context, tx *store.Tx, table connector.Table) (string, error) {
	snapshot, err := t.plan.source.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	defer snapshot.Close()
	return temporaryOf(ctx, tx, "from "+duck.Appended, table.Schema().Columns, func(emit connector.Emit) error {
		return connector.ReadWhole(ctx, snapshot, table, emit)
	})
}

// checksOwnKey reports whether weir has to check the key itself: neither the source nor the destination would notice a duplicate.
func (o *object) checksOwnKey(f Flow) bool {
	return !o.destination.can().checkKeys && (o.hasCustomKey() || len(o.Key) > 0 && f.Files)
}

// hasCustomKey reports whether the flow has chosen another key than the source's.
func (o *object) hasCustomKey() bool {
	return len(o.Key) > 0 && !slices.Equal(o.source.table.Key, o.source.ownKey)
}
