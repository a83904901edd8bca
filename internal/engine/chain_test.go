package engine_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/servertest"
)

// webAPI answers with its code. While that is 0, it keeps callers waiting.
type webAPI struct {
	code, calls atomic.Int32
}

// withWebAPI returns a project with the connections API and MAIL, and a procedure MARK that notes each of its runs in MARKS.
func withWebAPI(t *testing.T, yaml string) (*enginetest.Project, *webAPI, *mailtest.Server) {
	web, mail := &webAPI{}, mailtest.Start(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := web.code.Load()
		web.calls.Add(1)
		if code == 0 {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(int(code))
	}))
	t.Cleanup(server.Close)
	return newProject(t, `
connections:
  API: {type: http, url: "`+server.URL+`"}
  MAIL: {type: smtp, url: "`+mail.URL()+`", from: weir@example.com}
tables:
  MARKS: {open: true, columns: [{name: mark, type: varchar}]}
procedures:
  MARK: {parameters: {AS: ""}, outputs: [n], sql: "insert into MARKS values ($AS); select count(*) as n from MARKS"}
`+yaml), web, mail
}

func awaitMail(p *enginetest.Project, mail *mailtest.Server, subject string) {
	p.Eventually(subject+" arrives", func() bool { return slices.Contains(mail.Subjects(), subject) })
}

func TestRetryFinishesANestedChainThatWasCancelled(t *testing.T) {
	p, web, _ := withWebAPI(t, `
task_chains:
  OUTER:
    parameters: {DAY: ""}
    tasks:
      - {id: first, run: MARK, parameters: {AS: first}}
      - {run: INNER, after: [first]}
      - {id: third, run: MARK, after: [INNER], parameters: {AS: {output: INNER.count}}}
      - {id: last, run: MARK, after: [third], parameters: {AS: {parameter: DAY}}}
  INNER:
    outputs: {count: {output: MARK.n}}
    tasks:
      - {run: MARK, parameters: {AS: inner}}
      - {id: call, api: {connection: API}, after: [MARK]}
`)
	p.StartServer()
	must(p.Run(t.Context(), api.RunRequest{Name: "OUTER", Parameters: map[string]string{"DAY": "monday"}, Detach: true}, ignore))(t)
	p.Eventually("the API is called", func() bool { return web.calls.Load() == 1 })
	cancelled := must(p.Cancel(t.Context(), api.CancelRequest{Name: "OUTER"}))(t)
	assert.Equal(t, "cancelled: first=completed INNER=cancelled third=not_triggered last=not_triggered", tasksOf(cancelled))

	web.code.Store(500)
	assert.Contains(t, enginetest.ErrorOf(p.MustRetry("OUTER")), "answered 500")
	web.code.Store(200)
	finished := p.MustRetry("OUTER")
	assert.Equal(t, api.Completed, finished.Status)
	assert.Equal(t, "first inner 2 monday", p.Rows("from MARKS"), "each task ran once, with the first run's parameters")
	assert.Equal(t, finished.ID, p.MustRetry("OUTER").ID, "there is nothing left to retry")
}

func TestRetryAndTimeoutKeys(t *testing.T) {
	p, web, _ := withWebAPI(t, `
  ENDLESS: {timeout: 1h, sql: "select sum(hash(range)) from range(1000000000000)"}
task_chains:
  FLAKY:
    retry: {times: 1, wait: 0s}
    tasks: [MARK, {api: {connection: API}, after: [MARK], retry: {times: 2, wait: 0s}}]
  SLOW:
    tasks:
      - {run: ENDLESS, timeout: 100ms}
      - {api: {connection: API}, timeout: 100ms, ignore_error: true}
  LATE: {timeout: 100ms, tasks: [ENDLESS, {run: MARK, after_end: [ENDLESS]}]}
`)
	web.code.Store(503)
	p.MustFail("FLAKY")
	assert.Equal(t, "failed: MARK=completed api=failed", tasksOf(*p.StatusOf("FLAKY").LastRun))
	assert.EqualValues(t, 6, web.calls.Load())

	web.code.Store(0)
	assert.Equal(t, "task ENDLESS failed: timed out after 100ms; raise timeout if it needs longer", p.MustFail("SLOW"))
	assert.Equal(t, "failed: ENDLESS=failed api=failed", tasksOf(*p.StatusOf("SLOW").LastRun))
	assert.Contains(t, p.MustFail("LATE"), "timed out after 100ms")
	assert.Equal(t, "1", p.Rows("select count(*) from MARKS"))
}

func TestAMailServerThatIsDownHidesNoFailure(t *testing.T) {
	p, web, mail := withWebAPI(t, `
task_chains:
  TC:
    alerts: {connection: MAIL, to: team@example.com}
    tasks:
      - api: {connection: API}
      - {after_error: api, notify: {connection: MAIL, to: a@example.com, subject: "{{failed_tasks}} {{status}}"}}
`)
	web.code.Store(418)
	mail.SetDown(true)
	assert.Contains(t, p.MustFail("TC"), "answered 418")
	assert.Contains(t, p.Log("TC"), "closed for repairs")
	mail.SetDown(false)
	assert.Equal(t, api.Failed, p.MustRetry("TC").Status)
	assert.Equal(t, []string{"api failed", "weir: TC failed"}, mail.Subjects())
}

func TestAServerKeepsSchedulesAndAlertsOnStaleData(t *testing.T) {
	servertest.Slow(t)
	p, web, mail := withWebAPI(t, `
task_chains:
  TC:
    schedule: {every: 1s}
    tasks: [{api: {connection: API}}]
  NEGLECTED:
    alerts: {connection: MAIL, to: team@example.com, stale_after: 1s}
    tasks: [MARK]
`)
	status := func() api.Status { return must(p.Schedules(t.Context(), api.Reading{}))(t)[0].Status }
	p.StartServer()
	assert.Equal(t, api.NotDeployed, status())
	p.MustDeploy()
	assert.Equal(t, api.Active, status())
	skipped := api.RunsRequest{Name: "TC", Status: api.Skipped}
	p.Eventually("an overlap is skipped", func() bool { return len(runsOf(t, p, skipped)) > 0 })
	assert.Contains(t, p.Log(fmt.Sprint(runsOf(t, p, skipped)[0].ID)), "previous run is still going")
	awaitMail(p, mail, "weir: NEGLECTED is stale")

	must(p.PauseSchedule(t.Context(), api.PauseScheduleRequest{Name: "TC", Paused: true}))(t)
	web.code.Store(200)
	must(p.Cancel(t.Context(), api.CancelRequest{Name: "TC"}))(t)
	p.StartServer()
	assert.Equal(t, api.Paused, status())
	must(p.PauseSchedule(t.Context(), api.PauseScheduleRequest{Name: "TC"}))(t)
	completed := api.RunsRequest{Name: "TC", Status: api.Completed}
	p.Eventually("the schedule goes on", func() bool { return len(runsOf(t, p, completed)) > 0 })
	assert.Equal(t, api.BySchedule, runsOf(t, p, completed)[0].Trigger)
}
