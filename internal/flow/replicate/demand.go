package replicate

import (
	"context"
	"math"
	"time"
)

// Upstream watches the local tables that a flow reads.
type Upstream interface {
	// BeforePass is called before the flow looks at them.
	BeforePass(context.Context) error
	// Await returns once they have changes that a flow under a Demand is due to take.
	Await(context.Context) error
}

const (
	// streamBelow is the freshness under which a flow takes its log as it is written.
	streamBelow = 10 * time.Second
	// shortestInterval keeps a flow that has no log to wait for from asking its source without a pause.
	shortestInterval = time.Second
	// never is the interval of a flow that declares none.
	never = time.Duration(math.MaxInt64 / 2)
)

// declaredInterval returns that of the files, or of `weir set`.
func (p *plan) declaredInterval() time.Duration {
	if !p.Continuous() {
		return never
	}
	return p.settings(p.controls).Interval
}

// interval returns the time from one delta to the next. It takes half of a freshness, and leaves the rest to the work itself and to the flows above.
func (p *plan) interval() time.Duration {
	interval := p.declaredInterval()
	if p.Demand != nil {
		interval = min(interval, p.Demand.Freshness/2)
	}
	return max(interval, shortestInterval)
}

// streams reports whether a continuous run takes its log without a pause.
func (p *plan) streams() bool {
	return p.declaredInterval() == 0 || p.Demand != nil && p.Demand.Freshness < streamBelow
}

// demands reports whether an object has to be kept fresh, even if that takes a load each time.
func (p *plan) demands(o *object) bool {
	return p.Demand.Covers(o.Target.Table()) && !o.AppendsEveryRun()
}

// headEvery returns how often an endless stream's source is asked for the end of its log, and so about the lag of an idle flow.
func (p *plan) headEvery() time.Duration {
	if p.Demand == nil || p.Demand.Freshness == 0 {
		return time.Second
	}
	return min(max(p.Demand.Freshness/8, 125*time.Millisecond), time.Second)
}
