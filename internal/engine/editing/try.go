package editing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/orchestrate/schedule"
	"weir/internal/project"
	"weir/internal/project/yamledit"
	"weir/internal/warehouse/query"
)

const (
	// tryTimeout bounds a connection test, for which a user waits in the web app.
	tryTimeout = 20 * time.Second
	// shownTimes is how many times of a schedule are shown.
	shownTimes = 6
)

// TryConnection implements api.Editing.
func (e *Editor) TryConnection(ctx context.Context, r api.TryRequest) (api.Trial, error) {
	r.Kind = api.ConnectionKind
	_, p, err := e.loadDraft(ctx, r.EditRequest)
	if err != nil {
		return api.Trial{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	found, err := e.ping(ctx, p, cmp.Or(r.Rename, r.Name))
	if err != nil {
		return api.Trial{Message: err.Error()}, nil
	}
	return api.Trial{OK: true, Message: found}, nil
}

// ping connects, changes nothing, and says what it found.
func (e *Editor) ping(ctx context.Context, p *project.Project, connection string) (string, error) {
	endpoint, err := p.Endpoint(connection)
	if err != nil {
		return "", err
	}
	if kind := e.workspace.Connectors.Named(endpoint.Type); kind.Ping != nil {
		return kind.Ping(ctx, endpoint.Keys)
	}
	source, release, err := e.workspace.Connections.Connect(ctx, p, connection)
	if err != nil {
		return "", err
	}
	defer release()
	container, objects, err := connector.List(ctx, source, "")
	return fmt.Sprintf("Connected. Objects in %s: %d.", cmp.Or(container, endpoint.Name), len(objects)), err
}

// SourceColumns implements api.Editing.
func (e *Editor) SourceColumns(ctx context.Context, r api.SourceColumnsRequest) ([]api.SourceColumn, error) {
	source, release, err := e.connect(ctx, r.Connection)
	if err != nil {
		return nil, err
	}
	defer release()
	if r.Container == "" {
		containers, err := source.Containers(ctx)
		if err != nil {
			return nil, err
		}
		r.Container = append(containers, "")[0]
	}
	tables, err := source.Describe(ctx, []connector.Ref{{Container: r.Container, Name: r.Object}})
	if err != nil {
		return nil, err
	}
	columns := []api.SourceColumn{}
	for _, c := range tables[0].Columns {
		columns = append(columns, api.SourceColumn{Name: c.Name, Type: cmp.Or(c.SourceType, string(c.Type)), Key: slices.Contains(tables[0].Key, c.Name)})
	}
	return columns, tables[0].Problem
}

// TryStep implements api.Editing.
func (e *Editor) TryStep(ctx context.Context, r api.TryStepRequest) (api.StepPreview, error) {
	_, p, err := e.loadDraft(ctx, r.EditRequest)
	if err != nil {
		return api.StepPreview{}, err
	}
	name := ident.Name{Space: r.Space, Name: cmp.Or(r.Rename, r.Name)}
	object := p.Object(name)
	if object == nil {
		return api.StepPreview{}, fault.Invalidf("%s has no rows to show", r.Name)
	}
	// An unchanged object has not been authorized by loadDraft, and may run Python.
	if err := access.AuthorizeObject(api.CallerOf(ctx), p, object); err != nil {
		return api.StepPreview{}, err
	}
	switch o := object.(type) {
	case *project.View:
		return e.previewQuery(ctx, p, api.SQLRequest{SQL: o.SQL.Text, Space: name.Space, Limit: previewRows})
	case *project.TransformationFlow:
		// The project is this call's own, so it may be changed.
		if len(o.Steps) == 0 {
			o.Steps, o.SQL = project.Steps{{At: o.At, Name: o.Name.Name, SQL: o.SQL}}, project.SQL{}
		}
	}
	return e.previewStep(ctx, p, api.StepRequest{Name: name.String(), Step: r.Step})
}

func (e *Editor) previewQuery(ctx context.Context, p *project.Project, r api.SQLRequest) (api.StepPreview, error) {
	preview := api.StepPreview{SQL: r.SQL, Rows: [][]*string{}, Inputs: map[string][]string{}}
	result, err := e.queries.RunSQL(ctx, p, r, query.Read, func(part api.SQLRows) error {
		for _, column := range part.Columns {
			preview.Columns = append(preview.Columns, column.Column)
		}
		preview.Rows = append(preview.Rows, part.Rows...)
		return nil
	})
	preview.More = result.Truncated
	return preview, err
}

// TrySchedule implements api.Editing.
func (e *Editor) TrySchedule(_ context.Context, r api.TryScheduleRequest) (api.NextTimes, error) {
	value, err := yamledit.FromJSON(r.Schedule)
	if err != nil {
		return api.NextTimes{}, err
	}
	declared, err := project.ParseSchedule(yamledit.Render("schedule", value))
	if err != nil {
		return api.NextTimes{}, err
	}
	p, err := e.workspace.Current()
	if err != nil {
		return api.NextTimes{}, err
	}
	timing, err := p.Timing(declared)
	if err != nil {
		return api.NextTimes{}, err
	}
	return api.NextTimes{TimeZone: timing.Zone.String(), Times: schedule.List(timing, time.Now(), shownTimes)}, nil
}
