package transform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// staging is a world in which any table is large enough for stages. Its table sales has 100 rows in the regions 0 and 1.
func staging(t *testing.T) *world {
	w := newWorld(t)
	w.runner.SetSizes(incremental.Sizes{StageFrom: 1, WholeUpTo: 1000})
	w.create("sales", "select i::int as id, (i % 2)::int as region, i::int as amount from range(100) r(i)", "id")
	return w
}

func (w *world) explain() api.Explanation {
	w.Helper()
	explanation, err := w.runner.Explain(w.Context(), w.job("TF"), false)
	w.must(err)
	return explanation
}

// stages returns those of TF, as in "totals by (region): 2".
func (w *world) stages() (stages []string) {
	w.Helper()
	for _, stage := range w.explain().HiddenStages {
		stages = append(stages, fmt.Sprintf("%s: %d", stage.Holds, stage.Rows))
	}
	return stages
}

func (w *world) hiddenTables() []string {
	return w.rows("select table_name from duckdb_tables() where table_name like 'stage%'")
}

// follows runs TF, and checks that it was not in full and that the target equals the query.
func (w *world) follows(sql string) {
	w.Helper()
	w.run("TF", "incremental")
	assert.Equal(w, w.rows(sql), w.rows("from result"), sql)
}

func TestReportsKeepTheStagesThatTheyNeed(t *testing.T) {
	w := staging(t)
	for i, c := range []struct{ sql, stages string }{
		{"from sales", ""},
		{"select sum(amount), avg(amount), min(amount) from sales", "totals: 1"},
		{"select region, count(*) from sales group by cube (region)", "totals by (region): 2"},
		{"select region, sum(amount) / sum(sum(amount)) over () from sales group by 1", "totals by (region): 2"},
		{"select count(distinct region) from sales", "the distinct values of region: 2; the number of distinct values: 1"},
		{"select region, median(amount % 10) from sales where id > 0 group by 1", "the distinct values of amount by (region): 10"},
		{"from sales order by id desc limit 3", "the first rows for a LIMIT: 6"},
		{"select region, sum(amount) as s from sales group by 1 order by s limit 1", "totals by (region): 2; the first rows for a LIMIT: 2"},
		{"select region, rank() over (order by quantile_disc(amount, 0.1)) from sales group by 1", "the groups by (region): 2"},
		{"select columns('region|n') from (select region, count(*) as n from sales group by 1)", "totals by (region): 2"},
		{"from sales join (select x.abs() as region from range(2) r(x)) using (region)", "the rows of a part that is computed in full: 2"},
	} {
		w.flow(c.sql)
		w.run("TF", "full")
		assert.Equal(t, c.stages, strings.Join(w.stages(), "; "), c.sql)
		assert.Len(t, w.hiddenTables(), len(w.stages()), "those of the last query are dropped")
		w.upsert("sales", fmt.Sprintf("values (0, %d, %d)", (i+1)%2, 200+i))
		w.follows(c.sql)
		w.run("TF", "unchanged")
	}
}

func TestTotalsAreFollowedWithoutReadingTheTable(t *testing.T) {
	w := staging(t)
	w.flow("select region, sum(amount), max(amount) from sales group by 1")
	w.run("TF", "full")
	readsTable := func() bool {
		e := w.explain()
		return strings.Contains(fmt.Sprint(e.Steps, e.SQL), name("sales").SQL())
	}
	w.delete("sales", "id = 10")
	assert.False(t, readsTable())
	w.delete("sales", "id = 98")
	assert.True(t, readsTable(), "the maximum has left")
	w.run("TF", "incremental +0 ~1")
	w.holds("from result", "0,2342,96", "1,2500,99")
}

func TestErrorsOfDoublesDoNotAddUp(t *testing.T) {
	w := staging(t)
	w.create("readings", "values (1, 0.1::double), (2, 0.2)", "col0")
	w.flow("select sum(col1) from readings")
	w.run("TF", "full")
	for _, passing := range []string{"1e17", "1e300", "1e-300", "'nan'", "'inf'", "-0.3"} {
		w.upsert("readings", "values (3, "+passing+"::double)")
		w.run("TF", "incremental")
		w.delete("readings", "col0 = 3")
		w.run("TF", "incremental")
		w.holds("from result", "0.30000000000000004")
	}
}

