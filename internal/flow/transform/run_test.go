package transform_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func TestStackedFlowsPassOnOnlyWhatChanged(t *testing.T) {
	w := shop(t)
	w.define(`
views:
  known: {sql: from orders where customer is not null}
transformation_flows:
  TF_SILVER: {target: silver, sql: "select id, region, amount > 6 as large from known join customers using (customer)"}
  TF_GOLD: {target: gold, sql: "select region, count(*) filter (large) as large from silver group by region"}`)
	w.fails("TF_GOLD", "silver has never been loaded", "TF_SILVER")
	w.run("TF_SILVER", "full +3")
	w.run("TF_GOLD", "full +2")

	w.upsert("orders", "values (11, 1, 8)")
	w.run("TF_SILVER", "incremental +0 ~0 -0")
	w.run("TF_GOLD", "unchanged")

	w.upsert("orders", "values (10, 1, 50)")
	w.upsert("customers", "values (2, 'Bo', 'west')")
	w.mentions(w.run("TF_SILVER", "incremental +0 ~2 -0").Reason, "1 row of customers and 1 row of orders changed")
	w.run("TF_GOLD", "incremental +1 ~1 -1")
	w.holds("from gold", "north,2", "west,1")
}

func TestAChangedQueryReconcilesItsTarget(t *testing.T) {
	w := shop(t)
	w.flow("select id, customer, amount from orders")
	w.run("TF", "full +4")
	w.flow("SELECT id, customer, amount -- as before\nFROM orders")
	w.run("TF", "unchanged")
	w.flow("select id, customer, amount from orders where amount > 1")
	w.mentions(w.run("TF", "full +0 ~0 -1").Reason, "the query or its settings have changed")
	w.flow("select amount::text || '!' as amount, id, 'new' as added from orders where id < 12")
	w.run("TF", "full +0 ~2 -1")
	w.holds("from result", "5!,10,new", "7!,11,new")
	w.flow("select customer, count(*) as n from orders group by all")
	w.run("TF", "full")
	w.holds("from result", "1,2", "2,1", "NULL,1")
}

func TestParametersAreValues(t *testing.T) {
	w := shop(t)
	w.flow("select id, amount + $MORE as amount from orders join customers using (customer) where name = $NAME", "parameters: {NAME: Ada, MORE: 1}")
	w.run("TF", "full +2")
	w.upsert("orders", "values (10, 1, 6), (12, 2, 0)")
	w.run("TF", "incremental +0 ~1")

	job := w.job("TF")
	job.Parameters = map[string]string{"name": "Bo"}
	w.mentions(w.runJob(job, "full +1 ~0 -2").Reason, "parameters")
	w.runJob(job, "unchanged")
	if result, err := w.runner.Verify(t.Context(), w.job("TF"), false); err != nil || !result.Equal {
		t.Errorf("verify should use the last run's parameters: %+v, %v", result, err)
	}
	job.Parameters["name"] = "' or true --"
	w.runJob(job, "full +0 ~0 -1")
}

func TestInitialOnlyAppliesWrite(t *testing.T) {
	for write, want := range map[string][]string{
		"replace": {"10,6"},
		"upsert":  {"10,6", "11,7"},
		"append":  {"10,5", "10,6", "11,7"},
	} {
		w := shop(t)
		w.flow("select id, amount from orders where customer = 1", "load_type: initial_only", "write: "+write)
		w.run("TF", "full +2")
		w.upsert("orders", "values (10, 1, 6), (11, 2, 7)")
		w.run("TF", "full")
		w.holds("from result", want...)
	}
}

func TestReplaceRefusesToEmptyItsTarget(t *testing.T) {
	w := shop(t)
	w.flow("from orders", "load_type: initial_only", "write: replace")
	w.run("TF", "full +4")
	w.delete("orders", "true")
	w.fails("TF", "would empty result", "allow_empty")
	w.holds("select count(*) from result", "4")
	w.flow("from orders", "load_type: initial_only", "write: replace", "allow_empty: true")
	w.run("TF", "full +0 ~0 -4")
}

func TestRowsOfEarlierRunsKeepTheirColumns(t *testing.T) {
	w := shop(t)
	w.flow("select id, amount from orders", "load_type: initial_only", "write: append")
	w.run("TF", "full +4")
	w.flow("select id from orders", "load_type: initial_only", "write: append")
	w.fails("TF", "no longer has amount", "--allow-data-loss")
	job := w.job("TF")
	loss, err := w.runner.DataLoss(t.Context(), job)
	w.must(err)
	w.mentions(loss, "no longer has amount")
	job.AllowDataLoss = true
	w.runJob(job, "full +4")

	w.flow("select id from orders")
	loss, err = w.runner.DataLoss(t.Context(), w.job("TF"))
	w.must(err)
	w.mentions(loss, "would replace them")
}

