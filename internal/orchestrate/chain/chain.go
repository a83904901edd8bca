// Package chain runs the tasks of a chain, each as soon as those that it waits
// for allow, and independent ones side by side. What became of a task is
// recorded before any that waits for it starts, so a chain that is cut off at
// any point can be finished without repeating what completed.
package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// maxRunning bounds the tasks of one chain that run an object at the same
// time, as each takes its share of the warehouse's memory.
const maxRunning = 8

// Job is one attempt at a chain.
type Job struct {
	Chain      *project.Chain
	Parameters project.Parameters
	// Earlier is the tasks of the run to finish. Those that completed are not repeated.
	Earlier  []api.TaskRun
	Reporter api.Reporter
	// Save, unless nil, writes what was reported so far to disk.
	Save func() error
	// Do carries out one task, with its retries. The run that it returns gives
	// the task its rows and outputs, and unless there is an error its status.
	Do func(context.Context, Step) (api.Run, error)
}

// Step is a task that is due.
type Step struct {
	Task *project.Task
	// Parameters are the values of the task's arguments.
	Parameters map[string]string
	// Earlier is the id of the unfinished run that the task started last time, or 0.
	Earlier int64
	// Started is to be told the id of the run that the task starts.
	Started func(id int64)
	// Tasks is the state of all tasks when this one became due. A task that runs an object has none.
	Tasks []api.TaskRun
}

// Run runs a chain until no task can start any more. It fails if a task did
// that has no ignore_error. Once api.Drain(ctx) closes or ctx ends it starts
// nothing new, and returns context.Canceled or the context's cause if that
// left work undone.
func Run(ctx context.Context, job Job) error {
	r := newRunner(job)
	for i := range r.tasks {
		r.checkGates(i)
	}
	var failure error
	for {
		var due []int
		if failure == nil && stopped(ctx) == nil {
			due = r.takeDue()
		}
		if err := r.record(); err != nil && failure == nil {
			// Going on would do work that a retry could not know of.
			failure = err
		}
		for _, i := range due {
			r.start(ctx, i, failure)
		}
		if r.running == 0 {
			return errors.Join(failure, r.outcome(ctx))
		}
		r.end(ctx, <-r.results)
		for len(r.results) > 0 {
			r.end(ctx, <-r.results)
		}
	}
}

// stopped returns why nothing new may start, or nil.
func stopped(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-api.Drain(ctx):
		return context.Canceled
	default:
		return nil
	}
}

// runner is the state of one Run. Only Run's goroutine touches it.
type runner struct {
	Job
	tasks   []task
	states  []api.TaskRun
	index   map[string]int
	due     []int
	changed []int
	results chan result
	// running counts the tasks under way, and objects those of them that run an object.
	running, objects int
}

type result struct {
	task int
	run  api.Run
	err  error
}

func newRunner(job Job) *runner {
	n := len(job.Chain.Tasks)
	r := &runner{Job: job, tasks: make([]task, n), states: make([]api.TaskRun, n), index: make(map[string]int, n), results: make(chan result, n)}
	for i := range job.Chain.Tasks {
		t := &job.Chain.Tasks[i]
		r.tasks[i], r.states[i], r.index[ident.Fold(t.ID)] = task{Task: t}, api.TaskRun{ID: t.ID, Status: api.NotTriggered}, i
	}
	r.link()
	for _, earlier := range job.Earlier {
		if i, ok := r.index[ident.Fold(earlier.ID)]; ok && earlier.Status == api.Completed {
			r.states[i] = earlier
			r.states[i].ID, r.states[i].Kept = r.tasks[i].ID, true
		} else if ok {
			// Should this run not reach the task either, the next can still finish it.
			r.states[i].Run = earlier.Run
		}
	}
	job.Reporter.Update(func(run *api.Run) { run.Tasks = slices.Clone(r.states) })
	return r
}

// takeDue marks as running the tasks that may start now, and returns them.
func (r *runner) takeDue() []int {
	var taken []int
	r.due = slices.DeleteFunc(r.due, func(i int) bool {
		if r.tasks[i].Run != "" {
			if r.objects == maxRunning {
				return false
			}
			r.objects++
		}
		r.states[i].Status, r.states[i].StartedAt = api.Running, new(time.Now().UTC())
		r.running++
		taken, r.changed = append(taken, i), append(r.changed, i)
		return true
	})
	return taken
}

