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
	return connector.Sleep(ctx, p.interval())
}

func (p *plan) interval() time.Duration {
	return max(p.settings(p.controls).Interval, shortestInterval)
}

// shortestInterval keeps a flow that has no log to wait for from asking its source without a pause.
const shortestInterval = time.Second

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
