package journal

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"weir/internal/api"
	"weir/internal/data/ident"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func open(t *testing.T) *Journal {
	j := must(Open(t.TempDir()))
	t.Cleanup(func() { j.Close() })
	return j
}

func name(text string) ident.Name { return ident.Name{Space: "main", Name: text} }

// record adds a run of a minute, with one line in its log.
func record(t *testing.T, j *Journal, object string, at time.Time, status api.Status, parent *int64) *api.Run {
	run := &api.Run{Space: "main", Name: object, Status: api.Running, StartedAt: at, Parent: parent}
	entry := must(j.Begin(run, time.UTC))
	check(t, j.Log(&api.LogLine{Run: run.ID, Time: at, Level: api.Info, Message: "from " + object}))
	if status != api.Running {
		run.End(at.Add(time.Minute), status, nil)
	}
	check(t, entry.Save(run))
	return run
}

func ids(runs []api.Run) (list []int64) {
	for _, run := range runs {
		list = append(list, run.ID)
	}
	return list
}

func TestRunsAreChosenNewestFirst(t *testing.T) {
	j := open(t)
	record(t, j, "A", noon, api.Completed, nil)
	record(t, j, "B", noon, api.Failed, nil)
	failed := record(t, j, "A", noon, api.Failed, nil)
	record(t, j, "A", noon, api.Skipped, nil)

	equal(t, ids(must(j.Runs(Filter{}))), []int64{4, 3, 2, 1})
	equal(t, ids(must(j.Runs(Filter{Object: name("a"), Limit: 2}))), []int64{4, 3})
	equal(t, ids(must(j.Runs(Filter{Status: api.Failed, Before: 3}))), []int64{2})
	equal(t, must(j.Last(name("A"))), failed)
	equal(t, must(j.Run(9)), (*api.Run)(nil))
}

func TestALogHoldsTheRunsBelow(t *testing.T) {
	j := open(t)
	outer := record(t, j, "OUTER", noon, api.Completed, nil)
	inner := record(t, j, "INNER", noon, api.Completed, &outer.ID)
	record(t, j, "SIBLING", noon, api.Completed, &outer.ID)
	record(t, j, "LEAF", noon, api.Completed, &inner.ID)
	names := func(run, after int64) (list []string) {
		for _, line := range must(j.Lines(run, after, 100)) {
			list = append(list, line.Name)
		}
		return list
	}
	equal(t, names(outer.ID, 0), []string{"OUTER", "INNER", "SIBLING", "LEAF"})
	equal(t, names(outer.ID, 2), []string{"SIBLING", "LEAF"})
	equal(t, names(inner.ID, 0), []string{"INNER", "LEAF"})
	equal(t, ids(must(j.Children(outer.ID))), []int64{2, 3})
}

func TestAnOpenRunIsFoundInterrupted(t *testing.T) {
	dir := t.TempDir()
	j := must(Open(dir))
	run := &api.Run{Space: "main", Name: "A", Status: api.Running, StartedAt: noon}
	entry := must(j.Begin(run, time.UTC))
	run.DurationMS, run.Tasks = 5000, []api.TaskRun{{ID: "a", Status: api.Completed}, {ID: "b", Status: api.Running}}
	check(t, errors.Join(entry.Save(run), j.Close()))

	j = must(Open(dir))
	defer j.Close()
	found := must(j.Run(run.ID))
	equal(t, []any{found.Status, found.Interrupted, *found.EndedAt}, []any{api.Failed, true, noon.Add(5 * time.Second)})
	equal(t, found.Tasks, []api.TaskRun{{ID: "a", Status: api.Completed}, {ID: "b", Status: api.Failed}})
	equal(t, must(j.Lines(run.ID, 0, 10))[0].Message, *found.Error)
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	j := must(Open(dir))
	must(j.db.Exec("pragma user_version = 99"))
	check(t, j.Close())
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "use the newer weir") {
		t.Fatalf("got %v", err)
	}
}

func TestPruneSparesLastAndOpenRuns(t *testing.T) {
	j := open(t)
	old := noon.AddDate(0, 0, -100)
	gone := record(t, j, "CHAIN", old, api.Completed, nil)
	record(t, j, "FLOW", old, api.Completed, &gone.ID)
	last := record(t, j, "CHAIN", old, api.Failed, nil)
	below := record(t, j, "FLOW", old, api.Failed, &last.ID)
	record(t, j, "CHAIN", old, api.Skipped, nil)
	active := record(t, j, "ACTIVE", old, api.Running, nil)
	young := record(t, j, "FLOW", noon, api.Completed, nil)
	usage := must(j.Usage(api.UsageRequest{By: []string{"flow"}}, nil))

	check(t, j.Prune(noon.AddDate(0, 0, -90)))
	equal(t, ids(must(j.Runs(Filter{}))), []int64{young.ID, active.ID, below.ID, last.ID})
	var logged string
	check(t, j.db.QueryRow("select group_concat(run) from logs").Scan(&logged))
	equal(t, logged, "3,4,7")
	equal(t, must(j.Usage(api.UsageRequest{By: []string{"flow"}}, nil)), usage)
}

