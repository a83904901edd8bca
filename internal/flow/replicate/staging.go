package replicate

import (
	"context"
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// fewBytes is less than an appender takes outside the memory limit, which adds up in a flow of many tables.
const fewBytes = 128 << 10

// staging is a temporary table that is being filled. It has an appender only while it has many rows to take.
type staging struct {
	table   string
	columns []change.Column

	// few wait for the appender, and have so many bytes.
	few      []change.Batch
	bytes    int64
	appender *duck.Appender
	made     bool
}

func (s *staging) add(ctx context.Context, conn *duck.Conn, batch *change.Batch) error {
	s.bytes += batch.Bytes()
	if s.bytes < fewBytes {
		s.few = append(s.few, batch.Clone())
		return nil
	}
	if err := s.open(ctx, conn); err != nil {
		return err
	}
	return s.appender.Append(ctx, batch)
}

// open hands the appender the batches that wait.
func (s *staging) open(ctx context.Context, conn *duck.Conn) (err error) {
	if s.appender == nil {
		s.appender, err = conn.Gather(ctx, s.table, s.columns)
		s.made = err == nil
	}
	for i := 0; i < len(s.few) && err == nil; i++ {
		err = s.appender.Append(ctx, &s.few[i])
	}
	s.few = nil
	return err
}

// flush completes the table, if there is anything for it. The next add starts it anew.
func (s *staging) flush(ctx context.Context, conn *duck.Conn) error {
	if s.appender == nil && s.few == nil {
		return nil
	}
	defer s.close()
	if err := s.open(ctx, conn); err != nil {
		return err
	}
	return s.appender.Flush(ctx)
}

// close forgets what is not in the table yet.
func (s *staging) close() {
	if s.appender != nil {
		s.appender.Close()
	}
	s.few, s.bytes, s.appender = nil, 0, nil
}

func (s *staging) drop(ctx context.Context, conn *duck.Conn) error {
	s.close()
	if !s.made {
		return nil
	}
	s.made = false
	return conn.Script(ctx, "drop table "+s.table)
}

// spoolRows keeps the result of a query on duck.Appended in a temporary table that lasts as long as the connection.
func spoolRows(ctx context.Context, conn *duck.Conn, name, query string, columns []change.Column, rows connector.Rows) error {
	create := fmt.Sprintf("create or replace temp table %s as with %s as (%s) %s", name, duck.Appended, duck.NoRows(columns), query)
	if err := conn.Script(ctx, create); err != nil {
		return err
	}
	return conn.Feed(ctx, "insert into "+name+" "+query, columns, rows)
}

// temporaryOf is spoolRows for a table that lasts as long as the transaction.
func temporaryOf(ctx context.Context, tx *store.Tx, query string, fed []change.Column, rows connector.Rows) (string, error) {
	table, _, err := tx.Temp.Create(ctx, fmt.Sprintf("with %s as (%s) %s", duck.Appended, duck.NoRows(fed), query))
	if err != nil {
		return "", err
	}
	return table, tx.Feed(ctx, "insert into "+table+" "+query, fed, rows)
}
