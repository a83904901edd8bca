package e2e

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"weir/internal/api"
	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/storagetest"
)

func covers(asOf *time.Time, moment time.Time) bool { return asOf != nil && asOf.After(moment) }

// awaitFresh waits until a flow claims to have all that was committed so far.
func (p *Project) awaitFresh(flow string) {
	p.t.Helper()
	now := time.Now()
	p.Eventually(flow+" is complete", func() bool { return covers(p.Status(flow).FreshAsOf, now) })
}

// expectBehind waits until a flow's lag has grown for longer than it takes to ask a source, and fails if the flow ever claims a moment.
func (p *Project) expectBehind(flow string, moment time.Time) {
	p.t.Helper()
	p.Eventually(flow+" lags", func() bool {
		status := p.Status(flow)
		if covers(status.FreshAsOf, moment) {
			p.t.Fatalf("%s claims to be complete as of %v, but lacks a change from before %v", flow, status.FreshAsOf, moment)
		}
		return status.LagMS != nil && *status.LagMS > 2500
	})
}

func TestLagFollowsEveryMethod(t *testing.T) {
	for _, c := range []struct{ system, delta string }{
		{"postgres", "method: log"}, {"mariadb", "method: log"}, {"postgres", "method: trigger"}, {"sqlite", "method: trigger"},
		{"sqlite", "method: cursor, column: n"}, {"sqlite", "method: compare"},
	} {
		t.Run(c.system+"/"+c.delta, func(t *testing.T) {
			t.Parallel()
			s := sqlSources[c.system](t, "objects: [t, u]\ndelta: {interval: 0s, "+c.delta+"}")
			s.exec(twoTables)
			s.OK("deploy")
			if status := s.Status("RF"); status.LagMS != nil || status.FreshAsOf != nil {
				t.Errorf("before its first load it has %+v", status.ReplicationStatus)
			}
			server := s.Serve()
			s.AwaitStatus("RF", api.Active)
			s.awaitFresh("RF") // The source is idle.
			s.exec("delete from t where id = 1; insert into t values (5, 50)")
			s.awaitFresh("RF")
			s.holds("t", "select * from t")

			s.OK("pause", "RF", "--object", "u")
			s.exec("delete from u where id = 1")
			missed := time.Now()
			s.expectBehind("RF", missed)
			s.Eventually("t goes on", func() bool { return covers(s.Status("RF").Objects[0].FreshAsOf, missed) })
			server.Kill()
			s.expectBehind("RF", missed)

			s.Serve()
			s.OK("resume", "RF")
			s.awaitFresh("RF")
			s.holds("u", "select * from u")
		})
	}
}

func TestLagOfAFlowAtRestIsTheAgeOfItsLastRun(t *testing.T) {
	r := replicate(t, plain, "objects: [t, {name: t, target: copied, load_type: initial_only}]")
	for range 2 {
		before := time.Now().Truncate(time.Millisecond)
		run := r.Run("RF")
		status := r.Status("RF")
		for _, o := range status.Objects {
			if o.FreshAsOf == nil || o.FreshAsOf.Before(before) || o.FreshAsOf.After(*run.EndedAt) || *o.LagMS > *status.LagMS {
				t.Fatalf("after the run from %v to %v, %s has %+v", before, run.EndedAt, o.Target, o)
			}
		}
	}
	r.Weir("status", "RF").Expect(0, "complete as of", "LAG")
	r.db.Exec("alter table t rename to gone")
	failed := time.Now()
	r.Weir("run", "RF").Expect(1)
	if asOf := r.Status("RF").FreshAsOf; asOf == nil || asOf.After(failed) {
		t.Errorf("after a run that failed at %v it is complete as of %v", failed, asOf)
	}
}

