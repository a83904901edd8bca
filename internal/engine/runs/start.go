package runs

import (
	"context"
	"maps"
	"time"

	"weir/internal/api"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/replicate"
	"weir/internal/project"
)

// Retry implements api.Chains.
func (ctl *Control) Retry(ctx context.Context, r api.RetryRequest, watch api.Watch) (api.Run, error) {
	if s, err := ctl.workspace.Find(r.Name); err == nil && s.Continuous() {
		return ctl.Run(ctx, api.RunRequest{Name: r.Name, AllowDataLoss: r.AllowDataLoss, Detach: r.Detach}, watch)
	}
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	p, err := ctl.deploys.DeployFirst(ctx, r.AllowDataLoss, func(p *project.Project) error {
		_, err := ctl.runner.resolve(ctx, p, r.Name, runOptions{})
		return err
	})
	if err != nil {
		return api.Run{}, err
	}
	s, err := ctl.runner.resolve(ctx, p, r.Name, runOptions{})
	if err != nil {
		return api.Run{}, err
	}
	last, err := ctl.runner.LastRun(s.Name())
	switch {
	case err != nil:
		return api.Run{}, err
	case last == nil:
		return api.Run{}, fault.Invalidf("%s has not run yet, so there is nothing to retry", s.Name()).Fix("start it with `weir run`")
	case !last.Ended():
		return api.Run{}, stillRunning(s, last.ID)
	case last.Status == api.Completed:
		feed.Notify(ctx, "nothing to retry: run %d of %s completed", last.ID, s.Name())
		return *last, nil
	}
	o := optionsFor(ctx)
	o.arguments, o.retryOf, o.detach = maps.Clone(last.Parameters), last, r.Detach
	if !isSelection(s) {
		maps.DeleteFunc(o.arguments, func(name, _ string) bool {
			_, declared := project.ParametersOf(s.Object).Lookup(name)
			return !declared
		})
	}
	return ctl.runner.start(ctx, p, r.Name, o)
}

// optionsFor returns the options for a run that a caller asks for.
func optionsFor(ctx context.Context) runOptions {
	if caller := api.CallerOf(ctx); caller.Address != "" {
		return runOptions{trigger: api.ByAPI, user: caller.User}
	}
	return runOptions{trigger: api.ByCommand}
}

// Run implements api.Control.
func (ctl *Control) Run(ctx context.Context, r api.RunRequest, watch api.Watch) (api.Run, error) {
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	asked, o := time.Now(), optionsFor(ctx)
	o.arguments, o.simulate, o.allowDataLoss, o.detach = r.Parameters, r.Simulate, r.AllowDataLoss, r.Detach
	// A request that is refused deploys nothing.
	validate := func(p *project.Project) error {
		_, err := ctl.runner.resolve(ctx, p, r.Name, o)
		return err
	}
	var p *project.Project
	var err error
	if r.Simulate {
		p, err = ctl.workspace.Intended()
	} else {
		p, err = ctl.deploys.DeployFirst(ctx, r.AllowDataLoss, validate)
	}
	if err != nil {
		return api.Run{}, err
	}
	s, err := ctl.runner.resolve(ctx, p, r.Name, o)
	if err == nil && r.Simulate {
		err = ctl.workspace.AuthorizeTrial(api.CallerOf(ctx), s)
	}
	if err != nil {
		return api.Run{}, err
	}
	// A variable that is not set is a fault of the project, not of a run.
	for _, connection := range append(project.ConnectionsOf(s.Object), p.RuntimeOf(s.Object)) {
		if _, err := p.Endpoint(connection); err != nil && connection != "" {
			return api.Run{}, err
		}
	}
	o.continuous = s.Continuous() && (ctl.workspace.Serving || project.ReplicationOf(s.Object).Continuous())
	if o.continuous {
		return ctl.runContinuous(ctx, s, o, asked)
	}
	return ctl.runner.run(ctx, s, o)
}

// runContinuous lets a flow that was cancelled or stopped run again. Only Resume ends a pause.
func (ctl *Control) runContinuous(ctx context.Context, s workspace.Subject, o runOptions, asked time.Time) (api.Run, error) {
	held, err := ctl.workspace.Held(s.Name())
	if err == nil && held != api.Paused {
		err = ctl.workspace.Hold(s.Name(), "")
	}
	switch {
	case err != nil:
		return api.Run{}, err
	case !ctl.workspace.Serving:
		return ctl.runner.run(ctx, s, o)
	case held == api.Paused:
		run, err := ctl.runner.skip(ctx, s, o, "it is paused")
		return notCaughtUp(run, replicate.Paused(s.Name().Name)), err
	}
	return ctl.catchUp(ctx, s, asked, o.detach)
}
