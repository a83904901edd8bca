package store

import (
	"context"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// rowStorage keeps a table's rows, for one transaction: duckStorage in the store's own file, or
// icebergStorage in a file space. Everything else, such as finding what a write changes, is the same for both.
//
// Only open, create and publish make a Table. So a method that takes one can count on
// a fixed version of the rows, and a method that takes a Record reads no file space.
type rowStorage interface {
	// open fixes the version of the rows for the transaction, and corrects the record if it is stale.
	open(ctx context.Context, r *Record) (*Table, error)
	// checkExists fails if the rows are gone. The table then reads as empty.
	checkExists(t *Table) error
	// create makes an empty table for a new record, which has a valid schema.
	create(ctx context.Context, r *Record) (*Table, error)
	// publish makes a table of a draft, which is gone afterwards.
	publish(ctx context.Context, draft *Table) (*Table, error)
	// checkRename fails if the rows can't follow their record to a new name.
	checkRename(r *Record) error
	// drop removes the rows.
	drop(ctx context.Context, r *Record) error
	// catalogViews returns the views that the table has in DuckDB's catalog.
	catalogViews(r *Record) []catalogView

	// scan returns a query for the current rows. If asked, it adds diff.Row, by which apply finds a row again.
	scan(t *Table, rowIDs bool) string
	// view returns the name of a view on the current rows.
	view(ctx context.Context, t *Table) (ident.Name, error)
	// pastView returns the name of a view, or of its _Delta or _History, for a table at an earlier version. It is zero if view's serves.
	pastView(ctx context.Context, t *Table, suffix string) (ident.Name, error)
	// knows reports whether changes can go back to a version.
	knows(t *Table, version int64) bool
	// changes returns a query for the rows that were added, kept or removed since a version.
	changes(t *Table, since int64, which rowChange) string

	// fill writes rows into an empty table, and returns how many. It checks no keys.
	fill(ctx context.Context, t *Table, w Write) (int64, error)
	// apply removes and adds the rows of a difference, as one new version.
	apply(ctx context.Context, t *Table, d difference) error
	// copiesOldRows reports whether apply reads the rows that it removes.
	copiesOldRows(t *Table) bool
	// reshape moves the rows to a valid schema, with a new epoch.
	reshape(ctx context.Context, old *Table, schema change.Schema, how Reshaping) (*Table, error)

	// purgeDeleted forgets the keys that were deleted longer ago than age, and returns how many.
	purgeDeleted(ctx context.Context, r *Record, age time.Duration) (int64, error)
	// preload brings the rows into DuckDB's cache, if they can be kept there.
	preload(ctx context.Context, r *Record) error
}

// rowChange is what has become of a row between two versions. An update removes one row and adds another.
type rowChange int

const (
	added rowChange = iota
	kept
	removed
)

// storageOf returns the storage that has a table's rows.
func (tx *Tx) storageOf(r *Record) rowStorage {
	if r.InLake {
		return tx.FileSpaces.storageOf(r)
	}
	return duckStorage{tx}
}

// storageForNew returns the storage in which a table of that name is to be made.
func (tx *Tx) storageForNew(name ident.Name) (rowStorage, error) {
	inLake, err := tx.store.isFileSpace(name.Space)
	if inLake {
		return &icebergStorage{tx: tx}, nil
	}
	return duckStorage{tx}, err
}
