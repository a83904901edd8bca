// Package schedule says when schedules are due, and starts their runs. Each due time starts
// at most one run, each event at least one, and none is forgotten, wherever the process dies.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

const (
	topic = "schedule"
	// maxDelay is how long after its time a run still starts as usual. Later, it was missed.
	maxDelay = time.Minute
	// maxSleep bounds a wait, because timers do not notice a clock that is set or a machine that sleeps.
	maxSleep = 15 * time.Second
)

// Runs is what a Scheduler asks of the engine.
type Runs interface {
	// Deployed returns the definitions in force, or nil.
	Deployed() (*project.Project, error)
	// Start records a run that a schedule triggered, as skipped if the object is
	// running, and does not wait for its end. The note goes into its log. Another goroutine
	// then calls ended, with whole set unless the run did not take place or the server's stop cut it short.
	Start(p *project.Project, object project.Runnable, note string, ended func(whole bool)) error
	// Running reports whether an object has a run that Start would not wait for.
	Running(ident.Name) bool
	// Marks returns those of the events of an object's schedule.
	Marks(*project.Project, project.Runnable) (Marks, error)
	// Skip records a run that a schedule triggered as skipped.
	Skip(p *project.Project, object project.Runnable, reason string) error
	// Warn reports an error that belongs to no run.
	Warn(error)
}

// state is what the journal keeps of a schedule.
type state struct {
	Paused bool `json:"paused,omitempty"`
	// Done is the time up to which all that was due has been dealt with.
	Done time.Time `json:"done"`
	// Of is the schedule that Done belongs to. A changed schedule does not catch up.
	Of string `json:"of"`
}

// Scheduler keeps the schedules of one data folder. It is safe for concurrent use.
type Scheduler struct {
	journal *journal.Journal
	wake    chan struct{}
	watches watches

	mu sync.Mutex
	// loaded is the project that entries are of.
	loaded  *project.Project
	entries []*entry
}

type entry struct {
	project *project.Project
	object  project.Runnable
	timing  project.Timing
	state
	due time.Time
}

// New returns a scheduler that has no schedules yet.
func New(j *journal.Journal) *Scheduler {
	return &Scheduler{journal: j, wake: make(chan struct{}, 1), watches: watches{journal: j, byObject: map[ident.Name]*watch{}}}
}

// Paused reports whether an object's schedule is paused.
func (s *Scheduler) Paused(name ident.Name) (bool, error) {
	var stored state
	_, err := s.journal.Get(topic, name, &stored)
	return stored.Paused, err
}

// SetPaused pauses or resumes an object's schedule. The times that fell due during a pause are not caught up, but its events are.
func (s *Scheduler) SetPaused(name ident.Name, paused bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var stored state
	if _, err := s.journal.Get(topic, name, &stored); err != nil || stored.Paused == paused {
		return err
	}
	stored.Paused, stored.Done = paused, later(stored.Done, now())
	if err := s.journal.Put(topic, name, stored); err != nil {
		return err
	}
	for _, e := range s.entries {
		if e.object.Head().Name.Is(name) {
			e.state, e.due = stored, Next(e.timing, stored.Done)
		}
	}
	s.Changed()
	return nil
}

// reload takes the schedules of what is deployed, if that has changed. After an error it does so again next time.
func (s *Scheduler) reload(runs Runs) error {
	p, err := runs.Deployed()
	if err != nil || p == s.loaded {
		return err
	}
	s.entries = nil
	for _, object := range Scheduled(p) {
		e, failure := s.load(p, object)
		if err = cmp.Or(err, failure); failure == nil {
			s.entries = append(s.entries, e)
		}
	}
	if err == nil {
		s.loaded = p
	}
	return err
}

// Scheduled returns the objects that have a schedule. A nil project has none.
func Scheduled(p *project.Project) []project.Runnable {
	if p == nil {
		return nil
	}
	var scheduled []project.Runnable
	for _, object := range p.Objects() {
		if runnable, ok := project.AsRunnable(object); ok && runnable.RunPolicy().Schedule != nil {
			scheduled = append(scheduled, runnable)
		}
	}
	return scheduled
}

func (s *Scheduler) load(p *project.Project, object project.Runnable) (*entry, error) {
	name, declared := object.Head().Name, object.RunPolicy().Schedule
	timing, err := p.Timing(declared)
	if err != nil {
		return nil, err
	}
	e := &entry{project: p, object: object, timing: timing}
	if _, err := s.journal.Get(topic, name, &e.state); err != nil {
		return nil, err
	}
	if of := fmt.Sprint(declared.Cron, "|", declared.Every, "|", timing.Zone, "|", declared.Start); e.Of != of {
		e.Of, e.Done = of, later(e.Done, now())
		if err := s.journal.Put(topic, name, e.state); err != nil {
			return nil, err
		}
	}
	// A run is recorded before Done is, and the process may have died in between.
	started, err := s.journal.LastScheduled(name, e.Done)
	e.Done = later(e.Done, started)
	e.due = Next(timing, e.Done)
	return e, err
}

// Changed makes Run look at what is deployed at once.
func (s *Scheduler) Changed() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run starts what is due until ctx ends.
func (s *Scheduler) Run(ctx context.Context, runs Runs) {
	up := now()
	for ctx.Err() == nil {
		select {
		case <-time.After(s.startDue(runs, up)):
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// startDue returns how long to sleep. up is when Run began.
func (s *Scheduler) startDue(runs Runs, up time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reload(runs); err != nil {
		runs.Warn(err)
	}
	wake := now().Add(maxSleep)
	for _, e := range s.entries {
		if e.object.RunPolicy().Schedule.HasEvents() && !e.Paused {
			wake = now().Add(min(lookEvery, time.Until(wake)))
			if err := s.startOnEvents(runs, e); err != nil {
				runs.Warn(err)
			}
		}
		if e.Paused || e.due.IsZero() {
			continue
		}
		if at := now(); !e.due.After(at) {
			if err := s.trigger(runs, e, later(up, at.Add(-maxDelay)), at); err != nil {
				// It stays due, and is tried again at the next waking.
				runs.Warn(err)
				continue
			}
			e.Done, e.due = at, Next(e.timing, at)
			if err := s.journal.Put(topic, e.object.Head().Name, e.state); err != nil {
				runs.Warn(err)
			}
		}
		if !e.due.IsZero() && e.due.Before(wake) {
			wake = e.due
		}
	}
	return time.Until(wake)
}

// trigger deals, in one run, with all that is due at a time. What was due before since was missed.
func (s *Scheduler) trigger(runs Runs, e *entry, since, at time.Time) error {
	due := e.due.Format(time.RFC3339)
	punctual := Next(e.timing, later(e.Done, since.Add(-time.Nanosecond)))
	switch {
	case !punctual.IsZero() && !punctual.After(at):
		return s.start(runs, e, "scheduled for "+punctual.Format(time.RFC3339))
	case e.object.RunPolicy().Schedule.CatchUp == project.CatchUpNone:
		return runs.Skip(e.project, e.object, "what was due since "+due+" was missed, and catch_up is none")
	}
	return s.start(runs, e, "catching up on what was missed since "+due)
}

// now is the time on the wall clock alone, which is what schedules go by.
func now() time.Time { return time.Now().Round(0) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
