// Package duck is the only package that uses DuckDB's driver. It calls the C API itself, so that
// SQL and whole-vector appends share one connection and one transaction.
//
// A database opened here loads no extension, and but for a Reader it reads no other file.
package duck

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Catalog is the name under which the database's file is attached.
const Catalog = "_weir_store"

// RowGroupRows is the size of a table's row groups. A load writes each full
// group straight to the file, and a merge skips groups by their key range.
const RowGroupRows = 16384

// Options are a database's settings. The zero value is DuckDB's memory limit and UTC.
type Options struct {
	MemoryLimit string
	TimeZone    string
}

// Statements returns the SQL that puts the options in force for a whole database.
func (o Options) Statements() string {
	memory := "reset memory_limit"
	if o.MemoryLimit != "" {
		memory = "set memory_limit = " + ident.Literal(o.MemoryLimit)
	}
	return "set global TimeZone = " + ident.Literal(cmp.Or(o.TimeZone, "UTC")) + "; " + memory
}

// DB is an open database. Open a file only once in a process.
type DB struct {
	handle c.Database
}

// Open opens or creates the database in a file, or in memory if path is empty.
func Open(ctx context.Context, path string, options Options) (*DB, error) {
	return open(ctx, path, options.Statements())
}

// OpenReadOnly opens the database in a file, and changes neither that nor its write-ahead log.
func OpenReadOnly(ctx context.Context, path string, options Options) (*DB, error) {
	return open(ctx, path, options.Statements(), "read_only")
}

// Scratch connects to an empty database in memory, which ends with the connection.
func Scratch(ctx context.Context, options Options) (*Conn, error) {
	db, err := Open(ctx, "", options)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return db.Connect(ctx)
}

// Reader opens a database in memory that reads only the files in the given
// folders. Its queries run on their callers' threads. It is not for users' SQL.
func Reader(ctx context.Context, folders []string, options Options) (*DB, error) {
	allowed := make([]string, len(folders))
	for i, folder := range folders {
		allowed[i] = ident.Literal(folder)
	}
	return open(ctx, "", fmt.Sprintf("%s; set threads = 1; set enable_external_file_cache = false; set temp_directory = %s; set allowed_directories = [%s]",
		options.Statements(), ident.Literal(filepath.Join(os.TempDir(), "weir-"+rand.Text())), strings.Join(allowed, ", ")))
}

func open(ctx context.Context, path, setup string, attachOptions ...string) (*DB, error) {
	var config c.Config
	c.CreateConfig(&config)
	defer c.DestroyConfig(&config)
	settings := map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"write_buffer_row_group_count": "1",
		"temp_directory":               "",
		// It would compute some averages as sum / count, so that their last digit depended on the rest of the query.
		"disabled_optimizers": "aggregate_function_rewriter",
	}
	attach := "attach ':memory:' as " + Catalog
	if path != "" {
		settings["temp_directory"] = path + ".tmp"
		attach = attachment(path, Catalog, attachOptions...) + "; set allowed_directories = [" + ident.Literal(filepath.Dir(CopyPath(path))) + "]"
	}
	for name, value := range settings {
		if c.SetConfig(config, name, value) == c.StateError {
			return nil, fault.Invalidf("%q is not a valid %s", value, name)
		}
	}
	db := &DB{}
	var message string
	if c.OpenExt("", &db.handle, config, &message) == c.StateError {
		return nil, fmt.Errorf("start DuckDB: %s", message)
	}
	conn, err := db.connect(ctx, setup+"; "+attach+"; set global Calendar = 'gregorian'; set enable_external_access = false")
	if err == nil {
		err = errors.Join(conn.registerFeed(), conn.registerHeld(), conn.registerScan(), conn.registerPredicate())
		conn.Close()
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func attachment(path, name string, options ...string) string {
	options = append(options, "type duckdb", "row_group_size "+strconv.Itoa(RowGroupRows))
	return "attach " + ident.Literal(path) + " as " + name + " (" + strings.Join(options, ", ") + ")"
}

// Connect returns a new connection.
func (db *DB) Connect(ctx context.Context) (*Conn, error) {
	return db.connect(ctx, "use "+Catalog)
}

func (db *DB) connect(ctx context.Context, setup string) (*Conn, error) {
	conn := &Conn{}
	if c.Connect(db.handle, &conn.handle) == c.StateError {
		return nil, &Error{Message: "the database is closed"}
	}
	if err := conn.Script(ctx, setup); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Close closes the database once its last connection is closed.
func (db *DB) Close() { c.Close(&db.handle) }
