package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/orchestrate/chain"
	"weir/internal/project"
	"weir/internal/stall"
)

// sendAlerts is called for each run once it is recorded. The job's log is still open.
func (rn *Runner) sendAlerts(ctx context.Context, j *job, run api.Run) {
	object := j.Object.(project.Runnable)
	if run.Simulated || len(object.RunPolicy().Alerts) == 0 {
		return
	}
	if err := rn.alerts.Ended(ctx, j.Project, object, run, rn.tracker.ForAlerts(ctx, j.Subject)); err != nil {
		j.Logf(api.Warning, "%v", err)
	}
}

// attempt does a run's work under the object's retry and timeout.
func (rn *Runner) attempt(ctx context.Context, j *job, work func(context.Context, *job) error) error {
	if j.retryOf != nil {
		j.Update(func(run *api.Run) { run.RetryOf = j.retryOf.ID })
		j.Logf(api.Info, "repeating what failed in run %d", j.retryOf.ID)
	}
	// A continuous flow has no timeout, and retries after outages by itself.
	if j.continuous || j.simulate {
		return work(ctx, j)
	}
	attempts := j.Object.(project.Runnable).RunPolicy().Attempts
	if j.attempts != nil {
		attempts = chain.Merge(attempts, *j.attempts)
	}
	return chain.Attempt(ctx, attempts, j, func(ctx context.Context) error { return work(ctx, j) })
}

// skip records a run that does not take place.
func (rn *Runner) skip(ctx context.Context, s workspace.Subject, o runOptions, reason string) (api.Run, error) {
	j, err := rn.begin(ctx, s, o, false)
	if err != nil {
		return api.Run{}, err
	}
	j.notifyBegan()
	j.Logf(api.Warning, "skipped: %s", reason)
	j.run.Reason = reason
	return j.finish(api.Skipped, nil)
}

// execute does a run whose object is claimed.
func (rn *Runner) execute(ctx context.Context, c *claim, s workspace.Subject, o runOptions) (api.Run, error) {
	// A chain's time and rows are those of its tasks.
	j, err := rn.begin(ctx, s, o, s.Object.Kind() != project.KindChain)
	if err != nil {
		return api.Run{}, err
	}
	rn.claims.begin(c, j)
	defer close(j.done)
	defer rn.claims.end(j)
	j.notifyBegan()
	j.record(api.Info, fmt.Sprintf("run %d started by %s", j.id, cmp.Or(o.user, string(o.trigger))))

	k := rn.kinds.Of(s.Object)
	work, cancel := context.WithCancel(api.WithDrain(ctx, j.drain))
	work = connector.WithWarnings(work, func(message string) { j.Logf(api.Warning, "%s", message) })
	work = stall.WithListener(work, waitReporter{j})
	defer cancel()
	supervised := make(chan struct{})
	go func() {
		defer close(supervised)
		j.supervise(work, cancel, api.Drain(ctx), k.Atomic)
	}()
	failure := rn.attempt(work, j, rn.perform)
	status, failure := j.outcome(ctx, failure, work.Err() != nil, k.Atomic)
	cancel()
	<-supervised

	_ = rn.tracker.SaveAfterRun(context.WithoutCancel(ctx), s) // finish reports a journal that can't be written
	run, err := j.finish(status, failure)
	rn.sendAlerts(context.WithoutCancel(ctx), j, run)
	if o.parent == nil && err == nil {
		err = rn.Prune(s.Project)
	}
	if err != nil {
		feed.Notify(ctx, "run %d could not be recorded: %v", run.ID, err)
	}
	return run, nil
}

func (rn *Runner) begin(ctx context.Context, s workspace.Subject, o runOptions, usage bool) (*job, error) {
	parameters, err := project.ParametersOf(s.Object).With(o.arguments)
	if err != nil {
		return nil, fault.At(s.Name().String(), err)
	}
	settings, err := s.Project.Settings()
	if err != nil {
		return nil, err
	}
	j := &job{
		runOptions: o, Subject: s, parameters: parameters, journal: rn.workspace.Journal, feed: feed.Of(ctx), listeners: rn.listeners,
		drain: make(chan struct{}), done: make(chan struct{}),
		run: api.Run{
			Space: s.Name().Space, Name: s.Name().Name, Kind: string(s.Object.Kind()), Status: api.Running,
			StartedAt: now(), Trigger: o.trigger, User: o.user, Continuous: o.continuous, Simulated: o.simulate, Parameters: parameters,
		},
	}
	if isSelection(s) {
		j.run.Kind = api.Selection
	}
	if o.parent != nil {
		j.run.Parent = &o.parent.id
	}
	j.noteSpace(s.Name().Space)
	if chain, ok := s.Object.(*project.Chain); ok {
		for _, task := range chain.Tasks {
			if object := s.Project.Object(project.ParseName(task.Run, "")); object != nil {
				j.noteSpace(object.Head().Name.Space)
			}
		}
	}
	var zone *time.Location
	if usage && !o.simulate {
		zone = settings.TimeZone
	}
	if j.entry, err = rn.workspace.Journal.Begin(&j.run, zone); err != nil {
		return nil, err
	}
	j.id = j.run.ID
	j.publishState(j.run)
	return j, nil
}

func (j *job) notifyBegan() {
	if j.began != nil {
		j.began(j.id)
	}
}

// outcome turns the work's error into the run's status. interrupted is set if the work's context had ended.
func (j *job) outcome(caller context.Context, failure error, interrupted, atomic bool) (api.Status, error) {
	if errors.Is(caller.Err(), context.DeadlineExceeded) && failure != nil {
		return api.Failed, context.Cause(caller)
	}
	stopped := interrupted || j.stopping()
	switch {
	case failure != nil && !interrupted && (!stopped || !errors.Is(failure, context.Canceled)):
		return api.Failed, failure
	case j.stopping() && j.stopReason == preempted:
		j.Logf(api.Info, "%s", preempted)
		return api.Completed, nil
	case stopped && (failure != nil || !atomic):
		if j.stopping() && j.stopReason == serverStopped && j.trigger == api.ByCommand {
			j.Logf(api.Warning, "%s", serverStopped)
		}
		return api.Cancelled, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.run.Status == api.Skipped {
		return api.Skipped, nil
	}
	return api.Completed, nil
}

// finish ends the run and records it.
func (j *job) finish(status api.Status, failure error) (api.Run, error) {
	for _, one := range fault.List(failure) {
		if !j.hasLogged(one) {
			j.Logf(api.Error, "%v", one)
		}
	}
	j.mu.Lock()
	j.run.End(now(), status, failure)
	run := j.run
	j.mu.Unlock()
	if status != api.Skipped {
		j.record(api.Info, strings.TrimSuffix(fmt.Sprintf("%s: %s", status, run.Rows), ": "))
	}
	err := j.Save()
	j.publishState(run)
	return run, err
}

// Prune forgets the runs that are older than settings.keep_runs.
func (rn *Runner) Prune(p *project.Project) error {
	settings, err := p.Settings()
	if err != nil {
		return err
	}
	return rn.workspace.Journal.Prune(time.Now().Add(-settings.KeepRuns))
}
