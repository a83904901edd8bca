package engine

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
	"weir/internal/fault"
	"weir/internal/project"
)

// Cancel implements api.Control. A continuous flow stays off until it is run or resumed.
func (e *Engine) Cancel(ctx context.Context, r api.CancelRequest) (api.Run, error) {
	j, s, err := e.cancellable(api.CallerOf(ctx), r.Name)
	if err != nil {
		return api.Run{}, err
	}
	if s.continuous() && (j == nil || j.stay) {
		if err := e.holdUnlessHeld(s, api.Cancelled); err != nil {
			return api.Run{}, err
		}
	}
	if j == nil {
		j = e.claims.job(s.name())
	}
	if j == nil {
		return e.cancelIdle(ctx, s)
	}
	j.stop(cancelled)
	select {
	case <-j.done:
		return j.snapshot(), nil
	case <-ctx.Done():
		return api.Run{}, ctx.Err()
	}
}

// cancellable returns the run that has an id or a selection, or else only the object that has a name.
func (e *Engine) cancellable(caller api.Caller, text string) (*job, subject, error) {
	for _, j := range e.claims.all() {
		if strconv.FormatInt(j.id, 10) == text || (isSelection(j.subject) || j.simulate) && strings.EqualFold(j.name().Name, text) {
			return j, j.subject, nil
		}
	}
	s, err := e.find(text)
	// Digits may be the name of an object too, in a space other than the run's.
	unknown := err != nil || !caller.Can(api.Integrator, s.name().Space)
	if _, notID := strconv.Atoi(text); unknown && (notID == nil || project.IsSelection(text)) {
		err = api.Refuse(http.StatusConflict, fault.New("run %s is not running", text))
	}
	return nil, s, err
}

// cancelIdle answers for an object that is not running. A continuous flow may
// be between two attempts, and holding it has cancelled the next.
func (e *Engine) cancelIdle(ctx context.Context, s subject) (api.Run, error) {
	if s.continuous() {
		// An attempt may be about to begin.
		c, err := e.claims.take(ctx, evicting, s.name())
		if err != nil {
			return api.Run{}, err
		}
		e.claims.release(c)
	}
	last, err := e.lastRun(s.name())
	if err != nil {
		return api.Run{}, err
	}
	if last == nil || !s.continuous() {
		return api.Run{}, fault.New("%s is not running", s.name())
	}
	return *last, nil
}

func (e *Engine) holdUnlessHeld(s subject, why api.Status) error {
	if held, err := e.held(s.name()); held != "" || err != nil {
		return err
	}
	return e.hold(s.name(), why)
}

// holding holds a flow, and undoes that if work fails.
func (e *Engine) holding(s subject, why api.Status, work func() error) error {
	was, err := e.held(s.name())
	if err != nil {
		return err
	}
	if err := e.hold(s.name(), why); err != nil {
		return err
	}
	if err := work(); err != nil {
		err = errors.Join(err, e.hold(s.name(), was))
		e.keep(s.name())
		return err
	}
	return nil
}

// steer returns a deployed object and its kind, if that has what a command needs.
func (e *Engine) steer(name, verb string, can func(kind) bool) (subject, kind, error) {
	s, err := e.find(name)
	if err != nil {
		return s, kind{}, err
	}
	k := e.kindOf(s.object)
	if _, runs := project.AsRunnable(s.object); runs && can(k) {
		return s, k, nil
	}
	refusal := fault.Invalidf("%s is a %s, which can't be %s", s.name(), s.object.Kind(), verb)
	if runnable, ok := project.AsRunnable(s.object); ok && runnable.RunPolicy().Schedule != nil && (verb == "paused" || verb == "resumed") {
		refusal = refusal.Fix("`weir schedule` pauses and resumes its schedule")
	} else if table, ok := s.object.(*project.RemoteTable); ok && table.Access == project.Live {
		refusal = refusal.Fix("it keeps no replica; for one, set access: snapshot or real_time")
	} else if writer := s.project.Writer(s.name()); writer != nil && writer != s.object {
		refusal = refusal.Fix("name %s, which writes it", writer.Head().Name)
	}
	return s, k, refusal
}

func outcome(s subject, object, format string, args ...any) api.Outcome {
	what := s.name().String()
	if object != "" {
		what = object + " in " + what
	}
	return api.Outcome{Space: s.name().Space, Name: s.name().Name, Message: what + " " + fmt.Sprintf(format, args...)}
}

