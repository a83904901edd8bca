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

// follow applies the changes to the pass's tracks, lane by lane, and publishes the
// drafts that are ready. It reports whether that leaves work for another pass at once.
func (r *run) follow(ctx passContexts, p *plan, all work) (again bool, err error) {
	stages := all.byLane(p)
	settled := len(all.ready) == 0 && !all.busy
	for i, stage := range stages {
		if i < len(stages)-1 && stage.lane != nil {
			stages[len(stages)-1].due(time.Now().Add(p.interval()))
		}
		// A run that stays catches up first, like any other, so that it can say when it has.
		live := r.continuous && stage.lane != nil && i == len(stages)-1 && p.settings(p.controls).Interval == 0
		endless := live && r.caughtUp && len(all.ready) == 0 && !again && (all.busy || !r.awaited())
		troubled, err := r.followLane(ctx, p, stages[i], endless)
		if err != nil {
			r.caughtUp = false
			return false, err
		}
		again = again || troubled || live
		settled = settled && !troubled
	}
	if settled {
		r.answerCaughtUp(p)
	}
	r.caughtUp = len(stages) > 0
	// A draft that an earlier run has left may lack what was committed since.
	leavesChanges := func(p *publication) bool {
		return r.continuous || p.rewinds() || p.metForeignRows() || p.draft.record.AsOf.Before(r.began)
	}
	return again || slices.ContainsFunc(all.ready, leavesChanges), nil
}

// byLane divides the work by lane, with what is polled first. A draft that takes no changes goes with the last.
func (w work) byLane(p *plan) (stages []work) {
	for _, l := range slices.Concat([]*lane{nil}, p.lanes) {
		stage := w
		stage.lane = l
		stage.followers = slices.DeleteFunc(slices.Clone(w.followers), func(t *follower) bool { return t.source.lane != l })
		stage.ready = slices.DeleteFunc(slices.Clone(w.ready), func(p *publication) bool { return p.source.lane != l || !p.tracksChanges() })
		if len(stage.followers)+len(stage.ready) > 0 {
			stages = append(stages, stage)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(w.ready), (*publication).tracksChanges)
	if len(stages) == 0 && len(rest) > 0 {
		return []work{w}
	} else if len(rest) > 0 {
		stages[len(stages)-1].ready = append(stages[len(stages)-1].ready, rest...)
	}
	return stages
}

// followLane does one stage, and reports whether a track has dropped out.
func (r *run) followLane(ctx passContexts, p *plan, work work, endless bool) (troubled bool, err error) {
	a, err := r.newApplier(ctx.commits, p, work)
	if err != nil {
		return false, err
	}
	defer a.close()
	a.endless = endless
	if work.lane != nil {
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
	request := connector.StreamRequest{Until: r.until[work.lane.method], Described: work.lane.head, Durable: a.durable}
	if r.continuous {
		request.Until = work.lane.head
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
		helpers.Go(func() { stop(r.watch(reading, p, work)) })
		if work.lane.method == connector.Log { // A stream of triggers asks the source itself, and says when it did.
			helpers.Go(func() { askHeads(reading, work.lane, q) })
		}
	}
	err := work.lane.Stream(reading, request, q)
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
