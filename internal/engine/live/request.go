package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/fault"
	"weir/internal/orchestrate/pipeline"
)

// awaitHolder is how long a request waits for a flow that other work holds, such as a delete_rows task.
const awaitHolder = time.Minute

// request is a caller who waits for a refresh. The Refresher's mutex guards it.
type request struct {
	// names are the flows. Only those in the pipeline of the first count.
	names []ident.Name
	// into, unless nil, adopts the moment of the refresh.
	into  *freshness.Moment
	since time.Time
	// flows is set while it is in a round.
	flows    []*pipeline.Flow
	result   chan error
	answered bool
}

func (r *Refresher) newRequest(names []ident.Name, into *freshness.Moment) *request {
	q := &request{names: names, into: into, since: time.Now(), result: make(chan error, 1)}
	r.requests = append(r.requests, q)
	r.signal()
	return q
}

func (q *request) answer(err error) {
	if !q.answered {
		q.answered = true
		q.result <- err
	}
}

// Refresh has live flows refreshed now, each pipeline's at one moment, and has a moment adopt those.
func (r *Refresher) Refresh(ctx context.Context, names []ident.Name, into *freshness.Moment) error {
	asked := map[*pipeline.Pipeline]bool{}
	for _, name := range names {
		f := r.workspace.Plan().Flow(name)
		if f == nil || asked[f.Pipeline()] {
			continue
		}
		asked[f.Pipeline()] = true
		r.mu.Lock()
		q := r.newRequest(append([]ident.Name{name}, names...), into)
		r.mu.Unlock()
		if err := r.await(ctx, q); err != nil && !errors.Is(err, ErrUnplanned) {
			return err
		}
	}
	return nil
}

// await withdraws a request if its caller is stopped.
func (r *Refresher) await(ctx context.Context, q *request) error {
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		q.answer(context.Cause(ctx))
	})()
	return <-q.result
}

// waiting returns the requests on a pipeline that are in no round. It answers those that can't be met.
func (r *Refresher) waiting(plan *pipeline.Plan, p *pipeline.Pipeline) map[*pipeline.Request]*request {
	waiting := map[*pipeline.Request]*request{}
	for _, q := range r.requests {
		if first := plan.Flow(q.names[0]); first == nil || first.Pipeline() != p || q.flows != nil {
			continue
		}
		asked := &pipeline.Request{}
		for _, name := range q.names {
			if f := plan.Flow(name); f != nil && f.Pipeline() == p {
				asked.Flows = append(asked.Flows, f)
			}
		}
		if err := r.obstacle(q, asked.Flows); err != nil {
			q.answer(err)
		} else {
			waiting[asked] = q
		}
	}
	return waiting
}

// obstacle returns why some flows can't be refreshed at one moment with all that they need, if that is not going to change soon.
func (r *Refresher) obstacle(q *request, flows []*pipeline.Flow) error {
	for _, f := range flows {
		for _, needed := range f.Upstream() {
			name := needed.Name()
			if r.attendants[name.Key()] != nil {
				continue
			}
			if held, err := r.workspace.Held(name); err != nil {
				return err
			} else if held != "" {
				return fault.New("%s has to be refreshed at the same moment, and was %s", name, held).Fix("`weir run %s` starts it again", name)
			} else if time.Since(q.since) > awaitHolder {
				return fault.Transientf("%s has to be refreshed at the same moment, and other work holds it", name).Fix("run again once that has ended")
			}
		}
	}
	return nil
}

// answerRequests follows the end of one of the round's steps. A request whose flows have been given up waits for the next round.
func (rd *round) answerRequests() {
	rd.requests = slices.DeleteFunc(rd.requests, func(q *request) bool {
		if culprit, err := rd.failureAbove(q.flows); err != nil && culprit.Name().Is(q.names[0]) {
			q.answer(err)
		} else if err != nil {
			q.answer(fmt.Errorf("%s has to be refreshed at the same moment, and failed: %w", culprit.Name(), err))
		} else if slices.ContainsFunc(q.flows, func(f *pipeline.Flow) bool { return !rd.stepOf[f].ended }) {
			return false
		} else if !slices.ContainsFunc(q.flows, func(f *pipeline.Flow) bool { return !rd.stepOf[f].committed }) {
			if q.into != nil {
				q.into.Adopt(rd.moment)
			}
			q.answer(nil)
		}
		q.flows = nil
		return true
	})
}

func (rd *round) failureAbove(flows []*pipeline.Flow) (*pipeline.Flow, error) {
	for _, f := range flows {
		for _, needed := range f.Upstream() {
			if err := rd.failures[needed]; err != nil {
				return needed, err
			}
		}
	}
	return nil, nil
}
