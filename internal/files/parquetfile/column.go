package parquetfile

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"weir/internal/data/change"
	"weir/internal/data/render"
)

// buffers are reused by each column of a file in turn.
type buffers struct {
	// levels is 1 for each row that is not NULL, and rows lists those.
	levels []int16
	rows   []int
	full   bool
	views  []parquet.ByteArray
}

func (s *buffers) setLevels(v *change.Vector) *buffers {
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

type encoding struct {
	physical parquet.Type
	logical  schema.LogicalType
	length   int
	write    func(file.ColumnChunkWriter, *change.Vector, *buffers) error
}

// Stored returns the type in which a file holds a batch's. That is text for what not all
// readers have a type for, or not one that is exact: JSON, UUID, INTERVAL and a time's zone.
func Stored(t change.Type) change.Type {
	switch t {
	case change.JSON, change.UUID, change.Interval, change.TimeTZ:
		return change.Varchar
	}
	return t
}

func encodingOf(c Column) encoding {
	int32Of := func(v *change.Vector, row int) int32 { return int32(int64Of(v, row)) }
	types, none := parquet.Types, schema.NoLogicalType{}
	switch c.Stored {
	case change.Boolean:
		return encoding{types.Boolean, none, -1, values((*change.Vector).Bool)}
	case change.SmallInt:
		return encoding{types.Int32, schema.NewIntLogicalType(16, true), -1, values(int32Of)}
	case change.Integer:
		return encoding{types.Int32, none, -1, values(int32Of)}
	case change.BigInt:
		return encoding{types.Int64, none, -1, values((*change.Vector).Int64)}
	case change.Float:
		return encoding{types.Float, none, -1, values((*change.Vector).Float32)}
	case change.Double:
		return encoding{types.Double, none, -1, values((*change.Vector).Float64)}
	case change.Date:
		return encoding{types.Int32, schema.DateLogicalType{}, -1, values((*change.Vector).Int32)}
	case change.Time:
		return encoding{types.Int64, schema.NewTimeLogicalType(false, schema.TimeUnitMicros), -1, values((*change.Vector).Int64)}
	case change.Timestamp, change.TimestampTZ:
		return encoding{types.Int64, schema.NewTimestampLogicalType(c.Stored == change.TimestampTZ, schema.TimeUnitMicros), -1, values((*change.Vector).Int64)}
	case change.Blob:
		return encoding{types.ByteArray, none, -1, writeBytes}
	case change.Varchar:
		if c.Type == change.Varchar || c.Type == change.JSON {
			return encoding{types.ByteArray, schema.StringLogicalType{}, -1, writeBytes}
		}
		text := render.Text(c.Type)
		return encoding{types.ByteArray, schema.StringLogicalType{}, -1, values(func(v *change.Vector, row int) parquet.ByteArray { return text(nil, v, row) })}
	}
	precision, scale, _ := c.Stored.Digits()
	decimal := schema.NewDecimalLogicalType(int32(precision), int32(scale))
	switch {
	case precision <= 9:
		return encoding{types.Int32, decimal, -1, values(int32Of)}
	case precision <= 18:
		return encoding{types.Int64, decimal, -1, values(int64Of)}
	}
	size := int(pqarrow.DecimalSize(int32(precision)))
	return encoding{types.FixedLenByteArray, decimal, size, values(func(v *change.Vector, row int) parquet.FixedLenByteArray {
		high, low := v.Unscaled(row)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(high)), low)[16-size:]
	})}
}

func int64Of(v *change.Vector, row int) int64 {
	_, low := v.Unscaled(row)
	return int64(low)
}

func values[T any](read func(*change.Vector, int) T) func(file.ColumnChunkWriter, *change.Vector, *buffers) error {
	var all []T
	return func(chunk file.ColumnChunkWriter, v *change.Vector, s *buffers) error {
		all = all[:0]
		for _, row := range s.rows {
			all = append(all, read(v, row))
		}
		return writeValues(chunk, all, s.levels)
	}
}

func writeBytes(chunk file.ColumnChunkWriter, v *change.Vector, s *buffers) error {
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
