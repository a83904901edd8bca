// Package kinds says what can be done with each kind of object: how it is checked, deployed,
// run and controlled. Each kind is made in a file of its own, and leaves the work to the packages below.
package kinds

import (
	"context"

	"weir/internal/api"
	"weir/internal/definitions/deploy"
	"weir/internal/definitions/lineage"
	"weir/internal/engine/scratch"
	"weir/internal/engine/workspace"
	"weir/internal/flow/dataflow"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Registry gives each object of a workspace its Kind.
type Registry struct{ workspace *workspace.Workspace }

// New returns a workspace's Registry.
func New(ws *workspace.Workspace) *Registry { return &Registry{workspace: ws} }

// Job is one attempt at a run, as a kind sees it.
type Job struct {
	workspace.Subject
	api.Reporter
	// ID is the run's.
	ID         int64
	Trigger    api.Trigger
	Parameters project.Parameters
	// Continuous keeps a continuous flow active.
	Continuous    bool
	Simulate      bool
	AllowDataLoss bool
	// Upstream watches the local tables that a replication flow reads.
	Upstream replicate.Upstream
	// SoFar is the run as its earlier attempts have left it.
	SoFar api.Run
	// RetryOf is the earlier run that this one repeats, if any.
	RetryOf *api.Run
}

// Kind is what can be done with one kind of object. Any field may be nil.
// Then there is nothing to do, or the command that needs it is refused.
type Kind struct {
	// Links parses the object's SQL, and says what it reads and writes.
	Links func(context.Context, *store.Tx, workspace.Subject) (lineage.Links, error)
	// Check finds what would make a run fail. Objects are checked in
	// dependency order, and only if the columns of all that they read are known.
	Check func(context.Context, *scratch.Store, project.Object) error

	// Plan adds a change's effects on data, beside those of deploy.PlanTables
	// and those downstream. It connects to no source.
	Plan func(context.Context, *store.Tx, *deploy.Change) error
	// Apply makes a change, in the deploy's one transaction, in which tables
	// have their new names, owners and settings already. After a crash it may
	// be asked for the same change again.
	Apply func(context.Context, *store.Tx, *deploy.Change) error
	// Release takes all that weir made for an object out of its source, once
	// the object is removed from the files. It is repeated until it succeeds.
	Release func(context.Context, workspace.Subject) error

	// Run does the work. It may leave api.Skipped in the run's status.
	Run func(context.Context, *Job) error
	// Atomic work has no batch to finish: the first stage of stopping cancels
	// its context, and if it returns nil it has completed all the same.
	Atomic bool
	// Simulates is set if Run supports Job.Simulate.
	Simulates bool

	// Stored adds to a status what the store's records say, and Status what
	// takes longer to find out. The last run is filled in for both.
	Stored func(*store.Tx, workspace.Subject, *api.ObjectStatus) error
	Status func(context.Context, workspace.Subject, *api.ObjectStatus) error
	Verify func(ctx context.Context, s workspace.Subject, repair bool) (api.Verification, error)
	// Reload makes the flow's present continuous run, or else its next run, load in full.
	Reload func(ctx context.Context, s workspace.Subject, r api.ReloadRequest) error
	Pause  func(ctx context.Context, s workspace.Subject, object string) error
	Resume func(ctx context.Context, s workspace.Subject, object string) error
	// Stop removes the flow's capture. The flow is not running.
	Stop func(context.Context, workspace.Subject) error
	Set  func(ctx context.Context, s workspace.Subject, values map[string]string) error
}

// Of returns the zero Kind for nil, and for a chain, which only runs other objects.
func (reg *Registry) Of(object project.Object) Kind {
	if dataflow.Serves(object) {
		return reg.stagedKind(object)
	}
	switch o := object.(type) {
	case *project.RemoteTable:
		return reg.remoteKind(o)
	case *project.ReplicationFlow:
		return reg.replicationKind()
	case *project.TransformationFlow, *project.View:
		return reg.transformationKind()
	case *project.Procedure:
		return reg.procedureKind(o)
	case *project.Table:
		return reg.openTableKind()
	}
	return Kind{}
}

// OfChange returns the kind of the object that a change concerns.
func (reg *Registry) OfChange(c *deploy.Change) Kind {
	if c.New != nil {
		return reg.Of(c.New)
	}
	return reg.Of(c.Old)
}
