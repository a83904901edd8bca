package replicate

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/freshness"
)

const (
	queuedEvents = 4096
	queuedBytes  = 64 << 20
)

// event is one call of a connector.Sink, or a head.
type event struct {
	follower int
	changes  *change.Changes
	truncate bool
	recheck  *connector.Recheck
	failure  error
	commit   *connector.Commit
	flush    bool
	head     *freshness.Head
}

// queue is the sink of a stream. It lets the stream run ahead of the applier by a bounded amount.
type queue struct {
	ctx     context.Context
	events  chan event
	room    *semaphore.Weighted
	flushed chan struct{}
	// commits counts those in events.
	commits atomic.Int64
}

func (q *queue) send(e event) error {
	select {
	case q.events <- e:
		return nil
	case <-q.ctx.Done():
		return context.Cause(q.ctx)
	}
}

func weight(changes *change.Changes) int64 { return min(changes.Bytes(), queuedBytes) }

func (q *queue) Changes(subscription int, changes *change.Changes) error {
	if q.room.Acquire(q.ctx, weight(changes)) != nil {
		return context.Cause(q.ctx)
	}
	return q.send(event{follower: subscription, changes: changes})
}

func (q *queue) Truncate(subscription int) error {
	return q.send(event{follower: subscription, truncate: true})
}

func (q *queue) Recheck(subscription int, recheck connector.Recheck) error {
	return q.send(event{follower: subscription, recheck: &recheck})
}

func (q *queue) Fail(subscription int, err error) error {
	return q.send(event{follower: subscription, failure: err})
}

func (q *queue) Commit(commit connector.Commit) error {
	q.commits.Add(1)
	return q.send(event{commit: &commit})
}

func (q *queue) Flush() error {
	if err := q.send(event{flush: true}); err != nil {
		return err
	}
	select {
	case <-q.flushed:
		return nil
	case <-q.ctx.Done():
		return context.Cause(q.ctx)
	}
}

// consume applies a queue's events until its stream ends. What is not committed by then is read again.
func (a *applier) consume(ctx context.Context, q *queue) error {
	for q.ctx.Err() == nil {
		var e event
		waiting := time.Now()
		select {
		case e = <-q.events:
		case <-q.ctx.Done():
			return nil
		}
		a.waited += time.Since(waiting)
		asOf := a.heads.AsOf
		var err error
		switch {
		case e.changes != nil:
			size := weight(e.changes)
			err = a.stage(ctx, a.followers[e.follower], e.changes)
			q.room.Release(size)
		case e.truncate:
			err = a.truncate(ctx, a.followers[e.follower])
		case e.recheck != nil:
			err = a.recheck(ctx, a.followers[e.follower], *e.recheck)
		case e.failure != nil:
			a.drop(a.followers[e.follower], e.failure)
		case e.commit != nil:
			q.commits.Add(-1)
			a.advanceTo(*e.commit)
			if a.commitDue(q, e.commit.More) {
				err = a.commit(ctx, nil)
			}
			if err == nil && a.endless && a.droppedOut && !a.dirty() {
				err = errRestartPass
			}
		case e.head != nil:
			a.heads.AddHead(*e.head)
		case e.flush:
			if err = a.commitAndPublish(ctx); err == nil {
				close(q.flushed)
				return nil
			}
		}
		if err != nil {
			return err
		}
		if a.heads.AsOf.After(asOf) {
			a.noteFollowersFresh()
		}
	}
	return nil
}

const (
	// A commit costs about the same for few rows as for many. So while the source
	// has more, changes are gathered for longer than when it is up to date.
	gatherBacklog = 10 * time.Second
	gatherLive    = 100 * time.Millisecond
	// gatherFresh takes its place for a flow that is to pass on changes as they arrive, unless its commits take longer.
	gatherFresh = 15 * time.Millisecond
	gatherRows  = 1 << 20
	gatherBytes = 256 << 20
	// saveIdle is how often the position is saved while nothing else changes.
	saveIdle = 2 * time.Second
)

// commitDue decides, between two source transactions, whether to commit now.
func (a *applier) commitDue(q *queue, more bool) bool {
	since, gather := time.Since(a.committedAt), gatherLive
	if demand := a.plan.Demand; demand != nil && demand.Freshness == 0 {
		gather = min(max(gatherFresh, 2*a.commitTook), gatherLive)
	}
	switch {
	case a.droppedOut && a.endless:
		return true
	case !a.dirty():
		return since >= saveIdle
	case a.singleBatch && a.reached < a.work.capture.head:
		return false
	case a.full():
		return true
	case more || !a.endless:
		return since >= gatherBacklog
	case q.commits.Load() == 0 && since < gather:
		_ = connector.Sleep(q.ctx, gather-since) // The loop sees that the stream has ended.
	}
	return q.commits.Load() == 0 || since >= 3*gather
}