func TestAMinimumThatADoubleCanNotTellFromTheNextIsNoticedToLeave(t *testing.T) {
	w := staging(t)
	for _, typ := range []string{"decimal(18, 2)", "decimal(38, 2)", "ubigint", "hugeint", "uhugeint"} {
		table := "close_" + typ[:4] + fmt.Sprint(len(w.rows("from duckdb_views() where not internal")))
		w.create(table, "select i as id, (9999999999999990 + [3, 1, 2, 4][i])::"+typ+" as x from range(1, 5) r(i)", "id")
		sql := "select min(x), max(x) from " + table
		w.flow(sql)
		w.run("TF", "full")
		w.delete(table, "id in (2, 4)")
		w.follows(sql)
	}
}

func TestALimitIsFilledAgainWhenItsSpareRowsAreUsedUp(t *testing.T) {
	w := staging(t)
	const sql = "select id from sales order by amount desc limit 2"
	w.flow(sql)
	w.run("TF", "full")
	w.delete("sales", "amount >= 98")
	w.follows(sql)
	w.delete("sales", "amount >= 97")
	w.mentions(w.run("TF", "full +1 ~0 -1").Reason, "too many of the first rows have left")
	w.delete("sales", "amount >= 96")
	w.follows(sql)
}

func TestADayThatPassesIsAChange(t *testing.T) {
	w := staging(t)
	const sql = "select region, count(*) from sales where date '2026-01-01' + id between current_date - 2 and current_date group by 1"
	w.clock = firstDay
	w.flow(sql)
	w.run("TF", "full +1")
	w.clock = firstDay.Add(1e9)
	w.run("TF", "unchanged")
	for _, days := range []int{1, 5, 4, 200} {
		w.clock = firstDay.AddDate(0, 0, days)
		w.follows(sql)
		w.run("TF", "unchanged")
	}
}

func TestHistoryAndDeltaAreFollowed(t *testing.T) {
	for _, sql := range []string{"from sales_History", "from sales_Delta", "select Change_Type, count(*) from sales_Delta group by 1"} {
		w := staging(t)
		w.configure("sales", store.Settings{History: true})
		w.flow(sql)
		w.run("TF", "full")
		w.upsert("sales", "values (1, 1, 7), (100, 0, 7)")
		w.delete("sales", "id < 3")
		w.follows(sql)
		w.run("TF", "unchanged")
		w.upsert("sales", "values (1, 1, 8)")
		w.follows(sql)

		w.must(w.store.Update(t.Context(), []ident.Name{name("sales")}, func(tx *store.Tx) error {
			_, err := store.PurgeDeleted(t.Context(), tx, tx.Records.Get(name("sales")), 0)
			return err
		}))
		w.run("TF", "")
		assert.Equal(t, w.rows(sql), w.rows("from result"), "after the deleted keys have expired")
	}
}

func TestVerifyFindsAndRepairsAStageThatIsWrong(t *testing.T) {
	w := staging(t)
	w.flow("select region, sum(amount) from sales group by 1")
	w.run("TF", "full")
	w.delete("sales", "id = 1")
	result, err := w.runner.Verify(t.Context(), w.job("TF"), false)
	require.NoError(t, err)
	assert.Equal(t, api.Comparison{Target: "main.result, the stage of totals by (region)", Rows: 2}, result.Tables[1], "it is behind, and not wrong")

	w.run("TF", "incremental")
	w.exec("result", "delete from "+w.table("result").Stages[0]+" where #1 = 0")
	result, err = w.runner.Verify(t.Context(), w.job("TF"), true)
	require.NoError(t, err)
	assert.EqualValues(t, 1, result.Tables[1].Missing)
	assert.True(t, result.Repaired)
	w.delete("sales", "id = 2")
	w.follows("select region, sum(amount) from sales group by 1")
}

