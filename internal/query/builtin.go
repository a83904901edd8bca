package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/duck"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/sqlast"
	"weir/internal/store"
)

// The parts of DuckDB's catalog that `weir sql` shows, each with the condition that hides weir's own.
var (
	catalogFunctions = map[string]string{
		"duckdb_tables": spacesOnly("database_name", "schema_name"), "duckdb_columns": spacesOnly("database_name", "schema_name"),
		"duckdb_functions": "true", "duckdb_keywords": "true", "duckdb_types": "true", "duckdb_settings": "true",
		"duckdb_memory": "true", "pg_timezone_names": "true", "pragma_version": "true",
	}
	informationSchema = map[string]string{
		"tables": spacesOnly("table_catalog", "table_schema"), "columns": spacesOnly("table_catalog", "table_schema"),
		"schemata": spacesOnly("catalog_name", "schema_name"),
	}
)

func spacesOnly(database, schema string) string {
	return fmt.Sprintf("%s = %s and %s <> %s", database, ident.Literal(duck.Catalog), schema, ident.Literal(store.Internal))
}

// builtin returns the query behind a table that no space holds, or nothing.
func (c *Catalog) builtin(path []string) string {
	name := ident.Fold(path[len(path)-1])
	switch {
	case len(path) == 1 && name == "dummy":
		return "select 'X' as DUMMY"
	case c.interactive && len(path) == 2 && strings.EqualFold(path[0], "information_schema") && informationSchema[name] != "":
		return "from system.information_schema." + name + " where " + informationSchema[name]
	}
	return ""
}

// substitute puts a query that weir wrote in the place of a table.
func (c *Catalog) substitute(ctx context.Context, table sqlast.Node, sql string) error {
	query, err := sqlast.Parse(ctx, c.tx.Conn, sql)
	if err != nil {
		return err
	}
	query.Walk(func(n sqlast.Node) bool {
		delete(n, "query_location")
		return true
	})
	becomeSubquery(table, query)
	return nil
}

// answerShow replaces SHOW and the catalog's functions with what a user may see of it.
func (c *Catalog) answerShow(ctx context.Context, b *Bound, part sqlast.Node) (err error) {
	part.Walk(func(n sqlast.Node) bool {
		name := n.Child("function").Function()
		switch shown := strings.Trim(n.Text("table_name"), `"`); {
		case err != nil:
		case n.Type() == "TABLE_FUNCTION" && catalogFunctions[name] != "":
			n["alias"] = cmp.Or(n.Alias(), name)
			err = c.substitute(ctx, n, "from "+name+"() where "+catalogFunctions[name])
		case n.Type() != "SHOW_REF" || n.Child("query") != nil:
			return true
		case shown == "tables" || shown == "__show_tables_expanded":
			err = c.substitute(ctx, n, c.listing())
		default:
			err = b.origin.at(n, fault.Invalidf("this SHOW is not available").Fix("use SHOW TABLES, or DESCRIBE a table"))
		}
		return false
	})
	return err
}

// entry is a line of SHOW TABLES.
type entry struct {
	name         ident.Name
	kind, writer string
}

func (c *Catalog) entries() []entry {
	var entries []entry
	for _, table := range c.tx.Tables() {
		if found, _ := c.lookup(table.Name); found.view == nil && c.live(table.Name) == nil {
			entries = append(entries, entry{table.Name, "table", table.Owner.String()})
		}
	}
	for _, name := range OpenTables(c.tx) {
		entries = append(entries, entry{name, "open table", ""})
	}
	for _, view := range c.project.Views {
		if found, _ := c.lookup(view.Name); found.view != nil {
			entries = append(entries, entry{view.Name, "view", ""})
		}
	}
	for _, table := range c.project.RemoteTables {
		if c.live(table.Name) != nil {
			entries = append(entries, entry{table.Name, "remote table", ""})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.name.Key().String(), b.name.Key().String()) })
	return entries
}

func (c *Catalog) listing() string {
	rows := []string{"('', '', '', '')"} // VALUES can't be empty
	for _, e := range c.entries() {
		rows = append(rows, fmt.Sprintf("(%s, %s, %s, %s)",
			ident.Literal(e.name.Space), ident.Literal(e.name.Name), ident.Literal(e.kind), ident.Literal(e.writer)))
	}
	return "from (values " + strings.Join(rows, ", ") + ") t(space, name, kind, written_by) where kind <> ''"
}
