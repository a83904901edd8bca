package parquetfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// File is a Parquet file that is being read. Its row groups may be read concurrently.
type File struct {
	name   string
	source *errorRecordingReader
	reader *pqarrow.FileReader
	// fields has the index of each top-level column, by field id.
	fields map[int]int
	Groups []Group
}

// Group is a row group, which holds the rows from First on, counted from 0.
type Group struct {
	First, Rows int64
	index       int
}

// errorRecordingReader remembers its source's error, of which the library may pass on only the text.
type errorRecordingReader struct {
	io.ReaderAt
	failure atomic.Pointer[error]
}

func (w *errorRecordingReader) ReadAt(into []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(into, offset)
	if err != nil {
		w.failure.CompareAndSwap(nil, &err)
	}
	return n, err
}

// explainFailure names the file in an error. Defer it: the library panics on some damaged files.
func (f *File) explainFailure(err *error) {
	if damage := recover(); damage != nil {
		*err = fmt.Errorf("%v", damage)
	}
	if failure := f.source.failure.Load(); *err != nil && failure != nil {
		*err = *failure
	} else if *err != nil {
		*err = fault.At(f.name, fault.New("it can't be read as the table's Parquet: %v", *err).Fix("restore the file, or load the table again"))
	}
}

// Open reads a file's footer. The name is for errors, other than the source's own.
func Open(name string, source io.ReaderAt, size int64) (f *File, err error) {
	f = &File{name: name, source: &errorRecordingReader{ReaderAt: source}, fields: map[int]int{}}
	defer f.explainFailure(&err)
	parquet, err := file.NewParquetReader(io.NewSectionReader(f.source, 0, size))
	if err != nil {
		return f, err
	}
	footer, first := parquet.MetaData(), int64(0)
	for i := range footer.Schema.Root().NumFields() {
		id := int(footer.Schema.Root().Field(i).FieldID())
		f.fields[id] = i
		if id < 0 {
			return f, errors.New("its columns have no field ids")
		}
	}
	for i := range parquet.NumRowGroups() {
		f.Groups = append(f.Groups, Group{first, footer.RowGroup(i).NumRows(), i})
		first += footer.RowGroup(i).NumRows()
	}
	f.reader, err = pqarrow.NewFileReader(parquet, pqarrow.ArrowReadProperties{BatchSize: change.BatchRows}, memory.DefaultAllocator)
	return f, err
}

// Stats returns what a group's footer tells of a column.
func (f *File) Stats(g Group, c Column) Stats {
	if i, has := f.fields[c.ID]; has && f.reader.Manifest.Fields[i].IsLeaf() {
		return statsOf(f.reader.ParquetReader().MetaData().RowGroup(g.index), f.reader.Manifest.Fields[i].ColIndex, c.Stored)
	}
	return Stats{Nulls: -1}
}

// Position is the field id that stands for a BIGINT: the row's number in its file, plus Reading.Base.
const Position = -2

// Reading says what to read of a row group.
type Reading struct {
	// Columns arrive in their Stored types. One that the file lacks is NULL.
	Columns []Column
	Base    int64
	// Positions are in order. Those rows are left out, or if Only is set all others.
	Positions []int64
	Only      bool
}

// batchBytes is about how much is decoded at once.
const batchBytes = 8 << 20

// Read emits rows of a group, in order.
func (f *File) Read(ctx context.Context, g Group, r Reading, emit connector.Emit) (err error) {
	from, _ := slices.BinarySearch(r.Positions, g.First)
	to, _ := slices.BinarySearch(r.Positions, g.First+g.Rows)
	r.Positions = r.Positions[from:to]
	if r.Only && len(r.Positions) == 0 {
		return nil
	}
	c := &cursor{File: f, Reading: r, at: g.First}
	if err := c.open(ctx, g); err != nil {
		return err
	}
	defer c.close()
	size := f.reader.ParquetReader().MetaData().RowGroup(g.index).TotalByteSize()
	step := min(max(batchBytes*g.Rows/max(size, 1), 1), change.BatchRows)
	for end := g.First + g.Rows; c.at < end && (!r.Only || len(c.Positions) > 0); {
		if err := cmp.Or(context.Cause(ctx), c.next(min(step, end-c.at))); err != nil {
			return err
		}
		if len(c.picked) > 0 {
			if err := emit(c.batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursor is a place in a row group.
type cursor struct {
	*File
	Reading
	// readers has nil for a column that the file lacks.
	readers []*pqarrow.ColumnReader
	at      int64
	// picked numbers the rows of the batch among those that were decoded for it.
	picked []int
	batch  *change.Batch
}

func (c *cursor) open(ctx context.Context, g Group) (err error) {
	defer c.explainFailure(&err)
	columns, leaves := make([]change.Column, len(c.Columns)), map[int]bool{}
	for leaf := range c.reader.ParquetReader().MetaData().Schema.NumColumns() {
		leaves[leaf] = true
	}
	c.readers = make([]*pqarrow.ColumnReader, len(columns))
	for i, column := range c.Columns {
		columns[i].Type = column.Stored
		if field, has := c.fields[column.ID]; has {
			if c.readers[i], err = c.reader.GetFieldReader(ctx, field, leaves, []int{g.index}); err != nil {
				return err
			}
		}
	}
	c.batch = change.NewBatch(columns)
	return nil
}

func (c *cursor) close() {
	for _, reader := range c.readers {
		if reader != nil {
			reader.Release()
		}
	}
}

// next fills the batch from the next rows.
func (c *cursor) next(rows int64) (err error) {
	defer c.explainFailure(&err)
	c.batch.Reset()
	c.picked = c.picked[:0]
	for row := range int(rows) {
		listed := len(c.Positions) > 0 && c.Positions[0] == c.at+int64(row)
		if listed {
			c.Positions = c.Positions[1:]
		}
		if listed == c.Only {
			c.picked = append(c.picked, row)
		}
	}
	for i, reader := range c.readers {
		v := &c.batch.Vectors[i]
		if reader != nil {
			err = c.decode(v, reader, rows)
		}
		for _, row := range c.picked[v.Len():] {
			if c.Columns[i].ID == Position {
				v.AppendInt64(c.Base + c.at + int64(row))
			} else {
				v.AppendNull()
			}
		}
		if err != nil {
			return err
		}
	}
	c.at += rows
	return nil
}

func (c *cursor) decode(v *change.Vector, reader *pqarrow.ColumnReader, rows int64) error {
	chunks, err := reader.NextBatch(rows)
	if err != nil {
		return err
	}
	defer chunks.Release()
	if int64(chunks.Len()) != rows || len(chunks.Chunks()) != 1 {
		return errors.New("a column has fewer rows than its group")
	}
	if values := chunks.Chunk(0); !convert(v, values, c.picked) {
		return fmt.Errorf("its column %s is of type %s, and not %s", reader.Field().Name, values.DataType(), v.Type)
	}
	return nil
}
