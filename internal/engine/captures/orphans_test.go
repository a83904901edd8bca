package captures

import (
	"strings"
	"testing"

	"weir/internal/data/ident"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
	"weir/internal/testkit/workspacetest"
)

func TestAnOrphanIsKeptUntilWeirGivesUp(t *testing.T) {
	ws := workspacetest.Open(t, "connections: {ERP: {type: sqlite, path: erp.db}}\n")
	orphan := Orphan{Capture: replicate.Capture{Connection: "GONE", ID: "store_1"}}
	workspacetest.Must(t, AddOrphans(ws.Journal, []Orphan{orphan, orphan}))
	for _, step := range []struct {
		giveUp bool
		says   string
		left   int
	}{{false, "the next deploy tries again", 1}, {true, "will not try again", 0}} {
		releases, err := NewLedger(ws).ReleaseOrphans(t.Context(), step.giveUp)
		workspacetest.Must(t, err)
		left, err := OrphansIn(ws.Journal)
		workspacetest.Must(t, err)
		if len(releases.Unreleased) != 1 || !strings.Contains(releases.Unreleased[0], step.says) || len(left) != step.left {
			t.Errorf("%+v: got %+v, and %d left", step, releases, len(left))
		}
	}
}

func TestOnlyADeployedFlowUsesACapture(t *testing.T) {
	p, err := project.Parse("space: A\nconnections: {ERP: {type: sqlite, path: erp.db}}\nreplication_flows: {RF: {source: {connection: ERP}, objects: [orders]}}\n", projecttest.Types...)
	workspacetest.Must(t, err)
	for _, c := range []struct {
		flow, id string
		used     bool
	}{{"RF", "store_1", true}, {"RF", "store_2", false}, {"REMOVED", "store_1", false}} {
		known := replicate.Capture{Flow: ident.Name{Space: "A", Name: c.flow}.Key().SQL(), Connection: "ERP", ID: c.id}
		if inUse(replicate.Capture{Connection: "ERP", ID: "store_1"}, []replicate.Capture{known}, p) != c.used {
			t.Errorf("wrong for %+v", c)
		}
	}
}
