package engine

import (
	"context"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/ident"
	"weir/internal/project"
)

const (
	// eventsEvery is how often a listener hears of a run that is under way.
	eventsEvery = 250 * time.Millisecond
	// aliveEvery keeps proxies from closing a stream on which nothing happens.
	aliveEvery = 15 * time.Second
)

// listeners are the calls of Events under way.
type listeners struct {
	mu  sync.RWMutex
	all map[*listener]bool
}

// listener gathers news as a feed does, so it too never holds up the work.
type listener struct {
	feed
	// changed are the objects whose status is to be sent, and stale is set if any may have changed. The feed's lock guards both.
	changed map[ident.Name]bool
	stale   bool
}

func (ls *listeners) each(tell func(*listener)) {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	for l := range ls.all {
		tell(l)
	}
}

func (ls *listeners) join() (l *listener, leave func()) {
	l = &listener{feed: feed{touched: map[*job]bool{}}, changed: map[ident.Name]bool{}, stale: true}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all == nil {
		ls.all = map[*listener]bool{}
	}
	ls.all[l] = true
	return l, func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.all, l)
	}
}

// refresh has all listeners read everything again.
func (ls *listeners) refresh() {
	ls.each(func(l *listener) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stale = true
	})
}

// Touched implements access.Host.
func (e *Engine) Touched(name ident.Name) {
	e.listeners.each(func(l *listener) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed[name.Key()] = true
	})
}

// Events implements api.Monitor.
func (e *Engine) Events(ctx context.Context, _ api.Reading, emit func(api.Event) error) (struct{}, error) {
	l, leave := e.listeners.join()
	defer leave()
	tick, alive := time.NewTicker(eventsEvery), time.NewTicker(aliveEvery)
	defer tick.Stop()
	defer alive.Stop()
	err := e.tell(ctx, l, emit)
	for err == nil {
		select {
		case <-tick.C:
			err = e.tell(ctx, l, emit)
		case <-alive.C:
			err = emit(api.Event{})
		case <-api.Drain(ctx):
			return struct{}{}, e.tell(ctx, l, emit)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return struct{}{}, err
}

// tell sends what has happened since the last time. One who has fallen too far behind is told to refresh instead.
func (e *Engine) tell(ctx context.Context, l *listener, emit func(api.Event) error) (err error) {
	l.mu.Lock()
	changed, stale := l.changed, l.stale || len(l.queue) >= maxQueue
	if len(l.queue) >= maxQueue {
		l.queue = nil
	}
	l.changed, l.stale = map[ident.Name]bool{}, false
	l.mu.Unlock()
	if stale {
		if err := emit(api.Event{Refresh: true}); err != nil {
			return err
		}
	}
	l.flush(func(news api.Progress) error {
		if news.Run != nil {
			changed[news.Run.Object().Key()] = true
		}
		err = emit(api.Event{Run: news.Run, Line: news.Line})
		return err
	})
	if err != nil || len(changed) == 0 {
		return err
	}
	statuses, err := e.briefStatuses(ctx, changed)
	for i := 0; i < len(statuses) && err == nil; i++ {
		err = emit(api.Event{Status: &statuses[i]})
	}
	return err
}

func (e *Engine) briefStatuses(ctx context.Context, names map[ident.Name]bool) ([]api.ObjectStatus, error) {
	p, err := e.deployed()
	if p == nil {
		return nil, err
	}
	var subjects []subject
	for name := range names {
		if object, ok := project.AsRunnable(p.Object(name)); ok {
			subjects = append(subjects, subject{p, object})
		}
	}
	return e.statuses(api.WithBrief(ctx), subjects, p)
}
