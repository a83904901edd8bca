package pipeline

import (
	"slices"
	"time"
)

// State is how a flow is at present.
type State struct {
	// Absent is set if it can't be refreshed now, and Expected if that is about to end.
	Absent, Expected bool
	// BusySince is zero unless it is in a round.
	BusySince time.Time
	// Unloaded is set if it reads a table that is still to be loaded for the first time.
	Unloaded bool
	// Behind is set if a table that it reads has changed, and Restless if its result may change without that.
	Behind, Restless bool
	// AsOf is up to when its target is complete, and SourcesAsOf the same for the tables that it reads.
	AsOf, SourcesAsOf time.Time
}

// leastPause is the time between two refreshes that no change has called for, or that can't be cheap.
const leastPause = time.Second

// Lead returns the age at which a refresh that takes some time has to begin.
func Lead(freshness, takes time.Duration) time.Duration { return max(0, freshness*3/4-2*takes) }

// DueAt returns when a target that lacks changes is to be refreshed: a lead after the last time, or sooner if
// that left it old and its sources have since become much fresher.
func DueAt(freshness, lead time.Duration, refreshedAt, asOf time.Time, gain time.Duration) time.Time {
	if gain >= freshness/4 && asOf.Before(refreshedAt) {
		return asOf.Add(lead)
	}
	return refreshedAt.Add(lead)
}

// dueAt returns when a goal is to be refreshed, and false if there is no need.
func (g *goal) dueAt(states map[*Flow]State) (at time.Time, needed bool) {
	var behind, restless, unproven bool
	var gain time.Duration
	var notBefore time.Time
	asOf := g.refreshedAt
	for _, f := range g.flows {
		s := states[f]
		if s.Absent || s.Unloaded {
			return at, false
		}
		neverComplete := s.Behind && s.AsOf.IsZero() && !s.SourcesAsOf.IsZero()
		behind, restless, unproven = behind || s.Behind, restless || s.Restless, unproven || !f.proven || f.failing() || neverComplete
		if s.Behind && !s.AsOf.IsZero() {
			asOf, gain = earlier(asOf, s.AsOf), max(gain, s.SourcesAsOf.Sub(s.AsOf))
		}
		notBefore = later(notBefore, f.retryAt)
		if f.Alone {
			notBefore = later(notBefore, g.refreshedAt.Add(leastPause))
		}
	}
	lead := Lead(g.freshness, g.cost)
	switch {
	case unproven:
	case behind:
		at = DueAt(g.freshness, lead, g.refreshedAt, asOf, gain)
	default:
		at = g.refreshedAt.Add(max(lead, leastPause))
	}
	return later(at, notBefore), behind || restless || unproven
}

// Request asks for some flows of a pipeline to be refreshed now, at one moment with all that they need.
type Request struct {
	Flows []*Flow
	// Taken is set by Next, if they are in the round.
	Taken bool
}

// Next returns the flows of the round that is to begin now, in dependency order, if there are any. Otherwise it says when to ask again at the latest, or returns zero.
func (p *Pipeline) Next(now time.Time, stateOf func(*Flow) State, requests []*Request) (flows []*Flow, again time.Time) {
	p.sortIntoLanes()
	p.addUpCosts()
	c := choice{Pipeline: p, now: now, states: map[*Flow]State{}, taken: map[lane]bool{}, chosen: map[*Flow]bool{}, freshness: -1}
	for _, f := range p.flows {
		s := stateOf(f)
		c.states[f], c.taken[f.lane] = s, c.taken[f.lane] || !s.BusySince.IsZero() || s.Expected
	}
	var wants []want
	for _, g := range p.goals {
		switch at, needed := g.dueAt(c.states); {
		case !needed:
		case !at.After(now):
			wants = append(wants, want{flows: g.flows, freshness: g.freshness})
		case again.IsZero() || at.Before(again):
			again = at
		}
	}
	for _, request := range requests {
		w := want{request: request}
		for _, f := range request.Flows {
			w.flows, w.freshness = append(w.flows, f.Upstream()...), max(w.freshness, f.lane.freshness)
		}
		if !slices.ContainsFunc(w.flows, func(f *Flow) bool { return c.states[f].Absent }) {
			wants = append(wants, w)
		}
	}
	c.choose(wants)
	return slices.DeleteFunc(slices.Clone(p.flows), func(f *Flow) bool { return !c.chosen[f] }), again
}

// want is the flows of a goal that is due, or of a request.
type want struct {
	flows     []*Flow
	freshness time.Duration
	request   *Request
}

// choice is the making of one round.
type choice struct {
	*Pipeline
	now    time.Time
	states map[*Flow]State
	// taken are the lanes that can't be in the round.
	taken  map[lane]bool
	chosen map[*Flow]bool
	// freshness is the greatest that the round serves, or negative.
	freshness time.Duration
}

func (c *choice) choose(wants []want) {
	c.reserve(wants)
	for _, w := range wants {
		if !c.take(w.flows) {
			continue
		}
		c.freshness = max(c.freshness, w.freshness)
		if w.request != nil {
			w.request.Taken = true
		}
	}
	// Goals that are at least as strict go along, so that they agree.
	for _, g := range c.goals {
		if g.freshness <= c.freshness && !slices.ContainsFunc(g.flows, c.unavailable) && c.take(g.flows) {
			g.refreshedAt = c.now
		}
	}
}

// reserve keeps a lane from starting again while a want that needs it waits only for quicker ones. It might otherwise never find them all free.
func (c *choice) reserve(wants []want) {
	cost := map[lane]time.Duration{}
	for _, f := range c.flows {
		cost[f.lane] += f.took
	}
	var reserved []lane
	for _, w := range wants {
		wait := time.Duration(-1)
		for _, f := range w.flows {
			if since := c.states[f].BusySince; !since.IsZero() {
				wait = max(wait, cost[f.lane], c.now.Sub(since))
			}
		}
		for _, f := range w.flows {
			if wait >= 0 && cost[f.lane] >= wait {
				reserved = append(reserved, f.lane)
			}
		}
	}
	for _, lane := range reserved {
		c.taken[lane] = true
	}
}

func (c *choice) unavailable(f *Flow) bool {
	s := c.states[f]
	return !c.chosen[f] && (s.Absent || s.Unloaded || f.retryAt.After(c.now))
}

// take adds flows to the round if all their lanes are free, and reports whether they were.
func (c *choice) take(flows []*Flow) bool {
	if slices.ContainsFunc(flows, func(f *Flow) bool { return c.taken[f.lane] }) {
		return false
	}
	for _, f := range flows {
		c.chosen[f] = true
	}
	return true
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
