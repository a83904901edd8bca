package e2e

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
)

// ledgerReports reach the ledger on two paths of different lengths, and compare them. They end in the keys of TF_AUDIT.
const ledgerReports = `
--
transformation_flows:
  TF_BRANCHES: {target: BRANCHES, sql: "select id % 10 as branch, sum(balance) as total from accounts group by 1"}
  TF_HELD: {target: HELD, sql: "select sum(total) as total from BRANCHES"}
  TF_BOOKED: {target: BOOKED, sql: "select coalesce(sum(amount), 0) as total from bookings"}
  TF_AUDIT:
    target: AUDIT
    sql: select h.total as held, b.total as booked from HELD h, BOOKED b
`

// auditThroughKills kills the server of the ledger's reports again and again, while a reader asks a query that must stay true.
func auditThroughKills(t *testing.T, r replica, agree string) {
	ledger := ledgerOrdeal(t, r.Project, openDB(t, "pgx", r.db.URL))
	r.OK("deploy")
	look, random := r.lookLocally(agree), rand.New(rand.NewPCG(*faultSeed, 0))
	// watch reads until AUDIT has changed, and for a while longer.
	watch := func() {
		const audited = "select booked from AUDIT"
		before := r.Weir("sql", audited).Stdout
		r.Eventually("AUDIT has changed", func() bool { return r.Weir("sql", audited).Stdout != before })
		for end := time.Now().Add(time.Duration(random.IntN(1200)) * time.Millisecond); ; {
			agreed, answered := look(t.Context())
			require.True(t, answered && agreed, "answered: %t, but the reports disagree", answered)
			if time.Now().After(end) {
				return
			}
		}
	}
	repeat(t, func(ctx context.Context) {
		agreed, answered := look(ctx)
		assert.True(t, agreed || !answered, "a reader saw two reports disagree")
	})
	for range max(*faults/5, 1) {
		server := r.Serve()
		watch()
		server.Kill()
		assert.Equal(t, "true", r.Value(agree), "after a kill")
	}
	r.Serve()
	ledger.settle()
	booked := r.db.Value("select sum(amount) from bookings")
	r.Eventually("AUDIT has every booking", func() bool { return r.Value("select held || ' ' || booked from AUDIT") == booked+" "+booked })
}

func TestLiveReportsAgreeThroughKills(t *testing.T) {
	r := replicate(t, "select", "objects: "+ledgerObjects+ledgerReports+"    freshness: 0s")
	auditThroughKills(t, r, `select count(distinct total) = 1 from (
		select sum(total) as total from BRANCHES union all from HELD union all from BOOKED union all select unnest([held, booked]) from AUDIT)`)
	assert.Len(t, r.Runs("TF_AUDIT"), max(*faults/5, 1)+1, "one run for each server")
}

// Each task commits by itself, so only the figures within one result have to agree.
func TestAScheduledChainReadsOneMomentThroughKills(t *testing.T) {
	r := replicate(t, "select", "objects: "+ledgerObjects+"\ndelta: {interval: 0s}"+ledgerReports+`
task_chains:
  TC:
    schedule: {every: 1s}
    tasks: [TF_BRANCHES, {run: TF_HELD, after: TF_BRANCHES}, {run: TF_BOOKED, after: TF_HELD}, {run: TF_AUDIT, after: TF_BOOKED}]`)
	auditThroughKills(t, r, "select held = booked from AUDIT")
}

func TestAChangeStartsItsRunAfterAKill(t *testing.T) {
	r := replicate(t, plain, objectT+`
freshness: 0s
--
tables:
  seen: {open: true, columns: [{name: n, type: bigint}]}
procedures:
  SP: {sql: "insert into seen select count(*) from t", schedule: {on_change: [t]}}
task_chains:
  TC: {tasks: [{delete_rows: {table: seen, filter: n = 3}}], schedule: {after: [SP]}}`)
	r.OK("deploy")
	server := r.Serve()
	r.AwaitStatus("TC", api.Completed)
	// A run waits for a second without changes, so the kill comes first unless the machine is very slow. Either way the change must have its run.
	r.db.Exec("delete from t where id = 1")
	r.awaitEqual("t")
	server.Kill()
	r.Serve()
	r.Eventually("both have run again", func() bool { return r.Value("select count(*) from seen where n = 2") != "0" && len(r.Runs("TC")) > 1 })
	r.Weir("logs", "SP").Expect(0, "started because main.t has changed")
}

