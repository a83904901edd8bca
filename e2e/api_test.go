package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"weir/internal/api"
)

func TestDatasphereTaskRoutes(t *testing.T) {
	tm := newTeam(t)
	al := tm.join("al", "integrator SALES")
	post := func(path string, body any) int64 {
		var id struct{ LogID int64 }
		al.ask("POST /datasphere/tasks/chains/SALES/"+path, body).decode(&id)
		return id.LogID
	}
	ending := func(id int64) (log api.TaskLog) {
		tm.Eventually("the run ends", func() bool {
			al.ask(fmt.Sprint("GET /datasphere/tasks/logs/SALES/", id), nil).decode(&log)
			return log.Status != "RUNNING"
		})
		return log
	}
	want := func(id int64, status string) {
		t.Helper()
		if log := ending(id); log.Status+log.SubStatus != status {
			t.Fatalf("run %d is %+v, not %s", id, log, status)
		}
	}
	want(post("run/TC", nil), "COMPLETED")
	want(post("run/TC_PICKY", `{"inputParameters": {"N": "5"}}`), "COMPLETED")
	want(post("run/TC_PICKY", "{}"), "FAILED")
	tm.Edit("$N::integer", "length($N)")
	tm.OK("deploy")
	want(post("retry/TC_PICKY", nil), "COMPLETED")

	slow := post("run/TC_SLOW", nil)
	al.ask(fmt.Sprint("GET /datasphere/tasks/logs/SALES/", slow), nil).expect(http.StatusOK, `"status":"RUNNING"`)
	al.ask("POST /datasphere/tasks/chains/SALES/run/TC_SLOW", nil).expect(http.StatusConflict)
	want(post(fmt.Sprint("cancel/", slow), nil), "FAILEDCANCELLED")
	al.ask("POST /datasphere/tasks/chains/SALES/run/TC+", nil).expect(http.StatusNotFound)
	if run := tm.Runs("TC_SLOW")[0]; run.User != "al" || run.Trigger != api.ByAPI {
		t.Errorf("the run was by %s, %s", run.User, run.Trigger)
	}
}

func TestPagesLeadToEveryRunOnce(t *testing.T) {
	tm := newTeam(t)
	tm.Run("TC")
	var ids []int64
	next := regexp.MustCompile(`^<` + api.Prefix + `(.*)>; rel="next"$`)
	for link := []string{"", "/runs?limit=3"}; link != nil; {
		var page []api.Run
		a := tm.owner.ask("GET "+link[1], nil)
		a.decode(&page)
		for _, run := range page {
			ids = append(ids, run.ID)
		}
		link = next.FindStringSubmatch(a.header.Get("Link"))
	}
	if fmt.Sprint(ids) != "[8 7 6 5 4 3 2 1]" {
		t.Errorf("the pages have %v", ids)
	}
}

func TestCommandsWorkOnARemoteServer(t *testing.T) {
	tm := newTeam(t)
	tm.OK("user", "add", "al")
	tm.OK("grant", "integrator", "sales", "al")
	token := strings.TrimSpace(tm.OK("token", "create", "al", "--label", "laptop"))
	remote := NewProject(t, "", "WEIR_SERVER="+tm.url, "WEIR_TOKEN="+token)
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

func TestEventsFollowChangesAndEndWithTheRights(t *testing.T) {
	tm := newTeam(t)
	events := tm.join("al", "viewer SALES").listen()
	tm.OK("pause", "RF")
	events.awaitStatus("RF", api.Paused)
	tm.OK("run", "--detach", "SLOW")
	events.awaitStatus("SLOW", api.Running)
	tm.OK("cancel", "SLOW")
	events.await("the run's end", func(e api.Event) bool { return e.Run != nil && e.Run.Status == api.Cancelled })
	tm.OK("deploy")
	events.await("the deploy", func(e api.Event) bool { return e.Refresh })
	tm.OK("revoke", "viewer", "SALES", "al")
	events.awaitEnd()
}

func TestARunTellsNoMoreOnceTheRightsAreGone(t *testing.T) {
	tm := newTeam(t)
	reply := tm.join("al", "integrator SALES").open("POST /runs", `{"name": "SLOW"}`, "Accept", api.FrameType) //nolint:bodyclose // open does
	tm.AwaitStatus("SLOW", api.Running)
	tm.OK("revoke", "integrator", "SALES", "al")
	if status := tm.Status("SLOW").Status; status != api.Running {
		t.Fatalf("the run is %s", status)
	}
	tm.OK("cancel", "SLOW")
	told, err := io.ReadAll(reply.Body)
	tm.must(err)
	if strings.Contains(string(told), string(api.Cancelled)) || !strings.Contains(string(told), "its result is withheld") {
		t.Errorf("the caller was told %s", told)
	}
}

func TestBadRequestsAreRefusedInWords(t *testing.T) {
	tm := newTeam(t, "--query-timeout", "3s", "--max-rows", "50000")
	ask := tm.owner.ask
	ask("GET /runs?limt=1", nil).expect(http.StatusBadRequest, "did you mean limit?")
	ask("GET /runs?limit=many", nil).expect(http.StatusBadRequest, "not a whole number")
	ask("GET /runs/99999", nil).expect(http.StatusNotFound)
	ask("GET /objects/TX", nil).expect(http.StatusNotFound, "did you mean")
	ask("GET /nothing", nil).expect(http.StatusNotFound, "openapi.json")
	ask("DELETE /runs", nil).expect(http.StatusMethodNotAllowed)
	ask("POST /runs", `{"nam": "TF"}`).expect(http.StatusBadRequest, "unknown field")
	ask("POST /runs", `{"name": 1}`).expect(http.StatusBadRequest, "name can't be of type number")
	ask("POST /runs", strings.Repeat("[", 1<<20)).expect(http.StatusBadRequest)
	tm.owner.sql("from range(50001)").expect(http.StatusUnprocessableEntity, "limit of 50,000 rows")
	tm.owner.sql("select repeat('x', 1000) from range(50000)").expect(http.StatusUnprocessableEntity, "limit of 32 MB")
	tm.owner.sql("select count(*) from range(1000000000000) where range % 7 = 9").expect(http.StatusUnprocessableEntity, "longer than the limit of 3s")
	ask("POST /sql", api.SQLRequest{SQL: "from range(1000000000000)", Limit: 2}).expect(http.StatusOK, `[["0"],["1"]]`, `"truncated":true`)

	// It is refused by its length, before any of it has been sent.
	conn := tm.dial()
	fmt.Fprintf(conn, "POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 999999999\r\n\r\n", tm.owner.token)
	if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "413") {
		t.Errorf("a huge body got %s", reply)
	}
}

