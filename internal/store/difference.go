package store

import (
	"context"
	"fmt"

	"weir/internal/change"
	"weir/internal/diff"
	"weir/internal/duck"
	"weir/internal/ident"
)

// difference is what a write changes.
type difference struct {
	change.Counts
	// table is the diff.Keyed or diff.Net, and wanted the write's rows.
	table, wanted string
	// removed is a query for diff.Row and _weir_deleted, and added one for the table's columns and _weir_inserted.
	removed, added string
}

func (tx *Tx) difference(ctx context.Context, t *Table, w Write) (d difference, err error) {
	if d.wanted, err = tx.wanted(ctx, t, w); err != nil {
		return d, err
	}
	stored, err := tx.pick(ctx, t, w.Scope, d.wanted)
	if err != nil {
		return d, err
	}
	var query, counts string
	if len(t.Key) > 0 {
		query = diff.Keyed(stored, d.wanted, t.Schema, w.Blind)
		counts = fmt.Sprintf("count(%[2]s) filter (%[1]s is null), count(%[2]s) filter (%[1]s is not null), count(*) - count(%[2]s)", diff.Row, diff.Wanted)
	} else {
		query = diff.Net(stored, d.wanted, t.Columns)
		counts = fmt.Sprintf("sum(greatest(%[1]s, 0))::bigint, 0, sum(greatest(-%[1]s, 0))::bigint", diff.Count)
	}
	var size int64
	if d.table, size, err = tx.Temporary(ctx, query); err != nil || size == 0 {
		return d, err
	}
	if len(t.Key) > 0 {
		d.removed = fmt.Sprintf("select %[1]s, %[2]s is null as _weir_deleted from %[3]s where %[1]s is not null", diff.Row, diff.Wanted, d.table)
		d.added = fmt.Sprintf("select * exclude (%[1]s, %[2]s), %[1]s is null as _weir_inserted from %[3]s where %[2]s", diff.Row, diff.Wanted, d.table)
	} else {
		// The copies to remove are picked once, since any of them would do.
		picked, _, err := tx.Temporary(ctx, fmt.Sprintf(`select s.%[1]s, true as _weir_deleted
			from %[2]s s join (select *, row_number() over () as _weir_group from %[3]s where %[4]s < 0) n on %[5]s
			qualify row_number() over (partition by _weir_group) <= -%[4]s`, diff.Row, stored, d.table, diff.Count, diff.Same("s", "n", t.Columns)))
		if err != nil {
			return d, err
		}
		d.removed, d.added = "from "+picked, "select *, true as _weir_inserted from ("+diff.Surplus(d.table)+")"
	}
	return d, tx.Each(ctx, "select "+counts+" from "+d.table, func(row *duck.Rows) error {
		d.Counts = change.Counts{Inserted: row.Int(0), Updated: row.Int(1), Deleted: row.Int(2)}
		return nil
	})
}

// wanted returns a write's rows as a relation with the table's column names,
// having checked their keys. Copying them to a declared table runs the query
// once, and sheds any collation under which different values would be equal.
func (tx *Tx) wanted(ctx context.Context, t *Table, w Write) (string, error) {
	if w.Rows == "" {
		return "(" + t.Current() + " limit 0)", nil
	}
	relation := fmt.Sprintf("(from (%s\n) w(%s))", w.Rows, ident.QuoteList(t.Names()))
	if direct := w.Staged || w.Blind && w.Unique && len(w.Args) == 0; !direct {
		relation = tx.temporaryName()
		if err := tx.Script(ctx, "create temp table "+relation+" ("+duck.Definitions(t.Columns)+")"); err != nil {
			return "", err
		}
		if _, err := tx.Exec(ctx, "insert into "+relation+" from ("+w.Rows+"\n)", w.Args...); err != nil {
			return "", err
		}
	}
	if w.Unique || len(t.Key) == 0 {
		return relation, nil
	}
	return relation, tx.refuseDuplicate(ctx, t, diff.Duplicate(relation, t.Key))
}
