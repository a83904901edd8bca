// Package monitor reports the current state: statuses, lineage, events, throughput and alerts.
// It starts no run and changes no table.
package monitor

import (
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/live"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/alert"
)

// Runs is what the monitor needs of the runs.
type Runs interface {
	LastRun(ident.Name) (*api.Run, error)
	ContinuousRun(ident.Name) api.Run
	Replications() []api.Run
	IsRunning(id int64) bool
}

// Schedules is what it needs of the schedules.
type Schedules interface {
	NextRun(workspace.Subject) (*time.Time, error)
}

// Monitor watches a workspace. All that it keeps is the flows' recent measurements.
type Monitor struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry
	tracker   *freshness.Tracker
	refresher *live.Refresher
	runs      Runs
	schedules Schedules
	listeners *feed.Listeners
	alerts    *alert.Alerts

	throughputs throughputs
}

// New returns a workspace's Monitor.
func New(ws *workspace.Workspace, registry *kinds.Registry, tracker *freshness.Tracker, refresher *live.Refresher,
	runs Runs, schedules Schedules, listeners *feed.Listeners, alerts *alert.Alerts) *Monitor {
	return &Monitor{workspace: ws, kinds: registry, tracker: tracker, refresher: refresher, runs: runs, schedules: schedules, listeners: listeners, alerts: alerts}
}
