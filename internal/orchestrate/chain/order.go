package chain

import (
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/project"
)

// task is a task with what decides whether it starts.
type task struct {
	*project.Task
	// gates must all open for the task to start.
	gates []*gate
	// watchers are the gates that wait for this task.
	watchers []*gate
	// decided is set once it is known whether the task starts, and finished once it has ended or never will start.
	decided, finished bool
}

// gate is one of a task's after keys.
type gate struct {
	task int
	// counts says whether an awaited task that ended so is one of those needed.
	counts func(api.Status) bool
	// needed is how many more must count, and left how many have yet to end.
	needed, left int
}

func succeeded(s api.Status) bool { return s == api.Completed }
func failed(s api.Status) bool    { return s == api.Failed || s == api.Cancelled }
func ended(api.Status) bool       { return true }

func (r *runner) link() {
	for i := range r.tasks {
		t := &r.tasks[i]
		add := func(ids []string, needed int, counts func(api.Status) bool) {
			if len(ids) == 0 {
				return
			}
			g := &gate{task: i, counts: counts, needed: needed, left: len(ids)}
			t.gates = append(t.gates, g)
			for _, id := range ids {
				awaited := &r.tasks[r.index[ident.Fold(id)]]
				awaited.watchers = append(awaited.watchers, g)
			}
		}
		add(t.After, len(t.After), succeeded)
		add(t.AfterAny, 1, succeeded)
		add(t.AfterError, 1, failed)
		add(t.AfterEnd, len(t.AfterEnd), ended)
	}
}

// checkGates makes a task due once its gates are open, and finishes it once one never will be.
func (r *runner) checkGates(i int) {
	t, state := &r.tasks[i], &r.states[i]
	open, shut, waiting := true, false, false
	for _, g := range t.gates {
		open, shut, waiting = open && g.needed <= 0, shut || g.needed > g.left, waiting || g.left > 0
	}
	switch {
	case t.decided:
	case open && !state.Kept:
		t.decided, r.due = true, append(r.due, i)
	case open:
		// A kept task passes only now, so that what is repeated keeps its order.
		t.decided = true
		r.propagate(i)
	case shut && !waiting:
		// It ends only with the last that it waits for, so that an after_end below it comes after them all.
		t.decided = true
		if state.Kept {
			*state = api.TaskRun{ID: t.ID, Status: api.NotTriggered}
			r.changed = append(r.changed, i)
		}
		r.propagate(i)
	}
}

// propagate passes a finished task's status to the gates that wait for it.
func (r *runner) propagate(i int) {
	r.tasks[i].finished = true
	for _, g := range r.tasks[i].watchers {
		g.left--
		if g.counts(r.states[i].Status) {
			g.needed--
		}
		r.checkGates(g.task)
	}
}
