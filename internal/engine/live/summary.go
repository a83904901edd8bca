package live

import (
	"fmt"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/orchestrate/pipeline"
)

// quietFor is the time after a line in a continuous run's log during which others of its level are left out.
const quietFor = time.Minute

// summary makes one run of any number of refreshes.
type summary struct {
	run api.Reporter

	mu sync.Mutex
	// loggedAt is when a refresh last wrote a line of each level.
	loggedAt map[api.Level]time.Time
	// failure is the error of the last refresh, if it had one.
	failure string
	took    time.Duration
}

// begin goes on where the flow's last run has ended.
func (s *summary) begin(f *pipeline.Flow) {
	s.run.Update(func(run *api.Run) {
		run.RefreshMS = new(int64)
		if f.Proven() && f.Failure() == nil {
			run.Status = api.Active
		}
	})
	if err := f.Failure(); err != nil {
		s.failed(err)
	}
}

// end keeps a run that is stopped between two attempts from ending with their error.
func (s *summary) end() { s.run.Update(func(run *api.Run) { run.Error = nil }) }

func (s *summary) succeeded(r *refresh) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != "" {
		s.run.Logf(api.Info, "the flow has recovered")
	}
	s.failure, s.took = "", s.took+r.took
	s.run.Update(func(run *api.Run) {
		run.Status, run.Error, run.RefreshMS = api.Active, nil, new(s.took.Milliseconds())
		if r.worked() {
			run.Refreshes++
			run.Rows.Add(r.counts.Rows)
			run.Bytes += r.counts.Bytes
			run.TransformationRun = r.counts.TransformationRun
		}
	})
}

func (s *summary) failed(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The text of an error may change with the rows, and so with each attempt.
	if s.failure == "" || s.failure != err.Error() && s.mayLog(api.Error) {
		s.run.Logf(api.Error, "the refresh failed, and is tried again: %v", err)
	}
	s.failure = err.Error()
	s.run.Update(func(run *api.Run) { run.Status, run.Error = api.Retrying, new(err.Error()) })
}

func (s *summary) mayLog(level api.Level) bool {
	if time.Since(s.loggedAt[level]) < quietFor {
		return false
	}
	if s.loggedAt == nil {
		s.loggedAt = map[api.Level]time.Time{}
	}
	s.loggedAt[level] = time.Now()
	return true
}

// refresh is the api.Reporter of one attempt.
type refresh struct {
	attendant *attendant
	// skipped is set if there was no need to run.
	skipped bool
	took    time.Duration

	mu     sync.Mutex
	counts api.Run
}

func (r *refresh) worked() bool { return !r.skipped && r.counts.Strategy != api.Unchanged }

// Update implements api.Reporter.
func (r *refresh) Update(change func(*api.Run)) {
	r.mu.Lock()
	change(&r.counts)
	r.mu.Unlock()
	if !r.attendant.Continuous {
		r.attendant.Update(change)
	}
}

// Logf implements api.Reporter. A continuous run tells only of warnings and of full runs, and seldom.
func (r *refresh) Logf(level api.Level, format string, args ...any) {
	r.mu.Lock()
	notable := level != api.Info || r.counts.Strategy == api.Full
	r.mu.Unlock()
	s := &r.attendant.summary
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.attendant.Continuous || notable && s.mayLog(level) {
		s.run.Logf(level, "%s", fmt.Sprintf(format, args...))
	}
}
