package replicate

import (
	"cmp"
	"context"
	"time"

	"weir/internal/api"
	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/duck"
)

// flushBytes bounds what an appender gathers before its rows go to their table.
const flushBytes = 64 << 20

// feeder hands batches to an appender, and flushes it before it grows large.
type feeder struct {
	*duck.Appender
	// flushRows is how many rows are flushed at once, unless they are wide.
	flushRows   int
	rows, bytes int64
}

func (f *feeder) feed(ctx context.Context, batch *change.Batch) error {
	if err := f.Append(ctx, batch); err != nil {
		return err
	}
	f.rows, f.bytes = f.rows+int64(batch.Len()), f.bytes+batch.Bytes()
	if f.rows < int64(f.flushRows) && f.bytes < flushBytes {
		return nil
	}
	f.rows, f.bytes = 0, 0
	return f.Flush(ctx)
}

// copyPart copies a partition into its draft, and marks it as done, in one transaction.
func (r *run) copyPart(l *load, snapshot connector.Snapshot, part part) error {
	ctx := l.ctx
	tx, err := r.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := l.shape.Prepare(ctx, tx.Conn); err != nil {
		return err
	}
	appender, err := tx.Appender(l.draft.Insert(l.shape.Rows(duck.Appended)), l.shape.Source.Schema().Columns)
	if err != nil {
		return err
	}
	into := &feeder{Appender: appender, flushRows: cmp.Or(l.BatchSize, duck.RowGroupRows)}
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
	err = snapshot.Read(ctx, l.shape.Source, l.drafted.Split.Partitions[part.Number-1], func(batch *change.Batch) error {
		part.Rows, part.Bytes = part.Rows+int64(batch.Len()), part.Bytes+batch.Bytes()
		return write(func() error { return into.feed(ctx, batch) })
	})
	if err == nil {
		err = write(func() error { return appender.Flush(ctx) })
	}
	appender.Close()
	if err != nil {
		return err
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
