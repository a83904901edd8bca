package transform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// TestQueries checks, for SQL that the grammar doesn't draw, the key that follows
// from it, how it runs after a change, and that the target is right.
func TestQueries(t *testing.T) {
	const incremental = "which affects"
	w := shop(t)
	for i, c := range []struct{ sql, key, reason string }{
		{"from orders", "id", incremental},
		{"select amount from orders order by amount", "", incremental},
		{"select * from orders join customers using (customer)", "id", incremental},
		{"select c.customer, name, count(id) from customers c left join orders o on o.customer = c.customer group by all", "customer", incremental},
		{"select customer, name, sum(amount) from orders left join customers using (customer) group by 1, 2", "customer", incremental},
		{"select o.id, p.id as other from orders o join orders p using (customer)", "id other", incremental},
		{"select id, name from orders join customers on region = 'north' and name = 'Ada' and customers.customer = 1", "id", incremental},
		{"from orders qualify row_number() over (partition by customer order by amount desc, id) = 1", "customer", incremental},
		{"select distinct on (customer) id, customer from orders order by customer, id desc", "customer", incremental},
		{"select distinct amount % 2 as odd, customer from orders", "odd customer", incremental},
		{"select 'o' as kind, id from orders union all select 'c', customer from customers union all select 'x', 1", "kind id", incremental},
		{"select kind, id from orders left join (select 'a' as kind) on id = 10 union all select kind, id from orders left join (select 'b' as kind) on id = 10", "", incremental},
		{"select id from orders union all select customer from customers", "", incremental},
		{"select id, amount from orders union all by name select name, customer::bigint as id from customers", "", incremental},
		{"select customer from orders intersect select customer from customers", "customer", incremental},
		{"select customer, id, name from orders full join customers using (customer)", "", incremental},
		{"select count(*), sum(amount) from orders", "", incremental},
		{"select sum(amount) as amount, customer from orders group by customer having amount > 6", "customer", incremental},
		{"select amount * 2 as twice, count(*) from orders where twice > 2 group by twice", "twice", incremental},
		{"select id, sum(amount) over w as s, lag(id) over w as l from orders window w as (partition by customer order by id)", "id", incremental},
		{"select customer, quantile_cont(amount, 0.5), mode() within group (order by id), list(id order by id), arg_max(id, amount), geomean(amount) from orders group by 1", "customer", incremental},
		{"select name, m, p from customers join (select customer, mode() within group (order by id) m, percentile_disc(0.5) within group (order by amount desc) p from orders group by 1) using (customer)", "", incremental},
		{"select name from customers where customer in (select customer from orders group by 1 having sum(amount::double) > 9 and stddev(amount) > 0)", "", incremental},
		{"select id, list_transform([1, 2], lambda amount: amount + id) as l, {'a': amount}.a as a, s.b from (select *, {'b': id} as s from orders)", "id", incremental},
		{"select id, json_object('a', amount) -> 'a' as j, null as nothing from orders", "id", incremental},
		{"select o.* exclude (o.amount) rename (id as number), r.i from orders o join range(3) r(i) on i = customer", "", incremental},
		{"select customer, (select id from orders o where o.customer = c.customer order by amount desc limit 1) as top from customers c", "customer", incremental},
		{`select id as "a""b", amount as "x:1", 'a(` + "\n" + `)' as "select" from orders`, `a"b`, incremental},
		{"from orders pivot (sum(amount) for customer in (1, 2))", "id", incremental},
		{"select id, name from orders o asof join customers c on o.amount >= c.customer", "id", incremental},
		{"select id, x from orders, lateral (select amount + 1 as x)", "", incremental},
		{"select id, unnest([amount, 1]) as x from orders", "", incremental},
		{"select customer, count(*) from orders group by rollup (customer)", "", incremental},
		{"select id, Change_Type from orders_Delta", "id", "updates the hidden stages"},
		{"select id, ago(interval 1 day) < date '2000-01-01' as early from orders", "id", incremental},
		{"select id, now() > date '2000-01-01' as late from orders", "id", incremental},
		{"select id, current_date as today from orders", "id", incremental},
		{"from orders order by amount desc, id limit 2", "id", incremental},

		{"from orders limit 100", "id", "LIMIT without an ORDER BY"},
		{"select distinct customer, random() < 2 as always from orders", "customer always", "uses random"},
		{"from orders using sample 100 percent (bernoulli)", "id", "a sample"},
		{"with recursive n(i) as (select min(amount) from orders union all select i + 1 from n where i < 3) from n", "", "recursive"},
		{"select max(columns('id|amount')) from orders", "", "COLUMNS"},
		{"select to_json(struct_pack(amount)) as j from orders", "", "struct_pack"},
		{"select id, amount.abs() as a from orders", "", "as a method"},
		{"select id, row_number() over () as n from (from orders order by id desc)", "id", "order of a subquery"},
	} {
		t.Run(c.sql, func(t *testing.T) {
			w := &world{TB: t, store: w.store, runner: w.runner}
			w.flow(c.sql)
			w.run("TF", "full")
			if key := strings.Join(w.table("result").Key, " "); key != c.key {
				t.Errorf("the key is %q, want %q", key, c.key)
			}
			w.upsert("orders", "select 11, 1 + "+fmt.Sprint(i%2)+", 20 + count(*)::int + max(amount) from orders")
			w.mentions(w.run("TF", "").Reason, c.reason)
			if got, want := w.rows("from result"), w.rows(c.sql); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestHANAFunctionsAreFollowed(t *testing.T) {
	w := shop(t)
	w.flow(`select id, to_varchar(add_months(add_days(to_date('2026/01/01', 'YYYY/MM/DD'), amount), 1), 'DD.MM.YYYY') as day,
		to_decimal(amount / 3, 5, 1) as third, days_between('2026-01-01', to_timestamp('2026-01-03 10:00:00')) as days,
		locate(to_nvarchar(amount), '0') as place, to_integer('4') as four from orders where id = 10`)
	w.run("TF", "full")
	w.upsert("orders", "values (10, 1, 20)")
	w.run("TF", "incremental +0 ~1")
	w.holds("from result", "10,21.02.2026,6.6,2,2,4")

	for _, clock := range []string{"TO_VARCHAR(CURRENT_DATE(), 'YYYY/MM/DD')", "CURRENT_UTCTIMESTAMP", "current_utcdate"} {
		w.clock = firstDay
		w.flow("select id, " + clock + " as present from orders")
		w.run("TF", "full")
		w.run("TF", "unchanged")
		w.clock = firstDay.AddDate(0, 0, 1)
		w.mentions(w.run("TF", "full +0 ~4 -0").Reason, "the date or time has changed")
	}
}

func TestAStarOfManyChangingDimensionsTakesFewSteps(t *testing.T) {
	w := shop(t)
	list, from := "o.id", "orders o"
	for i := range 20 {
		list += fmt.Sprintf(", c%d.name as name%[1]d", i)
		from += fmt.Sprintf(" left join customers c%d on c%[1]d.customer = o.customer + %d", i, i%3)
	}
	w.flow("select " + list + " from " + from)
	w.run("TF", "full +4")
	w.upsert("customers", "values (3, 'Di', 'south')")
	explanation, err := w.runner.Explain(t.Context(), w.job("TF"), false)
	if err != nil || len(explanation.Steps) > 3*20 {
		t.Errorf("%d steps, %v", len(explanation.Steps), err)
	}
	w.run("TF", "incremental +0 ~3")
}

func TestAQueryThatDoublesAtEachLevelRunsInFull(t *testing.T) {
	w := shop(t)
	sql := "with c0 as (select id from orders)"
	for i := range 10 {
		sql += fmt.Sprintf(", c%d as materialized (select id from c%d a join c%[2]d b using (id))", i+1, i)
	}
	w.flow(sql + " from c10")
	w.run("TF", "full +4")
	w.delete("orders", "id = 10")
	w.mentions(w.run("TF", "full +0 ~0 -1").Reason, "too large")
}
