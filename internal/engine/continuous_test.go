package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/mailtest"
	"weir/internal/testkit/memtest"
	"weir/internal/testkit/servertest"
)

const followOrders = `
replication_flows:
  RF:
    source: {connection: ERP}
    delta: {interval: 0s}
    objects: [orders]
`

// assertFollows inserts an order, and waits until it has arrived.
func assertFollows(p *enginetest.Project, erp *memtest.DB) {
	erp.Exec("insert into orders select max(po) + 1, 10, 1, null from orders")
	p.AwaitRows("select count(*) from orders", erp.Rows("select count(*) from orders")[0])
}

// startFlow runs a continuous flow under a server, until it has caught up.
func startFlow(t *testing.T, p *enginetest.Project, name string) api.Run {
	t.Helper()
	run := must(p.Run(t.Context(), api.RunRequest{Name: name}, ignore))(t)
	require.Equal(t, api.Active, run.Status)
	return run
}

func TestAServerKeepsAContinuousFlowUnlessItIsHeld(t *testing.T) {
	p, erp := enginetest.OnERP(t, followOrders)
	ctx, flow := t.Context(), api.FlowRequest{Name: "RF"}
	p.StartServer()
	assert.EqualValues(t, 3, startFlow(t, p, "RF").Rows.Inserted)
	p.StartServer()
	assertFollows(p, erp)

	start := func() { startFlow(t, p, "RF") }
	for _, c := range []struct {
		status        api.Status
		hold, release func()
	}{
		{api.Paused, func() { must(p.Pause(ctx, flow))(t) }, func() { must(p.Resume(ctx, flow))(t) }},
		{api.Cancelled, func() { must(p.Cancel(ctx, api.CancelRequest{Name: "RF"}))(t) }, start},
		{api.Stopped, func() { must(p.Stop(ctx, api.StopRequest{Name: "RF"}))(t) }, start},
	} {
		p.AwaitStatus("RF", api.Active)
		c.hold()
		runs := len(runsOf(t, p, api.RunsRequest{}))
		p.StartServer()
		p.MustDeploy()
		assert.Equal(t, c.status, p.StatusOf("RF").Status)
		assert.Len(t, runsOf(t, p, api.RunsRequest{}), runs)
		assert.Equal(t, c.status == api.Stopped, erp.Captures() == 0)
		c.release()
		assertFollows(p, erp)
	}
}

func TestAContinuousFlowIsSteeredWithinOneRun(t *testing.T) {
	p, erp := enginetest.OnERP(t, followOrders)
	ctx, orders := t.Context(), api.FlowRequest{Name: "RF", Object: "orders"}
	p.Replace("[orders]", "[orders, vendors]")
	p.StartServer()
	first := startFlow(t, p, "RF")

	must(p.Pause(ctx, orders))(t)
	erp.Exec("delete from orders where po = 1; delete from vendors where id = 10")
	p.AwaitRows("select count(*) from vendors", "1")
	assert.Equal(t, "3", p.Rows("select count(*) from orders"))
	must(p.Resume(ctx, orders))(t)
	p.AwaitRows("select count(*) from orders", "2")

	erp.ExecUnlogged("delete from orders where po = 2")
	must(p.Reload(ctx, api.ReloadRequest{FlowRequest: orders}, ignore))(t)
	p.AwaitRows("select count(*) from orders", "1")
	must(p.Set(ctx, api.SetRequest{Name: "RF", Values: map[string]string{"delta.interval": "10ms"}}))(t)
	assertFollows(p, erp)
	assert.Equal(t, first.ID, p.StatusOf("RF").LastRun.ID)

	p.Eventually("the throughput is measured", func() bool { return len(must(p.Pulse(ctx, api.PulseRequest{Name: "RF"}))(t)) > 0 })
}

func TestAContinuousFlowOutlastsItsSource(t *testing.T) {
	p, erp := enginetest.OnERP(t, followOrders)
	p.StartServer()
	startFlow(t, p, "RF")
	down := func() error { return fault.Transientf("the source is down") }
	erp.At(memtest.Describe, down)
	erp.At(memtest.Commit, down)
	erp.Exec("delete from orders where po = 1")
	p.AwaitStatus("RF", api.Retrying)
	assert.Contains(t, p.StatusOf("RF").Error, "the source is down")
	erp.At(memtest.Describe, nil)
	erp.At(memtest.Commit, nil)
	assertFollows(p, erp)
}