func TestAStalledStreamGoesStale(t *testing.T) {
	t.Parallel()
	mail := mailtest.Start(t)
	r := replicaOf(t, pgtest.Private(t, nil), plain, "objects: [t]\ndelta: {interval: 0s}\nalerts: {connection: MAIL, to: team@example.com, stale_after: 3s}")
	r.Write("flows/mail.yaml", `connections: {MAIL: {type: smtp, url: "`+mail.URL()+`", from: weir@example.com}}`)
	told := func(subject string) {
		r.Eventually(subject+" arrives", func() bool {
			subjects := mail.Subjects()
			return len(subjects) > 0 && subjects[len(subjects)-1] == "weir: RF "+subject
		})
	}
	r.Serve()
	r.Run("RF")
	r.awaitFresh("RF")
	const senders = "select coalesce(max(pid), 0) from pg_stat_replication where state = 'streaming'"
	var sender int
	r.Eventually("the flow streams", func() bool {
		sender, _ = strconv.Atoi(r.db.Value(senders))
		return sender != 0
	})
	r.must(syscall.Kill(sender, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(sender, syscall.SIGCONT) } // It may have ended by then.
	t.Cleanup(resume)
	r.db.Exec("delete from t where id = 1")
	r.expectBehind("RF", time.Now())
	told("is stale")
	resume()
	told("is no longer stale")
	r.awaitEqual("t")
}

func TestLagGrowsWhileAnOutboundTableIsLocked(t *testing.T) {
	o := sendOut(t, plain, direct+"objects: [t]\ndelta: {interval: 0s}")
	o.Serve()
	o.Run("OUT")
	o.awaitFresh("OUT")
	lock := o.out.Connect()
	_, err := lock.Exec(t.Context(), "begin; lock table t")
	o.must(err)
	o.db.Exec("delete from t where id = 1")
	o.expectBehind("OUT", time.Now())
	_, err = lock.Exec(t.Context(), "rollback")
	o.must(err)
	o.awaitFresh("OUT")
	o.arrived("select * from t", "select * from t")
}

func TestLagOfAFileSpaceLastsUntilTheMerge(t *testing.T) {
	r := replicate(t, plain, "objects: [t]\ndelta: {interval: 0s}\n--\ntask_chains: {MERGE: {tasks: [{merge: t}]}}")
	r.keepFiles(storagetest.Disk(t).YAML(), "")
	server := r.Serve()
	r.Weir("run", "RF").Expect(0, "until a merge task")
	if asOf := r.Status("RF").FreshAsOf; asOf != nil {
		t.Errorf("with no rows to be seen it is complete as of %v", asOf)
	}
	r.Run("MERGE")
	r.awaitFresh("RF")
	r.db.Exec("delete from t where id = 1")
	missed := time.Now()
	r.expectBehind("RF", missed)
	server.Stop().Expect(0)
	r.Run("MERGE")
	r.equal("t")
	if asOf := r.Status("RF").FreshAsOf; !covers(asOf, missed) {
		t.Errorf("after the merge it is complete as of %v, which is before %v", asOf, missed)
	}
}

func TestLagAndCatchingUpOverREST(t *testing.T) {
	r := replicate(t, plain, "objects: [t]\ndelta: {interval: 60m}")
	r.OK("deploy")
	owner := serveTeam(r.Project).Owner
	r.AwaitStatus("RF", api.Active)
	r.db.Exec("delete from t where id = 1")
	var run api.Run
	owner.Ask("POST /runs", `{"name": "RF"}`).Decode(&run)
	if run.Status != api.Active || run.Error != nil {
		t.Errorf("got %+v", run)
	}
	r.equal("t")

	// Nothing happens to the flow for an hour, except that its lag grows.
	owner.Listen().Await("the lag grew", func(e api.Event) bool { return e.Status != nil && *e.Status.LagMS > 2000 })
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(owner.Ask("GET //metrics", nil).Body))
	r.must(err)
	for _, name := range []string{"weir_replication_lag_seconds", "weir_replication_object_lag_seconds"} {
		if samples := families[name].GetMetric(); len(samples) != 1 || samples[0].GetGauge().GetValue() < 2 {
			t.Errorf("%s is %v", name, samples)
		}
	}
}

