package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/servertest"
)

func TestStepsAreAsIncrementalAsTheirSQL(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
replication_flows:
  RF: {source: {connection: ERP}, objects: [orders, vendors]}
transformation_flows:
  TF_TOTALS:
    target: TOTALS
    steps:
      orders: {table: orders}
      vendors: {table: vendors}
      joined: {join: [orders, vendors], type: left, condition: orders.vendor = vendors.id}
      priced: {input: joined, filter: amount is not null}
      totals: {input: priced, group_by: [vendors.name as supplier], aggregate: {total: sum(orders.amount)}}
  TF_LATEST:
    target: LATEST
    steps:
      small: {table: orders, filter: amount < 50, select: [po, vendor]}
      large: {sql: "select vendor, po from orders where amount >= 50; -- the rest"}
      every: {union: [small, large]}
      latest: {input: every, deduplicate: [vendor], order_by: po desc}
      numbers: {sql: "select vendor, po from latest"}
`)
	erp.Exec("insert into orders values (4, 10, 1, 'later')")
	assert.Empty(t, p.Problems())
	p.MustRun("RF+")
	assert.Equal(t, "Alpha,101.125 Beta,7.500", p.Rows("from TOTALS order by 1"))
	erp.Exec("update vendors set name = 'Gamma' where id = 20; delete from orders where po = 4")
	p.MustRun("RF")
	for _, flow := range []string{"TF_TOTALS", "TF_LATEST"} {
		run := p.MustRun(flow)
		assert.Equal(t, api.Incremental, run.Strategy, run.Reason)
	}
	assert.Equal(t, "Alpha,100.125 Gamma,7.500", p.Rows("from TOTALS order by 1"))
	assert.Equal(t, "10,1 20,2", p.Rows("from LATEST order by 1"))
}

func TestAViewGivesTheSameRowsUnderEachAccess(t *testing.T) {
	servertest.Slow(t)
	p, erp := enginetest.OnERP(t, `
settings: {mask_key: secret}
remote_tables:
  PO:
    connection: ERP
    object: orders
    access: remote
    filter: vendor < 30
    columns: [po, {name: net, source_column: amount, type: "decimal(18,3)"}, {name: note, mask: hash}]
views:
  V: {sql: "select po, net, left(note, 8) as note from PO"}
transformation_flows:
  TF: {target: COPY, sql: "select po, net from V"}
task_chains:
  TC: {tasks: [PO, {run: TF, after: PO}]}
`)
	assert.Empty(t, p.Problems())
	want, access := p.Rows("from V order by po"), "remote"
	assert.Regexp(t, `^1,100.125,\w{8} 2,7.500,\w{8}$`, want)
	for _, next := range []string{"snapshot", "real_time", "remote", "real_time", "snapshot", "remote"} {
		p.Replace("access: "+access, "access: "+next)
		access = next
		p.MustDeploy()
		assert.Equal(t, want, p.Rows("from V order by po"), access)
		p.MustRun("TC")
		assert.Equal(t, want, p.Rows("from V order by po"), access)
		assert.Equal(t, "1 2", p.Rows("select po from COPY_Delta where Change_Type = 'I' order by po"), access)
		assert.Equal(t, access == "real_time", erp.Captures() == 1, access)
	}
	assert.NotContains(t, p.Rows("explain from V"), "sha256", "the plan must not show how a column is masked")
}

func TestEachAccessIsAsFreshAsItSays(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
remote_tables:
  LIVE: {connection: ERP, object: vendors}
  SNAP: {connection: ERP, object: vendors, access: snapshot, partitions: 2}
  REAL: {connection: ERP, object: vendors, access: real_time}
`)
	const counts = "select (select count(*) from LIVE), (select count(*) from SNAP), (select count(*) from REAL)"
	p.MustRun("*")
	erp.Exec("insert into vendors values (30, 'Gamma')")
	assert.Equal(t, "3,2,2", p.Rows(counts))
	p.MustRun("REAL")
	assert.Equal(t, "3,2,3", p.Rows(counts))

	p.StartServer()
	erp.Exec("insert into vendors values (40, 'Delta')")
	p.AwaitRows(counts, "4,2,4")
	assert.True(t, p.MustVerify("REAL").Equal)
	assert.False(t, p.MustVerify("SNAP").Equal)

	p.Replace("access: real_time", "access: remote")
	assert.Contains(t, fmt.Sprint(p.MustDeploy().Changes[0].Effects), "its replica is dropped")
	assert.Zero(t, erp.Captures())
	assert.Equal(t, "4,2,4", p.Rows(counts))
}
