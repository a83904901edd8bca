package python

import (
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Frame is rows that a script has returned.
type Frame struct {
	// Columns have the types that the rows are to have, and Carried those in which Rows emits them.
	Columns, Carried []change.Column
	Len              int64
	records          []arrow.RecordBatch
}

func readFrame(r io.Reader) (*Frame, error) {
	stream, err := ipc.NewReader(r, ipc.WithAllocator(recycler{}))
	if err != nil {
		return nil, err
	}
	defer stream.Release()
	f := &Frame{}
	for stream.Next() {
		record := stream.RecordBatch()
		record.Retain()
		f.records, f.Len = append(f.records, record), f.Len+record.NumRows()
	}
	for _, field := range stream.Schema().Fields() {
		wanted, carrier := typeOf(field)
		f.Columns, f.Carried = append(f.Columns, change.Column{Name: field.Name, Type: wanted}), append(f.Carried, change.Column{Name: field.Name, Type: carrier})
	}
	return f, stream.Err()
}

// typeOf returns the empty carrier for a type that weir does not take.
func typeOf(field arrow.Field) (wanted, carrier change.Type) {
	switch kind := field.Type.(type) {
	case *arrow.NullType:
		return change.Untyped, change.Boolean
	case *arrow.DurationType:
		carrier = change.Interval
	case *arrow.Decimal128Type:
		carrier = change.Decimal(int(kind.Precision), int(kind.Scale))
	case *arrow.TimestampType:
		carrier = change.Timestamp
		if kind.TimeZone != "" {
			carrier = change.TimestampTZ
		}
	default:
		for t, other := range arrowTypes {
			if other.ID() == kind.ID() {
				carrier = t
			}
		}
	}
	if text, ok := field.Metadata.GetValue(typeKey); ok && carrier == change.Varchar {
		return change.Type(text), carrier
	}
	return carrier, carrier
}

func (f *Frame) check() error {
	if len(f.Columns) == 0 {
		return fault.New("the DataFrame has no columns").Fix("give it some")
	}
	for i, c := range f.Carried {
		if c.Type == "" {
			return fault.New("the column %s has a type that can't be stored", c.Name).Fix("convert it to text or a number")
		} else if ident.Index(change.Schema{Columns: f.Columns[:i]}.Names(), c.Name) >= 0 {
			return fault.New("the DataFrame has two columns %s", c.Name).Fix("rename one of them")
		}
	}
	return nil
}

// Rows emits the frame's rows, once.
func (f *Frame) Rows(emit connector.Emit) error {
	batch := change.NewBatch(f.Carried)
	var scratch []byte
	for _, record := range f.records {
		for from := 0; from < int(record.NumRows()); from += change.BatchRows {
			batch.Reset()
			for i, column := range record.Columns() {
				scratch = fill(&batch.Vectors[i], column, from, min(change.BatchRows, column.Len()-from), scratch[:0])
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		record.Release()
	}
	return nil
}

// recycler hands Arrow's reader the memory of frames that are done with, which the reader overwrites.
type recycler struct{ memory.GoAllocator }

var freeBuffers sync.Pool

func (r recycler) Allocate(size int) []byte {
	if size < tableBytes/2 {
		return r.GoAllocator.Allocate(size)
	} else if used, ok := freeBuffers.Get().(*[]byte); ok && cap(*used) >= size {
		return (*used)[:size]
	}
	return r.GoAllocator.Allocate(size + size/8)[:size]
}

func (r recycler) Reallocate(size int, old []byte) []byte { return r.GoAllocator.Reallocate(size, old) }

func (recycler) Free(used []byte) {
	if cap(used) >= tableBytes/2 {
		freeBuffers.Put(&used)
	}
}

// fill puts some rows of a column into an empty vector. From is a multiple of 64, and a stream's columns have no offset.
func fill(v *change.Vector, column arrow.Array, from, rows int, scratch []byte) []byte {
	var valid []uint64
	if column.NullN() == column.Len() {
		for range rows {
			v.AppendNull()
		}
		return scratch
	} else if column.NullN() > 0 {
		var bits [change.BatchRows / 8]byte
		copy(bits[:], column.NullBitmapBytes()[from/8:])
		valid = arrow.Uint64Traits.CastFromBytes(bits[:])[:(rows+63)/64]
	}
	values := column.Data().Buffers()[1].Bytes()
	switch id := column.DataType().ID(); {
	case v.HoldsBytes():
		fillBytes(v, column, from, rows)
		return scratch
	case id == arrow.BOOL:
		for row := range rows {
			scratch = append(scratch, values[(from+row)/8]>>((from+row)%8)&1)
		}
	case id == arrow.DURATION:
		for row := range rows {
			micros := int64(le.Uint64(values[8*(from+row):]))
			scratch = le.AppendUint64(le.AppendUint64(scratch, uint64(micros/change.DayMicros)<<32), uint64(micros%change.DayMicros))
		}
	case id == arrow.DECIMAL128 && v.Width() < decimalBytes:
		for row := range rows {
			scratch = append(scratch, values[decimalBytes*(from+row):][:v.Width()]...)
		}
	default:
		v.SetRaw(values[from*v.Width():][:rows*v.Width()], valid)
		return scratch
	}
	v.SetRaw(scratch, valid)
	return scratch
}

func fillBytes(v *change.Vector, column arrow.Array, from, rows int) {
	buffers := column.Data().Buffers()
	offsets, valid := arrow.Int64Traits.CastFromBytes(buffers[1].Bytes()), column.NullBitmapBytes()
	var values []byte
	if buffers[2] != nil {
		values = buffers[2].Bytes()
	}
	if column.NullN() == 0 {
		valid = nil
	}
	for row := from; row < from+rows; row++ {
		if valid != nil && bitutil.BitIsNotSet(valid, row) {
			v.AppendNull()
		} else {
			v.AppendBytes(values[offsets[row]:offsets[row+1]])
		}
	}
}

// Select returns the list that gives the frame's columns their types.
func (f *Frame) Select() string {
	list := ""
	for i, c := range f.Columns {
		if c.Type == change.Untyped {
			c.Type = change.Varchar
		}
		list += fmt.Sprintf(", #%d::%s as %s", i+1, c.Type, ident.Quote(c.Name))
	}
	return list[2:]
}
