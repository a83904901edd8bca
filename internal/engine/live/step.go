package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/fault"
	"weir/internal/flow/transform"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// step is a pipeline.Step under way.
type step struct {
	*pipeline.Step
	round      *round
	began      time.Time
	attendants map[ident.Name]*attendant
	ctx        context.Context //nolint:containedctx // Any of its attendants may cancel it.
	cancel     context.CancelFunc
	// done is closed once it has ended, and committed is set before that if it has succeeded.
	done      chan struct{}
	committed bool

	refreshes map[*pipeline.Flow]*refresh
	// culprit is the flow whose SQL has failed, if one has.
	culprit *pipeline.Flow
}

var (
	errOverran      = errors.New("it holds up other flows")
	errInputsFailed = errors.New("a step before it has not committed")
)

func (st *step) attendantOf(f *pipeline.Flow) *attendant { return st.attendants[f.Name().Key()] }

func (st *step) run() error {
	rd := st.round
	for _, before := range st.After {
		select {
		case <-rd.steps[before].done:
		case <-st.ctx.Done():
			return st.ctx.Err()
		}
		if !rd.steps[before].committed {
			return errInputsFailed
		}
	}
	if !st.Urgent {
		if err := rd.slowSteps.Acquire(st.ctx, 1); err != nil {
			return err
		}
		defer rd.slowSteps.Release(1)
	}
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

// read returns what each flow is about to read, and the flows that may have anything to do.
func (st *step) read() (readings []*freshness.Reading, needed []*pipeline.Flow, err error) {
	rd, tx := st.round, st.round.store.Peek()
	st.refreshes = map[*pipeline.Flow]*refresh{}
	for _, f := range st.Flows {
		reading, err := rd.tracker.Read(st.ctx, rd.subject(f), rd.moment)
		if err != nil {
			return nil, nil, err
		}
		a := st.attendantOf(f)
		follows := slices.ContainsFunc(f.Reads, func(read *pipeline.Flow) bool { return slices.Contains(needed, read) })
		// An open table may change before the transaction begins, and then has to be read by all in it.
		restless := reading.Remote || transform.Timed(tx, f.Object) || !f.Alone && reading.ReadsOpenTable()
		skipped := a.Continuous && st.isProven(f) && !follows && !restless && !reading.Behind()
		readings, st.refreshes[f] = append(readings, reading), &refresh{attendant: a, skipped: skipped}
		if !skipped {
			needed = append(needed, f)
		}
	}
	return readings, needed, nil
}

func (st *step) isProven(f *pipeline.Flow) bool {
	st.round.mu.Lock()
	defer st.round.mu.Unlock()
	return f.Proven()
}

func (st *step) runAlone(f *pipeline.Flow) error {
	return st.attempt(st.ctx, f, func(ctx context.Context, report api.Reporter) error {
		job := *st.attendantOf(f).Job
		job.Subject, job.Reporter = st.round.subject(f), report
		job.Parameters, job.ID = project.ParametersOf(f.Object), -time.Now().UnixMicro() // It must not take over what an earlier refresh has staged.
		return st.round.kinds.Of(f.Object).Run(ctx, &job)
	})
}

func (st *step) runTogether(flows []*pipeline.Flow) error {
	runner, err := st.round.workspace.Transformer(st.ctx, st.round.project)
	if err != nil {
		return err
	}
	jobs := make([]transform.Job, len(flows))
	for i, f := range flows {
		a := st.attendantOf(f)
		jobs[i] = st.round.subject(f).Transformation()
		jobs[i].SameDefinition, jobs[i].AllowDataLoss = a.Continuous && st.isProven(f), a.AllowDataLoss
	}
	return runner.RunTogether(st.ctx, jobs, func(ctx context.Context, i int, run transform.RunOne) error { return st.attempt(ctx, flows[i], run) })
}

// attempt runs one flow's SQL within its limits of time.
func (st *step) attempt(ctx context.Context, f *pipeline.Flow, run transform.RunOne) error {
	a, began := st.attendantOf(f), time.Now()
	st.round.mu.Lock()
	ctx, cancel := context.WithTimeoutCause(ctx, f.Limit(), errOverran)
	a.workingSince = began
	st.round.mu.Unlock()
	defer cancel()
	if timeout := f.Object.(project.Runnable).RunPolicy().Timeout; timeout > 0 && a.Continuous {
		ctx, cancel = context.WithTimeoutCause(ctx, timeout.Std(), fault.New("the refresh took longer than its timeout of %s", timeout))
		defer cancel()
	}
	err := run(ctx, st.refreshes[f])
	st.refreshes[f].took, st.culprit = time.Since(began), nil
	if err != nil {
		st.culprit = f
	}
	st.round.mu.Lock()
	defer st.round.mu.Unlock()
	a.workingSince = time.Time{}
	return err
}

// finish tells the pipeline and the runs how the step has ended, and frees its flows.
func (st *step) finish(err error) {
	rd := st.round
	defer rd.signal()
	defer close(st.done)
	rd.mu.Lock()
	defer rd.mu.Unlock()
	st.committed = err == nil
	blameless := st.ctx.Err() != nil || errors.Is(err, errInputsFailed) || errors.Is(err, store.ErrMomentPassed)
	for _, f := range st.Flows {
		delete(rd.Refresher.steps, f.Name().Key())
		switch {
		case err == nil:
			st.succeed(f)
			continue
		case blameless || st.culprit != nil && st.culprit != f:
		case errors.Is(err, errOverran):
			f.Overran(st.refreshes[f].took, st.isUnbuilt)
		default:
			st.fail(f, err)
		}
		f.Abandoned()
	}
}

func (st *step) isUnbuilt(f *pipeline.Flow) bool {
	tx := st.round.store.Peek()
	return slices.ContainsFunc(project.Targets(f.Object), func(target ident.Name) bool { return tx.Records.Get(target) == nil })
}

func (st *step) succeed(f *pipeline.Flow) {
	a, r := st.attendantOf(f), st.refreshes[f]
	took := r.took
	if !f.Proven() && !f.Alone && r.counts.Strategy == api.Full {
		took = 0 // A first run says little of the next.
	}
	f.Refreshed(took, r.worked())
	if a.Continuous {
		a.summary.succeeded(r)
		return
	}
	if a.adopt != nil {
		a.adopt(st.round.moment)
	}
	a.end(nil)
}

func (st *step) fail(f *pipeline.Flow, err error) {
	var took time.Duration
	if r := st.refreshes[f]; r != nil {
		took = r.took
	}
	f.Failed(time.Now(), took)
	if a := st.attendantOf(f); a.Continuous {
		a.summary.failed(err)
	} else {
		a.end(err)
	}
}
