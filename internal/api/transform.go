package api

import (
	"context"
	"time"
)

// Transformations is the part of the Service that only SQL flows and views have.
type Transformations interface {
	// Explain says what a run would do now, and why.
	Explain(context.Context, ExplainRequest) (Explanation, error)
}

// Strategy is how a transformation brings its target up to date.
type Strategy string

// The values of Strategy.
const (
	// Incremental recomputes the rows that changes in the sources have touched.
	Incremental Strategy = "incremental"
	// Full runs the whole query, and compares its rows with the target's.
	Full Strategy = "full"
	// Unchanged does nothing, since no source has moved.
	Unchanged Strategy = "unchanged"
)

// TransformationRun is what a transformation adds to a Run.
type TransformationRun struct {
	Strategy Strategy `json:"strategy,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	// Sample has some of the rows that a simulated run would have written.
	Sample *Sample `json:"sample,omitempty"`
}

// Sample is a few rows, with each value as text or nil.
type Sample struct {
	Columns []string    `json:"columns"`
	Rows    [][]*string `json:"rows"`
}

// TransformationStatus is what a transformation adds to an ObjectStatus.
type TransformationStatus struct {
	Target     string      `json:"target"`
	Loaded     bool        `json:"loaded"`
	TargetRows int64       `json:"target_rows"`
	Watermarks []Watermark `json:"watermarks"`
	// ReloadPending is set if the next run has been asked to be a full one.
	ReloadPending bool `json:"reload_pending,omitempty"`
}

// Watermark says how far a transformation has read one of its sources.
type Watermark struct {
	Source string `json:"source"`
	// Version is that of the source which the last run read, and At is when that was written.
	Version int64     `json:"version"`
	At      time.Time `json:"at"`
	// Pending is set if the source has changed since.
	Pending bool `json:"pending"`
}

// ExplainRequest names a transformation flow or a view.
type ExplainRequest struct {
	Reading
	Name       string            `json:"name"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Analyze runs the query, to give its plan with times and row counts.
	Analyze bool `json:"analyze,omitempty"`
}

// Explanation says what a transformation would do if it ran now.
type Explanation struct {
	Name     string   `json:"name"`
	Target   string   `json:"target"`
	Strategy Strategy `json:"strategy"`
	Reason   string   `json:"reason"`
	// Incremental says whether a change in a source can be followed, and Method how, or why not.
	Incremental bool   `json:"incremental"`
	Method      string `json:"method"`
	// Key is the target's. KeyInferred is set if it follows from the query and was not given.
	Key         []string `json:"key"`
	KeyInferred bool     `json:"key_inferred"`
	Sources     []string `json:"sources"`
	// Stages are a flow's reads of connections, and its Python steps.
	Stages []Stage `json:"stages,omitempty"`
	// HiddenStages are the tables that the flow keeps between its runs, beside its target.
	HiddenStages []HiddenStage `json:"hidden_stages,omitempty"`
	// Steps find the rows that SQL recomputes, in an incremental run.
	Steps []Step `json:"steps,omitempty"`
	SQL   string `json:"sql"`
	// Plan is DuckDB's, for SQL.
	Plan string `json:"plan"`
}

// HiddenStage is a table in which a transformation keeps a part of its query computed.
type HiddenStage struct {
	// Holds says which rows it has, as in "totals by (region)".
	Holds string `json:"holds"`
	Rows  int64  `json:"rows"`
	// Bytes is the size of the blocks in which it lies. It is left out while its rows are only in the store's log.
	Bytes int64 `json:"bytes,omitempty"`
}

// Step is a statement that stages rows for the next.
type Step struct {
	SQL        string `json:"sql"`
	Rows       int64  `json:"rows"`
	DurationMS int64  `json:"duration_ms"`
}
