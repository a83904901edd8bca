// Package feed carries notices, log lines and the states of runs to callers.
// A caller who is slow never holds up the work.
package feed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"weir/internal/api"
)

// Run is a run under way, whose state is read only when it is sent.
type Run interface{ Snapshot() api.Run }

// Feed carries the progress of a call to its caller, who may be slow, without ever
// holding up the work. A nil Feed has no caller.
type Feed struct {
	mu      sync.Mutex
	queue   []api.Progress
	touched map[Run]bool
}

const (
	// Interval is how often a caller is sent progress.
	Interval = 100 * time.Millisecond
	// maxQueue bounds what is kept for a caller who has stopped reading. The journal has it all.
	maxQueue = 10_000
)

type feedKey struct{}

// Follow returns a context whose runs and notices reach watch, until done is called.
func Follow(ctx context.Context, watch api.Watch) (_ context.Context, done func()) {
	f := &Feed{touched: map[Run]bool{}}
	last, flushed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(flushed)
		tick := time.NewTicker(Interval)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				f.Flush(watch)
			case <-last:
				f.Flush(watch)
				return
			}
		}
	}()
	return context.WithValue(ctx, feedKey{}, f), func() {
		close(last)
		<-flushed
	}
}

// Of returns the feed of the call in ctx, or nil.
func Of(ctx context.Context) *Feed {
	f, _ := ctx.Value(feedKey{}).(*Feed)
	return f
}

// Notify tells the caller something that belongs to no run.
func Notify(ctx context.Context, format string, args ...any) {
	Of(ctx).Send(api.Progress{Notice: fmt.Sprintf(format, args...)})
}

// Send queues progress for the next Flush.
func (f *Feed) Send(news api.Progress) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) < maxQueue {
		f.queue = append(f.queue, news)
	}
}

// Touch has the next Flush send a run's state.
func (f *Feed) Touch(run Run) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.touched[run] = true
}

// Flush sends all queued progress to watch.
func (f *Feed) Flush(watch api.Watch) {
	f.mu.Lock()
	queue, touched := f.queue, f.touched
	f.queue, f.touched = nil, map[Run]bool{}
	f.mu.Unlock()
	for running := range touched {
		// The end of a run is in a queue, in its place among the lines.
		if run := running.Snapshot(); !run.Ended() {
			queue = append(queue, api.Progress{Run: &run})
		}
	}
	for _, news := range queue {
		if watch(news) != nil {
			return // a caller who has left cancels the call
		}
	}
}
