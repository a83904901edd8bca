package runs

import (
	"context"
	"errors"
	"maps"

	"weir/internal/api"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/live"
	"weir/internal/engine/workspace"
	"weir/internal/flow/dataflow"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// perform makes one attempt at a run's work.
func (rn *Runner) perform(ctx context.Context, j *job) error {
	if j.Object.Kind() == project.KindChain {
		return rn.runChain(ctx, j)
	}
	work := &kinds.Job{
		Subject: j.Subject, Reporter: j, ID: j.id, Trigger: j.trigger, Parameters: j.parameters, Upstream: rn.tracker.Upstream(j.Name()),
		Continuous: j.continuous, Simulate: j.simulate, AllowDataLoss: j.allowDataLoss, SoFar: j.Snapshot(), RetryOf: j.retryOf,
	}
	kind, chain := j.Object.Kind(), j.chainMoment()
	switch {
	case j.simulate:
		return rn.kinds.Of(j.Object).Run(ctx, work)
	case kind == project.KindReplication || kind == project.KindRemoteTable:
		if chain != nil {
			defer chain.wrote(context.WithoutCancel(ctx), j.Name())
		}
		return rn.kinds.Of(j.Object).Run(ctx, work)
	case j.continuous:
		if err := rn.refresher.Attend(ctx, work); !errors.Is(err, live.ErrUnplanned) {
			return err
		}
		j.Logf(api.Info, "%v", live.ErrUnplanned)
		return nil
	case rn.isRefreshed(j.Subject, j.arguments):
		if err := rn.awaitFirstLoads(ctx, j); err != nil {
			return err
		}
		if err := rn.refresher.RunOnce(ctx, work, j.with, j.round); !errors.Is(err, live.ErrUnplanned) {
			return err
		}
	}
	if chain == nil {
		return rn.readAt(ctx, j, work, nil)
	}
	return chain.read(ctx, j.Subject, func(m *freshness.Moment) error { return rn.readAt(m.In(ctx), j, work, m) })
}

// isRefreshed reports whether a run is done by a refresh, together with the flows that it has to agree with. One with other parameters can't be.
func (rn *Runner) isRefreshed(s workspace.Subject, arguments map[string]string) bool {
	given, _ := project.ParametersOf(s.Object).With(arguments) // The run reports those that it lacks.
	return rn.workspace.Plan().Flow(s.Name()) != nil && maps.Equal(given, project.ParametersOf(s.Object))
}

// readAt runs an object that reads local tables, and notes how fresh they were. The moment may be nil.
func (rn *Runner) readAt(ctx context.Context, j *job, work *kinds.Job, m *freshness.Moment) error {
	reading, err := rn.tracker.Read(ctx, j.Subject, m)
	if err != nil {
		return err
	}
	if m != nil && project.Refreshable(j.Object) && reading.GoesBack() {
		return store.ErrMomentPassed
	}
	// A data flow takes over what its earlier attempts have staged.
	if dataflow.Serves(j.Object) && j.firstReading != nil {
		reading = j.firstReading
	} else if dataflow.Serves(j.Object) && j.retryOf != nil {
		reading.Doubt()
	}
	j.firstReading = reading
	if err := rn.kinds.Of(j.Object).Run(ctx, work); err != nil {
		return err
	}
	freshness.Committed(reading)
	return nil
}

// chainMoment returns that of the outermost chain above a run, or nil.
func (j *job) chainMoment() *chainMoment {
	if j == nil {
		return nil
	} else if j.moment != nil {
		return j.moment
	}
	return j.parent.chainMoment()
}
