package mysql

import (
	"context"
	"runtime"
	"sync"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
)

// snapshot is transactions that all began between the same two commits.
type snapshot struct {
	source *source
	// position is 0 if the server does not tell, and then there is only one transaction.
	position change.Position
	idle     chan *conn
	// lost is closed when the last connection has failed.
	lost chan struct{}

	mu    sync.Mutex
	conns map[*conn]bool
	// moved is set once a further transaction has found the source changed.
	moved bool
}

const mostReaders = 256

func (s *source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	return s.snapshot(ctx, func(conns []*conn) (view, error) {
		v, err := align(ctx, conns)
		if err != nil && !Refused(err, denied...) || v.position != 0 {
			return v, err
		}
		return view{conns: conns[:1]}, conns[0].exec(ctx, beginSnapshot)
	})
}

// snapshot opens as many connections as a load uses by default, and keeps those that fix gives one view.
func (s *source) snapshot(ctx context.Context, fix func([]*conn) (view, error)) (*snapshot, error) {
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
		v, err = fix(conns)
	}
	snap := &snapshot{source: s, position: v.position, idle: make(chan *conn, mostReaders), lost: make(chan struct{}), conns: map[*conn]bool{}, moved: v.position == 0}
	for _, c := range v.conns {
		snap.conns[c] = err == nil
	}
	for _, c := range conns {
		if snap.conns[c] {
			snap.idle <- c
		} else {
			c.close()
		}
	}
	if err != nil {
		return nil, err
	}
	return snap, nil
}

func (c *conn) prepareReading(ctx context.Context) error {
	unlimited := "set max_execution_time = 0"
	if c.version.mariaDB {
		unlimited = "set max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0"
	}
	return c.exec(ctx, unlimited, "set session transaction isolation level repeatable read")
}

func (s *snapshot) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		c.close()
	}
	clear(s.conns)
	return nil
}

var errSnapshotLost = fault.Transientf("the load's view of the source ended with a connection that failed").Fix("run again to go on from where it was")

func (s *snapshot) take(ctx context.Context) (*conn, error) {
	select {
	case c := <-s.idle:
		return c, nil
	default:
	}
	if c := s.join(ctx); c != nil {
		return c, nil
	}
	select {
	case c := <-s.idle:
		return c, nil
	case <-s.lost:
		return nil, errSnapshotLost
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// join returns one more connection with the same view, which is to be had until the source's next commit.
func (s *snapshot) join(ctx context.Context) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moved || len(s.conns) == mostReaders {
		return nil
	}
	c := s.source.connectIfFree(ctx)
	if c == nil {
		return nil
	}
	if c.prepareReading(ctx) == nil {
		if position, err := c.begin(ctx); err == nil && position == s.position {
			s.conns[c] = true
			return c
		}
	}
	c.close()
	s.moved = ctx.Err() == nil
	return nil
}

// use lends a connection. It lets go of its locks afterwards: DDL that waits
// for an idle reader would block the other readers for ever.
func (s *snapshot) use(ctx context.Context, work func(*conn) error) error {
	c, err := s.take(ctx)
	if err != nil {
		return err
	}
	if err = c.exec(ctx, "savepoint reading"); err == nil {
		err = work(c)
	}
	if c.exec(context.WithoutCancel(ctx), "rollback to reading") == nil {
		s.idle <- c
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns[c] {
		c.close()
		if delete(s.conns, c); len(s.conns) == 0 {
			s.moved = true
			close(s.lost)
		}
	}
	return err
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	return s.use(ctx, func(c *conn) error {
		return c.scan(ctx, table, qualified(table.Ref)+" t where "+partition+" and "+where(table), emit)
	})
}
