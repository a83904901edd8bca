package monitor

import (
	"slices"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/testkit/workspacetest"
)

// idle has no runs and no schedules.
type idle struct{ Runs }

func (idle) LastRun(ident.Name) (*api.Run, error)          { return nil, nil }
func (idle) NextRun(workspace.Subject) (*time.Time, error) { return nil, nil }

func TestStatusListsWhatIsDeployedAndThenTheFiles(t *testing.T) {
	const text = "space: A\ntransformation_flows:\n  OLD: {target: T, sql: select 1}\n"
	ws := workspacetest.Open(t, text)
	workspacetest.Deploy(t, ws)
	m := New(ws, kinds.New(ws), freshness.New(ws, kinds.New(ws)), nil, idle{}, idle{}, nil, nil)
	for files, want := range map[string][]api.Status{
		text + "  NEW: {target: U, sql: select 1}\n": {api.NeverRun, api.NotDeployed},
		"no_such_key: 1\n":                           {api.NeverRun},
	} {
		workspacetest.Write(t, ws.Folder, files)
		statuses, err := m.Status(workspacetest.AsOwner(t), api.StatusRequest{})
		workspacetest.Must(t, err)
		if !slices.EqualFunc(statuses, want, func(got api.ObjectStatus, want api.Status) bool { return got.Status == want }) {
			t.Errorf("got %+v, want %v", statuses, want)
		}
	}
}

func TestThroughputIsNeverNegative(t *testing.T) {
	var ps throughputs
	run := api.Run{ID: 1, Space: "A", Name: "RF", StartedAt: time.Unix(0, 0)}
	for second, read := range []int64{100, 150, 20} {
		at := time.Unix(int64(second+1), 0)
		run.Rows.Read = read
		ps.add(run, at, at)
	}
	beats := ps.flows[run.Object().Key()].samples
	if !slices.EqualFunc(beats, []float64{100, 50, 0}, func(got api.Beat, want float64) bool { return got.RowsPerSecond == want }) {
		t.Errorf("got %+v", beats)
	}
}