const countOfT = `
--
transformation_flows:
  TF_IDS: {target: IDS, sql: select id from t}
  TF_COUNT: {target: COUNTED, sql: select count(*) as n from IDS, freshness: 1s}`

// awaitCounted changes t, waits until COUNTED is said to have that change, and expects that it does.
func (r replica) awaitCounted(change, table string) (changed time.Time) {
	r.t.Helper()
	r.db.Exec(change)
	changed = time.Now()
	r.Eventually(table+" is fresh", func() bool { return covers(r.Status(table).FreshAsOf, changed) })
	r.expect("from "+table, r.db.Value("select count(*) from t"))
	return changed
}

func TestFreshAsOfIsTheSameInStatusMetricsAndCatalog(t *testing.T) {
	r := replicate(t, plain, objectT+countOfT)
	r.OK("deploy")
	tm := serveTeam(r.Project, sqlListen...)
	changed := r.awaitCounted("delete from t where id = 1", "COUNTED")

	r.OK("pause", "RF")
	r.db.Exec("delete from t where id = 2")
	var status api.ObjectStatus
	r.Eventually("COUNTED is late", func() bool { status = r.Status("COUNTED"); return status.Late })
	assert.WithinRange(t, *status.FreshAsOf, changed, time.Now())
	r.expect("from COUNTED", "2")
	r.Weir("status", "COUNTED").Expect(0, "main.TF_COUNT", "(late)", "main.RF is paused")

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(tm.Owner.Ask("GET //metrics", nil).Body))
	require.NoError(t, err)
	asOf := families["weir_table_fresh_as_of_timestamp_seconds"].GetMetric()
	require.Len(t, asOf, 3)
	for _, table := range asOf {
		assert.InDelta(t, float64(status.FreshAsOf.UnixMilli())/1000, table.GetGauge().GetValue(), 0.002, "%v", table.GetLabel())
	}
	assert.EqualValues(t, 1, families["weir_table_late"].GetMetric()[0].GetGauge().GetValue())

	var listed time.Time
	const catalog = "select fresh_as_of from information_schema.tables where table_name = 'COUNTED'"
	require.NoError(t, tm.connect(tm.Owner, "main").QueryRow(t.Context(), catalog).Scan(&listed))
	assert.WithinDuration(t, *status.FreshAsOf, listed, time.Millisecond)
}

func TestAReportThatWasNeverBuiltIsLateInTheMetrics(t *testing.T) {
	r := replicate(t, plain, objectT+strings.Replace(countOfT, "select id from t", "select id from t where error('no')", 1))
	r.OK("deploy")
	tm := serveTeam(r.Project)
	r.Eventually("COUNTED is late", func() bool {
		return strings.Contains(tm.Owner.Ask("GET //metrics", nil).Body, `weir_table_late{space="main",name="COUNTED"} 1`)
	})
}

func TestALongFreshnessInAFileSpaceDoesNotPutOffTheFirstRows(t *testing.T) {
	r := replicate(t, plain, objectT+strings.Replace(countOfT, "1s", "10m", 1))
	r.Write("flows/lake.yaml", "connections: {FILES: {type: files, url: lake}}\nspaces: {main: {storage: files, connection: FILES}}")
	r.OK("deploy")
	r.Serve()
	r.Eventually("COUNTED is complete", func() bool { return r.Status("COUNTED").FreshAsOf != nil })
	r.expect("from COUNTED", "3")
}

func TestFreshnessReachesIntoAndOutOfAFileSpace(t *testing.T) {
	r := replicate(t, plain, objectT+countOfT)
	r.Write("flows/lake.yaml", `
connections: {FILES: {type: files, url: lake}}
spaces: {main: {storage: files, connection: FILES, share: {RPT: [IDS]}}}
---
space: RPT
views: {COUNTED: {sql: select count(*) as n from main.IDS, persist: true, freshness: 1s}}`)
	r.OK("deploy")
	for _, id := range []string{"4", "5"} {
		server := r.Serve()
		r.awaitCounted("insert into t values ("+id+", 'new')", "main.COUNTED")
		r.awaitCounted("delete from t where id = "+id+" - 3", "RPT.COUNTED")
		server.Kill()
	}
}
