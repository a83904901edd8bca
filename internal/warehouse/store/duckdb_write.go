package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

func (s duckStorage) fill(ctx context.Context, table *Table, w Write) (int64, error) {
	version := s.tx.store.nextVersion()
	n, err := s.tx.Exec(ctx, duckTable{table.Record}.insert(w.Rows, version, w.Large), w.Args...)
	if err != nil || n == 0 {
		return 0, err
	}
	t := duckTable{s.tx.Records.Edit(table)}
	t.Version, t.Rows, t.Changed = version, n, t.Changed+n
	if w.Large {
		if err := s.hideNewFillers(ctx, t); err != nil {
			return 0, err
		}
		t.Rows, err = s.tx.Int(ctx, "select count(*) from "+t.withoutFillers(t.live()))
	}
	return t.Rows, err
}

// apply first appends the new rows, whose query may read the table, and then retires and deletes the old ones.
func (s duckStorage) apply(ctx context.Context, table *Table, d difference) error {
	t, version := duckTable{s.tx.Records.Edit(table)}, s.tx.store.nextVersion()
	var added, script string
	if d.Inserted+d.Updated > 0 {
		added = fmt.Sprintf("select * exclude (_weir_inserted), %d, _weir_inserted from (%s)", version, d.added)
		script = t.insertLive(added, d.large) + ";"
	}
	switch removed := d.Updated + d.Deleted; {
	case removed == 0:
	case t.Rows <= duck.RowGroupRows && !t.HasFillers && !d.large && !s.tx.mayDelete(ctx):
		script = s.retireOldRows(table, t, d, version) + t.rewriteLive("("+d.removed+")", added)
	default:
		script += s.retireOldRows(table, t, d, version) + t.deleteLive("("+d.removed+")", t.HasFillers)
		s.tx.deletions.add(t.live(), removed, t.Rows)
	}
	t.Version = version
	t.Rows += d.Inserted - d.Deleted
	t.Changed += d.Updated + max(d.Inserted, d.Deleted)
	if err := s.tx.Script(ctx, script); err != nil {
		return err
	}
	if d.large {
		if err := s.hideNewFillers(ctx, t); err != nil {
			return err
		}
	}
	return s.purgeIfDue(ctx, t)
}

// retireOldRows returns the statement that keeps the images of the removed rows which anyone may ask for, and notes that in the record.
func (s duckStorage) retireOldRows(table *Table, t duckTable, d difference, version int64) string {
	oldRows := cmp.Or(d.oldRows, table.withRowIDs())
	if s.copiesOldRows(table) {
		t.Retired += d.Updated + d.Deleted
		return t.retire(oldRows, d.removed, version)
	}
	t.Purged = version
	if d.Deleted == 0 || len(t.Key) == 0 {
		return ""
	}
	t.Retired += d.Deleted // T_Delta shows deleted keys.
	return t.retire(oldRows, "from ("+d.removed+") where _weir_deleted", version)
}

// copiesOldRows is so if anyone may ask what the rows were before they changed.
func (s duckStorage) copiesOldRows(t *Table) bool {
	_, hasReaders := s.oldestRead(t.Record, anyReader)
	return hasReaders || s.tx.Settings(t.Name).History
}

// reshape copies the rows, since ALTER replays wrongly after a crash.
func (s duckStorage) reshape(ctx context.Context, table *Table, schema change.Schema, how Reshaping) (*Table, error) {
	old, next := duckTable{table.Record}, *table.Record
	next.Schema, next.FirstEpoch = schema, 0
	t := s.newEpoch(&next)
	sameKey, history := slices.Equal(t.KeyColumns(), old.KeyColumns()), s.tx.Settings(t.Name).History
	if sameKey {
		t.FirstEpoch, t.Purged = cmp.Or(old.FirstEpoch, old.Epoch), old.Purged
	}
	script := dropViews(s.tx, old.Record) + t.createLive() + t.createRetired()
	values := how.values(old.Schema, schema, !how.Lossy && (history || !how.Replacing))
	script += fmt.Sprintf("insert into %s select %s, _weir_version, _weir_inserted from %s;", t.live(), values, old.live())
	if history || sameKey {
		values = how.values(old.Schema, schema, !how.Lossy && history)
		script += fmt.Sprintf("insert into %s select %s, _weir_version, _weir_retired, _weir_deleted from %s;", t.retired(), values, old.retired())
	} else {
		t.Retired = 0
	}
	script += old.dropBoth() + createViews(s.tx, t.Record)
	return s.tx.table(t.Record, s), fault.At(t.Name.String(), s.tx.Script(ctx, script))
}

// insert returns the statement that adds a query's rows as new ones.
func (t duckTable) insert(rows string, version int64, large bool) string {
	return t.insertLive(fmt.Sprintf("select *, %d, true from (%s\n)", version, rows), large)
}

// insertLive returns the statement that adds the rows of a query for the columns, _weir_version and _weir_inserted.
func (t duckTable) insertLive(query string, large bool) string {
	if large {
		query = withFillers(query, t.Columns, "_weir_inserted")
	}
	return "insert into " + t.live() + " " + query
}

// deleteLive returns the statement that deletes rows with their fillers, by a relation with diff.Row.
func (t duckTable) deleteLive(relation string, large bool) string {
	row := "rowid"
	if large {
		row += " + least(_weir_version, 0)"
	}
	return fmt.Sprintf("delete from %s where %s in (select %s from %s);", t.live(), row, diff.Row, relation)
}

// retire returns the statement that keeps the images of some rows of a relation like
// Table.withRowIDs. Picked is a query for their diff.Row and _weir_deleted.
func (t duckTable) retire(relation, picked string, version int64) string {
	images := fmt.Sprintf("select l.* exclude (%[4]s), %[1]d, _weir_deleted from %[2]s l join (%[3]s) r on l.%[4]s = r.%[4]s", version, relation, picked, diff.Row)
	if t.HasFillers {
		images = withFillers(images, t.Columns, "_weir_retired", "_weir_deleted")
	}
	return "insert into " + t.retired() + " " + images + ";"
}
