package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/store"
)

// Status implements api.Monitor. It lists what is deployed, and then what only the files have.
func (e *Engine) Status(ctx context.Context, r api.StatusRequest) ([]api.ObjectStatus, error) {
	subjects, deployed, err := e.monitored(r.Name)
	if err != nil {
		return nil, err
	}
	if r.Brief {
		ctx = api.WithBrief(ctx)
	}
	caller := api.CallerOf(ctx)
	return e.statuses(ctx, slices.DeleteFunc(subjects, func(s subject) bool { return !caller.Sees(s.name().Space) }), deployed)
}

// Object implements api.Monitor.
func (e *Engine) Object(ctx context.Context, r api.ObjectRequest) (api.ObjectStatus, error) {
	statuses, err := e.Status(ctx, api.StatusRequest{Name: r.Name})
	if err != nil || len(statuses) == 0 {
		return api.ObjectStatus{}, err
	}
	return statuses[0], nil
}

func (e *Engine) statuses(ctx context.Context, subjects []subject, deployed *project.Project) ([]api.ObjectStatus, error) {
	statuses := make([]api.ObjectStatus, len(subjects))
	var group errgroup.Group
	group.SetLimit(16) // each may wait for a source
	for i, s := range subjects {
		statuses[i] = api.ObjectStatus{Name: s.name(), Kind: string(s.object.Kind()), Status: api.NotDeployed}
		if s.project == deployed {
			group.Go(func() error { return e.status(ctx, s, &statuses[i]) })
		}
	}
	if err := group.Wait(); err != nil || deployed == nil {
		return statuses, err
	}
	return statuses, e.view(ctx, deployed, func(tx *store.Tx) error {
		for i, s := range subjects {
			if stored := e.kindOf(s.object).stored; stored != nil && s.project == deployed {
				if err := stored(tx, s, &statuses[i]); err != nil {
					return err
				}
			}
		}
		return nil
	})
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
