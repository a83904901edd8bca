package replicate

import (
	"context"
	"io"
	"sync"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// Connections opens a project's connections, each once for all its users, so that they share its limit.
type Connections struct {
	kinds   connector.Kinds
	sources pool[connector.Source]
	targets pool[connector.Target]
}

// NewConnections returns one that opens connections by kinds.
func NewConnections(kinds connector.Kinds) *Connections { return &Connections{kinds: kinds} }

// Connect opens a connection as a source. Call release in place of Close.
func (c *Connections) Connect(ctx context.Context, p *project.Project, connection string) (source connector.Source, release func(), err error) {
	endpoint, err := p.Endpoint(connection)
	if err != nil {
		return nil, nil, err
	}
	return c.sources.open(ctx, endpoint, c.kinds.Named(endpoint.Type).Open, "has no tables")
}

// ConnectTarget opens a connection as a target. Call release in place of Close.
func (c *Connections) ConnectTarget(ctx context.Context, p *project.Project, connection string) (target connector.Target, release func(), err error) {
	endpoint, err := p.Endpoint(connection)
	if err != nil {
		return nil, nil, err
	}
	return c.targets.open(ctx, endpoint, c.kinds.Named(endpoint.Type).OpenTarget, "can't be a target")
}

type pool[T io.Closer] struct {
	mu     sync.Mutex
	shared map[string]*shared[T]
}

type shared[T io.Closer] struct {
	users int
	// opening is held while the rest is looked at or set.
	opening sync.Mutex
	opened  bool
	value   T
}

func (p *pool[T]) open(ctx context.Context, endpoint project.Endpoint, open func(context.Context, any) (T, error), unfit string) (value T, release func(), err error) {
	if open == nil {
		return value, nil, fault.Invalidf("connection %s is of type %s, which %s", endpoint.Name, endpoint.Type, unfit)
	}
	s, release := p.share(toJSON(endpoint))
	s.opening.Lock()
	if !s.opened {
		s.value, err = open(ctx, endpoint.Keys)
		s.opened = err == nil
	}
	value = s.value
	s.opening.Unlock()
	if err != nil {
		release()
		return value, nil, fault.At("connection "+endpoint.Name, err)
	}
	return value, release, nil
}

func (p *pool[T]) share(key string) (*shared[T], func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shared == nil {
		p.shared = map[string]*shared[T]{}
	}
	if p.shared[key] == nil {
		p.shared[key] = &shared[T]{}
	}
	s := p.shared[key]
	s.users++
	return s, sync.OnceFunc(func() {
		p.mu.Lock()
		s.users--
		last := s.users == 0
		if last {
			delete(p.shared, key)
		}
		p.mu.Unlock()
		if last && s.opened {
			_ = s.value.Close() // Every write has been committed or given up by now.
		}
	})
}
