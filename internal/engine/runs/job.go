package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

// job is a run under way. It is the api.Reporter of its work.
type job struct {
	runOptions
	workspace.Subject
	id int64
	// parameters are the object's own, with the given ones in their place.
	parameters project.Parameters
	// drain is closed at the first stage of stopping. api.Drain of the work's context is the same.
	drain chan struct{}
	// done is closed once the run is over and recorded.
	done chan struct{}

	// moment is set during an attempt at a chain that lies below no other.
	moment *chainMoment
	// firstReading is what its first attempt was to read.
	firstReading *freshness.Reading

	journal   *journal.Journal
	feed      *feed.Feed
	listeners *feed.Listeners

	stopOnce   sync.Once
	stopReason stopReason

	mu     sync.Mutex
	run    api.Run
	entry  *journal.Entry
	errors []string
	// unsaved is set if the run has changed since savedAt.
	unsaved bool
	savedAt time.Time
}

var _ api.Reporter = (*job)(nil)

// stopReason is why a run was asked to stop, as its log says it.
type stopReason string

const (
	cancelled     stopReason = "cancelled"
	serverStopped stopReason = "the server is stopping"
	preempted     stopReason = "gave way to other work on this flow"
)

const (
	// saveEvery is how often a run's counts are saved, in case it crashes.
	saveEvery = 5 * time.Second
	// saveIdleEvery takes its place while a continuous run does nothing.
	saveIdleEvery = time.Minute
	// drainTimeout is how long the first stage of stopping may take.
	drainTimeout = 10 * time.Second
)

// Update implements api.Reporter.
func (j *job) Update(change func(*api.Run)) {
	j.mu.Lock()
	change(&j.run)
	j.unsaved = true
	j.mu.Unlock()
	j.feed.Touch(j)
	j.listeners.Touch(j)
}

// publishState sends the run's state to the caller and the listeners.
func (j *job) publishState(run api.Run) {
	j.feed.Send(api.Progress{Run: &run})
	j.listeners.Send(api.Progress{Run: &run})
}

// noteSpace notes in a run, and in those above it, that it runs an object of a space.
func (j *job) noteSpace(space string) {
	for ; j != nil; j = j.parent {
		j.mu.Lock()
		if ident.Index(append([]string{j.run.Space}, j.run.OtherSpaces...), space) < 0 {
			j.run.OtherSpaces = append(slices.Clip(j.run.OtherSpaces), space)
		}
		j.mu.Unlock()
	}
}

// Logf implements api.Reporter. A line that the journal can't take, as on a
// full disk, does not stop the work, and still reaches whoever is watching.
func (j *job) Logf(level api.Level, format string, args ...any) {
	line := j.record(level, fmt.Sprintf(format, args...))
	j.feed.Send(api.Progress{Line: &line})
	if level == api.Error && !j.continuous {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.errors = append(j.errors, line.Message)
	}
}

// record keeps a line from the caller, who is sent the state of a run's start and end from the run itself.
func (j *job) record(level api.Level, message string) api.LogLine {
	j.mu.Lock()
	line := api.LogLine{Run: j.id, Space: j.run.Space, Name: j.run.Name, OtherSpaces: j.run.OtherSpaces, Time: now(), Level: level, Message: message}
	j.mu.Unlock()
	_ = j.journal.Log(&line) // see Logf
	j.listeners.Send(api.Progress{Line: &line})
	return line
}

// hasLogged reports whether the work has logged an error that it also returns.
func (j *job) hasLogged(err error) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Contains(j.errors, err.Error())
}

// Save records the run now, for work that must find its state again after a crash.
func (j *job) Save() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tick()
	j.unsaved, j.savedAt = false, time.Now()
	return j.entry.Save(&j.run)
}

// isIdle reports whether a continuous run has nothing to save but a little more time.
func (j *job) isIdle() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.continuous && !j.unsaved && time.Since(j.savedAt) < saveIdleEvery
}

func (j *job) tick() {
	if !j.run.Ended() {
		j.run.DurationMS = max(j.run.DurationMS, time.Since(j.run.StartedAt).Milliseconds())
	}
}

// Snapshot returns a copy of the run that shares nothing with it.
func (j *job) Snapshot() api.Run {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.tick()
	if j.run.Ended() {
		return j.run
	}
	// A Run is made to cross the wire, so neither direction can fail.
	var run api.Run
	text, _ := json.Marshal(j.run)
	_ = json.Unmarshal(text, &run)
	return run
}

// stop begins the first stage of stopping.
func (j *job) stop(why stopReason) {
	j.stopOnce.Do(func() {
		j.stopReason = why
		close(j.drain)
	})
}

func (j *job) stopping() bool {
	select {
	case <-j.drain:
		return true
	default:
		return false
	}
}

// supervise saves the run from time to time, and takes it through both stages
// of stopping. It returns when the work's context ends.
func (j *job) supervise(work context.Context, cancel func(), callerDrain <-chan struct{}, atomic bool) {
	save := time.NewTicker(saveEvery)
	defer save.Stop()
	drain := j.drain
	var overdue <-chan time.Time
	for {
		select {
		case <-save.C:
			if !j.isIdle() {
				_ = j.Save() // the last Save reports a journal that stays unwritable
			}
		case <-callerDrain:
			callerDrain = nil
			j.stop(cancelled)
		case <-drain:
			drain, overdue = nil, time.After(drainTimeout)
			// A refresh that is under way may be other flows' too.
			if atomic && j.stopReason != preempted {
				cancel()
			}
		case <-overdue:
			cancel()
		case <-work.Done():
			return
		}
	}
}

// now is the time as the journal keeps it.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
