package replicate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"weir/internal/api"
	"weir/internal/connector"
)

// follow applies the log to the pass's tracks, and then publishes the drafts
// that are ready. It reports whether that leaves work for another pass at once.
func (r *run) follow(ctx lifetimes, p *plan, work work) (again bool, err error) {
	if len(work.tracks)+len(work.ready) == 0 {
		return false, nil
	}
	a, err := r.newApplier(ctx.commits, p, work)
	if err != nil {
		return false, err
	}
	defer a.close()
	request := connector.StreamRequest{Until: r.until, Described: p.head, Durable: a.durable}
	if r.stay {
		request.Until = p.head
	}
	for _, t := range work.tracks {
		request.Subscriptions = append(request.Subscriptions, connector.Subscription{Table: t.shape.Source, After: t.position, LooseKey: t.coverage.LooseKey})
		request.Until = max(request.Until, t.position)
	}
	for _, ready := range work.ready {
		for _, part := range ready.parts {
			request.Until = max(request.Until, part.Position)
		}
	}
	// A run that stays catches up first, like any other, so that it can say when it has.
	if a.endless = r.stay && r.caughtUp && len(work.ready) == 0 && p.settings(p.controls).Interval == 0; a.endless {
		request.Until = 0
	}
	r.caughtUp = false
	// After a reload the source is told at once that it can let go of the log before it.
	reloaded := slices.ContainsFunc(work.ready, func(p *publication) bool { return p.logged && p.prior != nil })
	if a.endless || a.behind(request.Until) || reloaded {
		err = r.stream(ctx, p, work, request, a)
	} else {
		err = a.finish(ctx.commits)
	}
	if err != nil {
		return false, err
	}
	r.caughtUp = true
	r.monitor.caughtUp(a.tracks)
	return a.troubled || r.stay && (len(work.ready) > 0 || p.settings(p.controls).Interval == 0), nil
}

// stream reads the log in one goroutine while another applies it.
func (r *run) stream(ctx lifetimes, p *plan, work work, request connector.StreamRequest, a *applier) error {
	reading, stop := context.WithCancelCause(ctx.pass)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stop(nil)
	q := &queue{ctx: reading, events: make(chan event, queuedEvents), room: semaphore.NewWeighted(queuedBytes), flushed: make(chan struct{})}
	var failure error
	helpers.Go(func() {
		if failure = a.consume(ctx.commits, q); failure != nil {
			stop(failure)
		}
	})
	if a.endless {
		if r.monitor.caughtUp(a.tracks); !work.busy {
			r.monitor.enter(api.Active)
		}
		helpers.Go(func() { r.watch(reading, p, work); stop(errWoken) })
	}
	err := p.capture.Stream(reading, request, q)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(reading)
	}
	stop(nil)
	helpers.Wait()
	if failure != nil {
		return failure
	}
	return err
}
