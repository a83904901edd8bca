package monitor

import (
	"cmp"
	"context"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/project"
)

// inquiry describes the freshness of deployed objects and tables, for one answer. It stops at its first error.
type inquiry struct {
	*Monitor
	ctx     context.Context //nolint:containedctx // It lives within one call.
	project *project.Project
	survey  *freshness.Survey
	err     error

	// troubles are by the keys of tables' names, and lastRuns by object.
	troubles map[ident.Name]holdUp
	lastRuns map[project.Object]*api.Run
}

func (m *Monitor) inquire(ctx context.Context, p *project.Project) (*inquiry, error) {
	survey, err := m.tracker.Survey(ctx, p)
	return &inquiry{Monitor: m, ctx: ctx, project: p, survey: survey, troubles: map[ident.Name]holdUp{}, lastRuns: map[project.Object]*api.Run{}}, err
}

func (q *inquiry) check(err error) {
	if q.err == nil {
		q.err = err
	}
}

// of returns the freshness of whatever has a name.
func (q *inquiry) of(name ident.Name) api.Freshness {
	object := q.project.Object(name)
	if object == nil || object.Kind() == project.KindTable {
		return q.describe(cmp.Or(q.survey.Writers(name)...), q.survey.Table(name), q.troubleWith(name), []ident.Name{name})
	}
	if object.Kind() == project.KindChain {
		return api.Freshness{}
	}
	asOf, err := q.survey.Object(q.ctx, object)
	q.check(err)
	return q.describe(object, asOf, q.troubleAbove(object), nil)
}

// describe takes the object whose freshness counts, which may be nil, and those of its tables that are meant, or nil for all.
func (q *inquiry) describe(object project.Object, asOf time.Time, trouble holdUp, tables []ident.Name) (f api.Freshness) {
	now := time.Now()
	f.FreshAsOf, f.LagMS = api.Lag(asOf, now)
	if promised, declared := project.FreshnessOf(object); declared {
		deadline := now.Add(-project.LateAfter(promised))
		f.Promised, f.Late = project.Duration(promised).String(), asOf.Before(deadline) && (!asOf.IsZero() || q.keptWaiting(object, deadline, trouble))
		if f.Late && trouble.by == nil {
			trouble = q.delay(object, tables, deadline)
		}
	}
	if trouble.by != nil {
		f.HeldUpBy, f.HeldUp = trouble.by.String(), trouble.String()
	}
	return access.NarrowFreshness(api.CallerOf(q.ctx), f)
}

// keptWaiting reports whether a server has had the time to load a table that has never been complete, or is hindered.
func (q *inquiry) keptWaiting(object project.Object, deadline time.Time, trouble holdUp) bool {
	last := q.lastRun(object)
	return q.workspace.Serving && last != nil && (last.StartedAt.Before(deadline) || trouble.by != nil || last.Error != nil)
}

// inheritLag makes the objects of a flow that copies local tables no fresher than the flow, which counts in what those lack.
func inheritLag(status *api.ObjectStatus) {
	for i, o := range status.Objects {
		if o.FreshAsOf != nil && (status.FreshAsOf == nil || status.FreshAsOf.Before(*o.FreshAsOf)) {
			status.Objects[i].FreshAsOf, status.Objects[i].LagMS = status.FreshAsOf, status.LagMS
		}
	}
}

// addFreshness fills in that of a lineage's nodes, as far as they are deployed.
func (m *Monitor) addFreshness(ctx context.Context, lists ...[]api.Node) error {
	p, err := m.workspace.Deployed()
	if p == nil {
		return err
	}
	q, err := m.inquire(ctx, p)
	if err != nil {
		return err
	}
	for _, nodes := range lists {
		for i, n := range nodes {
			if n.Space == "" {
				continue
			}
			if f := q.of(n.Name); f != (api.Freshness{}) {
				nodes[i].Freshness = &f
			}
		}
	}
	return q.err
}
