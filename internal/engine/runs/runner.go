// Package runs lets each object have one run at a time, and gives every run a record in the
// journal that ends with its true outcome. A Runner owns the runs under way. Control,
// History and Scheduler use it for commands, for reading and for schedules.
package runs

import (
	"context"
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/live"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/alert"
	"weir/internal/project"
)

// Runner starts, supervises and records runs. It never deploys.
type Runner struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry
	listeners *feed.Listeners
	alerts    *alert.Alerts
	tracker   *freshness.Tracker
	refresher *live.Refresher

	claims     claims
	background background
	// planning keeps the start of a server and a deploy from each making a plan at once.
	planning sync.Mutex
}

// NewRunner returns a Runner that tells listeners of its runs, and alerts of their ends.
func NewRunner(ws *workspace.Workspace, registry *kinds.Registry, tracker *freshness.Tracker, refresher *live.Refresher, listeners *feed.Listeners, alerts *alert.Alerts) *Runner {
	return &Runner{workspace: ws, kinds: registry, tracker: tracker, refresher: refresher, listeners: listeners, alerts: alerts}
}

// Open lets continuous and detached runs go on under a server's context.
func (rn *Runner) Open(server context.Context) { rn.background.open(server) }

// StopAll asks every run to stop, and lets no other begin.
func (rn *Runner) StopAll() { rn.claims.close() }

// Stopping reports whether StopAll has been called.
func (rn *Runner) Stopping() bool { return rn.claims.isClosed() }

// Wait follows StopAll, and returns when all runs are over and recorded.
func (rn *Runner) Wait() {
	rn.background.close()
	for _, j := range rn.claims.all() {
		<-j.done
	}
}

// Claim waits until none of the objects is running, and keeps it so until release is called. A continuous run gives way.
func (rn *Runner) Claim(ctx context.Context, names ...ident.Name) (release func(), err error) {
	c, err := rn.claims.take(ctx, claimWait, names...)
	if err != nil {
		return nil, err
	}
	return func() { rn.claims.release(c) }, nil
}

// IsRunning reports whether the run with an id is under way.
func (rn *Runner) IsRunning(id int64) bool { return rn.claims.byID(id) != nil }

// ContinuousRun returns a flow's run if that stays active, or else the zero run.
func (rn *Runner) ContinuousRun(name ident.Name) api.Run {
	if j := rn.claims.job(name); j != nil && j.continuous {
		return j.Snapshot()
	}
	return api.Run{}
}

// ContinuousFlows returns the replication flows whose runs stay active, as they were defined when those began.
func (rn *Runner) ContinuousFlows() (flows []workspace.Subject) {
	for _, j := range rn.claims.all() {
		if j.continuous && project.ReplicationOf(j.Object) != nil {
			flows = append(flows, j.Subject)
		}
	}
	return flows
}

// Replications returns the runs of replication flows and replicas that are under way.
func (rn *Runner) Replications() (runs []api.Run) {
	for _, j := range rn.claims.all() {
		if project.ReplicationOf(j.Object) != nil {
			runs = append(runs, j.Snapshot())
		}
	}
	return runs
}
