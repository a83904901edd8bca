package postgres

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// where renders a table's condition, or "" for true. COPY takes no parameters,
// and a literal without a type takes its column's, so that an index serves.
func (c *conn) where(table connector.Table) string {
	unicodeServer := c.ParameterStatus("server_encoding") == "UTF8"
	foreign := func(value any) bool {
		text, _ := value.(string)
		return strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > unicode.MaxASCII && !unicodeServer })
	}
	sql, _ := sqldb.Where(table.Where, func(test sqldb.Test) string {
		a, column := relationOf(table).attribute(test.Column.Name), ident.Quote(test.Column.Name)
		switch {
		case slices.ContainsFunc(test.Values, foreign), len(test.Values) > 0 && (a.Padding == connector.PaddedElements || a.citextSchema() != ""):
			return ""
		case a.Fields != "" || test.Column.Type == change.Varchar && !a.Textual && len(test.Values) > 0:
			return test.On(serverText(column)) // Other text may be no value of the type.
		case a.Base == moneyOID:
			return test.On(column + "::numeric")
		}
		return test.On(column)
	}, sqldb.Literal)
	return sql
}

// indexed reports whether the server would find the rows that a table's condition asks for without reading all.
func (c *conn) indexed(ctx context.Context, table connector.Table) (bool, error) {
	where := c.where(table)
	if where == "" {
		return false, nil
	}
	row, err := c.exec(ctx, "explain (format json) select "+ident.QuoteList(table.Schema().Names())+" from "+quoted(table.Ref)+" where "+where)
	return err == nil && !strings.Contains(row[0], `"Node Type": "Seq Scan"`), err
}
