package replicate

import (
	"context"
	"math"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/state"
)

// lane is one of a flow's captures, as a pass finds it. Positions count only within their lane.
type lane struct {
	connector.Capture
	method connector.Method
	// freshness.Head was taken before the tables were described.
	head change.Position
	// hold is the earliest position that something outside the pass's tracks still needs.
	hold change.Position
}

// openLanes gives the plan a lane for each capture that the flow has or may need.
func (p *plan) openLanes(ctx context.Context) (err error) {
	capturer, ok := p.source.(connector.Capturer)
	p.lanes = nil
	if !ok {
		return nil
	}
	for _, method := range state.CapturedMethods {
		if !p.mayCapture(method) {
			continue
		}
		config := connector.CaptureConfig{ID: p.controls.ID, Method: method, Slot: p.Source.Slot, Publication: p.Source.Publication}
		l := &lane{Capture: capturer.Capture(config), method: method, hold: math.MaxUint64}
		if slices.Contains(p.controls.Captures, method) {
			if l.head, err = l.Head(ctx); err != nil {
				return err
			}
		}
		p.lanes = append(p.lanes, l)
	}
	return nil
}

// lane returns the lane of a method, or nil.
func (p *plan) lane(method connector.Method) *lane {
	if i := slices.IndexFunc(p.lanes, func(l *lane) bool { return l.method == method }); i >= 0 {
		return p.lanes[i]
	}
	return nil
}

// retain has the source keep the changes after a position. The lane may be nil.
func (l *lane) retain(position change.Position) {
	if l != nil {
		l.hold = min(l.hold, position)
	}
}

// checkCoverage asks the capture what it can do, and has done, for the objects' tables and drafts.
func (l *lane) checkCoverage(ctx context.Context, objects []*object) error {
	var tables []connector.Table
	var stamps []string
	for _, o := range objects {
		tables, stamps = append(tables, o.shape.Source.AsInSource()), append(stamps, l.fingerprint(o.live.record))
		if o.draft.record != nil {
			tables, stamps = append(tables, o.shape.Source.AsInSource()), append(stamps, l.fingerprint(o.draft.record))
		}
	}
	if len(tables) == 0 {
		return nil
	}
	coverage, err := l.Check(ctx, tables, stamps)
	if err != nil {
		return err
	}
	for _, o := range objects {
		o.source.coverage, coverage = coverage[0], coverage[1:]
		o.err, o.live.gap = o.source.coverage.Problem, l.gap(o.source.coverage, o.live.position, o.live.gap)
		if o.draft.record != nil {
			o.draft.gap, coverage = l.gap(coverage[0], o.draft.position, o.draft.gap), coverage[1:]
		}
	}
	return nil
}

func (l *lane) fingerprint(r *state.Record) string {
	if r.DeltaMethod() != l.method {
		return ""
	}
	return r.Fingerprint
}

func (l *lane) gap(coverage connector.Coverage, position change.Position, known string) string {
	switch {
	case known != "":
		return known
	case coverage.Gap != "":
		return coverage.Gap
	case position < coverage.Since:
		return "the source no longer has all its changes: there is a gap in the log"
	case position > l.head:
		return sourceRestored
	}
	return ""
}
