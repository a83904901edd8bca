package api

import "time"

// Load is the way in which an object is read.
type Load string

// The values of Load.
const (
	InitialLoad Load = "initial"
	DeltaLoad   Load = "delta"
)

// The values of Status that only replication has.
const (
	// Active is a continuous flow that is following its source.
	Active Status = "active"
	// Waiting is a partition that has yet to be read.
	Waiting  Status = "waiting"
	Retrying Status = "retrying"
	Paused   Status = "paused"
	// Stopped is a flow whose capture was removed from the source.
	Stopped Status = "stopped"
)

// ObjectRun is what a run did for one object of a replication flow.
type ObjectRun struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	Status Status `json:"status"`
	// Load is what this run is doing or did last, and NextLoad what the next will do.
	Load     Load  `json:"load,omitempty"`
	NextLoad Load  `json:"next_load"`
	Rows     Rows  `json:"rows"`
	Bytes    int64 `json:"bytes"`
	// ExpectedRows is the source's estimate for an initial load, or 0.
	ExpectedRows int64 `json:"expected_rows,omitempty"`
	// SourceMS is the time spent reading, and TargetMS the time spent writing.
	SourceMS   int64          `json:"source_ms"`
	TargetMS   int64          `json:"target_ms"`
	Partitions []PartitionRun `json:"partitions,omitempty"`
	Error      string         `json:"error,omitempty"`
	// FreshAsOf and LagMS are as in Freshness. Only a status has them, and no run.
	FreshAsOf *time.Time `json:"fresh_as_of,omitempty"`
	LagMS     *int64     `json:"lag_ms,omitempty"`
}

// PartitionRun is one part of an initial load.
type PartitionRun struct {
	Number   int    `json:"number"`
	Status   Status `json:"status"`
	Rows     int64  `json:"rows"`
	Bytes    int64  `json:"bytes"`
	SourceMS int64  `json:"source_ms"`
	TargetMS int64  `json:"target_ms"`
}

// ReplicationStatus is a replication flow as the monitor shows it.
type ReplicationStatus struct {
	// State is empty while the flow is at rest and its last run says it all.
	State Status `json:"state,omitempty"`
	// AppliedAt is when changes were last applied.
	AppliedAt *time.Time `json:"applied_at"`
	// Bottleneck is "source" or "target", whichever took more of the time.
	Bottleneck string `json:"bottleneck,omitempty"`
	// RetainedBytes is how much log the source keeps for this flow.
	RetainedBytes *int64 `json:"retained_bytes"`
	// LogWarning is set once that is enough to hurt.
	LogWarning string `json:"log_warning,omitempty"`
	// Error is the outage being retried, or why the source could not be asked.
	Error   string      `json:"error,omitempty"`
	Objects []ObjectRun `json:"objects"`
}

// Verification is the result of comparing a flow's targets with their sources or query.
type Verification struct {
	Name     string       `json:"name"`
	Equal    bool         `json:"equal"`
	Repaired bool         `json:"repaired"`
	Tables   []Comparison `json:"tables"`
}

// Comparison is how one target differs from what it should hold.
type Comparison struct {
	Target string `json:"target"`
	// Rows is how many rows it should hold.
	Rows      int64 `json:"rows"`
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	// Kept counts the rows that only the target has, and that its flow is set to keep. They are no difference.
	Kept int64 `json:"kept,omitempty"`
	// Keys names the first of the rows that differ, as in "missing: id = 7".
	Keys []string `json:"keys,omitempty"`
	// Note says why a difference need not be a fault, or what was left out.
	Note string `json:"note,omitempty"`
	// Error says why it could not be compared.
	Error string `json:"error,omitempty"`
}

// SourceObject is a table or view as `weir browse` lists it.
type SourceObject struct {
	Name    string   `json:"name"`
	Kind    string   `json:"kind"`
	Key     []string `json:"key"`
	Methods []string `json:"delta_methods"`
	Rows    int64    `json:"estimated_rows"`
	Problem string   `json:"problem,omitempty"`
}
