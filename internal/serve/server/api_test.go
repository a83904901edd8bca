package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/serve/client"
	"weir/internal/serve/server"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/teamtest"
)

func TestDatasphereTaskRoutes(t *testing.T) {
	tm := teamtest.New(t)
	al := tm.Join("al", "integrator SALES")
	post := func(path string, body any) int64 {
		var id struct{ LogID int64 }
		al.Ask("POST /datasphere/tasks/chains/SALES/"+path, body).Decode(&id)
		return id.LogID
	}
	ending := func(id int64) (log api.TaskLog) {
		tm.Eventually("the run ends", func() bool {
			al.Ask(fmt.Sprint("GET /datasphere/tasks/logs/SALES/", id), nil).Decode(&log)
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
	tm.Replace("$N::integer", "length($N)")
	tm.MustDeploy()
	want(post("retry/TC_PICKY", nil), "COMPLETED")

	slow := post("run/TC_SLOW", nil)
	al.Ask(fmt.Sprint("GET /datasphere/tasks/logs/SALES/", slow), nil).Expect(http.StatusOK, `"status":"RUNNING"`)
	al.Ask("POST /datasphere/tasks/chains/SALES/run/TC_SLOW", nil).Expect(http.StatusConflict)
	want(post(fmt.Sprint("cancel/", slow), nil), "FAILEDCANCELLED")
	al.Ask("POST /datasphere/tasks/chains/SALES/run/TC+", nil).Expect(http.StatusNotFound)
	if run := tm.StatusOf("TC_SLOW").LastRun; run.User != "al" || run.Trigger != api.ByAPI {
		t.Errorf("the run was by %s, %s", run.User, run.Trigger)
	}
}

func TestPagesLeadToEveryRunOnce(t *testing.T) {
	tm := teamtest.New(t)
	tm.MustRun("TC")
	var ids []int64
	next := regexp.MustCompile(`^<` + api.Prefix + `(.*)>; rel="next"$`)
	for link := []string{"", "/runs?limit=3"}; link != nil; {
		var page []api.Run
		a := tm.Owner.Ask("GET "+link[1], nil)
		a.Decode(&page)
		for _, run := range page {
			ids = append(ids, run.ID)
		}
		link = next.FindStringSubmatch(a.Header.Get("Link"))
	}
	if fmt.Sprint(ids) != "[8 7 6 5 4 3 2 1]" {
		t.Errorf("the pages have %v", ids)
	}
}

func TestEventsFollowChangesAndEndWithTheRights(t *testing.T) {
	tm := teamtest.New(t)
	events := tm.Join("al", "viewer SALES").Listen()
	tm.Owner.Ask("POST /objects/RF/pause", nil).Expect(http.StatusOK)
	events.AwaitStatus("RF", api.Paused)
	tm.Owner.Ask("POST /runs", `{"name": "SLOW", "detach": true}`).Expect(http.StatusOK)
	events.AwaitStatus("SLOW", api.Running)
	tm.Owner.Ask("POST /runs/SLOW/cancel", nil).Expect(http.StatusOK)
	events.Await("the run's end", func(e api.Event) bool { return e.Run != nil && e.Run.Status == api.Cancelled })
	tm.MustDeploy()
	events.Await("the deploy", func(e api.Event) bool { return e.Refresh })
	tm.Owner.Ask("DELETE /users/al/grants/SALES", nil).Expect(http.StatusOK)
	events.AwaitEnd()
}

func TestARunTellsNoMoreOnceTheRightsAreGone(t *testing.T) {
	tm := teamtest.New(t)
	reply := tm.Join("al", "integrator SALES").Open("POST /runs", `{"name": "SLOW"}`, "Accept", api.FrameType) //nolint:bodyclose // Open does
	tm.AwaitStatus("SLOW", api.Running)
	tm.Owner.Ask("DELETE /users/al/grants/SALES", nil).Expect(http.StatusOK)
	if status := tm.StatusOf("SLOW").Status; status != api.Running {
		t.Fatalf("the run is %s", status)
	}
	tm.Owner.Ask("POST /runs/SLOW/cancel", nil).Expect(http.StatusOK)
	told, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	if strings.Contains(string(told), string(api.Cancelled)) || !strings.Contains(string(told), "its result is withheld") {
		t.Errorf("the caller was told %s", told)
	}
}

func TestBadRequestsAreRefusedInWords(t *testing.T) {
	tm := teamtest.NewWith(t, teamtest.Options{Limits: access.Limits{Rows: 50_000}})
	ask := tm.Owner.Ask
	ask("GET /runs?limt=1", nil).Expect(http.StatusBadRequest, "did you mean limit?")
	ask("GET /runs?limit=many", nil).Expect(http.StatusBadRequest, "not a whole number")
	ask("GET /runs/99999", nil).Expect(http.StatusNotFound)
	ask("GET /objects/TX", nil).Expect(http.StatusNotFound, "did you mean")
	ask("GET /nothing", nil).Expect(http.StatusNotFound, "openapi.json")
	ask("DELETE /runs", nil).Expect(http.StatusMethodNotAllowed)
	ask("POST /runs", `{"nam": "TF"}`).Expect(http.StatusBadRequest, "unknown field")
	ask("POST /runs", `{"name": 1}`).Expect(http.StatusBadRequest, "name can't be of type number")
	ask("POST /runs", strings.Repeat("[", 1<<20)).Expect(http.StatusBadRequest)
	tm.Owner.SQL("from range(50001)").Expect(http.StatusUnprocessableEntity, "limit of 50,000 rows")
	tm.Owner.SQL("select repeat('x', 1000) from range(50000)").Expect(http.StatusUnprocessableEntity, "limit of 32 MB")
	ask("POST /sql", api.SQLRequest{SQL: "from range(1000000000000)", Limit: 2}).Expect(http.StatusOK, `[["0"],["1"]]`, `"truncated":true`)

	// It is refused by its length, before any of it has been sent.
	conn := dial(t, tm)
	fmt.Fprintf(conn, "POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 999999999\r\n\r\n", tm.Owner.Token)
	if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), "413") {
		t.Errorf("a huge body got %s", reply)
	}
}

func dial(t *testing.T, tm *teamtest.Team) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(tm.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestClientsThatDoNotReadHoldUpNoFlow(t *testing.T) {
	tm := teamtest.NewWith(t, teamtest.Options{Options: server.Options{MaxConnections: 3}})
	stalled := tm.Owner.Open("POST /sql", api.SQLRequest{SQL: "from REPORT, range(3000000)"}, "Accept", api.FrameType)
	defer stalled.Body.Close()
	tm.Owner.Listen()
	tm.Owner.Listen()
	tm.Owner.Ask("GET /runs", nil).Expect(http.StatusServiceUnavailable, "limit of 3 connections")
	tm.SQLite("erp.db", "update orders set amount = 11 where id = 1")
	tm.MustRun("TC")
	if tm.Rows("select amount from REPORT") != "11" {
		t.Error("the change did not arrive")
	}
}

func TestAWriteEndsWhileItsRowsAreUnread(t *testing.T) {
	tm := teamtest.New(t)
	script := "insert into WORK values (1); select range, repeat('x', 1000) from range(30000)"
	stalled := tm.Owner.Open("POST /sql", api.SQLRequest{SQL: script, Write: true}, "Accept", api.FrameType)
	defer stalled.Body.Close()
	lines := bufio.NewReader(stalled.Body)
	_, err := lines.Peek(1)
	require.NoError(t, err)
	tm.MustRun("PICKY", "N=5")
	rest, err := io.ReadAll(lines)
	if rows := strings.Count(string(rest), `x"]`); err != nil || rows != 30000 || !strings.Contains(string(rest), `{"result":`) {
		t.Errorf("%d rows, %v", rows, err)
	}
}

func TestARequestThatArrivesSlowlyHasOnlyTheRightsThatAreLeft(t *testing.T) {
	tm := teamtest.New(t)
	al, conn, body := tm.Join("al", "viewer SALES"), dial(t, tm), `{"sql": "from REPORT"}`
	fmt.Fprintf(conn, "POST /api/v1/sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", al.Token, len(body))
	replies := bufio.NewReader(conn)
	expect := func(status int) {
		reply, err := http.ReadResponse(replies, nil)
		require.NoError(t, err)
		reply.Body.Close()
		if reply.StatusCode != status {
			t.Fatalf("status %d, want %d", reply.StatusCode, status)
		}
	}
	expect(http.StatusContinue)
	tm.Owner.Ask("DELETE /users/al", nil).Expect(http.StatusOK)
	fmt.Fprint(conn, body)
	expect(http.StatusUnauthorized)
}

func TestAQueryEndsAtTheTimeLimit(t *testing.T) {
	tm := teamtest.Serve(t, "space: SALES", teamtest.Options{Limits: access.Limits{QueryTime: 50 * time.Millisecond}})
	tm.Owner.SQL(enginetest.Endless).Expect(http.StatusUnprocessableEntity, "longer than the limit of 50ms")
}

func TestMetricsCountRunsRowsAndRequests(t *testing.T) {
	tm := teamtest.New(t)
	tm.Owner.With("").Ask("GET //readyz", nil).Expect(http.StatusOK)
	tm.Owner.With("").Ask("GET //healthz", nil).Expect(http.StatusOK)
	tm.Owner.Ask("GET //metrics", nil).Expect(http.StatusOK,
		`weir_rows_total{space="SALES",name="RF",operation="inserted"} 2`,
		`weir_object_status{space="SALES",name="TF",kind="transformation_flow",status="completed"} 1`,
		`weir_replication_failed_objects{space="SALES",name="RF"} 0`,
		`weir_http_requests_total{route="GET /readyz",code="200"} 1`)
}

func TestALogIsOneDocumentWithItsRun(t *testing.T) {
	tm := teamtest.New(t)
	var log server.Log
	tm.Owner.Ask("GET /runs/TF/logs", nil).Decode(&log)
	assert.Equal(t, api.Completed, log.Status)
	assert.Contains(t, log.Lines[len(log.Lines)-1].Message, "1 inserted")
}

func TestTheClientCallsOverTheNetwork(t *testing.T) {
	tm := teamtest.New(t)
	remote, err := client.Remote(tm.URL, tm.Join("al", "integrator SALES").Token)
	require.NoError(t, err)
	run, err := remote.Run(t.Context(), api.RunRequest{Name: "TC"}, enginetest.Ignore)
	require.NoError(t, err)
	assert.Equal(t, "al", run.User)
	assert.Len(t, run.Tasks, 2)
	_, err = remote.Deploy(t.Context(), api.DeployRequest{}, enginetest.Ignore)
	assert.ErrorContains(t, err, "weir grant modeler SPACE al")
	_, err = remote.Object(t.Context(), api.ObjectRequest{Name: "TC/../x"})
	assert.ErrorContains(t, err, "there is no object TC/../x")
}
