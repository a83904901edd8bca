// Package api is the service that the CLI and every other client talk to, and
// the types that cross it. Their JSON form is a contract with users' scripts.
package api

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// Status is how far a run, a task or an object has come.
type Status string

// The values of Status.
const (
	Running      Status = "running"
	Completed    Status = "completed"
	Failed       Status = "failed"
	Cancelled    Status = "cancelled"
	Skipped      Status = "skipped"
	NotTriggered Status = "not_triggered"
)

// Run is one execution of anything runnable.
type Run struct {
	ID         int64      `json:"id"`
	Space      string     `json:"space"`
	Name       string     `json:"name"`
	Kind       string     `json:"kind"`
	Status     Status     `json:"status"`
	Parent     *int64     `json:"parent"`
	StartedAt  time.Time  `json:"started_at"`
	EndedAt    *time.Time `json:"ended_at"`
	DurationMS int64      `json:"duration_ms"`
	Rows       Rows       `json:"rows"`
	Bytes      int64      `json:"bytes"`
	Error      *string    `json:"error"`

	// Trigger says what started it.
	Trigger Trigger `json:"trigger"`
	// User is who asked for it over the network.
	User string `json:"user,omitempty"`
	// Interrupted marks a failed run whose process ended under it.
	Interrupted bool `json:"interrupted,omitempty"`
	// Continuous marks the run of a flow that stays active.
	Continuous bool `json:"continuous,omitempty"`
	// Refreshes counts how often such a run of a transformation has brought its target up to date. Rows are the sum of them.
	Refreshes int64 `json:"refreshes,omitempty"`
	// RefreshMS is the time that they took, and counts as its usage in place of DurationMS.
	RefreshMS *int64 `json:"refresh_ms,omitempty"`
	// Simulated marks a run that wrote nothing.
	Simulated  bool              `json:"simulated,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Outputs    map[string]string `json:"outputs,omitempty"`
	// Waits are what holds up a run that is under way, the oldest first.
	Waits []Wait `json:"waits,omitempty"`

	// Objects are a replication flow's.
	Objects []ObjectRun `json:"objects,omitempty"`
	TransformationRun
	ChainRun
}

// Wait is a long wait for another system.
type Wait struct {
	// For is in words that follow "waiting for".
	For   string    `json:"for"`
	Since time.Time `json:"since"`
}

// Selection is the Kind of a run of several objects, such as +NAME. It has Tasks.
const Selection = "selection"

// Trigger is what starts a run.
type Trigger string

// The values of Trigger.
const (
	ByCommand  Trigger = "command"
	ByChain    Trigger = "chain"
	BySchedule Trigger = "schedule"
	// ByAPI is a caller on the network.
	ByAPI Trigger = "api"
	// ByServer starts continuous flows, and those below a freshness.
	ByServer Trigger = "server"
)

// Object returns the name of what ran.
func (r *Run) Object() ident.Name { return ident.Name{Space: r.Space, Name: r.Name} }

// Ended reports whether the run is over.
func (r *Run) Ended() bool { return r.EndedAt != nil }

// End closes the run, and gives its status to the parts that were still under way.
func (r *Run) End(at time.Time, status Status, err error) {
	r.Status, r.EndedAt, r.DurationMS = status, &at, at.Sub(r.StartedAt).Milliseconds()
	r.Waits = nil
	if err != nil {
		r.Error = new(err.Error())
	}
	finish := func(part *Status) {
		if *part == Running || *part == Active || *part == Retrying {
			*part = status
		}
	}
	for i := range r.Objects {
		finish(&r.Objects[i].Status)
		for j := range r.Objects[i].Partitions {
			finish(&r.Objects[i].Partitions[j].Status)
		}
	}
	for i := range r.Tasks {
		finish(&r.Tasks[i].Status)
	}
}

// Rows counts what a run read and changed.
type Rows struct {
	Read int64 `json:"read"`
	change.Counts
	Rejected int64 `json:"rejected"`
}

// Add adds other to r.
func (r *Rows) Add(other Rows) {
	r.Read += other.Read
	r.Counts.Add(other.Counts)
	r.Rejected += other.Rejected
}

// String lists the counts that are not zero.
func (r Rows) String() string {
	var parts []string
	for _, count := range []struct {
		n    int64
		verb string
	}{{r.Read, "read"}, {r.Inserted, "inserted"}, {r.Updated, "updated"}, {r.Deleted, "deleted"}, {r.Rejected, "rejected"}} {
		if count.n != 0 {
			parts = append(parts, humanize.Comma(count.n)+" "+count.verb)
		}
	}
	return strings.Join(parts, ", ")
}

// Level is the severity of a line in a run's log.
type Level string

// The values of Level.
const (
	Info    Level = "info"
	Warning Level = "warning"
	Error   Level = "error"
)

// Reporter is how running work reports its progress. It is safe for concurrent use.
type Reporter interface {
	// Logf adds a line to the run's log.
	Logf(level Level, format string, args ...any)
	// Update changes the run's counts and details. It is cheap enough to call for every batch.
	Update(func(*Run))
}

// Silence is the reporter of work that is no run.
type Silence struct{}

// Logf implements Reporter.
func (Silence) Logf(Level, string, ...any) {}

// Update implements Reporter.
func (Silence) Update(func(*Run)) {}
