package mysql

import (
	"context"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
)

// triggerHost is the source as trigger capture uses it.
type triggerHost struct{ *source }

func (s *source) captureByTriggers(config connector.CaptureConfig) connector.Capture {
	return sqldb.Capture(sqldb.Batched(triggerHost{s}, triggers{s}, s.limit, config))
}

func (h triggerHost) Definition(table connector.Table) string {
	return list(relationOf(table).attributes, (*attribute).definition)
}

func (h triggerHost) Query(ctx context.Context, sql string) ([][]string, error) {
	return h.ask(ctx, sql)
}

func (h triggerHost) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	return h.snapshot(ctx, func(conns []*conn) (v view, err error) {
		for i := 0; i < len(conns) && err == nil; i++ {
			err = conns[i].exec(ctx, beginSnapshot)
		}
		return view{conns: conns}, err
	})
}

func (h triggerHost) Connect(ctx context.Context) (sqldb.Session, error) {
	c, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.prepareReading(ctx); err != nil {
		c.close()
		return nil, err
	}
	return hostSession{c}, nil
}

type hostSession struct{ conn *conn }

func (h hostSession) Query(ctx context.Context, sql string) ([][]string, error) {
	return h.conn.rows(ctx, sql)
}

func (h hostSession) Close() { h.conn.close() }

func (h hostSession) Read(ctx context.Context, work func() error) error {
	return h.transact(ctx, beginSnapshot, work)
}

// Write takes its view at its first plain read.
func (h hostSession) Write(ctx context.Context, work func() error) error {
	return h.transact(ctx, "start transaction read write", work)
}

func (h hostSession) transact(ctx context.Context, begin string, work func() error) error {
	if err := h.conn.exec(ctx, begin); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return h.conn.exec(ctx, "commit")
}

// Scan reads the query as a table that has the technical columns too.
func (h hostSession) Scan(ctx context.Context, table connector.Table, query sqldb.Query, emit connector.Emit) error {
	r, values := *relationOf(table), slices.Clone(query.Values)
	for i, column := range table.Columns {
		values[i] += " as " + Quote(column.Name)
		if sqldb.Technical(column) {
			a := &attribute{name: column.Name, batchType: column.Type}
			if column.Type == change.SmallInt {
				a.kind = kindInteger
			}
			r.attributes = append(slices.Clip(r.attributes), a)
		}
	}
	table.Private = &r
	return h.conn.scan(ctx, table, "(select "+strings.Join(values, ", ")+" from "+query.From+") t"+query.Order, emit)
}
