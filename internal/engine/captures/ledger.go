// Package captures remembers the slots, publications and triggers that no flow uses any more,
// until they are out of their sources. A source that is down delays that, and blocks nothing.
package captures

import (
	"sync"

	"weir/internal/engine/workspace"
)

// Ledger keeps two lists in the journal: orphans, and flows that have left.
type Ledger struct {
	workspace *workspace.Workspace

	// orphansMu guards the first list, and leaving the second.
	orphansMu, removedMu sync.Mutex
}

// NewLedger returns a workspace's Ledger. There must be only one.
func NewLedger(ws *workspace.Workspace) *Ledger { return &Ledger{workspace: ws} }
