package replicate

import (
	"context"
	"maps"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/fault"
)

// lookEvery is how often a flow that stays looks for what its source's log does not say.
const lookEvery = 5 * time.Second

// rest waits for the next delta.
func (r *run) rest(ctx context.Context, p *plan, work work) error {
	if !work.busy {
		r.monitor.enter(api.Active)
	}
	return connector.Sleep(ctx, p.rest())
}

func (p *plan) rest() time.Duration { return max(p.settings(p.controls).Interval, shortestRest) }

// shortestRest keeps a flow that has no log to wait for from asking its source without a pause.
const shortestRest = time.Second

// watch returns when a pass that streams has to make way for a new one: errWoken, or else the outage that it has met.
func (r *run) watch(ctx context.Context, p *plan, work work) error {
	for signature := p.signature(); ; {
		pause := lookEvery
		if !work.next.IsZero() {
			pause = min(pause, time.Until(work.next))
		}
		if connector.Sleep(ctx, pause) != nil || !work.next.IsZero() && !time.Now().Before(work.next) {
			return errWoken
		}
		now := &plan{Flow: p.Flow, controls: p.controls, source: p.source}
		now.controls.Matches = maps.Clone(p.controls.Matches)
		err := r.survey(ctx, now, false)
		if fault.KindOf(err) == fault.Transient {
			return err
		}
		if err != nil || now.signature() != signature {
			return errWoken
		}
	}
}
