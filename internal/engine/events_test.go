package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/memtest"
)

func TestSchedulesStartOnChangesAndAfterRunsAlsoFromBeforeTheServer(t *testing.T) {
	p, _ := enginetest.OnERP(t, replicateOrders+`
tables:
  notes: {open: true, columns: [{name: note, type: text}]}
  calls: {open: true, columns: [{name: who, type: text}]}
views:
  PAIRS: {sql: "from orders, notes"}
procedures:
  SP_FIRST: {sql: "insert into calls values ('first')", schedule: {on_change: PAIRS}}
  SP_SECOND: {sql: "insert into calls values ('second')", schedule: {after: [SP_FIRST], cron: 0 0 1 1 *}}`)
	p.MustRun("RF")
	p.StartServer()
	p.AwaitRows("from calls", "first second")
	assert.Contains(t, p.Log("SP_FIRST"), "started because main.PAIRS has changed")
	p.AwaitStatus("SP_SECOND", api.Completed)
	p.StartServer()
	p.Exec("delete from notes")
	p.Exec("insert into notes values ('new')")
	p.AwaitRows("from calls", "first second first second")
	schedules := must(p.Schedules(t.Context(), api.Reading{}))(t)
	assert.Equal(t, []string{"main.PAIRS"}, schedules[0].OnChange)
	assert.Equal(t, api.Active, schedules[0].Status)
}

func TestAChangeStartsItsScheduleAlsoAfterARename(t *testing.T) {
	p, _ := enginetest.OnERP(t, `
tables:
  notes: {open: true, columns: [{name: note, type: text}]}
  calls: {open: true, columns: [{name: who, type: text}]}
procedures:
  SP: {sql: "insert into calls values ('first')", schedule: {on_change: notes}}`)
	p.MustDeploy()
	p.Exec("insert into notes values ('new')")
	p.Replace("  notes: {", "  memos: {renamed_from: notes, ")
	p.Replace("on_change: notes", "on_change: memos")
	p.MustDeploy()
	p.StartServer()
	p.AwaitRows("from calls", "first")
}

func TestASlowDeployEndsWhileAScheduleComesDue(t *testing.T) {
	p, erp := enginetest.OnERP(t, `
replication_flows:
  RF: {source: {connection: ERP}, objects: [orders, 'vend*']}
transformation_flows:
  TF: {target: B, schedule: {every: 1s}, sql: "select sum(amount) as total from orders"}
# tables`)
	p.MustRun("+B")
	p.StartServer()
	erp.At(memtest.Describe, func() error { time.Sleep(1500 * time.Millisecond); return nil })
	p.Replace("target: B,", "target: C,")
	p.Replace("# tables", "tables: {C: {renamed_from: B}}")
	p.MustDeploy()
	assert.Equal(t, "107.625", p.Rows("from C"))
}

func TestEventsThatCannotWorkAreRefused(t *testing.T) {
	const flows = "transformation_flows:\n  TF_T: {target: T, sql: select 1 as n}\n  TF_U: {target: U, sql: from T"
	for rest, want := range map[string]string{
		"}\ntask_chains: {TC: {tasks: [TF_T], schedule: {on_change: U}}}":                          "",
		", freshness: 5s}\ntask_chains: {TC: {tasks: [TF_T], schedule: {on_change: U}}}":           "cycle: main.TC -> main.TF_T -> main.T -> main.TF_U -> main.U -> main.TC",
		", schedule: {on_change: U}}":                                                              "cycle: main.TF_U -> main.U -> main.TF_U",
		", schedule: {after: TF_U}}":                                                               "cycle: main.TF_U -> main.TF_U",
		", schedule: {after: TC}}\ntask_chains: {TC: {tasks: [T+]}}":                               "",
		", schedule: {after: TC}}\ntask_chains: {TC: {tasks: [TF_T], schedule: {after: TF_U}}}":    "cycle",
		"}\nviews: {V: {sql: from T}}\ntask_chains: {TC: {tasks: [+U], schedule: {on_change: V}}}": "cycle",
		", schedule: {on_change: TT}}":                                                             "there is no table or view main.TT",
		", schedule: {on_change: TF_T}}":                                                           "use after:",
		", schedule: {after: T}}":                                                                  "run TF_T, which writes it",
		", freshness: 1m}\ntask_chains: {TC: {tasks: [TF_T], schedule: {after: TF_U}}}":            "use on_change:",
		", freshness: 1m}\nprocedures: {P: {sql: select 1, schedule: {after: TF_T}}}":              "for a freshness downstream",
		", freshness: 1m, load_type: initial_only, write: append}":                                 "give the flow a schedule",
	} {
		if problems := enginetest.New(t, flows+rest).Problems(); want == "" {
			assert.Empty(t, problems, rest)
		} else {
			assert.Contains(t, problems, want, rest)
		}
	}
}
