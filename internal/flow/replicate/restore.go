package replicate

import (
	"weir/internal/connector"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

// Restored has every table in another system loaded again, since it may hold
// rows that the restored store has never seen. A source tells by itself that it has moved on.
func Restored(tx *store.Tx) error {
	for _, table := range tx.Records.Outside() {
		was := state.RecordOf(table, table.Owner)
		// A truncate that is yet to be sent has it loaded too, and tells that load to delete.
		if was == nil || deletesRows(connector.Gap(was.Stale)) {
			continue
		}
		if err := state.UpdateRecord(tx, table, func(r *state.Record) { r.Stale = "weir was restored from a backup" }); err != nil {
			return err
		}
	}
	return nil
}
