package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"weir/internal/data/ident"
)

// Table is a table whose rows can be read, by the queries that its methods return. They run in
// the transaction that gave the Table, which sees one version of the rows but for its own writes.
type Table struct {
	*Record
	storage rowStorage
}

// Table returns the named table, or nil, as of the transaction's Moment if it has one. It fails if the table's rows are gone, as when someone has removed its files.
func (tx *Tx) Table(ctx context.Context, name ident.Name) (*Table, error) {
	t, err := tx.Target(ctx, name)
	if t == nil {
		return nil, err
	}
	if err := t.storage.checkExists(t); err != nil {
		return nil, err
	}
	return tx.atMoment(t)
}

// Target is Table for the flow that writes it. To that flow a table whose rows are gone is empty, since it can write them again.
func (tx *Tx) Target(ctx context.Context, name ident.Name) (*Table, error) {
	r := tx.Records.Get(name)
	if r == nil {
		return nil, nil
	}
	return tx.Open(ctx, r)
}

// Latest returns a table of this transaction with the record that its writes have left.
func (tx *Tx) Latest(t *Table) *Table { return tx.table(tx.Records.latest(t), t.storage) }

// Open is Target for a table or a draft whose record is at hand.
func (tx *Tx) Open(ctx context.Context, table Ref) (*Table, error) {
	r := tx.Records.latest(table)
	return tx.storageOf(r).open(ctx, r)
}

// table returns the same pointer for the same record, so that callers can compare tables.
func (tx *Tx) table(r *Record, storage rowStorage) *Table {
	t := Table{r, storage}
	if tx.tables[t] == nil {
		tx.tables[t] = &t
	}
	return tx.tables[t]
}

// Current returns a query for the table's rows.
func (t *Table) Current() string { return t.storage.scan(t, false) }

// View returns the name of a view on the Current rows, for SQL that reads tables by name.
func (t *Table) View(ctx context.Context) (ident.Name, error) { return t.storage.view(ctx, t) }

// Present returns the table as it is now, which is itself unless a Moment has it at an earlier version.
func (t *Table) Present() *Table { return cmp.Or(t.present, t) }

// PastView returns the view that SQL has to read in place of View, or of its _Delta or _History. It is zero if there is no need.
func (t *Table) PastView(ctx context.Context, suffix string) (ident.Name, error) {
	if t.present == nil {
		return ident.Name{}, nil
	}
	return t.storage.pastView(ctx, t, suffix)
}

// Knows reports whether the table can tell all its changes since a watermark.
func (t *Table) Knows(w Watermark) bool { return w.Epoch == t.Epoch && t.storage.knows(t, w.Version) }

// KnowsKeys is Knows for a reader that only has to learn which rows have come and gone: their columns may have changed since.
func (t *Table) KnowsKeys(w Watermark) bool {
	return t.Knows(w) || t.hadEpochOf(w) && w.Version >= t.Purged
}

// Added returns a query for the current rows that were written after a version.
func (t *Table) Added(since int64) string { return t.storage.changes(t, since, added) }

// Kept returns a query for the current rows that were there at a version.
// With Removed, they are the table as it was then.
func (t *Table) Kept(since int64) string { return t.storage.changes(t, since, kept) }

// Removed returns a query for the rows that were there at a version that the
// table Knows, and have since been replaced or deleted.
func (t *Table) Removed(since int64) string { return t.storage.changes(t, since, removed) }

// withRowIDs returns the current rows as a relation that also has diff.Row.
func (t *Table) withRowIDs() string { return "(" + t.storage.scan(t, true) + ")" }

// selectColumns selects the user's columns, and then more, from a relation that has them as c0, c1 and so on.
// Both storages name columns by their index, so that no user's name can clash with weir's.
func (r *Record) selectColumns(more, from string) string {
	columns := make([]string, len(r.Columns))
	for i, column := range r.Columns {
		columns[i] = fmt.Sprintf("c%d as %s", i, ident.Quote(column.Name))
	}
	return "select " + strings.Join(columns, ", ") + more + " from " + from
}
