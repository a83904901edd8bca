// Package replicate keeps local tables equal to a source's.
//
// A run is a series of passes. Each looks at the source and the store afresh,
// and decides for every object whether it can follow the source's log or has to
// be loaded. A load fills a draft beside the table; the log is then applied to
// both, and the draft takes the table's place at a commit that all the flow's
// tables share. Rows and positions are committed together, and the source is
// told only afterwards, so the first pass after a crash is a pass like any other.
package replicate

import (
	"context"
	"sync"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/incremental"
	"weir/internal/project"
	"weir/internal/store"
)

// Flow is a replication flow with the definitions that it belongs to.
type Flow struct {
	*project.ReplicationFlow
	Project *project.Project
}

// Runner runs and steers the flows of one store. It is safe for concurrent use.
type Runner struct {
	store     *store.Store
	kinds     connector.Kinds
	functions incremental.Library
	// threads counts the partitions that all flows are loading.
	threads limiter
	// steering makes a change of a flow's controls atomic.
	steering sync.Mutex

	mu      sync.Mutex
	runs    map[ident.Name]*run
	sources map[string]*sharedSource
}

// New returns a runner that opens connections by kinds.
func New(s *store.Store, kinds connector.Kinds) *Runner {
	return &Runner{store: s, kinds: kinds, runs: map[ident.Name]*run{}, sources: map[string]*sharedSource{}}
}

// sharedSource is one open connection for all its users, so that they share its limit.
type sharedSource struct {
	users int
	// opening is held while source is looked at or set.
	opening sync.Mutex
	source  connector.Source
}

// Connect opens one of a project's connections. Call release in place of Close.
func (r *Runner) Connect(ctx context.Context, p *project.Project, connection string) (source connector.Source, release func(), err error) {
	endpoint, err := p.Endpoint(connection)
	if err != nil {
		return nil, nil, err
	}
	kind, ok := r.kinds[endpoint.Type]
	if !ok {
		return nil, nil, fault.Invalidf("connection %s is of type %s, which has no tables", endpoint.Name, endpoint.Type)
	}
	shared, release := r.share(toJSON(endpoint))
	shared.opening.Lock()
	if shared.source == nil {
		shared.source, err = kind.Open(ctx, endpoint)
	}
	source = shared.source
	shared.opening.Unlock()
	if err != nil {
		release()
		return nil, nil, fault.At("connection "+endpoint.Name, err)
	}
	return source, release, nil
}

func (r *Runner) share(config string) (*sharedSource, func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sources[config] == nil {
		r.sources[config] = &sharedSource{}
	}
	shared := r.sources[config]
	shared.users++
	return shared, sync.OnceFunc(func() {
		r.mu.Lock()
		shared.users--
		last := shared.users == 0
		if last {
			delete(r.sources, config)
		}
		r.mu.Unlock()
		if last && shared.source != nil {
			_ = shared.source.Close() // Nothing is left to write to a source by now.
		}
	})
}

// running returns a flow's run, or nil.
func (r *Runner) running(name ident.Name) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[name.Key()]
}