func TestAContinuousFlowReportsAFailedObjectAndGoesOn(t *testing.T) {
	mail := mailtest.Start(t)
	p, erp := enginetest.OnERP(t, `
  MAIL: {type: smtp, url: "`+mail.URL()+`", from: weir@example.com}`+followOrders+`    alerts: {connection: MAIL, to: team@example.com}`)
	p.Replace("[orders]", "[orders, absent]")
	p.StartServer()
	for range 2 {
		assert.Contains(t, fmt.Sprint(startFlow(t, p, "RF").Objects), "no table or view main.absent")
	}
	awaitMail(p, mail, "weir: RF failed for absent")
	assertFollows(p, erp)
}

func TestAContinuousFlowGoesOnThroughDeploysAndChains(t *testing.T) {
	servertest.Slow(t)
	p, erp := enginetest.OnERP(t, followOrders)
	p.StartServer()
	first := startFlow(t, p, "RF")
	p.Replace("[orders]", "[orders, vendors]")
	p.MustDeploy()
	p.AwaitRows("select count(*) from information_schema.tables where table_name = 'vendors'", "1")
	assert.Equal(t, first.ID, p.StatusOf("RF").LastRun.ID, "an object joins the run")

	// A task takes what is pending, however long the interval is.
	p.Replace("interval: 0s", "interval: 1h")
	p.Write("flows/more.yaml", "transformation_flows: {TF: {target: N, sql: select count(*) as n from orders}}")
	p.MustDeploy()
	erp.Exec("delete from orders where po = 1")
	p.MustRun("+TF")
	assert.Equal(t, "2", p.Rows("from N"))
	p.AwaitStatus("RF", api.Active)

	p.Replace("interval: 1h", "interval: 0s")
	p.Replace("  RF:", "  RF_NEW:\n    renamed_from: RF")
	p.MustDeploy()
	assertFollows(p, erp)
	p.AwaitStatus("RF_NEW", api.Active)
	assert.LessOrEqual(t, p.StatusOf("RF_NEW").LastRun.Rows.Read, int64(1), "a renamed flow does not load again")
	assert.Equal(t, 1, erp.Captures())

	p.Replace("    delta: {interval: 0s}\n", "")
	p.MustDeploy()
	assert.True(t, p.StatusOf("RF_NEW").LastRun.Ended(), "a flow without an interval ends")
}

func TestARemovedFlowReleasesItsCaptureEvenAfterAnOutage(t *testing.T) {
	p, erp := enginetest.OnERP(t, replicateOrders)
	p.MustRun("RF")
	p.Write("weir.yaml", "name: nothing left")
	p.Reopen()
	erp.At(memtest.Open, func() error { return fault.Transientf("the source is down") })
	unreleased := p.MustDeploy().Unreleased
	require.Len(t, unreleased, 1)
	assert.Contains(t, unreleased[0].Warning(), "main.RF was removed from the files, but its capture is still in the source")
	assert.Len(t, must(p.Plan(t.Context(), api.PlanRequest{}))(t).Unreleased, 1)

	erp.At(memtest.Open, nil)
	assert.Empty(t, p.MustDeploy().Unreleased)
	assert.Zero(t, erp.Captures())
	assert.Equal(t, "3", p.Rows("select count(*) from orders"), "the table stays")
}

func TestStoppingARemovedFlowGivesUpOnItsCapture(t *testing.T) {
	p, erp := enginetest.OnERP(t, replicateOrders)
	p.MustRun("RF")
	p.Replace(replicateOrders, "")
	p.Reopen()
	erp.At(memtest.Open, func() error { return fault.Transientf("the source is gone") })
	require.Len(t, p.MustDeploy().Unreleased, 1)
	assert.ErrorContains(t, errorOf(p.Stop(t.Context(), api.StopRequest{Name: "RF"})), "weir will not try again")
	assert.Empty(t, p.MustDeploy().Unreleased)
}
