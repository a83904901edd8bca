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
	// BeforeCapture, unless nil, is called when the flow is about to start its first capture in a source.
	BeforeCapture func(ctx context.Context, connection string)
}

// run is one run of a flow.
type run struct {
	*Runner
	continuous bool
	monitor    *monitor
	earlier    []api.ObjectRun
	began      time.Time
	// beforeCapture may be nil.
	beforeCapture func(ctx context.Context, connection string)
	// freshness is nil before the first pass.
	freshness *freshness.Flow
	// readers, writers and comparers hold the flow to its threads.
	readers, writers, comparers limiter
	loads                       sync.WaitGroup
	// done is closed when the run is over.
	done chan struct{}
	// until is where a run that is not continuous ends in each capture, at the earliest.
	until map[connector.Method]change.Position
	// caughtUp is set if the last pass reached the end that it had set itself.
	caughtUp bool
	// verifyOnly, unless nil, is the verification for which alone the run is made.
	verifyOnly *verification
	// connected is set once the source has answered.
	connected     bool
	releaseSource func()

	mu      sync.Mutex
	flow    Flow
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
	return r.execute(ctx, &run{
		flow: f, continuous: options.Stay, rematch: options.Deployed, earlier: options.Earlier, beforeCapture: options.BeforeCapture,
		monitor: newMonitor(reporter, options.Stay),
	})
}

func (r *Runner) execute(ctx context.Context, run *run) error {
	run.Runner, run.done, run.attempts = r, make(chan struct{}), map[string]*attempt{}
	run.until, run.began = map[connector.Method]change.Position{}, time.Now()
	name := run.flow.Name.Key()
	for {
		r.mu.Lock()
		other := r.runs[name]
		if other == nil {
			r.runs[name] = run
		}
		r.mu.Unlock()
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
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.runs, name)
		close(run.done)
	}()
	err := run.loop(ctx)
	run.saveFreshness(ctx, 0)
	run.monitor.end(err)
	return err
}

// loop makes passes. The first stage of stopping ends all but the commit in hand, which has ctx.
func (r *run) loop(ctx context.Context) error {
	work, cancel := api.UntilDrain(ctx)
	r.releaseSource = func() {}
	defer func() { r.releaseSource() }()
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
			pauses.Reset() // Someone has steered the flow, and waits for the result.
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

// interrupt returns when all that a run does follows from the controls as they are now. The run may be nil.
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
