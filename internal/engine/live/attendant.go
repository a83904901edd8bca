package live

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
)

// ErrUnplanned says that no freshness needs a flow any more.
var ErrUnplanned = errors.New("no freshness depends on it any more")

// attendant is a run that attends. The Refresher's mutex guards it.
type attendant struct {
	*kinds.Job
	// unplanned is closed once no freshness needs the flow.
	unplanned chan struct{}
	// workingSince is nil unless its SQL is running.
	workingSince atomic.Pointer[time.Time]
	// refreshed is set once a transaction with the flow has committed.
	refreshed bool
	summary   summary
}

// Attend lets a continuous run's flow be refreshed until the run is stopped, or with ErrUnplanned. It lets a refresh under way end, unless ctx does.
func (r *Refresher) Attend(ctx context.Context, job *kinds.Job) error {
	r.mu.Lock()
	a := r.join(job)
	if a != nil {
		a.summary.begin(r.workspace.Plan().Flow(job.Name()))
	}
	r.mu.Unlock()
	if a == nil {
		return ErrUnplanned
	}
	defer a.summary.end()
	defer r.leave(ctx, a)
	select {
	case <-a.unplanned:
		return ErrUnplanned
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-api.Drain(ctx):
		return context.Canceled
	}
}

// RunOnce does an ordinary run's work by one refresh, or fails with ErrUnplanned. Some other flows are refreshed with it, as far as
// they are in its pipeline. Into, unless nil, adopts the moment.
func (r *Refresher) RunOnce(ctx context.Context, job *kinds.Job, with []ident.Name, into *freshness.Moment) error {
	r.mu.Lock()
	a := r.join(job)
	if a == nil {
		r.mu.Unlock()
		return ErrUnplanned
	}
	q := r.newRequest(append([]ident.Name{job.Name()}, with...), into)
	r.mu.Unlock()
	err := r.await(ctx, q)
	r.leave(ctx, a)
	if errors.Is(err, context.Canceled) && a.refreshed {
		return nil // It was too late to stop.
	}
	return err
}

// join returns nil if no freshness needs the flow.
func (r *Refresher) join(job *kinds.Job) *attendant {
	name := job.Name().Key()
	if r.workspace.Plan().Flow(name) == nil {
		return nil
	}
	if _, wasHere := r.leftAt[name]; !wasHere {
		r.joinedAt = time.Now()
	}
	r.attendants[name] = &attendant{Job: job, unplanned: make(chan struct{}), summary: summary{run: job.Reporter}}
	r.signal()
	return r.attendants[name]
}

// leave waits until a run's flow is in no round.
func (r *Refresher) leave(ctx context.Context, a *attendant) {
	name := a.Name().Key()
	r.mu.Lock()
	step := r.busy[name]
	r.leftAt[name] = time.Now()
	delete(r.attendants, name)
	r.mu.Unlock()
	if step != nil && step.parts[name].attendant == a {
		defer context.AfterFunc(ctx, step.cancel)()
		<-step.done
	}
}
