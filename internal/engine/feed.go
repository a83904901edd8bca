package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"weir/internal/api"
)

// feed carries the news of a call to its caller, who may be slow, without ever
// holding up the work. A nil feed has no caller.
type feed struct {
	mu      sync.Mutex
	queue   []api.Progress
	touched map[*job]bool
}

const (
	feedEvery = 100 * time.Millisecond
	// maxQueue bounds what is kept for a caller who has stopped reading. The journal has it all.
	maxQueue = 10_000
)

type feedKey struct{}

// follow returns a context whose runs and notices reach watch, until done is called.
func follow(ctx context.Context, watch api.Watch) (_ context.Context, done func()) {
	f := &feed{touched: map[*job]bool{}}
	last, flushed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(flushed)
		tick := time.NewTicker(feedEvery)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				f.flush(watch)
			case <-last:
				f.flush(watch)
				return
			}
		}
	}()
	return context.WithValue(ctx, feedKey{}, f), func() {
		close(last)
		<-flushed
	}
}

func feedOf(ctx context.Context) *feed {
	f, _ := ctx.Value(feedKey{}).(*feed)
	return f
}

// notify tells the caller something that belongs to no run.
func notify(ctx context.Context, format string, args ...any) {
	feedOf(ctx).send(api.Progress{Notice: fmt.Sprintf(format, args...)})
}

func (f *feed) send(news api.Progress) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) < maxQueue {
		f.queue = append(f.queue, news)
	}
}

// touch has the next flush send a run's state.
func (f *feed) touch(j *job) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.touched[j] = true
}

func (f *feed) flush(watch api.Watch) {
	f.mu.Lock()
	queue, touched := f.queue, f.touched
	f.queue, f.touched = nil, map[*job]bool{}
	f.mu.Unlock()
	for j := range touched {
		// The end of a run is in a queue, in its place among the lines.
		if run := j.snapshot(); !run.Ended() {
			queue = append(queue, api.Progress{Run: &run})
		}
	}
	for _, news := range queue {
		if watch(news) != nil {
			return // a caller who has left cancels the call
		}
	}
}
