package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"weir/internal/api"
)

func TestCommandsWorkOnARemoteServer(t *testing.T) {
	tm := newTeam(t)
	tm.OK("user", "add", "al")
	tm.OK("grant", "integrator", "sales", "al")
	token := strings.TrimSpace(tm.OK("token", "create", "al", "--label", "laptop"))
	remote := NewProject(t, "", "WEIR_SERVER="+tm.URL, "WEIR_TOKEN="+token)
	if run := remote.Run("TC"); len(run.Tasks) != 2 || remote.Value("select count(*) from orders") != "2" {
		t.Errorf("the run was %+v", run)
	}
	remote.Weir("logs", "TC").Expect(0, "started by al")
	remote.Weir("run", "--detach", "TC_SLOW").Expect(0, "running")
	remote.Weir("cancel", "TC_SLOW").Expect(0)
	remote.Weir("status", "TC/../x").Expect(2, "there is no object TC/../x")
	remote.Weir("deploy").Expect(1, "weir grant modeler SPACE al")

	interrupted := remote.Start("run", "SLOW")
	tm.AwaitStatus("SLOW", api.Running)
	interrupted.Signal(os.Interrupt)
	interrupted.Wait().Expect(1, "cancelled")

	tm.Weir("audit", "al").Expect(0, "deploy", "denied", "name=SALES.TC_SLOW")
	tm.Weir("token", "list").Expect(0, "laptop")
	tm.OK("revoke", "integrator", "SALES", "al")
	remote.Weir("status").Expect(1, "needs the role viewer")
	tm.OK("token", "revoke", "2")
	remote.Weir("status").Expect(1, "the token is not valid")
	tm.server.Stop().Expect(0)
	remote.Weir("status").Expect(1, "does not answer")
}

func TestTheServerStopsInTwoStages(t *testing.T) {
	tm := newTeam(t, "--json")
	tm.Owner.With("").Ask("GET //readyz", nil).Expect(http.StatusOK)
	metrics := tm.Owner.Ask("GET //metrics", nil).Expect(http.StatusOK)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if families, err := parser.TextToMetricFamilies(strings.NewReader(metrics.Body)); err != nil || families["weir_rows_total"] == nil {
		t.Errorf("%v in\n%s", err, metrics.Body)
	}
	events := tm.Owner.Listen()
	tm.Owner.Ask("POST /runs", `{"name": "SLOW", "detach": true}`).Expect(http.StatusOK, `"running"`)
	query := tm.Owner.Open("POST /sql", api.SQLRequest{SQL: "from range(1000000000)"}, "Accept", api.FrameType)
	defer query.Body.Close()
	_, _ = query.Body.Read(make([]byte, 1))

	tm.server.Signal(syscall.SIGTERM)
	events.AwaitStatus("SLOW", api.Cancelled)
	events.AwaitEnd()
	tm.Owner.With("").Ask("GET //readyz", nil).Expect(http.StatusServiceUnavailable)
	tm.Owner.With("").Ask("GET //healthz", nil).Expect(http.StatusOK)
	tm.Owner.Ask("POST /runs", `{"name": "TF"}`).Expect(http.StatusServiceUnavailable)
	result := tm.server.Stop().Expect(0, `"msg":"request","method":"POST","path":"/api/v1/runs","status":200,"user":"(owner)"`)
	if strings.Contains(result.Stdout, tm.Owner.Token) {
		t.Error("the log has the owner's token")
	}
}
