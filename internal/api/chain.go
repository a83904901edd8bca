package api

import (
	"context"
	"slices"
	"time"
)

// Chains is the part of the Service that only task chains have.
type Chains interface {
	// Retry repeats what failed or never started in an object's last run, with
	// that run's parameters. If that run completed, it is returned as it is.
	Retry(context.Context, RetryRequest, Watch) (Run, error)
}

// RetryRequest names the object whose last run is to be finished.
type RetryRequest struct {
	Name string `json:"name"`
	// AllowDataLoss applies to the deploy that comes before the run.
	AllowDataLoss bool `json:"allow_data_loss,omitempty"`
	// Detach is as in a RunRequest.
	Detach bool `json:"detach,omitempty"`
}

// ChainRun is what a chain adds to a Run.
type ChainRun struct {
	// RetryOf is the run that this one finishes.
	RetryOf int64     `json:"retry_of,omitempty"`
	Tasks   []TaskRun `json:"tasks,omitempty"`
	// OtherSpaces are the other spaces whose objects it runs, also by way of other chains.
	OtherSpaces []string `json:"reaches,omitempty"`
}

// SeenBy reports whether a caller sees all spaces whose objects the run runs.
func (r ChainRun) SeenBy(c Caller) bool {
	return !slices.ContainsFunc(r.OtherSpaces, func(space string) bool { return !c.Sees(space) })
}

// TaskRun is what became of one task. It is NotTriggered until it starts.
type TaskRun struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Run is the id of the run that the task started, if it runs an object.
	Run        int64             `json:"run,omitempty"`
	StartedAt  *time.Time        `json:"started_at,omitempty"`
	DurationMS int64             `json:"duration_ms,omitempty"`
	Rows       Rows              `json:"rows,omitzero"`
	Outputs    map[string]string `json:"outputs,omitempty"`
	Error      string            `json:"error,omitempty"`
	// Ignored marks a failure that does not fail the chain.
	Ignored bool `json:"ignored,omitempty"`
	// Kept marks a task that completed in an earlier run, and was not repeated.
	Kept bool `json:"kept,omitempty"`
}

// Fails reports whether the task makes its chain fail.
func (t *TaskRun) Fails() bool { return (t.Status == Failed || t.Status == Cancelled) && !t.Ignored }
