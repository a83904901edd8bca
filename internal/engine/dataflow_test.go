package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/testkit/memtest"
)

func TestADataFlowUpsertsWhatItsStepsGive(t *testing.T) {
	p, erp := onERP(t, `
data_flows:
  DF:
    target: PO
    write: upsert
    parameters: {FROM: "2"}
    steps:
      po: {connection: ERP, object: orders}
      recent: {input: po, filter: po >= $FROM}
      slim: {input: recent, select: [po, "round(amount, 2) as amount"]}
`)
	assert.Empty(t, p.Problems())
	explained := must(p.Explain(t.Context(), api.ExplainRequest{Name: "DF"}))(t)
	assert.Contains(t, explained.Stages[0].Does, "with 2 of its 4 columns")
	assert.Equal(t, []string{"po"}, explained.Key)
	simulated := must(p.Run(t.Context(), api.RunRequest{Name: "DF", Simulate: true}, ignore))(t)
	assert.EqualValues(t, 2, simulated.Rows.Inserted)
	assert.Equal(t, change.Counts{Inserted: 2}, p.MustRun("DF").Rows.Counts)

	erp.Exec("update orders set amount = 8 where po = 2; delete from orders where po = 3; insert into orders values (4, 10, 1, null)")
	assert.Equal(t, change.Counts{Inserted: 2, Updated: 1}, p.MustRun("DF", "FROM=1").Rows.Counts)
	assert.Equal(t, "1,100.13 2,8.00 3, 4,1.00", p.Rows("from PO order by po"))
	assert.EqualValues(t, 4, p.StatusOf("DF").TargetRows)

	assert.True(t, must(p.Verify(t.Context(), api.VerifyRequest{Name: "DF"}))(t).Equal)
	erp.Exec("update orders set amount = 9 where po = 2")
	assert.Equal(t, []string{"different: po = 2"}, must(p.Verify(t.Context(), api.VerifyRequest{Name: "DF"}))(t).Tables[0].Keys)
}

func TestEachWayOfWritingReachesEachKindOfTarget(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]string{"own": "PO", "open": "WORK", "outbound": "{connection: DWH, container: main, name: copied}"} {
		t.Run(name, func(t *testing.T) {
			p, erp := onERP(t, `
  DWH: {type: postgres, url: "postgres://localhost/dwh"}
tables:
  WORK: {open: true, key: [po], columns: [{name: po, type: bigint}, {name: note, type: varchar}]}
data_flows:
  DF:
    target: `+target+`
    write: replace
    parameters: {LOW: "1", HIGH: "2"}
    steps:
      po: {connection: ERP, object: orders, select: [po, note], filter: po between $LOW and $HIGH}
`)
			dwh := p.Database("dwh", "")
			rows := func() string {
				const list = "select po || coalesce(note, '') from "
				if name == "outbound" {
					return strings.Join(dwh.Rows(list+"copied"), " ")
				}
				return p.Rows(list + target + " order by po")
			}
			assert.Empty(t, p.Problems())
			p.MustRun("DF")
			p.MustRun("DF", "LOW=2", "HIGH=3")
			assert.Equal(t, "2two 3", rows())
			assert.Contains(t, p.MustFail("DF", "LOW=9"), "allow_empty")

			p.Replace("write: replace", "write: upsert")
			erp.Exec("update orders set note = 'new' where po = 2")
			p.MustRun("DF")
			assert.Equal(t, "1old 2new 3", rows())
			p.Replace("write: upsert", "write: delete")
			p.MustRun("DF", "LOW=2")
			assert.Equal(t, "1old 3", rows())
			p.Replace("write: delete", "write: append")
			p.MustRun("DF", "LOW=2")
			assert.Equal(t, "1old 2new 3", rows())
		})
	}
}

func TestAnOpenTargetKeepsWhatTheFlowDoesNotWrite(t *testing.T) {
	p, _ := onERP(t, `
tables:
  WORK: {open: true, key: [po], columns: [{name: po, type: integer}, {name: amount, type: "decimal(9,1)"}, {name: seen, type: boolean}]}
data_flows:
  DF: {target: WORK, write: upsert, steps: {po: {connection: ERP, object: orders, select: [po, amount]}}}
  DF_TIDY: {target: WORK, write: delete, steps: {empty: {table: WORK, filter: amount is null}}}
`)
	p.Exec("insert into WORK values (2, 0, true)")
	assert.Contains(t, p.MustFail("DF"), "column amount has the value 100.125, which DECIMAL(9,1) can't hold exactly")
	assert.Equal(t, "2,0.0,true", p.Rows("from WORK"))
	p.Replace("[po, amount]", `[po, "round(amount, 1) as amount"]`)
	assert.Equal(t, change.Counts{Inserted: 2, Updated: 1}, p.MustRun("DF").Rows.Counts)
	p.MustRun("DF_TIDY")
	assert.Equal(t, "1,100.1, 2,7.5,true", p.Rows("from WORK order by po"))
}

