package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// lane is what flows have in common that are refreshed together. A lane is in one round at a time.
type lane struct {
	// freshness is the least of the goals that need the flow.
	freshness time.Duration
	// behind lists the flows that are apart, and that all those goals have to wait for anyway.
	behind string
}

// experience is what a flow's refreshes have shown.
type experience struct {
	took time.Duration
	slow bool
	// failure is nil unless its last refresh has failed. It is then tried again at retryAt, after a pause.
	failure error
	retryAt time.Time
	pause   time.Duration
}

// Proven reports whether the flow has been refreshed as it is defined now.
func (f *Flow) Proven() bool { return f.proven }

// Failure returns the error of the flow's last refresh, or nil.
func (f *Flow) Failure() error { return f.failure }

func (f *Flow) failing() bool { return f.failure != nil }

// apart reports whether the goals that don't need a flow must not share a transaction with it.
func (f *Flow) apart() bool { return f.Alone || f.slow || f.failing() }

func (f *Flow) leastFreshness() time.Duration {
	return slices.MinFunc(f.goals, func(a, b *goal) int { return cmp.Compare(a.freshness, b.freshness) }).freshness
}

// sortIntoLanes gives each flow a lane that is never before those of the flows which it reads.
func (p *Pipeline) sortIntoLanes() {
	apart := []int{}
	for i, f := range p.flows {
		if f.apart() {
			apart = append(apart, i)
		}
	}
	if p.apart != nil && slices.Equal(apart, p.apart) {
		return
	}
	p.apart = apart
	for _, f := range p.flows {
		freshness := f.leastFreshness()
		awaited := slices.DeleteFunc(slices.Clone(apart), func(i int) bool {
			return slices.ContainsFunc(f.goals, func(g *goal) bool { return g.freshness == freshness && !g.needs[p.flows[i]] })
		})
		f.lane = lane{freshness, fmt.Sprint(awaited)}
	}
}

// addUpCosts sets those of the goals.
func (p *Pipeline) addUpCosts() {
	for _, g := range p.goals {
		g.cost = 0
		for _, f := range g.flows {
			g.cost += f.took
		}
	}
}

// LeastPatience is how long any goal waits for a flow that it doesn't need. Until then it is better that they change together.
const LeastPatience = 2 * time.Second

// forever is a limit that is none.
const forever = time.Duration(math.MaxInt64)

// patience returns how long a flow may take before it holds up a goal that doesn't need it.
func (f *Flow) patience() time.Duration {
	limit, freshness := forever, f.leastFreshness()
	for _, g := range f.pipeline.goals {
		if g.freshness == freshness && !g.needs[f] && len(g.flows) > 0 {
			limit = min(limit, max(LeastPatience, freshness/4, 2*g.cost))
		}
	}
	return limit
}

// Limit returns the time after which a refresh of the flow is to be given up, and Overran called.
func (f *Flow) Limit() time.Duration {
	if f.apart() {
		return forever
	}
	return f.patience()
}

// Overran sets a flow apart. So it does with those that have never been built, of which any may be next.
func (f *Flow) Overran(took time.Duration, unbuilt func(*Flow) bool) {
	f.took = took
	for _, other := range f.pipeline.flows {
		other.slow = other.slow || other == f || unbuilt(other)
	}
}

// Refreshed notes that a flow's transaction has committed. Worked is false if it had nothing to do.
func (f *Flow) Refreshed(took time.Duration, worked bool) {
	f.proven, f.failure, f.retryAt, f.pause = true, nil, time.Time{}, 0
	if worked {
		f.took = took
		f.slow = f.slow && took > f.patience()/2
	}
}

// The pause after a failure doubles from firstPause, up to a quarter of the freshness within these bounds.
const (
	firstPause        = time.Second
	leastLongestPause = 10 * time.Second
	longestPause      = 10 * time.Minute
)

// Failed keeps the goals that need a flow from their next round for a while.
func (f *Flow) Failed(now time.Time, took time.Duration, err error) {
	f.failure = err
	f.pause = min(max(2*f.pause, firstPause), max(f.leastFreshness()/4, leastLongestPause), longestPause)
	f.retryAt = now.Add(max(f.pause, 3*took))
}

// Abandoned notes that a flow's round has ended without refreshing it, so that its goals are due again.
func (f *Flow) Abandoned() {
	for _, g := range f.goals {
		g.refreshedAt = time.Time{}
	}
}
