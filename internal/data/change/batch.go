package change

import (
	"bytes"
	"slices"
)

// BatchRows is the most rows that a batch holds: one DuckDB vector.
const BatchRows = 2048

// batchBytes bounds a batch of very large values.
const batchBytes = 8 << 20

// Batch is up to BatchRows rows, column by column. To add a row, append one
// value to each vector.
type Batch struct {
	Vectors []Vector
}

// NewBatch returns an empty batch of the given columns.
func NewBatch(columns []Column) *Batch {
	b := &Batch{Vectors: make([]Vector, len(columns))}
	for i, c := range columns {
		b.Vectors[i] = newVector(c.Type)
	}
	return b
}

// Len is the number of whole rows.
func (b *Batch) Len() int { return b.Vectors[len(b.Vectors)-1].rows }

// Full reports whether the batch must be handed on before it takes another row.
func (b *Batch) Full() bool {
	return b.Len() == BatchRows || b.heapBytes() >= batchBytes
}

func (b *Batch) heapBytes() (size int) {
	for i := range b.Vectors {
		size += len(b.Vectors[i].heap)
	}
	return size
}

// FillerBytes is the size of one row in a full batch. A larger row is stored with one extra row of NULLs for each FillerBytes.
const FillerBytes = batchBytes / BatchRows

// Large reports whether a vector of such rows would take several times the memory of a full batch.
func (b *Batch) Large() bool { return b.heapBytes() > 4*FillerBytes*b.Len() }

// Fillers returns the rows of NULLs that go with a batch of so many bytes.
func Fillers(columns []Column, bytes int64) *Batch {
	b := NewBatch(columns)
	for i := range b.Vectors {
		for range min(bytes/FillerBytes, BatchRows) {
			b.Vectors[i].AppendNull()
		}
	}
	return b
}

// Bytes is the size of the batch's values in memory.
func (b *Batch) Bytes() int64 {
	size := 0
	for i := range b.Vectors {
		size += len(b.Vectors[i].data) + len(b.Vectors[i].heap)
	}
	return int64(size)
}

// Clone returns a copy that shares no memory with the batch.
func (b *Batch) Clone() Batch {
	clone := Batch{slices.Clone(b.Vectors)}
	for i := range clone.Vectors {
		v := &clone.Vectors[i]
		v.data, v.heap = slices.Clone(v.data), slices.Clone(v.heap)
		if v.nulls != nil {
			v.nulls = new(*v.nulls)
		}
	}
	return clone
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { b.Truncate(0) }

// Truncate keeps the first rows rows, which undoes a row that failed halfway.
func (b *Batch) Truncate(rows int) {
	for i := range b.Vectors {
		b.Vectors[i].truncate(rows)
	}
}

// Op is what a change did to the row with its key.
type Op int16

const (
	// Insert is a row under a key that is new, or newly this row's.
	Insert Op = iota
	// Update is the new image of the row with this key.
	Update
	// Delete removes the row with this key.
	Delete
	// Vacate is a Delete whose row lives on in the next change, as when its key changes.
	Vacate
)

// Changes is a batch of changes to one table, in the order of the log. To add
// one, append a value to each of the table's columns and then call End.
// Delete and Vacate need only the key, and NULL for the rest.
type Changes struct {
	Batch
	// Unsent lists the columns that some change left without a value.
	Unsent []int
}

// The columns that Changes holds after the table's own.
const (
	// OpColumn holds the Op.
	OpColumn = "_weir_op"
	// UnsentColumn is NULL, or has a character for each column: 1 where the
	// log did not carry the value, and 0 elsewhere.
	UnsentColumn = "_weir_unsent"
)

// WithOps returns the columns of Changes to a table of the given columns.
func WithOps(columns []Column) []Column {
	return append(columns[:len(columns):len(columns)], Column{UnsentColumn, Varchar}, Column{OpColumn, SmallInt})
}

// NewChanges returns an empty batch of changes to a table of the given columns.
func NewChanges(columns []Column) *Changes {
	return &Changes{Batch: *NewBatch(WithOps(columns))}
}

// Upserts returns a batch's rows as updates, in the batch's own memory.
func Upserts(rows *Batch) *Changes {
	changes := NewChanges(nil)
	for range rows.Len() {
		changes.End(Update)
	}
	changes.Vectors = slices.Concat(rows.Vectors, changes.Vectors)
	return changes
}

// WithOp returns a batch's rows with OpColumn after them, in the batch's own memory.
func WithOp(rows *Batch, op Op) *Batch {
	ops := newVector(SmallInt)
	for range rows.Len() {
		ops.AppendInt16(int16(op))
	}
	return &Batch{append(slices.Clip(rows.Vectors), ops)}
}

// Next returns an empty batch with room for as much as c holds.
func (c *Changes) Next() *Changes {
	next := &Changes{Batch: Batch{slices.Clone(c.Vectors)}}
	for i := range next.Vectors {
		v := &next.Vectors[i]
		v.data, v.heap, v.nulls, v.rows = make([]byte, 0, len(v.data)), make([]byte, 0, len(v.heap)), nil, 0
	}
	return next
}

// End completes a change. Unsent lists the columns that got NULL in place of
// a value that the log did not carry: in an Update they are unchanged, and in
// an Insert they have to be fetched from the source.
func (c *Changes) End(op Op, unsent ...int) {
	width := len(c.Vectors) - 2
	if len(unsent) == 0 {
		c.Vectors[width].AppendNull()
	} else {
		mask := bytes.Repeat([]byte{'0'}, width)
		for _, column := range unsent {
			mask[column] = '1'
			if !slices.Contains(c.Unsent, column) {
				c.Unsent = append(c.Unsent, column)
			}
		}
		c.Vectors[width].AppendBytes(mask)
	}
	c.Vectors[width+1].AppendInt16(int16(op))
}
