package state

import (
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// Intent is what becomes true of a table in another system once the write numbered Record.Written has taken place.
// It is saved before that write. After a crash, the target's last number decides between it and the old record.
type Intent struct {
	Target ident.Name    `json:"target"`
	Schema change.Schema `json:"schema"`
	Record Record        `json:"record"`
	// Rows is about how many the table then has.
	Rows int64 `json:"rows"`
	// Position is nil for a table that follows no capture.
	Position *change.Position `json:"position,omitempty"`
	Proof    string           `json:"proof,omitempty"`
	// Before is the number of the previous write, and Publishes is set for a load.
	Before    int64 `json:"before"`
	Publishes bool  `json:"publishes,omitempty"`
	// Resend is nil unless a write that is in doubt has to be sent again.
	Resend *Resend `json:"repeat,omitempty"`
}

// Resend has the changes of a write that a connector.PartialWriter may take in part. Reading them from the source
// again would not do: a row that has come and gone since would be missing from them, and stay in the target for good.
type Resend struct {
	// Rows is JSON: a list of values as text for each change. It is empty if there were too many.
	Rows  string `json:"rows,omitempty"`
	Count int64  `json:"count"`
	Exact bool   `json:"exact,omitempty"`
}

func intentPrefix(flowID string) string { return "replicate/intent/" + flowID + "/" }

func intentKey(flowID string, target ident.Name) string {
	return intentPrefix(flowID) + ObjectKey(target)
}

// ReadIntent returns a table's intent, which is zero if no write is in doubt.
func ReadIntent(tx *store.Tx, flowID string, target ident.Name) (in Intent, err error) {
	_, err = tx.Documents.Get(intentKey(flowID, target), &in)
	return in, err
}

// ReadIntents returns all of a flow's intents.
func ReadIntents(tx *store.Tx, flowID string) ([]*Intent, error) {
	var intents []*Intent
	for _, key := range tx.Documents.Keys(intentPrefix(flowID)) {
		in := &Intent{}
		if _, err := tx.Documents.Get(key, in); err != nil {
			return nil, err
		}
		intents = append(intents, in)
	}
	return intents, nil
}

// Save writes the intent, in place of an earlier one of its table.
func (in *Intent) Save(tx *store.Tx, flowID string) error {
	return tx.Documents.Put(intentKey(flowID, in.Target), in)
}

// Delete forgets the intent.
func (in *Intent) Delete(tx *store.Tx, flowID string) {
	tx.Documents.Delete(intentKey(flowID, in.Target))
}
