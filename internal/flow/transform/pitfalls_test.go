package transform_test

import (
	"fmt"
	"testing"

	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// shop has orders of three customers, one of whom is unknown, and a customer without orders.
func shop(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.create("customers", "from (values (1, 'Ada', 'north'), (2, 'Bo', 'south'), (3, 'Cy', 'south')) v(customer, name, region)", "customer")
	w.create("orders", "from (values (10, 1, 5), (11, 1, 7), (12, 2, 9), (13, null, 1)) v(id, customer, amount)", "id")
	return w
}

// flow defines TF, which writes the table result, with more keys given as lines of YAML.
func (w *world) flow(sql string, more ...string) {
	w.Helper()
	yaml := fmt.Sprintf("transformation_flows:\n  TF:\n    target: result\n    sql: %q\n", sql)
	for _, line := range more {
		yaml += "    " + line + "\n"
	}
	w.define(yaml)
}

func TestNullIsAGroupAndAKeyLikeAnyOther(t *testing.T) {
	w := shop(t)
	w.flow("select customer, sum(amount) as total from orders group by customer")
	w.run("TF", "full +3 ~0 -0")
	w.upsert("orders", "values (14, null::int, 2)")
	w.run("TF", "incremental +0 ~1 -0")
	w.holds("from result", "1,12", "2,9", "NULL,3")
	w.delete("orders", "customer is null")
	w.run("TF", "incremental +0 ~0 -1")
	w.run("TF", "unchanged +0 ~0 -0")
}

func TestARowThatMovesEmptiesOneGroupAndJoinsAnother(t *testing.T) {
	w := shop(t)
	w.flow("select customer, count(*) as n from orders group by customer")
	w.run("TF", "full")
	w.upsert("orders", "values (12, 1, 9)")
	w.run("TF", "incremental +0 ~1 -1")
	w.holds("select customer, n, Change_Type from result_Delta", "1,3,U", "2,1,D", "NULL,1,I")
}

func TestADeletedMinimumGivesWayToTheNext(t *testing.T) {
	w := shop(t)
	w.flow("select customer, min(amount) as least from orders where customer = 1 group by all")
	w.run("TF", "full")
	w.delete("orders", "id = 10")
	w.run("TF", "incremental +0 ~1 -0")
	w.holds("from result", "1,7")
}

func TestAChangedOrDeletedDimensionRowReachesItsFacts(t *testing.T) {
	w := shop(t)
	w.flow("select id, name from orders join customers using (customer)")
	w.run("TF", "full +3")
	w.upsert("customers", "values (1, 'Ida', 'north')")
	w.run("TF", "incremental +0 ~2 -0")
	w.upsert("customers", "values (1, 'Ida', 'west')")
	w.mentions(w.run("TF", "incremental +0 ~0 -0").Reason, "affects no row")
	w.delete("customers", "customer = 2")
	w.run("TF", "incremental +0 ~0 -1")
	w.holds("from result", "10,Ida", "11,Ida")
}

func TestAnOuterJoinsFirstAndLastMatch(t *testing.T) {
	w := shop(t)
	w.flow("select c.customer, o.id from customers c left join orders o using (customer) where c.customer = 3")
	w.run("TF", "full +1")
	w.upsert("orders", "values (14, 3, 1)")
	w.run("TF", "incremental +1 ~0 -1")
	w.holds("from result", "3,14")
	w.delete("orders", "id = 14")
	w.run("TF", "incremental +1 ~0 -1")
	w.holds("from result", "3,NULL")
}

func TestOneNullEmptiesNotIn(t *testing.T) {
	w := shop(t)
	w.flow("select name from customers where customer not in (select customer from orders)")
	w.run("TF", "full +0")
	w.delete("orders", "id = 13")
	w.run("TF", "incremental +1")
	w.holds("from result", "Cy")
	w.upsert("orders", "values (12, null::int, 9)")
	w.run("TF", "incremental +0 ~0 -1")
}

func TestALateRowShiftsWhatFollowsIt(t *testing.T) {
	w := shop(t)
	w.flow("select id, customer, sum(amount) over (partition by customer order by id) as running from orders")
	w.run("TF", "full")
	w.upsert("orders", "values (2, 1, 100)")
	w.mentions(w.run("TF", "incremental +1 ~2 -0").Reason, "1 value of customer")
	w.holds("from result where customer = 1", "10,1,105", "11,1,112", "2,1,100")
}

func TestAReloadedSourceChangesOnlyWhatDiffers(t *testing.T) {
	w := shop(t)
	w.flow("select id, amount from orders")
	w.run("TF", "full")
	w.write("orders", "values (10, 1, 5), (11, 1, 8)", store.All())
	w.run("TF", "incremental +0 ~1 -2")

	w.must(w.store.Update(t.Context(), []ident.Name{name("orders")}, func(tx *store.Tx) error { return tx.Drop(t.Context(), tx.Records.Get(name("orders"))) }))
	w.create("orders", "from (values (10, 5), (20, 1)) v(id, amount)", "id")
	w.mentions(w.run("TF", "full +1 ~0 -1").Reason, "orders has been recreated")
}

func TestTwoRowsWithOneKeyAreRefusedBeforeAnyWrite(t *testing.T) {
	for _, sql := range []string{
		"select amount, customer from orders",
		// Here rows are found by customer, and the clash is with a row that is not recomputed.
		"select amount, customer, count(*) over (partition by customer) as n from orders",
	} {
		w := shop(t)
		w.flow(sql, "key: [amount]")
		w.run("TF", "full")
		before := w.table("result")
		w.upsert("orders", "values (14, 3, 9), (15, 3, 2)")
		w.fails("TF", "two rows have the key amount = 9")
		if w.table("result") != before {
			t.Error("the failed run changed the target")
		}
		w.delete("orders", "id = 12")
		w.run("TF", "incremental +1 ~1 -0")
	}
}

func TestTiedRowsAreNeitherLostNorDoubled(t *testing.T) {
	w := shop(t)
	w.upsert("orders", "values (20, 2, 7), (21, 3, 7)")
	w.flow(`select region, count(*) as n from (from orders qualify row_number() over (partition by amount) = 1)
		join customers using (customer) group by region`)
	w.run("TF", "full")
	// The tied row that was picked now lies last in its table.
	w.upsert("orders", "values (11, 1, 8)")
	w.upsert("orders", "values (11, 1, 7), (22, 2, 3)")
	w.run("TF", "incremental")
	w.holds("select sum(n) from result", "4")
}

func TestValuesThatOnlyLookEqualAreChanges(t *testing.T) {
	w := newWorld(t)
	w.create("t", "select 1 as id, 0.0::double as d, interval 30 day as i, 'a' as s", "id")
	w.flow("select id, d::text as d, i::text as i from t")
	w.run("TF", "full")
	w.upsert("t", "select 1, '-0.0'::double, interval 1 month, 'a'")
	w.run("TF", "incremental +0 ~1")
	w.holds("from result", "1,-0.0,1 month")

	w.flow("select id, s collate nocase as s from t", "key: [id]", "checks: [{assert: id > 0}]")
	w.run("TF", "full")
	w.upsert("t", "select 1, 0::double, interval 1 month, 'A'")
	w.run("TF", "full +0 ~1")
	w.holds("from result", "1,A")
}

func TestKeysOfDifferentTypesAreNotTakenForEachOther(t *testing.T) {
	w := newWorld(t)
	w.create("numbers", "select 1 as n, 'x' as v", "n")
	w.create("texts", "from (values ('1'), ('01')) v(t)", "t")
	w.flow("select t, v from texts join numbers on t = n")
	w.run("TF", "full +2")
	w.upsert("numbers", "select 1, 'y'")
	w.run("TF", "incremental +0 ~2")
}

func TestAnErrorInARowThatTheQueryLeavesOutIsNone(t *testing.T) {
	w := shop(t)
	w.create("notes", "select 1 as customer, '7' as note", "customer")
	w.flow("select note::int as n from notes join customers using (customer)")
	w.run("TF", "full +1")
	w.upsert("notes", "select 9, 'no number'")
	w.mentions(w.run("TF", "full +0 ~0 -0").Reason, "the incremental SQL failed")
	w.upsert("notes", "select 2, 'no number'")
	w.fails("TF", "weir.yaml:4", "no number")
}
