package sqldb

import (
	"cmp"
	"context"
	"database/sql"

	"weir/internal/connector"
)

// Queryer is a pool, a connection or a transaction.
type Queryer interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each scans every row of a query into cells, and calls visit.
func (s *source) each(ctx context.Context, q Queryer, query string, args, cells []any, visit func() error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return s.explain(ctx, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return s.explain(ctx, err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return s.explain(ctx, rows.Err())
}

func (s *source) texts(ctx context.Context, q Queryer, query string) ([][]string, error) {
	rows, err := Ask(ctx, q, query)
	return rows, s.explain(ctx, err)
}

func pointers[T any](values []T) []any {
	cells := make([]any, len(values))
	for i := range values {
		cells[i] = &values[i]
	}
	return cells
}

// session is a connection, and perhaps its transaction.
type session struct {
	*source
	conn *sql.Conn
	tx   *sql.Tx
}

func (s *source) session(ctx context.Context) (*session, error) {
	conn, _, err := Borrow(ctx, s.db)
	return &session{source: s, conn: conn}, s.explain(ctx, err)
}

func (s *session) Close() {
	s.rollback()
	_ = s.conn.Close() // It fails only if the connection is closed already.
}

func (s *session) rollback() {
	if s.tx != nil {
		_ = s.tx.Rollback()
		s.tx = nil
	}
}

func (s *session) queryer() Queryer {
	if s.tx != nil {
		return s.tx
	}
	return s.conn
}

func (s *session) Query(ctx context.Context, query string) ([][]string, error) {
	return s.texts(ctx, s.queryer(), query)
}

// begin starts a transaction that outlasts the context.
func (s *session) begin(ctx context.Context, isolation sql.IsolationLevel) (err error) {
	s.tx, err = s.conn.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: isolation})
	return s.explain(ctx, err)
}

func (s *session) Read(ctx context.Context, work func() error) error {
	return s.transact(ctx, s.Isolation, work)
}

func (s *session) Write(ctx context.Context, work func() error) error {
	return s.transact(ctx, sql.LevelReadCommitted, work)
}

func (s *session) transact(ctx context.Context, isolation sql.IsolationLevel, work func() error) error {
	if err := s.begin(ctx, isolation); err != nil {
		return err
	}
	defer s.rollback()
	if err := work(); err != nil {
		return err
	}
	return s.explain(ctx, s.tx.Commit())
}

func (s *session) Scan(ctx context.Context, table connector.Table, query Query, emit connector.Emit) error {
	return s.scan(ctx, table, query, nil, emit)
}

func (s *session) scan(ctx context.Context, table connector.Table, query Query, args []any, emit connector.Emit) error {
	d, rows := s.newDecoder(table), connector.NewBatcher(table, emit)
	defer d.warnOfNulled(ctx)
	return rows.Finish(s.each(ctx, s.queryer(), d.selectOf(query), args, pointers(d.row), func() error { return rows.Added(d.append(rows.Batch)) }))
}

// Texts reads the rows of a small result as text, with null for NULL. It leaves further results unread.
func Texts(rows *sql.Rows, null string) (all [][]string, err error) {
	names, err := rows.Columns()
	values := make([]sql.NullString, len(names))
	for cells := pointers(values); err == nil && rows.Next(); {
		err = rows.Scan(cells...)
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.String
			if !value.Valid {
				row[i] = null
			}
		}
		all = append(all, row)
	}
	return all, cmp.Or(err, rows.Err())
}

// Ask returns the rows of a small query as text, with "" for NULL.
func Ask(ctx context.Context, q Queryer, query string, args ...any) ([][]string, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return Texts(rows, "")
}
