package replicate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/freshness"
	"weir/internal/warehouse/store"
)

// applier stages a stream's changes, and commits them to all followers together.
type applier struct {
	*run
	plan      *plan
	work      work
	followers []*follower
	session   *store.Session
	// sessionMu is held while a target reads changes from the session.
	sessionMu sync.Mutex
	// endless is set if the stream goes on until the pass is ended.
	endless bool

	// reached is the position that the staged changes lead to, and heads turns that into a time.
	reached     change.Position
	heads       freshness.Stream
	committedAt time.Time
	commitTook  time.Duration
	// waited is the time spent waiting for the source since then.
	waited time.Duration
	// acknowledged is the position up to which nothing needs the log any more.
	acknowledged atomic.Uint64
	// inspectAt is when the target is next looked at.
	inspectAt time.Time
	// droppedOut is set once a follower has dropped out.
	droppedOut bool
	// singleBatch applies the whole backlog in one commit: the target has refused a row, which a later change may correct.
	singleBatch bool
}

func (r *run) newApplier(ctx context.Context, p *plan, work work) (*applier, error) {
	session, err := r.store.Connect(ctx)
	if err != nil {
		return nil, err
	}
	a := &applier{run: r, plan: p, work: work, followers: work.followers, session: session, heads: r.startHeads(p, work), committedAt: time.Now()}
	for i, t := range a.followers {
		t.number, t.plan = i, p
		r.updateAttempt(t.object, func(attempt *attempt) { a.singleBatch = a.singleBatch || attempt.halted })
		if err := t.shape.Prepare(ctx, session.Conn); err != nil {
			a.close()
			return nil, err
		}
	}
	a.acknowledge()
	return a, nil
}

func (a *applier) close() {
	for _, t := range a.followers {
		t.staging.close()
	}
	a.session.Close()
}

func (a *applier) durable() change.Position { return change.Position(a.acknowledged.Load()) }

func (a *applier) acknowledge() {
	if a.work.capture == nil {
		return
	}
	position := a.work.capture.hold
	for _, t := range a.followers {
		position = min(position, t.position)
	}
	a.acknowledged.Store(uint64(position))
}

func (a *applier) behind(position change.Position) bool {
	return slices.ContainsFunc(a.followers, func(t *follower) bool { return t.position < position })
}

func (a *applier) dirty() bool { return slices.ContainsFunc(a.followers, (*follower).dirty) }

func (a *applier) full() bool {
	return slices.ContainsFunc(a.followers, func(t *follower) bool {
		return t.rows >= int64(cmp.Or(t.BatchSize, gatherRows)) || t.bytes >= gatherBytes
	})
}

func (a *applier) advanceTo(commit connector.Commit) {
	a.plan.proofs.Add(commit.Position, commit.Proof)
	a.reached = commit.Position
	a.heads.Advance(commit.Position)
	if commit.AsOf.After(a.heads.AsOf) {
		a.heads.AsOf = commit.AsOf
	}
}

func (a *applier) stage(ctx context.Context, t *follower, changes *change.Changes) error {
	if t.droppedOut() {
		return nil
	}
	err := t.stage(ctx, a.session, changes)
	if err != nil && !concernsFlow(err) {
		a.drop(t, err)
		return nil
	}
	return err
}

// truncate empties a follower's table.
func (a *applier) truncate(ctx context.Context, t *follower) error {
	if t.droppedOut() || t.ignoresDeletes() {
		return nil
	}
	if !t.into().can().editRows || t.mayHoldForeignRows() {
		a.drop(t, truncated)
		return nil
	}
	err := t.clear(ctx, a.session)
	t.truncated = true
	return err
}

// drop takes a follower out of the stream. The next pass loads its object, which
// either finds the source corrected or fails with the cause. A polled table has no
// need of that: it is asked again from its token.
func (a *applier) drop(t *follower, cause error) {
	misfit, isMisfit := errors.AsType[*connector.ValueError](cause)
	gap, isGap := errors.AsType[connector.Gap](cause)
	if t.polled() && !t.table.Draft && !isMisfit && !isGap {
		a.halt(t, cause)
		return
	}
	if isMisfit && !t.table.Draft {
		if wider, ok := misfit.Wider(); ok {
			t.outgrown = new(t.shape.Source.Columns[t.shape.Source.ColumnIndex(misfit.Column.Name)])
			t.outgrown.Type = wider
		}
	}
	t.gap = string(gap)
	if !isGap {
		t.gap = "a change could not be applied (" + t.shape.Redact(cause).Error() + ")"
	}
	t.forgetPending()
	a.droppedOut = true
}

// halt fails a follower's object, which keeps its place in the source for the next try.
func (a *applier) halt(t *follower, cause error) {
	cause = t.shape.Redact(cause)
	a.updateAttempt(t.object, func(attempt *attempt) {
		attempt.fail(cause)
		attempt.halted = true
		a.verifying.fail(t.object, t.nameInError(cause))
	})
	a.monitor.fail(t.object, cause)
	a.suspend(t)
}

// suspend takes a follower out of the pass, at the position that it has.
func (a *applier) suspend(t *follower) {
	t.forgetPending()
	t.halted, a.droppedOut = true, true
}
