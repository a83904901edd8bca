package schedule

import (
	"maps"
	"slices"
	"strings"
	"time"

	"weir/internal/data/ident"
	"weir/internal/project"
)

const (
	eventsTopic = "events"
	// lookEvery is how often a server looks for events.
	lookEvery = 250 * time.Millisecond
	// A run starts once no further event has come for quiet, or else when the first has waited for longestWait.
	quiet       = time.Second
	longestWait = 5 * time.Second
)

// Marks says how far each thing has come that a schedule watches, by a number that each event changes, or 0.
// Its keys say in words what another number means, as in "main.orders has changed".
type Marks map[string]int64

// news returns the keys under which m differs from earlier marks.
func (m Marks) news(earlier Marks) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(key string) bool { return m[key] == earlier[key] || m[key] == 0 })
}

// watch is what a server knows of one schedule's events.
type watch struct {
	// seen are the marks from before the last run that has ended. The journal keeps them, so events outlast a crash, also one during their run.
	seen Marks
	// latest are those of the last look, which have been as they are since movedAt, and other than seen since firstAt.
	latest           Marks
	firstAt, movedAt time.Time
}

// Watch has the schedules of some definitions count events from now on, unless they do already. It follows each deploy.
func (s *Scheduler) Watch(runs Runs, p *project.Project) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range Scheduled(p) {
		if _, err := s.watchOf(runs, p, object); err != nil {
			return err
		}
	}
	s.Changed()
	return nil
}

// watchOf returns a schedule's watch with its latest marks, or nil if it has no events.
func (s *Scheduler) watchOf(runs Runs, p *project.Project, object project.Runnable) (*watch, error) {
	name := object.Head().Name
	if !object.RunPolicy().Schedule.HasEvents() {
		return nil, nil
	}
	marks, err := runs.Marks(p, object)
	if err != nil {
		return nil, err
	}
	w := s.watches[name.Key()]
	if w == nil {
		w = &watch{}
		if _, err := s.journal.Get(eventsTopic, name, &w.seen); err != nil {
			return nil, err
		}
		s.watches[name.Key()] = w
	}
	if !maps.Equal(marks, w.latest) {
		w.latest, w.movedAt = marks, time.Now()
	}
	// What it has not watched before counts from now.
	seen := maps.Clone(marks)
	for key := range seen {
		if mark, watched := w.seen[key]; watched {
			seen[key] = mark
		}
	}
	return w, s.see(name, w, seen)
}

func (s *Scheduler) see(name ident.Name, w *watch, marks Marks) error {
	if maps.Equal(marks, w.seen) {
		return nil
	}
	w.seen = marks
	return s.journal.Put(eventsTopic, name, marks)
}

// startOnEvents starts a run if there have been events, and they have calmed down.
func (s *Scheduler) startOnEvents(runs Runs, e *entry) error {
	at := now()
	w, err := s.watchOf(runs, e.project, e.object)
	if err != nil || at.Before(e.timing.Start) || !e.timing.End.IsZero() && at.After(e.timing.End) {
		return err
	}
	name, news := e.object.Head().Name, w.latest.news(w.seen)
	if len(news) == 0 || s.running[name.Key()] > 0 {
		w.firstAt = time.Time{}
		return nil
	}
	if w.firstAt.IsZero() {
		w.firstAt = time.Now()
	}
	if time.Since(w.movedAt) < quiet && time.Since(w.firstAt) < longestWait || runs.Running(name) {
		return nil
	}
	return s.start(runs, e, "started because "+strings.Join(news, ", and "))
}

// start starts a run, which deals with all events so far.
func (s *Scheduler) start(runs Runs, e *entry, note string) error {
	name := e.object.Head().Name
	w, err := s.watchOf(runs, e.project, e.object)
	if err != nil {
		return err
	}
	var marks Marks
	if w != nil {
		marks = w.latest
	}
	s.running[name.Key()]++
	return runs.Start(e.project, e.object, note, func(whole bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running[name.Key()]--
		if w != nil && whole {
			if err := s.see(name, w, marks); err != nil {
				runs.Warn(err)
			}
		}
	})
}
