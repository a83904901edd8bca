package replicate

import (
	"context"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

// copier copies some loads from one snapshot.
type copier struct {
	*run
	plan     *plan
	snapshot connector.Snapshot
	start    connector.Checkpoint
}

// Setting up and committing a transaction costs more than copying a small table, so up to maxBundled share one.
const (
	smallTable = 1 << 20
	maxBundled = 64
)

func (c copier) isSmall(l *load) bool {
	return l.source.table.Bytes > 0 && l.source.table.Bytes < smallTable && len(l.draft.partitions) == 1 && !l.resume && l.into().can().keepDrafts && !l.comparing() && l.subscriber(c.plan.source) == nil
}

// copyLoads copies the partitions that are missing, and ends each load of which one fails.
func (c copier) copyLoads(loads []*load) {
	var copies sync.WaitGroup
	var small []*load
	forEachRunning(loads, func(l *load) error {
		c.monitor.splitLoad(l)
		if c.isSmall(l) {
			small = append(small, l)
		} else {
			copies.Go(func() { c.copyObject(l) })
		}
		return nil
	})
	for bundle := range slices.Chunk(small, min(len(small)/c.plan.settings(c.plan.controls).readers()+1, maxBundled)) {
		copies.Go(func() {
			// One failure ends the shared transaction, so the others are then copied one by one.
			if len(bundle) == 1 || c.copyBundle(bundle) != nil {
				forEachRunning(bundle, func(l *load) error {
					copies.Go(func() { c.copyObject(l) })
					return nil
				})
			}
		})
	}
	copies.Wait()
}

func (c copier) copyBundle(loads []*load) error {
	copies := make([]*partitionCopy, len(loads))
	for i, l := range loads {
		copies[i] = c.newCopy(l, l.draft.partitions[0])
	}
	ctx, cancel := whileAny(context.Background(), loads)
	defer cancel()
	return c.copyPartitions(ctx, copies...)
}

func (c copier) copyObject(l *load) {
	if l.comparing() {
		leave, err := c.limits.comparers.enter(l.ctx)
		if err != nil {
			return
		}
		defer leave()
	}
	var copies sync.WaitGroup
	for _, part := range l.draft.partitions {
		if part.Done() {
			continue
		}
		copies.Go(func() {
			if err := c.copyPartitions(l.ctx, c.newCopy(l, part)); err != nil {
				l.cancel(err)
			}
		})
	}
	copies.Wait()
}

// partitionCopy is a partition that is being copied.
type partitionCopy struct {
	load *load
	state.Partition
	began   time.Time
	writing time.Duration
}

func (c copier) newCopy(l *load, part state.Partition) *partitionCopy {
	part.Position, part.Proof = c.start.Position, c.start.Proof
	part.Resumed, part.Status = l.resume, api.Running
	return &partitionCopy{load: l, Partition: part}
}

// copyPartitions copies partitions into their drafts, and marks them as done, in one transaction. They have the same destination.
func (c copier) copyPartitions(ctx context.Context, copies ...*partitionCopy) error {
	return c.limits.readers.with(ctx, func() error {
		return c.threads.with(ctx, func() error {
			session, err := c.store.Connect(ctx)
			if err != nil {
				return err
			}
			defer session.Close()
			return copies[0].load.into().loadPartitions(ctx, c, session, copies)
		})
	})
}

// commit marks partitions as done, and commits.
func (c copier) commit(ctx context.Context, tx *store.Tx, copies []*partitionCopy) error {
	for _, p := range copies {
		done := p.Partition
		done.Status = api.Completed
		if err := done.Save(tx, p.load.draft.table); err != nil {
			return err
		}
	}
	if err := c.write(ctx, copies[len(copies)-1], func() error { return tx.Commit(ctx) }); err != nil {
		return err
	}
	for _, p := range copies {
		p.Status = api.Completed
		c.monitor.advanceLoad(p.load, p.PartitionRun)
	}
	return nil
}

// rows reads a partition, and counts its rows and times.
func (c copier) rows(p *partitionCopy) connector.Rows {
	p.began = time.Now()
	return func(emit connector.Emit) error {
		return p.load.read(c.plan.source, c.snapshot, &p.Partition, func(batch *change.Batch) error {
			p.Rows, p.Bytes = p.Rows+int64(batch.Len()), p.Bytes+batch.Bytes()
			return c.write(p.load.ctx, p, func() error { return emit(batch) })
		})
	}
}

// write does work within the limit on writers, and counts its time as the target's.
func (c copier) write(ctx context.Context, p *partitionCopy, work func() error) error {
	start := time.Now()
	err := c.limits.writers.with(ctx, work)
	p.writing += time.Since(start)
	p.SourceMS, p.TargetMS = (time.Since(p.began) - p.writing).Milliseconds(), p.writing.Milliseconds()
	c.monitor.advanceLoad(p.load, p.PartitionRun)
	return err
}

// read emits a partition's rows, and leaves in it the token that reading them gives.
func (l *load) read(source connector.Source, snapshot connector.Snapshot, part *state.Partition, emit connector.Emit) (err error) {
	table, partition := l.shape.Source.AsInSource(), l.draft.record.Split.Partitions[part.Number-1]
	if l.empty() {
		emit = func(*change.Batch) error { return nil }
	}
	if subscriber := l.subscriber(source); subscriber != nil {
		part.Token, err = subscriber.Subscribe(l.ctx, table, emit)
		return err
	}
	if l.source.cursor == nil {
		return snapshot.Read(l.ctx, table, partition, emit)
	}
	reading := l.source.cursor.Read(l.shape.Source.Schema(), cursor.Progress{})
	err = snapshot.Read(l.ctx, table, partition, func(batch *change.Batch) error {
		if err := reading.Add(batch); err != nil {
			return err
		}
		return emit(batch)
	})
	part.Token = reading.Progress(time.Since(l.began)).String()
	return err
}
