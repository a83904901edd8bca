package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"weir/internal/api"
	"weir/internal/chain"
	"weir/internal/fault"
	"weir/internal/ident"
	outside "weir/internal/notify"
	"weir/internal/project"
	"weir/internal/query"
	"weir/internal/store"
)

// chainKind serves chains, and the selections that are made into chains.
func (e *Engine) chainKind() kind { return kind{run: e.runChain} }

// attempt does a run's work under the object's retry and timeout.
func (e *Engine) attempt(ctx context.Context, j *job, work func(context.Context, *job) error) error {
	if j.retryOf != nil {
		j.Update(func(run *api.Run) { run.RetryOf = j.retryOf.ID })
		j.Logf(api.Info, "repeating what failed in run %d", j.retryOf.ID)
	}
	// A continuous flow has no end to be late for, and rides out outages by itself.
	if j.stay || j.simulate {
		return work(ctx, j)
	}
	attempts := j.object.(project.Runnable).RunPolicy().Attempts
	if j.attempts != nil {
		attempts = chain.Merge(attempts, *j.attempts)
	}
	return chain.Attempt(ctx, attempts, j, func(ctx context.Context) error { return work(ctx, j) })
}

func (e *Engine) runChain(ctx context.Context, j *job) error {
	// A chain's own retry goes on from its last attempt.
	earlier := j.snapshot().Tasks
	if earlier == nil && j.retryOf != nil {
		earlier = j.retryOf.Tasks
	}
	e.prefetch(ctx, j)
	return chain.Run(ctx, chain.Job{
		Chain: j.object.(*project.Chain), Parameters: j.parameters, Earlier: earlier, Reporter: j, Save: j.Save,
		Do: func(ctx context.Context, step chain.Step) (api.Run, error) {
			if step.Task.Run != "" {
				return e.runTask(ctx, j, step)
			}
			return e.act(ctx, j, step)
		},
	})
}

// prefetch has the SQL of a chain's tasks parsed at one go. Each task meets any error again, and reports it.
func (e *Engine) prefetch(ctx context.Context, j *job) {
	var tasks project.Project
	for _, task := range j.object.(*project.Chain).Tasks {
		if object := j.project.Object(project.ParseName(task.Run, "")); object != nil {
			tasks.Add(object)
		}
	}
	if texts := tasks.SQL(); len(texts) > 2 {
		_ = e.view(ctx, j.project, func(tx *store.Tx) error {
			query.Prefetch(ctx, tx.Conn, texts)
			return nil
		})
	}
}

// runTask runs an object or a selection below a chain.
func (e *Engine) runTask(ctx context.Context, parent *job, step chain.Step) (run api.Run, err error) {
	o := order{trigger: api.ByChain, parent: parent, given: step.Parameters, attempts: &step.Task.Attempts, began: func(id int64) {
		step.Started(id)
		_ = parent.Save() // the chain's next Save reports a journal that can't be written
	}}
	s, err := e.choose(ctx, parent.project, step.Task.Run, o)
	if err != nil {
		return run, err
	}
	if isSelection(s) {
		// In TC_ALL, TC_* means the others.
		picked := s.object.(*project.Chain)
		picked.Tasks = slices.DeleteFunc(picked.Tasks, func(t project.Task) bool { return parent.within(project.ParseName(t.Run, "")) })
	} else if parent.within(s.name()) {
		return run, fault.Invalidf("%s would run itself", s.name()).Fix("narrow the selection that leads back to it")
	}
	if step.Earlier != 0 {
		if o.retryOf, err = e.journal.Run(step.Earlier); err != nil {
			return run, err
		}
	}
	if o.retryOf != nil && !o.retryOf.Object().Is(s.name()) {
		o.retryOf = nil
	}
	if o.retryOf != nil && o.retryOf.Status == api.Completed {
		// The process died between the end of that run and the chain's note of it.
		return *o.retryOf, nil
	}
	return e.run(ctx, s, o)
}

// within reports whether a run is that of the named chain, or lies below it.
func (j *job) within(name ident.Name) bool {
	return j != nil && (j.name().Is(name) || j.parent.within(name))
}

