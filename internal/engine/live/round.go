package live

import (
	"context"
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
	*Refresher
	project *project.Project
	store   *store.Store
	moment  *freshness.Moment
	flows   []*pipeline.Flow
	steps   map[*pipeline.Step]*step
	// requested is set if a chain is going to read on at its moment.
	requested bool
}

// newRound makes the flows busy. The caller holds the mutex.
func (r *Refresher) newRound(ctx context.Context, p *project.Project, s *store.Store, flows []*pipeline.Flow) *round {
	rd := &round{Refresher: r, project: p, store: s, moment: r.tracker.NewMoment(s), flows: flows, steps: map[*pipeline.Step]*step{}}
	for _, planned := range pipeline.Steps(flows) {
		st := &step{Step: planned, round: rd, began: time.Now(), attendants: map[ident.Name]*attendant{}, done: make(chan struct{})}
		st.ctx, st.cancel = context.WithCancel(rd.moment.In(ctx))
		rd.steps[planned] = st
		for _, f := range planned.Flows {
			name := f.Name().Key()
			st.attendants[name], r.steps[name] = r.attendants[name], st
			rd.requested = rd.requested || r.attendants[name].adopt != nil
		}
	}
	return rd
}

func (rd *round) subject(f *pipeline.Flow) workspace.Subject {
	return workspace.Subject{Project: rd.project, Object: f.Object}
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

// fix takes the round's moment, for all tables that its flows read.
func (rd *round) fix(ctx context.Context) error {
	var tables []ident.Name
	for _, f := range rd.flows {
		links, err := rd.tracker.Links(ctx, rd.subject(f))
		if err != nil {
			return err
		}
		tables = append(tables, links.Reads...)
	}
	if rd.requested {
		return rd.moment.FixRelated(ctx, rd.project, tables)
	}
	return rd.moment.Fix(ctx, rd.project, tables)
}
