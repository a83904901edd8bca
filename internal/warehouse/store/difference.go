package store

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// difference is what a write changes.
type difference struct {
	change.Counts
	// table holds the result of diff.Keyed or diff.Net, and wanted is a relation of the write's rows.
	table, wanted string
	// removed is a query for diff.Row and _weir_deleted, and added one for the table's columns and _weir_inserted.
	removed, added string
	// oldRows, unless empty, is a copy of a part of Table.withRowIDs that has the removed rows.
	oldRows string
	// large is the write's Large.
	large bool
}

func findDifference(ctx context.Context, tx *Tx, t *Table, w Write) (d difference, err error) {
	if d.wanted, err = wantedRows(ctx, tx, t, w); err != nil {
		return d, err
	}
	stored, err := w.Scope.rows(ctx, tx.Conn, t, d.wanted)
	if err != nil {
		return d, err
	}
	// Finding scattered rows reads most of a table, so those that are compared are kept for being retired too.
	if w.Scope.relation != "" && !w.Blind && !w.Large && t.Rows > duck.RowGroupRows && t.storage.copiesOldRows(t) {
		if stored, _, err = tx.Temp.Create(ctx, "from "+stored); err != nil {
			return d, err
		}
		d.oldRows = stored
	}
	d.large = w.Large
	if len(t.Key) == 0 {
		return d, d.asMultisets(ctx, tx, t, stored)
	}
	return d, d.byKey(ctx, tx, t, stored, w.Blind)
}

// byKey copies the rows that are to be added only where that is the cheaper way to them: not if all of them are, or if they are large.
func (d *difference) byKey(ctx context.Context, tx *Tx, t *Table, stored string, blind bool) error {
	copied, wanted := t.Key, d.wanted
	if !blind && d.large {
		stored, wanted = withDigests(stored, t.Schema), withDigests(wanted, t.Schema)
	} else if !blind {
		copied = t.Names()
	}
	counts := fmt.Sprintf("count(*) - count(%[1]s), count(%[1]s) + count(%[2]s) - count(*), count(*) - count(%[2]s)", diff.Row, diff.Wanted)
	err := d.materialize(ctx, tx, diff.Keyed(stored, wanted, t.Schema, copied, blind), counts)
	d.removed = fmt.Sprintf("select %[1]s, %[2]s is null as _weir_deleted from %[3]s where %[1]s is not null", diff.Row, diff.Wanted, d.table)
	switch match := diff.Match("w", "d", t.Key); {
	case !blind && !d.large:
		d.added = fmt.Sprintf("select * exclude (%[1]s, %[2]s), %[1]s is null as _weir_inserted from %[3]s where %[2]s", diff.Row, diff.Wanted, d.table)
	case !blind:
		d.added = fmt.Sprintf("select w.*, %s is null as _weir_inserted from %s w join %s d on %s", diff.Row, d.wanted, d.table, match)
	case d.Inserted == 0 || d.Updated == 0:
		d.added = fmt.Sprintf("select *, %t as _weir_inserted from %s", d.Updated == 0, d.wanted)
	default:
		d.added = fmt.Sprintf("select w.*, %s is not null as _weir_inserted from %s w left join (from %s where %s is null) d on %s", diff.Wanted, d.wanted, d.table, diff.Row, match)
	}
	return err
}

func (d *difference) asMultisets(ctx context.Context, tx *Tx, t *Table, stored string) error {
	counts := fmt.Sprintf("sum(greatest(%[1]s, 0))::bigint, 0, sum(greatest(-%[1]s, 0))::bigint", diff.Count)
	if err := d.materialize(ctx, tx, diff.Net(stored, d.wanted, t.Columns), counts); err != nil || d.Total() == 0 {
		return err
	}
	// The copies to remove are picked once, since any of them would do.
	picked, _, err := tx.Temp.Create(ctx, "select "+diff.Row+", true as _weir_deleted from ("+diff.Excess(stored, d.table, t.Columns)+")")
	d.removed, d.added = "from "+picked, "select *, true as _weir_inserted from ("+diff.Surplus(d.table)+")"
	return err
}

// materialize keeps a query's rows as the table, and counts the inserts, updates and deletes in it.
func (d *difference) materialize(ctx context.Context, tx *Tx, query, counts string) (err error) {
	var size int64
	if d.table, size, err = tx.Temp.Create(ctx, query); err != nil || size == 0 {
		return err
	}
	return tx.Each(ctx, "select "+counts+" from "+d.table, func(row *duck.Rows) error {
		d.Counts = change.Counts{Inserted: row.Int(0), Updated: row.Int(1), Deleted: row.Int(2)}
		return nil
	})
}

// wantedRows returns a write's rows as a relation with the table's column names,
// having checked their keys. Copying them to a declared table runs the query
// once, and sheds any collation under which different values would be equal.
func wantedRows(ctx context.Context, tx *Tx, t *Table, w Write) (string, error) {
	if w.Rows == "" {
		return "(" + t.Current() + " limit 0)", nil
	}
	relation := fmt.Sprintf("(from (%s\n) w(%s))", w.Rows, ident.QuoteList(t.Names()))
	if direct := w.Staged || w.Blind && w.Unique && len(w.Args) == 0; !direct {
		var err error
		if relation, err = stageRows(ctx, tx, t.Columns, w); err != nil {
			return "", err
		}
	}
	if w.Unique || len(t.Key) == 0 {
		return relation, nil
	}
	return relation, refuseDuplicateIn(ctx, tx.Conn, t, diff.Duplicate(relation, t.Key))
}

// stageRows copies a write's rows to a temporary table, and returns them as a relation.
func stageRows(ctx context.Context, tx *Tx, columns []change.Column, w Write) (string, error) {
	table, definitions, rows := tx.Temp.newName(), duck.Definitions(columns), "from ("+w.Rows+"\n)"
	relation := table
	if w.Large {
		definitions, rows = definitions+", _weir_version bigint", withFillers("select *, 1 "+rows, columns)
		relation = "(select * exclude (_weir_version) from " + table + " where " + notFiller + ")"
	}
	if err := tx.Script(ctx, "create temp table "+table+" ("+definitions+")"); err != nil {
		return "", err
	}
	_, err := tx.Exec(ctx, "insert into "+table+" "+rows, w.Args...)
	return relation, err
}

// withDigests returns a relation in which the texts and blobs outside the key are replaced by their digests.
func withDigests(relation string, schema change.Schema) string {
	var digests []string
	for _, column := range schema.Columns {
		if sizeFunctions[column.Type] != "" && ident.Index(schema.Key, column.Name) < 0 {
			digests = append(digests, fmt.Sprintf("sha256(%s) as %[1]s", ident.Quote(column.Name)))
		}
	}
	if len(digests) == 0 {
		return relation
	}
	return "(select * replace (" + strings.Join(digests, ", ") + ") from " + relation + ")"
}
