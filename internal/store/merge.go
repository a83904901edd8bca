package store

import (
	"context"
	"fmt"

	"weir/internal/change"
	"weir/internal/diff"
	"weir/internal/duck"
	"weir/internal/fault"
	"weir/internal/ident"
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
}

// DuplicateKey is the error of a write that would leave two rows with one key.
type DuplicateKey struct {
	// Key is the key, as in "id = 7".
	Key string
}

func (e *DuplicateKey) Error() string { return "two rows have the key " + e.Key }

// Merge makes the rows in the write's scope equal to the write's rows. Only
// those that really differ are written, and counted.
func (tx *Tx) Merge(ctx context.Context, t *Table, w Write) (change.Counts, error) {
	t = tx.latest(t)
	switch {
	case t.Draft:
		return change.Counts{}, tx.mergeDraft(ctx, t, w)
	case t.Rows == 0:
		return tx.fill(ctx, t, w)
	}
	d, err := tx.difference(ctx, t, w)
	if err != nil || d.Total() == 0 {
		return change.Counts{}, err
	}
	if len(t.Key) > 0 && d.Inserted > 0 && !w.Scope.coversKeys(t.Key) {
		clashes := fmt.Sprintf("(select %[1]s from (%[2]s) w semi join %[3]s s on %[4]s where _weir_inserted)",
			ident.QuoteList(t.Key), d.added, t.identified(), diff.Match("w", "s", t.Key))
		if err := tx.refuseDuplicate(ctx, t, "select "+diff.Label(t.Key)+" from "+clashes+" limit 1"); err != nil {
			return change.Counts{}, err
		}
	}
	return d.Counts, tx.apply(ctx, tx.Edit(t), d)
}

// fill writes into an empty table, where there is nothing to compare.
func (tx *Tx) fill(ctx context.Context, t *Table, w Write) (change.Counts, error) {
	if w.Rows == "" {
		return change.Counts{}, nil
	}
	version := tx.store.tick()
	n, err := tx.Exec(ctx, t.insert(w.Rows, version), w.Args...)
	if err != nil || n == 0 {
		return change.Counts{}, err
	}
	t = tx.Edit(t)
	t.Version, t.Rows = version, n
	if !w.Unique {
		err = tx.CheckKey(ctx, t)
	}
	return change.Counts{Inserted: n}, err
}

func (t *Table) insert(rows string, version int64) string {
	return fmt.Sprintf("insert into %s select *, %d, true from (%s\n)", t.live(), version, rows)
}

// CheckKey fails with a DuplicateKey if two of a table's rows share a key.
func (tx *Tx) CheckKey(ctx context.Context, t *Table) error {
	if len(t.Key) == 0 {
		return nil
	}
	return tx.refuseDuplicate(ctx, t, diff.Duplicate("("+t.Current()+")", t.Key))
}

// CheckKey does the same for any relation.
func CheckKey(ctx context.Context, conn *duck.Conn, rows string, key []string) error {
	return refuseDuplicate(ctx, conn, diff.Duplicate(rows, key))
}

func (tx *Tx) refuseDuplicate(ctx context.Context, t *Table, labels string) error {
	return fault.At(t.Name.String(), refuseDuplicate(ctx, tx.Conn, labels))
}

func refuseDuplicate(ctx context.Context, conn *duck.Conn, labels string) error {
	found, err := conn.Texts(ctx, labels)
	if err != nil || len(found) == 0 {
		return err
	}
	return fault.New("%w", &DuplicateKey{found[0]}).Fix("make the rows unique, or set a key: that tells them apart")
}

// apply retires the rows that go, deletes them, and appends those that come.
func (tx *Tx) apply(ctx context.Context, t *Table, d difference) error {
	version := tx.store.tick()
	var script string
	if d.Updated+d.Deleted > 0 {
		retiring := d.removed
		if _, read := tx.horizon(t); read || tx.Settings(t.Name).History {
			t.Retired += d.Updated + d.Deleted
		} else if t.Purged = version; d.Deleted > 0 && len(t.Key) > 0 {
			retiring = "from (" + d.removed + ") where _weir_deleted"
			t.Retired += d.Deleted
		} else {
			retiring = ""
		}
		if retiring != "" {
			script = fmt.Sprintf("insert into %s select l.* exclude (_weir_inserted), %d, _weir_deleted from %s l join (%s) r on l.rowid = r.%s;",
				t.retired(), version, t.live(), retiring, diff.Row)
		}
		script += fmt.Sprintf("delete from %s where rowid in (select %s from (%s));", t.live(), diff.Row, d.removed)
	}
	if d.Inserted+d.Updated > 0 {
		script += fmt.Sprintf("insert into %s select * exclude (_weir_inserted), %d, _weir_inserted from (%s);", t.live(), version, d.added)
	}
	t.Version = version
	t.Rows += d.Inserted - d.Deleted
	if err := tx.Script(ctx, script); err != nil {
		return err
	}
	return tx.tidy(ctx, t)
}
