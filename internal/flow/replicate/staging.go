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

// staging gathers rows for SQL to read: a few in one batch, and more in a temporary table.
type staging struct {
	table   string
	columns []change.Column

	// few has all the rows, unless it is nil.
	few      *duck.Held
	appender *duck.Appender
	made     bool
}

// relation returns the rows, once they are flushed.
func (s *staging) relation() string {
	if s.few != nil {
		return s.few.Relation()
	}
	return s.table
}

func (s *staging) add(ctx context.Context, conn *duck.Conn, batch *change.Batch) (err error) {
	if s.appender == nil {
		if s.few == nil {
			s.few = duck.Hold(s.columns, change.NewBatch(s.columns))
		}
		if s.few.Len()+batch.Len() <= change.BatchRows && s.few.Bytes()+batch.Bytes() < fewBytes {
			for row := range batch.Len() {
				s.few.AppendRow(batch, row)
			}
			return nil
		}
		few := s.few.Batch
		s.close()
		if s.appender, err = conn.Gather(ctx, s.table, s.columns); err != nil {
			return err
		}
		s.made = true
		if err := s.appender.Append(ctx, few); err != nil {
			return err
		}
	}
	return s.appender.Append(ctx, batch)
}

// flush completes the table, if there is one.
func (s *staging) flush(ctx context.Context) error {
	if s.appender == nil {
		return nil
	}
	defer s.close()
	return s.appender.Flush(ctx)
}

// close forgets what is not in the table.
func (s *staging) close() {
	if s.appender != nil {
		s.appender.Close()
	}
	s.few.Release()
	s.few, s.appender = nil, nil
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
