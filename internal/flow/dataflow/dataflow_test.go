package dataflow_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/memtest"
)

func TestADataFlowUpsertsWhatItsStepsGive(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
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
	explained, err := p.Explain(t.Context(), api.ExplainRequest{Name: "DF"})
	require.NoError(t, err)
	assert.Contains(t, explained.Stages[0].Does, "with 2 of its 4 columns")
	assert.Equal(t, []string{"po"}, explained.Key)
	simulated, err := p.Run(t.Context(), api.RunRequest{Name: "DF", Simulate: true}, enginetest.Ignore)
	require.NoError(t, err)
	assert.EqualValues(t, 2, simulated.Rows.Inserted)
	assert.Equal(t, change.Counts{Inserted: 2}, p.MustRun("DF").Rows.Counts)

	erp.Exec("update orders set amount = 8 where po = 2; delete from orders where po = 3; insert into orders values (4, 10, 1, null)")
	assert.Equal(t, change.Counts{Inserted: 2, Updated: 1}, p.MustRun("DF", "FROM=1").Rows.Counts)
	assert.Equal(t, "1,100.13 2,8.00 3, 4,1.00", p.Rows("from PO order by po"))
	assert.EqualValues(t, 4, p.StatusOf("DF").TargetRows)

	assert.True(t, p.MustVerify("DF").Equal)
	erp.Exec("update orders set amount = 9 where po = 2")
	assert.Equal(t, []string{"different: po = 2"}, p.MustVerify("DF").Tables[0].Keys)
}

func TestEachWayOfWritingReachesEachKindOfTarget(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]string{"own": "PO", "open": "WORK", "outbound": "{connection: DWH, container: main, name: copied}"} {
		t.Run(name, func(t *testing.T) {
			p, erp := enginetest.OnERP(t, `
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
	p, _ := enginetest.OnERP(t, `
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
	p, erp := enginetest.OnERP(t, `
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
	assert.Equal(t, change.Counts{Deleted: 1}, p.MustRetry("DF").Rows.Counts)
}

func TestARetryTakesWhatIsStaged(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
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
	p.MustRetry("DF")
	assert.Contains(t, p.Log("DF"), "taking what is staged already, 3 rows")
	assert.Equal(t, "1,3 2,3 3,", p.Rows("from PO order by po"))
	assert.Contains(t, p.MustFail("DF"), "orders", "a new run reads the source")

	erp.Exec("alter table gone rename to orders")
	p.Replace("length(note)", "note::int")
	p.MustFail("DF")
	p.Replace("note::int", "vendor")
	p.MustRetry("DF")
	assert.Contains(t, p.Log("DF"), "read 3 rows", "the stage lacks a column")
	assert.Equal(t, "1,10 2,20 3,30", p.Rows("from PO order by po"))
}

func TestWhatIsReadDoesNotDependOnALocalTablesRows(t *testing.T) {
	p, _ := enginetest.OnERP(t, `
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
	p.MustRetry("DF")
	assert.Contains(t, p.Log("DF"), "staged already")
	assert.Equal(t, "3,3", p.Rows("from PO"))
}

func TestCheckNamesTheLineOfAWrongStep(t *testing.T) {
	p, _ := enginetest.OnERP(t, `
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
	t.Parallel()
	p := enginetest.New(t, "data_flows:\n  DF: {target: T, write: delete, key: [id], steps: {s: {sql: select 1 as id}}}")
	assert.Regexp(t, "weir.yaml:2: there is no table T to delete from.*open: true", p.Problems())
	p.Replace("write: delete", "write: replace")
	p.MustRun("DF")
	p.Replace("write: replace", "write: delete")
	assert.Empty(t, p.Problems())
}
