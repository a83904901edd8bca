package state

import (
	"fmt"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/warehouse/store"
)

// Partition is a partition that is in its draft. It is committed with its rows.
type Partition struct {
	api.PartitionRun
	// Position and Proof are those of the snapshot in which it was read.
	Position change.Position `json:"position,omitempty"`
	Proof    string          `json:"proof,omitempty"`
	// Token is where the changes to its rows begin, if only reading them tells. Resumed marks one from a later snapshot than the first.
	Token   string `json:"token,omitempty"`
	Resumed bool   `json:"resumed,omitempty"`
	// Sent counts the rows that went to another system.
	Sent int64 `json:"sent,omitempty"`
}

// Done reports whether the draft has its rows.
func (p Partition) Done() bool { return p.Status == api.Completed }

func partitionKey(draft *store.Record, number int) string {
	return fmt.Sprintf("replicate/part/%d/%d", draft.Epoch, number)
}

// Save writes a draft's partition.
func (p Partition) Save(tx *store.Tx, draft *store.Record) error {
	return tx.Documents.Put(partitionKey(draft, p.Number), p)
}

// ReadPartitions returns a draft's partitions, with no Status for those that are missing.
func ReadPartitions(tx *store.Tx, draft *store.Record, r *Record) ([]Partition, error) {
	parts := make([]Partition, len(r.Split.Partitions))
	for i := range parts {
		parts[i].Number = i + 1
		if _, err := tx.Documents.Get(partitionKey(draft, i+1), &parts[i]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// DeletePartitions forgets a draft's partitions.
func DeletePartitions(tx *store.Tx, draft *store.Record) {
	if r := RecordOf(draft, draft.Owner); r != nil {
		for i := range r.Split.Partitions {
			tx.Documents.Delete(partitionKey(draft, i+1))
		}
	}
}