func TestChecks(t *testing.T) {
	w := shop(t)
	w.flow("from orders", "checks:",
		"- {assert: amount < 100}",
		"- {assert: amount > 1, action: warn, name: worth it}",
		"- {assert: customer is not null, action: reject}",
		`- {assert: "customer in (select customer from customers)", action: reject, name: known}`)
	first := w.run("TF", "full +3")
	w.mentions(strings.Join(first.log, "\n"), `warning: the check "worth it" fails for 1 row, such as the one with id = 13`)
	if first.Rows.Rejected != 1 || first.Rows.Read != 4 {
		t.Errorf("counts are %+v", first.Rows)
	}
	w.holds("from result_Rejected", "13,NULL,1,customer is not null")

	w.upsert("orders", "values (13, 1, 2)")
	w.delete("customers", "customer = 2")
	w.run("TF", "incremental +1 ~0 -1")
	w.holds("from result_Rejected", "12,2,9,known")

	w.upsert("orders", "values (10, 1, 500), (14, 1, 3)")
	w.fails("TF", "weir.yaml:6", `"amount < 100" fails for 1 row`, "id = 10")
	w.holds("select id, amount from result", "10,5", "11,7", "13,2")
}

func TestSimulateKeepsNothing(t *testing.T) {
	w := shop(t)
	w.flow("select id, customer from orders")
	job := w.job("TF")
	job.Simulate = true
	if sample := w.runJob(job, "full +4").Sample; len(sample.Rows) != 4 || sample.Rows[3][1] != nil || w.table("result") != nil {
		t.Errorf("sample %+v, table %+v", sample, w.table("result"))
	}
	w.run("TF", "full +4")
	w.upsert("orders", "values (11, 2, 7)")
	if sample := w.runJob(job, "incremental +0 ~1").Sample; len(sample.Rows) != 1 || *sample.Rows[0][0] != "11" {
		t.Errorf("sample %+v", sample)
	}
	w.run("TF", "incremental +0 ~1")
}

func TestBatchesGiveTheSameRows(t *testing.T) {
	w := newWorld(t)
	w.create("t", "select i as id, nullif(i % 10, 0) as g from range(100) r(i)", "id")
	for setting, log := range map[string]string{
		"batch: {column: G, size: 30}": "100 rows in 3 batches by g",
		"run_mode: memory":             "100 rows in 1 batch by g",
		"batch: {column: n}":           "without batches, because n is computed",
	} {
		w.flow("select id, g, count(*) over (partition by g) as n from t", setting)
		job := w.job("TF")
		job.Reload = true
		w.mentions(strings.Join(w.runJob(job, "full").log, "\n"), log)
		w.holds("select count(distinct id), min(n), max(n) from result", "100,10,10")
	}
}

func TestLockedPartitionsKeepTheirRows(t *testing.T) {
	w := shop(t)
	view := "views:\n  V: {sql: 'select id, amount from orders', persist: true, partitions: {column: id, ranges: [{to: 12, locked: %t}, {from: 12}]}}"
	w.define(fmt.Sprintf(view, true))
	w.run("V", "full +4")
	w.upsert("orders", "values (9, 1, 0), (10, 1, 0), (12, 2, 0)")
	w.delete("orders", "id in (11, 13)")
	w.run("V", "incremental +0 ~1 -1")
	w.must(w.runner.ReloadNext(t.Context(), w.job("V").Object))
	w.mentions(w.run("V", "full +0 ~0 -0").Reason, "reload")
	w.holds("from V", "10,5", "11,7", "12,0")
	w.define(fmt.Sprintf(view, false))
	w.run("V", "full +1 ~1 -1")
	w.define(strings.Replace(fmt.Sprintf(view, true), "to: 12", "to: 11.5", 1))
	w.fails("V", "weir.yaml:2", "11.5 is not a valid value for id")
}

func TestOpenTablesAreComparedWithASnapshot(t *testing.T) {
	w := shop(t)
	w.must(w.store.Update(t.Context(), []ident.Name{name("work")}, func(tx *store.Tx) error {
		err := query.DeployOpen(t.Context(), tx, &project.Table{
			Meta: project.Meta{Name: name("work")}, Open: true, Columns: []project.TableColumn{{Name: "id", Type: "int"}},
		})
		return errors.Join(err, tx.Script(t.Context(), "insert into work values (1), (1)"))
	}))
	w.flow("select id, count(*) as n from work group by id")
	w.run("TF", "full +1")
	w.must(w.store.Update(t.Context(), nil, func(tx *store.Tx) error { return tx.Script(t.Context(), "insert into work values (1)") }))
	w.mentions(w.run("TF", "incremental +0 ~1").Reason, "1 row of work changed")
	w.run("TF", "unchanged")
}

