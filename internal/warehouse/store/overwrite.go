package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// CanOverwrite reports whether Overwrite takes a batch that has a table's columns.
func (t *Table) CanOverwrite(rows *change.Batch) bool {
	if t.Draft || t.InLake || t.HasFillers || len(t.Key) == 0 || rows.Large() {
		return false
	}
	sameTypes := slices.EqualFunc(t.Columns, rows.Vectors, func(c change.Column, v change.Vector) bool { return c.Type == v.Type })
	return sameTypes && !slices.ContainsFunc(t.Key, func(name string) bool { return rows.Vectors[t.Index(name)].Nulls() != nil })
}

// Overwrite is a blind Merge by key, in a third of the statements, for one batch in which no two rows share a key.
// A row that is marked as deleted needs only its key.
func (tx *Tx) Overwrite(ctx context.Context, t *Table, rows *change.Batch, deleted []bool) (change.Counts, error) {
	stored, err := findRows(ctx, tx.Conn, t, rows)
	if err != nil {
		return change.Counts{}, err
	}
	addedColumns := append(slices.Clip(t.Columns), change.Column{Name: "_weir_inserted", Type: change.Boolean})
	removedColumns := []change.Column{{Name: diff.Row, Type: change.BigInt}, {Name: "_weir_deleted", Type: change.Boolean}}
	added, removed := duck.Hold(addedColumns, change.NewBatch(addedColumns)), duck.Hold(removedColumns, change.NewBatch(removedColumns))
	defer added.Release()
	defer removed.Release()
	d := difference{added: "from " + added.Relation(), removed: "from " + removed.Relation()}
	for i, isDeleted := range deleted {
		row, isStored := stored[i]
		if isStored {
			removed.Vectors[0].AppendInt64(row)
			removed.Vectors[1].AppendBool(isDeleted)
		}
		if !isDeleted {
			added.AppendRow(rows, i)
			added.Vectors[len(t.Columns)].AppendBool(!isStored)
		}
		switch {
		case isStored && isDeleted:
			d.Deleted++
		case isStored:
			d.Updated++
		case !isDeleted:
			d.Inserted++
		}
	}
	if d.Total() == 0 {
		return d.Counts, nil
	}
	return d.Counts, t.storage.apply(ctx, t, d)
}

// findRows returns the diff.Row of the stored row with the key of each row in a batch, by that one's index.
func findRows(ctx context.Context, conn *duck.Conn, t *Table, rows *change.Batch) (found map[int]int64, err error) {
	columns := []change.Column{{Name: "_weir_index", Type: change.Integer}}
	batch := change.NewBatch(columns)
	for i := range rows.Len() {
		batch.Vectors[0].AppendInt32(int32(i))
	}
	var equal []string
	for _, name := range t.Key {
		columns, batch.Vectors = append(columns, t.Columns[t.Index(name)]), append(batch.Vectors, rows.Vectors[t.Index(name)])
		equal = append(equal, fmt.Sprintf("s.%s = k.%[1]s", ident.Quote(name)))
	}
	keys, stored := duck.Hold(columns, batch), t.withRowIDs()
	defer keys.Release()
	if len(t.Key) > 1 && t.Rows > duck.RowGroupRows {
		if stored, err = diff.Lookup(ctx, conn, stored, keys.Relation(), t.Key); err != nil {
			return nil, err
		}
	}
	found = map[int]int64{}
	query := fmt.Sprintf("select k._weir_index::bigint, s.%s from %s s join %s k on %s", diff.Row, stored, keys.Relation(), strings.Join(equal, " and "))
	return found, conn.Each(ctx, query, func(row *duck.Rows) error {
		found[int(row.Int(0))] = row.Int(1)
		return nil
	})
}
