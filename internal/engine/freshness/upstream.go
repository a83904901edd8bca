package freshness

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/flow/replicate"
	"weir/internal/orchestrate/pipeline"
)

// pass is what a replication flow was about to read of local tables. It becomes the flow's note once the flow is complete up to a later time.
type pass struct {
	at time.Time
	note
}

// maxPasses bounds what is kept for a flow that gets nowhere.
const maxPasses = 64

// upstream implements replicate.Upstream for one run.
type upstream struct {
	tracker *Tracker
	flow    ident.Name
	last    pass
}

// Upstream returns the watch on the local tables that a replication flow reads.
func (t *Tracker) Upstream(flow ident.Name) replicate.Upstream {
	return &upstream{tracker: t, flow: flow}
}

func (u *upstream) read(ctx context.Context) (*Reading, error) {
	s, err := u.tracker.workspace.AsDeployed(u.flow)
	if err != nil {
		return nil, err
	}
	return u.tracker.Read(ctx, s, nil)
}

func (u *upstream) BeforePass(ctx context.Context) error {
	r, err := u.read(ctx)
	if err != nil {
		return err
	}
	u.last = pass{time.Now(), r.note()}
	t := u.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	passes := t.passes[u.flow.Key()]
	if len(passes) == maxPasses {
		passes = slices.Delete(passes, maxPasses/2, maxPasses/2+1) // A load goes by one of the first, and a delta by one of the last.
	}
	t.passes[u.flow.Key()] = append(passes, u.last)
	return nil
}

func (u *upstream) Await(ctx context.Context) error {
	var freshness, lead time.Duration
	if demand := u.tracker.workspace.Plan().Demand(u.flow); demand != nil {
		freshness, lead = demand.Freshness, pipeline.Lead(demand.Freshness, time.Since(u.last.at))
	}
	for {
		s, err := u.tracker.workspace.Store(ctx, nil)
		if err != nil {
			return err
		}
		outdated := s.Peek().Outdated()
		r, err := u.read(ctx)
		if err != nil {
			return err
		}
		now, due := r.note(), u.last.at.Add(max(lead, time.Second))
		changed := !slices.Equal(now.Inputs, u.last.Inputs)
		if changed {
			due = pipeline.DueAt(freshness, lead, u.last.at, u.last.AsOf, now.AsOf.Sub(u.last.AsOf))
		}
		var wake <-chan time.Time
		if changed || now.Remote {
			wake = time.After(time.Until(due))
		}
		select {
		case <-wake:
			return nil
		case <-outdated:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// copied returns how fresh the targets are of a flow that has all changes to its local tables up to some time.
func (s *Survey) copied(flow ident.Name, own time.Time) time.Time {
	t := s.tracker
	t.mu.Lock()
	passes := t.passes[flow.Key()]
	done, _ := slices.BinarySearchFunc(passes, own, func(p pass, own time.Time) int { return p.at.Compare(own) })
	t.passes[flow.Key()] = passes[done:]
	t.mu.Unlock()
	if done > 0 {
		t.put(flow, passes[done-1].note)
	}
	if own.IsZero() {
		return own
	}
	return s.noted(flow, ident.Name{})
}
