package query

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// OpenSchema returns an open table's columns and its primary key.
func OpenSchema(ctx context.Context, conn *duck.Conn, name ident.Name) (schema change.Schema, err error) {
	if schema.Columns, err = conn.Describe(ctx, physical(name)); err == nil {
		schema.Key, err = conn.Texts(ctx, "select column_name from (describe "+physical(name)+") where key = 'PRI'")
	}
	return schema, err
}

// OpenHasPadding reports whether an open table has a value with the padding that is given for its column.
func OpenHasPadding(ctx context.Context, tx *store.Tx, name ident.Name, padding connector.Paddings) (bool, error) {
	n, err := tx.Int(ctx, "select count(*) from "+physical(name)+" where "+padding.InSQL())
	return n > 0, err
}

// WriteOpen writes a relation to an open table. The relation has the filled columns, in the
// table's types, and is matched by their key. An upsert leaves the table's other columns as they are.
func WriteOpen(ctx context.Context, tx *store.Tx, name ident.Name, write project.Write, relation string, filled change.Schema) (counts change.Counts, err error) {
	defer func() {
		if counts.Total() > 0 {
			tx.Touch(name)
		}
	}()
	table, match := physical(name), diff.Match("t", "r", filled.Key)
	switch write {
	case project.Delete:
		counts.Deleted, err = tx.Exec(ctx, fmt.Sprintf("delete from %s t using %s r where %s", table, relation, match))
		return counts, err
	case project.Replace:
		counts.Deleted, err = tx.Exec(ctx, "delete from "+table)
	case project.Upsert:
		counts.Updated, err = updateOpen(ctx, tx, table, relation, filled)
		relation = fmt.Sprintf("%s r anti join %s t on %s", relation, table, match)
	default:
	}
	if err == nil {
		counts.Inserted, err = tx.Exec(ctx, "insert into "+table+" by name select * from "+relation)
	}
	return counts, err
}

// updateOpen replaces the rows that differ, as the store never runs UPDATE.
func updateOpen(ctx context.Context, tx *store.Tx, table, relation string, filled change.Schema) (int64, error) {
	list := make([]string, len(filled.Columns))
	for i, c := range filled.Columns {
		list[i] = fmt.Sprintf("r.%s as %[1]s", ident.Quote(c.Name))
	}
	changed, n, err := tx.Temp.Create(ctx, fmt.Sprintf("select t.rowid as %s, t.* replace (%s) from %s t join %s r on %s where not (%s)",
		diff.Row, strings.Join(list, ", "), table, relation, diff.Match("t", "r", filled.Key), diff.Same("t", "r", filled.Columns)))
	if err != nil || n == 0 {
		return 0, err
	}
	return n, tx.Script(ctx, fmt.Sprintf("delete from %[1]s where rowid in (select %[2]s from %[3]s); insert into %[1]s select * exclude (%[2]s) from %[3]s", table, diff.Row, changed))
}

// OpenHasCollation reports whether an open table has a column that doesn't compare its texts bytewise.
func OpenHasCollation(ctx context.Context, conn *duck.Conn, name ident.Name, schema change.Schema) (bool, error) {
	// DuckDB tells a collation only in its list of all tables, so a text is compared under each column's.
	probes := []string{"true"}
	for _, column := range schema.Columns {
		if column.Type == change.Varchar {
			probe := "coalesce(any_value(" + ident.Quote(column.Name) + "), 'A\u00e9')"
			probes = append(probes, probe+" < 'a\u00e9'", probe+" <> 'Ae'", probe+" <> 'Ae\u0301'")
		}
	}
	bytewise, err := conn.Int(ctx, "select ("+strings.Join(probes, " and ")+")::int from (from "+physical(name)+" limit 0) group by ()")
	return bytewise == 0, err
}
