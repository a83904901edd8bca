package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/flow/transform"
	"weir/internal/warehouse/store"
)

// chainMoment has the tasks of a chain, and of the chains below it, read the same versions of tables.
//
// A moment can be lost: to a crash, to a table that changes its columns, or to another run that takes a flow beyond it.
// The chain then goes on at a new one, and first brings along the transformations that it has run already.
type chainMoment struct {
	*Runner
	chain *job

	mu sync.Mutex
	// present is nil before the first task that reads, and once it is lost. Earlier ones may still be in use.
	present *freshness.Moment
	opened  []*freshness.Moment
	// done are the transformations that have completed, in that order.
	done []workspace.Subject
}

// maxMoments is how often a task starts over at a new moment.
const maxMoments = 5

func (c *chainMoment) close() {
	for _, m := range c.opened {
		m.Close()
	}
}

func (c *chainMoment) open(ctx context.Context) (*freshness.Moment, error) {
	s, err := c.workspace.Store(ctx, c.chain.Project)
	if err != nil {
		return nil, err
	}
	m := c.tracker.NewMoment(s)
	c.opened = append(c.opened, m)
	return m, nil
}

// read does a task's work at the chain's moment.
func (c *chainMoment) read(ctx context.Context, s workspace.Subject, work func(*freshness.Moment) error) error {
	for range maxMoments {
		m, err := c.fix(ctx, s)
		if err == nil {
			err = work(m)
		}
		if err == nil {
			return c.complete(ctx, s, m)
		} else if !errors.Is(err, store.ErrMomentPassed) {
			return err
		}
		c.mu.Lock()
		if c.present == m {
			c.present = nil
		}
		c.mu.Unlock()
	}
	return fault.Transientf("other runs keep taking the chain's flows beyond the moment that it reads at").Fix("leave these flows to one chain, or to freshness")
}

// fix returns the moment, with the tables that an object reads.
func (c *chainMoment) fix(ctx context.Context, s workspace.Subject) (*freshness.Moment, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.present == nil {
		m, err := c.open(ctx)
		if err != nil {
			return nil, err
		}
		if err := c.moveTo(ctx, m); err != nil {
			return nil, err
		}
	}
	return c.present, c.fixReads(ctx, c.present, s)
}

func (c *chainMoment) fixReads(ctx context.Context, m *freshness.Moment, s workspace.Subject) error {
	links, err := c.tracker.Links(ctx, s)
	if err != nil {
		return err
	}
	return m.FixRelated(ctx, s.Project, links.Reads)
}

// complete notes a task that has read at a moment, which another task may have lost meanwhile.
func (c *chainMoment) complete(ctx context.Context, s workspace.Subject, at *freshness.Moment) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteDone(s)
	if c.present == at || c.present == nil {
		return nil
	}
	if err := c.moveTo(ctx, c.present); !errors.Is(err, store.ErrMomentPassed) {
		return err
	}
	return nil // The next task takes a new one.
}

func (c *chainMoment) noteDone(s workspace.Subject) {
	if kinds.SharesTransactions(s.Project, s.Object) && !c.workspace.Live(s.Name()) {
		c.done = append(slices.DeleteFunc(c.done, func(other workspace.Subject) bool { return other.Name().Is(s.Name()) }), s)
	}
}

// moveTo makes a moment the present one, once the transformations that are done have read at it. They commit together.
// It needs no claims on them, since it leaves alone any whose definition is no longer that of its last run.
func (c *chainMoment) moveTo(ctx context.Context, m *freshness.Moment) error {
	c.present = nil
	jobs, readings, outcomes := make([]transform.Job, len(c.done)), make([]*freshness.Reading, len(c.done)), make([]outcomeReporter, len(c.done))
	for i, s := range c.done {
		err := c.fixReads(ctx, m, s)
		if err == nil {
			readings[i], err = c.tracker.Read(ctx, s, m)
		}
		if err != nil {
			return err
		}
		jobs[i] = s.Transformation()
		jobs[i].Again = true
	}
	if len(jobs) > 0 {
		runner, err := c.workspace.Transformer(ctx, c.chain.Project)
		if err != nil {
			return err
		}
		err = runner.RunTogether(m.In(ctx), jobs, func(ctx context.Context, i int, run transform.RunOne) error {
			if err := run(ctx, &outcomes[i]); err != nil {
				return fmt.Errorf("%s had to run again, to read the same moment, and failed: %w", c.done[i].Name().Name, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	var ran []*freshness.Reading
	for i, s := range c.done {
		if outcomes[i].run.Strategy != api.Unchanged {
			ran = append(ran, readings[i])
			c.chain.Logf(api.Info, "ran %s again, so that it reads the same moment as the tasks after it", s.Name().Name)
		}
	}
	freshness.Committed(ran...)
	c.present = m
	return nil
}

// outcomeReporter keeps the counts of work that is no run of its own.
type outcomeReporter struct {
	api.Silence
	run api.Run
}

func (o *outcomeReporter) Update(change func(*api.Run)) { change(&o.run) }

// refresh does the work of a task whose flow is live, and goes on at the moment of the round that has refreshed it.
func (c *chainMoment) refresh(ctx context.Context, job *kinds.Job) error {
	c.mu.Lock()
	round, err := c.open(ctx)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	defer round.Close()
	if err := c.refresher.Attend(ctx, job, round.Adopt); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	m, err := c.open(ctx)
	if err != nil {
		return err
	}
	if c.present != nil {
		m.Adopt(c.present)
	}
	m.Adopt(round)
	if err := c.moveTo(ctx, m); !errors.Is(err, store.ErrMomentPassed) {
		return err
	}
	return nil
}

// wrote follows a task that has changed a table, or those of a flow, without the moment. The tasks after it are meant to read that, and those before it not.
func (c *chainMoment) wrote(ctx context.Context, name ident.Name) {
	s, err := c.workspace.Store(ctx, c.chain.Project)
	if err != nil {
		return // Nothing has been read either.
	}
	// The tables of one flow are read at one moment, or not at all.
	tx, tables, flow := s.Peek(), []ident.Name{name}, name
	if r := tx.Records.Get(name); r != nil {
		flow = r.Owner
	}
	for _, r := range tx.Records.Owned(flow) {
		tables = append(tables, r.Name.Table())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.present != nil {
		c.present.Forget(tables...)
	}
	c.done = slices.DeleteFunc(c.done, func(s workspace.Subject) bool {
		links, _ := c.tracker.Links(ctx, s) // Its run has had them.
		return slices.ContainsFunc(slices.Concat(links.Reads, links.Writes), func(table ident.Name) bool { return slices.ContainsFunc(tables, table.Is) })
	})
}

// recall notes the tasks that an earlier run has completed, and that this one keeps.
func (c *chainMoment) recall(ctx context.Context, tasks []api.TaskRun) error {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t api.TaskRun) bool { return t.Status != api.Completed || t.Run == 0 })
	slices.SortFunc(tasks, func(a, b api.TaskRun) int { return int(a.Run - b.Run) })
	for _, task := range tasks {
		run, err := c.workspace.Journal.Run(task.Run)
		if err != nil {
			return err
		}
		if run == nil {
			continue
		}
		switch s := (workspace.Subject{Project: c.chain.Project, Object: c.chain.Project.Object(run.Object())}); {
		case len(run.Tasks) > 0:
			err = c.recall(ctx, run.Tasks)
		case len(run.Objects) > 0:
			c.wrote(ctx, run.Object())
		case s.Object != nil:
			c.mu.Lock()
			c.noteDone(s)
			c.mu.Unlock()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
