package replicate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

const (
	// An interruption costs at most the largest partition. One below the smallest is not worth a connection.
	largestPartition  = 128 << 20
	smallestPartition = 4 << 20
)

// load is the copying of an object into its draft.
type load struct {
	*object
	// reason is empty for a load that the object has in every run.
	reason string
	// verification, unless nil, has the draft compared with the table.
	verification *verification
	// logged is set if the draft is to take the changes after its snapshot, and resume if an earlier load has filled a part of it.
	logged, resume bool
	// began is from before its snapshot.
	began time.Time

	ctx    context.Context
	cancel context.CancelCauseFunc
}

// comparing reports whether the load is a delta by comparison.
func (l *load) comparing() bool { return l.source.method == connector.Compare && l.reason == "" }

// empty reports whether the load only begins a table that has no initial load.
func (l *load) empty() bool { return l.LoadType == project.DeltaOnly && l.live.record == nil }

// subscriber returns the source if the load is to subscribe to its changes. A verification leaves the subscription alone.
func (l *load) subscriber(source connector.Source) connector.Subscriber {
	subscriber, _ := source.(connector.Subscriber)
	if l.source.method != connector.Log || !l.logged || l.verification != nil && l.canFollow() {
		return nil
	}
	return subscriber
}

// startLoads copies objects in the background. Each capture has a snapshot of its own, and the last shares it with the rest.
func (r *run) startLoads(ctx context.Context, p *plan, planned []*load) {
	var last *openCapture
	groups := map[*openCapture][]*load{}
	for _, l := range planned {
		if l.logged && l.source.capture != nil {
			groups[l.source.capture], last = append(groups[l.source.capture], l), l.source.capture
		}
	}
	for _, l := range planned {
		if !l.logged || l.source.capture == nil {
			groups[last] = append(groups[last], l)
		}
	}
	for capture, loads := range groups {
		r.startGroup(ctx, p, capture, loads)
	}
}

// startGroup copies objects from one snapshot, and wakes the run when all have ended. The capture may be nil.
func (r *run) startGroup(ctx context.Context, p *plan, capture *openCapture, planned []*load) {
	loads := make([]*load, len(planned))
	for i, l := range planned {
		// The pass goes on reading its objects.
		own, o := *l, *l.object
		own.object, loads[i] = &o, &own
		own.ctx, own.cancel = context.WithCancelCause(ctx)
		r.updateAttempt(&o, func(a *attempt) {
			a.cancel, a.definition, a.request, a.draftEpoch = func() { own.cancel(context.Canceled) }, o.definition(), p.controls.Requests, 0
		})
		r.monitor.beginLoad(&own)
	}
	r.loads.Go(func() {
		shared, cancel := whileAny(ctx, loads)
		err := r.copyAll(shared, p, capture, loads)
		cancel()
		r.endLoads(loads, err)
		r.wake()
	})
}

// whileAny returns a context that ends once that of every load has.
func whileAny(ctx context.Context, loads []*load) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for _, l := range loads {
			<-l.ctx.Done()
		}
	}()
	return ctx, cancel
}

// endLoads records how each load went. Err concerns them all.
func (r *run) endLoads(loads []*load, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && !errors.Is(err, context.Canceled) {
		r.outage = err
	}
	// A load that ends halfway may take the snapshot with it, which is no outage of the source's.
	disturbed := slices.ContainsFunc(loads, func(l *load) bool {
		cause := context.Cause(l.ctx)
		return cause != nil && (errors.Is(cause, context.Canceled) || !concernsFlow(cause))
	})
	for _, l := range loads {
		a, own := r.attempt(l.object), context.Cause(l.ctx)
		l.cancel(nil)
		a.cancel = nil
		switch {
		case own == nil && err == nil:
			a.draftEpoch = l.draft.table.Epoch
		case own == nil || errors.Is(own, context.Canceled) || disturbed && fault.KindOf(own) == fault.Transient:
			a.loads--
		case concernsFlow(own):
			a.loads--
			r.outage = own
		default:
			a.fail(l.shape.Redact(own))
			r.monitor.fail(l.object, own)
		}
	}
}

// forEachRunning calls work for each load that has not ended, and ends those for which it fails.
func forEachRunning(loads []*load, work func(*load) error) {
	for _, l := range loads {
		if l.ctx.Err() == nil {
			if err := work(l); err != nil {
				l.cancel(err)
			}
		}
	}
}

func (r *run) copyAll(ctx context.Context, p *plan, capture *openCapture, loads []*load) error {
	forEachRunning(loads, func(l *load) error { return r.measure(p, l) })
	if err := r.retainLocalChanges(ctx, p, loads); err != nil {
		return err
	}
	began := time.Now()
	snapshot, start, err := r.snapshot(ctx, p, capture, loads)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	records := r.draftRecords(p, loads, snapshot, start, began)
	err = r.store.Update(ctx, nil, func(tx *store.Tx) error {
		forEachRunning(loads, func(l *load) error { return l.createDraft(ctx, tx, p, *records[l]) })
		return nil
	})
	if err != nil {
		return err
	}
	forEachRunning(loads, func(l *load) error { return l.into().beginLoad(r, l) })
	copier{r, p, snapshot, start}.copyLoads(loads)
	for _, l := range loads {
		if l.ctx.Err() != nil && l.draft.record != nil {
			l.into().abortLoad(ctx, l)
		}
	}
	return nil
}