func TestASourceThatFailsLeavesADataFlowsTargetAlone(t *testing.T) {
	p, erp := onERP(t, `
data_flows:
  DF: {target: PO, write: replace, steps: {po: {connection: ERP, object: orders}}}
`)
	p.MustRun("DF")
	erp.Exec("delete from orders where po = 1")
	for _, step := range []memtest.Step{memtest.Describe, memtest.Snapshot, memtest.Read} {
		erp.At(step, func() error { return errors.New("the source is broken") })
		assert.Contains(t, p.MustFail("DF"), "the source is broken", step)
		assert.Equal(t, "1 2 3", p.Rows("select po from PO order by po"), step)
		erp.At(step, nil)
	}
	assert.Equal(t, change.Counts{Deleted: 1}, retry(t, p, "DF").Rows.Counts)
}

func TestARetryTakesWhatIsStaged(t *testing.T) {
	p, erp := onERP(t, `
data_flows:
  DF:
    target: PO
    write: replace
    steps:
      po: {connection: ERP, object: orders}
      numbers: {input: po, select: [po, note::int as n]}
`)
	assert.Regexp(t, "weir.yaml:9.*old", p.MustFail("DF"))
	erp.Exec("alter table orders rename to gone")
	p.Replace("note::int", "length(note)")
	retry(t, p, "DF")
	assert.Contains(t, p.Log("DF"), "taking what is staged already, 3 rows")
	assert.Equal(t, "1,3 2,3 3,", p.Rows("from PO order by po"))
	assert.Contains(t, p.MustFail("DF"), "orders", "a new run reads the source")

	erp.Exec("alter table gone rename to orders")
	p.Replace("length(note)", "note::int")
	p.MustFail("DF")
	p.Replace("note::int", "vendor")
	retry(t, p, "DF")
	assert.Contains(t, p.Log("DF"), "read 3 rows", "the stage lacks a column")
	assert.Equal(t, "1,10 2,20 3,30", p.Rows("from PO order by po"))
}

func TestWhatIsReadDoesNotDependOnALocalTablesRows(t *testing.T) {
	p, _ := onERP(t, `
tables:
  WANTED: {open: true, columns: [{name: po, type: integer}, {name: n, type: varchar}]}
data_flows:
  DF:
    target: PO
    write: replace
    steps:
      po: {connection: ERP, object: orders}
      wanted: {table: WANTED}
      both: {join: [po, wanted], using: po, select: [po, n::int as n]}
`)
	p.Exec("insert into WANTED values (1, 'one')")
	assert.Contains(t, p.MustFail("DF"), "one")
	p.Exec("delete from WANTED; insert into WANTED values (3, '3')")
	retry(t, p, "DF")
	assert.Contains(t, p.Log("DF"), "staged already")
	assert.Equal(t, "3,3", p.Rows("from PO"))
}

func TestStepsAreAsIncrementalAsTheirSQL(t *testing.T) {
	p, erp := onERP(t, `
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

func TestCheckNamesTheLineOfAWrongStep(t *testing.T) {
	p, _ := onERP(t, `
data_flows:
  DF:
    target: PO
    write: replace
    steps:
      slim:
        input: po
        select:
          - po
          - amount
      po: {connection: ERP, object: orders}
`)
	assert.Empty(t, p.Problems())
	right := p.Read("weir.yaml")
	for _, c := range []struct{ old, wrong, want string }{
		{"- amount", "- amuont", `weir.yaml:12: Referenced column "amuont" not found`},
		{"- amount", "- amount +", "weir.yaml:"},
		{"- amount", "- $RATE", "weir.yaml:12: there is no parameter RATE"},
		{"input: po", "input: op", "weir.yaml:9: there is no step op; did you mean po?"},
		{"input: po", "input: slim", "steps read each other in a cycle: slim -> slim"},
		{"input: po", "sql: select 1 as po, 2 as amount", "more than one output"},
		{"input: po", "join: [po]", "a join takes two steps"},
		{"object: orders", "object: ordrs", "did you mean orders?"},
		{"connection: ERP, object: orders", "table: NOWHERE", "weir.yaml:13: there is no table or view main.NOWHERE"},
		{"    write: replace\n", "", "add write: replace, upsert, append or delete"},
	} {
		p.Write("weir.yaml", strings.Replace(right, c.old, c.wrong, 1))
		assert.Contains(t, p.Problems(), c.want)
	}
}

func TestCheckFindsADeleteThatHasNoTable(t *testing.T) {
	p := newProject(t, "data_flows:\n  DF: {target: T, write: delete, key: [id], steps: {s: {sql: select 1 as id}}}")
	assert.Regexp(t, "weir.yaml:2: there is no table T to delete from.*open: true", p.Problems())
	p.Replace("write: delete", "write: replace")
	p.MustRun("DF")
	p.Replace("write: replace", "write: delete")
	assert.Empty(t, p.Problems())
}

func TestAViewGivesTheSameRowsUnderEachAccess(t *testing.T) {
	p, erp := onERP(t, `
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
	p, erp := onERP(t, `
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
	assert.True(t, must(p.Verify(t.Context(), api.VerifyRequest{Name: "REAL"}))(t).Equal)
	assert.False(t, must(p.Verify(t.Context(), api.VerifyRequest{Name: "SNAP"}))(t).Equal)

	p.Replace("access: real_time", "access: remote")
	assert.Contains(t, fmt.Sprint(p.MustDeploy().Changes[0].Effects), "its replica is dropped")
	assert.Zero(t, erp.Captures())
	assert.Equal(t, "4,2,4", p.Rows(counts))
}
