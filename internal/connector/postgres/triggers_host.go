package postgres

import (
	"context"
	"errors"
	"fmt"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
)

// triggerHost is the source as trigger capture uses it.
type triggerHost struct{ *source }

func (h triggerHost) Definition(table connector.Table) string {
	r := relationOf(table)
	return fmt.Sprint(r.OID, r.Columns, r.partsDigest())
}

func (h triggerHost) Query(ctx context.Context, sql string) (rows [][]string, err error) {
	err = h.borrow(ctx, func(c *conn) error {
		rows, err = c.query(ctx, sql)
		return err
	})
	return rows, err
}

func (h triggerHost) Connect(ctx context.Context) (sqldb.Session, error) {
	c, err := h.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	return hostSession{h.source, c}, nil
}

type hostSession struct {
	source *source
	*conn
}

func (h hostSession) Query(ctx context.Context, sql string) ([][]string, error) {
	return h.query(ctx, sql)
}

func (h hostSession) Close() { h.close() }

// Read has changed rows looked up by their index. A log's statistics are never current, and may suggest reading the whole table.
func (h hostSession) Read(ctx context.Context, work func() error) error {
	return h.transact(ctx, beginSnapshot+"; set local enable_hashjoin = off; set local enable_mergejoin = off; set local enable_seqscan = off", func() error {
		if err := work(); err != nil {
			return err
		}
		row, err := h.exec(ctx, rewritten)
		if len(row) > 0 {
			return connector.ErrStale
		}
		return err
	})
}

func (h hostSession) Write(ctx context.Context, work func() error) error {
	return h.transact(ctx, "begin isolation level read committed read write", work)
}

func (h hostSession) transact(ctx context.Context, begin string, work func() error) error {
	if _, err := h.exec(ctx, begin); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	_, err := h.exec(ctx, "commit")
	return err
}

func (h hostSession) Scan(ctx context.Context, table connector.Table, query sqldb.Query, emit connector.Emit) error {
	err := h.copyQuery(ctx, table, query, emit)
	if _, unnamed := errors.AsType[*badValue](err); unnamed || untranslatable(err) {
		h.close() // Naming it takes a connection, and this may be the only one.
	}
	return h.source.explainBadValue(ctx, table, err)
}
