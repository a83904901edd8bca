package api

import (
	"context"
	"time"

	"weir/internal/data/ident"
)

// Monitor tells what is deployed, what runs and what ran.
type Monitor interface {
	// Holder says which process answers.
	Holder(context.Context, Reading) (Holder, error)
	Status(context.Context, StatusRequest) ([]ObjectStatus, error)
	Object(context.Context, ObjectRequest) (ObjectStatus, error)
	// Events sends what happens from now on, until the first stage of stopping. An empty one says that nothing has.
	Events(context.Context, Reading, func(Event) error) (struct{}, error)
	// Runs lists runs, the newest first.
	Runs(context.Context, RunsRequest) ([]Run, error)
	FindRun(context.Context, FindRunRequest) (Run, error)
	// Logs sends a run's log, with those of the runs below it, and returns the run.
	Logs(context.Context, LogsRequest, func(LogLine) error) (Run, error)
	Usage(context.Context, UsageRequest) ([]Usage, error)
	Lineage(context.Context, LineageRequest) (Lineage, error)
}

// StatusRequest names one object or table, or none for all that can run.
type StatusRequest struct {
	Reading
	Name string `json:"name,omitempty"`
	// Brief leaves out what would need a request to a source.
	Brief bool `json:"brief,omitempty"`
}

// ObjectRequest names an object or a table.
type ObjectRequest struct {
	Reading
	Name string `json:"name"`
}

// The values of Status that only an ObjectStatus has.
const (
	NotDeployed Status = "not_deployed"
	NeverRun    Status = "never_run"
)

// ObjectStatus is a runnable object, a table or a view as the monitor shows it.
type ObjectStatus struct {
	ident.Name
	Kind string `json:"kind"`
	// Status is a replication flow's state, or else that of the last run.
	Status  Status `json:"status"`
	LastRun *Run   `json:"last_run"`
	// NextRun is when its schedule starts it next.
	NextRun *time.Time `json:"next_run,omitempty"`

	// Writer is the object that writes a table, whose Status and runs these are.
	Writer *ident.Name `json:"writer,omitempty"`

	Freshness
	*ReplicationStatus
	*TransformationStatus
}

// RunsRequest chooses runs.
type RunsRequest struct {
	Reading
	Name   string `json:"name,omitempty"`
	Space  string `json:"space,omitempty"`
	Status Status `json:"status,omitempty"`
	// Parent, unless 0, chooses the runs that this one started.
	Parent int64 `json:"parent,omitempty"`
	// Before, unless 0, chooses runs with a lower id: the next page.
	Before int64 `json:"before,omitempty"`
	Limit  int   `json:"limit" default:"50"`
}

// Next implements Paged.
func (r RunsRequest) Next(response any) any {
	runs := response.([]Run)
	if len(runs) < r.Limit {
		return nil
	}
	r.Before = runs[len(runs)-1].ID
	return r
}

// FindRunRequest names a run by its id, or an object for its last run.
type FindRunRequest struct {
	Reading
	Run string `json:"run"`
}

// LogsRequest names a run.
type LogsRequest struct {
	Reading
	// Run is a run's id, or an object's name for its last run.
	Run string `json:"run"`
	// After, unless 0, chooses the lines that follow the one with this id.
	After int64 `json:"after,omitempty"`
}

// LogLine is a line in a run's log.
type LogLine struct {
	ID  int64 `json:"id"`
	Run int64 `json:"run"`
	// OtherSpaces is the run's.
	OtherSpaces []string `json:"-"`
	// Space and Name are those of the run's object.
	Space   string    `json:"space"`
	Name    string    `json:"name"`
	Time    time.Time `json:"time"`
	Level   Level     `json:"level"`
	Message string    `json:"message"`
}

// UsageRequest chooses days and says how to total them.
type UsageRequest struct {
	Reading
	// From and To are days such as 2026-01-31, both included. Empty is no bound.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// By holds any of "day", "space" and "flow". Empty is all three.
	By []string `json:"by,omitempty"`
}

// Usage totals the runs of a day, space and flow, as far as it is split by those.
type Usage struct {
	Day        string  `json:"day,omitempty"`
	Space      string  `json:"space,omitempty"`
	Name       string  `json:"name,omitempty"`
	Runs       int64   `json:"runs"`
	Hours      float64 `json:"hours"`
	DurationMS int64   `json:"duration_ms"`
	Rows       Rows    `json:"rows"`
	Bytes      int64   `json:"bytes"`
}

// LineageRequest names an object or a table.
type LineageRequest struct {
	Reading
	Name string `json:"name"`
}

// Lineage is all that an object's data comes from and goes to.
type Lineage struct {
	Node
	// Upstream and Downstream are in the order in which data flows.
	Upstream   []Node `json:"upstream"`
	Downstream []Node `json:"downstream"`
	Edges      []Edge `json:"edges"`
}

// Node is an object, a table or a source's table. The last has no Space.
type Node struct {
	// ID is how edges name it.
	ID string `json:"id"`
	ident.Name
	Kind string `json:"kind"`
	// Freshness is nil for what is not deployed, or has no rows in weir or from it.
	*Freshness
}

// Edge says that data flows from one node to another.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}
