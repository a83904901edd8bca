package replicate

import (
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/cursor"
	"weir/internal/duck"
	"weir/internal/store"
)

// copyObject copies the partitions that are missing, and ends the load if one fails.
func (r *run) copyObject(p *plan, l *load, snapshot connector.Snapshot, position change.Position) {
	if l.comparing() {
		leave, err := r.comparers.enter(l.ctx)
		if err != nil {
			return
		}
		defer leave()
	}
	var copies sync.WaitGroup
	for _, part := range l.parts {
		if part.done() {
			continue
		}
		part.Position, part.Resumed = position, l.resume
		copies.Go(func() {
			err := r.readers.with(l.ctx, func() error {
				return r.threads.with(l.ctx, func() error { return r.copyPart(p, l, snapshot, part) })
			})
			if err != nil {
				l.cancel(err)
			}
		})
	}
	copies.Wait()
}

// copyPart copies a partition into its draft, and marks it as done, in one transaction.
func (r *run) copyPart(p *plan, l *load, snapshot connector.Snapshot, part part) error {
	ctx := l.ctx
	session, err := r.store.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	began, writing := time.Now(), time.Duration(0)
	write := func(work func() error) error {
		start := time.Now()
		err := r.writers.with(ctx, work)
		writing += time.Since(start)
		part.SourceMS, part.TargetMS = (time.Since(began) - writing).Milliseconds(), writing.Milliseconds()
		r.monitor.advanceLoad(l, part.PartitionRun)
		return err
	}
	part.Status = api.Running
	rows := func(emit connector.Emit) error {
		return l.read(p.source, snapshot, &part, func(batch *change.Batch) error {
			part.Rows, part.Bytes = part.Rows+int64(batch.Len()), part.Bytes+batch.Bytes()
			return write(func() error { return emit(batch) })
		})
	}
	if l.sends() {
		if err := r.sendPart(p, l, session.Conn, &part, rows); err != nil {
			return err
		}
	}
	tx, err := session.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if !l.sends() {
		if err := l.storePart(tx, rows); err != nil {
			return err
		}
	}
	return write(func() error {
		done := part
		done.Status = api.Completed
		if err := tx.Put(partKey(l.draft, part.Number), done); err != nil {
			return err
		}
		err := tx.Commit(ctx)
		if err == nil {
			part.Status = api.Completed
		}
		return err
	})
}

func (l *load) storePart(tx *store.Tx, rows connector.Rows) error {
	if err := l.shape.Prepare(l.ctx, tx.Conn); err != nil {
		return err
	}
	return tx.Feed(l.ctx, l.draft.Insert(l.shape.Rows(duck.Appended)), l.shape.Source.Schema().Columns, rows)
}

// read emits a partition's rows, and leaves in it the token that reading them gives.
func (l *load) read(source connector.Source, snapshot connector.Snapshot, part *part, emit connector.Emit) (err error) {
	table, partition := l.shape.Source, l.drafted.Split.Partitions[part.Number-1]
	if l.empty() {
		emit = func(*change.Batch) error { return nil }
	}
	if subscriber := l.subscriber(source); subscriber != nil {
		part.Token, err = subscriber.Subscribe(l.ctx, table, emit)
		return err
	}
	if l.cursor == nil {
		return snapshot.Read(l.ctx, table, partition, emit)
	}
	var latest cursor.Point
	err = snapshot.Read(l.ctx, table, partition, func(batch *change.Batch) (err error) {
		if latest, err = l.cursor.Latest(l.cursorOf(table, batch), latest); err != nil {
			return err
		}
		return emit(batch)
	})
	part.Token = l.cursor.Settled(latest, time.Since(l.began)).String()
	return err
}
