package replicate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
)

// pass plans, decides, loads and follows once. If it reports that the run has finished, err is the result of the run.
func (r *run) pass(ctx passContexts) (finished bool, err error) {
	r.mu.Lock()
	f, rematch, outage, busy := r.flow, r.rematch, r.outage, r.loading()
	r.outage = nil
	r.mu.Unlock()
	if outage != nil {
		return false, outage
	}
	c, err := r.editControls(ctx.pass, f, func(c *state.Controls) error { c.Stopped = c.Stopped && r.verifyOnly != nil; return nil })
	if err != nil {
		return false, err
	}
	if c.Paused && r.verifyOnly == nil {
		return r.waitWhilePaused(ctx.pass, f)
	}
	if err := r.applyLimits(f, c); err != nil {
		return false, err
	}
	if r.options.Upstream != nil {
		if err := r.options.Upstream.BeforePass(ctx.pass); err != nil {
			return false, err
		}
	}
	p := &plan{Flow: f, controls: c}
	release, err := r.connectPlan(ctx.pass, p)
	r.connected = r.connected || p.sourceConnected
	if err != nil {
		return false, err
	}
	r.disconnect()
	r.disconnect = release
	if err := r.makePlan(ctx.pass, p, rematch, busy); err != nil {
		return false, err
	}
	work := r.assignWork(p, busy)
	for _, capture := range p.captures {
		if err := r.startCapture(ctx.pass, p, capture, work); err != nil {
			return false, err
		}
	}
	if len(work.obsoleteDrafts) > 0 {
		if err := r.dropDrafts(ctx.pass, f, func(target ident.Name) bool { return slices.ContainsFunc(work.obsoleteDrafts, target.Is) }); err != nil {
			return false, err
		}
	}
	r.startLoads(ctx.loads, p, work.loads)
	if work.busy && !r.continuous {
		<-ctx.pass.Done()
		return false, context.Cause(ctx.pass)
	}
	again, err := r.follow(ctx, p, work)
	switch {
	case err != nil || again:
		return false, err
	case !r.continuous:
		return true, errors.Join(p.problems(), r.failures(p))
	}
	return false, r.waitForInterval(ctx.pass, p, work)
}

// waitWhilePaused returns when the pass is ended. A run that is not continuous, and has not begun its work, is skipped instead.
func (r *run) waitWhilePaused(ctx context.Context, f Flow) (finished bool, err error) {
	r.mu.Lock()
	for _, a := range r.attempts {
		if a.cancel != nil {
			a.cancel()
		}
	}
	r.catchUp.answer(Paused(f.Name.Name))
	r.mu.Unlock()
	if !r.continuous && !r.connected {
		r.monitor.skip("the flow is paused; `weir resume " + f.Name.Name + "` lets it go on")
		return true, nil
	}
	r.saveFreshness(ctx, 0)
	r.monitor.setState(api.Paused)
	r.abandonVerification(fault.New("%s was paused", f.Name.Name).Fix("verify it again"))
	<-ctx.Done()
	return false, context.Cause(ctx)
}

func (r *run) applyLimits(f Flow, c state.Controls) error {
	all, err := f.Project.Settings()
	if err != nil {
		return err
	}
	s := f.settings(c)
	r.threads.resize(all.MaxThreads)
	r.limits.readers.resize(s.readers())
	r.limits.writers.resize(s.writers())
	r.limits.comparers.resize(s.comparers())
	return nil
}

// makePlan fills in the plan, after recovering from a crash, and cleans up after the objects that have left the flow.
func (r *run) makePlan(ctx context.Context, p *plan, rematch bool, loading map[string]bool) (err error) {
	if err := r.dropOldCaptures(ctx, p); err != nil {
		return err
	}
	if err := p.destination.recover(ctx, r); err != nil {
		return err
	}
	matches := maps.Clone(p.controls.Matches)
	if err := r.fillPlan(ctx, p, rematch); err != nil {
		return err
	}
	r.freshness = p.freshness
	for _, capture := range p.captures {
		if err := r.checkProofs(ctx, p, capture, loading); err != nil {
			return err
		}
		// A source that was put back during the run may never reach the end that the run had set itself.
		r.until[capture.method] = min(cmp.Or(r.until[capture.method], capture.head), capture.head)
	}
	if err := p.destination.unpad(ctx, r, p); err != nil {
		return err
	}
	if !maps.EqualFunc(matches, p.controls.Matches, slices.Equal) {
		if _, err := r.editControls(ctx, p.Flow, func(c *state.Controls) error { c.Matches = p.controls.Matches; return nil }); err != nil {
			return err
		}
	}
	r.mu.Lock()
	r.rematch = r.rematch && r.flow != p.Flow
	r.mu.Unlock()
	for _, o := range p.objects {
		for _, note := range o.source.table.Notes {
			r.monitor.warnOnce("%s", note)
		}
	}
	if len(p.objects) == 0 {
		r.monitor.warnOnce("no table or view matches the flow's patterns")
	}
	return r.abandonRemovedObjects(ctx, p)
}

// abandonRemovedObjects cancels the loads of objects that have left the flow. Their drafts are dropped once those loads have ended.
func (r *run) abandonRemovedObjects(ctx context.Context, p *plan) error {
	inUse := map[string]bool{}
	for _, o := range p.objects {
		inUse[o.key()] = true
	}
	r.mu.Lock()
	for key, a := range r.attempts {
		if a.cancel != nil && !inUse[key] {
			a.cancel()
			inUse[key] = true
		}
	}
	r.mu.Unlock()
	return r.abandonTargets(ctx, p.Flow, func(target ident.Name) bool { return !inUse[state.ObjectKey(target)] })
}

// failures joins the errors of the loads that failed.
func (r *run) failures(p *plan) error {
	var errs []error
	for _, o := range p.objects {
		r.updateAttempt(o, func(a *attempt) {
			if a.err != nil && o.err == nil {
				errs = append(errs, o.nameInError(a.err))
			}
		})
	}
	return errors.Join(errs...)
}
