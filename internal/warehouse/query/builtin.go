package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/store"
)

// listed names the columns that say whose a row of DuckDB's catalog is. One that lists nothing of the warehouse has none.
type listed struct{ database, schema, table string }

// The parts of DuckDB's catalog that `weir sql` shows.
var (
	catalogFunctions = map[string]*listed{
		"duckdb_tables": {"database_name", "schema_name", "table_name"}, "duckdb_columns": {"database_name", "schema_name", "table_name"},
		"duckdb_functions": {database: "database_name"}, "duckdb_types": {database: "database_name"},
		"duckdb_keywords": {}, "duckdb_settings": {}, "duckdb_memory": {}, "pg_timezone_names": {}, "pragma_version": {},
	}
	informationSchema = map[string]*listed{
		"tables": {"table_catalog", "table_schema", "table_name"}, "columns": {"table_catalog", "table_schema", "table_name"},
		"schemata": {"catalog_name", "schema_name", ""},
	}
)

// filter returns the clauses that hide weir's own tables, and those that the caller may not read. See securityBarrier for the offset.
func (c *Catalog) filter(l *listed) string {
	switch {
	case l.schema != "":
		return fmt.Sprintf(" where %s = %s and %s <> %s and %s offset 0",
			l.database, ident.Literal(duck.Catalog), l.schema, ident.Literal(store.Internal), c.shown(l.schema, l.table))
	case l.database != "" && c.restricted():
		return " where " + l.database + " = 'system' offset 0"
	}
	return ""
}

// builtin returns the query behind a table that no space holds, or nothing.
func (c *Catalog) builtin(path []string) string {
	name := ident.Fold(path[len(path)-1])
	switch {
	case len(path) == 1 && name == "dummy":
		return "select 'X' as DUMMY"
	case c.interactive && len(path) == 2 && strings.EqualFold(path[0], "information_schema") && informationSchema[name] != nil:
		return "from system.information_schema." + name + c.filter(informationSchema[name])
	}
	return ""
}

// substitute puts a query that weir wrote in the place of a table.
func (c *Catalog) substitute(ctx context.Context, table sqlast.Node, sql string) error {
	query, err := c.parseOwn(ctx, sql)
	if err == nil {
		becomeSubquery(table, query)
	}
	return err
}

// parseOwn parses a query that weir wrote, and that has no place in the user's text.
func (c *Catalog) parseOwn(ctx context.Context, sql string) (sqlast.Node, error) {
	query, err := sqlast.Parse(ctx, c.tx.Conn, sql)
	if err != nil {
		return nil, err
	}
	query.Walk(func(n sqlast.Node) bool {
		delete(n, "query_location")
		return true
	})
	return query, nil
}

// rewriteShow replaces SHOW and the catalog's functions with what a user may see of it.
func (c *Catalog) rewriteShow(ctx context.Context, b *Bound, part sqlast.Node) (err error) {
	part.Walk(func(n sqlast.Node) bool {
		name := n.Child("function").Function()
		switch shown := strings.Trim(n.Text("table_name"), `"`); {
		case err != nil:
		case n.Type() == "TABLE_FUNCTION" && catalogFunctions[name] != nil:
			n["alias"] = cmp.Or(n.Alias(), name)
			err = c.substitute(ctx, n, "from "+name+"()"+c.filter(catalogFunctions[name]))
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
	for _, table := range c.tx.Records.Tables() {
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
	if c.restricted() {
		entries = slices.DeleteFunc(entries, func(e entry) bool { return !Visible(c.project, *c.caller, e.name) })
		for i, e := range entries {
			if !c.caller.Sees(project.ParseName(e.writer, "").Space) {
				entries[i].writer = ""
			}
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
