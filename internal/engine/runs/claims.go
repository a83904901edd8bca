package runs

import (
	"context"
	"errors"
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
)

// claims lets each object be held by one run, deploy or stop at a time.
type claims struct {
	mu   sync.Mutex
	held map[ident.Name]*claim
	// wanted counts who waits for each object. Continuous runs wait for them all.
	wanted map[ident.Name]int
	// jobs are all runs under way, by id.
	jobs map[int64]*job
	// changed is closed when any of the above changes.
	changed chan struct{}
	closed  bool
}

// claim is a hold on some objects.
type claim struct {
	names []ident.Name
	mode  claimMode
	// job is the run that it is for, once that has begun.
	job *job
}

// claimMode says what a claim does if another holds its objects.
type claimMode int

const (
	// claimWait waits for a run to end, and makes a continuous one give way.
	claimWait claimMode = iota
	// claimIfUnwanted is for a continuous run, which holds an object only while nobody else wants it.
	claimIfUnwanted
	// claimOrFail gives up with errRunning, unless the run in its way is there only for some freshness.
	claimOrFail
	// claimByCancelling cancels the run in its way.
	claimByCancelling
)

var errRunning = errors.New("it is running already")

// take waits until it has all the objects at once, or the call is stopped.
func (cs *claims) take(ctx context.Context, mode claimMode, names ...ident.Name) (*claim, error) {
	c := &claim{names: names, mode: mode}
	cs.want(c, 1)
	defer cs.want(c, -1)
	var announced *job
	for {
		select {
		case <-api.Drain(ctx):
			return nil, context.Canceled
		default:
		}
		blocker, changed, err := cs.try(c)
		if changed == nil {
			return c, err
		}
		if blocker != nil && blocker != announced && !blocker.stopping() {
			announced = blocker
			feed.Notify(ctx, "waiting for run %d of %s to end", blocker.id, blocker.Name())
		}
		select {
		case <-changed:
		case <-api.Drain(ctx):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (cs *claims) want(c *claim, count int) {
	if c.mode == claimIfUnwanted {
		return
	}
	cs.change(func() {
		for _, name := range c.names {
			cs.wanted[name.Key()] += count
			if cs.wanted[name.Key()] == 0 {
				delete(cs.wanted, name.Key())
			}
		}
	})
}

// try takes the objects, or returns a channel that says when to try again.
func (cs *claims) try(c *claim) (blocker *job, changed <-chan struct{}, err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.init()
	if cs.closed {
		return nil, nil, api.ErrClosing
	}
	for _, name := range c.names {
		other := cs.held[name.Key()]
		if other == nil && (c.mode != claimIfUnwanted || cs.wanted[name.Key()] == 0) {
			continue
		}
		changed = cs.changed
		if other == nil || other.job == nil {
			continue
		}
		blocker = other.job
		switch {
		case c.mode == claimOrFail && (other.mode != claimIfUnwanted || blocker.Continuous()):
			return nil, nil, errRunning
		case c.mode == claimByCancelling:
			blocker.stop(cancelled)
		case c.mode != claimIfUnwanted && other.mode == claimIfUnwanted:
			blocker.stop(preempted)
		}
	}
	if changed == nil {
		for _, name := range c.names {
			cs.held[name.Key()] = c
		}
	}
	return blocker, changed, nil
}

// release frees the objects. It may be called again.
func (cs *claims) release(c *claim) {
	cs.change(func() {
		for _, name := range c.names {
			delete(cs.held, name.Key())
		}
		c.names = nil
	})
}

// begin makes a run known, and end forgets it.
func (cs *claims) begin(c *claim, j *job) {
	cs.change(func() {
		c.job, cs.jobs[j.id] = j, j
		if cs.closed {
			j.stop(serverStopped)
		}
	})
}

func (cs *claims) end(j *job) { cs.change(func() { delete(cs.jobs, j.id) }) }

// close stops every run, and lets no other begin.
func (cs *claims) close() {
	cs.change(func() {
		cs.closed = true
		for _, j := range cs.jobs {
			j.stop(serverStopped)
		}
	})
}

func (cs *claims) isClosed() bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.closed
}

// job returns an object's run under way, or nil.
func (cs *claims) job(name ident.Name) *job {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.held[name.Key()]; c != nil {
		return c.job
	}
	return nil
}

// byID returns the run under way that has an id, or nil.
func (cs *claims) byID(id int64) *job {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.jobs[id]
}

// all returns the runs under way.
func (cs *claims) all() []*job {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	jobs := make([]*job, 0, len(cs.jobs))
	for _, j := range cs.jobs {
		jobs = append(jobs, j)
	}
	return jobs
}

func (cs *claims) change(do func()) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.init()
	do()
	close(cs.changed)
	cs.changed = make(chan struct{})
}

func (cs *claims) init() {
	if cs.changed == nil {
		cs.held, cs.wanted, cs.jobs = map[ident.Name]*claim{}, map[ident.Name]int{}, map[int64]*job{}
		cs.changed = make(chan struct{})
	}
}
