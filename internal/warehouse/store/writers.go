package store

import (
	"context"
	"sync"

	"weir/internal/data/ident"
)

// writers gives each table one writer at a time. A writer takes all its tables
// at once, so two can't wait for each other.
type writers struct {
	mu   sync.Mutex
	held map[ident.Name]chan struct{}
}

func (w *writers) acquire(ctx context.Context, names []ident.Name) (release func(), err error) {
	mine := make(chan struct{})
	for {
		other := w.try(names, mine)
		if other == nil {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, name := range names {
			delete(w.held, name.Key())
		}
		close(mine)
	}, nil
}

// pending returns a channel that closes when a table's present writer has ended, or nil if it has none.
func (w *writers) pending(name ident.Name) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held[name.Key()]
}

// try takes the names, or returns a channel that closes when a holder lets go.
func (w *writers) try(names []ident.Name, mine chan struct{}) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		if other, ok := w.held[name.Key()]; ok {
			return other
		}
	}
	if w.held == nil {
		w.held = map[ident.Name]chan struct{}{}
	}
	for _, name := range names {
		w.held[name.Key()] = mine
	}
	return nil
}
