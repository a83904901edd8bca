package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/stall"
)

// conn is one connection. Its methods return faults.
type conn struct {
	*source
	sql      *sql.Conn
	watchdog *stall.Watchdog
	release  func()
}

func (s *source) dial(ctx context.Context, release func()) (*conn, error) {
	c, watchdog, err := sqldb.Borrow(ctx, s.db)
	if err != nil {
		release()
		return nil, s.explain(ctx, err)
	}
	return &conn{s, c, watchdog, release}, nil
}

// connect waits for a permit, which closing the connection returns.
func (s *source) connect(ctx context.Context) (*conn, error) {
	s.waiting.Add(1)
	waited := sqldb.AnnounceConnectionWait(ctx, nameOf(s.config))
	err := s.permits.Acquire(ctx, 1)
	waited()
	s.waiting.Add(-1)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return s.dial(ctx, func() { s.permits.Release(1) })
}

// connectIfFree returns nil if there is no permit, or the server wants no more connections.
func (s *source) connectIfFree(ctx context.Context) *conn {
	if !s.permits.TryAcquire(1) {
		return nil
	}
	c, _ := s.dial(ctx, func() { s.permits.Release(1) }) // The caller does without.
	return c
}

// close ends the connection, and with it whatever its session holds.
func (c *conn) close() {
	_ = c.sql.Raw(func(any) error { return driver.ErrBadConn }) // which is how database/sql is told not to keep one
	c.release()
}

// borrow lends a connection for short queries, which must leave its session unchanged.
func (s *source) borrow(ctx context.Context, use func(*conn) error) error {
	c, err := s.dial(ctx, func() {})
	if err != nil {
		return err
	}
	defer c.sql.Close()
	return use(c)
}

// ask returns a query's rows as text, in which NULL is empty.
func (s *source) ask(ctx context.Context, query string) (rows [][]string, err error) {
	err = s.borrow(ctx, func(c *conn) error {
		rows, err = c.rows(ctx, query)
		return err
	})
	return rows, err
}

// rows is ask on this connection.
func (c *conn) rows(ctx context.Context, query string) ([][]string, error) {
	rows, err := sqldb.Ask(ctx, c.sql, query)
	return rows, c.explain(ctx, err)
}

// variables returns the values of a SHOW of variables or status, by their names as the server spells them.
func (c *conn) variables(ctx context.Context, show string, names ...string) (map[string]string, error) {
	rows, err := c.rows(ctx, show+" where variable_name in ("+list(names, textLiteral)+")")
	values := map[string]string{}
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, err
}

func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := c.sql.ExecContext(ctx, statement); err != nil {
			return c.explain(ctx, err)
		}
	}
	return nil
}

func (s *source) explain(ctx context.Context, err error) error { return Explain(ctx, s.config, err) }
