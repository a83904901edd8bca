package runs

import (
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/orchestrate/chain"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func (rn *Runner) runChain(ctx context.Context, j *job) error {
	// A chain's own retry goes on from its last attempt.
	earlier := j.Snapshot().Tasks
	if earlier == nil && j.retryOf != nil {
		earlier = j.retryOf.Tasks
	}
	rn.prefetch(ctx, j)
	if j.parent == nil {
		j.moment = &chainMoment{Runner: rn, chain: j}
		defer j.moment.close()
	}
	if err := j.chainMoment().recall(ctx, earlier); err != nil {
		return err
	}
	return chain.Run(ctx, chain.Job{
		Chain: j.Object.(*project.Chain), Parameters: j.parameters, Earlier: earlier, Reporter: j, Save: j.Save,
		Do: func(ctx context.Context, step chain.Step) (api.Run, error) {
			if step.Task.Run != "" {
				return rn.runTask(ctx, j, step)
			}
			return rn.runAction(ctx, j, step)
		},
	})
}

// prefetch parses the SQL of all of a chain's tasks in one call. It ignores errors, which each task reports itself.
func (rn *Runner) prefetch(ctx context.Context, j *job) {
	var tasks project.Project
	for _, task := range j.Object.(*project.Chain).Tasks {
		if object := j.Project.Object(project.ParseName(task.Run, "")); object != nil {
			tasks.Add(object)
		}
	}
	if texts := tasks.SQL(); len(texts) > 2 {
		_ = rn.workspace.View(ctx, j.Project, func(tx *store.Tx) error {
			query.Prefetch(ctx, tx.Conn, texts)
			return nil
		})
	}
}

// runTask runs an object or a selection below a chain.
func (rn *Runner) runTask(ctx context.Context, parent *job, step chain.Step) (run api.Run, err error) {
	o := runOptions{trigger: api.ByChain, parent: parent, arguments: step.Parameters, attempts: &step.Task.Attempts, began: func(id int64) {
		step.Started(id)
		_ = parent.Save() // the chain's next Save reports a journal that can't be written
	}}
	s, err := rn.resolve(ctx, parent.Project, step.Task.Run, o)
	if err != nil {
		return run, err
	}
	if isSelection(s) {
		// In TC_ALL, TC_* means the others.
		picked := s.Object.(*project.Chain)
		picked.Tasks = slices.DeleteFunc(picked.Tasks, func(t project.Task) bool { return parent.isWithin(project.ParseName(t.Run, "")) })
	} else if parent.isWithin(s.Name()) {
		return run, fault.Invalidf("%s would run itself", s.Name()).Fix("narrow the selection that leads back to it")
	}
	if step.Earlier != 0 {
		if o.retryOf, err = rn.workspace.Journal.Run(step.Earlier); err != nil {
			return run, err
		}
	}
	if o.retryOf != nil && !o.retryOf.Object().Is(s.Name()) {
		o.retryOf = nil
	}
	if o.retryOf != nil && o.retryOf.Status == api.Completed {
		// The process died between the end of that run and the chain's note of it.
		return *o.retryOf, parent.chainMoment().recall(ctx, []api.TaskRun{{Status: api.Completed, Run: o.retryOf.ID}})
	}
	if rn.isRefreshed(s, o.arguments) {
		return rn.runLiveTask(ctx, s, o)
	}
	return rn.run(ctx, s, o)
}

// runLiveTask has a flow refreshed together with the live ones that the chain has run before.
func (rn *Runner) runLiveTask(ctx context.Context, s workspace.Subject, o runOptions) (api.Run, error) {
	round, err := rn.newMoment(ctx, s.Project)
	if err != nil {
		return api.Run{}, err
	}
	defer round.Close()
	chain := o.parent.chainMoment()
	o.with, o.round = chain.liveFlows(), round
	run, err := rn.run(ctx, s, o)
	if err != nil || run.Status != api.Completed {
		return run, err
	}
	return run, chain.refreshed(ctx, s.Name(), o.round, o.with)
}

// isWithin reports whether a run is that of the named chain, or lies below it.
func (j *job) isWithin(name ident.Name) bool {
	return j != nil && (j.Name().Is(name) || j.parent.isWithin(name))
}
