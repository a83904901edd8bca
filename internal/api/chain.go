package api

// Chains is the part of the Service that only task chains have.
type Chains interface{}

// ChainRun is what a chain adds to a Run.
type ChainRun struct {
	Tasks []TaskRun `json:"tasks,omitempty"`
}

// TaskRun is what became of one task.
type TaskRun struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
}
