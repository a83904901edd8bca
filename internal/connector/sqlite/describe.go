package sqlite

import (
	"context"
	"slices"

	"github.com/mattn/go-sqlite3"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// object is a table or view as the schema lists it.
type object struct {
	name, kind, sql string
	hasRowid        bool
}

// definition is all that the schema says of an object. It is a connector.Table's Private.
type definition struct {
	object
	columns []column
	// rowid is a name that reaches the rowid, or empty.
	rowid string
	// stableRowid is set if the rowid is a column, which VACUUM leaves alone.
	stableRowid bool
	// unique has the primary key first.
	unique []index
	// dateUnit is the one that the flow states for times that are numbers, if any.
	dateUnit *unit
}

var rowidNames = []string{"rowid", "_rowid_", "oid"}

type column struct {
	name, declared, byDefault string
	notNull, generated        bool
	// collation is known only in a described table, and is empty for BINARY.
	collation string
}

func (d *definition) column(name string) column {
	if i := slices.IndexFunc(d.columns, func(c column) bool { return c.name == name }); i >= 0 {
		return d.columns[i]
	}
	return column{name: name}
}

func (c *conn) objects(ctx context.Context) ([]object, error) {
	rows, err := c.all(ctx, `
		with listed as materialized (select name, type, wr from pragma_table_list where schema = 'main')
		select l.name, l.type, m.sql, l.wr from listed l join sqlite_master m on m.name = l.name and m.type in ('table', 'view')
		where l.type != 'shadow' and l.name not glob 'sqlite_*' and (l.name not glob ? or l.name glob ?) order by l.name`,
		sqldb.OwnPrefix+"*", sqltarget.ProbePrefix+"*")
	objects := make([]object, len(rows))
	for i, r := range rows {
		objects[i] = object{name: r.text(0), kind: r.text(1), sql: r.text(2), hasRowid: r.text(1) == "table" && r.int(3) == 0}
	}
	return objects, err
}

// catalog looks objects up by name, within one transaction.
type catalog struct {
	*conn
	objects []object
	names   []string
}

func (c *conn) catalog(ctx context.Context) (*catalog, error) {
	objects, err := c.objects(ctx)
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.name
	}
	return &catalog{c, objects, names}, err
}

// define returns nil if there is no such object.
func (c *catalog) define(ctx context.Context, name string) (*definition, error) {
	at := ident.Index(c.names, name)
	if at < 0 {
		return nil, nil
	}
	d := &definition{object: c.objects[at]}
	rows, err := c.all(ctx, `select name, type, dflt_value, "notnull", hidden, pk from pragma_table_xinfo(?) where hidden != 1`, d.name)
	if err != nil {
		return nil, err
	}
	if d.unique, err = c.uniqueIndexes(ctx, d.name); err != nil {
		return nil, err
	}
	var names []string
	for _, r := range rows {
		col := column{name: r.text(0), declared: r.text(1), byDefault: r.text(2), notNull: r.int(3) != 0, generated: r.int(4) != 0}
		// Only a primary key that is the rowid has no index.
		if r.int(5) != 0 && d.hasRowid && (len(d.unique) == 0 || !d.unique[0].primary) {
			d.rowid, d.stableRowid, col.notNull = col.name, true, true
			d.unique = slices.Insert(d.unique, 0, index{primary: true, terms: []term{{column: col.name, collation: binary}}})
		}
		d.columns, names = append(d.columns, col), append(names, col.name)
	}
	for _, alias := range rowidNames {
		if d.hasRowid && d.rowid == "" && ident.Index(names, alias) < 0 {
			d.rowid = alias
		}
	}
	return d, nil
}

func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	tables := make([]connector.Table, len(refs))
	err := s.read(ctx, func(c *conn) error {
		catalog, err := c.catalog(ctx)
		for i := 0; i < len(refs) && err == nil; i++ {
			tables[i], err = catalog.describe(ctx, refs[i])
			tables[i].Collator = s
			if code(err) == sqlite3.ErrError {
				problem := fault.New("%s can't be read: %w", refs[i], err).Fix("repair it in the source, or leave it out of the flow")
				tables[i], err = connector.Table{Ref: refs[i], Problem: problem}, nil
			}
		}
		return err
	})
	return tables, err
}

// Interpret applies the flow's settings for times that are stored as numbers: their unit, and which columns hold them, whatever type they declare.
func (s *source) Interpret(ctx context.Context, refs []connector.Ref, inputs []project.Input, _ []connector.Known) ([]connector.Table, error) {
	tables, err := s.Describe(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, table := range tables {
		if table.Problem != nil {
			continue
		}
		definitionOf(table).dateUnit = unitNamed(inputs[i].DateNumbers)
		for j, c := range table.Columns {
			if stated := inputs[i].Stated(c.Name); slices.Contains(readableAs[declares(c)], stated) {
				table.Columns[j].Type, table.Columns[j].Unbounded = stated, false
			}
		}
	}
	return tables, nil
}

func (c *catalog) describe(ctx context.Context, ref connector.Ref) (connector.Table, error) {
	table := connector.Table{Ref: ref, Problem: checkContainer(ref.Container)}
	d, err := c.define(ctx, ref.Name)
	if err != nil || table.Problem != nil {
		return table, err
	}
	if d == nil {
		table.Problem = fault.New("%s has no table or view %s", c.path, ref.Name).
			Fix("%s", ident.Suggest(ref.Name, c.names, "weir browse lists what it has"))
		return table, nil
	}
	table.Name, table.View, table.Private = d.name, d.kind == "view", d
	for _, col := range d.columns {
		table.Columns = append(table.Columns, columnOf(col))
	}
	if err := c.detectCollations(ctx, d, table.Columns); err != nil {
		return table, err
	}
	table.Key, table.Methods = d.key(), []connector.Method{connector.Cursor, connector.Compare}
	if slices.ContainsFunc(d.unique, index.plain) {
		table.Methods = []connector.Method{connector.Trigger, connector.Cursor, connector.Compare}
	}
	if d.kind == "table" {
		table.Rows, err = c.estimate(ctx, d)
		table.Bytes = min(c.file.Size(), table.Rows*int64(len(d.columns))*typicalValueBytes)
	}
	return table, err
}

const typicalValueBytes = 12

func (d *definition) key() []string {
	for _, x := range d.unique {
		if x.primary || x.plain() && !d.nullable(x.columns()) {
			return x.columns()
		}
	}
	return nil
}

func (d *definition) nullable(columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return !d.column(name).notNull })
}

// estimate avoids count(*), which reads the whole table.
func (c *conn) estimate(ctx context.Context, d *definition) (int64, error) {
	const enough = 2000
	counted, err := c.int(ctx, "select count(*) from (select 1 from "+ident.Quote(d.name)+" limit ?)", int64(enough))
	if err != nil || counted < enough {
		return counted, err
	}
	if d.rowid == "" {
		return 0, nil
	}
	low, high, err := c.rowids(ctx, d)
	if span := high - low + 1; span > 0 && span < c.file.Size()/typicalValueBytes {
		return span, err
	}
	return 0, err
}

func (c *conn) rowids(ctx context.Context, d *definition) (low, high int64, err error) {
	of := "(t." + ident.Quote(d.rowid) + ") from " + ident.Quote(d.name) + " t"
	err = c.each(ctx, func(r row) error {
		low, high = r.int(0), r.int(1)
		return nil
	}, "select (select min"+of+"), (select max"+of+")")
	return low, high, err
}
