package monitor

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Status implements api.Monitor. It lists what is deployed, and then what only the files have.
func (m *Monitor) Status(ctx context.Context, r api.StatusRequest) ([]api.ObjectStatus, error) {
	if r.Brief {
		ctx = api.WithBrief(ctx)
	}
	subjects, deployed, err := m.monitored(r.Name)
	if err != nil && r.Name != "" && deployed != nil {
		return m.tableStatus(ctx, deployed, r.Name, err)
	} else if err != nil {
		return nil, err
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
	q, err := m.inquire(ctx, deployed)
	if err != nil {
		return nil, err
	}
	return statuses, m.workspace.View(ctx, deployed, func(tx *store.Tx) error {
		if len(subjects) > 1 {
			query.Prefetch(ctx, tx.Conn, deployed.SQL())
		}
		for i, s := range subjects {
			if s.Project != deployed {
				continue
			}
			statuses[i].Freshness = q.of(s.Name())
			if flow := project.ReplicationOf(s.Object); flow != nil && flow.Source.Connection == "" && statuses[i].ReplicationStatus != nil {
				inheritLag(&statuses[i])
			}
			if stored := m.kinds.Of(s.Object).Stored; stored != nil {
				q.check(stored(tx, s, &statuses[i]))
			}
		}
		return q.err
	})
}

// tableStatus answers for a table or a view that stores nothing. If there is none of that name, it returns unknown.
func (m *Monitor) tableStatus(ctx context.Context, p *project.Project, name string, unknown error) ([]api.ObjectStatus, error) {
	g, _ := m.kinds.Graph(ctx, p) // What is wrong with other objects does not matter here.
	if g == nil {
		return nil, unknown
	}
	n, err := g.Find(name)
	if err != nil || n.Space == "" {
		return nil, unknown
	}
	q, err := m.inquire(ctx, p)
	if err != nil {
		return nil, err
	}
	var status api.ObjectStatus
	if writer := cmp.Or(q.survey.Writers(n.Name)...); writer != nil && api.CallerOf(ctx).Sees(writer.Head().Name.Space) {
		status.Writer = &writer.Head().Name
		q.check(m.runStatus(workspace.Subject{Project: p, Object: writer}, &status))
	}
	status.Name, status.Kind, status.Freshness = n.Name, n.Kind, q.of(n.Name)
	return []api.ObjectStatus{status}, q.err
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

// runStatus fills in what an object's runs and its schedule say.
func (m *Monitor) runStatus(s workspace.Subject, status *api.ObjectStatus) (err error) {
	if status.LastRun, err = m.runs.LastRun(s.Name()); err != nil {
		return err
	}
	status.Status = api.NeverRun
	if status.LastRun != nil {
		status.Status = status.LastRun.Status
	}
	status.NextRun, err = m.schedules.NextRun(s)
	return err
}

func (m *Monitor) status(ctx context.Context, s workspace.Subject, status *api.ObjectStatus) (err error) {
	if err := m.runStatus(s, status); err != nil {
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
