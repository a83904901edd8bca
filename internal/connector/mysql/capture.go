package mysql

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/stall"
)

// binlog is a capture that leaves nothing in the source: the server logs all
// tables anyway, and keeps its log for as long as it is set to.
type binlog struct {
	*source
	// synced is set if Check found that the server writes each commit to disk.
	synced atomic.Bool

	mu sync.Mutex
	// server and cascades are as Check found them. cascades has an entry for each table that was checked.
	server   string
	cascades map[connector.Ref][]cascade
}

func (s *source) Capture(config connector.CaptureConfig) connector.Capture {
	if config.Method == connector.Trigger {
		return s.captureByTriggers(config)
	}
	return &binlog{source: s, cascades: map[connector.Ref][]cascade{}}
}

func (b *binlog) Start(context.Context, []connector.Table, []connector.Ref) error { return nil }

func (b *binlog) Remove(context.Context) error { return nil }

func (b *binlog) Backlog(context.Context) (connector.Backlog, error) {
	return connector.Backlog{Headroom: -1}, nil
}

func (b *binlog) Head(ctx context.Context) (head change.Position, err error) {
	err = b.borrow(ctx, func(c *conn) error {
		status, err := c.logStatus(ctx)
		head = status.head
		return err
	})
	if Refused(err, accessDenied...) {
		return 0, b.binlogDenied(ctx)
	}
	return head, err
}

func (b *binlog) Snapshot(ctx context.Context) (connector.Snapshot, connector.Checkpoint, error) {
	snapshot, err := b.snapshot(ctx, func(conns []*conn) (view, error) {
		for _, c := range conns {
			if err := b.sameServer(ctx, c); err != nil {
				return view{}, err
			}
		}
		return b.alignViews(ctx, conns)
	})
	if err != nil {
		return nil, connector.Checkpoint{}, err
	}
	proof, err := b.prove(ctx, snapshot.position)
	if err != nil {
		snapshot.Close()
		return nil, connector.Checkpoint{}, err
	}
	return snapshot, connector.Checkpoint{Position: snapshot.position, Proof: proof}, nil
}

// alignViews retries until it has a view whose position is known.
func (b *binlog) alignViews(ctx context.Context, conns []*conn) (view, error) {
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		v, err := align(ctx, conns)
		if err == nil && v.position == 0 && b.version.mariaDB {
			return v, errOtherServer
		}
		if err == nil && v.position == 0 {
			v, err = b.alignLocked(ctx, conns, b.checked())
		}
		if err != nil || v.position != 0 {
			return v, err
		}
		if pause == time.Second {
			defer stall.Announce(ctx, "a pause between the source's commits, or for the end of its open transactions")()
		}
		if err := connector.Sleep(ctx, pause); err != nil {
			return v, err
		}
	}
}

func (b *binlog) checked() []connector.Ref {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.cascades))
}