func TestUsageIsSplitAtLocalMidnight(t *testing.T) {
	j := open(t)
	// The clocks of Santiago skip the midnight that begins 2026-09-06.
	zone := must(time.LoadLocation("America/Santiago"))
	run := &api.Run{Space: "main", Name: "A", StartedAt: time.Date(2026, 9, 5, 22, 0, 0, 0, zone)}
	entry := must(j.Begin(run, zone))
	run.DurationMS, run.Rows.Read = time.Hour.Milliseconds(), 10
	check(t, entry.Save(run))
	run.DurationMS, run.Rows.Read = 28*time.Hour.Milliseconds(), 15
	check(t, entry.Save(run))

	var got [][]any
	for _, u := range must(j.Usage(api.UsageRequest{By: []string{"day"}}, nil)) {
		got = append(got, []any{u.Day, u.Runs, u.Hours, u.Rows.Read})
	}
	equal(t, got, [][]any{{"2026-09-05", int64(1), 2.0, int64(10)}, {"2026-09-06", int64(0), 23.0, int64(0)}, {"2026-09-07", int64(0), 3.0, int64(5)}})
	equal(t, len(must(j.Usage(api.UsageRequest{From: "2026-09-06", To: "2026-09-06", By: []string{"day"}}, nil))), 1)
}

func TestRenameKeepsRunsStateAndUsage(t *testing.T) {
	j := open(t)
	record(t, j, "OLD", noon, api.Completed, nil)
	check(t, j.Put("schedule", name("OLD"), 7))
	check(t, j.Rename(name("old"), name("NEW")))

	equal(t, must(j.Last(name("NEW"))).Name, "NEW")
	equal(t, must(j.Usage(api.UsageRequest{By: []string{"flow"}}, nil))[0].Name, "NEW")
	var state int
	equal(t, []any{must(j.Get("schedule", name("NEW"), &state)), state}, []any{true, 7})
	check(t, j.Forget(name("NEW")))
	equal(t, must(j.Get("schedule", name("NEW"), &state)), false)
}

func TestDeploymentsAreAStack(t *testing.T) {
	j := open(t)
	for _, text := range []string{"one", "two"} {
		must(j.Deploy([]byte(text)))
	}
	check(t, j.Undeploy())
	equal(t, must(j.Deploy([]byte("three"))), int64(3))
	equal(t, must(j.Deployed(1)), &Deployment{1, []byte("one")})
	equal(t, must(j.Deployed(2)), (*Deployment)(nil))
}

// BenchmarkMillionRuns times what commands ask of a journal that holds a million runs.
func BenchmarkMillionRuns(b *testing.B) {
	dir := b.TempDir()
	j := must(Open(dir))
	must(j.db.Exec(`with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
		insert into runs (root, object, status, started, open, run)
		select nullif(i - (i - 1) % 10, i), 'main.f' || (i % 200), iif(i = 7, 'failed', 'completed'), ?1 + i, false,
			json_object('name', 'f' || (i % 200), 'duration_ms', 1, 'parent', nullif(i - (i - 1) % 10, i), 'reason', hex(zeroblob(150))) from n;
		insert into logs (run, time, level, message) select id, started, 'info', 'done' from runs`, noon.UnixMilli()))
	for label, ask := range map[string]func(){
		"open":     func() { j.Close(); j = must(Open(dir)) },
		"newest":   func() { must(j.Runs(Filter{Limit: 50})) },
		"object":   func() { must(j.Runs(Filter{Object: name("f7"), Limit: 50})) },
		"failed":   func() { must(j.Runs(Filter{Status: api.Failed, Limit: 50})) },
		"both":     func() { must(j.Runs(Filter{Object: name("f8"), Status: api.Completed, Limit: 50})) },
		"last":     func() { must(j.Last(name("f7"))) },
		"log":      func() { must(j.Lines(500001, 0, 5000)) },
		"no prune": func() { must(0, j.Prune(noon)) },
	} {
		b.Run(label, func(b *testing.B) {
			for b.Loop() {
				ask()
			}
		})
	}
	j.Close()
}

func TestAnEndingThatCannotBeWrittenIsNotLost(t *testing.T) {
	j := open(t)
	run := &api.Run{Space: "main", Name: "RF", Status: api.Active, StartedAt: noon}
	entry := must(j.Begin(run, time.UTC))
	must(j.db.Exec("pragma query_only = true"))
	run.End(noon.Add(time.Minute), api.Failed, errors.New("the disk is full"))
	if entry.Save(run) == nil {
		t.Fatal("the journal could be written")
	}
	equal(t, must(j.Last(name("RF"))).Status, api.Failed)
	must(j.db.Exec("pragma query_only = false"))
	record(t, j, "TF", noon, api.Completed, nil)
	equal(t, len(must(j.Runs(Filter{Status: api.Failed}))), 1)
}
