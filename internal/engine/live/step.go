package live

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/transform"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// step is a pipeline.Step under way.
type step struct {
	*pipeline.Step
	round *round
	began time.Time
	// parts are by the keys of the flows' names.
	parts  map[ident.Name]*part
	ctx    context.Context //nolint:containedctx // Any of its attendants may cancel it.
	cancel context.CancelFunc
	// culprit is the flow whose SQL has failed, if one has.
	culprit *pipeline.Flow
	// done is closed once it has ended.
	done             chan struct{}
	ended, committed bool
}

// part is one flow's in a step.
type part struct {
	workspace.Subject
	refresh
	// routine is set unless it is the first refresh of the flow as it is defined, or an ordinary run's.
	routine bool
	timed   bool
	limit   time.Duration
}

var (
	errOverran      = errors.New("it holds up other flows")
	errInputsFailed = errors.New("a step before it has not committed")
)

func (st *step) partOf(f *pipeline.Flow) *part { return st.parts[f.Name().Key()] }

func (st *step) run() error {
	leave, err := st.awaitTurn()
	if err != nil {
		return err
	}
	defer leave()
	readings, needed, err := st.read()
	switch {
	case err != nil:
	case len(needed) > 0 && needed[0].Alone:
		err = st.runAlone(needed[0])
	case len(needed) > 0:
		err = st.runTogether(needed)
	}
	if err == nil {
		freshness.Committed(readings...)
	}
	return err
}

// awaitTurn waits for the steps before it, and for a place among those under way. A quick one that proves slow gives up its place.
func (st *step) awaitTurn() (leave func(), err error) {
	for _, planned := range st.After {
		before := st.round.steps[planned]
		select {
		case <-before.done:
		case <-st.ctx.Done():
			return nil, st.ctx.Err()
		}
		if !before.committed {
			return nil, errInputsFailed
		}
	}
	places := st.round.refresher.quickSteps
	if st.Slow {
		places = st.round.refresher.slowSteps
	}
	if err := places.Acquire(st.ctx, 1); err != nil {
		return nil, err
	}
	leave = sync.OnceFunc(func() { places.Release(1) })
	if !st.Slow {
		time.AfterFunc(pipeline.LeastPatience, leave)
	}
	return leave, nil
}

// read returns what each flow is about to read, and the flows that may have anything to do.
func (st *step) read() (readings []*freshness.Reading, needed []*pipeline.Flow, err error) {
	for _, f := range st.Flows {
		p := st.partOf(f)
		reading, err := st.round.refresher.tracker.Read(st.ctx, p.Subject, st.round.moment)
		if err != nil {
			return nil, nil, err
		}
		follows := slices.ContainsFunc(f.Reads, func(read *pipeline.Flow) bool { return st.partOf(read) != nil && !st.partOf(read).skipped })
		// An open table may change before the transaction begins, and then has to be read by all in it.
		restless := reading.Remote || p.timed || !f.Alone && reading.ReadsOpenTable()
		readings, p.skipped = append(readings, reading), p.routine && !follows && !restless && !reading.Behind()
		if !p.skipped {
			needed = append(needed, f)
		}
	}
	return readings, needed, nil
}

func (st *step) runAlone(f *pipeline.Flow) error {
	return st.attempt(st.ctx, f, func(ctx context.Context, report api.Reporter) error {
		job := *st.partOf(f).attendant.Job
		job.Subject, job.Reporter, job.Parameters = st.partOf(f).Subject, report, project.ParametersOf(f.Object)
		job.ID, job.RetryOf = -time.Now().UnixMicro(), nil // It must not take over what an earlier attempt has staged.
		return st.round.refresher.kinds.Of(f.Object).Run(ctx, &job)
	})
}

func (st *step) runTogether(flows []*pipeline.Flow) error {
	runner, err := st.round.refresher.workspace.Transformer(st.ctx, st.round.project)
	if err != nil {
		return err
	}
	jobs := make([]transform.Job, len(flows))
	for i, f := range flows {
		p := st.partOf(f)
		jobs[i] = p.Transformation()
		jobs[i].SameDefinition, jobs[i].AllowDataLoss = p.routine, p.attendant.AllowDataLoss
	}
	return runner.RunTogether(st.ctx, jobs, func(ctx context.Context, i int, run transform.RunOne) error { return st.attempt(ctx, flows[i], run) })
}

// attempt runs one flow's SQL within its limits of time.
func (st *step) attempt(ctx context.Context, f *pipeline.Flow, run transform.RunOne) error {
	p, began := st.partOf(f), time.Now()
	p.attendant.workingSince.Store(&began)
	defer p.attendant.workingSince.Store(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, p.limit, errOverran)
	defer cancel()
	if timeout := f.Object.(project.Runnable).RunPolicy().Timeout; timeout > 0 && p.attendant.Continuous {
		ctx, cancel = context.WithTimeoutCause(ctx, timeout.Std(), fault.New("the refresh took longer than its timeout of %s", timeout))
		defer cancel()
	}
	err := run(ctx, &p.refresh)
	p.took, st.culprit = time.Since(began), nil
	if err != nil {
		st.culprit = f
	}
	return err
}

// finish tells the pipeline and the runs how the step has ended, and frees its flows.
func (st *step) finish(err error) {
	r := st.round.refresher
	defer r.signal()
	defer close(st.done)
	r.mu.Lock()
	defer r.mu.Unlock()
	st.ended, st.committed = true, err == nil
	blameless := st.ctx.Err() != nil || errors.Is(err, errInputsFailed) || errors.Is(err, store.ErrMomentPassed)
	for _, f := range st.Flows {
		delete(r.busy, f.Name().Key())
		switch {
		case err == nil:
			st.succeed(f)
			continue
		case blameless || st.culprit != nil && st.culprit != f:
		case errors.Is(err, errOverran):
			f.Overran(st.partOf(f).took, st.isUnbuilt)
			st.partOf(f).attendant.Logf(api.Info, "the refresh is slow, and starts again apart from the reports that don't need it")
		default:
			st.fail(f, err)
		}
		f.Abandoned()
	}
	st.round.answerRequests()
}

func (st *step) isUnbuilt(f *pipeline.Flow) bool {
	tx := st.round.store.Peek()
	return slices.ContainsFunc(project.Targets(f.Object), func(target ident.Name) bool { return tx.Records.Get(target) == nil })
}

func (st *step) succeed(f *pipeline.Flow) {
	p := st.partOf(f)
	took := p.took
	if !f.Proven() && !f.Alone && p.counts.Strategy == api.Full {
		took = 0 // A first run says little of the next.
	}
	if !p.routine {
		st.round.refresher.timed[f.Name().Key()] = transform.Timed(st.round.store.Peek(), f.Object)
	}
	f.Refreshed(took, p.worked())
	p.attendant.refreshed = true
	if p.attendant.Continuous {
		p.attendant.summary.succeeded(&p.refresh)
	}
}

func (st *step) fail(f *pipeline.Flow, err error) {
	p := st.partOf(f)
	f.Failed(time.Now(), p.took, err)
	st.round.failures[f] = err
	if p.attendant.Continuous {
		p.attendant.summary.failed(err)
	}
}
