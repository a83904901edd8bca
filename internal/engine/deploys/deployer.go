// Package deploys deploys definitions, one deploy at a time. A deploy discards no data unless allowed to,
// and changes no object while that is running. It is recorded last, so that it is repeated after a crash.
// A removed flow is remembered until its capture is released.
package deploys

import (
	"context"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/captures"
	"weir/internal/engine/checks"
	"weir/internal/engine/feed"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/project"
)

// Runs is what a deploy needs of the runs.
type Runs interface {
	Claim(ctx context.Context, names ...ident.Name) (release func(), err error)
	ContinuousFlows() []workspace.Subject
}

// Deployer plans and makes deploys, and does the work that must not overlap with one: drops and backups.
type Deployer struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry
	checker   *checks.Checker
	ledger    *captures.Ledger
	runs      Runs
	onDeploy  func(context.Context, *project.Project) error

	// deploying holds a token for the whole of a deploy.
	deploying chan struct{}
}

// New returns a Deployer that calls onDeploy with the definitions that it has put in force.
func New(ws *workspace.Workspace, registry *kinds.Registry, checker *checks.Checker, runs Runs, onDeploy func(context.Context, *project.Project) error) *Deployer {
	return &Deployer{
		workspace: ws, kinds: registry, checker: checker, ledger: captures.NewLedger(ws), runs: runs, onDeploy: onDeploy,
		deploying: make(chan struct{}, 1),
	}
}

// lock waits for another deploy to end, which may itself be waiting for a run.
func (dp *Deployer) lock(ctx context.Context) (unlock func(), err error) {
	for late := time.After(time.Second); ; {
		select {
		case dp.deploying <- struct{}{}:
			return func() { <-dp.deploying }, nil
		case <-late:
			feed.Notify(ctx, "waiting for a deploy to end")
		case <-api.Drain(ctx):
			return nil, context.Canceled
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
