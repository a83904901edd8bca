package replicate

import (
	"context"
	"maps"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// startCapture has the source record, in one lane, the changes of exactly the objects that need it.
func (r *run) startCapture(ctx context.Context, p *plan, l *lane, work work) (err error) {
	if r.only != nil && (!r.only.repair || p.controls.Stopped) {
		return nil
	}
	var tables []connector.Table
	var keep []connector.Ref
	for _, o := range p.objects {
		if o.err == nil && o.lane == l && !o.abandoned && (!o.paused || o.prior != nil || o.drafted != nil) {
			tables = append(tables, o.shape.Source.AsInSource())
		} else if o.err != nil && o.gap == "" && o.coverage.Problem == nil && o.prior.method() == l.method {
			keep = append(keep, o.table.Ref)
		}
	}
	switch started := slices.Contains(p.controls.Captures, l.method); {
	case len(tables)+len(keep) == 0 && started && !work.busy:
		// A slot that nobody reads would fill the source's disk.
		p.controls, err = r.uncapture(ctx, p.Flow, p.controls, l.method)
		return err
	case len(tables)+len(keep) == 0:
		return nil
	case !started:
		if r.beforeCapture != nil && len(p.controls.Captures) == 0 {
			r.beforeCapture(ctx, p.Source.Connection)
		}
		p.controls, err = r.edit(ctx, p.Flow, func(c *controls) error {
			c.Capture, c.Captures = p.captureNames(), append(c.Captures, l.method)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return l.Start(ctx, tables, keep)
}

// dropOldCaptures removes the captures that the flow's definition no longer asks for.
func (r *run) dropOldCaptures(ctx context.Context, p *plan) (err error) {
	had := p.controls.Capture
	for _, method := range p.controls.Captures {
		if r.only == nil && (!p.mayCapture(method) || p.captureNames() != (captureNames{p.controls.connection(p.Flow), had.Slot, had.Publication})) {
			if p.controls, err = r.uncapture(ctx, p.Flow, p.controls, method); err != nil {
				return err
			}
		}
	}
	return nil
}

// uncapture forgets the positions first: none may outlast the capture that it belongs to.
func (r *Runner) uncapture(ctx context.Context, f Flow, c controls, method connector.Method) (controls, error) {
	source, release, err := r.Connect(ctx, f.Project, c.connection(f))
	if err != nil {
		return c, err
	}
	defer release()
	err = r.store.Update(ctx, nil, func(tx *store.Tx) error {
		saved, err := readProgress(tx, c)
		if err != nil {
			return err
		}
		others := map[int64]bool{}
		for _, table := range tx.Records.Owned(f.Name) {
			others[table.Epoch] = recordOf(table, f.Name).method() != method
		}
		maps.DeleteFunc(saved.Positions, func(epoch int64, _ change.Position) bool { return !others[epoch] })
		if len(saved.Positions) == 0 {
			tx.Documents.Delete(c.progressKey())
			return nil
		}
		return tx.Documents.Put(c.progressKey(), saved)
	})
	if capture := c.capture(source, method); capture != nil && err == nil {
		err = capture.Remove(ctx)
	}
	if err != nil {
		return c, err
	}
	return r.edit(ctx, f, func(c *controls) error {
		c.Captures = slices.DeleteFunc(c.Captures, func(m connector.Method) bool { return m == method })
		if len(c.Captures) == 0 {
			c.Capture = captureNames{}
		}
		return nil
	})
}

// unsubscribe ends what the loads of a flow's tables have left in a source that is polled.
func (r *Runner) unsubscribe(ctx context.Context, f Flow) error {
	var subscribed []*store.Record
	err := r.store.View(ctx, func(tx *store.Tx) error {
		subscribed = slices.DeleteFunc(tx.Records.Owned(f.Name), func(t *store.Record) bool { r := recordOf(t, f.Name); return r == nil || !r.Subscribed })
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
		was := recordOf(table, f.Name)
		if subscriber, ok := source.(connector.Subscriber); ok {
			if err := subscriber.Unsubscribe(ctx, was.Source, was.Token); err != nil {
				return err
			}
		}
		was.Subscribed, was.Token, was.Stale = false, "", notCaptured
		if err := r.store.Update(ctx, []ident.Name{table.Name}, func(tx *store.Tx) error { return was.save(tx, table) }); err != nil {
			return err
		}
	}
	return nil
}
