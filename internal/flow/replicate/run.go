package replicate

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/flow/replicate/freshness"
)

// Options say how a flow is run.
type Options struct {
	// Stay keeps a continuous flow going. Otherwise a run takes what is pending and ends.
	Stay bool
	// Deployed says that the run follows a deploy, so that its patterns are matched anew.
	Deployed bool
	// Earlier is what became of the objects in the try that this one repeats.
	// Those that are loaded in every run, and were, are not loaded again.
	Earlier []api.ObjectRun
	// Upstream is set for a flow that reads local tables.
	Upstream Upstream
	// BeforeCapture, unless nil, is called when the flow is about to start its first capture in a source.
	BeforeCapture func(ctx context.Context, connection string)
}

// run is one run of a flow.
type run struct {
	*Runner
	options    Options
	continuous bool
	// verifyOnly, unless nil, is the verification that is the run's only purpose.
	verifyOnly *verification
	began      time.Time
	monitor    *monitor
	limits     threadLimits
	loads      sync.WaitGroup
	// done is closed when the run is over.
	done chan struct{}

	passState
	sharedState
}

// threadLimits hold a flow to its threads setting.
type threadLimits struct{ readers, writers, comparers limiter }

// passState is what one pass leaves for the next.
type passState struct {
	// freshness is nil before the first pass.
	freshness *freshness.Flow
	// until is where a run that is not continuous ends in each capture, at the earliest.
	until map[connector.Method]change.Position
	// caughtUp is set if the last pass reached the end that it had set itself.
	caughtUp bool
	// connected is set once the source has answered. The connections stay open from one pass to the next, until disconnect.
	connected  bool
	disconnect func()
}

// sharedState is the part of a run that loads and commands change too. Its mutex guards the rest.
type sharedState struct {
	mu   sync.Mutex
	flow Flow
	// rematch is set after a deploy, until a pass has matched the flow's patterns again.
	rematch bool
	// endPass ends the pass under way, and passed is closed once it has.
	endPass   context.CancelCauseFunc
	passed    chan struct{}
	attempts  map[string]*attempt
	verifying *verification
	catchUp   catchUp
	// outage is a load's error that concerns the whole flow.
	outage error
}

// errRestartPass ends a pass so that the next sees something new.
var errRestartPass = errors.New("the pass is to start over")

// maxOutages is how often a run that is not continuous goes on after losing its source.
const maxOutages = 4

// Run runs a flow until it has taken what was pending, or with Stay until it
// is stopped. When one object fails, the others go on, and it returns the error.
func (r *Runner) Run(ctx context.Context, f Flow, options Options, reporter api.Reporter) error {
	return r.execute(ctx, r.newRun(f, options, reporter))
}

func (r *Runner) newRun(f Flow, options Options, reporter api.Reporter) *run {
	return &run{
		Runner: r, options: options, continuous: options.Stay, began: time.Now(),
		monitor: newMonitor(reporter, options.Stay), done: make(chan struct{}),
		passState:   passState{until: map[connector.Method]change.Position{}, disconnect: func() {}},
		sharedState: sharedState{flow: f, rematch: options.Deployed, attempts: map[string]*attempt{}},
	}
}

// execute waits until the flow has no other run, and then makes the run's passes.
func (r *Runner) execute(ctx context.Context, run *run) error {
	name := run.flow.Name.Key()
	for {
		r.runsMu.Lock()
		other := r.runs[name]
		if other == nil {
			r.runs[name] = run
		}
		r.runsMu.Unlock()
		if other == nil {
			break
		}
		select {
		case <-other.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	defer func() {
		r.runsMu.Lock()
		defer r.runsMu.Unlock()
		delete(r.runs, name)
		close(run.done)
	}()
	err := run.loop(ctx)
	run.saveFreshness(ctx, 0)
	run.monitor.end(err)
	return err
}

// loop makes passes until the run is over, and waits out outages. A graceful stop ends all work but the commit under way.
func (r *run) loop(ctx context.Context) error {
	work, cancel := api.UntilDrain(ctx)
	defer func() { r.disconnect() }()
	defer r.loads.Wait()
	defer cancel()
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = 200*time.Millisecond, 2, 15*time.Second
	stale := stalePasses{resets: r.continuous}
	for outages := 0; ; {
		began := time.Now()
		var finished bool
		err := r.interruptible(work, func(pass context.Context) (err error) {
			finished, err = r.pass(passContexts{pass, work, ctx})
			return err
		})
		if !finished && errors.Is(err, connector.ErrStale) {
			err = stale.add(time.Now())
		}
		switch {
		case finished:
			return err
		case work.Err() != nil:
			return context.Canceled
		case err == nil || errors.Is(err, errRestartPass) || errors.Is(err, connector.ErrYielded):
			continue
		case fault.KindOf(err) != fault.Transient || !r.continuous && (!r.connected || outages == maxOutages):
			return err
		}
		outages++
		if time.Since(began) > pauses.MaxInterval {
			pauses.Reset()
		}
		pause := pauses.NextBackOff().Round(100 * time.Millisecond)
		r.monitor.retrying(err, pause)
		r.answerOutage(err)
		if r.interruptible(work, func(ctx context.Context) error { return connector.Sleep(ctx, pause) }) != nil {
			pauses.Reset() // A command has ended the pause, and waits for the result.
		}
	}
}

// passContexts are the contexts of a pass's three kinds of work.
type passContexts struct {
	pass, loads, commits context.Context
}

// interruptible runs work, which wake ends early.
func (r *run) interruptible(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	passed := make(chan struct{})
	defer close(passed)
	r.mu.Lock()
	r.endPass, r.passed = cancel, passed
	r.mu.Unlock()
	err := work(ctx)
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// wake ends the pass under way, and returns a channel that is closed once it has.
func (r *run) wake() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.endPass == nil {
		none := make(chan struct{})
		close(none)
		return none
	}
	r.endPass(errRestartPass)
	return r.passed
}

// interrupt ends the pass under way and waits for that, so that the run goes on with the flow's new controls. The run may be nil.
func (r *run) interrupt(ctx context.Context) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	for _, a := range r.attempts {
		a.allowRetry()
	}
	r.mu.Unlock()
	select {
	case <-r.wake():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
