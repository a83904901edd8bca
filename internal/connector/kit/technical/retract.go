package technical

import (
	"weir/internal/connector"
	"weir/internal/data/change"
)

// Retracted returns deletes for the keys that a load did not contain. They have the load's sequence number, like the rows of Reloaded.
func Retracted(table connector.TargetTable, keys connector.Rows) connector.Rows {
	return extend(table.Schema, keys, func(_ *change.Batch, _ int, sequence *change.Vector) string {
		sequence.AppendInt64(table.Sequence)
		return Delete
	})
}
