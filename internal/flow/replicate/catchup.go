package replicate

import (
	"errors"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
)

// catchUp is what has been asked of a continuous run: to take all that was committed before a moment. The run's mutex guards it.
type catchUp struct {
	// wanted is the time of the latest request. Answered is the time of the latest one that is done, and err its result.
	wanted, answered time.Time
	err              error
	// outages counts those since the request.
	outages int
}

func (c *catchUp) pending() bool { return c.wanted.After(c.answered) }

func (c *catchUp) answer(err error) {
	if c.pending() {
		c.answered, c.err = c.wanted, err
	}
}

// CatchUp has a continuous flow do what a run begun at since would: take all that is pending, load what follows no
// changes, and try failed objects again. It does not wait, and may be repeated. It reports whether the flow has a run to ask.
func (r *Runner) CatchUp(f Flow, since time.Time) bool {
	run := r.running(f.Name)
	if run == nil || !run.continuous {
		return false
	}
	if run.request(since) {
		run.wake()
	}
	return true
}

// CaughtUp reports whether the flow's run has answered CatchUp. The error says what it could not do.
func (r *Runner) CaughtUp(f Flow, since time.Time) (done bool, err error) {
	run := r.running(f.Name)
	if run == nil {
		return false, nil
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.catchUp.answered.Before(since) {
		return false, nil
	}
	return true, run.catchUp.err
}

// request reports whether the moment is later than any that was asked for.
func (r *run) request(since time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !since.After(r.catchUp.wanted) {
		return false
	}
	r.catchUp.wanted, r.catchUp.outages = since, 0
	if r.began.After(since) {
		return true
	}
	// Only a pass that begins from now on sees that all is due.
	r.catchUp.wanted = time.Now()
	for _, a := range r.attempts {
		a.allowRetry()
		a.publishedAt = time.Time{}
	}
	return true
}

// awaited reports whether someone waits for the run to catch up.
func (r *run) awaited() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.catchUp.pending()
}

// answerCaughtUp follows a pass that has left nothing to load, publish or take.
func (r *run) answerCaughtUp(p *plan) {
	if !r.awaited() {
		return
	}
	errs := []error{p.problems(), r.failures(p)}
	for _, o := range p.objects {
		if o.controls.Paused {
			errs = append(errs, fault.New("%s is paused", o.Name).Fix("`weir resume %s %s` lets it go on", p.Name.Name, o.objectFlag()))
		}
	}
	r.monitor.setState(api.Active)
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.began.After(r.catchUp.wanted) {
		r.catchUp.answer(errors.Join(errs...))
	}
}

// answerOutage keeps a caller waiting through as many outages as a run of its own would outlast.
func (r *run) answerOutage(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp.outages++
	if r.catchUp.outages > maxOutages {
		r.catchUp.answer(err)
	}
}

// Paused is the error of a flow that can't catch up because it is paused.
func Paused(flow string) error {
	return fault.New("%s is paused", flow).Fix("`weir resume %s` lets it go on", flow)
}
