package replicate

import (
	"context"
	"maps"
	"math"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

// startCapture has the source record, in one capture, the changes of exactly the objects that need it.
func (r *run) startCapture(ctx context.Context, p *plan, capture *openCapture, work work) (err error) {
	if r.verifyOnly != nil && (!r.verifyOnly.repair || p.controls.Stopped) {
		return nil
	}
	var tables []connector.Table
	var keep []connector.Ref
	for _, o := range p.objects {
		if o.err == nil && o.source.capture == capture && !slices.Contains(work.abandoned, o) && (!o.controls.Paused || o.live.record != nil || o.draft.record != nil) {
			tables = append(tables, o.shape.Source.AsInSource())
		} else if o.err != nil && o.live.gap == "" && o.source.coverage.Problem == nil && o.live.record.DeltaMethod() == capture.method {
			keep = append(keep, o.source.table.Ref)
		}
	}
	switch started := slices.Contains(p.controls.Captures, capture.method); {
	case len(tables)+len(keep) == 0 && started && !work.busy:
		// A slot that nobody reads would fill the source's disk.
		p.controls, err = r.removeCapture(ctx, p.Flow, p.controls, capture.method)
		return err
	case len(tables)+len(keep) == 0:
		return nil
	case !started:
		if r.options.BeforeCapture != nil && len(p.controls.Captures) == 0 {
			r.options.BeforeCapture(ctx, p.Source.Connection)
		}
		p.controls, err = r.editControls(ctx, p.Flow, func(c *state.Controls) error {
			c.Capture, c.Captures = p.captureNames(), append(c.Captures, capture.method)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return capture.Start(ctx, tables, keep)
}

// dropOldCaptures removes the captures that the flow's definition no longer asks for.
func (r *run) dropOldCaptures(ctx context.Context, p *plan) (err error) {
	had := p.controls.Capture
	for _, method := range p.controls.Captures {
		if r.verifyOnly == nil && (!p.mayCapture(method) || p.captureNames() != (state.CaptureNames{Connection: p.captureConnection(p.controls), Slot: had.Slot, Publication: had.Publication})) {
			if p.controls, err = r.removeCapture(ctx, p.Flow, p.controls, method); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeCapture takes a capture out of the source. It deletes the capture's positions first, so that a crash leaves none without it.
func (r *Runner) removeCapture(ctx context.Context, f Flow, c state.Controls, method connector.Method) (state.Controls, error) {
	source, release, err := r.Connect(ctx, f.Project, f.captureConnection(c))
	if err != nil {
		return c, err
	}
	defer release()
	err = r.store.Update(ctx, nil, func(tx *store.Tx) error {
		saved, err := state.ReadProgress(tx, c.ID)
		if err != nil {
			return err
		}
		others := map[int64]bool{}
		for _, table := range tx.Records.Owned(f.Name) {
			others[table.Epoch] = state.RecordOf(table, f.Name).DeltaMethod() != method
		}
		maps.DeleteFunc(saved.Positions, func(epoch int64, _ change.Position) bool { return !others[epoch] })
		if len(saved.Positions) == 0 {
			state.DeleteProgress(tx, c.ID)
			return nil
		}
		return saved.Save(tx, c.ID)
	})
	if capture := existingCapture(c, source, method); capture != nil && err == nil {
		err = capture.Remove(ctx)
	}
	if err != nil {
		return c, err
	}
	return r.editControls(ctx, f, func(c *state.Controls) error {
		c.Captures = slices.DeleteFunc(c.Captures, func(m connector.Method) bool { return m == method })
		if len(c.Captures) == 0 {
			c.Capture = state.CaptureNames{}
		}
		return nil
	})
}

// unsubscribe ends what the loads of a flow's tables have left in a source that is polled.
func (r *Runner) unsubscribe(ctx context.Context, f Flow) error {
	var subscribed []*store.Record
	err := r.store.View(ctx, func(tx *store.Tx) error {
		subscribed = slices.DeleteFunc(tx.Records.Owned(f.Name), func(t *store.Record) bool { r := state.RecordOf(t, f.Name); return r == nil || !r.Subscribed })
		return nil
	})
	if err != nil || len(subscribed) == 0 {
		return err
	}
	source, release, err := r.Connect(ctx, f.Project, f.Source.Connection)
	if err != nil {
		return err
	}
	defer release()
	for _, table := range subscribed {
		was := state.RecordOf(table, f.Name)
		if subscriber, ok := source.(connector.Subscriber); ok {
			if err := subscriber.Unsubscribe(ctx, was.Source, was.Token); err != nil {
				return err
			}
		}
		was.Subscribed, was.Token, was.Stale = false, "", state.NotCaptured
		if err := r.store.Update(ctx, []ident.Name{table.Name}, func(tx *store.Tx) error { return was.Save(tx, table) }); err != nil {
			return err
		}
	}
	return nil
}

// captureConnection returns the one that has the flow's capture. If that is no longer in the files, it is taken to be renamed.
func (f Flow) captureConnection(c state.Controls) string {
	if f.Project.Connection(c.Capture.Connection) == nil {
		return f.Source.Connection
	}
	return c.Capture.Connection
}

// existingCapture returns a capture that the flow has set up, or nil if the source is now one that has none.
func existingCapture(c state.Controls, source connector.Source, method connector.Method) connector.Capture {
	if capturer, ok := source.(connector.Capturer); ok {
		return capturer.Capture(connector.CaptureConfig{ID: c.ID, Method: method, Slot: c.Capture.Slot, Publication: c.Capture.Publication})
	}
	return nil
}

// openCapture is one of a flow's captures, its log or its triggers, as a pass finds it. Each has positions of its own.
type openCapture struct {
	connector.Capture
	method connector.Method
	// head is the end of its log, from before the tables were described.
	head change.Position
	// hold is the earliest position that something outside the pass's followers still needs.
	hold change.Position
}

// openCaptures gives the plan each capture that the flow has or may need.
func (p *plan) openCaptures(ctx context.Context) (err error) {
	capturer, ok := p.source.(connector.Capturer)
	p.captures = nil
	if !ok {
		return nil
	}
	for _, method := range state.CapturedMethods {
		if !p.mayCapture(method) {
			continue
		}
		config := connector.CaptureConfig{ID: p.controls.ID, Method: method, Slot: p.Source.Slot, Publication: p.Source.Publication}
		c := &openCapture{Capture: capturer.Capture(config), method: method, hold: math.MaxUint64}
		if slices.Contains(p.controls.Captures, method) {
			if c.head, err = c.Head(ctx); err != nil {
				return err
			}
		}
		p.captures = append(p.captures, c)
	}
	return nil
}

// capture returns the plan's capture of a method, or nil.
func (p *plan) capture(method connector.Method) *openCapture {
	if i := slices.IndexFunc(p.captures, func(c *openCapture) bool { return c.method == method }); i >= 0 {
		return p.captures[i]
	}
	return nil
}

// retain has the source keep the changes after a position. The capture may be nil.
func (c *openCapture) retain(position change.Position) {
	if c != nil {
		c.hold = min(c.hold, position)
	}
}
