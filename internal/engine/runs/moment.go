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
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// chainMoment has the tasks of a chain, and of the chains below it, read the same versions of tables.
//
// A moment can be lost: to a crash, to a table that changes its columns, or to another run that takes a flow beyond it.
// The chain then goes on at a new one, and first brings along the transformations that it has run already.
type chainMoment struct {
	*Runner
	chain *job

	// mu is held while the moment moves, which may wait for a live flow. So that flow's run must not wait for it.
	mu sync.Mutex
	// present is nil before the first task that reads, and once it is lost. Earlier ones may still be in use.
	present *freshness.Moment
	opened  []*freshness.Moment
	// done are the transformations that have completed, in that order, but for those that are live.
	done []workspace.Subject
	// live has the keys of those. It needs no lock.
	live sync.Map
}

// maxMoments is how often a task starts over at a new moment.
const maxMoments = 5

func (c *chainMoment) close() {
	for _, m := range c.opened {
		m.Close()
	}
}

// newMoment returns one that fixes no table yet. Always Close it.
func (rn *Runner) newMoment(ctx context.Context, p *project.Project) (*freshness.Moment, error) {
	s, err := rn.workspace.Store(ctx, p)
	if err != nil {
		return nil, err
	}
	return rn.tracker.NewMoment(s), nil
}

func (c *chainMoment) open(ctx context.Context) (*freshness.Moment, error) {
	m, err := c.newMoment(ctx, c.chain.Project)
	if err != nil {
		return nil, err
	}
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
		if err := c.refresher.Refresh(ctx, c.liveFlows(), m); err != nil {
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
	if c.workspace.Plan().Flow(s.Name()) != nil {
		c.live.Store(s.Name().Key(), nil)
	} else if kinds.SharesTransactions(s.Project, s.Object) {
		c.done = append(slices.DeleteFunc(c.done, func(other workspace.Subject) bool { return other.Name().Is(s.Name()) }), s)
	}
}

func (c *chainMoment) liveFlows() (names []ident.Name) {
	for name := range c.live.Range {
		names = append(names, name.(ident.Name))
	}
	return names
}

// moveTo makes a moment the present one, once the transformations that are done have read at it. They commit together.
// It needs no claims on them, since it leaves alone any whose definition is no longer that of its last run.
func (c *chainMoment) moveTo(ctx context.Context, m *freshness.Moment) error {
	c.present = nil
	jobs, readings, outcomes := make([]transform.Job, len(c.done)), make([]*freshness.Reading, len(c.done)), make([]outcomeReporter, len(c.done))
	for i, s := range c.done {
		var err error
		if readings[i], err = c.readAgain(ctx, m, s); err != nil {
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

// readAgain prepares a moment for a transformation that has run at another, which may be a later one.
// The moment may have its target as it was before that run.
func (c *chainMoment) readAgain(ctx context.Context, m *freshness.Moment, s workspace.Subject) (*freshness.Reading, error) {
	targets := project.Targets(s.Object)
	m.Forget(targets...)
	if err := m.Fix(ctx, s.Project, targets); err != nil {
		return nil, err
	}
	if err := c.fixReads(ctx, m, s); err != nil {
		return nil, err
	}
	reading, err := c.tracker.Read(ctx, s, m)
	if err == nil && reading.GoesBack() {
		return nil, store.ErrMomentPassed
	}
	return reading, err
}

// outcomeReporter keeps the counts of work that is no run of its own.
type outcomeReporter struct {
	api.Silence
	run api.Run
}

func (o *outcomeReporter) Update(change func(*api.Run)) { change(&o.run) }

// refreshed follows the run of a live flow, and goes on at the moment of its round. Live flows that have completed meanwhile were not in that.
func (c *chainMoment) refreshed(ctx context.Context, name ident.Name, round *freshness.Moment, with []ident.Name) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	missed := slices.ContainsFunc(c.liveFlows(), func(other ident.Name) bool { return !slices.Contains(with, other) })
	c.live.Store(name.Key(), nil)
	if missed {
		c.present = nil // The next task that reads takes a new one.
		return nil
	}
	m, err := c.open(ctx)
	if err != nil {
		return err
	}
	if c.present != nil {
		m.Adopt(c.present)
	} else if len(with) > 0 {
		return nil // The other pipelines are at no moment either.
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
