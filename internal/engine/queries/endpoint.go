package queries

import (
	"context"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Database returns the space that the caller in ctx means, or one of theirs for none, and the zone in which SQL runs.
func (q *Querier) Database(ctx context.Context, name string) (space, timeZone string, err error) {
	p, err := q.workspace.Current()
	if err == nil {
		space, err = spaceFor(api.CallerOf(ctx), p, name)
	}
	if err != nil {
		return "", "", err
	}
	s, err := q.workspace.Store(ctx, p)
	if err != nil {
		return "", "", err
	}
	return space, s.TimeZone(), nil
}

// BeginSession starts a transaction for the SQL endpoint. It never deploys.
func (q *Querier) BeginSession(ctx context.Context) (*query.Session, error) {
	p, err := q.workspace.Current()
	if err != nil {
		return nil, err
	}
	s, err := q.workspace.Store(ctx, p)
	if err != nil {
		return nil, err
	}
	session, err := query.NewSession(ctx, s, p)
	session.Freshness = func(ctx context.Context, tx *store.Tx, name ident.Name) (time.Time, error) {
		survey, err := q.tracker.Survey(ctx, p)
		if err != nil {
			return time.Time{}, err
		}
		return survey.InSnapshot(ctx, tx, name)
	}
	return session, err
}
