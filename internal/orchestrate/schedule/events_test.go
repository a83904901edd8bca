package schedule_test

import (
	"testing"
	"time"
)

const onChange = "on_change: [T]"

// changes returns a step that changes the table after each of some pauses.
func (s *server) changes(pauses ...time.Duration) func() {
	return func() {
		for _, pause := range pauses {
			time.Sleep(pause)
			s.version.Add(1)
		}
	}
}

const instant = 110 * time.Millisecond

func TestABurstOfChangesMakesOneRun(t *testing.T) {
	scenario(t, "00:00:11 started, 00:00:41 started", func(s *server) {
		s.version.Store(7) // from before the schedule
		s.serve(onChange, time.Minute, s.changes(10*time.Second+instant, instant, instant, instant, 30*time.Second))
	})
}

func TestChangesThatNeverCalmDownStillStartRuns(t *testing.T) {
	scenario(t, "00:00:05 started, 00:00:11 started", func(s *server) {
		var pauses []time.Duration
		for range 20 {
			pauses = append(pauses, 510*time.Millisecond)
		}
		s.serve(onChange, time.Minute, s.changes(pauses...))
	})
}

func TestChangesDuringARunMakeOneMore(t *testing.T) {
	scenario(t, "00:00:02 started, 00:00:22 started", func(s *server) {
		s.takes = 20*time.Second + instant
		s.serve(onChange, time.Minute, s.changes(time.Second+instant, 5*time.Second, 5*time.Second))
	})
}

func TestNoChangeIsLostOverARestart(t *testing.T) {
	scenario(t, "00:00:11 started, 00:00:21 started", func(s *server) {
		s.serve(onChange, 10*time.Second)
		s.version.Add(1)
		s.takes = -1
		s.serve(onChange, 10*time.Second)
		s.takes = 0
		s.serve(onChange, 10*time.Second)
		s.serve(onChange, 10*time.Second)
	})
}

func TestARunByTheClockDealsWithTheChangesSoFar(t *testing.T) {
	scenario(t, "00:01:00 scheduled", func(s *server) {
		s.serve("every: 1m, "+onChange, 90*time.Second, s.changes(time.Minute-3*instant))
	})
}
