package runs

import (
	"context"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/orchestrate/schedule"
	"weir/internal/project"
)

// Scheduler starts runs when their schedules say so, and answers for those schedules.
type Scheduler struct {
	workspace *workspace.Workspace
	runner    *Runner
	clock     *schedule.Scheduler
}

// NewScheduler returns one that starts nothing until RunDue is called.
func NewScheduler(runner *Runner) *Scheduler {
	return &Scheduler{workspace: runner.workspace, runner: runner, clock: schedule.New(runner.workspace.Journal)}
}

// Reschedule follows each deploy, with or without a server.
func (sc *Scheduler) Reschedule(ctx context.Context, p *project.Project) error {
	return sc.clock.Watch(&scheduledRuns{runner: sc.runner, ctx: ctx}, p)
}

// maxNextRuns is the most times that one request lists.
const maxNextRuns = 100_000

// RunDue starts runs as they fall due. It returns once api.Drain has closed, or ctx ended, and its runs are over.
func (sc *Scheduler) RunDue(ctx context.Context) {
	alive, end := api.UntilDrain(ctx)
	defer end()
	runs := &scheduledRuns{runner: sc.runner, ctx: ctx}
	sc.clock.Run(alive, runs)
	runs.running.Wait()
}

// NextRun returns when an object's schedule starts it next, or nil.
func (sc *Scheduler) NextRun(s workspace.Subject) (*time.Time, error) {
	if declared, _ := scheduleOf(s); declared == nil {
		return nil, nil
	}
	described, err := sc.describeSchedule(s)
	return described.NextRun, err
}

func scheduleOf(s workspace.Subject) (*project.Schedule, error) {
	if runnable, ok := project.AsRunnable(s.Object); ok && runnable.RunPolicy().Schedule != nil {
		return runnable.RunPolicy().Schedule, nil
	}
	return nil, fault.Invalidf("%s has no schedule", s.Name()).Fix("`weir schedule list` shows what has one")
}

func (sc *Scheduler) describeSchedule(s workspace.Subject) (api.Schedule, error) {
	declared, err := scheduleOf(s)
	if err != nil {
		return api.Schedule{}, err
	}
	timing, err := s.Project.Timing(declared)
	if err != nil {
		return api.Schedule{}, err
	}
	described := api.Schedule{
		Name: s.Name(), Kind: string(s.Object.Kind()), Status: api.Active,
		Cron: declared.Cron, TimeZone: timing.Zone.String(), CatchUp: string(declared.CatchUp),
	}
	if declared.Every > 0 {
		described.Every = declared.Every.String()
	}
	for _, table := range declared.OnChange {
		described.OnChange = append(described.OnChange, table.String())
	}
	for _, other := range declared.After {
		described.After = append(described.After, other.String())
	}
	described.Paused, err = sc.clock.Paused(s.Name())
	switch next := schedule.Next(timing, time.Now()); {
	case described.Paused:
		described.Status = api.Paused
	case !next.IsZero():
		described.NextRun = &next
	case !declared.HasEvents() || !timing.End.IsZero() && time.Now().After(timing.End):
		described.Status = api.Ended
	}
	return described, err
}

// Schedules implements api.Schedules.
func (sc *Scheduler) Schedules(context.Context, api.Reading) ([]api.Schedule, error) {
	deployed, err := sc.workspace.Deployed()
	if err != nil {
		return nil, err
	}
	files, err := sc.workspace.Folder.Load()
	if err != nil && deployed == nil {
		return nil, err
	}
	list, listed := []api.Schedule{}, map[ident.Name]bool{}
	for _, p := range []*project.Project{deployed, files} {
		for _, object := range schedule.Scheduled(p) {
			if name := object.Head().Name.Key(); !listed[name] {
				described, err := sc.describeSchedule(workspace.Subject{Project: p, Object: object})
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
func (sc *Scheduler) NextRuns(_ context.Context, r api.NextRunsRequest) ([]time.Time, error) {
	if r.Count < 1 || r.Count > maxNextRuns {
		return nil, fault.Invalidf("the count can't be %d", r.Count).Fix("ask for 1 to %d", maxNextRuns)
	}
	p, err := sc.workspace.Intended()
	if err != nil {
		return nil, err
	}
	s, err := sc.workspace.FindIn(p, r.Name)
	if err != nil {
		return nil, err
	}
	declared, err := scheduleOf(s)
	if err != nil {
		return nil, err
	}
	if !declared.HasTimes() {
		return nil, fault.Invalidf("%s starts on events, and has no times", s.Name()).Fix("`weir schedule list` shows what it waits for")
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
func (sc *Scheduler) PauseSchedule(_ context.Context, r api.PauseScheduleRequest) (api.Schedule, error) {
	s, err := sc.workspace.FindAnywhere(r.Name)
	if err != nil {
		return api.Schedule{}, err
	}
	if _, err := scheduleOf(s); err != nil {
		return api.Schedule{}, err
	}
	if err := sc.clock.SetPaused(s.Name(), r.Paused); err != nil {
		return api.Schedule{}, err
	}
	return sc.describeSchedule(s)
}
