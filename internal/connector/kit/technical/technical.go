// Package technical adds Datasphere's three technical columns to rows, for
// targets that keep a history of changes and not a table.
package technical

import (
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// The columns, in their order after the table's own.
const (
	Operation = "__operation_type"
	Sequence  = "__sequence_number"
	Timestamp = "__timestamp"
)

// The values of Operation.
const (
	Load   = "L"
	Insert = "I"
	Update = "U"
	// Upsert is a row that may or may not have been there.
	Upsert = "A"
	// Delete has only the key.
	Delete = "X"
)

var added = []change.Column{{Name: Operation, Type: change.Varchar}, {Name: Sequence, Type: change.BigInt}, {Name: Timestamp, Type: change.TimestampTZ}}

// Columns returns those of the rows that Loaded and Changed emit.
func Columns(schema change.Schema) []change.Column { return slices.Concat(schema.Columns, added) }

// Check refuses a table that has one of the columns already.
func Check(schema change.Schema) error {
	for _, column := range added {
		if schema.Index(column.Name) >= 0 {
			return fault.New("the target adds a column %s, but the rows already have a column of that name", column.Name).Fix("exclude that column, or rename it under columns:")
		}
	}
	return nil
}

// Loaded returns a load's rows, which have no sequence number.
func Loaded(schema change.Schema, rows connector.Rows) connector.Rows {
	return extend(schema, rows, func(_ *change.Batch, _ int, sequence *change.Vector) string {
		sequence.AppendNull()
		return Load
	})
}

// Reloaded returns a load's rows as changes that follow earlier ones. Each has another key, so that they can share the load's number.
func Reloaded(table connector.TargetTable, rows connector.Rows) connector.Rows {
	return extend(table.Schema, rows, func(_ *change.Batch, _ int, sequence *change.Vector) string {
		sequence.AppendInt64(table.Sequence)
		if len(table.Key) == 0 {
			return Insert
		}
		return Upsert
	})
}

// Changed returns a delivery's changes, numbered from its Sequence.
func Changed(d connector.Delivery) connector.Rows {
	next := d.Sequence
	return extend(d.Schema, d.Changes, func(batch *change.Batch, row int, sequence *change.Vector) string {
		sequence.AppendInt64(next)
		next++
		switch op := change.Op(batch.Vectors[len(d.Columns)].Int16(row)); {
		case op == change.Delete:
			return Delete
		case !d.Exact && len(d.Key) > 0:
			return Upsert
		case op == change.Update:
			return Update
		}
		return Insert
	})
}

// extend copies no value: a batch that it emits shares the memory of the one that it was given.
func extend(schema change.Schema, rows connector.Rows, mark func(batch *change.Batch, row int, sequence *change.Vector) (operation string)) connector.Rows {
	return func(emit connector.Emit) error {
		more, whole := change.NewBatch(added), &change.Batch{}
		return rows(func(batch *change.Batch) error {
			more.Reset()
			now := time.Now().UnixMicro()
			for row := range batch.Len() {
				more.Vectors[0].AppendBytes([]byte(mark(batch, row, &more.Vectors[1])))
				more.Vectors[2].AppendInt64(now)
			}
			whole.Vectors = append(append(whole.Vectors[:0], batch.Vectors[:len(schema.Columns)]...), more.Vectors...)
			return emit(whole)
		})
	}
}
