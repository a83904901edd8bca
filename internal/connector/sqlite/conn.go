package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"time"

	"github.com/mattn/go-sqlite3"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/stall"
)

// lockTimeout is how long a lock is waited for. SQLite's own wait can't be
// cancelled, so it is done in steps of a quarter of a second.
var lockTimeout = 15 * time.Second

// Readers too open the file for writing where they may, as only that lets
// SQLite recover from a crashed writer and tidy up its -wal and -shm files.
const (
	readWrite = "mode=rw&_mutex=no&_sync=full&_busy_timeout=250"
	readOnly  = readWrite + "&_query_only=1"
)

// conn is the driver's connection without database/sql, which would copy every
// value once more. One goroutine uses it at a time.
type conn struct {
	db   *sqlite3.SQLiteConn
	path string
	file fs.FileInfo
}

func (s *source) connect(ctx context.Context, options string) (c *conn, err error) {
	err = whileBusy(ctx, func() error {
		c, err = s.tryConnect(options)
		return err
	})
	return c, err
}

func (s *source) tryConnect(options string) (*conn, error) {
	file, err := s.stat()
	if err != nil {
		return nil, err
	}
	c := &conn{path: s.Path, file: file}
	db, err := new(sqlite3.SQLiteDriver).Open((&url.URL{Scheme: "file", Path: s.Path, RawQuery: options}).String())
	if err != nil {
		return nil, c.explain(err)
	}
	c.db = db.(*sqlite3.SQLiteConn)
	return c, nil
}

// close also rolls back.
func (c *conn) close() { _ = c.db.Close() }

// row holds an int64, float64, string, []byte or nil for each column.
type row []driver.Value

func (r row) text(i int) string { s, _ := r[i].(string); return s }
func (r row) int(i int) int64   { n, _ := r[i].(int64); return n }

// each calls visit for every row of a query, and reuses the row.
func (c *conn) each(ctx context.Context, visit func(row) error, sql string, args ...any) error {
	rows, err := c.db.QueryContext(ctx, sql, named(args))
	if err != nil {
		return c.explain(err)
	}
	defer rows.Close()
	values := make(row, len(rows.Columns()))
	for {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.explain(err)
		}
		if err := visit(values); err != nil {
			return err
		}
	}
}

// all returns the rows of a small query.
func (c *conn) all(ctx context.Context, sql string, args ...any) (rows []row, err error) {
	err = c.each(ctx, func(r row) error {
		rows = append(rows, append(row(nil), r...))
		return nil
	}, sql, args...)
	return rows, err
}

// int returns a query's only value, or 0 if there is none.
func (c *conn) int(ctx context.Context, sql string, args ...any) (n int64, err error) {
	err = c.each(ctx, func(r row) error { n = r.int(0); return nil }, sql, args...)
	return n, err
}

func (c *conn) exec(ctx context.Context, sql string, args ...any) error {
	_, err := c.db.ExecContext(ctx, sql, named(args))
	return c.explain(err)
}

func named(args []any) []driver.NamedValue {
	values := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return values
}

// begin starts a read transaction, which only its first read fixes in time.
func (c *conn) begin(ctx context.Context) error {
	err := c.exec(ctx, "begin; select 1 from sqlite_master limit 1")
	if err != nil {
		c.rollback()
	}
	return err
}

func (c *conn) rollback() {
	if !c.db.AutoCommit() {
		_, _ = c.db.Exec("rollback", nil) // closing does it too
	}
}

func (c *conn) read(ctx context.Context, work func() error) error {
	if err := whileBusy(ctx, func() error { return c.begin(ctx) }); err != nil {
		return err
	}
	defer c.rollback()
	return work()
}

// write commits all of work or nothing. It lets go of the file between
// attempts, so that waiting for one reader does not lock out all others.
func (c *conn) write(ctx context.Context, work func() error) error {
	return whileBusy(ctx, func() error {
		defer c.rollback()
		if err := c.exec(ctx, "begin immediate"); err != nil {
			return err
		}
		if err := work(); err != nil {
			return err
		}
		return c.exec(ctx, "commit")
	})
}

func whileBusy(ctx context.Context, attempt func() error) error {
	var waited func()
	for deadline := time.Now().Add(lockTimeout); ; {
		err := attempt()
		if code(err) != sqlite3.ErrBusy || time.Now().After(deadline) {
			return err
		}
		if waited == nil {
			waited = stall.Announce(ctx, "another program's lock on the SQLite database")
			defer waited()
		}
		if err := connector.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

func code(err error) sqlite3.ErrNo {
	e, _ := errors.AsType[sqlite3.Error](err)
	return e.Code
}

func (c *conn) explain(err error) error {
	switch code(err) {
	case sqlite3.ErrBusy:
		return fault.Transientf("%s: %w", c.path, err).
			Fix("end the transaction that holds it; with pragma journal_mode = wal, readers and writers don't wait for each other")
	case sqlite3.ErrNotADB:
		return fault.New("%s: %w", c.path, err).Fix("set the connection's path to a SQLite database that is not encrypted")
	case sqlite3.ErrCorrupt:
		return fault.New("%s: %w", c.path, err).Fix("restore the file; pragma integrity_check shows the damage")
	case sqlite3.ErrCantOpen, sqlite3.ErrReadonly, sqlite3.ErrPerm:
		return fault.New("%s: %w", c.path, err).Fix("check the permissions of the file and its folder")
	case sqlite3.ErrFull, sqlite3.ErrIoErr:
		return fault.New("%s: %w", c.path, err).Fix("check the disk that holds it")
	}
	return err
}
