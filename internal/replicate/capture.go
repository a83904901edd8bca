package replicate

import (
	"context"

	"weir/internal/connector"
	"weir/internal/store"
)

// startCapture has the source record the changes of exactly the objects that need it.
func (r *run) startCapture(ctx context.Context, p *plan, work work) (err error) {
	if p.capture == nil || r.only != nil && (!r.only.repair || p.controls.Stopped) {
		return nil
	}
	var tables []connector.Table
	var keep []connector.Ref
	for _, o := range p.objects {
		if o.err == nil && o.captured() && !o.abandoned && (!o.paused || o.prior != nil || o.drafted != nil) {
			tables = append(tables, o.shape.Source)
		} else if o.err != nil && o.gap == "" && o.coverage.Problem == nil {
			keep = append(keep, o.table.Ref)
		}
	}
	switch {
	case len(tables)+len(keep) == 0 && p.controls.Capture != nil && !work.busy:
		// A slot that nobody reads would fill the source's disk.
		p.controls, err = r.uncapture(ctx, p.Flow, p.controls)
		return err
	case len(tables)+len(keep) == 0:
		return nil
	case p.controls.Capture == nil:
		names := p.captureNames()
		if p.controls, err = r.edit(ctx, p.Flow, func(c *controls) error { c.Capture = &names; return nil }); err != nil {
			return err
		}
	}
	return p.capture.Start(ctx, tables, keep)
}

// dropOldCapture removes a capture that the flow's definition no longer asks for.
func (r *run) dropOldCapture(ctx context.Context, p *plan) (err error) {
	had := p.controls.Capture
	if had == nil || r.only != nil || p.mayCapture() && p.captureNames() == (captureNames{p.controls.connection(p.Flow), had.Slot, had.Publication}) {
		return nil
	}
	p.controls, err = r.uncapture(ctx, p.Flow, p.controls)
	return err
}

// uncapture forgets the positions first: none may outlast the capture that it belongs to.
func (r *Runner) uncapture(ctx context.Context, f Flow, c controls) (controls, error) {
	source, release, err := r.Connect(ctx, f.Project, c.connection(f))
	if err != nil {
		return c, err
	}
	defer release()
	err = r.store.Update(ctx, nil, func(tx *store.Tx) error { tx.Delete(c.progressKey()); return nil })
	if capture := c.capture(source); capture != nil && err == nil {
		err = capture.Remove(ctx)
	}
	if err != nil {
		return c, err
	}
	return r.edit(ctx, f, func(c *controls) error { c.Capture = nil; return nil })
}
