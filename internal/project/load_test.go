package project_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

type files = map[string]string

func write(t testing.TB, dir string, contents files) {
	t.Helper()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func folder(t testing.TB, env string, contents files) project.Folder {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, contents)
	f, err := project.Locate(dir, env, projecttest.Types)
	must(t, err)
	return f
}

func load(t testing.TB, env string, contents files) *project.Project {
	t.Helper()
	p, err := folder(t, env, contents).Load()
	must(t, err)
	return p
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error: %v\nwant: %s", err, want)
	}
}

func TestReferencePipeline(t *testing.T) {
	p := load(t, "", files{"weir.yaml": sample(t, "reference.yaml")})
	equal(t, len(p.Objects()), 6)
	equal(t, p.Writer(ident.Name{Space: "sd_inb", Name: "CUSTOMERS"}).Head().Name.String(), "SD_INB.RF_SD_MASTER")
	object, err := p.Find("tc_sd_intraday")
	must(t, err)
	tasks := object.(*project.Chain).Tasks
	equal(t, []string{tasks[1].ID, tasks[1].Run, tasks[1].Retry.Wait.String()}, []string{"TF_SD_ORDERS", "SD_INB.TF_SD_ORDERS", "15s"})
	_, err = p.Find("TC_SD_NIGHLY")
	failsWith(t, err, "did you mean TC_SD_NIGHTLY?")
}

func TestDefaultsAndTextAsTyped(t *testing.T) {
	p := load(t, "", files{"weir.yaml": sample(t, "everything.yaml")})
	flow := p.ReplicationFlows[0]
	orders, customers, payments := flow.Objects[0], flow.Objects[2], flow.Objects[3]
	equal(t, p.Spaces, []string{"SALES", "FINANCE"})
	equal(t, flow.Source.Connection, "ERP")
	equal(t, orders.Loading, project.Loading{LoadType: "initial_and_delta", AllowEmpty: true, Deletes: "apply", SchemaChange: "add"})
	equal(t, []string{orders.Container, orders.Delta.Method, orders.Target.String()}, []string{"public", "log", "SALES.orders"})
	equal(t, customers.Loading, project.Loading{LoadType: "initial_only", Deletes: "apply", SchemaChange: "add"})
	equal(t, payments.Target.String(), "FINANCE.PAYMENTS")
	equal(t, []string{payments.Columns[0].SourceColumn, *payments.Columns[3].Constant}, []string{"id", "010"})
	equal(t, p.TransformationFlows[0].Parameters, project.Parameters{"COMPANY": "0100", "RATE": "1.10", "FLAG": "no", "DAY": ""})
	equal(t, p.Table(orders.Target).KeepDeleted.Std(), 7*24*time.Hour)
	equal(t, p.Table(customers.Target).KeepDeleted.String(), "30d")
	equal(t, p.Chains[0].Tasks[4].API.Body, `{"all":[true,null],"client":"010","closed":"{{tasks.SP.outputs.closed}}","count":2}`)

	matches := flow.Expand(flow.Objects[1], []string{"orders", "Sales_2026", "sales_tmp1"})
	equal(t, []string{fmt.Sprint(len(matches)), matches[0].Target.String()}, []string{"1", "SALES.Sales_2026"})
}

func TestEnvironmentOverrides(t *testing.T) {
	t.Setenv("WEIR_ENV", "PROD")
	t.Setenv("WEIR_DATA_DIR", "/data")
	p := load(t, "", files{"weir.yaml": sample(t, "everything.yaml"), ".env.prod": "PROD_URL=postgres://prod\nTHREADS=12"})
	equal(t, []any{p.Env, p.DataDir, p.Protected}, []any{"prod", "/data/prod", true})
	equal(t, p.ReplicationFlows[0].Threads, project.Threads{Source: 8, Target: 2})
	equal(t, *p.Chains[0].Schedule, project.Schedule{Every: project.Duration(15 * time.Minute), Start: "2026-01-01", CatchUp: "once"})
	erp, err := p.Endpoint("erp")
	must(t, err)
	equal(t, erp.Keys, any(connector.Config{URL: "postgres://prod", MaxConnections: 8}))
	settings, err := p.Settings()
	must(t, err)
	equal(t, []any{settings.TimeZone.String(), settings.MemoryLimit, settings.MaxThreads}, []any{"Europe/Madrid", int64(8e9), 12})

	_, err = folder(t, "prdo", files{"weir.yaml": sample(t, "everything.yaml")}).Load()
	failsWith(t, err, "there is no environment prdo; did you mean prod?")
	equal(t, load(t, "dev", files{"weir.yaml": "", ".env.dev": ""}).Env, "dev")
}

