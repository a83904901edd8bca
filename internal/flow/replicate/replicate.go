// Package replicate keeps tables, local or in another system, equal to a source's.
//
// A run is a series of passes. Each looks at the source and the store afresh,
// and decides for every object whether it can follow the source's log or has to
// be loaded. A load fills a draft beside the table; the log is then applied to
// both, and the draft takes the table's place at a commit that all the flow's
// tables share. Rows and positions are committed together, and the source is
// told only afterwards, so the first pass after a crash is a pass like any other.
//
// A pass has four steps, which pass.go strings together:
//
//	plan     describe the source, and read the store and the target (plan.go, object.go)
//	decide   choose what each object needs, by a pure function (decide.go, work.go)
//	load     copy partitions into drafts, in the background (load.go, copy.go)
//	follow   stage changes, then apply them and publish drafts in one commit (follow.go, apply.go, commit.go)
//
// Where the rows go is behind the interface destination: local*.go has the store, and outbound*.go another system.
package replicate

import (
	"sync"

	"weir/internal/data/ident"
	"weir/internal/flow/replicate/freshness"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// Flow is a replication flow with the definitions that it belongs to.
type Flow struct {
	*project.ReplicationFlow
	Project *project.Project
	// Demand is nil unless a server keeps the flow running for some freshness.
	Demand *project.Demand
}

// Runner runs and steers the flows of one store. It is safe for concurrent use.
type Runner struct {
	*Connections
	store     *store.Store
	functions incremental.FunctionCache
	// threads counts the partitions that all flows are loading.
	threads limiter
	// controlsMu makes a change of a flow's controls atomic.
	controlsMu sync.Mutex
	// buffers has the target of each flow into a file space, by the flow's name. It is kept because loads outlast a pass.
	buffers         sync.Map
	freshnessByFlow freshness.Flows

	runsMu sync.Mutex
	runs   map[ident.Name]*run
}

// New returns a runner for a store.
func New(s *store.Store, connections *Connections) *Runner {
	return &Runner{Connections: connections, store: s, runs: map[ident.Name]*run{}}
}

// running returns a flow's run, or nil.
func (r *Runner) running(name ident.Name) *run {
	r.runsMu.Lock()
	defer r.runsMu.Unlock()
	return r.runs[name.Key()]
}
