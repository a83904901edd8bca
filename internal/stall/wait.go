// Package stall keeps weir from hanging silently. A long wait is reported to the context's listener, and a dead connection
// is closed. A connection whose server is working, or is blocked by another session, is left to wait.
package stall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Wait is something that work has been waiting for.
type Wait struct {
	// For is in words that follow "waiting for".
	For   string
	Since time.Time
}

// Listener hears of the waits of some work, one call at a time.
type Listener interface {
	// Waiting gives all the current waits, the oldest first.
	Waiting([]Wait)
	// Note gives a line for the log.
	Note(message string)
}

// noteAgainAfter keeps a wait that comes and goes from filling the log.
const noteAgainAfter = 10 * time.Minute

// waitList holds the current waits of one listener. A nil list accepts waits and reports them to nobody.
type waitList struct {
	listener Listener
	over     <-chan struct{}
	// resumeWithin is how soon a wait has to come back to count as the same, as when its statement is tried again.
	resumeWithin time.Duration

	mu    sync.Mutex
	waits map[any]Wait
	// seen has the current and the recent waits, by what they are for.
	seen map[string]span
}

// span is when a wait first began, and when it last began or ended.
type span struct{ since, last time.Time }

type waitListKey struct{}

// WithListener returns a context whose waits reach the listener, until it ends.
func WithListener(ctx context.Context, listener Listener) context.Context {
	b := &waitList{listener: listener, over: ctx.Done(), resumeWithin: timeoutOf(ctx) / 6, waits: map[any]Wait{}, seen: map[string]span{}}
	return context.WithValue(ctx, waitListKey{}, b)
}

func waitListOf(ctx context.Context) *waitList {
	b, _ := ctx.Value(waitListKey{}).(*waitList)
	return b
}

// Announce reports a wait, in words that follow "waiting for", unless it ends within a few seconds.
func Announce(ctx context.Context, what string) (end func()) {
	b := waitListOf(ctx)
	if b == nil {
		return func() {}
	}
	wait, posted := &Wait{what, time.Now()}, make(chan struct{})
	timer := time.AfterFunc(timeoutOf(ctx)/10, func() {
		b.set(wait, *wait)
		close(posted)
	})
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			<-posted
			b.set(wait, Wait{})
		}
	})
}

// set sets what an owner waits for. The zero Wait is nothing.
func (b *waitList) set(owner any, wait Wait) {
	b.ifListening(func() {
		earlier := b.waits[owner]
		if earlier == wait {
			return
		}
		maps.DeleteFunc(b.seen, func(what string, s span) bool { return time.Since(s.last) > noteAgainAfter && !b.has(what) })
		delete(b.waits, owner)
		if earlier.For != "" {
			b.seen[earlier.For] = span{b.seen[earlier.For].since, time.Now()}
		}
		if wait.For != "" {
			b.begin(owner, wait)
		}
		b.listener.Waiting(b.distinct())
	})
}

func (b *waitList) begin(owner any, wait Wait) {
	before, known := b.seen[wait.For]
	if !known {
		b.listener.Note("waiting for " + wait.For)
	}
	since := wait.Since
	resumed := known && (b.has(wait.For) || since.Sub(before.last) <= b.resumeWithin)
	if resumed && before.since.Before(since) {
		since = before.since
	}
	b.waits[owner], b.seen[wait.For] = wait, span{since, time.Now()}
}

func (b *waitList) note(message string) { b.ifListening(func() { b.listener.Note(message) }) }

func (b *waitList) ifListening(use func()) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.over:
	default:
		use()
	}
}

func (b *waitList) has(what string) bool {
	return slices.ContainsFunc(b.distinct(), func(w Wait) bool { return w.For == what })
}

// distinct lists once what several connections wait for.
func (b *waitList) distinct() (waits []Wait) {
	for _, wait := range b.waits {
		waits = append(waits, Wait{wait.For, b.seen[wait.For].since})
	}
	slices.SortFunc(waits, func(x, y Wait) int { return cmp.Or(x.Since.Compare(y.Since), cmp.Compare(x.For, y.For)) })
	return slices.Compact(waits)
}
