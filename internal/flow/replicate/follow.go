package replicate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"weir/internal/api"
	"weir/internal/connector"
)

// follow applies the changes to the pass's followers, one capture after another, and publishes the
// drafts that are ready. It reports whether that leaves work for another pass at once.
func (r *run) follow(ctx passContexts, p *plan, all work) (again bool, err error) {
	groups := all.byCapture(p)
	nothingLeft := len(all.ready) == 0 && !all.busy
	for i, group := range groups {
		if i < len(groups)-1 && group.capture != nil {
			groups[len(groups)-1].due(time.Now().Add(p.interval()))
		}
		// A continuous run catches up first, like any other, so that it can say when it has.
		live := r.continuous && group.capture != nil && i == len(groups)-1 && p.streams()
		endless := live && r.caughtUp && len(all.ready) == 0 && !again && (all.busy || !r.awaited())
		droppedOut, err := r.followCapture(ctx, p, groups[i], endless)
		if err != nil {
			r.caughtUp = false
			return false, err
		}
		again = again || droppedOut || live
		nothingLeft = nothingLeft && !droppedOut
	}
	if nothingLeft {
		r.answerCaughtUp(p)
	}
	r.caughtUp = len(groups) > 0
	// A draft that an earlier run has left may lack what was committed since.
	leavesChanges := func(p *publication) bool {
		return r.continuous || p.rewinds() || p.metForeignRows() || p.draft.record.AsOf.Before(r.began)
	}
	return again || slices.ContainsFunc(all.ready, leavesChanges), nil
}

// byCapture divides the work by capture, with what is polled first. A draft that takes no changes goes with the last.
func (w work) byCapture(p *plan) (groups []work) {
	for _, capture := range slices.Concat([]*openCapture{nil}, p.captures) {
		group := w
		group.capture = capture
		group.followers = slices.DeleteFunc(slices.Clone(w.followers), func(t *follower) bool { return t.source.capture != capture })
		group.ready = slices.DeleteFunc(slices.Clone(w.ready), func(p *publication) bool { return p.source.capture != capture || !p.tracksChanges() })
		if len(group.followers)+len(group.ready) > 0 {
			groups = append(groups, group)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(w.ready), (*publication).tracksChanges)
	if len(groups) == 0 && len(rest) > 0 {
		return []work{w}
	} else if len(rest) > 0 {
		groups[len(groups)-1].ready = append(groups[len(groups)-1].ready, rest...)
	}
	return groups
}

// followCapture does the work of one capture, or of all that is polled. It reports whether a follower has dropped out.
func (r *run) followCapture(ctx passContexts, p *plan, work work, endless bool) (droppedOut bool, err error) {
	a, err := r.newApplier(ctx.commits, p, work)
	if err != nil {
		return false, err
	}
	defer a.close()
	a.endless = endless
	if work.capture != nil {
		err = r.followLog(ctx, p, work, a)
	} else if err = a.poll(ctx.pass); err == nil {
		a.waited = time.Since(a.committedAt)
		err = a.commitAndPublish(ctx.commits)
	}
	if err != nil {
		return false, err
	}
	r.monitor.caughtUp(a.followers)
	return a.droppedOut, nil
}

func (r *run) followLog(ctx passContexts, p *plan, work work, a *applier) error {
	request := connector.StreamRequest{Until: r.until[work.capture.method], Described: work.capture.head, Durable: a.durable}
	if r.continuous {
		request.Until = work.capture.head
	}
	for _, t := range work.followers {
		request.Subscriptions = append(request.Subscriptions, connector.Subscription{Table: t.shape.Source.AsInSource(), After: t.position, Proof: p.proofs[t.position], LooseKey: t.source.coverage.LooseKey})
		request.Until = max(request.Until, t.position)
	}
	for _, ready := range work.ready {
		for _, part := range ready.draft.partitions {
			if ready.logged {
				request.Until = max(request.Until, part.Position)
			}
		}
	}
	if a.endless {
		request.Until = 0
	}
	// After a reload the source is told at once that it can let go of the log before it.
	reloaded := slices.ContainsFunc(work.ready, func(p *publication) bool { return p.logged && p.live.record != nil })
	if a.endless || a.behind(request.Until) || reloaded {
		return r.stream(ctx, p, work, request, a)
	}
	return a.commitAndPublish(ctx.commits)
}

// stream reads the log in one goroutine while another applies it.
func (r *run) stream(ctx passContexts, p *plan, work work, request connector.StreamRequest, a *applier) error {
	reading, stop := context.WithCancelCause(ctx.pass)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stop(nil)
	q := &queue{ctx: reading, events: make(chan event, queuedEvents), room: semaphore.NewWeighted(queuedBytes), flushed: make(chan struct{})}
	var failure error
	helpers.Go(func() {
		failure = a.consume(ctx.commits, q)
		if failure != nil {
			stop(failure)
		}
	})
	if a.endless {
		r.monitor.caughtUp(a.followers)
		if !work.busy {
			r.monitor.setState(api.Active)
		}
		helpers.Go(func() { stop(r.watchSource(reading, p, work)) })
		if work.capture.method == connector.Log { // A stream of triggers asks the source itself, and says when it did.
			helpers.Go(func() { askHeads(reading, work.capture, p.headEvery(), q) })
		}
	}
	err := work.capture.Stream(reading, request, q)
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