func TestStagesGoWithTheirTarget(t *testing.T) {
	w := staging(t)
	w.flow("select count(*) from sales")
	for _, end := range []func(*store.Tx, *store.Record) error{
		func(tx *store.Tx, r *store.Record) error { return store.Abandon(t.Context(), tx, r) },
		func(tx *store.Tx, r *store.Record) error { return tx.Drop(t.Context(), r) },
	} {
		w.run("TF", "full")
		assert.Len(t, w.hiddenTables(), 1)
		w.must(w.store.Update(t.Context(), []ident.Name{name("result")}, func(tx *store.Tx) error { return end(tx, tx.Records.Get(name("result"))) }))
		assert.Empty(t, w.hiddenTables())
	}
}

func TestASimulatedRunLeavesTheStagesAlone(t *testing.T) {
	w := staging(t)
	w.flow("select count(*) from sales")
	job := w.job("TF")
	job.Simulate = true
	w.runJob(job, "full +1")
	assert.Empty(t, w.hiddenTables())
	w.run("TF", "full +1")
	w.delete("sales", "id = 1")
	w.runJob(job, "incremental +1 ~0 -1")
	w.follows("select count(*) from sales")
}

func TestAStageThatFailsWhereTheQueryDoesNotIsLeftOut(t *testing.T) {
	w := staging(t)
	w.create("huge", "values (1, 1e30::hugeint), (2, 2e30::hugeint)", "col0")
	w.flow("select round(stddev(col1) / 1e30, 3) from huge")
	w.mentions(w.run("TF", "full +1").Reason, "the SQL of a hidden stage failed")
	w.upsert("huge", "values (2, 3e30::hugeint)")
	w.run("TF", "incremental")
	w.holds("from result", "1.414")
}

func TestValuesAndNamesThatTotalsHaveToHeed(t *testing.T) {
	w := staging(t)
	for i, sql := range []string{
		"select round(var_pop(amount::decimal(38, 20)), 6) from sales",
		"select sum([0.75, -0.375, -0.375, 1e-17][id]::double) from sales where id between 1 and 4",
		"select first(id order by ['1', '01', '0', '001'][id]::bit desc) from sales where id between 1 and 4",
		"select count(*) from (select first(amount) from (select amount::double as amount from sales group by 1))",
		"select min(amount, 2), arg_min(id, amount, 2) from sales where id > 0",
		"select upper(localtime) from (select amount::varchar as localtime from sales) limit 1000",

		"select id, (select list(e) from unnest([9, amount, 0]) x(e)) from sales",
		"select id, (select e from unnest([9, amount, 0]) x(e) where e > 0 limit 1) from sales",
		"select id, first(e) from (select id, unnest([9, amount, 0]) as e from sales) group by id",
		"select id, s from sales, (select string_agg(e, '') as s from unnest(['c', 'a', 'b']) x(e))",
		"select row_number() over (), id from (select distinct on (id) id from sales order by id desc limit 3)",
	} {
		w.flow(sql)
		w.run("TF", "full")
		w.upsert("sales", fmt.Sprintf("values (0, 0, %d)", 200+i))
		assert.NotContains(t, w.run("TF", "").Reason, "failed", sql)
		assert.Equal(t, w.rows(sql), w.rows("from result"), sql)
	}
}

func TestAnOpenTableMayChangeItsTypesOrHaveACollation(t *testing.T) {
	w := staging(t)
	const sql = "select name, sum(amount * rate)::decimal(18, 2) from sales join rates using (region) group by all"
	declare := func(name, rate string) {
		w.open("rates", nil, project.TableColumn{Name: "region", Type: "int"}, project.TableColumn{Name: "name", Type: name}, project.TableColumn{Name: "rate", Type: rate})
	}
	declare("varchar", "decimal(9, 2)")
	w.exec("rates", "insert into rates values (0, 'north', 1.1)")
	w.flow(sql)
	w.run("TF", "full +1")

	declare("varchar", "decimal(12, 5)")
	w.exec("rates", "update rates set rate = 1.10449")
	w.run("TF", "full")
	w.run("TF", "unchanged")
	assert.Equal(t, w.rows(sql), w.rows("from result"))

	for _, collation := range []string{"nocase", "noaccent", "nfc", "de"} {
		w.exec("rates", "create or replace table rates (region int, name varchar collate "+collation+", rate decimal(12, 5))")
		w.mentions(w.run("TF", "full").Reason, "collation")
	}
}

