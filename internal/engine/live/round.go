package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/engine/workspace"
	"weir/internal/orchestrate/pipeline"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// round refreshes flows at one moment.
type round struct {
	refresher *Refresher
	project   *project.Project
	store     *store.Store
	moment    *freshness.Moment
	steps     map[*pipeline.Step]*step
	stepOf    map[*pipeline.Flow]*step
	// adopted is set if a chain is going to read on at its moment.
	adopted bool

	// The Refresher's mutex guards the rest.
	requests []*request
	failures map[*pipeline.Flow]error
}

// newRound makes the flows busy. The caller holds the mutex.
func (r *Refresher) newRound(ctx context.Context, p *project.Project, s *store.Store, flows []*pipeline.Flow, requests map[*pipeline.Request]*request) *round {
	rd := &round{
		refresher: r, project: p, store: s, moment: r.tracker.NewMoment(s),
		steps: map[*pipeline.Step]*step{}, stepOf: map[*pipeline.Flow]*step{}, failures: map[*pipeline.Flow]error{},
	}
	for _, planned := range pipeline.Steps(flows) {
		st := &step{Step: planned, round: rd, began: time.Now(), parts: map[ident.Name]*part{}, done: make(chan struct{})}
		st.ctx, st.cancel = context.WithCancel(rd.moment.In(ctx))
		rd.steps[planned] = st
		for _, f := range planned.Flows {
			name := f.Name().Key()
			a := r.attendants[name]
			st.parts[name] = &part{
				Subject: workspace.Subject{Project: p, Object: f.Object}, refresh: refresh{attendant: a},
				routine: a.Continuous && f.Proven(), timed: r.timed[name], limit: f.Limit(),
			}
			rd.stepOf[f], r.busy[name] = st, st
		}
	}
	for asked, q := range requests {
		if asked.Taken {
			q.flows, rd.requests, rd.adopted = asked.Flows, append(rd.requests, q), rd.adopted || q.into != nil
		}
	}
	return rd
}

func (rd *round) run(ctx context.Context) {
	defer rd.moment.Close()
	unfixed := rd.fix(ctx)
	var steps sync.WaitGroup
	for _, st := range rd.steps {
		steps.Go(func() {
			defer st.cancel()
			err := unfixed
			if err == nil {
				err = st.run()
			}
			st.finish(err)
		})
	}
	steps.Wait()
}

// fix takes the round's moment, for all tables that its flows read. A chain also reads what they write.
func (rd *round) fix(ctx context.Context) error {
	var tables [][]ident.Name
	for f, st := range rd.stepOf {
		links, err := rd.refresher.tracker.Links(ctx, st.partOf(f).Subject)
		if err != nil {
			return err
		}
		tables = append(tables, links.Reads)
		if rd.adopted {
			tables = append(tables, links.Writes)
		}
	}
	if rd.adopted {
		return rd.moment.FixRelated(ctx, rd.project, slices.Concat(tables...))
	}
	return rd.moment.Fix(ctx, rd.project, slices.Concat(tables...))
}