// record reports and saves the tasks that changed.
func (r *runner) record() error {
	r.Reporter.Update(func(run *api.Run) {
		for _, i := range r.changed {
			run.Tasks[i] = r.states[i]
		}
	})
	r.changed = r.changed[:0]
	if r.Save == nil {
		return nil
	}
	return r.Save()
}

// start starts a task, or fails it if there is an obstacle.
func (r *runner) start(ctx context.Context, i int, obstacle error) {
	t := r.tasks[i].Task
	parameters, err := r.values(t.Parameters)
	if err = errors.Join(obstacle, err); err != nil {
		r.results <- result{task: i, err: err}
		return
	}
	step := Step{Task: t, Parameters: parameters, Earlier: r.states[i].Run, Started: func(id int64) {
		r.Reporter.Update(func(run *api.Run) { run.Tasks[i].Run = id })
	}}
	if t.Run == "" {
		step.Tasks = slices.Clone(r.states)
	}
	go func() {
		run, err := r.Do(ctx, step)
		r.results <- result{i, run, err}
	}()
}

func (r *runner) end(ctx context.Context, res result) {
	t, state := &r.tasks[res.task], &r.states[res.task]
	r.running--
	if t.Run != "" {
		r.objects--
	}
	state.DurationMS = time.Since(*state.StartedAt).Milliseconds()
	state.Run, state.Rows, state.Outputs = cmp.Or(res.run.ID, state.Run), res.run.Rows, res.run.Outputs
	state.Status, state.Error = statusOf(ctx, res)
	state.Ignored = t.IgnoreError && failed(state.Status)
	r.changed = append(r.changed, res.task)
	r.Reporter.Update(func(run *api.Run) {
		run.Rows.Add(res.run.Rows)
		run.Bytes += res.run.Bytes
	})
	switch {
	case state.Status == api.Failed && t.IgnoreError:
		r.Reporter.Logf(api.Warning, "task %s failed, which the chain ignores: %s", t.ID, state.Error)
	case state.Status == api.Failed && res.run.ID == 0:
		r.Reporter.Logf(api.Error, "task %s failed: %s", t.ID, state.Error)
	case state.Status == api.Skipped:
		r.Reporter.Logf(api.Warning, "task %s was skipped, so what comes after its success does not run", t.ID)
	case res.run.ID == 0:
		r.Reporter.Logf(api.Info, "task %s %s", t.ID, state.Status)
	}
	if stopped(ctx) == nil || state.Status == api.Completed {
		r.propagate(res.task)
	}
}

func statusOf(ctx context.Context, res result) (api.Status, string) {
	switch {
	case res.err != nil && stopped(ctx) != nil && (ctx.Err() != nil || errors.Is(res.err, context.Canceled)):
		return api.Cancelled, ""
	case res.err != nil:
		return api.Failed, res.err.Error()
	case res.run.Status == api.Cancelled, res.run.Status == api.Skipped:
		return res.run.Status, ""
	case res.run.Error != nil:
		return api.Failed, *res.run.Error
	}
	return api.Completed, ""
}

// outcome sets the chain's outputs, and returns its error.
func (r *runner) outcome(ctx context.Context) error {
	outputs := map[string]string{}
	for name, argument := range r.Chain.Outputs {
		if value, err := r.value(argument); err == nil {
			outputs[name] = value
		}
	}
	r.Reporter.Update(func(run *api.Run) { run.Outputs = outputs })
	if err := stopped(ctx); err != nil && slices.ContainsFunc(r.tasks, func(t task) bool { return !t.finished }) {
		return err
	}
	return Failure(r.states)
}

// Failure returns the error of a chain whose tasks are in these states, or nil.
func Failure(tasks []api.TaskRun) error {
	var lines []string
	for _, t := range tasks {
		if t.Fails() && t.Status == api.Cancelled {
			lines = append(lines, fmt.Sprintf("task %s was cancelled", t.ID))
		} else if t.Fails() {
			lines = append(lines, fmt.Sprintf("task %s failed: %s", t.ID, strings.TrimPrefix(t.Error, t.ID+": ")))
		}
	}
	if lines == nil {
		return nil
	}
	return fault.New("%s", strings.Join(lines, "\n"))
}
