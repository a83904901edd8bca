package replicate

import (
	"context"
	"maps"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/fault"
)

// replanEvery is how often a continuous flow describes its source again, to find changes that are not in the log.
const replanEvery = 5 * time.Second

// waitForInterval waits for the next delta.
func (r *run) waitForInterval(ctx context.Context, p *plan, work work) error {
	if !work.busy {
		r.monitor.setState(api.Active)
	}
	switch {
	case p.Demand == nil:
		return connector.Sleep(ctx, p.interval())
	case r.options.Upstream == nil:
		next := p.began.Add(p.interval())
		if !work.next.IsZero() && work.next.Before(next) {
			next = work.next
		}
		return connector.Sleep(ctx, max(time.Until(next), shortestInterval/10))
	}
	waiting, cancel := context.WithTimeout(ctx, max(min(p.declaredInterval(), retryLocalEvery), p.interval()))
	defer cancel()
	if err := r.options.Upstream.Await(waiting); waiting.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

// retryLocalEvery is how often a flow makes a pass though its local tables are at rest, to try failed objects again and to look at its target.
const retryLocalEvery = 30 * time.Second

// watchSource runs beside an endless stream. It returns errRestartPass once an object has changed or is due, or else an outage.
func (r *run) watchSource(ctx context.Context, p *plan, work work) error {
	for signature := p.signature(); ; {
		pause := replanEvery
		if !work.next.IsZero() {
			pause = min(pause, time.Until(work.next))
		}
		if connector.Sleep(ctx, pause) != nil || !work.next.IsZero() && !time.Now().Before(work.next) {
			return errRestartPass
		}
		now := &plan{Flow: p.Flow, controls: p.controls, source: p.source, destination: newDestination(p.Flow, p.controls.ID, nil)}
		now.controls.Matches = maps.Clone(p.controls.Matches)
		err := r.fillPlan(ctx, now, false)
		if fault.KindOf(err) == fault.Transient {
			return err
		}
		if err != nil || now.signature() != signature {
			return errRestartPass
		}
	}
}
