package replicate

import (
	"context"
	"maps"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/freshness"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

// commitAndPublish commits what is staged, together with the drafts that are ready.
func (a *applier) commitAndPublish(ctx context.Context) error { return a.commit(ctx, a.work.ready) }

// commit applies the staged changes, and publishes drafts. An object that fails is left out, and the rest is tried again.
func (a *applier) commit(ctx context.Context, ready []*publication) error {
	began := time.Now()
	for _, t := range a.followers {
		if err := t.staging.flush(ctx); concernsFlow(err) {
			return err
		} else if err != nil {
			a.drop(t, err)
		}
	}
	if err := a.plan.destination.send(ctx, a, ready); err != nil {
		return err
	}
	for {
		exclude, err := a.tryCommit(ctx, ready)
		if err == nil {
			return a.committed(ctx, ready, began)
		}
		if exclude == nil || concernsFlow(err) {
			return err
		}
		exclude(err)
	}
}

// commitTx is the store's transaction of one commit, with the flow's progress that is saved at its end.
type commitTx struct {
	*store.Tx
	applier  *applier
	progress state.Progress
}

// keepPosition keeps later commits of the pass from forgetting the position of a table that has a new epoch.
func (tx *commitTx) keepPosition(epoch int64) { tx.applier.work.held[epoch] = true }

// dropDraft drops a draft with its position.
func (tx *commitTx) dropDraft(ctx context.Context, draft *store.Table) error {
	delete(tx.progress.Positions, draft.Epoch)
	return tx.Drop(ctx, draft)
}

// tryCommit is one transaction. With the error of one object, it returns the way to leave that object out.
func (a *applier) tryCommit(ctx context.Context, ready []*publication) (exclude func(error), err error) {
	tx := &commitTx{applier: a}
	if tx.Tx, err = a.session.Begin(ctx, a.tablesToWrite(ready)...); err != nil {
		return nil, err
	}
	defer tx.Close()
	if tx.progress, err = state.ReadProgress(tx.Tx, a.plan.controls.ID); err != nil {
		return nil, err
	}
	// A position that no pass keeps up would claim changes that the source has since forgotten.
	maps.DeleteFunc(tx.progress.Positions, func(epoch int64, _ change.Position) bool { return !a.work.held[epoch] })
	for _, t := range a.followers {
		if t.droppedOut() {
			err = t.saveDropout(tx.Tx, t.current(tx.Tx), &tx.progress)
		} else {
			err = t.into().apply(ctx, tx, t)
		}
		if err != nil {
			return func(err error) { a.drop(t, err) }, err
		}
	}
	for _, p := range ready {
		if err := p.publish(ctx, tx); err != nil {
			return func(err error) { p.failure = err }, err
		}
	}
	tx.progress.Prune(a.plan.proofs)
	if a.dirty() {
		tx.progress.AppliedAt = new(time.Now().UTC())
	}
	if err := tx.progress.Save(tx.Tx, a.plan.controls.ID); err != nil {
		return nil, err
	}
	return nil, tx.Commit(ctx)
}

func (a *applier) tablesToWrite(ready []*publication) (names []ident.Name) {
	for _, t := range a.followers {
		if t.dirty() || t.outdated() || t.gap != "" || t.polled() {
			names = append(names, t.Target)
		}
	}
	for _, p := range ready {
		names = append(names, p.Target)
	}
	return names
}

// committed follows a commit: it reports it, empties the staging tables, and only then lets the source be acknowledged.
func (a *applier) committed(ctx context.Context, ready []*publication, began time.Time) error {
	slack := freshness.IdleSlack
	if a.dirty() || len(ready) > 0 {
		slack = freshness.BusySlack
	}
	a.monitor.applied(a.followers, a.waited, max(time.Since(a.committedAt)-a.waited, time.Since(began)))
	for _, t := range a.followers {
		a.warnOfSkippedUpdates(t)
		if err := t.committed(ctx, a.session, a.reached); err != nil {
			return err
		}
		if !t.droppedOut() && !t.table.Draft {
			a.updateAttempt(t.object, (*attempt).tookChanges)
		}
		if !t.droppedOut() && !t.keysScannedAt.IsZero() {
			a.updateAttempt(t.object, func(attempt *attempt) { attempt.keysScannedAt = t.keysScannedAt })
		}
	}
	a.noteFollowersFresh()
	for _, p := range ready {
		a.notePublishedFresh(p)
		a.reportPublication(p)
	}
	if a.continuous {
		a.saveFreshness(ctx, slack)
	}
	a.forgetProofs()
	a.acknowledge()
	a.committedAt, a.commitTook, a.waited = time.Now(), time.Since(began), 0
	return nil
}
