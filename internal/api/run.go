// Package api is the service that the CLI and every other client talk to, and
// the types that cross it. Their JSON form is a contract with users' scripts.
package api

import (
	"time"

	"weir/internal/change"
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

	// Objects are a replication flow's.
	Objects []ObjectRun `json:"objects,omitempty"`
	// Strategy and Reason are a transformation's.
	Strategy string `json:"strategy,omitempty"`
	Reason   string `json:"reason,omitempty"`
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

// Level is the weight of a line in a run's log.
type Level string

// The values of Level.
const (
	Info    Level = "info"
	Warning Level = "warning"
	Error   Level = "error"
)

// Reporter is how running work tells of itself. It is safe for concurrent use.
type Reporter interface {
	// Logf adds a line to the run's log.
	Logf(level Level, format string, args ...any)
	// Update changes the run's counts and details. It is cheap enough to call for every batch.
	Update(func(*Run))
}
