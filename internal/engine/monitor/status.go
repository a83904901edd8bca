package monitor

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Status implements api.Monitor. It lists what is deployed, and then what only the files have.
func (m *Monitor) Status(ctx context.Context, r api.StatusRequest) ([]api.ObjectStatus, error) {
	subjects, deployed, err := m.monitored(r.Name)
	if err != nil {
		return nil, err
	}
	if r.Brief {
		ctx = api.WithBrief(ctx)
	}
	caller := api.CallerOf(ctx)
	return m.statuses(ctx, slices.DeleteFunc(subjects, func(s workspace.Subject) bool { return !caller.Sees(s.Name().Space) }), deployed)
}

// Object implements api.Monitor.
func (m *Monitor) Object(ctx context.Context, r api.ObjectRequest) (api.ObjectStatus, error) {
	statuses, err := m.Status(ctx, api.StatusRequest{Name: r.Name})
	if err != nil || len(statuses) == 0 {
		return api.ObjectStatus{}, err
	}
	return statuses[0], nil
}

func (m *Monitor) statuses(ctx context.Context, subjects []workspace.Subject, deployed *project.Project) ([]api.ObjectStatus, error) {
	statuses := make([]api.ObjectStatus, len(subjects))
	var group errgroup.Group
	group.SetLimit(16) // each may wait for a source
	for i, s := range subjects {
		statuses[i] = api.ObjectStatus{Name: s.Name(), Kind: string(s.Object.Kind()), Status: api.NotDeployed}
		if s.Project == deployed {
			group.Go(func() error { return m.status(ctx, s, &statuses[i]) })
		}
	}
	if err := group.Wait(); err != nil || deployed == nil {
		return statuses, err
	}
	return statuses, m.workspace.View(ctx, deployed, func(tx *store.Tx) error {
		for i, s := range subjects {
			if stored := m.kinds.Of(s.Object).Stored; stored != nil && s.Project == deployed {
				if err := stored(tx, s, &statuses[i]); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// monitored returns the named runnable object, or all for the empty name.
func (m *Monitor) monitored(name string) (subjects []workspace.Subject, deployed *project.Project, err error) {
	if deployed, err = m.workspace.Deployed(); err != nil {
		return nil, nil, err
	}
	if name != "" {
		s, err := m.workspace.FindAnywhere(name)
		if _, ok := project.AsRunnable(s.Object); err == nil && !ok {
			err = workspace.NotRunnable(s.Name().String(), s.Project.Writer(s.Name()))
		}
		return []workspace.Subject{s}, deployed, err
	}
	// Files that are being edited may be invalid, and must not hide what is deployed.
	files, err := m.workspace.Folder.Load()
	if err != nil && deployed == nil {
		return nil, nil, err
	}
	listed := map[ident.Name]bool{}
	for _, p := range slices.DeleteFunc([]*project.Project{deployed, files}, func(p *project.Project) bool { return p == nil }) {
		for _, object := range p.Objects() {
			if _, ok := project.AsRunnable(object); ok && !listed[object.Head().Name.Key()] {
				listed[object.Head().Name.Key()], subjects = true, append(subjects, workspace.Subject{Project: p, Object: object})
			}
		}
	}
	return subjects, deployed, nil
}

func (m *Monitor) status(ctx context.Context, s workspace.Subject, status *api.ObjectStatus) (err error) {
	if status.LastRun, err = m.runs.LastRun(s.Name()); err != nil {
		return err
	}
	status.Status = api.NeverRun
	if status.LastRun != nil {
		status.Status = status.LastRun.Status
	}
	if status.NextRun, err = m.schedules.NextRun(s); err != nil {
		return err
	}
	if details := m.kinds.Of(s.Object).Status; details != nil {
		err = details(ctx, s, status)
	}
	if status.ReplicationStatus != nil && status.State != "" {
		status.Status = status.State
	}
	return err
}
