// Package engine is the service in process. It only wires the packages below it,
// each of which owns its state and its locks:
//
//	feed       progress on its way to callers
//	workspace  the open data folder: journal, store and deployed definitions
//	captures   what is still to be released from sources
//	scratch    the store in memory that SQL is checked against
//	kinds      what can be done with each kind of object
//	freshness  up to when each table is complete
//	live       refreshing the flows below a freshness
//	checks     finding mistakes before a run does
//	runs       one run of an object at a time; chains, schedules and continuous flows
//	deploys    deploying definitions
//	queries    users' SQL
//	editing    changing and trying the project's files
//	monitor    statuses, lineage, events and alerts
//	repair     restoring, recovering and resetting a data folder
//
// Those from runs on don't import each other: each declares an interface for what it needs.
//
// Locks are taken in this order: the deploy lock or the editor's, claims on objects, the
// lists of captures, the workspace's store, its definitions. All others guard a few fields,
// and nothing waits under them.
package engine

import (
	"context"
	"errors"
	"os"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/engine/checks"
	"weir/internal/engine/deploys"
	"weir/internal/engine/editing"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/live"
	"weir/internal/engine/monitor"
	"weir/internal/engine/queries"
	"weir/internal/engine/runs"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/alert"
	"weir/internal/project"
)

// Engine is the service on an open data folder. It is safe for concurrent use.
type Engine struct {
	api.Accounts
	*checks.Checker
	*deploys.Deployer
	*editing.Editor
	*monitor.Monitor
	*queries.Querier
	*runs.Control
	*runs.History
	*runs.Scheduler

	workspace *workspace.Workspace
	tracker   *freshness.Tracker
	refresher *live.Refresher
	runner    *runs.Runner
	guard     *access.Guard
}

var _ api.Service = (*Engine)(nil)

// Open takes the data folder, which it creates if need be, or returns workspace.ErrLocked.
func Open(options workspace.Options) (*Engine, error) {
	ws, err := workspace.Open(options)
	if err != nil {
		return nil, err
	}
	return wire(ws), nil
}

// OpenEmpty answers requests that only read as a new data folder would, without making one.
func OpenEmpty(options workspace.Options) (*Engine, error) {
	ws, err := workspace.OpenEmpty(options)
	if err != nil {
		return nil, err
	}
	return wire(ws), nil
}

func wire(ws *workspace.Workspace) *Engine {
	registry, listeners, alerts := kinds.New(ws), new(feed.Listeners), alert.New(ws.Journal)
	e := &Engine{workspace: ws, tracker: freshness.New(ws, registry)}
	e.refresher = live.New(ws, registry, e.tracker)
	e.runner = runs.NewRunner(ws, registry, e.tracker, e.refresher, listeners, alerts)
	e.History = runs.NewHistory(e.runner)
	e.Scheduler = runs.NewScheduler(e.runner)
	e.Checker = checks.New(ws, registry)
	e.Deployer = deploys.New(ws, registry, e.Checker, e.runner, func(ctx context.Context, p *project.Project) error {
		defer listeners.Refresh()
		return errors.Join(e.runner.StartContinuous(ctx), e.Scheduler.Reschedule(ctx, p))
	})
	e.Control = runs.NewControl(e.runner, e.Deployer)
	e.Querier = queries.New(ws, registry, e.tracker, e.Deployer)
	e.Editor = editing.New(ws, registry, e.Checker, e.Querier, listeners)
	e.Monitor = monitor.New(ws, registry, e.tracker, e.refresher, e.runner, e.Scheduler, listeners, alerts)
	accounts := access.NewAccounts(ws.Journal, e.spaces)
	e.Accounts, e.guard = accounts, &access.Guard{Accounts: accounts, Host: e}
	return e
}

// Close releases the data folder. No call may be under way.
func (e *Engine) Close() error { return e.workspace.Close() }

// Holder implements api.Monitor.
func (e *Engine) Holder(context.Context, api.Reading) (api.Holder, error) {
	return api.Holder{Command: e.workspace.Command, PID: os.Getpid(), Serving: e.workspace.Serving && !e.runner.Stopping()}, nil
}