func (tm *team) dial() net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(tm.url, "http://"))
	tm.must(err)
	tm.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestClientsThatDoNotReadHoldUpNoFlow(t *testing.T) {
	tm := newTeam(t, "--max-connections", "3")
	stalled := tm.owner.open("POST /sql", api.SQLRequest{SQL: "from REPORT, range(1000000000)"}, "Accept", api.FrameType)
	defer stalled.Body.Close()
	tm.owner.listen()
	tm.owner.listen()
	tm.owner.ask("GET /runs", nil).expect(http.StatusServiceUnavailable, "limit of 3 connections")
	tm.SQLite("erp.db", "update orders set amount = 11 where id = 1")
	tm.Run("TC")
	if tm.Value("select amount from REPORT") != "11" {
		t.Error("the change did not arrive")
	}
}

func TestAWriteEndsWhileItsRowsAreUnread(t *testing.T) {
	tm := newTeam(t)
	script := "insert into WORK values (1); select range, repeat('x', 1000) from range(30000)"
	stalled := tm.owner.open("POST /sql", api.SQLRequest{SQL: script, Write: true}, "Accept", api.FrameType)
	defer stalled.Body.Close()
	lines := bufio.NewReader(stalled.Body)
	_, err := lines.Peek(1)
	tm.must(err)
	tm.Run("PICKY", "--param", "N=5")
	rest, err := io.ReadAll(lines)
	if rows := strings.Count(string(rest), `x"]`); err != nil || rows != 30000 || !strings.Contains(string(rest), `{"result":`) {
		t.Errorf("%d rows, %v", rows, err)
	}
}

func TestARequestThatArrivesSlowlyHasOnlyTheRightsThatAreLeft(t *testing.T) {
	tm := newTeam(t)
	al, conn, body := tm.join("al", "viewer SALES"), tm.dial(), `{"sql": "from REPORT"}`
	fmt.Fprintf(conn, "POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", al.token, len(body))
	replies := bufio.NewReader(conn)
	expect := func(status int) {
		reply, err := http.ReadResponse(replies, nil)
		tm.must(err)
		reply.Body.Close()
		if reply.StatusCode != status {
			t.Fatalf("status %d, want %d", reply.StatusCode, status)
		}
	}
	expect(http.StatusContinue)
	tm.OK("user", "remove", "al")
	fmt.Fprint(conn, body)
	expect(http.StatusUnauthorized)
}

func TestTheServerStopsInTwoStages(t *testing.T) {
	tm := newTeam(t, "--json")
	tm.owner.with("").ask("GET //readyz", nil).expect(http.StatusOK)
	metrics := tm.owner.ask("GET //metrics", nil).expect(http.StatusOK)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if families, err := parser.TextToMetricFamilies(strings.NewReader(metrics.body)); err != nil || families["weir_rows_total"] == nil {
		t.Errorf("%v in\n%s", err, metrics.body)
	}
	events := tm.owner.listen()
	tm.owner.ask("POST /runs", `{"name": "SLOW", "detach": true}`).expect(http.StatusOK, `"running"`)
	query := tm.owner.open("POST /sql", api.SQLRequest{SQL: "from range(1000000000)"}, "Accept", api.FrameType)
	defer query.Body.Close()
	_, _ = query.Body.Read(make([]byte, 1))

	tm.server.Signal(syscall.SIGTERM)
	events.awaitStatus("SLOW", api.Cancelled)
	events.awaitEnd()
	tm.owner.with("").ask("GET //readyz", nil).expect(http.StatusServiceUnavailable)
	tm.owner.with("").ask("GET //healthz", nil).expect(http.StatusOK)
	tm.owner.ask("POST /runs", `{"name": "TF"}`).expect(http.StatusServiceUnavailable)
	result := tm.server.Stop().Expect(0, `"msg":"request","method":"POST","path":"/api/v1/runs","status":200,"user":"(owner)"`)
	if strings.Contains(result.Stdout, tm.owner.token) {
		t.Error("the log has the owner's token")
	}
}
