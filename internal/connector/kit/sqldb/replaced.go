package sqldb

import (
	"context"
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// A table's storage, and so its rows, can be swapped without firing a trigger or changing anything else. So each log has one entry
// that records the storage's id. When the id changes, the log gets an entry with the note Replaced. TRUNCATE changes the id too,
// so a reader treats the note as a truncate if every row has a pending entry, and otherwise as a gap.

// storageBatch is the batch of that entry, which no reader takes and no trim removes.
const storageBatch = -1

// noteStorageAtStart records the storage ids before a load's snapshot, so that an earlier swap does not count as a gap after the load.
func (b *batched) noteStorageAtStart(ctx context.Context, tables []connector.Table) error {
	if b.traits.StorageIDs == nil {
		return nil
	}
	refs := make([]connector.Ref, len(tables))
	for i, table := range tables {
		refs[i] = table.Ref
	}
	return b.connected(ctx, func(s Session) error {
		_, err := b.noteReplaced(ctx, s, refs, OpenBatch)
		return err
	})
}

// noteReplaced puts its notes in a batch, and reports whether the server tells the ids.
func (b *batched) noteReplaced(ctx context.Context, s Session, tables []connector.Ref, batch change.Position) (told bool, err error) {
	if b.traits.StorageIDs == nil || len(tables) == 0 {
		return false, nil
	}
	ids, err := b.traits.StorageIDs(ctx, s, tables)
	if err != nil || ids == nil {
		return false, err
	}
	queries := make([]string, len(tables))
	for i, table := range tables {
		queries[i] = fmt.Sprintf("min(note) from %s where batch = %d", b.quoted(b.log(table)), storageBatch)
	}
	rows, err := queryEach(ctx, s, queries)
	noted := map[connector.Ref]bool{}
	for i := 0; i < len(rows) && err == nil; i++ {
		table, earlier := tables[i], rows[i][0]
		if ids[i] != earlier && !noted[table] {
			noted[table] = true
			err = s.Write(ctx, func() error { return b.noteStorage(ctx, s, b.quoted(b.log(table)), earlier, ids[i], batch) })
		}
	}
	return true, err
}

func (b *batched) noteStorage(ctx context.Context, s Session, log, earlier, id string, batch change.Position) error {
	const insert = "insert into %s (batch, note) values (%d, '%s')"
	if earlier == "" {
		return Run(ctx, s, fmt.Sprintf(insert, log, storageBatch, id))
	}
	if err := b.EditEntries(ctx, s, Edit{log, "note = '" + id + "'", fmt.Sprint("batch = ", storageBatch)}); err != nil {
		return err
	}
	return Run(ctx, s, fmt.Sprintf(insert, log, batch, Replaced))
}
