package replicate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/freshness"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/store"
)

// objectFreshness is up to when an object is known to be complete, or zero.
type objectFreshness struct {
	asOf time.Time
	// followed is set unless the object is initial_only in a continuous flow, which loads it once and lets it age.
	followed bool
}

// oldest returns up to when a flow is known to be complete, or zero if one of its objects never was.
func oldest(objects []objectFreshness) (asOf time.Time) {
	followsSome := slices.ContainsFunc(objects, func(o objectFreshness) bool { return o.followed })
	for _, o := range objects {
		switch {
		case o.asOf.IsZero():
			return time.Time{}
		case followsSome && !o.followed:
		case asOf.IsZero() || o.asOf.Before(asOf):
			asOf = o.asOf
		}
	}
	return asOf
}

// objectFreshness returns that of each of a flow's objects, in their order.
func (r *Runner) objectFreshness(tx *store.Tx, f Flow, c state.Controls) ([]objectFreshness, error) {
	known, err := r.freshnessByFlow.Of(tx, c.ID)
	if err != nil {
		return nil, err
	}
	var objects []objectFreshness
	for _, def := range f.objects(c) {
		o := objectFreshness{followed: !f.Continuous() || f.Freshness != nil || def.LoadType != project.InitialOnly}
		table := tx.Records.Get(def.Target)
		if table != nil && table.Owner.Is(f.Name) {
			o.asOf = known.Table(def.Target).AsOf
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// FreshAsOf returns the latest time up to which all of a flow's tables are known to be complete,
// or zero if there is none. It asks no source, so unlike Status it may be called every second.
func (r *Runner) FreshAsOf(f Flow) (time.Time, error) {
	tx := r.store.Peek()
	c, err := state.ReadControls(tx, f.Name)
	if err != nil {
		return time.Time{}, err
	}
	objects, err := r.objectFreshness(tx, f, c)
	return oldest(objects), err
}

// TableFreshness returns a function that says up to when each of a flow's tables is known to be complete, now and later.
func (r *Runner) TableFreshness(flow ident.Name) (func(table ident.Name) time.Time, error) {
	tx := r.store.Peek()
	c, err := state.ReadControls(tx, flow)
	if err != nil {
		return nil, err
	}
	known, err := r.freshnessByFlow.Of(tx, c.ID)
	return func(table ident.Name) time.Time { return known.Table(table).AsOf }, err
}

// Merge makes what a flow has written to a table of a file space visible. Only then does the table's lag shrink.
func (r *Runner) Merge(ctx context.Context, name ident.Name) (lakebuffer.Merged, error) {
	var flow ident.Name
	var known *freshness.Flow
	err := r.store.View(ctx, func(tx *store.Tx) error {
		buffer := tx.Records.Get(name.Buffer())
		if buffer == nil {
			return nil
		}
		flow = buffer.Owner
		c, err := state.ReadControls(tx, flow)
		if err != nil {
			return err
		}
		known, err = r.freshnessByFlow.Of(tx, c.ID)
		return err
	})
	if err != nil {
		return lakebuffer.Merged{}, err
	}
	if known == nil {
		return lakebuffer.Merge(ctx, r.store, name)
	}
	before := known.Table(name)
	done, err := lakebuffer.Merge(ctx, r.store, name)
	if err != nil {
		return done, err
	}
	known.Merged(name, before, done.Last)
	if r.running(flow) != nil {
		return done, known.Save(ctx, r.store, freshness.BusySlack)
	}
	return done, known.Save(ctx, r.store, 0)
}

// noteFollowersFresh notes the time that the stream has reached, for the tables that have nothing staged.
func (a *applier) noteFollowersFresh() {
	for _, t := range a.followers {
		if !t.table.Draft && !t.droppedOut() && !t.dirty() && t.isComplete() {
			a.noteFresh(t.object, a.heads.AsOf, t.target.written)
		}
	}
}

// isComplete reports whether the changes that a table has taken are all that it lacked.
func (t *follower) isComplete() bool {
	if t.object.source.table.BeingWritten || t.loadReason() != "" && !t.reloading() {
		return false
	}
	// Only a comparison of keys tells a cursor of deleted rows. With compare_keys, the user has said that they may wait.
	awaitsKeyScan := t.source.cursor != nil && t.keysScannedAt.IsZero() && t.Delta.CompareKeys == nil
	return !awaitsKeyScan || keepsDeletedRows(t.ReplicationObject) || t.Delta.DeletedWhen.Text != ""
}

// notePublishedFresh notes how fresh a table is that has just been loaded: as of its snapshot, or of the changes which its draft took.
func (a *applier) notePublishedFresh(p *publication) {
	if p.invalidated || p.failure != nil || p.verification != nil || p.rewinds() {
		return
	}
	asOf := p.draft.record.AsOf
	for _, t := range a.followers {
		if t.object == p.object && t.table.Draft && a.heads.AsOf.After(asOf) {
			asOf = a.heads.AsOf
		}
	}
	var written int64
	if p.sent != nil {
		written = p.sent.Record.Written
	}
	a.noteFresh(p.object, asOf, written)
}

func (a *applier) noteFresh(o *object, asOf time.Time, written int64) {
	if asOf.IsZero() {
		return
	}
	if !a.plan.Target.Buffers {
		written = 0 // Only a buffer's writes wait for a merge.
	}
	a.freshness.Complete(o.Target, asOf.UTC(), written)
}

// saveFreshness never fails the run, whose rows are safe. Without it, the lag is overstated after a restart.
func (r *run) saveFreshness(ctx context.Context, slack time.Duration) {
	if r.freshness == nil {
		return
	}
	if err := r.freshness.Save(context.WithoutCancel(ctx), r.store, slack); err != nil {
		r.monitor.warnOnce("the flow's lag could not be saved: %v", err)
	}
}

// startHeads returns what is known of a group's followers before they take anything.
func (r *run) startHeads(p *plan, work work) freshness.Stream {
	if work.capture == nil {
		return freshness.Stream{AsOf: p.began} // A poll leaves nothing behind.
	}
	var h freshness.Stream
	if len(work.followers) == 0 || work.capture.head == 0 {
		return h
	}
	h.Advance(slices.MinFunc(work.followers, func(a, b *follower) int { return cmp.Compare(a.position, b.position) }).position)
	h.AddHead(freshness.Head{Position: r.until[work.capture.method], AskedAt: r.began})
	h.AddHead(freshness.Head{Position: work.capture.head, AskedAt: p.began})
	return h
}

// askHeads sends a capture's heads to the applier until the stream ends.
func askHeads(ctx context.Context, capture *openCapture, every time.Duration, q *queue) {
	for connector.Sleep(ctx, every) == nil {
		asked := time.Now()
		position, err := capture.Head(ctx)
		if err != nil {
			continue // The lag grows, and watchSource finds the cause.
		}
		if q.send(event{head: &freshness.Head{Position: position, AskedAt: asked}}) != nil {
			return
		}
	}
}
