// Package parquetfile writes batches as Parquet files, and reads a file's columns back by their field ids.
package parquetfile

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/s2"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/fault"
)

const (
	// groupBytes is how much of batches goes into a row group, which is held in memory, encoded, until it is whole.
	groupBytes = 64 << 20
	// pageBytes is small, since every column holds a page that is not yet compressed.
	pageBytes = 64 << 10
)

var codecs = map[string]compress.Compression{
	"": compress.Codecs.Snappy, "snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip, "zstd": compress.Codecs.Zstd, "none": compress.Codecs.Uncompressed,
}

// Column is a column of a file.
type Column struct {
	// Type is that of the batches that are written, and Stored the file's: the same, text, or INTEGER for SMALLINT.
	change.Column
	Stored change.Type
	// ID is the field id, or -1.
	ID       int
	Required bool
}

// Columns returns those of a file that has no field ids.
func Columns(schema change.Schema) []Column {
	columns := make([]Column, len(schema.Columns))
	for i, c := range schema.Columns {
		columns[i] = Column{Column: c, Stored: Stored(c.Type), ID: -1}
	}
	return columns
}

// Format says how to write a file.
type Format struct {
	Columns []Column
	// Key names the columns by which an error names a row.
	Key []string
	// Compression is snappy, gzip, zstd or none. Empty is snappy.
	Compression string
}

// writer is a file that is being written.
type writer struct {
	Format
	out       deferredErrorWriter
	encodings []encoding
	file      *file.Writer
	group     file.BufferedRowGroupWriter
	// size is that of the batches in the group.
	size int64
	buffers
}

// Write writes rows, which have the format's columns, and says what the file holds.
func Write(to io.Writer, format Format, rows connector.Rows) (Summary, error) {
	f := &writer{Format: format, out: deferredErrorWriter{to: to}}
	err := rows(f.add)
	if err == nil && f.file == nil {
		err = f.start(change.NewBatch(f.schema().Columns))
	}
	if err != nil {
		return Summary{}, err
	}
	if err := f.file.Close(); f.out.err != nil || err != nil {
		return Summary{}, cmp.Or(f.out.err, err)
	}
	footer, err := f.file.FileMetadata()
	if err != nil {
		return Summary{}, err
	}
	return summarize(footer, format.Columns, f.out.size), nil
}

func (f Format) schema() change.Schema {
	schema := change.Schema{Key: f.Key}
	for _, c := range f.Columns {
		schema.Columns = append(schema.Columns, c.Column)
	}
	return schema
}

// start gives a dictionary to the columns that repeat themselves in a sample. For the others it costs much time, and saves nothing.
func (f *writer) start(sample *change.Batch) (err error) {
	useFastSnappy()
	options := []parquet.WriterProperty{
		parquet.WithCompression(codecs[f.Compression]), parquet.WithCreatedBy("weir"), parquet.WithBatchSize(change.BatchRows), parquet.WithDataPageSize(pageBytes),
	}
	fields := make(schema.FieldList, len(f.Columns))
	for i, c := range f.Columns {
		column, repetition := encodingOf(c), parquet.Repetitions.Optional
		if c.Required {
			repetition = parquet.Repetitions.Required
		}
		if fields[i], err = schema.NewPrimitiveNodeLogical(c.Name, repetition, column.logical, column.physical, column.length, int32(c.ID)); err != nil {
			return err
		}
		f.encodings, options = append(f.encodings, column), append(options, parquet.WithDictionaryFor(c.Name, hasRepeats(&sample.Vectors[i])))
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err == nil {
		f.file = file.NewParquetWriter(&f.out, root, file.WithWriterProps(parquet.NewWriterProperties(options...)))
	}
	return err
}

func hasRepeats(v *change.Vector) bool {
	text, seen, values := render.Text(v.Type), map[string]bool{}, 0
	for row := range min(v.Len(), 512) {
		if !v.Null(row) {
			seen[string(text(nil, v, row))] = true
			values++
		}
	}
	return len(seen) < values/2
}

func (f *writer) add(batch *change.Batch) error {
	if f.file == nil {
		if err := f.start(batch); err != nil {
			return err
		}
	}
	if f.group == nil || f.size >= groupBytes {
		group, err := f.file.AppendBufferedRowGroupChecked()
		if err != nil {
			return err
		}
		f.group, f.size = group, 0
	}
	f.size += batch.Bytes()
	for i, column := range f.encodings {
		if err := f.checkTimes(batch, i); err != nil {
			return err
		}
		chunk, err := f.group.Column(i)
		if err != nil {
			return err
		}
		if err := column.write(chunk, &batch.Vectors[i], f.setLevels(&batch.Vectors[i])); err != nil {
			return err
		}
	}
	return f.out.err
}

// fastSnappy is the same format in less time than the library's own encoder takes.
type fastSnappy struct{ compress.Codec }

func (fastSnappy) Encode(dst, src []byte) []byte             { return s2.EncodeSnappy(dst, src) }
func (fastSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return s2.EncodeSnappy(dst, src) }

var useFastSnappy = sync.OnceFunc(func() {
	if usual, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, fastSnappy{usual})
	}
})

// deferredErrorWriter keeps an error back from the Parquet library, which would panic with it.
type deferredErrorWriter struct {
	to   io.Writer
	size int64
	err  error
}

func (p *deferredErrorWriter) Write(data []byte) (int, error) {
	p.size += int64(len(data))
	if p.err == nil {
		_, p.err = p.to.Write(data)
	}
	return len(data), nil
}

// checkTimes refuses the times that Parquet lacks, and that its readers would take for others.
func (f Format) checkTimes(batch *change.Batch, column int) error {
	v := &batch.Vectors[column]
	if !slices.Contains([]change.Type{change.Date, change.Time, change.Timestamp, change.TimestampTZ}, f.Columns[column].Stored) {
		return nil
	}
	for row := range v.Len() {
		if days, _, finite := render.Moment(v, row); (!finite || v.Type == change.Time && days > 0) && !v.Null(row) {
			return fault.New("column %s of %s holds %s, which Parquet can't hold", f.Columns[column].Name, render.Row(f.schema(), batch, row), render.Shown(v, row)).
				Fix("correct the value in the source, or list the column under columns: with type: varchar")
		}
	}
	return nil
}
