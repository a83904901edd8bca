package technical

import (
	"weir/internal/connector"
	"weir/internal/data/change"
)

// Retracted returns the deletes of the keys that a load has not brought. They share its number, as Reloaded's rows do.
func Retracted(table connector.TargetTable, keys connector.Rows) connector.Rows {
	return extend(table.Schema, keys, func(_ *change.Batch, _ int, sequence *change.Vector) string {
		sequence.AppendInt64(table.Sequence)
		return Delete
	})
}
