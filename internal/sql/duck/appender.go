package duck

import (
	"context"
	"runtime"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
)

// Appended is the name by which an appender's statement reads the appended rows.
const Appended = "_weir_appended"

// maxUnflushedBytes bounds the memory that an appender takes.
const maxUnflushedBytes = 32 << 20

// Appender feeds batches to a statement, in its connection's transaction.
type Appender struct {
	conn   *Conn
	handle c.Appender
	chunk  c.DataChunk
	// unflushed is the size of what has not been flushed.
	unflushed int64
}

// Appender prepares a statement such as "insert into t select … from " + Appended.
// It runs on the rows appended since it last did at each Flush, and whenever they are many.
func (conn *Conn) Appender(sql string, columns []change.Column) (*Appender, error) {
	if err := refuseNUL(sql); err != nil {
		return nil, err
	}
	types, names := make([]c.LogicalType, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		types[i], names[i] = logicalType(column.Type), column.Name
		defer c.DestroyLogicalType(&types[i])
	}
	a := &Appender{conn: conn}
	if err := a.check(c.AppenderCreateQuery(conn.handle, sql, types, Appended, names, &a.handle)); err != nil {
		a.Close()
		return nil, err
	}
	a.chunk = c.CreateDataChunk(types)
	return a, nil
}

// Append takes a copy of a batch that has the appender's columns.
func (a *Appender) Append(ctx context.Context, batch *change.Batch) error {
	c.DataChunkReset(a.chunk)
	fillChunk(a.chunk, batch)
	// Long texts point into the batch until DuckDB has copied them.
	defer runtime.KeepAlive(batch)
	err := a.conn.watch(ctx, func() error { return a.check(c.AppendDataChunk(a.handle, a.chunk)) })
	a.unflushed += batch.Bytes()
	if err != nil || a.unflushed < maxUnflushedBytes {
		return err
	}
	return a.Flush(ctx)
}

// Flush runs the statement.
func (a *Appender) Flush(ctx context.Context) error {
	a.unflushed = 0
	return a.conn.watch(ctx, func() error { return a.check(c.AppenderFlush(a.handle)) })
}

// Close frees the appender and discards what was not flushed.
func (a *Appender) Close() {
	c.AppenderClear(a.handle)
	c.AppenderDestroy(&a.handle)
	c.DestroyDataChunk(&a.chunk)
}

func (a *Appender) check(state c.State) error {
	if state != c.StateError {
		return nil
	}
	data := c.AppenderErrorData(a.handle)
	defer c.DestroyErrorData(&data)
	return typedError(c.ErrorDataMessage(data), c.ErrorDataErrorType(data))
}
