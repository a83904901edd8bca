package engine

import (
	"context"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/schedule"
)

// maxNextRuns is the most times that one request lists.
const maxNextRuns = 100_000

// scheduling is what the engine keeps for schedules.
type scheduling struct {
	once      sync.Once
	scheduler *schedule.Scheduler
}

func (e *Engine) scheduler() *schedule.Scheduler {
	s := &e.scheduling
	s.once.Do(func() { s.scheduler = schedule.New(e.journal) })
	return s.scheduler
}

// schedule starts runs as they fall due. It returns once api.Drain has closed, or ctx ended, and its runs are over.
func (e *Engine) schedule(ctx context.Context) {
	alive, end := api.UntilDrain(ctx)
	defer end()
	runs := &scheduledRuns{engine: e, ctx: ctx}
	e.scheduler().Run(alive, runs)
	runs.running.Wait()
}

// reschedule follows each deploy that changed something, with or without a server.
func (e *Engine) reschedule() { e.scheduler().Changed() }

// scheduledRuns is the engine as the scheduler sees it.
type scheduledRuns struct {
	engine *Engine
	// ctx is the server's.
	ctx     context.Context
	running sync.WaitGroup
}

func (r *scheduledRuns) Deployed() (*project.Project, error) { return r.engine.deployed() }

func (r *scheduledRuns) Warn(err error) { notify(r.ctx, "schedules: %v", err) }

func (r *scheduledRuns) Skip(p *project.Project, object project.Runnable, reason string) error {
	_, err := r.engine.skip(r.ctx, subject{p, object}, order{trigger: api.BySchedule}, reason)
	return err
}

func (r *scheduledRuns) Start(p *project.Project, object project.Runnable, note string) error {
	recorded := make(chan error, 2)
	began := func(id int64) {
		// As with any line, one that can't be written does not stop the run.
		_ = r.engine.journal.Log(&api.LogLine{Run: id, Time: now(), Level: api.Info, Message: note})
		recorded <- nil
	}
	r.running.Go(func() {
		_, err := r.engine.run(r.ctx, subject{p, object}, order{trigger: api.BySchedule, skipIfRunning: true, began: began})
		recorded <- fault.At(object.Head().Name.String(), err)
	})
	return <-recorded
}

// nextRun returns when an object's schedule starts it next, or nil.
func (e *Engine) nextRun(s subject) (*time.Time, error) {
	if declared, _ := scheduleOf(s); declared == nil {
		return nil, nil
	}
	described, err := e.describeSchedule(s)
	return described.NextRun, err
}

func scheduleOf(s subject) (*project.Schedule, error) {
	if runnable, ok := project.AsRunnable(s.object); ok && runnable.RunPolicy().Schedule != nil {
		return runnable.RunPolicy().Schedule, nil
	}
	return nil, fault.Invalidf("%s has no schedule", s.name()).Fix("`weir schedule list` shows what has one")
}

func (e *Engine) describeSchedule(s subject) (api.Schedule, error) {
	declared, err := scheduleOf(s)
	if err != nil {
		return api.Schedule{}, err
	}
	timing, err := s.project.Timing(declared)
	if err != nil {
		return api.Schedule{}, err
	}
	described := api.Schedule{
		Name: s.name(), Kind: string(s.object.Kind()), Status: api.Active,
		Cron: declared.Cron, TimeZone: timing.Zone.String(), CatchUp: string(declared.CatchUp),
	}
	if declared.Every > 0 {
		described.Every = declared.Every.String()
	}
	described.Paused, err = e.scheduler().Paused(s.name())
	switch next := schedule.Next(timing, time.Now()); {
	case described.Paused:
		described.Status = api.Paused
	case next.IsZero():
		described.Status = api.Ended
	default:
		described.NextRun = &next
	}
	return described, err
}

// Schedules implements api.Schedules.
func (e *Engine) Schedules(context.Context, api.Reading) ([]api.Schedule, error) {
	deployed, err := e.deployed()
	if err != nil {
		return nil, err
	}
	files, err := e.folder.Load()
	if err != nil && deployed == nil {
		return nil, err
	}
	list, listed := []api.Schedule{}, map[ident.Name]bool{}
	for _, p := range []*project.Project{deployed, files} {
		for _, object := range schedule.Scheduled(p) {
			if name := object.Head().Name.Key(); !listed[name] {
				described, err := e.describeSchedule(subject{p, object})
				if err != nil {
					return nil, err
				}
				if p != deployed && !described.Paused {
					described.Status = api.NotDeployed
				}
				list, listed[name] = append(list, described), true
			}
		}
	}
	return list, nil
}

// NextRuns implements api.Schedules.
func (e *Engine) NextRuns(_ context.Context, r api.NextRunsRequest) ([]time.Time, error) {
	if r.Count < 1 || r.Count > maxNextRuns {
		return nil, fault.Invalidf("%d times can't be listed", r.Count).Fix("ask for 1 to %d", maxNextRuns)
	}
	p, err := e.intended()
	if err != nil {
		return nil, err
	}
	s, err := e.findIn(p, r.Name)
	if err != nil {
		return nil, err
	}
	declared, err := scheduleOf(s)
	if err != nil {
		return nil, err
	}
	timing, err := p.Timing(declared)
	at := time.Now()
	if err == nil && r.From != "" {
		at, err = project.ParseTime(r.From, timing.Zone)
	}
	if err != nil {
		return nil, err
	}
	return schedule.List(timing, at, r.Count), nil
}

// PauseSchedule implements api.Schedules. A schedule can be paused before it is deployed.
func (e *Engine) PauseSchedule(_ context.Context, r api.PauseScheduleRequest) (api.Schedule, error) {
	s, err := e.findAnywhere(r.Name)
	if err != nil {
		return api.Schedule{}, err
	}
	if _, err := scheduleOf(s); err != nil {
		return api.Schedule{}, err
	}
	if err := e.scheduler().SetPaused(s.name(), r.Paused); err != nil {
		return api.Schedule{}, err
	}
	return e.describeSchedule(s)
}