func TestRunWaitsForAContinuousFlow(t *testing.T) {
	const objects = `
objects:
  - t
  - {name: t, target: triggered, delta: {method: trigger}}
  - {name: t, target: by_cursor, delta: {method: cursor, column: id}}
  - {name: t, target: compared, delta: {method: compare}}
  - {name: t, target: copied, load_type: initial_only}`
	for _, interval := range []string{"60m", "0s"} {
		t.Run(interval, func(t *testing.T) {
			r := replicate(t, plain, objects+"\ndelta: {interval: "+interval+"}\n--\ntask_chains: {TC: {tasks: [RF]}}")
			r.Serve()
			first := r.Run("RF")
			for i, name := range []string{"RF", "RF", "TC", "RF", "RF+"} {
				r.db.Exec("delete from t where id = (select min(id) from t); insert into t select max(id) + generate_series(1, 1000), 'new' from t")
				run := r.Run(name)
				for _, target := range []string{"t", "triggered", "by_cursor", "compared", "copied"} {
					r.agree("select count(*), min(id) from t", "select count(*), min(id) from "+target)
				}
				if i < 2 && (run.ID != first.ID || run.Status != api.Active) {
					t.Errorf("run %d is %s, and run %d was to go on", run.ID, run.Status, first.ID)
				}
			}
			r.db.Exec("delete from t where id < 100")
			r.OK("run", "RF", "--detach")
			r.Eventually("it has caught up", func() bool { return r.Value("select min(id) from copied") == "100" })
		})
	}
}

func TestRunWaitsForAnAutomaticMerge(t *testing.T) {
	r := replicate(t, plain, "objects: [t]\ndelta: {interval: 60m}")
	r.keepFiles(storagetest.Disk(t).YAML(), ", auto_merge: true")
	r.Serve()
	for _, change := range []string{"select", "delete from t where id = 1", "insert into t values (1, 'back')"} {
		r.db.Exec(change)
		before := time.Now().Add(-time.Millisecond)
		r.Run("RF")
		r.equal("t")
		if asOf := r.Status("RF").FreshAsOf; !covers(asOf, before) {
			t.Errorf("it is complete as of %v, which is before the command at %v", asOf, before)
		}
	}
}

func TestRunSaysWhyAContinuousFlowCannotCatchUp(t *testing.T) {
	t.Parallel()
	r := replicaOf(t, pgtest.Private(t, nil), plain, "objects: [t]\ndelta: {interval: 60m}")
	r.Serve()
	r.Run("RF")

	r.OK("pause", "RF", "--object", "t")
	r.Weir("run", "RF").Expect(1, "t is paused", "weir resume RF --object t")
	r.OK("pause", "RF")
	r.Weir("run", "RF").Expect(1, "RF is paused", "weir resume RF")
	r.OK("resume", "RF")

	r.db.Exec("alter table t rename to gone")
	r.Weir("run", "RF").Expect(1, "no table or view public.t")
	r.db.Exec("alter table gone rename to t")
	r.Run("RF")

	r.must(r.db.Server.Stop(t.Context()))
	var run api.Run
	r.Weir("run", "RF", "--json").Expect(1).Decode(&run)
	if run.Status != api.Retrying || run.Error == nil || !strings.Contains(*run.Error, "can't reach PostgreSQL") {
		t.Errorf("in an outage the run is %+v", run)
	}
	r.must(r.db.Server.Resume(t.Context()))
	r.db.Exec("delete from t where id = 1")
	r.Run("RF")
	r.equal("t")
	if slices.ContainsFunc(r.Runs("RF"), func(run api.Run) bool { return run.Status == api.Failed }) {
		t.Errorf("the flow did not go on: %+v", r.Runs("RF"))
	}
}

func TestRunFailsIfItsFlowIsCancelledFirst(t *testing.T) {
	o := sendOut(t, plain, direct+"objects: [t]\ndelta: {interval: 60m}")
	o.Serve()
	o.Run("OUT")
	lock := o.out.Connect()
	_, err := lock.Exec(t.Context(), "begin; lock table t")
	o.must(err)
	o.db.Exec("delete from t where id = 1")
	waiting := o.Start("run", "OUT")
	o.Eventually("the flow waits for the lock", func() bool {
		return o.out.Value("select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'") != "0"
	})
	cancel := o.Start("cancel", "OUT")
	waiting.Wait().Expect(1, "OUT was cancelled before it had caught up")
	_, err = lock.Exec(t.Context(), "rollback")
	o.must(err)
	cancel.Wait().Expect(0)
}
