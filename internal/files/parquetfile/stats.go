package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// Summary is what a file that was written holds.
type Summary struct {
	Rows, Size int64
	// Columns has the statistics of each column.
	Columns []Stats
}

// Stats is what is known of a column's values. Min and Max are nil if they are
// not known, and else text, or a little-endian integer of 4 or 8 bytes.
type Stats struct {
	// Nulls is -1 if it is not known.
	Nulls    int64
	Min, Max []byte
}

// comparer returns how the bounds of a type compare, or nil if weir keeps none. Floats have none, since NaN lies outside them.
func comparer(t change.Type) func(a, b []byte) int {
	switch t {
	case change.Varchar:
		return bytes.Compare
	case change.Integer, change.BigInt, change.Date, change.Timestamp, change.TimestampTZ:
		return func(a, b []byte) int { return cmp.Compare(integer(a), integer(b)) }
	}
	return nil
}

// hasBounds reports whether Min and Max are valid for a type. A writer leaves out a text
// that is too long, and if it has kept the other bound, the library gives an empty one in its place.
func (r Stats) hasBounds(t change.Type) bool {
	if t == change.Varchar {
		return r.Min != nil && len(r.Max) > 0
	}
	size := len(r.Min)
	return comparer(t) != nil && size == len(r.Max) && (size == 4 || size == 8)
}

func integer(bound []byte) int64 {
	if len(bound) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(bound)))
	}
	return int64(binary.LittleEndian.Uint64(bound))
}

func statsOf(group *metadata.RowGroupMetaData, leaf int, t change.Type) Stats {
	r := Stats{Nulls: -1}
	chunk, err := group.ColumnChunk(leaf)
	if err != nil {
		return r
	}
	stats, err := chunk.Statistics()
	if err != nil || stats == nil {
		return r
	}
	if stats.HasNullCount() {
		r.Nulls = stats.NullCount()
	}
	unit, timed := stats.Descr().LogicalType().(schema.TimestampLogicalType)
	if stats.HasMinMax() && (t != change.Timestamp && t != change.TimestampTZ || timed && unit.TimeUnit() == schema.TimeUnitMicros) {
		r.Min, r.Max = append([]byte{}, stats.EncodeMin()...), append([]byte{}, stats.EncodeMax()...)
	}
	return r
}

func summarize(footer *metadata.FileMetaData, columns []Column, size int64) Summary {
	s := Summary{Rows: footer.NumRows, Size: size, Columns: make([]Stats, len(columns))}
	for i, c := range columns {
		var bounds [][]byte
		whole, hasBounds := &s.Columns[i], true
		for g := range footer.NumRowGroups() {
			group := footer.RowGroup(g)
			r := statsOf(group, i, c.Stored)
			whole.Nulls += r.Nulls
			if r.Nulls < 0 {
				whole.Nulls, hasBounds = -1, false
				break
			}
			if r.hasBounds(c.Stored) {
				bounds = append(bounds, r.Min, r.Max)
			} else if r.Nulls < group.NumRows() {
				hasBounds = false
			}
		}
		if hasBounds && len(bounds) > 0 {
			whole.Min, whole.Max = slices.MinFunc(bounds, comparer(c.Stored)), slices.MaxFunc(bounds, comparer(c.Stored))
		}
	}
	return s
}

// MayMatch is false only if no row can meet a condition, given the statistics of the columns that it tests.
func MayMatch(c connector.Condition, statsOf func(column string) Stats) bool {
	may := func(operand connector.Condition) bool { return MayMatch(operand, statsOf) }
	switch c.Operator {
	case "":
		return true
	case connector.And:
		return !slices.ContainsFunc(c.Operands, func(operand connector.Condition) bool { return !may(operand) })
	case connector.Or:
		return slices.ContainsFunc(c.Operands, may)
	case connector.IsNull:
		return statsOf(c.Column.Name).Nulls != 0
	case connector.IsNotNull:
		return true
	}
	r, compare := statsOf(c.Column.Name), comparer(c.Column.Type)
	return !r.hasBounds(c.Column.Type) || slices.ContainsFunc(c.Values, func(text string) bool {
		value, ok := boundOf(c.Column.Type, text)
		minAtOrBelow, maxAtOrAbove := !ok || compare(r.Min, value) <= 0, !ok || compare(r.Max, value) >= 0
		switch c.Operator {
		case connector.Less, connector.LessOrEqual:
			return minAtOrBelow
		case connector.Greater, connector.GreaterOrEqual:
			return maxAtOrAbove
		}
		return minAtOrBelow && maxAtOrAbove
	})
}

var layouts = map[change.Type]string{change.Date: time.DateOnly, change.Timestamp: time.DateTime, change.TimestampTZ: time.DateTime + "-07"}

// boundOf returns a condition's value in the form of Stats.Min.
func boundOf(t change.Type, text string) ([]byte, bool) {
	if t == change.Varchar {
		return []byte(text), true
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if layout, timed := layouts[t]; timed {
		var moment time.Time
		if moment, err = time.Parse(layout, text); t == change.Date {
			number = moment.Unix() / (24 * 3600)
		} else {
			number = moment.UnixMicro()
		}
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(number)), err == nil
}
