package duck

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// Conn is a connection, for one goroutine at a time. Closing it rolls back its
// transaction and drops its temporary tables and variables.
//
// Statements take arguments for ? in order: nil, bool, int, int64, float64,
// string or []byte. A single Named argument fills $NAME instead.
type Conn struct {
	handle c.Connection
	scans  []*Scan
	// predicates is nil until one is defined.
	predicates *predicates
}

// Named holds the values of $NAME parameters. A statement takes those it uses,
// whatever their letter case.
type Named map[string]string

// Close closes the connection. It may be called again.
func (conn *Conn) Close() {
	c.Disconnect(&conn.handle)
	conn.Withdraw()
	conn.predicates.close()
}

// Script runs statements that weir wrote, separated by semicolons.
func (conn *Conn) Script(ctx context.Context, sql string) error {
	if err := refuseNUL(sql); err != nil {
		return err
	}
	return conn.watch(ctx, func() error {
		var result c.Result
		defer c.DestroyResult(&result)
		c.Query(conn.handle, sql, &result)
		return resultError(&result)
	})
}

// KeepChunksApart stops the connection's joins and filters from gathering their output into
// full vectors. One of large rows would not fit in memory.
func (conn *Conn) KeepChunksApart(ctx context.Context) error {
	return conn.Script(ctx, "set session debug_enable_caching_operators = false")
}

// Exec runs exactly one statement, and returns how many rows it wrote.
func (conn *Conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	rows, err := conn.run(ctx, false, sql, args)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	// Counts come as a result, which is the only way for CREATE TABLE AS.
	var count int64
	if c.ResultReturnType(rows.result) != c.ResultTypeQueryResult && len(rows.types) == 1 && rows.types[0] == c.TypeBigInt && rows.Next() {
		count = rows.Int(0)
	}
	return count, rows.Err()
}

// Query runs exactly one statement and streams its rows. The connection can do
// nothing else until they are closed.
func (conn *Conn) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	return conn.run(ctx, true, sql, args)
}

// Each runs exactly one statement, and calls visit on each of its rows.
func (conn *Conn) Each(ctx context.Context, sql string, visit func(*Rows) error, args ...any) error {
	rows, err := conn.run(ctx, false, sql, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Int returns the integer that a query of one row gives; NULL is 0.
func (conn *Conn) Int(ctx context.Context, sql string, args ...any) (n int64, err error) {
	err = conn.Each(ctx, sql, func(row *Rows) error { n = row.Int(0); return nil }, args...)
	return n, err
}

// Texts returns the first column, a VARCHAR, of each row of a query.
func (conn *Conn) Texts(ctx context.Context, sql string, args ...any) (texts []string, err error) {
	err = conn.Each(ctx, sql, func(row *Rows) error { texts = append(texts, row.Text(0)); return nil }, args...)
	return texts, err
}

// Describe returns the columns of a query or a table without reading it.
func (conn *Conn) Describe(ctx context.Context, sql string, args ...any) (columns []change.Column, err error) {
	err = conn.Each(ctx, "describe "+sql, func(row *Rows) error {
		columns = append(columns, change.Column{Name: row.Text(0), Type: change.Type(row.Text(1))})
		return nil
	}, args...)
	return columns, err
}

// Definitions returns columns as CREATE TABLE lists them.
func Definitions(columns []change.Column) string {
	definitions := make([]string, len(columns))
	for i, column := range columns {
		definitions[i] = ident.Quote(column.Name) + " " + string(column.Type)
	}
	return strings.Join(definitions, ", ")
}

func (conn *Conn) run(ctx context.Context, streaming bool, sql string, args []any) (*Rows, error) {
	if err := refuseNUL(sql); err != nil {
		return nil, err
	}
	rows := &Rows{conn: conn, ctx: ctx}
	err := conn.watch(ctx, func() error {
		// A prepared statement is planned twice, so run it directly if it has no parameters and is surely a single statement.
		if !streaming && len(conn.scans) == 0 && !strings.ContainsAny(sql, ";?$") {
			c.Query(conn.handle, sql, &rows.result)
			return resultError(&rows.result)
		}
		// Prepare refuses several statements before it runs any.
		if c.Prepare(conn.handle, sql, &rows.statement) == c.StateError {
			return newError(c.PrepareError(rows.statement))
		}
		if err := bind(rows.statement, args); err != nil {
			return err
		}
		switch scanning := len(conn.scans) > 0; {
		case scanning && streaming:
			return await(c.PendingPreparedStreaming, rows.statement, &rows.result)
		case scanning:
			return await(c.PendingPrepared, rows.statement, &rows.result)
		case streaming:
			c.ExecutePreparedStreaming(rows.statement, &rows.result)
		default:
			c.ExecutePrepared(rows.statement, &rows.result)
		}
		return resultError(&rows.result)
	})
	if err != nil {
		rows.Close()
		return nil, err
	}
	rows.describe()
	return rows, nil
}

// refuseNUL keeps C from reading a statement only up to a NUL byte.
func refuseNUL(sql string) error {
	if strings.ContainsRune(sql, 0) {
		return errors.New("the SQL holds a NUL character")
	}
	return nil
}

// watch runs work, and interrupts it when the context ends.
func (conn *Conn) watch(ctx context.Context, work func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	done, left := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(left)
		// An interrupt that comes just before a statement starts is forgotten.
		for {
			c.Interrupt(conn.handle)
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	err := conn.predicates.during(ctx, work)
	close(done)
	if !stop() {
		<-left
		if err != nil {
			return context.Cause(ctx)
		}
	}
	if err != nil {
		return conn.scanFailure(err)
	}
	return nil
}

func bind(statement c.PreparedStatement, args []any) error {
	if len(args) == 1 {
		if named, ok := args[0].(Named); ok {
			return bindNamed(statement, named)
		}
	}
	for i, arg := range args {
		if err := bindOne(statement, c.IdxT(i+1), arg); err != nil {
			return err
		}
	}
	return nil
}

func bindNamed(statement c.PreparedStatement, named Named) error {
	for i := range c.NParams(statement) {
		wanted := c.ParameterName(statement, i+1)
		for name, value := range named {
			if !strings.EqualFold(name, wanted) {
				continue
			}
			if err := bindOne(statement, i+1, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func bindOne(statement c.PreparedStatement, i c.IdxT, arg any) error {
	state := c.StateError
	switch x := arg.(type) {
	case nil:
		state = c.BindNull(statement, i)
	case bool:
		state = c.BindBoolean(statement, i, x)
	case int:
		state = c.BindInt64(statement, i, int64(x))
	case int64:
		state = c.BindInt64(statement, i, x)
	case float64:
		state = c.BindDouble(statement, i, x)
	case string:
		state = c.BindVarcharLength(statement, i, x, c.IdxT(len(x)))
	case []byte:
		state = c.BindBlob(statement, i, x)
	}
	if state == c.StateError {
		return fmt.Errorf("can't bind a %T to parameter %d", arg, i)
	}
	return nil
}