func TestAReasonTellsNothingOfTheRowsThatASharedViewHides(t *testing.T) {
	w := staging(t)
	w.create("HR.salaries", "select i::int as id from range(100) r(i)", "id")
	w.define(`
spaces: {HR: {share: {main: [V]}}}
transformation_flows: {TF: {target: result, sql: "from sales join HR.V using (id)"}}
---
space: HR
views: {V: {sql: "from salaries where id < 3"}}`)
	w.run("TF", "full +3")
	w.delete("HR.salaries", "id >= 93")
	assert.Equal(t, "the sources may have changed, which affects no row of the result", w.run("TF", "incremental").Reason)
}

func TestAChangeThatLeavesATotalOrTheFirstRowsAloneGoesNoFurther(t *testing.T) {
	w := staging(t)
	w.runner.SetSizes(incremental.Sizes{StageFrom: 1})
	for i, c := range []struct{ sql, change string }{
		{"select id from sales where amount > (select avg(amount) from sales)", "region"},
		{"select id from sales where amount > (select max(amount) - 5 from sales)", "amount"},
		{"select id from sales where id // 10 in (select id // 10 from sales group by 1 order by sum(amount) desc limit 5)", "amount"},
	} {
		w.flow(c.sql)
		w.run("TF", "full")
		w.upsert("sales", fmt.Sprintf("select * replace (%s + 1 as %[1]s) from sales where id = %d", c.change, 40+i))
		assert.Regexp(t, "affects (no row|1 value)", w.run("TF", "incremental +0 ~0 -0").Reason, c.sql)
	}
}

func TestVerifyTakesTheClockOfTheLastRun(t *testing.T) {
	w := staging(t)
	w.flow("select region, count(*), now() as refreshed, ago(interval 1 day) as since from sales group by 1")
	w.run("TF", "full")
	result, err := w.runner.Verify(t.Context(), w.job("TF"), false)
	require.NoError(t, err)
	assert.True(t, result.Equal, result)
}

func TestAFlowThatHasToSpareMemoryGivesUpItsStages(t *testing.T) {
	w := staging(t)
	const sql = "select region, count(*) from sales group by 1"
	w.flow(sql)
	w.run("TF", "full")
	w.flow(sql, "run_mode: memory")
	w.run("TF", "full +0")
	assert.Empty(t, w.hiddenTables())
	w.upsert("sales", "select i::int, 0, 0 from range(100, 200) r(i)")
	w.follows(sql)
}

func TestStagesComeWhenTheSourcesHaveGrown(t *testing.T) {
	w := staging(t)
	w.runner.SetSizes(incremental.Sizes{StageFrom: 101})
	w.flow("select count(*) from sales")
	w.run("TF", "full")
	assert.Empty(t, w.stages())
	w.upsert("sales", "values (100, 0, 0)")
	w.mentions(w.run("TF", "full").Reason, "the sources have grown")
	assert.Equal(t, []string{"totals: 1"}, w.stages())
}

func TestGroupsThatAreNearlyAsManyAsTheRowsHaveNoStage(t *testing.T) {
	w := staging(t)
	w.create("many", "select i as id from range(30000) r(i)", "id")
	const sql = "select count(*) from (select id // 2, count(*) as n from many group by 1) where n = 2"
	w.flow(sql)
	w.run("TF", "full")
	assert.Equal(t, []string{"totals: 1"}, w.stages())
	w.delete("many", "id = 7")
	w.follows(sql)
}

func TestTheFirstRowsOfAnASOFJoinFollowAMatchThatIsDisplaced(t *testing.T) {
	w := staging(t)
	w.create("trades", "from (values (1, 10), (1, 20)) as t(stock, day)")
	w.create("quotes", "from (values (1, 5, 100)) as q(stock, day, price)", "stock", "day")
	const sql = "select t.day, price from trades t asof join quotes q on t.stock = q.stock and t.day >= q.day order by price desc, 1 limit 5"
	w.flow(sql)
	w.run("TF", "full")
	w.upsert("quotes", "values (1, 15, 90)")
	w.follows(sql)
	w.delete("quotes", "day = 15")
	w.follows(sql)
}
