package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
)

func TestStatusNamesTheReplicationThatHasFailedBelowAReport(t *testing.T) {
	p, erp := enginetest.OnERP(t, diamond+"views: {V: {sql: from DIFF}}")
	assert.Nil(t, p.StatusOf("TF_DIFF").FreshAsOf)
	before := time.Now().Truncate(time.Millisecond)
	p.MustRun("+DIFF")
	loaded := p.StatusOf("orders").FreshAsOf
	assert.WithinRange(t, *loaded, before, time.Now())
	for _, name := range []string{"TF_DIFF", "DIFF", "V"} {
		assert.Equal(t, loaded, p.StatusOf(name).FreshAsOf, name)
	}
	p.MustRun("RF")
	checked := p.StatusOf("orders").FreshAsOf
	assert.True(t, checked.After(*loaded))
	assert.Equal(t, checked, p.StatusOf("DIFF").FreshAsOf, "nothing has changed, so it needs no run")

	erp.Exec("delete from orders where po = 1")
	p.MustRun("RF")
	p.MustRun("TF_A")
	p.MustRun("TF_DIFF")
	p.Reopen()
	assert.False(t, p.StatusOf("DIFF").FreshAsOf.After(*checked), "B lacks the delete")
	assert.Equal(t, p.StatusOf("orders").FreshAsOf, p.StatusOf("A").FreshAsOf)

	erp.Exec("drop table orders")
	p.MustFail("RF")
	assert.Equal(t, "main.RF has failed for orders", p.StatusOf("V").HeldUp)
	assert.Empty(t, p.StatusOf("vendors").HeldUp)
	lineage := must(p.Lineage(t.Context(), api.LineageRequest{Name: "DIFF"}))(t)
	assert.Equal(t, "main.RF", lineage.HeldUpBy)
}

func TestATableThatLostItsFlowHoldsUpWhatReadsIt(t *testing.T) {
	p, _ := enginetest.OnERP(t, diamond)
	p.MustRun("+DIFF")
	p.Replace("[orders, vendors]", "[vendors]")
	changed := time.Now()
	p.MustRun("RF")
	status := p.StatusOf("DIFF")
	assert.Equal(t, "main.orders is no longer written by any flow", status.HeldUp)
	assert.True(t, status.FreshAsOf.Before(changed))
}

func TestATableThatItsFlowHasLeftForAnotherGetsNoFresher(t *testing.T) {
	p, _ := enginetest.OnERP(t, diamond)
	p.MustRun("+DIFF")
	p.Replace("target: B,", "target: C,")
	changed := time.Now()
	p.MustRun("+C")
	p.MustRun("TF_DIFF")
	status := p.StatusOf("DIFF")
	assert.Equal(t, "main.B is no longer written by any flow", status.HeldUp)
	assert.True(t, status.FreshAsOf == nil || status.FreshAsOf.Before(changed))
}

func TestATableWhoseRowsWereDeletedGetsNoFresher(t *testing.T) {
	p, _ := enginetest.OnERP(t, diamond+"task_chains: {TC: {tasks: [{id: clear, delete_rows: {table: A}}]}}")
	p.MustRun("+DIFF")
	deleted := time.Now()
	p.MustRun("TC")
	p.MustRun("RF")
	assert.True(t, p.StatusOf("A").FreshAsOf.Before(deleted))
}

func TestATableOfTwoWritersIsAsOldAsTheOneThatLacksAChange(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
replication_flows:
  RF_ORDERS: {source: {connection: ERP}, objects: [orders]}
  RF_VENDORS: {source: {connection: ERP}, objects: [vendors]}
tables:
  totals: {open: true, columns: [{name: n, type: double}]}
procedures:
  SP_ORDERS: {sql: "insert into totals select sum(amount) from orders"}
  SP_VENDORS: {sql: "insert into totals select count(*) from vendors"}`)
	p.MustRun("RF_ORDERS")
	p.MustRun("SP_ORDERS")
	changed := time.Now()
	erp.Exec(raise)
	for _, flow := range []string{"RF_ORDERS", "RF_VENDORS", "SP_VENDORS"} {
		p.MustRun(flow)
	}
	assert.True(t, p.StatusOf("totals").FreshAsOf.Before(changed))
}

func TestARetryOnRowsThatWereReadEarlierClaimsNoTime(t *testing.T) {
	p, _ := enginetest.OnERP(t, `
tables:
  gate: {open: true, columns: [{name: n, type: text}]}
data_flows:
  DF:
    target: NAMES
    write: replace
    steps: {read: {connection: ERP, object: vendors}, out: {sql: "select count(*) as names, (select max(n::int) from gate) as n from read"}}`)
	p.MustDeploy()
	p.Exec("insert into gate values ('x')")
	p.MustFail("DF")
	p.Exec("update gate set n = '1'")
	p.MustRetry("DF")
	assert.Nil(t, p.StatusOf("NAMES").FreshAsOf)
}

func TestATableThatReadsTheClockIsAsOldAsItsLastRun(t *testing.T) {
	p := newProject(t, "transformation_flows: {TF: {target: T, sql: \"select d from (values (date '2020-01-01')) as days(d) where d < now()\"}}")
	p.MustRun("TF")
	ended := time.Now()
	time.Sleep(5 * time.Millisecond)
	assert.True(t, p.StatusOf("T").FreshAsOf.Before(ended))
}