// draftRecords makes the records concurrently, since splitting a table takes round trips to the source.
func (r *run) draftRecords(p *plan, loads []*load, snapshot connector.Snapshot, start connector.Checkpoint, began time.Time) map[*load]*state.Record {
	var splits errgroup.Group
	splits.SetLimit(p.settings(p.controls).readers())
	records := map[*load]*state.Record{}
	forEachRunning(loads, func(l *load) error {
		drafted := &state.Record{}
		l.began, records[l] = began, drafted
		splits.Go(func() (err error) {
			if *drafted, err = l.draftRecord(p, snapshot, start); err != nil {
				l.cancel(err)
			}
			return nil
		})
		return nil
	})
	_ = splits.Wait() // An error has ended its load.
	return records
}

// snapshot takes the fingerprints of the tables that are to follow the log, now that they are captured, and then opens the snapshot.
func (r *run) snapshot(ctx context.Context, p *plan, capture *openCapture, loads []*load) (connector.Snapshot, connector.Checkpoint, error) {
	var logged []*load
	var tables []connector.Table
	for _, l := range loads {
		l.source.coverage.Fingerprint = ""
		if l.logged && l.source.capture != nil && l.ctx.Err() == nil {
			logged, tables = append(logged, l), append(tables, l.shape.Source.AsInSource())
		}
	}
	if len(logged) == 0 {
		snapshot, err := p.source.Snapshot(ctx)
		return snapshot, connector.Checkpoint{}, err
	}
	coverage, err := capture.Check(ctx, tables, make([]string, len(tables)))
	if err != nil {
		return nil, connector.Checkpoint{}, err
	}
	for i, l := range logged {
		l.source.coverage = coverage[i]
	}
	return capture.Snapshot(ctx)
}

// draftRecord plans the partitions, and says where the changes to their rows begin.
func (l *load) draftRecord(p *plan, snapshot connector.Snapshot, start connector.Checkpoint) (r state.Record, err error) {
	r = l.newRecord(p.controls)
	r.Start, r.Proof, r.AsOf = start.Position, start.Proof, p.began.UTC()
	r.Verifying, r.KeysComparedAt = l.verification != nil, l.began.UTC()
	r.Sequence = l.into().nextSequence(l.object)
	switch {
	case l.subscriber(p.source) != nil:
		r.Split.Partitions, r.Subscribed = []string{""}, true
		return r, nil
	case !l.logged && l.tracksChanges():
		r.Stale = state.NotCaptured
	case l.empty() && !l.polled():
		return r, nil
	}
	if r.Split, err = l.split(snapshot, p.settings(p.controls).readers()); l.empty() && l.source.cursor == nil {
		r.Split.Partitions = nil
	}
	r.Token, r.Split.Token = r.Split.Token, ""
	if l.logged && l.canFollow() && l.live.record.Subscribed {
		r.Token, r.Subscribed = l.live.record.Token, true
	}
	return r, err
}

// split divides the table, and finds out whether an interrupted load can go on.
func (l *load) split(snapshot connector.Snapshot, readers int) (connector.Split, error) {
	n := cmp.Or(l.Partitions, partitionsOf(l.source.table, readers))
	if l.resume {
		n = len(l.draft.partitions)
	}
	split, err := snapshot.Split(l.ctx, l.shape.Source.AsInSource(), n)
	l.resume = l.resume && split.Layout == l.draft.record.Split.Layout
	return split, err
}

// partitionsOf returns a number of partitions that keeps all readers equally busy.
func partitionsOf(table connector.Table, readers int) int {
	bytes := int(table.Bytes)
	rounds := bytes/(largestPartition*readers) + 1
	n := max(1, min(rounds*readers, bytes/smallestPartition))
	// Less than a row group is written twice: to the store's log, and at its next checkpoint. The estimate may be a little high.
	if groups := int(table.Rows) / (duck.RowGroupRows * 9 / 8); groups > 0 {
		return min(n, max(groups, bytes/largestPartition+1))
	}
	return n
}

func (l *load) createDraft(ctx context.Context, tx *store.Tx, p *plan, r state.Record) (err error) {
	if l.resume {
		return nil
	}
	if old := tx.Records.Draft(l.Target); old != nil {
		state.DeletePartitions(tx, old)
	}
	draft, err := tx.Drafts.Create(ctx, l.Target, p.Name, l.shape.Target)
	if err != nil {
		return err
	}
	l.draft.table = draft.Record
	l.draft.record, tx.Records.Edit(l.draft.table).Reads = &r, p.reads(r.Token)
	if l.draft.partitions, err = state.ReadPartitions(tx, l.draft.table, &r); err != nil {
		return err
	}
	return r.Save(tx, l.draft.table)
}

// draftToken returns where the changes to a complete draft begin, if it is polled.
func (o *object) draftToken() string {
	token := o.draft.record.Token
	for _, part := range o.draft.partitions {
		if o.source.cursor == nil {
			token = cmp.Or(part.Token, token)
		} else if !part.Resumed {
			token = o.source.cursor.Trim(cursor.ParseProgress(token).With(cursor.ParseProgress(part.Token))).String()
		}
	}
	return token
}
