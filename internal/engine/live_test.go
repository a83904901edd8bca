package engine_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/memtest"
	"weir/internal/testkit/servertest"
)

// diamond reaches orders on three paths. Its DIFF is 0 if they read one moment.
const diamond = `
replication_flows:
  RF: {source: {connection: ERP}, objects: [orders, vendors]}
transformation_flows:
  TF_A: {target: A, sql: "select vendor, sum(amount) as total from orders group by 1"}
  TF_B: {target: B, sql: "select sum(amount) as total from orders"}
  TF_DIFF:
    target: DIFF
    sql: select (select sum(total) from A) + (select total from B) - 2 * (select sum(amount) from orders) as off, (select total from B) as total
`

func withFreshness(yaml, freshness string) string { return yaml + "    freshness: " + freshness + "\n" }

// serveLive deploys a project without a server, starts one, and waits until a flow is active.
func serveLive(p *enginetest.Project, flow string) {
	p.MustDeploy()
	p.StartServer()
	p.AwaitStatus(flow, api.Active)
}

// keepWriting raises an amount again and again, until the function that it returns is called.
func keepWriting(t *testing.T, erp *memtest.DB) (stop func()) {
	done := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
				erp.Exec("update orders set amount = amount + 1 where po = 1")
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); writing.Wait() })
	t.Cleanup(stop)
	return stop
}

func awaitTotal(p *enginetest.Project, erp *memtest.DB, table string) {
	p.AwaitRows("select sum(total) from "+table, erp.Rows("select sum(amount) from orders")[0])
}

func TestFreshnessOnTheLastTableRunsAllUpstreamAtOneMoment(t *testing.T) {
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "0s"))
	serveLive(p, "TF_DIFF")
	stop := keepWriting(t, erp)
	p.Eventually("there have been many refreshes", func() bool {
		require.Equal(t, "0.000,0.000", p.Rows("select off, (select sum(total) from A) - (select total from B) from DIFF"))
		return p.StatusOf("TF_DIFF").LastRun.Refreshes > 10
	})
	stop()
	changed := time.Now()
	awaitTotal(p, erp, "DIFF")
	p.Eventually("DIFF is fresh", func() bool { return p.StatusOf("DIFF").FreshAsOf.After(changed) })

	assert.Len(t, runsOf(t, p, api.RunsRequest{}), 4, "each flow has one run")
	assert.Less(t, strings.Count(p.Log("TF_DIFF"), "\n"), 4, p.Log("TF_DIFF"))
	refreshes, idleSince := p.StatusOf("TF_A").LastRun.Refreshes, time.Now()
	p.Eventually("DIFF gets fresher at rest", func() bool { return p.StatusOf("DIFF").FreshAsOf.After(idleSince) })
	assert.Equal(t, refreshes, p.StatusOf("TF_A").LastRun.Refreshes)
}

func TestALongFreshnessRunsNothingEarly(t *testing.T) {
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "1h"))
	serveLive(p, "TF_DIFF")
	erp.Exec("update orders set amount = 1")
	time.Sleep(1500 * time.Millisecond)
	assert.Equal(t, "107.625,107.625", p.Rows("select total, (select sum(amount) from orders) from DIFF"))

	assert.EqualValues(t, 3, p.MustRun("RF").Rows.Updated)
	assert.Equal(t, "107.625", p.Rows("select total from DIFF"))
	run := p.MustRun("TF_A")
	assert.Equal(t, api.Incremental, run.Strategy)
	assert.Equal(t, "0.000,3.000", p.Rows("from DIFF"), "a run of one brings along those that must agree with it")
	p.AwaitStatus("TF_A", api.Active)
}

const branches = diamond + `    freshness: 0s
  TF_CHECKED: {target: CHECKED, sql: from A, checks: [total < 1000], freshness: 0s}
`

func TestAFailingBranchHoldsUpOnlyWhatDependsOnIt(t *testing.T) {
	p, erp := enginetest.OnERP(t, branches+"views: {ABOVE: {sql: from CHECKED, persist: true, freshness: 0s}}")
	serveLive(p, "ABOVE")
	erp.Exec("update orders set amount = 5000 where po = 1")
	p.AwaitStatus("TF_CHECKED", api.Retrying)
	erp.Exec("update orders set amount = 6000 where po = 1")
	awaitTotal(p, erp, "DIFF")
	assert.Contains(t, enginetest.ErrorOf(*p.StatusOf("TF_CHECKED").LastRun), "total < 1000")
	assert.Equal(t, "main.TF_CHECKED", p.StatusOf("ABOVE").HeldUpBy)
	assert.Empty(t, p.StatusOf("DIFF").HeldUpBy)
	assert.Contains(t, p.MustFail("TF_CHECKED"), "total < 1000")
	assert.Contains(t, p.MustFail("ABOVE"), "total < 1000")
	p.AwaitStatus("TF_CHECKED", api.Retrying)

	erp.Exec("update orders set amount = 5 where po = 1")
	awaitTotal(p, erp, "ABOVE")
	p.AwaitStatus("TF_CHECKED", api.Active)
	assert.Empty(t, p.StatusOf("ABOVE").HeldUpBy)
}

