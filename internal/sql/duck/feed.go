package duck

/*
#include <stdlib.h>

void weirFeedBind(void *info);
void weirFeedInit(void *info);
void weirFeedScan(void *info, void *chunk);
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/cgo"
	"sync"
	"time"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
)

const feedFunction = "_weir_feed"

// Feed is a statement that reads batches through a table function.
type Feed struct {
	columns []change.Column
	// batches is closed after the last. A batch is DuckDB's until it has sent on released.
	batches  chan *change.Batch
	released chan struct{}
	holding  bool

	ending  sync.Once
	ended   chan struct{}
	failure error
}

// Feed runs a statement such as "insert into t select … from " + Appended once,
// on all the batches that produce emits. Unlike an Appender it copies no batch.
// If produce fails, the statement has run on a part: roll its transaction back.
func (conn *Conn) Feed(ctx context.Context, sql string, columns []change.Column, produce func(emit func(*change.Batch) error) error) error {
	f := conn.StartFeed(ctx, sql, columns)
	return cmp.Or(produce(f.Emit), f.End())
}

// StartFeed is Feed for a caller that has the batches. The connection can do nothing else until End.
func (conn *Conn) StartFeed(ctx context.Context, sql string, columns []change.Column) *Feed {
	f := &Feed{columns: columns, batches: make(chan *change.Batch), released: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(f.ended)
		handle := cgo.NewHandle(f)
		defer handle.Delete()
		f.failure = refuseNUL(sql)
		if f.failure == nil {
			f.failure = conn.watch(ctx, func() error {
				return conn.execWithoutSpinning(fmt.Sprintf("with %s as not materialized (from %s(%d)) %s", Appended, feedFunction, handle, sql))
			})
		}
	}()
	return f
}

// Emit returns when the statement is done with a batch.
func (f *Feed) Emit(batch *change.Batch) error {
	if batch.Len() == 0 {
		return nil // DuckDB would take it for the end.
	}
	select {
	case f.batches <- batch:
	case <-f.ended:
		return f.failure // None, if the statement can do without rows.
	}
	select {
	case <-f.released:
		return nil
	case <-f.ended:
		return f.failure
	}
}

// End waits for the statement. It may be called again.
func (f *Feed) End() error {
	f.ending.Do(func() { close(f.batches) })
	<-f.ended
	return f.failure
}

func (conn *Conn) execWithoutSpinning(sql string) error {
	var statement c.PreparedStatement
	defer c.DestroyPrepare(&statement)
	if c.Prepare(conn.handle, sql, &statement) == c.StateError {
		return newError(c.PrepareError(statement))
	}
	var result c.Result
	defer c.DestroyResult(&result)
	return await(c.PendingPrepared, statement, &result)
}

// await runs a statement, and sleeps while another thread has its only task, as with a table function of weir's. DuckDB itself would spin.
func await(start func(c.PreparedStatement, *c.PendingResult) c.State, statement c.PreparedStatement, result *c.Result) error {
	var pending c.PendingResult
	defer c.DestroyPending(&pending)
	if start(statement, &pending) == c.StateError {
		return newError(c.PendingError(pending))
	}
	for state := c.PendingStateResultNotReady; state != c.PendingStateResultReady && state != c.PendingStateError; {
		state = c.PendingExecuteTask(pending)
		if state == c.PendingStateNoTasksAvailable {
			time.Sleep(500 * time.Microsecond)
		}
	}
	if c.ExecutePending(pending, result) == c.StateError {
		return typedError(c.ResultError(result), c.ResultErrorType(result))
	}
	return nil
}

func (conn *Conn) registerFeed() error {
	return conn.register(feedFunction, C.weirFeedBind, C.weirFeedInit, C.weirFeedScan, false)
}

// register adds a table function whose one argument is a handle. With projection, it is told which columns are wanted.
func (conn *Conn) register(name string, bind, init, next unsafe.Pointer, projection bool) error {
	function, handle := c.CreateTableFunction(), c.CreateLogicalType(c.TypeBigInt)
	defer c.DestroyTableFunction(&function)
	defer c.DestroyLogicalType(&handle)
	c.TableFunctionSetName(function, name)
	c.TableFunctionAddParameter(function, handle)
	c.TableFunctionSupportsProjectionPushdown(function, projection)
	c.TableFunctionSetBind(function, bind)
	c.TableFunctionSetInit(function, init)
	c.TableFunctionSetFunction(function, next)
	if c.RegisterTableFunction(conn.handle, function) == c.StateError {
		return errors.New("DuckDB refused the function " + name)
	}
	return nil
}

//export weirFeedBind
func weirFeedBind(pointer unsafe.Pointer) {
	info := c.BindInfo{Ptr: pointer}
	f, _ := bindHandle(info).Value().(*Feed)
	addColumns(info, f.columns)
}

// bindHandle keeps the handle that is a table function's argument as its bind data.
func bindHandle(info c.BindInfo) cgo.Handle {
	parameter := c.BindGetParameter(info, 0)
	defer c.DestroyValue(&parameter)
	handle := cgo.Handle(c.GetInt64(parameter))
	c.BindSetBindData(info, box(handle), C.free)
	return handle
}

func addColumns(info c.BindInfo, columns []change.Column) {
	for _, column := range columns {
		logical := logicalType(column.Type)
		c.BindAddResultColumn(info, column.Name, logical)
		c.DestroyLogicalType(&logical)
	}
}

// box puts a handle in memory that C frees.
func box(handle cgo.Handle) unsafe.Pointer {
	pointer := C.malloc(C.size_t(unsafe.Sizeof(handle)))
	*(*cgo.Handle)(pointer) = handle
	return pointer
}

//export weirFeedInit
func weirFeedInit(unsafe.Pointer) {}

//export weirFeedScan
func weirFeedScan(info, output unsafe.Pointer) {
	f, _ := (*cgo.Handle)(c.FunctionGetBindData(c.FunctionInfo{Ptr: info})).Value().(*Feed)
	if f.holding {
		f.released <- struct{}{}
	}
	batch, more := <-f.batches
	f.holding = more
	if more {
		fillChunk(c.DataChunk{Ptr: output}, batch)
	}
}
