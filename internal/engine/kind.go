package engine

import (
	"context"

	"weir/internal/api"
	"weir/internal/dataflow"
	"weir/internal/deploy"
	"weir/internal/lineage"
	"weir/internal/project"
	"weir/internal/store"
)

// kind is what the engine can do with one kind of object. Any field may be nil.
// Then there is nothing to do, or the command that needs it is refused.
type kind struct {
	// links parses the object's SQL, and says what it reads and writes.
	links func(context.Context, *store.Tx, subject) (lineage.Links, error)
	// check finds what would make a run fail. Objects are checked in
	// dependency order, and only if the columns of all that they read are known.
	check func(context.Context, *checking, project.Object) error

	// plan adds a change's effects on data, beside those of deploy.PlanTables
	// and those downstream. It reaches no source.
	plan func(context.Context, *store.Tx, *deploy.Change) error
	// apply makes a change, in the deploy's one transaction, in which tables
	// have their new names, owners and settings already. After a crash it may
	// be asked for the same change again.
	apply func(context.Context, *store.Tx, *deploy.Change) error
	// release takes all that weir made for an object out of its source, once
	// the object has left the files. It is repeated until it succeeds.
	release func(context.Context, subject) error

	// run does the work. It may leave api.Skipped in the run's status.
	run func(context.Context, *job) error
	// atomic work has no batch to finish: the first stage of stopping cancels
	// its context, and if it returns nil it has completed all the same.
	atomic bool
	// simulates is set if run heeds job.simulate.
	simulates bool

	// stored adds to a status what the store's records say, and status what
	// takes longer to find out. The last run is filled in for both.
	stored func(*store.Tx, subject, *api.ObjectStatus) error
	status func(context.Context, subject, *api.ObjectStatus) error
	verify func(ctx context.Context, s subject, repair bool) (api.Verification, error)
	// reload makes the flow's present continuous run, or else its next run, load in full.
	reload func(ctx context.Context, s subject, r api.ReloadRequest) error
	pause  func(ctx context.Context, s subject, object string) error
	resume func(ctx context.Context, s subject, object string) error
	// stop removes the flow's capture. The flow is not running.
	stop func(context.Context, subject) error
	set  func(ctx context.Context, s subject, values map[string]string) error
}

// kindOf returns the zero kind for nil.
func (e *Engine) kindOf(object project.Object) kind {
	if dataflow.Serves(object) {
		return e.stagedKind(object)
	}
	switch o := object.(type) {
	case *project.RemoteTable:
		return e.remoteKind(o)
	case *project.ReplicationFlow:
		return e.replicationKind()
	case *project.TransformationFlow, *project.View:
		return e.transformationKind()
	case *project.Procedure:
		return e.procedureKind(o)
	case *project.Table:
		return e.openTableKind()
	case *project.Chain:
		return e.chainKind()
	}
	return kind{}
}

// kindOfChange returns the kind of the object that a change concerns.
func (e *Engine) kindOfChange(c *deploy.Change) kind {
	if c.New != nil {
		return e.kindOf(c.New)
	}
	return e.kindOf(c.Old)
}
