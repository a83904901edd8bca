package runs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"weir/internal/api"
	"weir/internal/engine/feed"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
)

// Deploys is what commands need of deploying.
type Deploys interface {
	DeployFirst(ctx context.Context, allowDataLoss bool, validate func(*project.Project) error) (*project.Project, error)
	StopRemoved(ctx context.Context, name string) (result api.Outcome, found bool, err error)
}

// Control carries out the commands that start, pause and stop runs.
type Control struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry
	runner    *Runner
	deploys   Deploys
}

// NewControl returns the commands for a Runner.
func NewControl(runner *Runner, deploys Deploys) *Control {
	return &Control{workspace: runner.workspace, kinds: runner.kinds, runner: runner, deploys: deploys}
}

// Admits reports whether a request from another process is answered now.
func (ctl *Control) Admits(access api.Access) bool {
	switch {
	case access.Reads || access.Anyone:
		return true
	case ctl.workspace.Serving:
		return !ctl.runner.Stopping()
	case access.Flow == "":
		return false
	}
	flow, err := ctl.workspace.Find(access.Flow)
	if err != nil {
		// A wrong name is refused at once, not after waiting for the folder.
		return len(ctl.runner.claims.all()) > 0
	}
	return ctl.runner.claims.job(flow.Name()) != nil
}

// Cancel implements api.Control. A continuous flow stays off until it is run or resumed.
func (ctl *Control) Cancel(ctx context.Context, r api.CancelRequest) (api.Run, error) {
	j, s, err := ctl.findCancelTarget(api.CallerOf(ctx), r.Name)
	if err != nil {
		return api.Run{}, err
	}
	if ctl.workspace.StaysActive(s) && (j == nil || j.continuous) {
		if err := ctl.holdUnlessHeld(s, api.Cancelled); err != nil {
			return api.Run{}, err
		}
	}
	if j == nil {
		j = ctl.runner.claims.job(s.Name())
	}
	if j == nil {
		return ctl.cancelIdle(ctx, s)
	}
	j.stop(cancelled)
	select {
	case <-j.done:
		return j.Snapshot(), nil
	case <-ctx.Done():
		return api.Run{}, ctx.Err()
	}
}

// findCancelTarget returns the run that has an id or a selection, or else only the object that has a name.
func (ctl *Control) findCancelTarget(caller api.Caller, text string) (*job, workspace.Subject, error) {
	for _, j := range ctl.runner.claims.all() {
		if strconv.FormatInt(j.id, 10) == text || (isSelection(j.Subject) || j.simulate) && strings.EqualFold(j.Name().Name, text) {
			return j, j.Subject, nil
		}
	}
	s, err := ctl.workspace.Find(text)
	// Digits may be the name of an object too, in a space other than the run's.
	unknown := err != nil || !caller.Can(api.Integrator, s.Name().Space)
	if _, notID := strconv.Atoi(text); unknown && (notID == nil || project.IsSelection(text)) {
		err = api.Refuse(http.StatusConflict, fault.New("run %s is not running", text))
	}
	return nil, s, err
}

// cancelIdle answers for an object that is not running. A continuous flow may
// be between two attempts, and holding it has cancelled the next.
func (ctl *Control) cancelIdle(ctx context.Context, s workspace.Subject) (api.Run, error) {
	if ctl.workspace.StaysActive(s) {
		// An attempt may be about to begin.
		c, err := ctl.runner.claims.take(ctx, claimByCancelling, s.Name())
		if err != nil {
			return api.Run{}, err
		}
		ctl.runner.claims.release(c)
	}
	last, err := ctl.runner.LastRun(s.Name())
	if err != nil {
		return api.Run{}, err
	}
	if last == nil || !ctl.workspace.StaysActive(s) {
		return api.Run{}, fault.New("%s is not running", s.Name())
	}
	return *last, nil
}

func (ctl *Control) holdUnlessHeld(s workspace.Subject, why api.Status) error {
	if held, err := ctl.workspace.Held(s.Name()); held != "" || err != nil {
		return err
	}
	return ctl.workspace.Hold(s.Name(), why)
}

// withHold holds a flow, and undoes that if work fails.
func (ctl *Control) withHold(s workspace.Subject, why api.Status, work func() error) error {
	was, err := ctl.workspace.Held(s.Name())
	if err != nil {
		return err
	}
	if err := ctl.workspace.Hold(s.Name(), why); err != nil {
		return err
	}
	if err := work(); err != nil {
		err = errors.Join(err, ctl.workspace.Hold(s.Name(), was))
		ctl.runner.ensureRunning(s.Name())
		return err
	}
	return nil
}

// findCapable returns a deployed object and its kind, if that kind supports a command.
func (ctl *Control) findCapable(name, verb string, can func(kinds.Kind) bool) (workspace.Subject, kinds.Kind, error) {
	s, err := ctl.workspace.Find(name)
	if err != nil {
		return s, kinds.Kind{}, err
	}
	k := ctl.kinds.Of(s.Object)
	if _, runs := project.AsRunnable(s.Object); runs && can(k) {
		return s, k, nil
	}
	refusal := fault.Invalidf("%s is a %s, which can't be %s", s.Name(), s.Object.Kind(), verb)
	if runnable, ok := project.AsRunnable(s.Object); ok && runnable.RunPolicy().Schedule != nil && (verb == "paused" || verb == "resumed") {
		refusal = refusal.Fix("`weir schedule` pauses and resumes its schedule")
	} else if ctl.workspace.Live(s.Name()) && (verb == "paused" || verb == "resumed") {
		refusal = refusal.Fix("`weir cancel` ends its refreshes, and `weir run` starts them again")
	} else if table, ok := s.Object.(*project.RemoteTable); ok && table.Access == project.Live {
		refusal = refusal.Fix("it keeps no replica; for one, set access: snapshot or real_time")
	} else if writer := s.Project.Writer(s.Name()); writer != nil && writer != s.Object {
		refusal = refusal.Fix("name %s, which writes it", writer.Head().Name)
	}
	return s, k, refusal
}

