package mysql

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
)

// snapshot is transactions that all began between the same two commits.
type snapshot struct {
	*sqldb.Pool[*conn]
	source *source
	// position is 0 if the server does not tell, and then there is only one transaction.
	position change.Position

	mu sync.Mutex
	// moved is set once a new transaction has found that the source has changed since the snapshot.
	moved bool
}

func (s *source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	return s.snapshot(ctx, func(conns []*conn) (view, error) {
		v, err := align(ctx, conns)
		if err != nil && !Refused(err, accessDenied...) || v.position != 0 {
			return v, err
		}
		return view{conns: conns[:1]}, conns[0].exec(ctx, beginSnapshot)
	})
}

// snapshot opens as many connections as a load uses by default, and keeps those that alignViews has given the same view.
func (s *source) snapshot(ctx context.Context, alignViews func([]*conn) (view, error)) (*snapshot, error) {
	first, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	conns := []*conn{first}
	for len(conns) < min(max(runtime.NumCPU(), 4), 8) {
		c := s.connectIfFree(ctx)
		if c == nil {
			break
		}
		conns = append(conns, c)
	}
	for _, c := range conns {
		if err == nil {
			err = c.prepareReading(ctx)
		}
	}
	var v view
	if err == nil {
		v, err = alignViews(conns)
	}
	for _, c := range conns {
		if err != nil || !slices.Contains(v.conns, c) {
			c.close()
		}
	}
	if err != nil {
		return nil, err
	}
	snap := &snapshot{source: s, position: v.position, moved: v.position == 0}
	snap.Pool = sqldb.NewPool(v.conns, (*conn).close, func(ctx context.Context) (*conn, error) { return snap.join(ctx), nil })
	return snap, nil
}

func (c *conn) prepareReading(ctx context.Context) error {
	unlimited := "set max_execution_time = 0"
	if c.version.mariaDB {
		unlimited = "set max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0"
	}
	return c.exec(ctx, unlimited, "set session transaction isolation level repeatable read")
}

// join returns one more connection with the same view. That is possible only until the source's next commit.
func (s *snapshot) join(ctx context.Context) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moved {
		return nil
	}
	c := s.source.connectIfFree(ctx)
	if c == nil {
		return nil
	}
	if c.prepareReading(ctx) == nil {
		if position, err := c.begin(ctx); err == nil && position == s.position {
			return c
		}
	}
	c.close()
	s.moved = ctx.Err() == nil
	return nil
}

func (s *snapshot) use(ctx context.Context, work func(*conn) error) error {
	return s.Unlocking(ctx, func(c *conn) error {
		if err := c.exec(ctx, "savepoint reading"); err != nil {
			return err
		}
		return work(c)
	}, func(c *conn) error { return c.exec(context.WithoutCancel(ctx), "rollback to reading") })
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	return s.use(ctx, func(c *conn) error {
		return c.scan(ctx, table, qualified(table.Ref)+" t where "+partition+" and "+where(table), emit)
	})
}
