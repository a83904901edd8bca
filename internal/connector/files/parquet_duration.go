package files

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"

	"weir/internal/data/change"
	"weir/internal/fault"
)

// findDurations gives durations their unit. Parquet has no type for them: they are integers, and only the schema that Arrow adds tells more.
func (o *object) findDurations(f *file, local io.ReaderAt) {
	if !slices.ContainsFunc(f.fields, func(one field) bool { return strings.Contains(string(one.own), string(change.BigInt)) }) {
		return
	}
	columns, err := arrowColumns(io.NewSectionReader(local, 0, f.length))
	if err != nil || len(columns) > 0 && len(columns) != len(f.fields) {
		f.notes = append(f.notes, "its Arrow schema can't be read, so durations, if it has any, are numbers without a unit")
		return
	}
	for i, column := range columns {
		field := &f.fields[i]
		duration, plain := column.Type.(*arrow.DurationType)
		if plain && field.own == change.BigInt && o.input.Stated(field.name) != change.BigInt {
			field.tick, field.own, field.carrier = duration.Unit.Multiplier(), change.Interval, change.Interval
		}
		field.nestedDurations = !plain && hasDurations(column.Type)
	}
}

// arrowColumns returns none for a file that Arrow did not write. A query for them would slow small files down.
func arrowColumns(content *io.SectionReader) (_ []arrow.Field, err error) {
	defer recoverDamaged(&err)
	parquet, err := pqfile.NewParquetReader(content)
	if err != nil {
		return nil, err
	}
	encoded := parquet.MetaData().KeyValueMetadata().FindValue("ARROW:schema")
	if encoded == nil {
		return nil, nil
	}
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(*encoded, "="))
	if err != nil {
		return nil, err
	}
	reader, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.Schema().Fields(), nil
}

func hasDurations(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		return slices.ContainsFunc(nested.Fields(), func(member arrow.Field) bool { return hasDurations(member.Type) })
	}
	return t.ID() == arrow.DURATION
}

func unitless(column string) error {
	return fault.New("column %s has durations inside a list or struct, where they would lose their unit", column).
		Fix("to take them as bare numbers, state json for it under types:")
}

// durationOf returns SQL that converts a number of ticks to a duration. Nanoseconds, which an INTERVAL can't hold, become a text that casts to one.
func (f *field) durationOf(ticks string) string {
	switch {
	case f.own == change.Varchar:
		return fmt.Sprintf("(%s::decimal(19, 0) * 0.000000001) || ' seconds'", ticks)
	case f.tick == time.Nanosecond:
		return fmt.Sprintf("to_microseconds(%s // 1000)", ticks)
	}
	return fmt.Sprintf("to_microseconds(%s * %d)", ticks, f.tick.Microseconds())
}
