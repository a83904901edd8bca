package store

import (
	"context"
	"fmt"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
)

// Write says what the rows in a scope of a table should be.
type Write struct {
	// Rows is a query with the table's columns and types, in order. Empty is no rows.
	Rows string
	// Args fill the parameters of Rows.
	Args  []any
	Scope Scope
	// Unique promises that no two of Rows share a key, which saves the check.
	Unique bool
	// Blind counts a row whose key is stored as updated, without reading the stored values.
	Blind bool
	// Staged promises that Rows only reads a table, without a collation, so that it need not be copied for a second reading.
	Staged bool
	// Large says that Rows may have so many bytes each that 2,048 of them would not fit in memory.
	Large bool

	// draft is the draft that Rows reads, if any.
	draft *Table
}

// Merge makes the rows in the write's scope equal to the write's rows. Only
// those that really differ are written, and counted.
func (tx *Tx) Merge(ctx context.Context, table Ref, w Write) (change.Counts, error) {
	t, err := tx.openFor(ctx, table, &w)
	switch {
	case err != nil:
		return change.Counts{}, err
	case t.Draft:
		return change.Counts{}, tx.Drafts.merge(ctx, t, w)
	case t.Rows == 0:
		return tx.fill(ctx, t, w)
	}
	d, err := findDifference(ctx, tx, t, w)
	if err != nil || d.Total() == 0 {
		return change.Counts{}, err
	}
	if len(t.Key) > 0 && d.Inserted > 0 && !w.Scope.coversKeys(t.Key) {
		clashes := fmt.Sprintf("(select %[1]s from (%[2]s) w semi join %[3]s s on %[4]s where _weir_inserted)",
			ident.QuoteList(t.Key), d.added, t.withRowIDs(), diff.Match("w", "s", t.Key))
		if err := refuseDuplicateIn(ctx, tx.Conn, t, "select "+diff.Label(t.Key)+" from "+clashes+" limit 1"); err != nil {
			return change.Counts{}, err
		}
	}
	return d.Counts, t.storage.apply(ctx, t, d)
}

// openFor opens the table of a write. If that or the write's draft has large rows, it sets Large and readies the connection for them.
func (tx *Tx) openFor(ctx context.Context, table Ref, w *Write) (*Table, error) {
	t, err := tx.Open(ctx, table)
	if err != nil {
		return nil, err
	}
	for _, involved := range []*Table{t, w.draft} {
		if involved != nil && !w.Large {
			large, err := MeasureLargeRows(ctx, tx, involved)
			if err != nil {
				return nil, err
			}
			w.Large = large.Total > 0 || involved.HasFillers
		}
	}
	if !w.Large {
		return t, nil
	}
	return t, tx.KeepChunksApart(ctx)
}

// fill writes into an empty table, where there is nothing to compare.
func (tx *Tx) fill(ctx context.Context, t *Table, w Write) (counts change.Counts, err error) {
	if w.Rows == "" {
		return counts, nil
	}
	counts.Inserted, err = t.storage.fill(ctx, t, w)
	if err != nil || counts.Inserted == 0 || w.Unique {
		return counts, err
	}
	return counts, tx.CheckKey(ctx, tx.Latest(t))
}
