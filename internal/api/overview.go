package api

import (
	"context"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// Overview is the part of the Service that shows a whole project at once.
type Overview interface {
	// Graph returns the lineage of everything.
	Graph(context.Context, Reading) (Graph, error)
	// Tables lists the tables that hold rows, and the views.
	Tables(context.Context, Reading) ([]Table, error)
	// Pulse returns what a server has measured of a replication flow in the last minutes, the oldest first.
	Pulse(context.Context, PulseRequest) ([]Beat, error)
}

// Graph is a project's lineage. Nodes are in the order in which data flows.
type Graph struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// Table is a table or a view.
type Table struct {
	ident.Name
	// Kind is "table", "open_table", "view" or "remote_table". Only the first has the fields from Key to History.
	Kind string `json:"kind"`
	// Columns is empty for a view or remote table whose rows are not stored.
	Columns []change.Column `json:"columns"`
	Key     []string        `json:"key,omitempty"`
	// Writer is the flow that fills it.
	Writer    *ident.Name `json:"writer,omitempty"`
	Rows      *int64      `json:"rows,omitempty"`
	ChangedAt *time.Time  `json:"changed_at,omitempty"`
	History   bool        `json:"history,omitempty"`
	Freshness
}

// PulseRequest names a replication flow.
type PulseRequest struct {
	Reading
	Name string `json:"name"`
}

// Beat is one measurement of a running flow.
type Beat struct {
	Time time.Time `json:"time"`
	// RowsPerSecond counts the rows read since the beat before.
	RowsPerSecond float64 `json:"rows_per_second"`
	// LagMS is as in Freshness.
	LagMS *int64 `json:"lag_ms"`
}
