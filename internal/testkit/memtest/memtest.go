// Package memtest is a connector for tests that need no server. Its database is a DuckDB in memory, which is a
// source with a log, and a target. A test changes it by SQL, and can make any step of the connector fail.
//
//	shop := memtest.New(t, "create table orders (id integer primary key, item varchar)")
//	kinds := connector.Kinds{memtest.Kind(map[string]*memtest.DB{"SHOP": shop})} // for {type: postgres, url: "postgres://host/shop"}
package memtest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/sql/duck"
	"weir/internal/testkit/projecttest"
)

// Container is the only schema that a DB shows.
const Container = "main"

// DB is one database. It is safe for concurrent use.
type DB struct {
	// WriteOnly makes it a target that can't be read back, as a topic is. Set it before the first use.
	WriteOnly bool

	t    testing.TB
	duck *duck.DB

	// mu guards the rest.
	mu   sync.Mutex
	conn *duck.Conn
	// head is the position of the last transaction, and purged the earliest from which a stream can start.
	head, purged change.Position
	// advanced is closed, and replaced, whenever head moves.
	advanced chan struct{}
	// tables are as of head.
	tables   []connector.Table
	logs     map[string]*tableLog
	captures map[connector.CaptureConfig]*captureState
	targets  map[string]*targetTable
	hooks    map[Step]func() error
}

// New returns a database in which setup has run. It lasts until the test ends.
func New(t testing.TB, setup string) *DB {
	t.Helper()
	db := &DB{
		t: t, head: 1, advanced: make(chan struct{}), logs: map[string]*tableLog{},
		captures: map[connector.CaptureConfig]*captureState{}, targets: map[string]*targetTable{}, hooks: map[Step]func() error{},
	}
	var err error
	db.duck, err = duck.Open(t.Context(), "", duck.Options{})
	require.NoError(t, err)
	t.Cleanup(db.duck.Close)
	db.conn, err = db.duck.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(db.conn.Close)
	db.Exec("create schema _weir_log; create schema _weir_copy; create table _weir_log._weir_pin (n integer);" + setup)
	return db
}

// Kind returns a connector that stands in for postgres. A connection is the database whose name ends its url, in any letter case.
func Kind(databases map[string]*DB) connector.Kind {
	open := func(keys any) (*DB, error) {
		address := keys.(connector.Config).URL
		for name, db := range databases {
			if strings.HasSuffix(strings.ToLower("/"+address), strings.ToLower("/"+name)) {
				return db, db.reached(Open)
			}
		}
		return nil, fault.New("memtest has no database %s", address)
	}
	return connector.Kind{
		Type: *projecttest.Types.Named("postgres"),
		Open: func(_ context.Context, keys any) (connector.Source, error) {
			db, err := open(keys)
			if err != nil {
				return nil, err
			}
			return db.Source(), nil
		},
		OpenTarget: func(_ context.Context, keys any) (connector.Target, error) {
			db, err := open(keys)
			if err != nil {
				return nil, err
			}
			return db.Target(), nil
		},
	}
}

// Rows returns a query's rows, sorted, each as its values with bars between.
func (db *DB) Rows(query string) []string {
	db.t.Helper()
	db.mu.Lock()
	defer db.mu.Unlock()
	return Rows(db.t, db.conn, query)
}

// Rows is DB.Rows for any DuckDB, such as a store's.
func Rows(t testing.TB, conn *duck.Conn, query string) []string {
	t.Helper()
	rows := []string{}
	err := conn.Each(context.Background(), "select coalesce(columns(*)::varchar, 'NULL') from ("+query+")", func(row *duck.Rows) error {
		var values []string
		for _, value := range row.Texts() {
			values = append(values, *value)
		}
		rows = append(rows, strings.Join(values, "|"))
		return nil
	})
	require.NoError(t, err)
	slices.Sort(rows)
	return rows
}

// Step is a point in the connector's work at which a test can step in.
type Step string

// Each step comes before the work of the method of its name, but for those that say "after".
const (
	Open         Step = "open"
	Describe     Step = "describe"
	Start        Step = "start"
	Snapshot     Step = "snapshot"
	Read         Step = "read"
	Stream       Step = "stream"
	Commit       Step = "commit"
	AfterFlush   Step = "after flush"
	Inspect      Step = "inspect"
	Draft        Step = "draft"
	Load         Step = "load"
	Publish      Step = "publish"
	AfterPublish Step = "after publish"
	Apply        Step = "apply"
	AfterApply   Step = "after apply"
)

// At calls hook whenever a step is reached, in place of any earlier hook. The step fails with its error.
// The hook may use the database, and nil removes it.
func (db *DB) At(step Step, hook func() error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.hooks[step] = hook
}

// Once is At for the next time only.
func (db *DB) Once(step Step, hook func() error) {
	var once sync.Once
	db.At(step, func() (err error) {
		once.Do(func() { err = hook() })
		return err
	})
}

// FailOnce has a step fail the next time that it is reached.
func (db *DB) FailOnce(step Step, err error) { db.Once(step, func() error { return err }) }

func (db *DB) reached(step Step) error {
	db.mu.Lock()
	hook := db.hooks[step]
	db.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook()
}

// query reads all of a query's rows first, so that no lock is held while they are emitted.
func query(lock sync.Locker, conn *duck.Conn, sql string, columns []change.Column) connector.Rows {
	return func(emit connector.Emit) error {
		lock.Lock()
		batches, err := collect(func(emit connector.Emit) error { return conn.Batches(context.Background(), sql, columns, emit) })
		lock.Unlock()
		if err != nil {
			return err
		}
		return replay(batches)(emit)
	}
}

func collect(rows connector.Rows) (batches []change.Batch, err error) {
	err = rows(func(batch *change.Batch) error {
		batches = append(batches, batch.Clone())
		return nil
	})
	return batches, err
}

func replay(batches []change.Batch) connector.Rows {
	return func(emit connector.Emit) error {
		for i := range batches {
			if err := emit(&batches[i]); err != nil {
				return err
			}
		}
		return nil
	}
}
