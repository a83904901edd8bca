package duck

/*
#include <stdlib.h>

void weirScanBind(void *info);
void weirScanInit(void *info);
void weirScanNext(void *info, void *chunk);
void weirScanEnd(void *box);
*/
import "C"

import (
	"context"
	"fmt"
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
)

// ScanFunction is the table function behind a Scan. Its one argument is the ID.
const ScanFunction = "_weir_scan"

// Scan is rows from outside the database, which its connection's queries pull as they need them.
type Scan struct {
	// Columns have types that a batch carries.
	Columns []change.Column
	// Rows is an estimate, or 0.
	Rows int64
	// Read emits the columns at the given places, once for each time that a
	// query reads the scan. Its context ends when the query has rows enough.
	// Emit may be called concurrently.
	Read func(ctx context.Context, columns []int, emit func(*change.Batch) error) error

	ctx     context.Context
	id      int64
	readers sync.WaitGroup
	stop    context.CancelFunc

	mu      sync.Mutex
	failure error
}

// offered holds the scans by ID. A view may outlive its scan, so the ID is no cgo.Handle, whose lookup would panic.
var (
	scansByID  sync.Map
	lastScanID atomic.Int64
)

// Offer lets the connection's queries read a scan, until ctx ends or Withdraw is called.
func (conn *Conn) Offer(ctx context.Context, s *Scan) {
	s.ctx, s.stop = context.WithCancel(ctx)
	s.id = lastScanID.Add(1)
	scansByID.Store(s.id, s)
	conn.scans = append(conn.scans, s)
}

// Withdraw ends the connection's scans, and waits for their readers.
func (conn *Conn) Withdraw() {
	for _, s := range conn.scans {
		s.stop()
		s.readers.Wait()
		scansByID.Delete(s.id)
	}
	conn.scans = nil
}

// ID tells the scan from others in a plan.
func (s *Scan) ID() int64 { return s.id }

// Relation returns what stands for the scan in a FROM clause.
func (s *Scan) Relation() string { return fmt.Sprintf("%s(%d)", ScanFunction, s.id) }

// scanFailure returns the error of a scan, of which DuckDB passes on only the text, or else err.
func (conn *Conn) scanFailure(err error) error {
	for _, s := range conn.scans {
		s.mu.Lock()
		if s.failure != nil {
			err, s.failure = s.failure, nil
		}
		s.mu.Unlock()
	}
	return err
}

// reading is one query's pass over a scan.
type reading struct {
	*Scan
	columns []int
	start   sync.Once
	// batches is closed after the last, and then err is set. A batch is DuckDB's until it sends on released.
	batches  chan *change.Batch
	released chan struct{}
	holding  bool
	err      error
	ended    chan struct{}
}

// run starts only at the first row that is asked for, so that a scan that waits its turn holds no connection to its source.
func (r *reading) run() {
	ctx, cancel := context.WithCancel(r.ctx)
	r.readers.Go(func() {
		select {
		case <-r.ended:
			cancel()
		case <-ctx.Done():
		}
	})
	r.readers.Go(func() {
		defer cancel()
		defer close(r.batches)
		r.err = r.Read(ctx, r.columns, func(batch *change.Batch) error {
			if batch.Len() == 0 {
				return nil // DuckDB would take it for the end.
			}
			select {
			case r.batches <- batch:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			select {
			case <-r.released:
				return nil
			case <-r.ended:
				return context.Canceled
			}
		})
	})
}

func (conn *Conn) registerScan() error {
	return conn.register(ScanFunction, C.weirScanBind, C.weirScanInit, C.weirScanNext, true)
}

const withdrawn = "the transaction that read this source has ended"

func scanOf(id cgo.Handle) *Scan {
	found, _ := scansByID.Load(int64(id))
	s, _ := found.(*Scan)
	return s
}

//export weirScanBind
func weirScanBind(pointer unsafe.Pointer) {
	info := c.BindInfo{Ptr: pointer}
	s := scanOf(bindHandle(info))
	if s == nil {
		c.BindSetError(info, withdrawn)
		return
	}
	addColumns(info, s.Columns)
	if s.Rows > 0 {
		c.BindSetCardinality(info, c.IdxT(s.Rows), false)
	}
}

//export weirScanInit
func weirScanInit(pointer unsafe.Pointer) {
	info := c.InitInfo{Ptr: pointer}
	s := scanOf(*(*cgo.Handle)(c.InitGetBindData(info)))
	if s == nil {
		c.InitSetError(info, withdrawn)
		return
	}
	r := &reading{Scan: s, batches: make(chan *change.Batch), released: make(chan struct{}), ended: make(chan struct{})}
	for i := range c.InitGetColumnCount(info) {
		r.columns = append(r.columns, int(c.InitGetColumnIndex(info, i)))
	}
	c.InitSetInitData(info, box(cgo.NewHandle(r)), C.weirScanEnd)
}

//export weirScanNext
func weirScanNext(pointer, output unsafe.Pointer) {
	info := c.FunctionInfo{Ptr: pointer}
	r, _ := (*cgo.Handle)(c.FunctionGetInitData(info)).Value().(*reading)
	r.start.Do(r.run)
	if r.holding {
		r.released <- struct{}{}
	}
	batch, more := <-r.batches
	r.holding = more
	if more {
		fillChunk(c.DataChunk{Ptr: output}, batch)
	} else if r.err != nil {
		r.mu.Lock()
		r.failure = r.err
		r.mu.Unlock()
		c.FunctionSetError(info, r.err.Error())
	}
}

//export weirScanEnd
func weirScanEnd(pointer unsafe.Pointer) {
	handle := *(*cgo.Handle)(pointer)
	r, _ := handle.Value().(*reading)
	close(r.ended)
	handle.Delete()
	C.free(pointer)
}
