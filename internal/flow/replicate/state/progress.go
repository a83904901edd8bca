package state

import (
	"cmp"
	"maps"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/warehouse/store"
)

// Progress is how far a flow's tables and drafts are, each by its epoch. It is
// saved with every batch, which is why it is not part of their records.
type Progress struct {
	Positions map[int64]change.Position `json:"positions,omitempty"`
	// Proofs has the source's proof of each of those positions, if it gives any.
	Proofs Proofs `json:"proofs,omitempty"`
	// Stale says why a table can't follow the log any further.
	Stale     map[int64]string `json:"stale,omitempty"`
	AppliedAt *time.Time       `json:"applied_at,omitempty"`
}

func progressKey(flowID string) string { return "replicate/progress/" + flowID }

// ReadProgress returns the progress of the flow whose Controls have an ID.
func ReadProgress(tx *store.Tx, flowID string) (Progress, error) {
	p := Progress{Positions: map[int64]change.Position{}, Proofs: Proofs{}, Stale: map[int64]string{}}
	_, err := tx.Documents.Get(progressKey(flowID), &p)
	return p, err
}

// Save writes a flow's progress.
func (p Progress) Save(tx *store.Tx, flowID string) error {
	return tx.Documents.Put(progressKey(flowID), p)
}

// DeleteProgress forgets all of a flow's positions.
func DeleteProgress(tx *store.Tx, flowID string) { tx.Documents.Delete(progressKey(flowID)) }

// Of returns a table's position, or why it can't take changes. One that is polled needs no position.
func (p Progress) Of(t *store.Record, r *Record) (position change.Position, gap string) {
	switch {
	case r == nil || r.Method == "" || r.Method == connector.Compare:
		return 0, NotCaptured
	case r.Polled || r.Stale != "":
		return 0, r.Stale
	}
	if position, ok := p.Positions[t.Epoch]; ok {
		return position, p.Stale[t.Epoch]
	}
	if t.Draft {
		return r.Start, p.Stale[t.Epoch]
	}
	return 0, NotCaptured
}

// NotCaptured is the gap of a table that has no position.
const NotCaptured = "its changes have not been captured since its last load"

// Prune keeps only the gaps and proofs of the positions that are left. A proof in newer replaces the saved one.
func (p *Progress) Prune(newer Proofs) {
	maps.DeleteFunc(p.Stale, func(epoch int64, _ string) bool {
		_, kept := p.Positions[epoch]
		return !kept
	})
	proofs := Proofs{}
	for _, position := range p.Positions {
		proofs.Add(position, cmp.Or(newer[position], p.Proofs[position]))
	}
	p.Proofs = proofs
}

// Proofs has the Proof of each connector.Checkpoint by its position, which most of a flow's tables share.
type Proofs map[change.Position]string

// Add ignores an empty proof.
func (p Proofs) Add(position change.Position, proof string) {
	if proof != "" {
		p[position] = proof
	}
}
