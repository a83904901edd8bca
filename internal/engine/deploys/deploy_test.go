package deploys

import (
	"context"
	"errors"
	"testing"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/checks"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/project"
	"weir/internal/testkit/workspacetest"
)

// fakeRuns has no runs, and refuses claims while it has an error.
type fakeRuns struct{ err error }

func (r *fakeRuns) Claim(context.Context, ...ident.Name) (func(), error) { return func() {}, r.err }
func (*fakeRuns) ContinuousFlows() []workspace.Subject                   { return nil }

func ignore(api.Progress) error { return nil }

func view(sql string) string { return "space: A\nviews: {V: {sql: " + sql + "}}\n" }

// deployed returns a Deployer whose first deploy has the given text.
func deployed(t *testing.T, text string, runs Runs) *Deployer {
	ws := workspacetest.Open(t, text)
	registry := kinds.New(ws)
	dp := New(ws, registry, checks.New(ws, registry), runs, func(context.Context, *project.Project) error { return nil })
	_, err := dp.Deploy(workspacetest.AsOwner(t), api.DeployRequest{}, ignore)
	workspacetest.Must(t, err)
	return dp
}

func wantInForce(t *testing.T, dp *Deployer, sql string) {
	t.Helper()
	s, err := dp.workspace.Find("V")
	workspacetest.Must(t, err)
	if got := s.Object.(*project.View).SQL.Text; got != sql {
		t.Errorf("%q is in force, want %q", got, sql)
	}
}

func TestARefusedDeployChangesNothing(t *testing.T) {
	runs := &fakeRuns{}
	dp := deployed(t, view("select 1"), runs)
	deploy := func(ctx context.Context, sql string) error {
		workspacetest.Write(t, dp.workspace.Folder, view(sql))
		_, err := dp.Deploy(ctx, api.DeployRequest{}, ignore)
		return err
	}
	workspacetest.Refused(t, deploy(workspacetest.AsOwner(t), "select missing"), "missing")
	workspacetest.Refused(t, deploy(workspacetest.As(t, api.Modeler, "B"), "select 2"), "modeler")
	runs.err = errors.New("no claim")
	workspacetest.Refused(t, deploy(workspacetest.AsOwner(t), "select 2"), "no claim")
	wantInForce(t, dp, "select 1")
}

func TestOnlyALocalCommandDeploysFirst(t *testing.T) {
	dp := deployed(t, view("select 1"), &fakeRuns{})
	workspacetest.Write(t, dp.workspace.Folder, view("select 2"))
	_, err := dp.DeployFirst(workspacetest.As(t, api.Administrator, api.AllSpaces), false, nil)
	workspacetest.Must(t, err)
	_, err = dp.DeployFirst(workspacetest.AsOwner(t), false, func(*project.Project) error { return errors.New("vetoed") })
	workspacetest.Refused(t, err, "vetoed")
	wantInForce(t, dp, "select 1")
	_, err = dp.DeployFirst(workspacetest.AsOwner(t), false, nil)
	workspacetest.Must(t, err)
	wantInForce(t, dp, "select 2")

	_, err = dp.Rollback(workspacetest.AsOwner(t), api.DeployRequest{}, ignore)
	workspacetest.Must(t, err)
	wantInForce(t, dp, "select 1")
	_, err = dp.Rollback(workspacetest.AsOwner(t), api.DeployRequest{}, ignore)
	workspacetest.Refused(t, err, "no earlier deploy")
}
