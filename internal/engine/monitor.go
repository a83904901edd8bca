package engine

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/journal"
	"weir/internal/project"
)

// lastRun returns an object's run under way, or else its last, or nil.
func (e *Engine) lastRun(name ident.Name) (*api.Run, error) {
	if j := e.claims.job(name); j != nil {
		return new(j.snapshot()), nil
	}
	return e.journal.Last(name)
}

// freshen replaces what the journal has of a run under way by its present state.
func (e *Engine) freshen(run *api.Run) {
	if j := e.claims.byID(run.ID); j != nil {
		*run = j.snapshot()
	}
}

// maxRuns is the most runs that one request lists.
const maxRuns = 100_000

// Runs implements api.Monitor.
func (e *Engine) Runs(ctx context.Context, r api.RunsRequest) ([]api.Run, error) {
	statuses := []api.Status{"", api.Running, api.Completed, api.Failed, api.Cancelled, api.Skipped}
	if !slices.Contains(statuses, r.Status) {
		return nil, fault.Invalidf("%s is no status of a run", r.Status).Fix("use running, completed, failed, cancelled or skipped")
	}
	if r.Limit < 1 || r.Limit > maxRuns {
		return nil, fault.Invalidf("%d runs can't be listed", r.Limit).Fix("ask for 1 to %d, and page with --before", maxRuns)
	}
	filter := journal.Filter{Status: r.Status, Before: r.Before, Limit: r.Limit, Parent: r.Parent, Spaces: api.CallerOf(ctx).Spaces(api.Viewer)}
	if r.Space != "" {
		if filter.Spaces = []string{}; api.CallerOf(ctx).Sees(r.Space) {
			filter.Spaces = []string{r.Space}
		}
	}
	if r.Name != "" {
		var err error
		if filter.Object, err = e.recorded(r.Name); err != nil {
			return nil, err
		}
	}
	runs, err := e.journal.Runs(filter)
	for i := range runs {
		e.freshen(&runs[i])
	}
	return runs, err
}

// recorded returns the name under which an object's runs are kept. It may have left the files.
func (e *Engine) recorded(name string) (ident.Name, error) {
	s, missing := e.findAnywhere(name)
	if missing == nil {
		return s.name(), nil
	}
	if p, _ := e.deployed(); p != nil && !ambiguous(p, name) {
		for _, space := range p.Spaces {
			if last, err := e.journal.Last(project.ParseName(name, space)); last != nil || err != nil {
				return project.ParseName(name, space), err
			}
		}
	}
	return ident.Name{}, missing
}

// Logs implements api.Monitor.
func (e *Engine) Logs(ctx context.Context, r api.LogsRequest, emit func(api.LogLine) error) (api.Run, error) {
	run, err := e.FindRun(ctx, api.FindRunRequest{Run: r.Run})
	if err != nil {
		return api.Run{}, err
	}
	// The run is read before its lines, so one that has ended is missing none.
	_, err = e.eachLine(run.ID, r.After, emit)
	return run, err
}

// eachLine emits the lines of a run's log that follow the one with an id, and returns the id of the last.
func (e *Engine) eachLine(run, after int64, emit func(api.LogLine) error) (int64, error) {
	const page = 5000
	for {
		lines, err := e.journal.Lines(run, after, page)
		for _, line := range lines {
			if err := emit(line); err != nil {
				return after, err
			}
			after = line.ID
		}
		if len(lines) < page {
			return after, err
		}
	}
}

// FindRun implements api.Monitor.
func (e *Engine) FindRun(ctx context.Context, r api.FindRunRequest) (api.Run, error) {
	if id, err := strconv.ParseInt(r.Run, 10, 64); err == nil {
		return e.runByID(ctx, id)
	}
	name, err := e.recorded(r.Run)
	if err != nil {
		return api.Run{}, err
	}
	run, err := e.lastRun(name)
	if run == nil {
		return api.Run{}, cmp.Or(err, api.Refuse(http.StatusNotFound, fault.New("%s has not run yet", name)))
	}
	return *run, err
}

// runByID answers for a run that the caller can't see as for one that does not exist.
func (e *Engine) runByID(ctx context.Context, id int64) (api.Run, error) {
	run, err := e.journal.Run(id)
	if run == nil || !api.CallerOf(ctx).Sees(run.Space) {
		return api.Run{}, cmp.Or(err, noRun(id))
	}
	e.freshen(run)
	return *run, nil
}

func noRun(id int64) error {
	return api.Refuse(http.StatusNotFound, fault.Invalidf("there is no run %d", id).Fix("`weir runs` lists those that are kept"))
}

// Usage implements api.Monitor.
func (e *Engine) Usage(ctx context.Context, r api.UsageRequest) ([]api.Usage, error) {
	for _, day := range []string{r.From, r.To} {
		if _, err := time.Parse(time.DateOnly, day); err != nil && day != "" {
			return nil, fault.Invalidf("%q is not a day", day).Fix("write it like 2026-01-31")
		}
	}
	all := []string{"day", "space", "flow"}
	for _, by := range r.By {
		if !slices.Contains(all, by) {
			return nil, fault.Invalidf("usage can't be split by %s", by).Fix("use day, space, flow or several of them")
		}
	}
	if len(r.By) == 0 {
		r.By = all
	}
	for _, j := range e.claims.all() {
		if err := j.Save(); err != nil {
			return nil, err
		}
	}
	return e.journal.Usage(r, api.CallerOf(ctx).Spaces(api.Viewer))
}

// Lineage implements api.Monitor.
func (e *Engine) Lineage(ctx context.Context, r api.LineageRequest) (api.Lineage, error) {
	p, err := e.intended()
	if err != nil {
		return api.Lineage{}, err
	}
	g, err := e.graph(ctx, p)
	if err != nil {
		return api.Lineage{}, err
	}
	n, err := g.Find(r.Name)
	if err != nil {
		return api.Lineage{}, fault.Private(err)
	}
	return access.NarrowLineage(api.CallerOf(ctx), p, n.Lineage()), nil
}
