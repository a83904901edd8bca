// Package live carries out what package pipeline decides: it refreshes the flows below a freshness in a server.
//
// A flow takes part while one of its runs attends. That is a continuous run, which sums up any number
// of refreshes, or an ordinary one, which asks for one refresh and ends with it.
package live

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"weir/internal/data/ident"
	"weir/internal/definitions/deploy"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
)

const (
	// awaitAbsent is how long the flows that are to change together wait for one whose run is being replaced.
	awaitAbsent = 2 * time.Second
	// lookEvery is how often the flows are looked at while nothing is committed.
	lookEvery = time.Second
	// maxSteps bounds the slow steps at a time, and apart from them the quick ones, as each takes its share of the warehouse's memory.
	maxSteps = 8
)

// Refresher is safe for concurrent use.
type Refresher struct {
	workspace             *workspace.Workspace
	kinds                 *kinds.Registry
	tracker               *freshness.Tracker
	wake                  chan struct{}
	slowSteps, quickSteps *semaphore.Weighted
	rounds                sync.WaitGroup

	// mu guards the rest, and the pipelines of all plans. The maps are by the keys of flows' names.
	mu         sync.Mutex
	attendants map[ident.Name]*attendant
	busy       map[ident.Name]*step
	requests   []*request
	// timed holds what transform.Timed has said after the last refresh.
	timed map[ident.Name]bool
	// leftAt is when a flow's last run has stopped attending, and joinedAt when any has begun to since the plan was made.
	leftAt   map[ident.Name]time.Time
	joinedAt time.Time
}

// New returns one that does nothing until it has a plan, and Run is called.
func New(ws *workspace.Workspace, registry *kinds.Registry, tracker *freshness.Tracker) *Refresher {
	return &Refresher{
		workspace: ws, kinds: registry, tracker: tracker, wake: make(chan struct{}, 1),
		slowSteps: semaphore.NewWeighted(maxSteps), quickSteps: semaphore.NewWeighted(maxSteps),
		attendants: map[ident.Name]*attendant{}, busy: map[ident.Name]*step{}, timed: map[ident.Name]bool{}, leftAt: map[ident.Name]time.Time{},
	}
}

// Replan puts the plan for some definitions in force.
func (r *Refresher) Replan(ctx context.Context, p *project.Project) error {
	var plan *pipeline.Plan
	if p.DeclaresFreshness() {
		g, err := r.kinds.Graph(ctx, p)
		if g == nil {
			return err
		}
		plan = pipeline.Build(p, g, func(object project.Object) bool { return !kinds.SharesTransactions(p, object) })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if plan != nil {
		plan.Inherit(r.workspace.Plan())
	}
	r.workspace.SetPlan(plan)
	r.joinedAt = time.Now()
	r.dropOutdated(plan)
	r.signal()
	return nil
}

// dropOutdated ends what a new plan has no use for.
func (r *Refresher) dropOutdated(plan *pipeline.Plan) {
	for name, a := range r.attendants {
		if plan.Flow(name) == nil {
			close(a.unplanned)
			delete(r.attendants, name)
		}
	}
	for name, st := range r.busy {
		if f := plan.Flow(name); f == nil || !deploy.Same(f.Object, st.parts[name].Object) {
			st.cancel()
		}
	}
	for _, q := range r.requests {
		if plan.Flow(q.names[0]) == nil {
			q.answer(ErrUnplanned)
		}
	}
}

func (r *Refresher) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run begins rounds as they fall due, until ctx ends. It returns once they are over.
func (r *Refresher) Run(ctx context.Context) {
	defer r.rounds.Wait()
	for ctx.Err() == nil {
		var outdated <-chan struct{}
		var again <-chan time.Time
		if plan := r.workspace.Plan(); plan != nil && len(plan.Pipelines) > 0 {
			var pause time.Duration
			var err error
			if outdated, pause, err = r.beginDue(ctx, plan); err != nil && ctx.Err() == nil {
				feed.Notify(ctx, "freshness: %v", err)
			}
			again = time.After(pause)
		}
		select {
		case <-outdated:
		case <-again:
		case <-r.wake:
		case <-ctx.Done():
		}
	}
}

// beginDue returns a channel that closes at the next commit, and how long to wait for that.
func (r *Refresher) beginDue(ctx context.Context, plan *pipeline.Plan) (outdated <-chan struct{}, pause time.Duration, err error) {
	s, err := r.workspace.Store(ctx, plan.Project)
	if err != nil {
		return nil, lookEvery, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	tx, now, pause := s.Peek(), time.Now(), lookEvery
	survey, err := r.tracker.Survey(ctx, plan.Project)
	if err != nil {
		return nil, pause, err
	}
	stateOf := func(f *pipeline.Flow) pipeline.State {
		state := r.attendance(f.Name(), now)
		links, failure := r.tracker.Links(ctx, workspace.Subject{Project: plan.Project, Object: f.Object})
		if failure != nil {
			state.Absent, err = true, failure
			return state
		}
		state.Unloaded, state.Behind, state.SourcesAsOf = len(survey.Unloaded(links)) > 0, survey.Behind(links), survey.Oldest(links.Reads)
		state.AsOf, state.Restless = survey.Oldest(links.Writes), links.Remote || r.timed[f.Name().Key()]
		return state
	}
	r.requests = slices.DeleteFunc(r.requests, func(q *request) bool { return q.answered })
	for _, p := range plan.Pipelines {
		requests := r.waiting(plan, p)
		flows, again := p.Next(now, stateOf, slices.Collect(maps.Keys(requests)))
		if len(flows) > 0 {
			round := r.newRound(ctx, plan.Project, s, flows, requests)
			r.rounds.Go(func() { round.run(ctx) })
		} else if !again.IsZero() {
			pause = min(pause, again.Sub(now))
		}
	}
	return tx.Outdated(), pause, err
}

func (r *Refresher) attendance(name ident.Name, now time.Time) (state pipeline.State) {
	if step := r.busy[name.Key()]; step != nil {
		state.BusySince = step.began
	}
	if r.attendants[name.Key()] != nil {
		return state
	}
	since, hasLeft := r.leftAt[name.Key()]
	if !hasLeft {
		since = r.joinedAt
	}
	state.Absent, state.Expected = true, now.Sub(since) < awaitAbsent
	return state
}

// Refreshing returns since when a flow's SQL has been running, or nil.
func (r *Refresher) Refreshing(name ident.Name) *time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.attendants[name.Key()]; a != nil {
		return a.workingSince.Load()
	}
	return nil
}