func outcome(s workspace.Subject, object, format string, args ...any) api.Outcome {
	what := s.Name().String()
	if object != "" {
		what = object + " in " + what
	}
	return api.Outcome{Space: s.Name().Space, Name: s.Name().Name, Message: what + " " + fmt.Sprintf(format, args...)}
}

// Pause implements api.Control.
func (ctl *Control) Pause(ctx context.Context, r api.FlowRequest) (api.Outcome, error) {
	s, k, err := ctl.findCapable(r.Name, "paused", func(k kinds.Kind) bool { return k.Pause != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	if err := ctl.refuseStopped(s); err != nil {
		return api.Outcome{}, err
	}
	pause := func() error { return k.Pause(ctx, s, r.Object) }
	if r.Object == "" {
		err = ctl.withHold(s, api.Paused, pause)
	} else {
		err = pause()
	}
	return outcome(s, r.Object, "is paused; the source keeps its changes until `weir resume`"), err
}

// Resume implements api.Control.
func (ctl *Control) Resume(ctx context.Context, r api.FlowRequest) (api.Outcome, error) {
	s, k, err := ctl.findCapable(r.Name, "resumed", func(k kinds.Kind) bool { return k.Resume != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	if err := ctl.refuseStopped(s); err != nil {
		return api.Outcome{}, err
	}
	if err := k.Resume(ctx, s, r.Object); err != nil {
		return api.Outcome{}, err
	}
	if r.Object == "" {
		if err := ctl.workspace.Hold(s.Name(), ""); err != nil {
			return api.Outcome{}, err
		}
		ctl.runner.ensureRunning(s.Name())
	}
	if ctl.runner.claims.job(s.Name()) != nil || ctl.workspace.Serving && ctl.workspace.StaysActive(s) {
		return outcome(s, r.Object, "is resumed"), nil
	}
	return outcome(s, r.Object, "is resumed, and catches up in its next run"), nil
}

// Stop implements api.Control.
func (ctl *Control) Stop(ctx context.Context, r api.StopRequest) (api.Outcome, error) {
	s, k, err := ctl.findCapable(r.Name, "stopped", func(k kinds.Kind) bool { return k.Stop != nil })
	if err != nil {
		if result, found, err := ctl.deploys.StopRemoved(ctx, r.Name); found || err != nil {
			return result, err
		}
		return api.Outcome{}, err
	}
	err = ctl.withHold(s, api.Stopped, func() error {
		c, err := ctl.runner.claims.take(ctx, claimByCancelling, s.Name())
		if err != nil {
			return err
		}
		defer ctl.runner.claims.release(c)
		// A run that was ahead in the queue has lifted the hold.
		return errors.Join(ctl.workspace.Hold(s.Name(), api.Stopped), k.Stop(ctx, s))
	})
	return outcome(s, "", "is stopped; it has no capture left in the source, and its tables keep their rows"), err
}

// Set implements api.Control.
func (ctl *Control) Set(ctx context.Context, r api.SetRequest) (api.Outcome, error) {
	s, k, err := ctl.findCapable(r.Name, "given run settings", func(k kinds.Kind) bool { return k.Set != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(r.Values)) {
		pairs = append(pairs, key+"="+r.Values[key])
	}
	return outcome(s, "", "now has %s", strings.Join(pairs, ", ")), k.Set(ctx, s, r.Values)
}

// Reload implements api.Control.
func (ctl *Control) Reload(ctx context.Context, r api.ReloadRequest, watch api.Watch) (api.Outcome, error) {
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	// Whoever runs the flow in the foreground keeps the definitions that it began with.
	if ctl.workspace.Serving || len(ctl.runner.claims.all()) == 0 {
		validate := func(p *project.Project) error {
			_, err := p.Find(r.Name)
			return err
		}
		if _, err := ctl.deploys.DeployFirst(ctx, r.AllowDataLoss, validate); err != nil {
			return api.Outcome{}, err
		}
	}
	s, k, err := ctl.findCapable(r.Name, "reloaded", func(k kinds.Kind) bool { return k.Reload != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	if err := k.Reload(ctx, s, r); err != nil {
		return api.Outcome{}, err
	}
	if j := ctl.runner.claims.job(s.Name()); j != nil && j.continuous && s.Continuous() {
		return outcome(s, r.Object, "is being loaded again by run %d", j.id), nil
	}
	if r.NextRun {
		return outcome(s, r.Object, "loads in full in its next run"), nil
	}
	o := optionsFor(ctx)
	o.allowDataLoss, o.detach = r.AllowDataLoss, r.Detach
	run, err := ctl.runner.run(ctx, s, o)
	result := outcome(s, r.Object, "had a run to load it again, which %s", run.Status)
	if !run.Ended() {
		result = outcome(s, r.Object, "is being loaded again by run %d", run.ID)
	}
	result.Run = &run
	return result, err
}

// refuseStopped refuses to pause or resume a flow that has no capture.
func (ctl *Control) refuseStopped(s workspace.Subject) error {
	if held, err := ctl.workspace.Held(s.Name()); held != api.Stopped {
		return err
	}
	return fault.New("%s is stopped", s.Name()).Fix("`weir run` starts it again, with a reload")
}