// act carries out a task that runs no object.
func (e *Engine) act(ctx context.Context, j *job, step chain.Step) (result api.Run, err error) {
	t, attempts := step.Task, step.Task.Attempts
	if t.API != nil {
		attempts.Timeout = cmp.Or(attempts.Timeout, outside.CallTimeout)
	}
	// Only a message is worth finishing: the others change nothing here if cut off, and may take long.
	if t.Notify == nil {
		var cancel context.CancelFunc
		ctx, cancel = api.UntilDrain(ctx)
		defer cancel()
	}
	err = chain.Attempt(ctx, attempts, taskLog{j, t.ID}, func(ctx context.Context) (err error) {
		switch {
		case t.PurgeDeleted != nil:
			result.Rows.Deleted, err = e.purgeDeleted(ctx, j, t.PurgeDeleted)
		case t.DeleteRows != nil:
			result.Rows.Deleted, err = e.deleteRows(ctx, j, t.DeleteRows)
		case t.Optimize != nil:
			err = e.optimize(ctx, taskLog{j, t.ID}, t.Optimize)
		case t.Merge != nil:
			result.Rows, err = e.merge(ctx, taskLog{j, t.ID}, t.Merge.Table)
		default:
			result.Outputs, err = reachOut(ctx, t, outside.Facts{Project: j.project, Run: soFar(j, step.Tasks)})
		}
		return err
	})
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return result, err
}

// reachOut carries out a notify or an api task.
func reachOut(ctx context.Context, t *project.Task, facts outside.Facts) (outputs map[string]string, err error) {
	if t.API != nil {
		to, err := facts.Project.Endpoint(t.API.Connection)
		if err != nil {
			return nil, err
		}
		return outside.Call(ctx, to, t.API, facts)
	}
	to, err := facts.Project.Endpoint(t.Notify.Connection)
	if err != nil {
		return nil, err
	}
	return nil, outside.Send(ctx, to, facts.Note("notify", facts.Run.Name+" has reached the task "+t.ID, *t.Notify))
}

// soFar returns a chain's run as it would be if it ended with its tasks standing so.
func soFar(j *job, tasks []api.TaskRun) api.Run {
	run := j.snapshot()
	run.Tasks, run.Status = tasks, api.Completed
	if err := chain.Failure(tasks); err != nil {
		run.Status, run.Error = api.Failed, new(err.Error())
	}
	return run
}

// taskLog writes a task's lines into its chain's log.
type taskLog struct {
	*job
	task string
}

func (l taskLog) Logf(level api.Level, format string, args ...any) {
	l.job.Logf(level, "task %s: "+format, append([]any{l.task}, args...)...)
}

// Retry implements api.Chains.
func (e *Engine) Retry(ctx context.Context, r api.RetryRequest, watch api.Watch) (api.Run, error) {
	if s, err := e.find(r.Name); err == nil && s.continuous() {
		return e.Run(ctx, api.RunRequest{Name: r.Name, AllowDataLoss: r.AllowDataLoss, Detach: r.Detach}, watch)
	}
	ctx, done := follow(ctx, watch)
	defer done()
	p, err := e.deployFirst(ctx, r.AllowDataLoss, func(p *project.Project) error {
		_, err := e.choose(ctx, p, r.Name, order{})
		return err
	})
	if err != nil {
		return api.Run{}, err
	}
	s, err := e.choose(ctx, p, r.Name, order{})
	if err != nil {
		return api.Run{}, err
	}
	last, err := e.lastRun(s.name())
	switch {
	case err != nil:
		return api.Run{}, err
	case last == nil:
		return api.Run{}, fault.Invalidf("%s has not run yet, so there is nothing to retry", s.name()).Fix("start it with `weir run`")
	case !last.Ended():
		return api.Run{}, stillRunning(s, last.ID)
	case last.Status == api.Completed:
		notify(ctx, "nothing to retry: run %d of %s completed", last.ID, s.name())
		return *last, nil
	}
	o := orderBy(ctx)
	o.given, o.retryOf, o.detach = maps.Clone(last.Parameters), last, r.Detach
	if !isSelection(s) {
		maps.DeleteFunc(o.given, func(name, _ string) bool {
			_, declared := project.ParametersOf(s.object).Lookup(name)
			return !declared
		})
	}
	return e.start(ctx, p, r.Name, o)
}