func TestASlowBranchHoldsUpOnlyWhatDependsOnIt(t *testing.T) {
	servertest.Slow(t)
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "0s")+`
  TF_SLOW: {target: SLOW, freshness: 0s, sql: "select (select count(*) from range((select if(sum(total) > 200, 1e12, 1) from A)::bigint) where range % 7 = 9) as n"}`)
	serveLive(p, "TF_SLOW")
	for _, amount := range []int{300, 400, 500} {
		erp.Exec("update orders set amount = " + strconv.Itoa(amount) + " where po = 1")
		awaitTotal(p, erp, "DIFF")
	}
	p.Eventually("SLOW is late", func() bool { return strings.Contains(p.StatusOf("SLOW").HeldUp, "TF_SLOW has been refreshing") })
	assert.True(t, p.StatusOf("SLOW").Late)
	assert.Contains(t, p.Log("TF_SLOW"), "the refresh is slow")

	p.Replace("as off,", "+ 1 as off,")
	p.MustDeploy()
	p.AwaitRows("select off from DIFF", "1.000")
}

func TestALateTableAlertsAndSaysWhy(t *testing.T) {
	servertest.Slow(t)
	mail := mailtest.Start(t)
	p, _ := enginetest.OnERP(t, "\n  MAIL: {type: smtp, url: \""+mail.URL()+"\", from: weir@example.com}"+withFreshness(diamond, "1s")+"    alerts: {connection: MAIL, to: [ops@example.com]}\n")
	serveLive(p, "TF_DIFF")
	must(p.Pause(t.Context(), api.FlowRequest{Name: "RF"}))(t)
	p.Eventually("the alert is sent", func() bool { return len(mail.Mails()) > 0 })
	assert.Contains(t, mail.Mails()[0].Body, "more than its freshness of 1s ago: main.RF is paused")
	status := p.StatusOf("DIFF")
	assert.True(t, status.Late)
	assert.Equal(t, "main.RF", status.HeldUpBy)
	must(p.Resume(t.Context(), api.FlowRequest{Name: "RF"}))(t)
	p.Eventually("it has recovered", func() bool { return len(mail.Mails()) > 1 })
}

func TestAnOutboundFlowFollowsAReport(t *testing.T) {
	p, erp := enginetest.OnERP(t, "\n  OUT: {type: postgres, url: \"postgres://localhost/out\"}"+
		strings.Replace(diamond, "replication_flows:", "replication_flows:\n  RF_OUT: {target: {connection: OUT}, objects: [A], freshness: 0s}", 1))
	out := p.Database("out", "select 1")
	serveLive(p, "RF_OUT")
	erp.Exec("update orders set amount = 2")
	changed := time.Now()
	p.Eventually("the change is known to be in the target", func() bool {
		asOf := p.StatusOf("RF_OUT").FreshAsOf
		return asOf != nil && asOf.After(changed)
	})
	assert.Equal(t, []string{"6.000"}, out.Rows("select sum(total) from A"))
	assert.Equal(t, api.NeverRun, p.StatusOf("TF_B").Status)
	assert.Equal(t, "main.TF_A", p.StatusOf("A").Writer.String(), "the name is that of the local table")

	must(p.Cancel(t.Context(), api.CancelRequest{Name: "TF_A"}))(t)
	erp.Exec(raise)
	p.AwaitRows("select sum(amount) from orders", "7.000")
	status := p.StatusOf("RF_OUT")
	assert.False(t, status.Objects[0].FreshAsOf.After(*status.FreshAsOf))
}