// Pause implements api.Control.
func (e *Engine) Pause(ctx context.Context, r api.FlowRequest) (api.Outcome, error) {
	s, k, err := e.steer(r.Name, "paused", func(k kind) bool { return k.pause != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	if err := e.refuseStopped(s); err != nil {
		return api.Outcome{}, err
	}
	pause := func() error { return k.pause(ctx, s, r.Object) }
	if r.Object == "" {
		err = e.holding(s, api.Paused, pause)
	} else {
		err = pause()
	}
	return outcome(s, r.Object, "is paused; the source keeps its changes until `weir resume`"), err
}

// Resume implements api.Control.
func (e *Engine) Resume(ctx context.Context, r api.FlowRequest) (api.Outcome, error) {
	s, k, err := e.steer(r.Name, "resumed", func(k kind) bool { return k.resume != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	if err := e.refuseStopped(s); err != nil {
		return api.Outcome{}, err
	}
	if err := k.resume(ctx, s, r.Object); err != nil {
		return api.Outcome{}, err
	}
	if r.Object == "" {
		if err := e.hold(s.name(), ""); err != nil {
			return api.Outcome{}, err
		}
		e.keep(s.name())
	}
	if e.claims.job(s.name()) != nil || e.holder.Serving && s.continuous() {
		return outcome(s, r.Object, "is resumed"), nil
	}
	return outcome(s, r.Object, "is resumed, and catches up in its next run"), nil
}

// Stop implements api.Control.
func (e *Engine) Stop(ctx context.Context, r api.StopRequest) (api.Outcome, error) {
	s, k, err := e.steer(r.Name, "stopped", func(k kind) bool { return k.stop != nil })
	if err != nil {
		if result, found, err := e.stopLeft(ctx, r.Name); found || err != nil {
			return result, err
		}
		return api.Outcome{}, err
	}
	err = e.holding(s, api.Stopped, func() error {
		c, err := e.claims.take(ctx, evicting, s.name())
		if err != nil {
			return err
		}
		defer e.claims.release(c)
		// A run that was ahead in the queue has lifted the hold.
		return errors.Join(e.hold(s.name(), api.Stopped), k.stop(ctx, s))
	})
	return outcome(s, "", "is stopped; its capture is out of the source, and its tables keep their rows"), err
}

// Set implements api.Control.
func (e *Engine) Set(ctx context.Context, r api.SetRequest) (api.Outcome, error) {
	s, k, err := e.steer(r.Name, "given run settings", func(k kind) bool { return k.set != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(r.Values)) {
		pairs = append(pairs, key+"="+r.Values[key])
	}
	return outcome(s, "", "now has %s", strings.Join(pairs, ", ")), k.set(ctx, s, r.Values)
}

// Reload implements api.Control.
func (e *Engine) Reload(ctx context.Context, r api.ReloadRequest, watch api.Watch) (api.Outcome, error) {
	ctx, done := follow(ctx, watch)
	defer done()
	// Whoever runs the flow in the foreground keeps the definitions that it began with.
	if e.holder.Serving || len(e.claims.all()) == 0 {
		vet := func(p *project.Project) error {
			_, err := p.Find(r.Name)
			return err
		}
		if _, err := e.deployFirst(ctx, r.AllowDataLoss, vet); err != nil {
			return api.Outcome{}, err
		}
	}
	s, k, err := e.steer(r.Name, "reloaded", func(k kind) bool { return k.reload != nil })
	if err != nil {
		return api.Outcome{}, err
	}
	if err := k.reload(ctx, s, r); err != nil {
		return api.Outcome{}, err
	}
	if j := e.claims.job(s.name()); j != nil && j.stay {
		return outcome(s, r.Object, "is being loaded again by run %d", j.id), nil
	}
	if r.NextRun {
		return outcome(s, r.Object, "loads in full in its next run"), nil
	}
	o := orderBy(ctx)
	o.allowDataLoss, o.detach = r.AllowDataLoss, r.Detach
	run, err := e.run(ctx, s, o)
	result := outcome(s, r.Object, "had a run to load it again, which %s", run.Status)
	if !run.Ended() {
		result = outcome(s, r.Object, "is being loaded again by run %d", run.ID)
	}
	result.Run = &run
	return result, err
}

// Verify implements api.Control.
func (e *Engine) Verify(ctx context.Context, r api.VerifyRequest) (api.Verification, error) {
	s, k, err := e.steer(r.Name, "verified", func(k kind) bool { return k.verify != nil })
	if err != nil {
		return api.Verification{}, err
	}
	return k.verify(ctx, s, r.Repair)
}
