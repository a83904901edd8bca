package duck

/*
#include <stdlib.h>

void weirHeldBind(void *info);
void weirHeldInit(void *info);
void weirHeldScan(void *info, void *chunk);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
)

const heldFunction = "_weir_held"

// Held is a batch that SQL can read, as often as it likes and on any connection. For a few rows that costs much less than a temporary table.
type Held struct {
	*change.Batch
	columns []change.Column
	handle  cgo.Handle
}

// Hold returns one for a batch, which must stay as it is until Release.
func Hold(columns []change.Column, batch *change.Batch) *Held {
	h := &Held{Batch: batch, columns: columns}
	h.handle = cgo.NewHandle(h)
	return h
}

// Relation returns the rows as SQL names them.
func (h *Held) Relation() string { return fmt.Sprintf("%s(%d)", heldFunction, h.handle) }

// Release follows the last statement that reads the rows. It may be called on nil.
func (h *Held) Release() {
	if h != nil {
		h.handle.Delete()
	}
}

func (conn *Conn) registerHeld() error {
	return conn.register(heldFunction, C.weirHeldBind, C.weirHeldInit, C.weirHeldScan, false)
}

//export weirHeldBind
func weirHeldBind(pointer unsafe.Pointer) {
	info := c.BindInfo{Ptr: pointer}
	h, _ := bindHandle(info).Value().(*Held)
	addColumns(info, h.columns)
	c.BindSetCardinality(info, c.IdxT(h.Len()), true)
}

// weirHeldInit gives each scan a flag that says whether it has had the batch.
//
//export weirHeldInit
func weirHeldInit(pointer unsafe.Pointer) {
	c.InitSetInitData(c.InitInfo{Ptr: pointer}, C.calloc(1, 1), C.free)
}

//export weirHeldScan
func weirHeldScan(pointer, output unsafe.Pointer) {
	info := c.FunctionInfo{Ptr: pointer}
	if done := (*bool)(c.FunctionGetInitData(info)); !*done {
		*done = true
		h, _ := (*cgo.Handle)(c.FunctionGetBindData(info)).Value().(*Held)
		fillChunk(c.DataChunk{Ptr: output}, h.Batch)
	}
}
