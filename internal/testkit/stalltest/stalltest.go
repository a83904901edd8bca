// Package stalltest makes connections go silent, and hears what weir says about it.
package stalltest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/internal/fault"
	"weir/internal/stall"
)

// Timeout is short, and yet leaves a busy machine the time for a probe.
const Timeout = 4 * time.Second

// Listener keeps what was said about waits.
type Listener struct {
	t testing.TB

	mu    sync.Mutex
	waits []stall.Wait
	notes []string
}

// Listen returns a context of little patience, and its listener.
func Listen(t testing.TB) (context.Context, *Listener) {
	l := &Listener{t: t}
	return stall.WithListener(stall.WithTimeout(t.Context(), Timeout), l), l
}

// Waiting implements stall.Listener.
func (l *Listener) Waiting(waits []stall.Wait) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waits = waits
}

// Note implements stall.Listener.
func (l *Listener) Note(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, message)
}

// Notes returns the lines of the log that have a text.
func (l *Listener) Notes(text string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.notes), func(note string) bool { return !strings.Contains(note, text) })
}

// Await returns once a wait with a text has lasted for some time.
func (l *Listener) Await(text string, lasted time.Duration) {
	l.t.Helper()
	l.until("a wait for "+text, func() bool {
		return slices.ContainsFunc(l.waits, func(w stall.Wait) bool { return strings.Contains(w.For, text) && time.Since(w.Since) >= lasted })
	})
}

// AwaitOutlasting returns once a wait with a text has lasted longer than a dead connection would.
func (l *Listener) AwaitOutlasting(text string) {
	l.t.Helper()
	l.Await(text, Timeout+Timeout/2)
}

// AwaitNone returns once nothing is waited for.
func (l *Listener) AwaitNone() {
	l.t.Helper()
	l.until("the end of all waits", func() bool { return len(l.waits) == 0 })
}

func (l *Listener) until(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		l.mu.Lock()
		held := holds()
		l.mu.Unlock()
		if held {
			return
		}
		if time.Now().After(deadline) {
			l.t.Fatalf("missed %s; the log has %q", what, l.Notes(""))
		}
	}
}

// ExpectCut fails the test unless err is an outage, and the log says that a connection was given up with a text.
func (l *Listener) ExpectCut(err error, text string) {
	l.t.Helper()
	if fault.KindOf(err) != fault.Transient {
		l.t.Fatalf("got %v, want an outage", err)
	}
	if !slices.ContainsFunc(l.Notes("gave up a connection"), func(note string) bool { return strings.Contains(note, text) }) {
		l.t.Errorf("the error is %v, and the log lacks %q: %q", err, text, l.Notes(""))
	}
}

// Go starts work, and returns what waits for its result.
func Go(work func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return func() error { return <-result }
}

// Outlast takes longer than a dead connection is waited for.
func Outlast(ctx context.Context) error {
	select {
	case <-time.After(Timeout + Timeout/2):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
