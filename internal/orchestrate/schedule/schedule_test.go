package schedule_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/orchestrate/schedule"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

var name = ident.Name{Space: "main", Name: "P"}

// server is a journal with a scheduler that comes and goes, on synctest's
// clock, which starts at midnight.
type server struct {
	t         *testing.T
	journal   *journal.Journal
	scheduler *schedule.Scheduler
	events    []string
	deployed  atomic.Pointer[project.Project]
	// broken makes the next start fail.
	broken bool
	// version is that of the table which schedules watch.
	version atomic.Int64
	// takes is how long a run does. If it is negative, the process dies first.
	takes time.Duration
}

func scenario(t *testing.T, want string, play func(*server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		j, err := journal.Open(t.TempDir())
		must(t, err)
		defer j.Close()
		s := &server{t: t, journal: j}
		play(s)
		if strings.Join(s.events, ", ") != want {
			t.Errorf("\n got: %s\nwant: %s", strings.Join(s.events, ", "), want)
		}
	})
}

func (s *server) record(what string) error {
	s.events = append(s.events, time.Now().UTC().Format("15:04:05 ")+what)
	_, err := s.journal.Begin(&api.Run{Space: name.Space, Name: name.Name, Trigger: api.BySchedule, StartedAt: time.Now()}, nil)
	return err
}

func (s *server) Start(_ *project.Project, _ project.Runnable, note string, ended func(bool)) error {
	if s.broken {
		s.broken = false
		go ended(false)
		return errors.New("disk full")
	}
	if s.takes >= 0 {
		time.AfterFunc(s.takes, func() { ended(true) })
	}
	return s.record(strings.Fields(note)[0])
}

func (s *server) Running(ident.Name) bool { return false }

func (s *server) Marks(*project.Project, project.Runnable) (schedule.Marks, error) {
	return schedule.Marks{Changes: map[string]int64{"T": s.version.Load()}}, nil
}

func (s *server) Skip(*project.Project, project.Runnable, string) error { return s.record("skipped") }
func (s *server) Deployed() (*project.Project, error)                   { return s.deployed.Load(), nil }
func (s *server) Warn(err error)                                        { s.events = append(s.events, err.Error()) }

// serve runs a new scheduler for a time, during which the steps are taken.
func (s *server) serve(keys string, length time.Duration, steps ...func()) {
	s.scheduler = schedule.New(s.journal)
	s.deployed.Store(parse(s.t, keys))
	ctx, cancel := context.WithTimeout(s.t.Context(), length)
	defer cancel()
	go func() {
		for _, step := range steps {
			step()
		}
	}()
	s.scheduler.Run(ctx, s)
}

const hourly = "cron: 0 * * * *"

func TestRestartNeitherRepeatsNorForgets(t *testing.T) {
	scenario(t, "01:00:00 scheduled, 02:00:00 scheduled, 05:30:00 catching, 06:00:00 scheduled", func(s *server) {
		s.serve(hourly, time.Hour+time.Second)
		s.serve(hourly, 90*time.Minute-time.Second)
		time.Sleep(3 * time.Hour)
		s.serve(hourly, time.Minute)
		s.serve(hourly, time.Hour)
	})
}

func TestCatchUpNone(t *testing.T) {
	scenario(t, "03:00:01 skipped, 04:00:00 scheduled", func(s *server) {
		s.serve(hourly+", catch_up: none", time.Second)
		time.Sleep(3 * time.Hour)
		s.serve(hourly+", catch_up: none", time.Hour)
	})
}

func TestDeathRightAfterAStart(t *testing.T) {
	scenario(t, "01:00:00 by the process that died, 02:00:00 scheduled", func(s *server) {
		s.serve(hourly, time.Minute)
		time.Sleep(59 * time.Minute)
		must(t, s.record("by the process that died"))
		s.serve(hourly, 61*time.Minute)
	})
}

func TestStartThatFailsIsNotForgotten(t *testing.T) {
	scenario(t, "disk full, 01:00:15 scheduled", func(s *server) {
		s.broken = true
		s.serve(hourly, 90*time.Minute)
	})
}

func TestPauseOutlastsRestartAndOwesNothing(t *testing.T) {
	scenario(t, "01:00:00 scheduled, 05:00:00 scheduled", func(s *server) {
		pause := func(paused bool) func() {
			return func() {
				time.Sleep(70 * time.Minute)
				must(t, s.scheduler.SetPaused(name, paused))
			}
		}
		s.serve(hourly, 190*time.Minute, pause(true))
		s.serve(hourly, 2*time.Hour, pause(false))
	})
}

func TestChangedScheduleOwesNothing(t *testing.T) {
	scenario(t, "03:30:00 scheduled, 04:10:00 scheduled", func(s *server) {
		s.serve(hourly, time.Minute)
		time.Sleep(3 * time.Hour)
		s.serve("cron: 30 * * * *", 2*time.Hour, func() {
			time.Sleep(time.Hour)
			s.deployed.Store(parse(t, "cron: 10 * * * *"))
			s.scheduler.Changed()
		})
	})
}
