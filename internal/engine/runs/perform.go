package runs

import (
	"context"
	"errors"
	"maps"

	"weir/internal/api"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/live"
	"weir/internal/project"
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
		if err := rn.refresher.Attend(ctx, work, nil); !errors.Is(err, live.ErrUnplanned) {
			return err
		}
		j.Logf(api.Info, "%v", live.ErrUnplanned)
		return nil
	}
	if err := rn.requestRefresh(ctx, work, chain); !errors.Is(err, live.ErrUnplanned) {
		return err
	}
	if chain == nil {
		return rn.readAt(ctx, work, nil)
	}
	return chain.read(ctx, j.Subject, func(m *freshness.Moment) error { return rn.readAt(m.In(ctx), work, m) })
}

// requestRefresh has a live flow refreshed together with those that it has to agree with. Other parameters make that pointless.
func (rn *Runner) requestRefresh(ctx context.Context, work *kinds.Job, chain *chainMoment) error {
	switch {
	case rn.workspace.Plan().Flow(work.Name()) == nil || !maps.Equal(work.Parameters, project.ParametersOf(work.Object)):
		return live.ErrUnplanned
	case chain != nil:
		return chain.refresh(ctx, work)
	}
	return rn.refresher.Attend(ctx, work, nil)
}

// readAt runs an object that reads local tables, and notes how fresh they were. The moment may be nil.
func (rn *Runner) readAt(ctx context.Context, work *kinds.Job, m *freshness.Moment) error {
	reading, err := rn.tracker.Read(ctx, work.Subject, m)
	if err != nil {
		return err
	}
	if err := rn.kinds.Of(work.Object).Run(ctx, work); err != nil {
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
