package sqldb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// markRange returns the first and the last position, or 0 if there are no marks.
func markRange(ctx context.Context, q Querier, marks string) (first, last change.Position, err error) {
	if marks == "" {
		return 0, 0, nil
	}
	rows, err := q.Query(ctx, "select min(mark), max(mark) from "+marks+" where mark > 0")
	if err != nil {
		return 0, 0, err
	}
	return change.Position(number(rows[0][0])), change.Position(number(rows[0][1])), nil
}

// nextPosition returns a new position. It follows the clock, so that no position repeats
// after the server is restored from a backup or the log is recreated.
func nextPosition(last change.Position) change.Position {
	return max(last+1, change.Position(time.Now().UnixMicro()))
}

// seal gives a new position, and moves the open entries of logs to it.
func (b *batched) seal(ctx context.Context, s Session, marks string, logs []string) (position change.Position, err error) {
	if marks == "" {
		return 0, connector.ErrStale
	}
	err = s.Write(ctx, func() error {
		if err := Run(ctx, s, "update "+marks+" set mark = 0 where mark = 0"); err != nil {
			return err
		}
		_, last, err := markRange(ctx, s, marks)
		position = nextPosition(last)
		for i := 0; i < len(logs) && err == nil; i++ {
			err = b.EditEntries(ctx, s, Edit{logs[i], fmt.Sprint("batch = ", position), fmt.Sprint("batch = ", OpenBatch)})
		}
		if err != nil {
			return err
		}
		return Run(ctx, s, fmt.Sprintf("insert into %s values (%d)", marks, position))
	})
	return position, err
}

// Head returns the lowest position that the next seal can give. Every stream begins with a seal, and so reaches it.
func (b *batched) Head(ctx context.Context) (change.Position, error) {
	in, err := b.inventory(ctx)
	if err != nil {
		return 0, err
	}
	_, last, err := markRange(ctx, b.host, in.marks)
	if last == 0 {
		return 0, err
	}
	return last + 1, nil
}

func (b *batched) Snapshot(ctx context.Context) (_ connector.Snapshot, position change.Position, err error) {
	in, err := b.inventory(ctx)
	if err != nil {
		return nil, 0, err
	}
	err = b.connected(ctx, func(s Session) (err error) {
		position, err = b.seal(ctx, s, in.marks, slices.Sorted(maps.Values(in.logs)))
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	snapshot, err := b.host.Snapshot(ctx)
	return snapshot, position, err
}

func (b *batched) Backlog(ctx context.Context) (connector.Backlog, error) {
	in, err := b.inventory(ctx)
	if err != nil {
		return Backlog(0), err
	}
	var queries []string
	for _, log := range in.logs {
		queries = append(queries, "count(*) from "+log+b.traits.Committed+" where batch > 0")
	}
	rows, err := queryEach(ctx, b.host, queries)
	var entries int64
	for _, row := range rows {
		entries += number(row[0])
	}
	return Backlog(entries), err
}

// Backlog estimates the size of a log's entries.
func Backlog(entries int64) connector.Backlog {
	const typicalBytes = 56
	return connector.Backlog{Bytes: entries * typicalBytes, Headroom: -1}
}
