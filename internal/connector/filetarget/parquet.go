package filetarget

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/s2"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/render"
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

// parquetFile is a file that is being written.
type parquetFile struct {
	table       change.Schema
	compression compress.Compression
	out         patient
	columns     []parquetColumn
	writer      *file.Writer
	group       file.BufferedRowGroupWriter
	// size is that of the batches in the group.
	size int64
	scratch
}

// writeParquet writes rows, which have the schema's columns.
func writeParquet(to io.Writer, table change.Schema, compression string, rows connector.Rows) error {
	f := &parquetFile{table: table, compression: codecs[compression], out: patient{to: to}}
	err := rows(f.add)
	if err == nil && f.writer == nil {
		err = f.start(change.NewBatch(table.Columns))
	}
	if err != nil {
		return err
	}
	err = f.writer.Close()
	return cmp.Or(f.out.err, err)
}

// start gives a dictionary to the columns that repeat themselves in a sample. For the others it costs much time, and saves nothing.
func (f *parquetFile) start(sample *change.Batch) (err error) {
	useFastSnappy()
	options := []parquet.WriterProperty{
		parquet.WithCompression(f.compression), parquet.WithCreatedBy("weir"), parquet.WithBatchSize(change.BatchRows), parquet.WithDataPageSize(pageBytes),
	}
	fields := make(schema.FieldList, len(f.table.Columns))
	for i, c := range f.table.Columns {
		column := parquetColumnOf(c.Type)
		if fields[i], err = schema.NewPrimitiveNodeLogical(c.Name, parquet.Repetitions.Optional, column.logical, column.physical, column.length, -1); err != nil {
			return err
		}
		f.columns, options = append(f.columns, column), append(options, parquet.WithDictionaryFor(c.Name, repeats(&sample.Vectors[i])))
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err == nil {
		f.writer = file.NewParquetWriter(&f.out, root, file.WithWriterProps(parquet.NewWriterProperties(options...)))
	}
	return err
}

func repeats(v *change.Vector) bool {
	text, seen, values := render.Text(v.Type), map[string]bool{}, 0
	for row := range min(v.Len(), 512) {
		if !v.Null(row) {
			seen[string(text(nil, v, row))] = true
			values++
		}
	}
	return len(seen) < values/2
}

func (f *parquetFile) add(batch *change.Batch) error {
	if f.writer == nil {
		if err := f.start(batch); err != nil {
			return err
		}
	}
	if f.group == nil || f.size >= groupBytes {
		group, err := f.writer.AppendBufferedRowGroupChecked()
		if err != nil {
			return err
		}
		f.group, f.size = group, 0
	}
	f.size += batch.Bytes()
	for i, column := range f.columns {
		if err := checkParquet(f.table, batch, i); err != nil {
			return err
		}
		chunk, err := f.group.Column(i)
		if err != nil {
			return err
		}
		if err := column.write(chunk, &batch.Vectors[i], f.define(&batch.Vectors[i])); err != nil {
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

// patient keeps an error back from the Parquet library, which would panic with it.
type patient struct {
	to  io.Writer
	err error
}

func (p *patient) Write(data []byte) (int, error) {
	if p.err == nil {
		_, p.err = p.to.Write(data)
	}
	return len(data), nil
}

// checkParquet refuses the times that Parquet lacks, and that its readers would take for others.
func checkParquet(table change.Schema, batch *change.Batch, column int) error {
	v := &batch.Vectors[column]
	if !slices.Contains([]change.Type{change.Date, change.Time, change.Timestamp, change.TimestampTZ}, v.Type) {
		return nil
	}
	for row := range v.Len() {
		if days, _, finite := render.Moment(v, row); (!finite || v.Type == change.Time && days > 0) && !v.Null(row) {
			return fault.New("column %s of %s holds %s, which Parquet can't hold", table.Columns[column].Name, render.Row(table, batch, row), render.Shown(v, row)).
				Fix("correct the value in the source, or list the column under columns: with type: varchar")
		}
	}
	return nil
}

// scratch is what the columns of a file use in turn.
type scratch struct {
	// levels is 1 for each row that is not NULL, and rows lists those.
	levels []int16
	rows   []int
	full   bool
	views  []parquet.ByteArray
}

func (s *scratch) define(v *change.Vector) *scratch {
	if s.full && v.Nulls() == nil && len(s.rows) == v.Len() {
		return s
	}
	s.levels, s.rows = s.levels[:0], s.rows[:0]
	for row := range v.Len() {
		if v.Null(row) {
			s.levels = append(s.levels, 0)
		} else {
			s.levels, s.rows = append(s.levels, 1), append(s.rows, row)
		}
	}
	s.full = len(s.rows) == v.Len()
	return s
}

type parquetColumn struct {
	physical parquet.Type
	logical  schema.LogicalType
	length   int
	write    func(file.ColumnChunkWriter, *change.Vector, *scratch) error
}

// parquetColumnOf writes as text what not all readers have a type for, or not one that is exact: JSON, UUID, INTERVAL and a time's zone.
func parquetColumnOf(t change.Type) parquetColumn {
	int32Of := func(v *change.Vector, row int) int32 { return int32(int64Of(v, row)) }
	types, none := parquet.Types, schema.NoLogicalType{}
	switch t {
	case change.Boolean:
		return parquetColumn{types.Boolean, none, -1, values((*change.Vector).Bool)}
	case change.SmallInt:
		return parquetColumn{types.Int32, schema.NewIntLogicalType(16, true), -1, values(int32Of)}
	case change.Integer:
		return parquetColumn{types.Int32, none, -1, values((*change.Vector).Int32)}
	case change.BigInt:
		return parquetColumn{types.Int64, none, -1, values((*change.Vector).Int64)}
	case change.Float:
		return parquetColumn{types.Float, none, -1, values((*change.Vector).Float32)}
	case change.Double:
		return parquetColumn{types.Double, none, -1, values((*change.Vector).Float64)}
	case change.Date:
		return parquetColumn{types.Int32, schema.DateLogicalType{}, -1, values((*change.Vector).Int32)}
	case change.Time:
		return parquetColumn{types.Int64, schema.NewTimeLogicalType(false, schema.TimeUnitMicros), -1, values((*change.Vector).Int64)}
	case change.Timestamp, change.TimestampTZ:
		return parquetColumn{types.Int64, schema.NewTimestampLogicalType(t == change.TimestampTZ, schema.TimeUnitMicros), -1, values((*change.Vector).Int64)}
	case change.Blob:
		return parquetColumn{types.ByteArray, none, -1, writeBytes}
	case change.Varchar, change.JSON:
		return parquetColumn{types.ByteArray, schema.StringLogicalType{}, -1, writeBytes}
	}
	precision, scale, isDecimal := t.Digits()
	if !isDecimal {
		text := render.Text(t)
		return parquetColumn{types.ByteArray, schema.StringLogicalType{}, -1, values(func(v *change.Vector, row int) parquet.ByteArray { return text(nil, v, row) })}
	}
	decimal := schema.NewDecimalLogicalType(int32(precision), int32(scale))
	switch {
	case precision <= 9:
		return parquetColumn{types.Int32, decimal, -1, values(int32Of)}
	case precision <= 18:
		return parquetColumn{types.Int64, decimal, -1, values(int64Of)}
	}
	return parquetColumn{types.FixedLenByteArray, decimal, 16, values(func(v *change.Vector, row int) parquet.FixedLenByteArray {
		high, low := v.Unscaled(row)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(high)), low)
	})}
}

func int64Of(v *change.Vector, row int) int64 {
	_, low := v.Unscaled(row)
	return int64(low)
}

func values[T any](read func(*change.Vector, int) T) func(file.ColumnChunkWriter, *change.Vector, *scratch) error {
	var all []T
	return func(chunk file.ColumnChunkWriter, v *change.Vector, s *scratch) error {
		all = all[:0]
		for _, row := range s.rows {
			all = append(all, read(v, row))
		}
		return writeValues(chunk, all, s.levels)
	}
}

func writeBytes(chunk file.ColumnChunkWriter, v *change.Vector, s *scratch) error {
	s.views = s.views[:0]
	for _, row := range s.rows {
		s.views = append(s.views, v.Bytes(row))
	}
	return writeValues(chunk, s.views, s.levels)
}

func writeValues[T any](chunk file.ColumnChunkWriter, all []T, levels []int16) error {
	typed, ok := chunk.(interface {
		WriteBatch([]T, []int16, []int16) (int64, error)
	})
	if !ok {
		return errors.New("a Parquet column has another type than its values")
	}
	_, err := typed.WriteBatch(all, levels, nil)
	return err
}
