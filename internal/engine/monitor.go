package engine

import (
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/journal"
	"weir/internal/project"
)

// Status implements api.Monitor. It lists what is deployed, and then what only the files have.
func (e *Engine) Status(ctx context.Context, r api.StatusRequest) ([]api.ObjectStatus, error) {
	subjects, deployed, err := e.monitored(r.Name)
	if err != nil {
		return nil, err
	}
	statuses := make([]api.ObjectStatus, len(subjects))
	var group errgroup.Group
	group.SetLimit(16) // each may wait for a source
	for i, s := range subjects {
		statuses[i] = api.ObjectStatus{Name: s.name(), Kind: string(s.object.Kind()), Status: api.NotDeployed}
		if s.project == deployed {
			group.Go(func() error { return e.status(ctx, s, &statuses[i]) })
		}
	}
	return statuses, group.Wait()
}

// monitored returns the named runnable object, or all for the empty name.
func (e *Engine) monitored(name string) (subjects []subject, deployed *project.Project, err error) {
	if deployed, err = e.deployed(); err != nil {
		return nil, nil, err
	}
	if name != "" {
		s, err := e.findAnywhere(name)
		if _, ok := project.AsRunnable(s.object); err == nil && !ok {
			err = notRunnable(s.name().String(), s.project.Writer(s.name()))
		}
		return []subject{s}, deployed, err
	}
	// Files that are being edited don't blind the monitor.
	files, err := e.folder.Load()
	if err != nil && deployed == nil {
		return nil, nil, err
	}
	listed := map[ident.Name]bool{}
	for _, p := range slices.DeleteFunc([]*project.Project{deployed, files}, func(p *project.Project) bool { return p == nil }) {
		for _, object := range p.Objects() {
			if _, ok := project.AsRunnable(object); ok && !listed[object.Head().Name.Key()] {
				listed[object.Head().Name.Key()], subjects = true, append(subjects, subject{p, object})
			}
		}
	}
	return subjects, deployed, nil
}

// findAnywhere returns a deployed object, or else one that only the files have.
func (e *Engine) findAnywhere(name string) (subject, error) {
	s, err := e.find(name)
	if err != nil {
		if files, _ := e.folder.Load(); files != nil {
			if object, _ := files.Find(name); object != nil {
				return subject{files, object}, nil
			}
		}
	}
	return s, err
}

func (e *Engine) status(ctx context.Context, s subject, status *api.ObjectStatus) (err error) {
	if status.LastRun, err = e.lastRun(s.name()); err != nil {
		return err
	}
	if status.Status = api.NeverRun; status.LastRun != nil {
		status.Status = status.LastRun.Status
	}
	if status.NextRun, err = e.nextRun(s); err != nil {
		return err
	}
	if details := e.kindOf(s.object).status; details != nil {
		err = details(ctx, s, status)
	}
	if status.ReplicationStatus != nil && status.State != "" {
		status.Status = status.State
	}
	return err
}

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
func (e *Engine) Runs(_ context.Context, r api.RunsRequest) ([]api.Run, error) {
	statuses := []api.Status{"", api.Running, api.Completed, api.Failed, api.Cancelled, api.Skipped}
	if !slices.Contains(statuses, r.Status) {
		return nil, fault.Invalidf("%s is no status of a run", r.Status).Fix("use running, completed, failed, cancelled or skipped")
	}
	if r.Limit < 1 || r.Limit > maxRuns {
		return nil, fault.Invalidf("%d runs can't be listed", r.Limit).Fix("ask for 1 to %d, and page with --before", maxRuns)
	}
	filter := journal.Filter{Status: r.Status, Before: r.Before, Limit: r.Limit}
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
func (e *Engine) Logs(_ context.Context, r api.LogsRequest, emit func(api.LogLine) error) (api.Run, error) {
	run, err := e.runByIDOrName(r.Run)
	if err != nil {
		return api.Run{}, err
	}
	// The run is read before its lines, so one that has ended is missing none.
	const page = 5000
	for after := r.After; ; {
		lines, err := e.journal.Lines(run.ID, after, page)
		for _, line := range lines {
			if err := emit(line); err != nil {
				return *run, err
			}
			after = line.ID
		}
		if len(lines) < page {
			return *run, err
		}
	}
}

func (e *Engine) runByIDOrName(text string) (*api.Run, error) {
	if id, err := strconv.ParseInt(text, 10, 64); err == nil {
		run, err := e.journal.Run(id)
		if run == nil && err == nil {
			return nil, fault.Invalidf("there is no run %d", id).Fix("`weir runs` lists those that are kept")
		} else if err == nil {
			e.freshen(run)
		}
		return run, err
	}
	name, err := e.recorded(text)
	if err != nil {
		return nil, err
	}
	run, err := e.lastRun(name)
	if run == nil && err == nil {
		err = fault.New("%s has not run yet", name)
	}
	return run, err
}

// Usage implements api.Monitor.
func (e *Engine) Usage(_ context.Context, r api.UsageRequest) ([]api.Usage, error) {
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
	return e.journal.Usage(r)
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
		return api.Lineage{}, err
	}
	return n.Lineage(), nil
}
