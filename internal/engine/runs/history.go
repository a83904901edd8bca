package runs

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/journal"
)

// History answers for past and present runs, and their logs.
type History struct {
	workspace *workspace.Workspace
	runner    *Runner
}

// NewHistory returns the History of a Runner.
func NewHistory(runner *Runner) *History {
	return &History{workspace: runner.workspace, runner: runner}
}

// LastRun returns an object's run under way, or else its last, or nil.
func (rn *Runner) LastRun(name ident.Name) (*api.Run, error) {
	if j := rn.claims.job(name); j != nil {
		return new(j.Snapshot()), nil
	}
	return rn.workspace.Journal.Last(name)
}

// refresh replaces what the journal has of a run under way by its present state.
func (rn *Runner) refresh(run *api.Run) {
	if j := rn.claims.byID(run.ID); j != nil {
		*run = j.Snapshot()
	}
}

// maxRuns is the most runs that one request lists.
const maxRuns = 100_000

// Runs implements api.Monitor.
func (h *History) Runs(ctx context.Context, r api.RunsRequest) ([]api.Run, error) {
	statuses := []api.Status{"", api.Running, api.Completed, api.Failed, api.Cancelled, api.Skipped}
	if !slices.Contains(statuses, r.Status) {
		return nil, fault.Invalidf("%s is not a status of a run", r.Status).Fix("use running, completed, failed, cancelled or skipped")
	}
	if r.Limit < 1 || r.Limit > maxRuns {
		return nil, fault.Invalidf("the limit can't be %d runs", r.Limit).Fix("ask for 1 to %d, and page with --before", maxRuns)
	}
	filter := journal.Filter{Status: r.Status, Before: r.Before, Limit: r.Limit, Parent: r.Parent, Spaces: api.CallerOf(ctx).Spaces(api.Viewer)}
	if r.Space != "" {
		filter.Spaces = []string{}
		if api.CallerOf(ctx).Sees(r.Space) {
			filter.Spaces = []string{r.Space}
		}
	}
	if r.Name != "" {
		var err error
		if filter.Object, err = h.journalName(r.Name); err != nil {
			return nil, err
		}
	}
	runs, err := h.workspace.Journal.Runs(filter)
	for i := range runs {
		h.runner.refresh(&runs[i])
	}
	return runs, err
}

// journalName returns the name under which an object's runs are kept. The object may have been removed.
func (h *History) journalName(name string) (ident.Name, error) {
	s, missing := h.workspace.FindAnywhere(name)
	if missing == nil {
		return s.Name(), nil
	}
	if p, _ := h.workspace.Deployed(); p != nil && !workspace.Ambiguous(p, name) {
		for _, space := range p.Spaces {
			if last, err := h.workspace.Journal.Last(project.ParseName(name, space)); last != nil || err != nil {
				return project.ParseName(name, space), err
			}
		}
	}
	return ident.Name{}, missing
}

// Logs implements api.Monitor.
func (h *History) Logs(ctx context.Context, r api.LogsRequest, emit func(api.LogLine) error) (api.Run, error) {
	run, err := h.FindRun(ctx, api.FindRunRequest{Run: r.Run})
	if err != nil {
		return api.Run{}, err
	}
	// The run is read before its lines, so one that has ended is missing none.
	_, err = h.runner.eachLine(run.ID, r.After, emit)
	return run, err
}

// eachLine emits the lines of a run's log that follow the one with an id, and returns the id of the last.
func (rn *Runner) eachLine(run, after int64, emit func(api.LogLine) error) (int64, error) {
	const page = 5000
	for {
		lines, err := rn.workspace.Journal.Lines(run, after, page)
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
func (h *History) FindRun(ctx context.Context, r api.FindRunRequest) (api.Run, error) {
	if id, err := strconv.ParseInt(r.Run, 10, 64); err == nil {
		return h.runner.runByID(ctx, id)
	}
	name, err := h.journalName(r.Run)
	if err != nil {
		return api.Run{}, err
	}
	run, err := h.runner.LastRun(name)
	if run == nil {
		return api.Run{}, cmp.Or(err, api.Refuse(http.StatusNotFound, fault.New("%s has not run yet", name)))
	}
	return *run, err
}

// runByID answers for a run that the caller can't see as for one that does not exist.
func (rn *Runner) runByID(ctx context.Context, id int64) (api.Run, error) {
	run, err := rn.workspace.Journal.Run(id)
	if run == nil || !api.CallerOf(ctx).Sees(run.Space) {
		return api.Run{}, cmp.Or(err, noRun(id))
	}
	rn.refresh(run)
	return *run, nil
}

func noRun(id int64) error {
	return api.Refuse(http.StatusNotFound, fault.Invalidf("there is no run %d", id).Fix("`weir runs` lists those that are kept"))
}

// Usage implements api.Monitor.
func (h *History) Usage(ctx context.Context, r api.UsageRequest) ([]api.Usage, error) {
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
	for _, j := range h.runner.claims.all() {
		if err := j.Save(); err != nil {
			return nil, err
		}
	}
	return h.workspace.Journal.Usage(r, api.CallerOf(ctx).Spaces(api.Viewer))
}
