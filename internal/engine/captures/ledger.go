// Package captures remembers the slots, publications and triggers that no flow uses any more,
// until they are released. A source that is down delays the release, and blocks nothing else.
package captures

import (
	"sync"

	"weir/internal/engine/workspace"
)

// Ledger keeps two lists in the journal: orphans, and removed flows.
type Ledger struct {
	workspace *workspace.Workspace

	// Each mutex guards the list of its name.
	orphansMu, removedMu sync.Mutex
}

// NewLedger returns a workspace's Ledger. There must be only one.
func NewLedger(ws *workspace.Workspace) *Ledger { return &Ledger{workspace: ws} }
