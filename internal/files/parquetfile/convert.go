package parquetfile

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/google/uuid"

	"weir/internal/data/change"
)

// convert appends some rows of an array, and reports whether the vector's type
// holds the array's. That may be narrower, as Iceberg lets a column's type widen.
func convert(v *change.Vector, values arrow.Array, rows []int) bool {
	add := appenderFor(v, values)
	if add == nil {
		return false
	}
	nullable := values.NullN() > 0
	for _, row := range rows {
		if nullable && values.IsNull(row) {
			v.AppendNull()
		} else {
			add(row)
		}
	}
	return true
}

func appenderFor(v *change.Vector, values arrow.Array) func(row int) {
	precision, scale := v.Digits()
	switch a := values.(type) {
	case *array.Boolean:
		return when(v.Type == change.Boolean, func(row int) { v.AppendBool(a.Value(row)) })
	case *array.Int8:
		return integers(v, a.Value)
	case *array.Int16:
		return integers(v, a.Value)
	case *array.Int32:
		return integers(v, a.Value)
	case *array.Int64:
		return when(v.Type == change.BigInt, func(row int) { v.AppendInt64(a.Value(row)) })
	case *array.Float32:
		if v.Type == change.Double {
			return func(row int) { v.AppendFloat64(float64(a.Value(row))) }
		}
		return when(v.Type == change.Float, func(row int) { v.AppendFloat32(a.Value(row)) })
	case *array.Float64:
		return when(v.Type == change.Double, func(row int) { v.AppendFloat64(a.Value(row)) })
	case *array.Date32:
		return when(v.Type == change.Date, func(row int) { v.AppendInt32(int32(a.Value(row))) })
	case *array.Time64:
		return when(v.Type == change.Time, func(row int) { v.AppendInt64(int64(a.Value(row))) })
	case *array.Timestamp:
		micros := a.DataType().(*arrow.TimestampType).Unit == arrow.Microsecond
		return when(micros && (v.Type == change.Timestamp || v.Type == change.TimestampTZ), func(row int) { v.AppendInt64(int64(a.Value(row))) })
	case *array.Decimal128:
		own := a.DataType().(*arrow.Decimal128Type)
		return when(int(own.Precision) <= precision && int(own.Scale) == scale, func(row int) { v.AppendWide(a.Value(row).HighBits(), a.Value(row).LowBits()) })
	case *array.String:
		text, offsets := a.ValueBytes(), a.ValueOffsets()
		return when(v.HoldsBytes(), func(row int) { v.AppendBytes(text[offsets[row]-offsets[0] : offsets[row+1]-offsets[0]]) })
	case *array.Binary:
		return when(v.Type == change.Blob, func(row int) { v.AppendBytes(a.Value(row)) })
	case *extensions.UUIDArray:
		return when(v.Type == change.UUID, func(row int) { v.AppendUUID(a.Value(row)) })
	case *array.FixedSizeBinary:
		if v.Type == change.UUID {
			return func(row int) { v.AppendUUID(uuid.UUID(a.Value(row))) }
		}
		return when(v.Type == change.Blob, func(row int) { v.AppendBytes(a.Value(row)) })
	}
	return when(v.Type == change.JSON, func(row int) {
		text, err := json.Marshal(values.GetOneForMarshal(row))
		if err != nil {
			panic(err) // File.explainFailure recovers it.
		}
		v.AppendBytes(text)
	})
}

func when(fits bool, add func(int)) func(int) {
	if !fits {
		return nil
	}
	return add
}

func integers[T int8 | int16 | int32](v *change.Vector, value func(int) T) func(int) {
	if v.Type == change.BigInt {
		return func(row int) { v.AppendInt64(int64(value(row))) }
	}
	return when(v.Type == change.Integer, func(row int) { v.AppendInt32(int32(value(row))) })
}
