package live

import (
	"context"
	"errors"
	"time"

	"weir/internal/api"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
)

// ErrUnplanned says that no freshness needs a flow any more.
var ErrUnplanned = errors.New("no freshness depends on it any more")

// attendant is a run that attends. The Refresher's mutex guards it.
type attendant struct {
	*kinds.Job
	// adopt, unless nil, is given the moment of the round that an ordinary run has asked for.
	adopt  func(*freshness.Moment)
	result chan error
	// ended is set once it takes part in no further round.
	ended bool
	// workingSince is zero unless its SQL is running.
	workingSince time.Time
	summary      summary
}

func (a *attendant) end(err error) {
	if !a.ended {
		a.ended = true
		a.result <- err
	}
}

// Attend lets a flow be refreshed. For an ordinary run it returns the result of one refresh, after passing its moment to adopt unless that is nil.
// A continuous run attends until it is stopped, and lets a refresh under way end unless ctx does. Either may end with ErrUnplanned.
func (r *Refresher) Attend(ctx context.Context, job *kinds.Job, adopt func(*freshness.Moment)) error {
	name, a := job.Name().Key(), &attendant{Job: job, adopt: adopt, result: make(chan error, 1), summary: summary{run: job.Reporter}}
	r.mu.Lock()
	if _, wasHere := r.leftAt[name]; !wasHere {
		r.joinedAt = time.Now()
	}
	r.attendants[name] = a
	if f := r.workspace.Plan().Flow(name); f == nil {
		a.end(ErrUnplanned)
	} else if job.Continuous {
		a.summary.begin(f.Proven())
	}
	r.mu.Unlock()
	r.signal()

	var result error
	select {
	case result = <-a.result:
	case <-ctx.Done():
		result = context.Cause(ctx)
	case <-api.Drain(ctx):
		result = context.Canceled
	}
	if committed := r.leave(ctx, a); committed {
		return nil
	}
	return result
}

// leave waits until a run's flow is in no round. It reports whether that has answered the run's request after all.
func (r *Refresher) leave(ctx context.Context, a *attendant) (committed bool) {
	name := a.Name().Key()
	r.mu.Lock()
	step := r.steps[name]
	if step != nil && step.attendants[name] != a {
		step = nil
	}
	r.leftAt[name] = time.Now()
	delete(r.attendants, name)
	r.mu.Unlock()
	if step != nil {
		defer context.AfterFunc(ctx, step.cancel)()
		<-step.done
	}
	if a.Continuous {
		a.summary.end()
	}
	select {
	case err := <-a.result:
		return err == nil
	default:
		return false
	}
}