func TestFreshnessReloadsWhatHasNoChangesAndFollowsOpenTables(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
replication_flows:
  RF: {source: {connection: ERP}, load_type: initial_only, objects: [orders, {name: vendors, write: append}]}
tables:
  rates: {open: true, columns: [{name: rate, type: int}]}
data_flows:
  DF: {target: NAMES, write: replace, steps: {read: {connection: ERP, object: vendors}}}
views:
  V: {persist: true, freshness: 1s, sql: "select sum(amount) * (select max(rate) from rates) as total, (select count(*) from NAMES) as names from orders"}`)
	serveLive(p, "V")
	p.Exec("insert into rates values (2)")
	p.AwaitRows("from V", "215.250,2")
	erp.Exec("update orders set amount = 1; insert into vendors values (30, 'Gamma')")
	p.AwaitRows("from V", "6.000,3")
	assert.Equal(t, 1, strings.Count(p.Log("RF"), "into orders"), p.Log("RF"))
	serveLive(p, "V")
	erp.Exec("update orders set amount = 2")
	p.AwaitRows("from V", "12.000,3")
	assert.Equal(t, "2", p.Rows("select count(*) from vendors"), "what appends is loaded only once")
}

func TestADeployStartsChangesAndEndsAFreshness(t *testing.T) {
	p, erp := enginetest.OnERP(t, diamond+"    # here\n")
	p.MustDeploy()
	p.StartServer()
	p.Replace("# here", "freshness: 0s")
	p.MustDeploy()
	p.AwaitStatus("TF_DIFF", api.Active)
	p.Replace("as off,", "+ 1 as off,")
	p.MustDeploy()
	p.AwaitRows("select off from DIFF", "1.000")

	must(p.Cancel(t.Context(), api.CancelRequest{Name: "TF_B"}))(t)
	assert.Equal(t, "main.TF_B was cancelled", p.StatusOf("DIFF").HeldUp)
	assert.Contains(t, p.MustFail("TF_DIFF"), "`weir run main.TF_B` starts it again")
	p.MustRun("TF_B")
	erp.Exec("update orders set amount = 2")
	awaitTotal(p, erp, "DIFF")

	p.Replace("freshness: 0s", "")
	p.MustDeploy()
	for _, flow := range []string{"RF", "TF_A", "TF_DIFF"} {
		p.AwaitStatus(flow, api.Completed)
	}
}

func TestAnOutageOfTheSourceIsNamedAndOutlasted(t *testing.T) {
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "0s"))
	serveLive(p, "TF_DIFF")
	erp.At(memtest.Describe, func() error { return fault.Transientf("the source is down") })
	p.StartServer()
	p.Eventually("RF is named", func() bool { return p.StatusOf("DIFF").HeldUp == "main.RF has failed, and is tried again" })
	erp.Exec("update orders set amount = 2")
	erp.At(memtest.Describe, nil)
	awaitTotal(p, erp, "DIFF")
}

func TestTwoWritersOfATableDoNotKeepEachOtherRunning(t *testing.T) {
	p, _ := enginetest.OnERP(t, replicateOrders+`
tables:
  totals: {open: true, key: [id], columns: [{name: id, type: int}, {name: n, type: double}]}
data_flows:
  DF_SUM: {target: totals, write: upsert, steps: {out: {sql: "select 1 as id, sum(amount)::double as n from orders"}}}
  DF_COUNT: {target: totals, write: upsert, steps: {out: {sql: "select 2 as id, count(*)::double as n from orders"}}}
views:
  V: {persist: true, freshness: 0s, sql: "select sum(n) as n from totals"}`)
	serveLive(p, "V")
	p.AwaitRows("from V", "110.625")
	for range 3 {
		now := time.Now()
		p.Eventually("V gets fresher at rest", func() bool { return p.StatusOf("V").FreshAsOf.After(now) })
	}
	assert.EqualValues(t, 1, p.StatusOf("DF_SUM").LastRun.Refreshes)
	assert.EqualValues(t, 1, p.StatusOf("DF_COUNT").LastRun.Refreshes)
}

func TestARunWaitsForTheFirstLoadUpstream(t *testing.T) {
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "0s"))
	p.MustDeploy()
	erp.At(memtest.Describe, func() error { time.Sleep(500 * time.Millisecond); return nil })
	p.StartServer()
	p.MustRun("TF_DIFF")
	assert.Equal(t, "0.000,107.625", p.Rows("from DIFF"))
}

func TestARunFailsIfTheFirstLoadUpstreamDoes(t *testing.T) {
	p, erp := enginetest.OnERP(t, withFreshness(diamond, "0s"))
	p.MustDeploy()
	erp.Exec("drop table orders")
	p.StartServer()
	assert.Contains(t, p.MustFail("TF_DIFF"), "main.orders has never been loaded")
	p.Eventually("DIFF is late", func() bool { return p.StatusOf("DIFF").Late })
}
