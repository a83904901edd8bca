package duck

import (
	"context"
	"encoding/binary"
	"runtime"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/change"
)

// Appended is the name by which an appender's statement reads the appended rows.
const Appended = "_weir_appended"

// Appender feeds batches to a statement, in its connection's transaction.
type Appender struct {
	conn   *Conn
	handle c.Appender
	chunk  c.DataChunk
}

// Appender prepares a statement such as "insert into t select … from " + Appended.
// Each Flush runs it on the rows appended since the last.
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
	for i := range batch.Vectors {
		fill(c.DataChunkGetVector(a.chunk, c.IdxT(i)), &batch.Vectors[i])
	}
	c.DataChunkSetSize(a.chunk, c.IdxT(batch.Len()))
	// Long texts point into the batch until DuckDB has copied them.
	defer runtime.KeepAlive(batch)
	return a.conn.watch(ctx, func() error { return a.check(c.AppendDataChunk(a.handle, a.chunk)) })
}

// Flush runs the statement.
func (a *Appender) Flush(ctx context.Context) error {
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

func fill(target c.Vector, source *change.Vector) {
	data, heap := source.Raw()
	out := unsafe.Slice((*byte)(c.VectorGetData(target)), len(data))
	copy(out, data)
	if len(heap) > 0 {
		le, base := binary.LittleEndian, uint64(uintptr(unsafe.Pointer(&heap[0])))
		for view := out; len(view) > 0; view = view[change.ViewBytes:] {
			if le.Uint32(view) > change.InlineBytes {
				le.PutUint64(view[8:], base+le.Uint64(view[8:]))
			}
		}
	}
	if nulls := source.Nulls(); nulls != nil {
		c.VectorEnsureValidityWritable(target)
		validity := unsafe.Slice((*uint64)(c.VectorGetValidity(target)), len(nulls))
		for i, word := range nulls {
			validity[i] = ^word
		}
	}
}

var typeIDs = map[change.Type]c.Type{
	change.Boolean: c.TypeBoolean, change.SmallInt: c.TypeSmallInt, change.Integer: c.TypeInteger, change.BigInt: c.TypeBigInt,
	change.Float: c.TypeFloat, change.Double: c.TypeDouble,
	change.Varchar: c.TypeVarchar, change.JSON: c.TypeVarchar, change.Blob: c.TypeBlob, change.UUID: c.TypeUUID,
	change.Date: c.TypeDate, change.Time: c.TypeTime, change.TimeTZ: c.TypeTimeTZ,
	change.Timestamp: c.TypeTimestamp, change.TimestampTZ: c.TypeTimestampTZ, change.Interval: c.TypeInterval,
}

func logicalType(t change.Type) c.LogicalType {
	if precision, scale, ok := t.Digits(); ok {
		return c.CreateDecimalType(uint8(precision), uint8(scale))
	}
	logical := c.CreateLogicalType(typeIDs[t])
	if t == change.JSON {
		c.LogicalTypeSetAlias(logical, string(t))
	}
	return logical
}
