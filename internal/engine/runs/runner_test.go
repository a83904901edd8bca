package runs

import (
	"errors"
	"testing"

	"weir/internal/api"
	"weir/internal/engine/feed"
	"weir/internal/engine/freshness"
	"weir/internal/engine/kinds"
	"weir/internal/engine/live"
	"weir/internal/orchestrate/alert"
	"weir/internal/project"
	"weir/internal/testkit/workspacetest"
)

const twoFlows = `
space: A
transformation_flows:
  GOOD: {target: T, sql: select 1 as id}
  BAD: {target: U, sql: "select cast(error('it broke') as integer) as id"}
`

func newRunner(t *testing.T) (*Runner, *project.Project) {
	ws := workspacetest.Open(t, twoFlows)
	registry := kinds.New(ws)
	tracker := freshness.New(ws, registry)
	return NewRunner(ws, registry, tracker, live.New(ws, registry, tracker), new(feed.Listeners), alert.New(ws.Journal)), workspacetest.Deploy(t, ws)
}

func TestARunIsRecordedWithItsOutcome(t *testing.T) {
	rn, p := newRunner(t)
	for name, want := range map[string]api.Status{"GOOD": api.Completed, "BAD": api.Failed, "*": api.Failed} {
		run, err := rn.start(workspacetest.AsOwner(t), p, name, runOptions{trigger: api.ByCommand})
		workspacetest.Must(t, err)
		recorded, err := rn.workspace.Journal.Run(run.ID)
		workspacetest.Must(t, err)
		if recorded.Status != want || rn.IsRunning(run.ID) {
			t.Errorf("%s: got %+v, want %s", name, recorded, want)
		}
	}
}

func TestRunsThatCannotBeginLeaveNoRecord(t *testing.T) {
	rn, p := newRunner(t)
	_, err := rn.start(workspacetest.AsOwner(t), p, "GOOD", runOptions{detach: true})
	workspacetest.Refused(t, err, "only a server")
	_, err = rn.start(workspacetest.AsOwner(t), p, "*", runOptions{simulate: true})
	workspacetest.Refused(t, err, "can't be simulated")
	rn.StopAll()
	if _, err := rn.start(workspacetest.AsOwner(t), p, "GOOD", runOptions{}); !errors.Is(err, api.ErrClosing) {
		t.Errorf("after StopAll: %v", err)
	}
	recorded, err := NewHistory(rn).Runs(workspacetest.AsOwner(t), api.RunsRequest{Limit: 10})
	if err != nil || len(recorded) > 0 {
		t.Errorf("got %v and the error %v", recorded, err)
	}
}
