package e2e

import (
	"strings"
	"testing"

	"weir/internal/api"
)

func TestTheDemoRunsAndLeavesAProject(t *testing.T) {
	t.Parallel()
	home := NewProject(t, "")
	first := home.Weir("demo").Expect(0, "64.90  Delta Foods         U", "Granite Metals      D", "Meadow Energy       I", "Delta Energy Group  U", "cd weir-demo")
	if first.Stderr != "" {
		t.Errorf("the story was interrupted by %s", first.Stderr)
	}

	p := NewProject(t, "")
	p.Dir = home.Path("weir-demo")
	p.OK("check")
	for _, flow := range []string{"RF_SD_DELTA", "TF_SD_ORDERS", "TF_SD_BILLING"} {
		p.OK("verify", flow)
	}
	p.Weir("schedule", "list").Expect(0, "TC_SD_INTRADAY", "TC_SD_NIGHTLY")

	p.Edit("name: demo", "name: mine")
	var again struct {
		Created bool
		Runs    []api.Run
	}
	home.JSON(&again, "demo")
	if orders := again.Runs[3].Tasks[1].Rows; again.Created || orders.Inserted != 2 || orders.Deleted != 2 {
		t.Errorf("a second demo gave %+v", again)
	}
	if !strings.Contains(p.Read("weir.yaml"), "name: mine") {
		t.Error("a second demo replaced weir.yaml")
	}

	// The lines that it leaves as comments work.
	for _, line := range []string{"MAIL: {", "alerts:", "- id: tell_basis", "  after_error:", "  notify:"} {
		p.Edit("# "+line, line)
	}
	p.OK("check", "--offline")
}
