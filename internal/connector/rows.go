package connector

import (
	"cmp"
	"context"

	"weir/internal/data/change"
)

// Watched returns the rows, and notes an error of their own apart from Emit's, so that a target can pass it on as it is.
func (rows Rows) Watched(own *error) Rows {
	return func(emit Emit) error {
		var ofTarget error
		err := rows(func(batch *change.Batch) error {
			ofTarget = emit(batch)
			return ofTarget
		})
		if ofTarget == nil {
			*own = err
		}
		return cmp.Or(ofTarget, err)
	}
}

// Batcher emits a table's rows in full batches. Append a row to Batch, and then call Added.
type Batcher struct {
	*change.Batch
	emit Emit
}

// NewBatcher returns one that has no rows yet.
func NewBatcher(table Table, emit Emit) Batcher {
	return Batcher{change.NewBatch(table.Schema().Columns), emit}
}

// Added emits the batch if it is full. An error from appending the row comes back instead.
func (g Batcher) Added(err error) error {
	if err != nil || !g.Full() {
		return err
	}
	defer g.Reset()
	return g.emit(g.Batch)
}

// Finish emits the last rows. An error from reading them comes back instead.
func (g Batcher) Finish(err error) error {
	if err != nil || g.Len() == 0 {
		return err
	}
	return g.emit(g.Batch)
}

// ReadWhole reads a table as one partition.
func ReadWhole(ctx context.Context, snapshot Snapshot, table Table, emit Emit) error {
	table = table.AsInSource()
	split, err := snapshot.Split(ctx, table, 1)
	for _, partition := range split.Partitions {
		if err == nil {
			err = snapshot.Read(ctx, table, partition, emit)
		}
	}
	return cmp.Or(err, context.Cause(ctx))
}
