package sparksql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/project"
)

var abc = change.Schema{Key: []string{"a"}, Columns: []change.Column{{Name: "a", Type: change.Integer}, {Name: "b", Type: change.Integer}, {Name: "c", Type: change.Integer}}}

var view = &project.View{
	Meta:   project.Meta{Name: ident.Name{Space: "main", Name: "v"}},
	Script: project.Script{SQL: project.SQL{Text: "select *\nfrom t -- all of it", At: project.Pos{File: "view.sql", Line: 1}}},
}

func lookup(name ident.Name, _ string) (*project.View, error) {
	if name.Is(view.Name) {
		return view, nil
	}
	return nil, nil
}

func typed(text string) project.SQL {
	return project.SQL{Text: text, At: project.Pos{File: "weir.yaml", Line: 10}}
}

func bind(t *testing.T, text string) (*sparksql.Binder, project.SQL) {
	t.Helper()
	binder := &sparksql.Binder{Lookup: lookup, Parameters: project.Parameters{"Rate": "1.25"}}
	sql, err := binder.Bind("main", typed(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return binder, sql
}

func TestAQuerysTablesAreFound(t *testing.T) {
	for sql, want := range map[string]string{
		"select extract(year from d), a is distinct from b, trim(both 'x' from s) from t":        "main.t",
		"select 'from a', r'\\' /* from /* b */ c */ from `odd ``name`, other.\"T\" -- \\\n, d":  "main.odd `name other.T",
		"with t as (select * from t), u (a) as (table t) select * from u, t, (a join b on 1), c": "main.t main.a main.b main.c",
		"with recursive r as (select 1 union all select * from r) select * from r, range(3)":     "",
		"select * from a lateral view explode(x) e as p, q join b on a.order = b.limit, c":       "main.a main.b main.c",
		"select (select 1 from a) from values (1), (2) where x in (table b) group by c, d":       "main.a main.b",
		"from a select x, y union all table b;":                                                  "main.a main.b",
	} {
		reads, err := sparksql.Reads("main", typed(sql))
		var got []string
		for _, read := range reads {
			got = append(got, read.String())
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s reads %q, %v; want %s", sql, got, err, want)
		}
	}
}

func TestWhatIsNoPlainQueryIsRefused(t *testing.T) {
	for sql, want := range map[string]string{
		"drop table t":                               "weir.yaml:10: the SQL is not a query",
		"select 1;\nselect 2":                        "more than one statement",
		"select 1\n) union (select 2":                "weir.yaml:11: this ) closes no bracket",
		"select 'it\\'s":                             "has no end",
		"select `Reflect`('java.lang.Math', 'abs')":  "can't call reflect",
		"select transform(a) using 'cat' from t":     "can't run a script",
		"select * from spark_catalog.db.t":           "is not a table of the project",
		"select\n$Rat":                               "weir.yaml:11: there is no parameter Rat; did you mean Rate?",
		"select " + strings.Repeat("(", 201) + "1))": "more than 200 deep",
	} {
		binder := sparksql.Binder{Lookup: lookup, Parameters: project.Parameters{"Rate": "1"}}
		if _, err := binder.Bind("main", typed(sql)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", sql, err, want)
		}
	}
}

func TestBoundSQLKeepsItsLines(t *testing.T) {
	_, sql := bind(t, "with t as (select 1)\nselect a * $rate, '$rate' from v\nwhere b = $RATE;")
	if want := "with t as (select 1)\nselect a * cast(`_weir_parameter_Rate` as DECIMAL(3,2)), '$rate' from (select *\nfrom _weir_source_1 as `t`) as `v`\nwhere b = `_weir_parameter_Rate`"; sql.Text != want {
		t.Errorf("got %s", sql.Text)
	}
	for word, want := range map[string]string{"cast": "weir.yaml:11", "from _weir": "view.sql:2", "where": "weir.yaml:12"} {
		if got := sql.PosAt(strings.Index(sql.Text, word)).String(); got != want {
			t.Errorf("%s is at %s, want %s", word, got, want)
		}
	}
}

func TestKeysAndScopes(t *testing.T) {
	for text, want := range map[string]string{
		"select t.a, t.b, u.c from t left join u on t.b = u.a":                                        "key [a], scope [a], loose []",
		"select b, u.c, sum(t.c) as a from t join u using (b) group by b, u.c":                        "key [b c], scope [b], loose []",
		"select b as a, year(c) b, count(*) c from v group by all":                                    "key [a b], scope [a], loose []",
		"select * from t where b in (select a from u)":                                                "key [a], scope [a], loose [_weir_source_2]",
		"select * from t union all select * from u":                                                   "key [], scope [a b c], loose []",
		"select a, b, rank() over (partition by b order by c) c from t":                               "key [a], scope [b], loose []",
		"select * except (n) from (select *, row_number() over (partition by b order by c) n from t)": "key [a], scope [b], loose []",
		"select * from t order by a limit 3":                                                          "key [a], uses LIMIT",
		"select * from t full join u using (a, b, c)":                                                 "key [], has a full join",
		"select a, b, explode(array(1, 2)) c from t":                                                  "key [], uses explode",
	} {
		binder, sql := bind(t, text)
		plan := sparksql.Analyze(sql, slices.Repeat([]change.Schema{abc}, len(binder.Sources)), abc.Names())
		key := plan.Key(abc.Names())
		route, got := plan.Route(abc.Names(), key)
		if route != nil {
			got = fmt.Sprintf("scope %v, loose %v", route.Scope, route.Untraced)
		}
		got = fmt.Sprintf("key %v, %s", key, got)
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestWhatReadsTheClockIsImpure(t *testing.T) {
	for text, want := range map[string]string{
		"select Current_Date":                   "current_date",
		"select unix_timestamp()":               "unix_timestamp",
		"select date 'Today'":                   "'today'",
		"select mine(1)":                        "mine",
		"select unix_timestamp(a), rand from t": "",
	} {
		if got := sparksql.FindVolatile(typed(text), []string{"mine"}); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
