package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// target makes its file at the first load, and not before.
type target struct {
	*sqltarget.Target
	path string
}

func openTarget(ctx context.Context, config Config) (connector.Target, error) {
	// One connection, since there is one writer at a time; and none kept, so that each call sees the file that has the path now.
	db := sql.OpenDB(writeConnector(config.Path))
	db.SetMaxOpenConns(1)
	db.SetMaxIdleConns(0)
	dialect := targetDialect
	dialect.Source = func(ctx context.Context) (connector.Source, error) { return open(ctx, config) }
	dialect.Explain = func(_ context.Context, err error) error { return explainWrite(config.Path, err) }
	t := &target{sqltarget.New(db, &dialect), config.Path}
	if t.absent() {
		return t, nil
	}
	if _, err := open(ctx, config); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *target) absent() bool {
	_, err := os.Stat(t.path)
	return errors.Is(err, fs.ErrNotExist)
}

func (t *target) Inspect(ctx context.Context, tables []connector.TargetTable) ([]connector.TargetState, error) {
	if t.absent() {
		return make([]connector.TargetState, len(tables)), nil
	}
	return t.Target.Inspect(ctx, tables)
}

func (t *target) Draft(ctx context.Context, table connector.TargetTable, onlyDiscard bool) error {
	if onlyDiscard && t.absent() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o777); err != nil {
		return fault.New("%w", err).Fix("correct the connection's path or its permissions")
	}
	return t.Target.Draft(ctx, table, onlyDiscard)
}

// writeConnector is the driver.Connector of a file.
type writeConnector string

func (path writeConnector) Connect(context.Context) (driver.Conn, error) {
	return path.Driver().Open((&url.URL{Scheme: "file", Path: string(path), RawQuery: "_mutex=no&_sync=full&_busy_timeout=5000&_txlock=immediate&_cache_size=-32000"}).String())
}

func (writeConnector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		// Otherwise a view on a table that does not exist yet would make the rename that creates the table fail.
		_, err := c.Exec("pragma legacy_alter_table = on", nil)
		return err
	}}
}

func explainWrite(path string, err error) error {
	switch code(err) {
	case sqlite3.ErrFull, sqlite3.ErrIoErr:
		return fault.Transientf("%s: %w", path, err).Fix("make room on the disk that holds it")
	case sqlite3.ErrConstraint:
		return fault.New("SQLite: %w", err).Fix("correct the row in the source, or change the target's table so that it takes it")
	}
	return (&conn{path: path}).explain(err)
}

var targetDialect = sqltarget.Dialect{
	Mark: sqltarget.QuestionMark,
	Catalog: sqltarget.Catalog{
		Default:    "select 'main'",
		Containers: "select 'main'",
		Tables: `select name, case when type = 'view' then 'a view' when rootpage = 0 then 'a virtual table' else '' end
			from main.sqlite_master where type in ('table', 'view') and name = ?2 collate nocase`,
		Columns: `select name, iif(upper(type) = 'ANY', '', type), "notnull", dflt_value is not null or pk and upper(type) = 'INTEGER', hidden > 0
			from pragma_table_xinfo(?2, ?1)`,
		Parents: `select ?1, name from main.sqlite_master where name collate nocase in (select "table" from pragma_foreign_key_list(?2, ?1))`,
	},
	Declare:  declare,
	Capacity: capacity,
	// No query gives a column's collation.
	Exact:      func(value string, _ sqltarget.Field) string { return value + " collate binary" },
	Statements: targetStatements(),
	Stage: func(_, name, columns string, key []sqltarget.Field) sqltarget.Stage {
		return sqltarget.Stage{Name: "temp." + name, Create: "create temp table " + name + " (" + columns + ")",
			Ready: "create index temp." + name + "_key on " + name + " (" + sqltarget.List(key) + ")"}
	},
	Index: func(table connector.Ref, index string, key []sqltarget.Field) string {
		return "create index " + ident.Quote(index) + " on " + ident.Quote(table.Name) + " (" + sqltarget.List(key) + ")"
	},
	Rename: sqltarget.AlterRename,
	Retype: func(table string, f sqltarget.Field) []string {
		name := ident.Quote(f.Name)
		return []string{
			"alter table " + table + " add _weir_retyped " + f.Declared,
			"update " + table + " set _weir_retyped = " + name,
			"alter table " + table + " drop " + name,
			"alter table " + table + " rename _weir_retyped to " + name,
		}
	},
	Insert: sqltarget.Binder{
		Mark: sqltarget.QuestionMark, Marks: 2000, Rows: 64, Begin: "savepoint batch", Commit: "release batch",
		IsRowError: func(err error) bool { return code(err) == sqlite3.ErrConstraint || code(err) == sqlite3.ErrTooBig },
	}.Insert,
	ReadsText: true,
}

// targetStatements say "or abort", since a table may declare that a conflict drops a row.
func targetStatements() sqltarget.Statements {
	s := sqltarget.Standard()
	s.CreateContainer = ""
	s.Insert = "insert or abort into %s (%s) %s"
	s.Update = "update or abort %[1]s set %[4]s from %[2]s where %[3]s"
	s.Delete = "delete from %[1]s where (%[4]s) in (select %[5]s from %[2]s) and exists (select 1 from %[2]s where %[3]s)"
	s.Differ = "%s is not %s"
	return s
}

var declared = map[change.Type]string{
	change.Boolean: "BOOLEAN", change.SmallInt: "INTEGER", change.Integer: "INTEGER", change.BigInt: "INTEGER", change.Float: "REAL", change.Double: "REAL",
	change.Blob: "BLOB", change.Date: "DATE", change.Time: "TIME", change.Timestamp: "TIMESTAMP", change.TimestampTZ: "TIMESTAMP",
}

// declare keeps a decimal as text if SQLite's numbers would round it.
func declare(t change.Type, _ int) string {
	precision, scale, ok := t.Digits()
	switch {
	case ok && (precision <= sqltarget.ExactDigits || scale == 0 && precision <= 18):
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	case declared[t] != "":
		return declared[t]
	}
	return "TEXT"
}

// capacity follows SQLite's rules of affinity, and holds a column to what it declares, as its readers will.
func capacity(declared string) sqltarget.Capacity {
	d := sqltarget.Parse(declared)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(d.Name, part) })
	}
	switch t, _ := declaredType(strings.ToUpper(declared)); {
	case has("int") && !has("interval", "point"):
		return sqltarget.Capacity{Class: sqltarget.Number, Bits: 64}
	case has("char", "clob", "text"):
		return sqltarget.Capacity{Class: sqltarget.Text, Length: d.Modifier(0, 0)}
	case d.Name == "":
		return sqltarget.Capacity{Class: sqltarget.Untyped}
	case t == change.Blob:
		return sqltarget.Capacity{Class: sqltarget.Binary}
	case t == change.Double:
		return sqltarget.Capacity{Class: sqltarget.Double, NoNaN: true}
	case t == change.Boolean:
		return sqltarget.Capacity{Class: sqltarget.Boolean}
	case t == change.Date:
		return sqltarget.Capacity{Class: sqltarget.Date}
	case t == change.Time:
		return sqltarget.Capacity{Class: sqltarget.Time}
	case t == change.Timestamp:
		return sqltarget.Capacity{Class: sqltarget.Timestamp}
	case has("num", "dec", "money"):
		return sqltarget.Capacity{Class: sqltarget.Number, Floating: true, Precision: d.Modifier(0, 0), Scale: d.Modifier(1, 0)}
	}
	return sqltarget.Capacity{Class: sqltarget.Text, NoNumbers: true}
}
