package runs

import (
	"context"
	"errors"
	"net/http"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
)

// startDetached hands a run to the server, and returns it as soon as it has begun.
func (rn *Runner) startDetached(ctx context.Context, s workspace.Subject, o runOptions) (api.Run, error) {
	if j := rn.claims.job(s.Name()); j != nil && !j.continuous && !o.simulate {
		return api.Run{}, stillRunning(s, j.id)
	}
	began, failed := make(chan int64, 1), make(chan error, 1)
	o.detach, o.began = false, func(id int64) { began <- id }
	taken := rn.background.run(func(server context.Context) {
		if _, err := rn.run(server, s, o); err != nil {
			failed <- err
		}
	})
	if !taken {
		return api.Run{}, fault.Invalidf("only a server can continue a run after the command has ended").Fix("start `weir serve`, or leave out --detach")
	}
	select {
	case id := <-began:
		return rn.runByID(ctx, id)
	case err := <-failed:
		return api.Run{}, err
	case <-ctx.Done():
		return api.Run{}, ctx.Err()
	}
}

func stillRunning(s workspace.Subject, run int64) error {
	return api.Refuse(http.StatusConflict, fault.New("%s is running", s.Name()).Fix("wait for run %d, or end it with `weir cancel`", run))
}

// runOptions says how a run is to go.
type runOptions struct {
	trigger api.Trigger
	// user is who asked for it over the network.
	user string
	// detach leaves the run to the server.
	detach bool
	// parent is the chain that starts it, if any.
	parent *job
	// arguments are values for the object's parameters.
	arguments map[string]string
	// simulate writes nothing, and uses the definitions that it is given.
	simulate bool
	// allowDataLoss lets the work discard what the deploy before it could not foresee.
	allowDataLoss bool
	// continuous keeps a continuous flow active. Without it, the flow takes what is pending and ends.
	continuous bool
	// skipIfRunning records a skipped run where another would wait.
	skipIfRunning bool
	// retryOf is the earlier run that this one repeats, if any.
	retryOf *api.Run
	// attempts, unless nil, take the place of the object's own retry and timeout.
	attempts *project.Attempts
	// A live flow in a chain is refreshed with some others, and round adopts the moment of that.
	with  []ident.Name
	round *freshness.Moment
	// began, unless nil, is told the run's id as soon as it has one.
	began func(id int64)
}

// start runs what a name or a selection means in p.
func (rn *Runner) start(ctx context.Context, p *project.Project, name string, o runOptions) (api.Run, error) {
	s, err := rn.resolve(ctx, p, name, o)
	if err != nil {
		return api.Run{}, err
	}
	return rn.run(ctx, s, o)
}

// resolve returns what a name or a selection means, if that can run with the options.
func (rn *Runner) resolve(ctx context.Context, p *project.Project, name string, o runOptions) (s workspace.Subject, err error) {
	if project.IsSelection(name) {
		s, err = rn.selection(ctx, p, name, o.arguments)
	} else {
		s, err = rn.workspace.FindIn(p, name)
	}
	if err != nil {
		return s, err
	}
	if _, ok := project.AsRunnable(s.Object); !ok {
		return s, workspace.NotRunnable(s.Name().String(), p.Writer(s.Name()))
	}
	if o.simulate && (!rn.kinds.Of(s.Object).Simulates || isSelection(s)) {
		return s, fault.Invalidf("%s can't be simulated", s.Name()).Fix("--simulate takes one transformation flow, data flow, procedure or persisted view")
	}
	_, err = project.ParametersOf(s.Object).With(o.arguments)
	return s, fault.At(s.Name().String(), err)
}

// run waits for the object to be free, and runs it as it is deployed then. An
// error means that there was no run; a run that failed says so itself.
func (rn *Runner) run(ctx context.Context, s workspace.Subject, o runOptions) (api.Run, error) {
	if o.detach {
		return rn.startDetached(ctx, s, o)
	}
	if o.simulate || isSelection(s) {
		return rn.execute(ctx, &claim{}, s, o)
	}
	if rn.workspace.Plan().Flow(s.Name()) != nil && !rn.isRefreshed(s, o.arguments) {
		return api.Run{}, fault.Invalidf("%s is kept fresh with the parameters in its file, so a result for others would not last", s.Name()).
			Fix("change them in the file, or try others with --simulate")
	}
	mode := claimWait
	if o.continuous {
		mode = claimIfUnwanted
	} else if o.skipIfRunning {
		mode = claimOrFail
	}
	c, err := rn.claims.take(ctx, mode, s.Name())
	if errors.Is(err, errRunning) {
		return rn.skip(ctx, s, o, "its previous run is still going")
	} else if err != nil {
		return api.Run{}, err
	}
	defer rn.claims.release(c)
	if s, err = rn.workspace.AsDeployed(s.Name()); err != nil {
		return api.Run{}, err
	}
	if err := errors.Join(rn.clearStopped(s), rn.clearCancelled(s)); err != nil {
		return api.Run{}, err
	}
	if rn.workspace.Live(s.Name()) && !s.Continuous() {
		defer rn.ensureRunning(s.Name())
	}
	return rn.execute(ctx, c, s, o)
}
