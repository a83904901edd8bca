package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"weir/internal/api"
	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/pgtest"
)

func expectTasks(t *testing.T, run api.Run, want string) {
	t.Helper()
	got := []string{string(run.Status) + ":"}
	for _, task := range run.Tasks {
		got = append(got, task.ID+"="+string(task.Status))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("\n got: %s\nwant: %s", strings.Join(got, " "), want)
	}
}

func expectText(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Fatalf("\n got: %v\nwant: %s", got, want)
	}
}

func failingRun(p *Project, args ...string) (run api.Run) {
	p.t.Helper()
	p.Weir(append(args, "--json")...).Expect(1).Decode(&run)
	return run
}

func TestReferencePipelineThroughAnOutage(t *testing.T) {
	t.Parallel()
	reference, err := os.ReadFile("../internal/project/testdata/reference.yaml")
	if err != nil {
		t.Fatal(err)
	}
	db, mail := pgtest.Private(t, nil), mailtest.Start(t)
	db.Exec(`create table customers (customer_id int primary key, name text); create table products (id int primary key);
		create table sales_items (sales_document text, item int, customer_id int, net_amount numeric(9,2), primary key (sales_document, item));
		create table billing_items (id int primary key, billing_date date, net_amount numeric(9,2));
		insert into customers values (1, 'Harbour Cycles'); insert into sales_items values ('007', 10, 1, 5)`)
	p := NewProject(t, string(reference), "ERP_URL="+db.URL, "SMTP_URL="+mail.URL())
	p.Run("TC_SD_NIGHTLY")
	const whole = "completed: RF_SD_DELTA=completed TF_SD_ORDERS=completed TF_SD_BILLING=completed tell_basis=not_triggered"
	expectTasks(t, p.Run("TC_SD_INTRADAY"), whole)

	db.Exec("update sales_items set net_amount = 6; insert into billing_items values (1, '2026-01-05', 6)")
	p.must(db.Server.Stop(t.Context()))
	for range 2 {
		expectTasks(t, failingRun(p, "run", "TC_SD_INTRADAY"),
			"failed: RF_SD_DELTA=failed TF_SD_ORDERS=not_triggered TF_SD_BILLING=not_triggered tell_basis=completed")
	}
	p.must(db.Server.Resume(t.Context()))
	var run api.Run
	p.JSON(&run, "retry", "TC_SD_INTRADAY")
	expectTasks(t, run, whole)
	expectText(t, p.Rows("from SD_ORDERS_RPT, SD_BILLING_RPT"), "[[007 10 6.00 Harbour Cycles 2026-01-05 6.00]]")

	var got []string
	for _, m := range mail.Mails() {
		got = append(got, m.To[0]+" "+m.Subject)
	}
	expectText(t, strings.Join(got, "\n"), `basis@example.com The ERP could not be read
data-team@example.com weir: TC_SD_INTRADAY failed
basis@example.com The ERP could not be read
data-team@example.com weir: TC_SD_INTRADAY has recovered`)
	p.Weir("retry", "TC_SD_INTRADAY").Expect(0, "nothing to retry")
}

// turnstile is an API that answers with its code. While that is 0, it keeps callers waiting.
type turnstile struct {
	code, calls atomic.Int32
}

// turnstileProject has the connection API, and a procedure MARK that notes each of its runs in MARKS.
func turnstileProject(t *testing.T, yaml string, env ...string) (*Project, *turnstile) {
	gate := &turnstile{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := gate.code.Load()
		gate.calls.Add(1)
		if code == 0 {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(int(code))
	}))
	t.Cleanup(server.Close)
	return NewProject(t, `
connections:
  API: {type: http, url: "${API_URL}"}
  MAIL: {type: smtp, url: "${SMTP_URL}", from: weir@example.com}
tables:
  MARKS: {open: true, columns: [{name: mark, type: varchar}]}
procedures:
  MARK: {parameters: {AS: ""}, outputs: [n], sql: "insert into MARKS values ($AS); select count(*) as n from MARKS"}
`+yaml, append(env, "API_URL="+server.URL)...), gate
}

const nestedChains = `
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
`

func TestRetryFinishesANestedChain(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*Project, *Process){
		"after a crash":  func(_ *Project, run *Process) { run.Kill() },
		"after a cancel": func(p *Project, run *Process) { p.OK("cancel", "OUTER"); run.Wait().Expect(1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, gate := turnstileProject(t, nestedChains)
			run := p.Start("run", "OUTER", "--param", "DAY=monday")
			p.Eventually("the API is called", func() bool { return gate.calls.Load() == 1 })
			cut(p, run)
			last := p.Runs("OUTER")[0]
			status := map[bool]string{true: "failed", false: "cancelled"}[last.Interrupted]
			expectText(t, last.Interrupted, fmt.Sprint(name == "after a crash"))
			expectTasks(t, last, status+": first=completed INNER="+status+" third=not_triggered last=not_triggered")

			gate.code.Store(500)
			p.Weir("retry", "OUTER").Expect(1, "answered 500")
			gate.code.Store(200)
			p.OK("retry", "OUTER")
			expectText(t, p.Rows("from MARKS"), "[[first] [inner] [2] [monday]]")
		})
	}
}

