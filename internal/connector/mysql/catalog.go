package mysql

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// relation is what the catalog says of a table, beside its columns' names. It is Table.Private.
type relation struct {
	// tableType is like BASE TABLE.
	tableType, engine string
	attributes        []*attribute
	// unique are the unique indexes on columns without NULL, the primary key first.
	unique [][]string
	// primary is nil without a primary key.
	primary []string
	// caseless is set if the server ignores the letter case of tables' names.
	caseless bool
}

func relationOf(table connector.Table) *relation { return table.Private.(*relation) }

func (r *relation) attribute(name string) *attribute {
	if i := slices.IndexFunc(r.attributes, func(a *attribute) bool { return strings.EqualFold(a.name, name) }); i >= 0 {
		return r.attributes[i]
	}
	return nil
}

// Containers has no default if the url names no database, and there are several.
func (s *source) Containers(ctx context.Context) ([]string, error) {
	rows, err := s.ask(ctx, `select schema_name from information_schema.schemata
		where schema_name not in ('information_schema', 'performance_schema', 'mysql', 'sys') order by 1`)
	if err != nil {
		return nil, err
	}
	names := slices.Concat(rows...)
	if len(names) == 1 && s.config.DBName == "" {
		return names, nil
	}
	return append([]string{s.config.DBName}, slices.DeleteFunc(names, func(name string) bool { return name == s.config.DBName })...), nil
}

func (s *source) Objects(ctx context.Context, container string) ([]connector.Ref, error) {
	if container == "" {
		return nil, fault.Invalidf("the connection's url names no database").Fix("end it with /DATABASE, or set container: on the source")
	}
	rows, err := s.ask(ctx, "show full tables from "+Quote(container))
	var refs []connector.Ref
	for _, row := range rows {
		if row[1] != "SEQUENCE" && !strings.HasPrefix(row[0], sqldb.OwnPrefix) {
			refs = append(refs, connector.Ref{Container: container, Name: row[0]})
		}
	}
	slices.SortFunc(refs, func(a, b connector.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return refs, err
}

func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	names := map[string][]string{}
	for _, ref := range refs {
		names[ref.Container] = append(names[ref.Container], ref.Name)
	}
	found := map[string]catalog{}
	err := s.borrow(ctx, func(c *conn) (err error) {
		for container, names := range names {
			if found[container], err = c.catalog(ctx, container, names); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		tables[i] = found[ref.Container].table(ref)
		tables[i].Collator = s
	}
	return tables, nil
}

// catalog holds tables of one database by name.
type catalog map[string]*connector.Table

func (c catalog) table(ref connector.Ref) connector.Table {
	if c[ref.Name] == nil || len(relationOf(*c[ref.Name]).attributes) == 0 {
		return connector.Table{Ref: ref, Problem: fault.New("%s does not exist, or can't be read", ref).Fix("correct its name, or grant select on it to the connection's user")}
	}
	table := *c[ref.Name]
	r := relationOf(table)
	for _, a := range r.attributes {
		column := connector.Column{SourceType: a.declared, Collation: a.comparisonRule()}
		column.Name, column.Type = a.name, a.batchType
		table.Columns = append(table.Columns, column)
	}
	table.Ref, table.View = ref, strings.HasSuffix(r.tableType, "VIEW")
	if len(r.unique) > 0 {
		table.Key = r.unique[0]
	}
	table.Methods = []connector.Method{connector.Cursor, connector.Compare}
	if !table.View {
		table.Methods = slices.Insert(table.Methods, 0, connector.Log, connector.Trigger)
	}
	return table
}

func (c *conn) catalog(ctx context.Context, container string, names []string) (catalog, error) {
	tables, where := catalog{}, " where table_schema = "+textLiteral(container)+" and table_name in ("+list(names, textLiteral)+")"
	rows, err := c.rows(ctx, "select table_name, table_type, engine, table_rows, data_length, @@lower_case_table_names from information_schema.tables"+where)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		tables[row[0]] = &connector.Table{Private: &relation{tableType: row[1], engine: row[2], caseless: row[5] != "0"}, Rows: int64(number(row[3])), Bytes: int64(number(row[4]))}
	}
	if err := c.addColumns(ctx, tables, where); err != nil {
		return nil, err
	}
	for name, table := range tables {
		for _, a := range relationOf(*table).attributes {
			if err := c.correctLabels(ctx, connector.Ref{Container: container, Name: name}, a); err != nil {
				return nil, err
			}
		}
	}
	return tables, c.addIndexes(ctx, tables, where)
}

// number is 0 for NULL.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (c *conn) addColumns(ctx context.Context, tables catalog, where string) error {
	rows, err := c.rows(ctx, `select table_name, column_name, ordinal_position, data_type, column_type, numeric_precision, coalesce(numeric_scale, datetime_precision),
		is_nullable, collation_name, generation_expression, character_set_name, character_octet_length from information_schema.columns`+where+" order by ordinal_position")
	if err != nil {
		return err
	}
	for _, row := range rows {
		a := &attribute{
			name: row[1], ordinal: number(row[2]) - 1, base: row[3], declared: row[4], precision: number(row[5]), scale: number(row[6]),
			nullable: row[7] == "YES", collation: row[8], expression: row[9],
		}
		a.classify(number(row[11]))
		if row[10] != "" {
			if a.charset, err = c.charsetNamed(ctx, row[10]); err != nil {
				return err
			}
		}
		if table := tables[row[0]]; table != nil {
			relationOf(*table).attributes = append(relationOf(*table).attributes, a)
		}
	}
	return nil
}

func (c *conn) addIndexes(ctx context.Context, tables catalog, where string) error {
	rows, err := c.rows(ctx, "select table_name, index_name, column_name from information_schema.statistics"+where+
		" and non_unique = 0 order by binary table_name, index_name <> 'PRIMARY', index_name, seq_in_index")
	for len(rows) > 0 {
		first := rows[0]
		var columns []string
		for ; len(rows) > 0 && slices.Equal(rows[0][:2], first[:2]); rows = rows[1:] {
			columns = append(columns, rows[0][2])
		}
		if tables[first[0]] == nil {
			continue
		}
		r := relationOf(*tables[first[0]])
		if first[1] == "PRIMARY" {
			r.primary = columns
		}
		if !slices.ContainsFunc(columns, func(name string) bool { return r.attribute(name) == nil || r.attribute(name).nullable }) {
			r.unique = append(r.unique, columns)
		}
	}
	return err
}

// is reports whether two names are of one table on the relation's server.
func (r *relation) is(a, b connector.Ref) bool {
	return a == b || r.caseless && strings.EqualFold(a.Container, b.Container) && strings.EqualFold(a.Name, b.Name)
}
