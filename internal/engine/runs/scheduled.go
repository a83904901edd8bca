package runs

import (
	"context"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/orchestrate/schedule"
	"weir/internal/project"
)

// scheduledRuns is the Runner as the scheduler sees it.
type scheduledRuns struct {
	runner *Runner
	// ctx is the server's.
	ctx     context.Context
	running sync.WaitGroup
}

func (r *scheduledRuns) Deployed() (*project.Project, error) { return r.runner.workspace.Deployed() }

func (r *scheduledRuns) Warn(err error) { feed.Notify(r.ctx, "schedules: %v", err) }

func (r *scheduledRuns) Skip(p *project.Project, object project.Runnable, reason string) error {
	_, err := r.runner.skip(r.ctx, workspace.Subject{Project: p, Object: object}, runOptions{trigger: api.BySchedule}, reason)
	return err
}

func (r *scheduledRuns) Start(p *project.Project, object project.Runnable, note string, ended func(whole bool)) error {
	recorded := make(chan error, 2)
	began := func(id int64) {
		// As with any line, one that can't be written does not stop the run.
		_ = r.runner.workspace.Journal.Log(&api.LogLine{Run: id, Time: now(), Level: api.Info, Message: note})
		recorded <- nil
	}
	r.running.Go(func() {
		run, err := r.runner.run(r.ctx, workspace.Subject{Project: p, Object: object}, runOptions{trigger: api.BySchedule, skipIfRunning: true, began: began})
		recorded <- fault.At(object.Head().Name.String(), err)
		ended(err == nil && run.Status != api.Skipped && (run.Status == api.Completed || !r.runner.Stopping()))
	})
	// The run of a live flow begins only after the refresh under way, for which the other schedules must not wait.
	var impatience <-chan time.Time
	if r.runner.workspace.Live(object.Head().Name) {
		impatience = time.After(time.Second)
	}
	select {
	case err := <-recorded:
		return err
	case <-impatience:
		return nil
	}
}

func (r *scheduledRuns) Running(name ident.Name) bool {
	j := r.runner.claims.job(name)
	return j != nil && (!j.continuous || j.Continuous())
}

// Marks are the versions of tables, and the ids of completed runs.
func (r *scheduledRuns) Marks(p *project.Project, object project.Runnable) (marks schedule.Marks, err error) {
	s, err := r.runner.workspace.Store(r.ctx, p)
	if err != nil {
		return marks, err
	}
	marks = schedule.Marks{Changes: map[string]int64{}, Runs: map[string]int64{}}
	declared := object.RunPolicy().Schedule
	for _, watched := range declared.OnChange {
		tables, err := r.tablesBehind(p, watched)
		if err != nil {
			return marks, err
		}
		// A version is given before its commit, so the latest of several might hide an earlier one. Their sum can't, and it may wrap.
		var sum int64
		for _, table := range tables {
			if p.Readable(watched, object.Head().Name.Space) {
				sum += s.Peek().Version(table)
			}
		}
		marks.Changes[watched.String()] = sum
	}
	for _, other := range declared.After {
		if marks.Runs[other.String()], err = r.runner.workspace.Journal.LastCompleted(other); err != nil {
			return marks, err
		}
	}
	return marks, nil
}

// tablesBehind returns a table, or those that a view reads which stores nothing.
func (r *scheduledRuns) tablesBehind(p *project.Project, name ident.Name) ([]ident.Name, error) {
	view, ok := p.Object(name).(*project.View)
	if !ok || view.Persist {
		return []ident.Name{name}, nil
	}
	links, err := r.runner.tracker.Links(r.ctx, workspace.Subject{Project: p, Object: view})
	return links.Reads, err
}
