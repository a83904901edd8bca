package runs

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
)

// run starts work under the server's context, and reports whether there is a server.
func (k *background) run(work func(context.Context)) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if ctx := k.ctx; ctx != nil {
		k.running.Go(func() { work(ctx) })
	}
	return k.ctx != nil
}

// background holds a server's goroutines: one for each continuous flow and each detached run.
type background struct {
	mu sync.Mutex
	// ctx is the server's, and nil while there is none.
	ctx     context.Context
	wake    map[ident.Name]chan struct{}
	running sync.WaitGroup
}

func (k *background) open(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.ctx, k.wake = ctx, map[ident.Name]chan struct{}{}
}

func (k *background) close() {
	k.mu.Lock()
	k.ctx = nil
	for _, wake := range k.wake {
		close(wake) // each finds the claims closed, and ends
	}
	k.mu.Unlock()
	k.running.Wait()
}

// ensureRunning makes the server, if there is one, start a continuous flow now unless it is running or held.
func (rn *Runner) ensureRunning(name ident.Name) {
	k := &rn.background
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ctx == nil {
		return
	}
	wake, ok := k.wake[name.Key()]
	if !ok {
		ctx := k.ctx
		wake = make(chan struct{}, 1)
		k.wake[name.Key()] = wake
		k.running.Go(func() { rn.restartLoop(ctx, name, wake) })
	}
	select {
	case wake <- struct{}{}:
	default:
	}
}

// restartLoop runs a flow whenever it is woken, and again, ever more slowly, after each failure.
func (rn *Runner) restartLoop(ctx context.Context, name ident.Name, wake chan struct{}) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = 5*time.Second, 2, 10*time.Minute
	var again <-chan time.Time
	for {
		select {
		case <-wake:
			pauses.Reset()
		case <-again:
		}
		began := time.Now()
		j, err := rn.runContinuousOnce(ctx, name)
		if time.Since(began) > pauses.MaxInterval {
			pauses.Reset()
		}
		switch {
		case errors.Is(err, api.ErrClosing) || errors.Is(err, context.Canceled):
			return
		case err != nil:
			feed.Notify(ctx, "%s: %v", name, err)
			again = time.After(pauses.NextBackOff())
		case j == nil:
			again = nil
		case j.stopping():
			again = time.After(0)
		default:
			again = time.After(pauses.NextBackOff())
		}
	}
}

// runContinuousOnce runs a flow until it ends, if it is wanted.
func (rn *Runner) runContinuousOnce(ctx context.Context, name ident.Name) (*job, error) {
	c, err := rn.claims.take(ctx, claimIfUnwanted, name)
	if err != nil {
		return nil, err
	}
	defer rn.claims.release(c)
	s, wanted, err := rn.shouldRun(name)
	if !wanted {
		return nil, err
	}
	_, err = rn.execute(ctx, c, s, runOptions{trigger: api.ByServer, continuous: true})
	return c.job, err
}

// shouldRun reports whether a flow is deployed, to stay active, and not held.
func (rn *Runner) shouldRun(name ident.Name) (s workspace.Subject, wanted bool, err error) {
	p, err := rn.workspace.Deployed()
	if p == nil {
		return s, false, err
	}
	s = workspace.Subject{Project: p, Object: p.Object(name)}
	held, err := rn.workspace.Held(name)
	return s, rn.workspace.StaysActive(s) && held == "" && err == nil, err
}

// StartContinuous has a server keep those deployed flows running that are continuous, or that some freshness depends on.
func (rn *Runner) StartContinuous(ctx context.Context) error {
	rn.planning.Lock()
	defer rn.planning.Unlock()
	p, err := rn.workspace.Deployed()
	if p == nil || !rn.workspace.Serving {
		return err
	}
	before := rn.workspace.Plan()
	err = rn.refresher.Replan(ctx, p)
	for _, object := range p.Objects() {
		name := object.Head().Name
		if j := rn.claims.job(name); j != nil && j.continuous && !reflect.DeepEqual(before.Demand(name), rn.workspace.Plan().Demand(name)) {
			j.stop(preempted)
		}
		if rn.workspace.StaysActive(workspace.Subject{Project: p, Object: object}) {
			rn.ensureRunning(name)
		}
	}
	return err
}

// clearStopped notes that a run is giving a stopped flow a capture again. Only
// `weir run` of the flow itself has a server keep it active.
func (rn *Runner) clearStopped(s workspace.Subject) error {
	if held, err := rn.workspace.Held(s.Name()); held != api.Stopped {
		return err
	}
	if s.Continuous() {
		return rn.workspace.Hold(s.Name(), api.Cancelled)
	}
	return rn.workspace.Hold(s.Name(), "")
}

// clearCancelled lets a server keep a flow running again that is not continuous by itself, but for some freshness.
func (rn *Runner) clearCancelled(s workspace.Subject) error {
	if held, err := rn.workspace.Held(s.Name()); held != api.Cancelled || s.Continuous() {
		return err
	}
	return rn.workspace.Hold(s.Name(), "")
}
