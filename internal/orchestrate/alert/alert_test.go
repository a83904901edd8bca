package alert_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/orchestrate/alert"
	"weir/internal/orchestrate/notify"
	"weir/internal/project"
	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/projecttest"
	"weir/internal/warehouse/journal"
)

// desk is a flow RF with an alert, and the mail server that gets it. Each call
// has a new Alerts, as each command is a new process.
type desk struct {
	*mailtest.Server
	t       *testing.T
	journal *journal.Journal
	project *project.Project
	runs    int64
	read    int
}

func newDesk(t *testing.T, keys string) *desk {
	t.Helper()
	d := &desk{Server: mailtest.Start(t), t: t}
	var err error
	d.journal, err = journal.Open(t.TempDir())
	d.must(err)
	t.Cleanup(func() { d.must(d.journal.Close()) })
	d.project, err = project.Parse(`
connections: {DB: {type: sqlite, path: x}, MAIL: {type: smtp, url: "`+d.URL()+`", from: weir@example.com}}
replication_flows: {RF: {source: {connection: DB}, objects: [a, b, c], alerts: {connection: MAIL, to: team@example.com, `+keys+`}}}`, projecttest.With(notify.SMTP, notify.HTTP)...)
	d.must(err)
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// run makes a run in which the objects named by the letters of failed have failed.
func (d *desk) run(status api.Status, failed string) *api.Run {
	d.runs++
	run := &api.Run{ID: d.runs, Space: "main", Name: "RF", Status: status, StartedAt: time.Now()}
	for _, name := range []string{"a", "b", "c"} {
		object := api.ObjectRun{Name: name, Status: api.Completed}
		if strings.Contains(failed, name) {
			object.Status, object.Error = api.Failed, "a column was dropped"
		}
		run.Objects = append(run.Objects, object)
	}
	if status != api.Active && status != api.Retrying {
		run.End(time.Now(), status, map[api.Status]error{api.Failed: errors.New("the source is down")}[status])
	}
	return run
}

func (d *desk) ended(status api.Status, failed string) error {
	return alert.New(d.journal).Ended(d.t.Context(), d.project, d.project.ReplicationFlows[0], *d.run(status, failed), nil)
}

func (d *desk) review(seen alert.Observation) {
	d.t.Helper()
	d.must(alert.New(d.journal).Review(d.t.Context(), d.project, d.project.ReplicationFlows[0], seen))
}

// got checks the subjects that have arrived since it was last called.
func (d *desk) got(want ...string) {
	d.t.Helper()
	subjects := d.Subjects()[d.read:]
	d.read += len(subjects)
	if got := strings.ReplaceAll(strings.Join(subjects, "; "), "weir: RF ", ""); got != strings.Join(want, "; ") {
		d.t.Errorf("\n got: %s\nwant: %s", got, strings.Join(want, "; "))
	}
}

func TestWhen(t *testing.T) {
	for keys, want := range map[string][]string{
		"when: error":          {"failed", "has recovered"},
		"when: success":        {"completed", "completed", "completed"},
		"when: always":         {"completed", "failed", "was cancelled", "failed again", "has recovered", "completed"},
		"subject: ERP is down": {"ERP is down", "Recovered: ERP is down"},
	} {
		d := newDesk(t, keys)
		for _, status := range []api.Status{api.Completed, api.Failed, api.Skipped, api.Cancelled, api.Failed, api.Completed, api.Completed} {
			d.must(d.ended(status, ""))
		}
		d.got(want...)
	}
}

func TestEachFailedObjectIsToldOnce(t *testing.T) {
	d := newDesk(t, "")
	for _, failed := range []string{"a", "a", "ab", "b", "a"} {
		d.must(d.ended(api.Failed, failed))
	}
	d.got("failed for a", "failed for b")
}

func TestContinuousFlow(t *testing.T) {
	d := newDesk(t, "")
	for _, live := range []*api.Run{d.run(api.Active, ""), d.run(api.Active, "b"), d.run(api.Active, "b"), d.run(api.Active, ""), d.run(api.Retrying, "")} {
		d.review(alert.Observation{Live: live})
	}
	d.got("failed for b", "has recovered", "failed")
	if body := d.Mails()[0].Body; !strings.Contains(body, "b: a column was dropped") {
		t.Errorf("the e-mail does not say why:\n%s", body)
	}
}

func TestMailServerThatIsDownLosesNothing(t *testing.T) {
	d := newDesk(t, "")
	d.SetDown(true)
	for range 2 {
		if err := d.ended(api.Failed, ""); err == nil || !strings.Contains(err.Error(), "is kept to be sent later") {
			t.Errorf("got %v", err)
		}
	}
	d.SetDown(false)
	d.must(d.ended(api.Completed, ""))
	d.got("failed", "has recovered")
}

func TestRunCutOffByACrash(t *testing.T) {
	d := newDesk(t, "")
	last := d.run(api.Failed, "")
	last.Interrupted = true
	d.review(alert.Observation{Last: last})
	d.review(alert.Observation{Last: last})
	d.got("failed")
}

func TestStaleData(t *testing.T) {
	d := newDesk(t, "stale_after: 1h")
	old := d.run(api.Completed, "")
	old.EndedAt = new(time.Now().Add(-2 * time.Hour))
	d.review(alert.Observation{Last: old})
	d.review(alert.Observation{Last: old})
	d.got("is stale")
	d.must(d.ended(api.Completed, ""))
	d.got("is no longer stale")
}

func TestAReplicationFlowIsStaleByItsLag(t *testing.T) {
	d := newDesk(t, "stale_after: 1h")
	active, behind := d.run(api.Active, ""), new(time.Now().Add(-2*time.Hour))
	d.review(alert.Observation{Live: active, FreshAsOf: behind})
	d.got("is stale")
	if body := d.Mails()[0].Body; !strings.Contains(body, "may lack the source's changes since "+behind.Format(time.RFC3339)) {
		t.Errorf("the e-mail does not say since when:\n%s", body)
	}
	// A run completes also while one of its objects is paused.
	d.review(alert.Observation{Last: d.run(api.Completed, ""), FreshAsOf: behind})
	d.review(alert.Observation{Live: active, FreshAsOf: &time.Time{}})
	d.got()
	d.review(alert.Observation{Live: active, FreshAsOf: new(time.Now())})
	d.got("is no longer stale")
	d.review(alert.Observation{Live: active, FreshAsOf: behind})
	d.got()
}

func TestLogPilingUp(t *testing.T) {
	d := newDesk(t, "")
	for _, log := range []*string{new(""), new("9 GB"), nil, new("10 GB"), new("")} {
		d.review(alert.Observation{Log: log})
	}
	d.got("lets log pile up in its source", "no longer lets log pile up in its source")
}
