package runs

import (
	"cmp"
	"context"

	"weir/internal/api"
	"weir/internal/orchestrate/chain"
	"weir/internal/orchestrate/notify"
	"weir/internal/project"
)

// runAction carries out a task that runs no object.
func (rn *Runner) runAction(ctx context.Context, j *job, step chain.Step) (result api.Run, err error) {
	t, attempts := step.Task, step.Task.Attempts
	if t.API != nil {
		attempts.Timeout = cmp.Or(attempts.Timeout, notify.CallTimeout)
	}
	// A stop lets only a notification finish. The other tasks may take long, and change nothing here if interrupted.
	if t.Notify == nil {
		var cancel context.CancelFunc
		ctx, cancel = api.UntilDrain(ctx)
		defer cancel()
	}
	if table := t.Table(); table.Name != "" {
		defer j.chainMoment().wrote(context.WithoutCancel(ctx), table)
	}
	err = chain.Attempt(ctx, attempts, taskLog{j, t.ID}, func(ctx context.Context) (err error) {
		switch {
		case t.PurgeDeleted != nil:
			result.Rows.Deleted, err = rn.purgeDeleted(ctx, j, t.PurgeDeleted)
		case t.DeleteRows != nil:
			result.Rows.Deleted, err = rn.deleteRows(ctx, j, t.DeleteRows)
		case t.Optimize != nil:
			err = rn.optimize(ctx, taskLog{j, t.ID}, t.Optimize)
		case t.Merge != nil:
			result.Rows, err = rn.merge(ctx, taskLog{j, t.ID}, t.Merge.Table)
		default:
			result.Outputs, err = callOut(ctx, t, notify.Facts{Project: j.Project, Run: runSoFar(j, step.Tasks)})
		}
		return err
	})
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return result, err
}

// callOut carries out a notify or an api task.
func callOut(ctx context.Context, t *project.Task, facts notify.Facts) (outputs map[string]string, err error) {
	if t.API != nil {
		to, err := facts.Project.Endpoint(t.API.Connection)
		if err != nil {
			return nil, err
		}
		return notify.Call(ctx, to, t.API, facts)
	}
	to, err := facts.Project.Endpoint(t.Notify.Connection)
	if err != nil {
		return nil, err
	}
	return nil, notify.Send(ctx, to, facts.Note("notify", facts.Run.Name+" has reached the task "+t.ID, *t.Notify))
}

// runSoFar returns a chain's run as it would be if it ended with the tasks in these states.
func runSoFar(j *job, tasks []api.TaskRun) api.Run {
	run := j.Snapshot()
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
