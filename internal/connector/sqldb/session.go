package sqldb

import (
	"context"
	"database/sql"

	"weir/internal/change"
	"weir/internal/connector"
)

// queryer is a pool, a connection or a transaction.
type queryer interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each scans every row of a query into cells, and calls visit.
func (s *source) each(ctx context.Context, q queryer, query string, args []any, cells func(columns int) []any, visit func() error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return s.explain(ctx, err)
	}
	defer rows.Close()
	var into []any
	for rows.Next() {
		if into == nil {
			names, _ := rows.Columns() // It fails only for rows that are closed.
			into = cells(len(names))
		}
		if err := rows.Scan(into...); err != nil {
			return s.explain(ctx, err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return s.explain(ctx, rows.Err())
}

func (s *source) texts(ctx context.Context, q queryer, query string) (all [][]string, err error) {
	var values []sql.NullString
	err = s.each(ctx, q, query, nil, func(columns int) []any {
		values = make([]sql.NullString, columns)
		return pointers(values)
	}, func() error {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.String
		}
		all = append(all, row)
		return nil
	})
	return all, err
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
	conn, err := s.db.Conn(ctx)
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

func (s *session) queryer() queryer {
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
	d, batch := s.newDecoder(table), change.NewBatch(table.Schema().Columns)
	err := s.each(ctx, s.queryer(), d.selectOf(query), args, d.cells, func() error {
		if err := d.append(batch); err != nil || !batch.Full() {
			return err
		}
		defer batch.Reset()
		return emit(batch)
	})
	if err != nil || batch.Len() == 0 {
		return err
	}
	return emit(batch)
}
