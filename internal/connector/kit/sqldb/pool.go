package sqldb

import (
	"context"
	"sync"

	"weir/internal/fault"
)

// ErrSnapshotLost ends the readers of a snapshot that has no connection left.
var ErrSnapshotLost = fault.Transientf("the load lost its snapshot of the source when a connection failed").Fix("run again to resume the load")

const mostPooled = 1024

// Pool lends the connections of one snapshot, each to one reader at a time.
type Pool[C comparable] struct {
	end  func(C)
	join func(context.Context) (C, error)
	idle chan C
	// lost is closed when the last connection has been dropped.
	lost chan struct{}
	lose func()

	mu  sync.Mutex
	all map[C]bool
}

// NewPool takes ownership of connections, and closes each with end. If none is idle, the pool calls join, unless
// that is nil, for another connection with the same view. join returns nil if it can't get one.
func NewPool[C comparable](conns []C, end func(C), join func(context.Context) (C, error)) *Pool[C] {
	p := &Pool[C]{end: end, join: join, idle: make(chan C, mostPooled), lost: make(chan struct{}), all: map[C]bool{}}
	p.lose = sync.OnceFunc(func() { close(p.lost) })
	for _, c := range conns {
		p.all[c] = true
		p.idle <- c
	}
	return p
}

// With lends a connection, and takes it back even if work fails.
func (p *Pool[C]) With(ctx context.Context, work func(C) error) error {
	c, err := p.take(ctx)
	if err != nil {
		return err
	}
	defer p.give(c)
	return work(c)
}

// Unlocking lends a connection, and releases its locks afterwards: DDL that waits for an idle reader would
// block the other readers forever. A connection that fails to release them is dropped.
func (p *Pool[C]) Unlocking(ctx context.Context, work, unlock func(C) error) error {
	c, err := p.take(ctx)
	if err != nil {
		return err
	}
	if err = work(c); unlock(c) == nil {
		p.give(c)
	} else {
		p.drop(c)
	}
	return err
}

func (p *Pool[C]) take(ctx context.Context) (none C, _ error) {
	select {
	case c := <-p.idle:
		return c, nil
	default:
	}
	if p.join != nil {
		if c, err := p.join(ctx); err != nil {
			return none, err
		} else if c != none {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.all[c] = true
			return c, nil
		}
	}
	select {
	case c := <-p.idle:
		return c, nil
	case <-p.lost:
		return none, ErrSnapshotLost
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (p *Pool[C]) give(c C) {
	select {
	case p.idle <- c:
	default:
		p.drop(c)
	}
}

func (p *Pool[C]) drop(c C) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all[c] {
		p.end(c)
		delete(p.all, c)
		if len(p.all) == 0 {
			p.lose()
		}
	}
}

// Close ends all connections.
func (p *Pool[C]) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.all {
		p.end(c)
	}
	clear(p.all)
	return nil
}
