package monitor

import (
	"context"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
	"weir/internal/project"
)

const (
	// eventsEvery is how often a listener is sent the state of a run that is under way.
	eventsEvery = 250 * time.Millisecond
	// keepAliveEvery keeps proxies from closing a stream on which nothing happens.
	keepAliveEvery = 15 * time.Second
)

// ObjectChanged implements access.Host.
func (m *Monitor) ObjectChanged(name ident.Name) {
	m.listeners.Changed(name)
}

// Events implements api.Monitor.
func (m *Monitor) Events(ctx context.Context, _ api.Reading, emit func(api.Event) error) (struct{}, error) {
	l, leave := m.listeners.Join()
	defer leave()
	tick, alive := time.NewTicker(eventsEvery), time.NewTicker(keepAliveEvery)
	defer tick.Stop()
	defer alive.Stop()
	err := m.sendEvents(ctx, l, emit)
	for err == nil {
		select {
		case <-tick.C:
			err = m.sendEvents(ctx, l, emit)
		case <-alive.C:
			err = emit(api.Event{})
		case <-api.Drain(ctx):
			return struct{}{}, m.sendEvents(ctx, l, emit)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return struct{}{}, err
}

// sendEvents sends what has happened since the last time. A listener that has fallen too far behind is told to refresh instead.
func (m *Monitor) sendEvents(ctx context.Context, l *feed.Listener, emit func(api.Event) error) (err error) {
	changed, stale := l.TakeChanges()
	if stale {
		if err := emit(api.Event{Refresh: true}); err != nil {
			return err
		}
	}
	l.Flush(func(news api.Progress) error {
		if news.Run != nil {
			changed[news.Run.Object().Key()] = true
		}
		err = emit(api.Event{Run: news.Run, Line: news.Line})
		return err
	})
	if err != nil || len(changed) == 0 {
		return err
	}
	statuses, err := m.briefStatuses(ctx, changed)
	for i := 0; i < len(statuses) && err == nil; i++ {
		err = emit(api.Event{Status: &statuses[i]})
	}
	return err
}

func (m *Monitor) briefStatuses(ctx context.Context, names map[ident.Name]bool) ([]api.ObjectStatus, error) {
	p, err := m.workspace.Deployed()
	if p == nil {
		return nil, err
	}
	var subjects []workspace.Subject
	for name := range names {
		if object, ok := project.AsRunnable(p.Object(name)); ok {
			subjects = append(subjects, workspace.Subject{Project: p, Object: object})
		}
	}
	return m.statuses(api.WithBrief(ctx), subjects, p)
}