func TestSchedulesUnderServe(t *testing.T) {
	t.Parallel()
	mail := mailtest.Start(t)
	p, gate := turnstileProject(t, `
task_chains:
  TC:
    schedule: {every: 1s}
    alerts: {connection: MAIL, to: team@example.com}
    tasks: [{api: {connection: API}}]
  NEGLECTED:
    alerts: {connection: MAIL, to: team@example.com, stale_after: 1s}
    tasks: [MARK]
`, "SMTP_URL="+mail.URL())
	told := func(subject string) {
		p.Eventually(subject+" arrives", func() bool { return slices.Contains(mail.Subjects(), "weir: "+subject) })
	}
	server := p.Serve()
	p.OK("deploy")
	p.Eventually("overlaps are skipped", func() bool { return len(p.Runs("TC", "--status", "skipped")) > 2 })
	p.Weir("logs", fmt.Sprint(p.Runs("TC", "--status", "skipped")[0].ID)).Expect(0, "previous run is still going")
	expectText(t, gate.calls.Load(), "1")
	told("NEGLECTED is stale")
	p.Weir("schedule", "pause", "TC").Expect(0, "paused")
	server.Kill()

	gate.code.Store(200)
	server = p.Serve()
	told("TC failed")
	p.Weir("schedule", "list").Expect(0, "paused")
	expectText(t, gate.calls.Load(), "1")
	p.OK("schedule", "resume", "TC")
	told("TC has recovered")
	server.Stop().Expect(0)
	// The kill may have come between sending the first and noting it.
	expectText(t, slices.Compact(slices.Sorted(slices.Values(mail.Subjects()))), "[weir: NEGLECTED is stale weir: TC failed weir: TC has recovered]")
}

func TestContinuousFlowAlertsAndServesAsATask(t *testing.T) {
	t.Parallel()
	db, mail := pgtest.New(t), mailtest.Start(t)
	db.Exec("create table a (id int primary key, v int); create table b (id int primary key, v int)")
	p := NewProject(t, `
connections:
  DB: {type: postgres, url: "${DB_URL}"}
  MAIL: {type: smtp, url: "${SMTP_URL}", from: weir@example.com}
replication_flows:
  RF: {source: {connection: DB}, delta: {interval: 1h}, objects: [a], alerts: {connection: MAIL, to: team@example.com}}
  LIVE: {source: {connection: DB}, delta: {interval: 0s}, target: {prefix: live_}, objects: [a, b], alerts: {connection: MAIL, to: team@example.com}}
task_chains:
  TC: {tasks: [RF]}
`, "DB_URL="+db.URL, "SMTP_URL="+mail.URL())
	p.Run("TC")
	p.Serve()
	p.AwaitStatus("RF", api.Active)
	p.AwaitStatus("LIVE", api.Active)
	db.Exec("insert into a values (1, 1)")
	p.Run("TC")
	expectText(t, p.Value("select count(*) from a"), "1")
	p.AwaitStatus("RF", api.Active)

	db.Exec("alter table b drop column v; insert into b values (1)")
	p.Eventually("the alert arrives", func() bool { return len(mail.Subjects()) > 0 })
	expectText(t, mail.Subjects(), "[weir: LIVE failed for b]")
}

func TestServerAlertsOnRetainedLogAndOnAnOutage(t *testing.T) {
	t.Parallel()
	db, mail := pgtest.Private(t, pgtest.Settings{"max_slot_wal_keep_size": "64MB"}), mailtest.Start(t)
	db.Exec("create table a (id int primary key)")
	p := NewProject(t, `
connections:
  DB: {type: postgres, url: "${DB_URL}"}
  MAIL: {type: smtp, url: "${SMTP_URL}", from: weir@example.com}
replication_flows:
  RF: {source: {connection: DB}, objects: [a]}
  LIVE: {source: {connection: DB}, delta: {interval: 0s}, target: {prefix: live_}, objects: [a], alerts: {connection: MAIL, to: team@example.com}}
task_chains:
  TC: {tasks: [RF], alerts: {connection: MAIL, to: team@example.com}}
`, "DB_URL="+db.URL, "SMTP_URL="+mail.URL())
	told := func(n int, subject, body string) {
		t.Helper()
		p.Eventually(subject+" arrives", func() bool { return len(mail.Mails()) > n })
		if got := mail.Mails()[n]; got.Subject != "weir: "+subject || !strings.Contains(got.Body, body) {
			t.Fatalf("got %s\n%s", got.Subject, got.Body)
		}
	}
	p.Run("TC")
	db.Exec("select count(pg_logical_emit_message(true, 'other', repeat('x', 1 << 20))) from generate_series(1, 50)")
	p.Serve()
	told(0, "TC lets log pile up in its source", "RF: the source retains")

	p.AwaitStatus("LIVE", api.Active)
	p.must(db.Server.Stop(t.Context()))
	told(1, "LIVE failed", "PostgreSQL")
	p.must(db.Server.Resume(t.Context()))
	told(2, "LIVE has recovered", "")
}
