// Package queries runs and explains users' SQL. A query that only reads never deploys.
package queries

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
)

// Deploys is what a script that writes needs of deploying.
type Deploys interface {
	DeployFirst(ctx context.Context, allowDataLoss bool, validate func(*project.Project) error) (*project.Project, error)
}

// Querier answers SQL on a workspace's tables. It keeps nothing between calls.
type Querier struct {
	workspace *workspace.Workspace
	kinds     *kinds.Registry
	tracker   *freshness.Tracker
	deploys   Deploys
}

// New returns a workspace's Querier.
func New(ws *workspace.Workspace, registry *kinds.Registry, tracker *freshness.Tracker, deploys Deploys) *Querier {
	return &Querier{workspace: ws, kinds: registry, tracker: tracker, deploys: deploys}
}

// SQL implements api.Queries.
func (q *Querier) SQL(ctx context.Context, r api.SQLRequest, emit func(api.SQLRows) error) (api.SQLResult, error) {
	ctx, cancel := api.UntilDrain(ctx)
	defer cancel()
	if r.Write {
		deploying, done := feed.Follow(ctx, func(news api.Progress) error { return emit(api.SQLRows{Notice: news.Notice}) })
		p, err := q.deploys.DeployFirst(deploying, false, nil)
		done()
		if err != nil {
			return api.SQLResult{}, err
		}
		return q.RunSQL(ctx, p, r, query.Write, emit)
	}
	p, err := q.workspace.Current()
	if err != nil {
		return api.SQLResult{}, err
	}
	result, err := q.RunSQL(ctx, p, r, query.Read, emit)
	// A view that is new in the files can be tried before it is deployed.
	if errors.Is(err, query.ErrUnknown) && api.CallerOf(ctx).IsServerAdmin() {
		if files, invalid := q.workspace.Intended(); invalid == nil {
			return q.RunSQL(ctx, files, r, query.Read, emit)
		}
	}
	return result, err
}

// RunSQL runs a script under the definitions of p, which need not be deployed.
func (q *Querier) RunSQL(ctx context.Context, p *project.Project, r api.SQLRequest, mode query.Mode, emit func(api.SQLRows) error) (result api.SQLResult, err error) {
	space, err := spaceFor(api.CallerOf(ctx), p, r.Space)
	if err != nil {
		return result, err
	}
	s, err := q.workspace.Store(ctx, p)
	if err != nil {
		return result, err
	}
	session, err := s.Connect(ctx)
	if err != nil {
		return result, err
	}
	defer session.Close()
	script, err := query.ParseScript(ctx, session.Conn, p, space, project.SQL{Text: r.SQL})
	if err != nil {
		return result, err
	}
	result.Counts, err = script.RunIn(ctx, session, query.Options{
		Mode: mode, Interactive: true, NestedAsJSON: r.NestedAsJSON,
		Receive: func(columns []change.Column, rows *duck.Rows) (err error) {
			result.Truncated, err = sendRows(columns, rows, cmp.Or(max(r.Limit, 0), math.MaxInt64), emit)
			return err
		},
	})
	return result, err
}

// spaceFor returns the space in which a caller's bare names are looked up first.
func spaceFor(caller api.Caller, p *project.Project, asked string) (string, error) {
	seen := slices.DeleteFunc(slices.Clone(p.Spaces), func(space string) bool { return !caller.Sees(space) })
	switch at := ident.Index(seen, asked); {
	case at >= 0:
		return seen[at], nil
	case asked != "":
		return "", fault.Invalidf("there is no space %s", asked).Fix("%s", ident.Suggest(asked, seen, "name one of "+strings.Join(seen, ", ")))
	case len(seen) == 0:
		return "", fault.Invalidf("none of your spaces is deployed")
	}
	return seen[0], nil
}

// The most values, and about the most bytes, that are sent at once.
const (
	maxSentValues = 16384
	maxSentBytes  = 1 << 20
)

func sendRows(columns []change.Column, rows *duck.Rows, limit int64, emit func(api.SQLRows) error) (truncated bool, err error) {
	var part api.SQLRows
	for _, column := range columns {
		part.Columns = append(part.Columns, api.SQLColumn{Column: column, Nested: query.Nested(column.Type)})
	}
	for more := true; more; part = (api.SQLRows{}) {
		part.Rows, more = takeRows(rows, len(columns))
		if rows.Err() != nil {
			return false, rows.Err()
		}
		truncated = int64(len(part.Rows)) > limit
		if truncated {
			part.Rows, more = part.Rows[:limit], false
		}
		limit -= int64(len(part.Rows))
		if err := emit(part); err != nil {
			return false, err
		}
	}
	return truncated, nil
}

// takeRows slices all values out of one string, to avoid an allocation for each.
func takeRows(rows *duck.Rows, width int) (taken [][]*string, more bool) {
	var all strings.Builder
	var lengths []int
	for more = true; len(lengths) < maxSentValues && all.Len() < maxSentBytes; {
		more = rows.Next()
		if !more {
			break
		}
		for i := range width {
			length, _ := all.Write(rows.Bytes(i))
			if rows.Null(i) {
				length = -1
			}
			lengths = append(lengths, length)
		}
	}
	rest, texts, values := all.String(), make([]string, len(lengths)), make([]*string, len(lengths))
	for i, length := range lengths {
		if length >= 0 {
			texts[i], rest, values[i] = rest[:length], rest[length:], &texts[i]
		}
	}
	for ; len(values) > 0; values = values[width:] {
		taken = append(taken, values[:width:width])
	}
	return taken, more
}
