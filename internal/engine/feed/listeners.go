package feed

import (
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
)

// Listeners are the callers who follow all that happens. The zero value has none.
type Listeners struct {
	mu  sync.RWMutex
	all map[*Listener]bool
}

// Listener is the feed of one of them.
type Listener struct {
	Feed
	// changed are the objects whose status is to be sent, and stale is set if all may have changed. The feed's lock guards both.
	changed map[ident.Name]bool
	stale   bool
}

// Join adds a listener, until leave is called.
func (ls *Listeners) Join() (l *Listener, leave func()) {
	l = &Listener{Feed: Feed{touched: map[Run]bool{}}, changed: map[ident.Name]bool{}, stale: true}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.all == nil {
		ls.all = map[*Listener]bool{}
	}
	ls.all[l] = true
	return l, func() {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.all, l)
	}
}

// Send is Feed.Send for all listeners.
func (ls *Listeners) Send(news api.Progress) { ls.each(func(l *Listener) { l.Send(news) }) }

// Touch is Feed.Touch for all listeners.
func (ls *Listeners) Touch(run Run) { ls.each(func(l *Listener) { l.Touch(run) }) }

// Changed makes all listeners read an object's status again.
func (ls *Listeners) Changed(name ident.Name) {
	ls.each(func(l *Listener) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed[name.Key()] = true
	})
}

// Refresh makes all listeners read everything again.
func (ls *Listeners) Refresh() {
	ls.each(func(l *Listener) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stale = true
	})
}

func (ls *Listeners) each(do func(*Listener)) {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	for l := range ls.all {
		do(l)
	}
}

// TakeChanges returns the objects that have changed since the last call, and whether everything
// has to be read again. That is also so for a listener who has fallen too far behind, whose queue is dropped.
func (l *Listener) TakeChanges() (changed map[ident.Name]bool, stale bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed, stale = l.changed, l.stale
	if len(l.queue) >= maxQueue {
		l.queue, stale = nil, true
	}
	l.changed, l.stale = map[ident.Name]bool{}, false
	return changed, stale
}
