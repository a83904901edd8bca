package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mattn/go-sqlite3"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// detectCollations sees how many texts each column tells apart, since no pragma shows its collation. A UNION goes by that of its first query.
func (c *conn) detectCollations(ctx context.Context, d *definition, columns []connector.Column) error {
	if d.kind != "view" && !mentions(d.sql)("collate") {
		return nil
	}
	for i, column := range columns {
		if column.Type != change.Varchar && !column.Unbounded {
			continue
		}
		distinct, err := c.int(ctx, fmt.Sprintf("select count(*) from (select t.%s from %s t where 0 union values ('a'), ('A'), ('b'), ('B'), ('a '))",
			ident.Quote(column.Name), ident.Quote(d.name)))
		// The query fails on a collation that only the file's own application has.
		if err != nil && code(err) != sqlite3.ErrError {
			return err
		}
		d.columns[i].collation = map[int64]string{3: "NOCASE", 4: "RTRIM"}[distinct]
		columns[i].Collation.Name = d.columns[i].collation
	}
	return nil
}

// Compare implements connector.Collator.
func (s *source) Compare(ctx context.Context, table connector.Table, comparison connector.Comparison, pairs [][2]string) (places []int, err error) {
	rows, values := make([]string, len(pairs)), make([]any, 0, 2*len(pairs))
	for i, pair := range pairs {
		rows[i], values = fmt.Sprintf("(%d, ?, ?)", i), append(values, pair[0], pair[1])
	}
	typed := func(text string, o connector.Operand) string {
		return text + " collate " + cmp.Or(table.Private.(*definition).column(o.Column).collation, binary)
	}
	query := "with pairs(i, a, b) as (values " + strings.Join(rows, ", ") + ") " + sqldb.Comparing(comparison, "pairs", typed, ident.Literal)
	// This uses a database in memory. The file is not needed, and might be locked: a writer that waits for the load keeps new readers out.
	db, err := new(sqlite3.SQLiteDriver).Open(":memory:")
	if err != nil {
		return nil, err
	}
	c := &conn{path: s.Path, db: db.(*sqlite3.SQLiteConn)}
	defer c.close()
	err = c.each(ctx, func(r row) error {
		places = append(places, int(r.int(0)))
		return nil
	}, query, values...)
	return places, err
}