func TestALargeChangeRunsInFull(t *testing.T) {
	w := newWorld(t)
	w.create("facts", "select i as id, i % 2 as kind from range(1200000) r(i)", "id")
	w.create("kinds", "select i as kind, 'a' as label from range(2) r(i)", "kind")
	w.flow("select id, label from facts join kinds using (kind)")
	w.run("TF", "full")
	w.delete("facts", "id < 1000")
	w.run("TF", "incremental +0 ~0 -1000")
	w.delete("facts", "id < 200000")
	w.mentions(w.run("TF", "full +0 ~0 -199000").Reason, "too large a share")
	w.upsert("kinds", "select 1::bigint, 'b'")
	w.mentions(w.run("TF", "full +0 ~500000").Reason, "affects too much")
	w.upsert("kinds", "select 0::bigint, 'b'")
	w.mentions(w.run("TF", "full +0 ~500000").Reason, "was no faster")
	w.delete("facts", "id < 200100")
	w.run("TF", "incremental +0 ~0 -100")
}

func TestARunThatTakesTooLongToFollowAChangeStartsOverInFull(t *testing.T) {
	w := newWorld(t)
	w.create("facts", "select i as id from range(1200000) r(i)", "id")
	w.flow("select count(*) from facts")
	w.run("TF", "full")
	w.runner.SetLeastPatience(-time.Hour)
	w.delete("facts", "id < 1000")
	w.mentions(w.run("TF", "full +1 ~0 -1").Reason, "several times as long")
	w.holds("from result", "1199000")
}

func TestRowsDeletedFromTheTargetComeBack(t *testing.T) {
	w := shop(t)
	w.flow("from orders")
	w.run("TF", "full")
	w.delete("result", "id = 10")
	w.mentions(w.run("TF", "full +1").Reason, "written by something else")
	w.run("TF", "unchanged")
}

func TestVerifyNamesWhatDiffersAndRepairsIt(t *testing.T) {
	w := shop(t)
	w.flow("select customer, sum(amount / 7) as total, first(id) as one from orders group by all")
	w.run("TF", "full")
	verify := func(repair bool) api.Verification {
		result, err := w.runner.Verify(t.Context(), w.job("TF"), repair)
		w.must(err)
		return result
	}
	w.upsert("result", "select customer, total * (1 + 1e-14), 11 from result where customer = 1")
	if result := verify(false); !result.Equal || !strings.HasSuffix(result.Tables[0].Note, ": one") {
		t.Errorf("rounding and an open order are no difference: %+v", result)
	}
	w.upsert("result", "select 2, 0::double, 12")
	w.delete("result", "customer is null")
	want := []string{"different: customer = 2", "missing: customer = NULL"}
	if result := verify(true); result.Equal || !result.Repaired || !slices.Equal(result.Tables[0].Keys, want) {
		t.Errorf("got %+v", result)
	}
	if !verify(false).Equal {
		t.Error("the repair left a difference")
	}
}

func TestStatusShowsWatermarks(t *testing.T) {
	w := shop(t)
	w.flow("from orders join customers using (customer)")
	w.run("TF", "full")
	read := w.table("orders").Version
	w.delete("orders", "id = 10")
	w.must(w.store.View(t.Context(), func(tx *store.Tx) error {
		status, err := transform.Status(tx, w.job("TF").Object)
		if marks := status.Watermarks; len(marks) != 2 || marks[0].Version != read || !marks[0].Pending || marks[1].Pending {
			t.Errorf("got %+v", marks)
		}
		return err
	}))
}

// canceller ends a run once it has decided what to do.
type canceller struct {
	outcome
	cancel func()
}

func (c *canceller) Logf(level api.Level, _ string, _ ...any) {
	if level == api.Warning {
		c.cancel()
	}
}

func TestACancelledRunChangesNothing(t *testing.T) {
	w := shop(t)
	w.flow("from orders", "checks: [{assert: amount > 0, action: warn}]")
	w.run("TF", "full")
	w.upsert("orders", "values (10, 1, 0)")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := w.runner.Run(ctx, w.job("TF"), &canceller{cancel: cancel}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	w.run("TF", "incremental +0 ~1")
}

func TestMistakesNameTheirPlace(t *testing.T) {
	w := shop(t)
	for _, c := range []struct {
		sql, more string
		want      []string
	}{
		{"select nope from orders", "", []string{"weir.yaml:4", "nope"}},
		{"select id, amount as ID from orders", "", []string{"weir.yaml:2", "two columns named ID"}},
		{"from orders", "key: [idd]", []string{"weir.yaml:2", "did you mean id?"}},
		{"from orders", "batch: {column: day}", []string{"batch names day"}},
		{"from orders", "checks: [{assert: amont > 0}]", []string{"weir.yaml:5", "amont"}},
		{"from orders", "checks: [{assert: amount}]", []string{"weir.yaml:5", "not a condition"}},
		{"from orders", "checks: [{assert: true from customers}]", []string{"weir.yaml:5", "not a condition"}},
		{"select amount from orders", "load_type: initial_only\n    write: upsert", []string{"needs a key"}},
		{"from orders where id = $ID", "", []string{"no parameter ID"}},
	} {
		w.flow(c.sql, c.more)
		w.fails("TF", c.want...)
	}
	if w.table("result") != nil {
		t.Error("a failed run left a target")
	}
}
