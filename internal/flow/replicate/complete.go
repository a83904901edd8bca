package replicate

import (
	"context"
	"time"
)

// noteTracks notes the moment that the stream has reached, for the tables that have nothing staged.
func (a *applier) noteTracks() {
	for _, t := range a.tracks {
		if !t.table.Draft && !t.out() && !t.dirty() && t.completes() {
			a.noteComplete(t.object, a.heads.asOf, t.written)
		}
	}
}

// completes reports whether the changes that a table has taken are all that it lacked.
func (t *track) completes() bool {
	if t.object.table.BeingWritten || t.need() != "" && !t.reloading() {
		return false
	}
	// Only a comparison of keys tells a cursor of deleted rows. With compare_keys, the user has said that they may wait.
	awaitsCensus := t.cursor != nil && t.countedAt.IsZero() && t.Delta.CompareKeys == nil
	return !awaitsCensus || collects(t.ReplicationObject) || t.Delta.DeletedWhen.Text != ""
}

// notePublished notes the moment of a table that has just been loaded: its snapshot's, or that of the changes which its draft took.
func (a *applier) notePublished(p *publication) {
	if p.overtaken || p.failure != nil || p.verification != nil || p.rewinds() {
		return
	}
	asOf := p.drafted.AsOf
	for _, t := range a.tracks {
		if t.object == p.object && t.table.Draft && a.heads.asOf.After(asOf) {
			asOf = a.heads.asOf
		}
	}
	var written int64
	if p.sent != nil {
		written = p.sent.Record.Written
	}
	a.noteComplete(p.object, asOf, written)
}

func (a *applier) noteComplete(o *object, asOf time.Time, written int64) {
	if asOf.IsZero() {
		return
	}
	if !a.plan.Target.Buffers {
		written = 0 // Only a buffer's writes wait for a merge.
	}
	a.moments.update(o.Target, func(m moment) moment { return m.complete(asOf.UTC(), written) })
}

// saveMoments never fails the run, whose rows are safe. Without it, the lag is overstated after a restart.
func (r *run) saveMoments(ctx context.Context, slack time.Duration) {
	if r.moments == nil {
		return
	}
	if err := r.moments.save(context.WithoutCancel(ctx), r.store, slack); err != nil {
		r.monitor.warnOnce("the flow's lag could not be saved: %v", err)
	}
}
