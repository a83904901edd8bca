package schedule

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

const (
	eventsTopic = "events"
	// lookEvery is how often a server looks for events.
	lookEvery = 250 * time.Millisecond
	// A run starts once no further event has come for quiet, or else when the first has waited for longestWait.
	quiet       = time.Second
	longestWait = 5 * time.Second
)

// Marks says how far the tables and the objects have come that a schedule watches.
type Marks struct {
	Changes marks `json:"changes,omitempty"`
	Runs    marks `json:"runs,omitempty"`
}

// marks has for each name a number that each of its events changes, or 0 before the first.
type marks = map[string]int64

func (m Marks) equal(other Marks) bool {
	return maps.Equal(m.Changes, other.Changes) && maps.Equal(m.Runs, other.Runs)
}

// news says in words what has happened since earlier marks.
func (m Marks) news(earlier Marks) (news []string) {
	add := func(now, before marks, what string) {
		for _, name := range slices.Sorted(maps.Keys(now)) {
			if now[name] != before[name] && now[name] != 0 {
				news = append(news, name+what)
			}
		}
	}
	add(m.Changes, earlier.Changes, " has changed")
	add(m.Runs, earlier.Runs, " has completed")
	return news
}

// carryOver returns the marks that were seen, for the names that are watched now. A new name counts from now. If
// another has gone for it, that may be a rename with an event pending, and so it takes that one's mark.
func carryOver(seen, now marks) marks {
	kept := maps.Clone(now)
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(seen)), func(name string) bool { _, stays := now[name]; return stays })
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if mark, watched := seen[name]; watched {
			kept[name] = mark
		} else if len(gone) > 0 {
			kept[name], gone = seen[gone[0]], gone[1:]
		}
	}
	return kept
}

// watches is what a server knows of the schedules' events. Nothing waits for a run or a deploy under its mutex.
type watches struct {
	journal *journal.Journal

	mu sync.Mutex
	// byObject is by the keys of objects' names.
	byObject map[ident.Name]*watch
}

type watch struct {
	// seen are the marks from before the last run that has ended. The journal keeps them, so events outlast a crash, also one during their run.
	seen Marks
	// latest are those of the last look, which have been as they are since movedAt, and other than seen since firstAt.
	latest           Marks
	firstAt, movedAt time.Time
	// running counts the runs that the schedule has started, and that are under way.
	running int
}

// Watch has the schedules of some definitions count events from now on, unless they do already. It follows each deploy.
func (s *Scheduler) Watch(runs Runs, p *project.Project) error {
	defer s.Changed()
	ws := &s.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	watched := map[ident.Name]bool{}
	for _, object := range Scheduled(p) {
		w, err := ws.look(runs, p, object)
		if err != nil {
			return err
		}
		watched[object.Head().Name.Key()] = w != nil
	}
	maps.DeleteFunc(ws.byObject, func(name ident.Name, _ *watch) bool { return !watched[name] })
	return nil
}

// look returns a schedule's watch with its latest marks, or nil if it has no events.
func (ws *watches) look(runs Runs, p *project.Project, object project.Runnable) (*watch, error) {
	name := object.Head().Name
	if !object.RunPolicy().Schedule.HasEvents() {
		return nil, nil
	}
	latest, err := runs.Marks(p, object)
	if err != nil {
		return nil, err
	}
	w := ws.byObject[name.Key()]
	if w == nil {
		w = &watch{}
		if _, err := ws.journal.Get(eventsTopic, name, &w.seen); err != nil {
			return nil, err
		}
		ws.byObject[name.Key()] = w
	}
	if !latest.equal(w.latest) {
		w.latest, w.movedAt = latest, time.Now()
	}
	return w, ws.see(name, w, Marks{carryOver(w.seen.Changes, latest.Changes), carryOver(w.seen.Runs, latest.Runs)})
}

func (ws *watches) see(name ident.Name, w *watch, seen Marks) error {
	if seen.equal(w.seen) {
		return nil
	}
	w.seen = seen
	return ws.journal.Put(eventsTopic, name, seen)
}

// due returns a schedule's events once they have calmed down, unless a run is under way.
func (ws *watches) due(runs Runs, e *entry) (news []string, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if p, err := runs.Deployed(); p != e.project {
		return nil, err // A deploy has come in between.
	}
	w, err := ws.look(runs, e.project, e.object)
	if at := now(); err != nil || at.Before(e.timing.Start) || !e.timing.End.IsZero() && at.After(e.timing.End) {
		return nil, err
	}
	news = w.latest.news(w.seen)
	if len(news) == 0 || w.running > 0 {
		w.firstAt = time.Time{}
		return nil, nil
	}
	if w.firstAt.IsZero() {
		w.firstAt = time.Now()
	}
	if time.Since(w.movedAt) < quiet && time.Since(w.firstAt) < longestWait || runs.Running(e.object.Head().Name) {
		return nil, nil
	}
	return news, nil
}

// begin notes a run that deals with all events so far, and returns what to call at its end.
func (ws *watches) begin(runs Runs, name ident.Name) (ended func(whole bool)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byObject[name.Key()]
	if w == nil {
		return func(bool) {}
	}
	w.running++
	before := w.latest
	return func(whole bool) {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		w.running--
		if whole && ws.byObject[name.Key()] == w {
			if err := ws.see(name, w, before); err != nil {
				runs.Warn(err)
			}
		}
	}
}

func (s *Scheduler) startOnEvents(runs Runs, e *entry) error {
	news, err := s.watches.due(runs, e)
	if len(news) == 0 {
		return err
	}
	return s.start(runs, e, "started because "+strings.Join(news, ", and "))
}

func (s *Scheduler) start(runs Runs, e *entry, note string) error {
	return runs.Start(e.project, e.object, note, s.watches.begin(runs, e.object.Head().Name))
}