func TestFilesAndSpaces(t *testing.T) {
	f := folder(t, "", files{
		"weir.yaml":                "space: A\nviews: {V: {sql: select 1}}",
		"flows/deep/er/b.yml":      "space: B\nviews: {V: {sql_file: beside.sql}}\n---\nviews: {W: {sql_file: sql/top.sql}}",
		"flows/deep/er/beside.sql": "select 2",
		"sql/top.sql":              "select 3",
		"flows/.#lock.yaml":        "not: yaml: at all",
		"elsewhere/linked.yaml":    "space: a\nviews: {X: {sql: select 4}}",
	})
	must(t, os.Symlink("../elsewhere", filepath.Join(f.Dir, "flows/link")))
	must(t, os.Symlink("..", filepath.Join(f.Dir, "flows/deep/loop")))
	p, err := f.Load()
	must(t, err)
	var got []string
	for _, v := range p.Views {
		got = append(got, fmt.Sprint(v.Name, " ", v.SQL.At, " ", v.SQL.Text))
	}
	equal(t, got, []string{"A.V weir.yaml:2 select 1", "B.V flows/deep/er/beside.sql:1 select 2", "main.W sql/top.sql:1 select 3", "A.X flows/link/linked.yaml:2 select 4"})
	_, err = p.Find("V")
	failsWith(t, err, "write A.V or B.V")
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := files{"weir.yaml": "views:\n  V:\n    sql_file: v.sql\n  W:\n    sql: |\n      select\n      'é'\n", "v.sql": "select\n'é'\n"}
	want, err := load(t, "", clean).Snapshot()
	must(t, err)
	for name, save := range map[string]func(string) string{
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"no last line end": func(s string) string { return strings.TrimSuffix(s, "\n") },
		"BOM":              func(s string) string { return "\uFEFF" + s },
		"UTF-16": func(s string) string {
			var wide []byte
			for _, r := range "\uFEFF" + s {
				wide = append(wide, byte(r), byte(r>>8))
			}
			return string(wide)
		},
	} {
		got, err := load(t, "", files{"weir.yaml": save(clean["weir.yaml"]), "v.sql": save(clean["v.sql"])}).Snapshot()
		must(t, err)
		equal(t, name+string(got), name+string(want))
	}
	_, err = folder(t, "", files{"weir.yaml": clean["weir.yaml"], "v.sql": "select\n'\xe9'"}).Load()
	failsWith(t, err, "v.sql:2: this is not UTF-8 text")
}

func TestSQLKnowsItsLines(t *testing.T) {
	for _, sql := range []string{
		"|\n      select a,\n\n        b\n      from wrong\n    description: x",
		">\n      select a,\n\n        b\n      from wrong\n    description: x",
		"select a,\n      b,\n\n      c\n      from wrong\n    description: x",
		"\n      select a,\n      b,\n      c\n      from wrong # why\n",
		"\"select a,\n      b,\n      c,\n      d\n      from wrong\"",
	} {
		p, err := project.Parse("views:\n  V:\n    sql: " + sql)
		must(t, err)
		s := p.Views[0].SQL
		equal(t, s.PosAt(strings.Index(s.Text, "wrong")).String()+sql, "weir.yaml:7"+sql)
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	p, err := project.Parse(`
procedures:
  A: &common {sql: select 1, timeout: 5m}
  B: {<<: *common, timeout: 1d12h}`)
	must(t, err)
	equal(t, []string{p.Procedures[1].SQL.Text, p.Procedures[1].Timeout.String()}, []string{"select 1", "36h"})
}

func TestDefinitionsIgnorePlaces(t *testing.T) {
	text := sample(t, "everything.yaml")
	one, err := json.Marshal(load(t, "", files{"weir.yaml": text}))
	must(t, err)
	other, err := json.Marshal(load(t, "", files{"weir.yaml": "# moved down\n\n" + text}))
	must(t, err)
	equal(t, string(one), string(other))
}

func BenchmarkLoad(b *testing.B) {
	var large strings.Builder
	large.WriteString("transformation_flows:\n")
	for i := range 2000 {
		fmt.Fprintf(&large, "  TF_%d:\n    target: T_%d\n    key: [id]\n    sql: |\n      select id, amount\n      from T_%d\n", i, i, i/2)
	}
	for name, text := range map[string]string{"reference": sample(b, "reference.yaml"), "2000": large.String()} {
		f := folder(b, "", files{"weir.yaml": text})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := f.Load()
				must(b, err)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f, "reference.yaml"))
	f.Add(sample(f, "everything.yaml"))
	f.Add("views: {A: &a {sql: >\n  x}, B: {<<: *a}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "sql_file") {
			t.Skip("it would read whatever file the fuzzer names")
		}
		p, err := project.Parse(text, projecttest.Types...)
		if err != nil {
			failsWith(t, err, "weir.yaml:")
			return
		}
		stored, err := p.Snapshot()
		must(t, err)
		restored, err := project.Folder{Dir: t.TempDir(), Env: p.Env}.Restore(stored)
		must(t, err)
		again, err := restored.Snapshot()
		must(t, err)
		equal(t, string(again), string(stored))
	})
}
