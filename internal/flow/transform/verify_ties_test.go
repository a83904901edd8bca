package transform_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// openQueries read t, whose rows tie in g and in score. Each has the change to t that makes a real difference to it.
var openQueries = []struct{ sql, change string }{
	{"select id, row_number() over (partition by g order by score) as n from t", "(2, 1, 9, 'b', 0)"},
	{"select v, row_number() over (order by score) from t", "(2, 1, 5, 'z', 0)"},
	{"select * from t qualify row_number() over (partition by g order by score desc) = 1", "(20, 1, 9, 'z', 0)"},
	{"select g, v from (select *, row_number() over (partition by g order by score) as n from t) where n = 1", "(20, 7, 1, 'y', 0), (21, 7, 1, 'z', 0)"},
	{"select id, n from (select id, row_number() over (partition by g order by score) as n from t) where n <= 2", "(20, 1, 0, 'z', 0)"},
	{"select v from (select *, row_number() over (partition by g order by score) as n from t) where n = 1", "(20, 7, 1, 'y', 0), (21, 7, 1, 'z', 0)"},
	{"with u as (select *, row_number() over (partition by g order by score) as n from t) select id from u where u.n = 1", "(20, 7, 1, 'y', 0), (21, 7, 1, 'z', 0)"},
	{"with u as (from t qualify row_number() over (partition by g order by score) = 1) select id from u", "(20, 7, 1, 'y', 0), (21, 7, 1, 'z', 0)"},
	{"select id from (select *, row_number() over (partition by g order by score) as n from t) where n = 1 and v > 'a'", "(20, 7, 1, 'z', 0)"},
	{"select id from t qualify row_number() over (partition by g order by score) > 1", "(20, 1, 9, 'z', 0)"},
	{"select id from t qualify row_number() over (partition by g order by score) = 2", "(20, 3, 0, 'z', 0)"},
	{"select id, lag(v) over w as before, lead(v) over w as after from t window w as (partition by g order by score)", "(9, 3, 1, 'z', 0)"},
	{"select id, case when v > lag(v) over (partition by g order by score) then 1 else 0 end as rises from t", "(9, 3, 1, 'z', 0)"},
	{"select id, lag(v, 2, '') over (partition by g order by score) as before from t", "(9, 3, 1, 'z', 0)"},
	{"select id, sum(id) over (partition by g order by score rows unbounded preceding) as running from t", "(9, 3, 9, 'i', 0)"},
	{"select id, ntile(2) over (partition by g order by score) as half from t", "(9, 3, 9, 'i', 0)"},
	{"select id, first_value(v) over (partition by g order by score) as one, list(v) over (partition by g) as every from t", "(2, 1, 5, 'z', 0)"},
	{"select g, first(v) as one, any_value(id) as other, count(*) as n from t group by g", "(20, 1, 5, 'b', 0)"},
	{"select g, arg_max(v, score) as best, last(v order by score) as also from t group by all", "(11, 3, 3, 'z', 0)"},
	{"select g, string_agg(v, ',') as every, list(distinct score) as scores from t group by g", "(2, 1, 5, 'z', 0)"},
	{"select g, json_group_array(v) as every, mode(v) as most, count(*) as n from t group by g", "(20, 1, 5, 'z', 0)"},
	{"select g, first(v) as one, grouping(g) as level, count(*) as n from t group by rollup (g)", "(20, 1, 5, 'b', 0)"},
	{"from t limit 3", ""},
	{"select id, v as name from t order by score desc, g limit 2 offset 1", "(20, 1, 9, 'y', 0), (21, 1, 8, 'z', 0)"},
	{"select g, count(*) as n from t group by all order by n desc, min(score) > 0 limit 1", "(20, 3, 1, 'y', 0), (21, 3, 1, 'z', 0)"},
	{"select id, score from t union all select -id, score from t order by 2 limit 1", "(20, 1, 0, 'z', 0)"},
	{"with best as (select id from t order by score desc limit 2) select sum(id) as total, count(*) as n from best", ""},
	{"select distinct on (g) g, v from t order by g, score desc", "(20, 2, 9, 'z', 0)"},
	{"select distinct on (g) id from t order by score desc limit 1", "(20, 2, 9, 'z', 0)"},
	{"select id, (select v from t u where u.g = t.g order by score desc limit 1) as best from t", "(11, 3, 3, 'z', 0)"},
	{"select g, sum(x) as total, avg(x) as mean, sum(score) as exact from t group by g", "(2, 1, 5, 'b', 1e6)"},
	{"select sum(x) as total from t group by g", "(9, 3, 1, 'i', 50), (5, 2, 1, 'e', 70)"},
}

func TestVerifyAllowsWhatTiesLeaveOpenAndNoMore(t *testing.T) {
	rows := strings.Split("(1, 1, 5, 'a', 1e16);(2, 1, 5, 'b', 1);(3, 1, 5, 'c', -1e16);(4, 1, 5, 'd', 1);(5, 2, 1, 'e', 0.1);(6, 2, 5, 'f', 0.2);"+
		"(7, 2, 5, 'g', 0.3);(8, 2, 5, 'h', -0.6);(9, 3, 1, 'i', 0.1);(10, 3, 2, 'j', 0.2);(11, 3, 3, 'k', 0.3)", ";")
	typed := func(values string) string {
		return "select id, g, score, v, x::double as x from (values " + values + ") r (id, g, score, v, x)"
	}
	for _, c := range openQueries {
		t.Run(c.sql, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.create("t", typed(strings.Join(rows, ", ")), "id")
			// A flow that follows no changes notes nothing of its ties.
			w.flow(c.sql, "load_type: initial_only", "write: replace")
			w.run("TF", "full")
			verify := func() api.Verification {
				result, err := w.runner.Verify(t.Context(), w.job("TF"), false)
				w.must(err)
				return result
			}
			random, shuffled, tolerated := rand.New(rand.NewPCG(1, 2)), slices.Clone(rows), 0
			for try := 0; try < 8 && tolerated < 2; try++ {
				// The same rows in another order give another of the results that the query allows.
				random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
				w.write("result", "with t as ("+typed(strings.Join(shuffled, ", "))+") from ("+c.sql+") r ("+ident.QuoteList(w.table("result").Names())+")", store.All())
				result := verify()
				if !result.Equal {
					t.Fatalf("a false alarm for %s: %+v", w.rows("from result"), result)
				}
				if result.Tables[0].Note != "" {
					tolerated++
				}
			}
			if tolerated == 0 {
				t.Error("no order of the rows gave another result")
			}
			if c.change == "" {
				w.delete("t", "id <> 9")
			} else {
				w.upsert("t", typed(c.change))
			}
			if result := verify(); result.Equal {
				t.Errorf("a real difference was not found: %+v", result)
			}
		})
	}
}
