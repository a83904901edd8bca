// Package sqltarget writes tables to SQL databases, which differ by a Dialect.
//
// Rows are staged in a table of the target's column types and merged as sets.
// A write and its sequence number commit together. A value arrives unchanged,
// or the error names its row and column. No column is narrowed or dropped.
package sqltarget

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/stall"
)

// Target is a connector.Target, a connector.Reader and a connector.Normalizer.
type Target struct {
	db      *sql.DB
	dialect *Dialect
	// loaded counts the rows in each connector.Ref's draft.
	loaded sync.Map
}

// New returns a target that owns db.
func New(db *sql.DB, dialect *Dialect) *Target { return &Target{db: db, dialect: dialect} }

// Opener returns the OpenTarget of a system that source reads.
func Opener(source *sqldb.Dialect, dialect Dialect) func(context.Context, connector.Config) (connector.Target, error) {
	return func(ctx context.Context, config connector.Config) (connector.Target, error) {
		db, err := source.Open(config)
		if err != nil {
			return nil, err
		}
		if err := db.PingContext(ctx); err != nil {
			return nil, errors.Join(source.Explain(err), db.Close())
		}
		writing := dialect
		writing.Source = func(ctx context.Context) (connector.Source, error) { return source.Connect(ctx, config) }
		return New(db, &writing), nil
	}
}

// Close closes the database.
func (t *Target) Close() error { return t.db.Close() }

// Inspect implements connector.Target.
func (t *Target) Inspect(ctx context.Context, tables []connector.TargetTable) ([]connector.TargetState, error) {
	states := make([]connector.TargetState, len(tables))
	for i, targetTable := range tables {
		err := t.withTable(ctx, targetTable, func(s *session, table *table) (err error) {
			states[i], err = s.inspect(table)
			return err
		})
		if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		states[i].Problem = err
	}
	return states, nil
}

// Read implements connector.Reader.
func (t *Target) Read(ctx context.Context, targetTable connector.TargetTable) ([]change.Column, connector.Rows, error) {
	var stored connector.Table
	err := t.withTable(ctx, targetTable, func(_ *session, table *table) error {
		for _, f := range table.fields {
			if !f.exists {
				return fault.New("the target has no such table, or no column %s in it", f.Name).Fix("run the flow")
			}
		}
		stored = table.asSource(table.ref)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return t.rowsOf(ctx, stored, targetTable)
}

// asSource describes a table that has this table's fields, for reading through the source.
func (t *table) asSource(ref connector.Ref) connector.Table {
	wanted := connector.Table{Ref: ref}
	for _, f := range t.fields {
		wanted.Columns = append(wanted.Columns, connector.Column{Column: change.Column{Name: f.Name, Type: f.From}})
	}
	return wanted
}

// rowsOf returns a table's rows, under the names of the destination's columns.
func (t *Target) rowsOf(ctx context.Context, wanted connector.Table, targetTable connector.TargetTable) ([]change.Column, connector.Rows, error) {
	stored, err := t.describe(ctx, wanted)
	if err != nil {
		return nil, nil, err
	}
	columns := stored.Schema().Columns
	for i := range columns {
		columns[i].Name = targetTable.Columns[i].Name
	}
	return columns, func(emit connector.Emit) error { return t.read(ctx, stored, emit) }, nil
}

// describe returns the source's view of a table, narrowed to the wanted columns.
func (t *Target) describe(ctx context.Context, wanted connector.Table) (connector.Table, error) {
	source, err := t.dialect.Source(ctx)
	if err != nil {
		return wanted, err
	}
	defer source.Close()
	tables, err := source.Describe(ctx, []connector.Ref{wanted.Ref})
	if err != nil {
		return wanted, err
	}
	table := tables[0]
	for i, column := range wanted.Columns {
		at := table.Schema().Index(column.Name)
		if at < 0 {
			return wanted, errors.Join(table.Problem, fault.New("the column %s of %s can't be read", column.Name, table.Ref))
		}
		stored := table.Columns[at]
		if column.Type == change.Blob {
			stored.Type = change.Blob
		} else if stored.Unbounded || t.dialect.ReadsText || column.Type == change.Time && stored.Type != change.Time { // MySQL's is an interval.
			stored.Type, stored.Unbounded = change.Varchar, false
		}
		wanted.Columns[i] = stored
	}
	table.Columns, table.Key = wanted.Columns, nil
	return table, table.Problem
}

func (t *Target) read(ctx context.Context, table connector.Table, emit connector.Emit) error {
	source, err := t.dialect.Source(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	snapshot, err := source.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return connector.ReadWhole(ctx, snapshot, table, emit)
}

// session is one connection, for one call.
type session struct {
	*Dialect
	ctx      context.Context
	conn     *sql.Conn
	watchdog *stall.Watchdog
	// prelude, unless empty, has to begin each transaction, and no statement may run outside one.
	prelude       string
	inTransaction bool
}

// borrow lends a connection. After an error it is closed, and takes its temporary tables with it.
func (t *Target) borrow(ctx context.Context, use func(*session) error) error {
	s := &session{Dialect: t.dialect, ctx: ctx}
	var err error
	if s.conn, s.watchdog, err = sqldb.Borrow(ctx, t.db); err != nil {
		return s.explain(err)
	}
	defer s.conn.Close()
	if s.Prelude != nil {
		s.prelude = s.Prelude(s.conn)
	}
	if err = use(s); err != nil {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // It only repeats that error.
	}
	return err
}

// withTable lends a connection and the table as it stands, and names the table in an error.
func (t *Target) withTable(ctx context.Context, targetTable connector.TargetTable, use func(*session, *table) error) error {
	return fault.At(targetTable.Ref.String(), t.borrow(ctx, func(s *session) error {
		table, err := s.describeTable(targetTable)
		if err != nil {
			return err
		}
		return use(s, table)
	}))
}

func (s *session) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case fault.Explained(err):
		return err
	}
	return s.Explain(s.ctx, err)
}

// transact commits all of work or nothing.
func (s *session) transact(work func() error) error {
	tx, err := s.conn.BeginTx(s.ctx, nil)
	if err != nil {
		return s.explain(err)
	}
	defer tx.Rollback()
	s.inTransaction = true
	defer func() { s.inTransaction = false }()
	if err := s.run(s.prelude); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return s.explain(tx.Commit())
}

// statement runs one statement under weir's settings.
func (s *session) statement(run func() error) error {
	if s.prelude == "" || s.inTransaction {
		return s.explain(run())
	}
	return s.transact(func() error { return s.explain(run()) })
}

// exec returns how many rows a statement changed.
func (s *session) exec(statement string, args ...any) (changed int64, err error) {
	err = s.statement(func() error {
		result, err := s.conn.ExecContext(s.ctx, statement, args...)
		if err == nil {
			changed, _ = result.RowsAffected() // Some drivers have no count for DDL.
		}
		return err
	})
	return changed, err
}

// run runs statements in turn, except for empty ones.
func (s *session) run(statements ...string) error {
	for _, statement := range statements {
		if statement == "" {
			continue
		}
		if _, err := s.exec(statement); err != nil {
			return err
		}
	}
	return nil
}

// query returns the rows of a small query, with NULL as an empty text.
func (s *session) query(query string, args ...any) (rows [][]string, err error) {
	err = s.statement(func() error {
		rows, err = sqldb.Ask(s.ctx, s.conn, query, args...)
		return err
	})
	return rows, err
}

func (s *session) filled(table string) (bool, error) {
	rows, err := s.query(fmt.Sprintf(s.Statements.First, "1", table))
	return len(rows) > 0, err
}
