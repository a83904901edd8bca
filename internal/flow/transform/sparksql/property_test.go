package sparksql_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weir/internal/data/change"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/project"
	"weir/internal/testkit/ducktest"
	"weir/internal/testkit/sparktest"
)

var queries = flag.Int("queries", 80, "how many random queries are held to their results")

// DuckDB runs the same queries hundreds of times as fast as Spark. Those of sparktest.Query mean the same to both.
var forDuckDB = strings.NewReplacer("`", `"`, "left semi join", "semi join")

func TestOnlyAffectedRowsChangeAndKeysAreUnique(t *testing.T) {
	db, followed := ducktest.Connect(t), 0
	ask := func(seed int, sql string) int64 {
		n, err := db.Int(t.Context(), forDuckDB.Replace(sql))
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, sql)
		}
		return n
	}
	for seed := range *queries {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		binder, sql := bind(t, sparktest.Query(random))
		schemas := slices.Repeat([]change.Schema{abc}, len(binder.Sources))
		plan := sparksql.Analyze(sql, schemas, abc.Names())
		key := plan.Key(abc.Names())
		route, _ := plan.Route(abc.Names(), key)
		script, changing, changes := "", "", map[string]string{}
		for i := range binder.Sources {
			source := sparksql.Source(i)
			script += fmt.Sprintf("create or replace temp table %s (a int, b int, c int); %s; create or replace temp table old%[1]s as from %[1]s;", source, sparktest.Fill(random, source))
			if route != nil && !slices.Contains(route.Untraced, source) && (changing == "" || random.IntN(2) == 0) {
				changing += sparktest.Change(random, source) + ";"
				changes[source] = fmt.Sprintf("(from %[1]s except from old%[1]s) union all (from old%[1]s except from %[1]s)", source)
			}
		}
		if err := db.Script(t.Context(), forDuckDB.Replace(script+"create or replace temp table was as "+sql.Text+";"+changing+"create or replace temp table now as "+sql.Text)); err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, sql.Text)
		}
		if key != nil && ask(seed, "select count(*) from (select 1 from now group by "+sparksql.List(key)+" having count(*) > 1)") > 0 {
			t.Errorf("seed %d: %v is no key of\n%s", seed, key, sql.Text)
		}
		if len(changes) > 0 {
			followed++
			scope := sparksql.List(route.Scope)
			if ask(seed, fmt.Sprintf("select count(*) from (select %s from ((from now except all from was) union all (from was except all from now)) except (%s))", scope, route.Affected(changes))) > 0 {
				t.Errorf("seed %d: rows beyond the affected values of %s have changed in\n%s", seed, scope, sql.Text)
			}
		}
	}
	if followed < *queries/5 {
		t.Errorf("only %d of %d queries were followed", followed, *queries)
	}
}

func FuzzAnyTextIsReadOrRefused(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(sparktest.Query(rand.New(rand.NewPCG(seed, 0))))
	}
	f.Add("with recursive r(a) as (values (1)) select r'\\', `x``y`, $P + 1, t.* except (a) /* /* */ */ from t lateral view explode(x) e as a, b -- \\\n;")
	f.Fuzz(func(_ *testing.T, text string) {
		binder := sparksql.Binder{Lookup: lookup, Parameters: project.Parameters{"P": "1"}}
		sql, err := binder.Bind("main", project.SQL{Text: text})
		if err != nil {
			return
		}
		plan := sparksql.Analyze(sql, slices.Repeat([]change.Schema{abc}, len(binder.Sources)), abc.Names())
		if route, _ := plan.Route(abc.Names(), plan.Key(abc.Names())); route != nil {
			route.Affected(map[string]string{sparksql.Source(0): "x"})
		}
		sparksql.FindVolatile(sql, nil)
	})
}
