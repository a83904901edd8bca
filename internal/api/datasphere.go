package api

import (
	"context"
	"time"
)

// Tasks is the part of the Service that has the form of Datasphere's task routes.
type Tasks interface {
	// RunChain and RetryChain return once the run has begun.
	RunChain(context.Context, ChainRequest) (TaskID, error)
	RetryChain(context.Context, ChainRequest) (TaskID, error)
	CancelTask(context.Context, TaskRequest) (TaskID, error)
	TaskLog(context.Context, TaskLogRequest) (TaskLog, error)
}

// ChainRequest names a chain, or anything else that runs.
type ChainRequest struct {
	Space      string            `json:"space"`
	Chain      string            `json:"chain"`
	Parameters map[string]string `json:"inputParameters,omitempty"`
}

// TaskRequest names a run in a space.
type TaskRequest struct {
	Space string `json:"space"`
	LogID int64  `json:"logId"`
}

// TaskLogRequest names a run.
type TaskLogRequest struct {
	Reading
	TaskRequest
}

// TaskID is a run's id.
type TaskID struct {
	LogID int64 `json:"logId"`
}

// TaskLog is how a run stands.
type TaskLog struct {
	TaskID
	Status    string     `json:"status" enum:"RUNNING,COMPLETED,FAILED"`
	SubStatus string     `json:"subStatus,omitempty" enum:"CANCELLED,SKIPPED"`
	Space     string     `json:"spaceId"`
	Object    string     `json:"objectId"`
	StartTime time.Time  `json:"startTime"`
	EndTime   *time.Time `json:"endTime,omitempty"`
}
