package shape

import (
	"context"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/sql/duck"
)

// A pipe gathers this much before it runs its query, which costs about the same for few rows as for many.
const (
	pipedRows  = 8 * change.BatchRows
	pipedBytes = 16 << 20
)

// Pipe turns the source's rows into the target's as they pass, in the types
// that change.Carriers gives. It uses the connection only for a shape that is not Plain.
func (s *Shape) Pipe(ctx context.Context, conn *duck.Conn, rows connector.Rows) connector.Rows {
	source := s.Source.Schema()
	if !s.Plain() {
		return func(emit connector.Emit) error { return s.pipe(ctx, conn, source.Columns, rows, emit) }
	}
	indexes := make([]int, len(s.columns))
	for i, c := range s.columns {
		indexes[i] = slices.Index(source.Names(), c.source)
	}
	return func(emit connector.Emit) error { return rows(connector.SelectColumns(indexes, emit)) }
}

func (s *Shape) pipe(ctx context.Context, conn *duck.Conn, columns []change.Column, rows connector.Rows, emit connector.Emit) error {
	const gathered = "_weir_piped"
	if err := s.Prepare(ctx, conn); err != nil {
		return err
	}
	var appender *duck.Appender
	var count, bytes int64
	drain := func() error {
		if appender == nil {
			return nil
		}
		err := appender.Flush(ctx)
		appender.Close()
		appender, count, bytes = nil, 0, 0
		if err != nil {
			return err
		}
		return conn.Batches(ctx, s.Rows(gathered), change.Carriers(s.Target.Columns), emit)
	}
	err := rows(func(batch *change.Batch) (err error) {
		if appender == nil {
			if appender, err = conn.Gather(ctx, gathered, columns); err != nil {
				return err
			}
		}
		count, bytes = count+int64(batch.Len()), bytes+batch.Bytes()
		if err := appender.Append(ctx, batch); err != nil || count < pipedRows && bytes < pipedBytes {
			return err
		}
		return drain()
	})
	if err == nil {
		return drain()
	}
	if appender != nil {
		appender.Close()
	}
	return err
}
