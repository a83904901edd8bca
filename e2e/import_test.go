package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/testkit/pgtest"
)

func (p *Project) imported(args ...string) (result api.Imported) {
	p.JSON(&result, append([]string{"import"}, args...)...)
	return result
}

func fates(result api.Imported, fate api.ImportOutcome) (names []string) {
	for _, o := range result.Objects {
		if o.Outcome == fate {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(o.Name, "main.")+": "+o.Reason, ": "))
		}
	}
	return names
}

func absolute(t *testing.T, parts ...string) string {
	path, err := filepath.Abs(filepath.Join(parts...))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnImportedPipelineRuns(t *testing.T) {
	t.Parallel()
	db, shop := pgtest.New(t), absolute(t, "..", "internal", "definitions", "datasphere", "testdata", "shop.json")
	db.Exec("create table orders (id int primary key, region text, amount numeric(9,2)); insert into orders values (1, 'DE', 100), (2, 'ES', 5.9), (3, 'FR', 7), (4, 'DE', null)")
	r := replica{NewProject(t, "", "SHOP_URL="+db.URL), t, db}
	left := strings.Join(fates(r.imported(shop), api.NotConverted), "\n")
	for _, says := range []string{"RF_Elsewhere: weir has no connector for BIGQUERY", "TC_Elsewhere: there is no object RF_Elsewhere", "convert_currency",
		"OnConverted: there is no table or view main.Converted", "Scripted: it is written in SQLScript", "AM_Sales"} {
		if !strings.Contains(left, says) {
			t.Errorf("the report lacks %q:\n%s", says, left)
		}
	}
	r.OK("check")
	r.Run("TC_All")
	r.expect("from Totals order by 1", "DE:100.00:6 ES:5.90:4")
	r.expect("from Top order by 1", "1:it's\ntwo lines 5:")
	db.Exec("delete from orders where id = 4; update orders set amount = 50 where id = 2")
	r.Run("TC_All")
	r.expect("from Gross order by 1", "1:120.00 2:60.00")
	r.expect("from Scores order by 1", "1:big 2:big 4:small")

	r.Write("flows/shop.yaml", "# mine\n"+r.Read("flows/shop.yaml"))
	if again := r.imported(shop); len(again.Files) > 0 || !strings.HasPrefix(r.Read("flows/shop.yaml"), "# mine") {
		t.Errorf("a second import wrote %v", again.Files)
	}
}

func TestEverySampleOfDataspheresImportsAndItsViewsRun(t *testing.T) {
	t.Parallel()
	samples, _ := filepath.Glob(absolute(t, "..", "..", "shared", "data", "datasphere", "*.json"))
	if len(samples) == 0 {
		t.Skip("the samples are not beside the repository")
	}
	db, p := pgtest.New(t), NewProject(t, "")
	var views []string
	for _, sample := range samples {
		result := p.imported(sample)
		if left := fates(result, api.NotConverted); len(left) > 0 {
			t.Errorf("%s: %v", sample, left)
		}
		for _, o := range result.Objects {
			if o.Kind == "view" {
				space, name, _ := strings.Cut(o.Name, ".")
				views = append(views, ident.Name{Space: space, Name: name}.SQL())
			}
		}
		for _, file := range result.Files {
			p.Write(file, regexp.MustCompile(`type: hana, url: "[^"]*"`).ReplaceAllLiteralString(p.Read(file), `type: postgres, url: "`+db.URL+`"`))
		}
		createRemoteTables(t, db, sample)
	}
	p.OK("check", "--offline")
	p.OK("deploy")
	if len(views) != 7 {
		t.Errorf("views: %v", views)
	}
	for _, view := range views {
		p.OK("sql", "from "+view)
	}
	p.OK("sql", "--write", "insert into DQMSampleData (ID, ADDR_ASMT_INFO, ADDR_ASMT_LEVEL) values (1, 'C', 'PN')")
	if got := p.Value("select Address_Validity || Address_Level || Geocode_Level from DQMSampleData_SQL"); got != "ValidStreetUnassigned" {
		t.Errorf("got %s", got)
	}
}

func createRemoteTables(t *testing.T, db *pgtest.Database, sample string) {
	var export struct {
		Definitions map[string]struct {
			Entity   string `json:"@DataWarehouse.remote.entity"`
			Elements map[string]struct{ Type string }
		}
	}
	if data, err := os.ReadFile(sample); err != nil || json.Unmarshal(data, &export) != nil {
		t.Fatalf("%s can't be read: %v", sample, err)
	}
	for _, d := range export.Definitions {
		if path := strings.Split(d.Entity, "\x7f"); len(path) == 3 {
			var columns []string
			for name, element := range d.Elements {
				columns = append(columns, ident.Quote(name)+map[bool]string{true: " text", false: " numeric(20,2)"}[element.Type == "cds.String"])
			}
			db.Exec(fmt.Sprintf("create schema %s; create table %[1]s.%s (%s)", ident.Quote(path[1]), ident.Quote(path[2]), strings.Join(columns, ", ")))
		}
	}
}

func zipOf(files ...string) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for i := 0; i < len(files); i += 2 {
		w, _ := archive.Create(files[i])
		_, _ = io.WriteString(w, files[i+1])
	}
	_ = archive.Close()
	return content.String()
}

func TestABadFileIsRefusedAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	const table = `{"definitions": {"T": {"kind": "entity", "elements": {"a": {"type": "cds.Date"}}}}}`
	sound := zipOf("package.yaml", "format: 1", "flows/1.yaml", "views: {V: {sql: select 1}}")
	for says, content := range map[string]string{
		"cut off":                   table[:40],
		"cut off or damaged":        sound[:len(sound)-30],
		"line 2":                    "{\n'definitions': {}}",
		"deeper than the limit":     `{"definitions": ` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + "}",
		"larger than the limit":     table + strings.Repeat(" ", 64<<20),
		"no export of Datasphere's": `{"name": "package.json"}`,
		"outside the project":       zipOf("package.yaml", "format: 1", "flows/../../x.yaml", "views: {}"),
		"holds its scripts itself":  zipOf("package.yaml", "format: 1", "flows/1.yaml", "views: {V: {sql_file: ../x.sql}}"),
		"upgrade weir":              zipOf("package.yaml", "format: 2"),
		"unpacks to more":           zipOf("package.yaml", "format: 1"+strings.Repeat(" ", 64<<20)),
	} {
		p, file := NewProject(t, ""), filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		p.Weir("import", file).Expect(2, says)
		if entries, _ := os.ReadDir(p.Dir); len(entries) > 0 {
			t.Errorf("%s: wrote %v", says, entries)
		}
	}
}

const transported = `
space: SD
settings: {time_zone: Europe/Madrid}
spaces: {SD: {share: {FIN: [t]}}}
environments:
  test: {overrides: {RF: {threads: {source: 3}}, TC: {schedule: {cron: "5 4 * * *"}}}}
connections:
  ERP: {type: postgres, url: "%s?password=typed-secret"}
  UNUSED: {type: sqlite, path: x.db}
tables: {t: {history: true}}
replication_flows:
  RF: {source: {connection: ERP}, objects: [t]}
views: {UNRELATED: {sql: select 1}}
task_chains:
  TC:
    schedule: {cron: "0 6 * * *"}
    tasks: [{run: RF}, {run: FIN.TF, after: [RF]}]
---
space: FIN
transformation_flows:
  TF: {target: loud, sql_file: loud.sql, parameters: {CLIENT: 010}}
`

func TestAPackageRunsElsewhereWithTheSameSettings(t *testing.T) {
	t.Parallel()
	db, file := pgtest.New(t), filepath.Join(t.TempDir(), "sales.zip")
	db.Exec(plain)
	from := NewProject(t, fmt.Sprintf(transported, strings.Split(db.URL, "?")[0]), "WEIR_ENV=test")
	from.Write("loud.sql", "select id, upper(v) || $CLIENT as v from SD.t\n")
	from.OK("deploy")
	from.OK("set", "RF", "threads.target=2")
	from.OK("export", "TC", "-o", file)

	to := replica{NewProject(t, "# production\nname: prod\n", "ERP_URL="+db.URL), t, db}
	if shown := to.imported(file, "--dry-run"); shown.Written || fmt.Sprint(fates(shown, api.Added)) != "[time_zone SD ERP SD.t SD.RF SD.TC FIN.TF]" {
		t.Errorf("shown: %+v", shown)
	}
	to.imported(file)
	if text := to.Read("flows/sales.yaml"); strings.Contains(text, "typed-secret") || !strings.Contains(text, "threads: {source: 3, target: 2}") {
		t.Errorf("imported:\n%s", text)
	}
	to.Run("TC")
	to.expect("from FIN.loud order by 1", "1:A010 2:B010 3:C010")
	to.expect("select count(*) from t_History", "3")
	next := []string{"schedule", "next", "TC", "--from", "2026-01-01T00:00:00Z", "-n", "2"}
	if got, want := to.OK(next...), from.OK(next...); got != want || !strings.Contains(got, ":05:00") {
		t.Errorf("due at\n%swant\n%s", got, want)
	}

	to.Write("flows/sales_fin.yaml", "# ours\n"+to.Read("flows/sales_fin.yaml"))
	from.Write("loud.sql", "select id, v || '!' as v from SD.t\n")
	from.OK("export", "FIN.TF", "-o", file)
	to.Weir("import", file).Expect(1, "FIN.TF: sql", "Nothing was written")
	to.imported(file, "--yes")
	to.Run("TC")
	to.expect("select v from FIN.loud where id = 1", "a!")
	if !strings.HasPrefix(to.Read("flows/sales_fin.yaml"), "# ours") {
		t.Error("the comment is gone")
	}
}

func TestAPackageHasTheTablesThatNoFileDeclares(t *testing.T) {
	t.Parallel()
	from, file := NewProject(t, "views: {V: {sql: select name from VENDORS join NOTES using (id)}}"), filepath.Join(t.TempDir(), "v.zip")
	from.Write("vendors.csv", "id,name\n1,Acme\n")
	load := []string{"load", filepath.Join(from.Dir, "vendors.csv"), "VENDORS", "--key", "id"}
	from.OK(load...)
	from.OK("sql", "--write", "create table NOTES (id int primary key)")
	from.OK("export", "V", "-o", file)

	fresh, loaded := NewProject(t, ""), NewProject(t, "name: loaded")
	fresh.imported(file)
	fresh.OK(load...)
	loaded.OK(load...)
	if kept := fates(loaded.imported(file), api.Kept); len(kept) != 1 {
		t.Errorf("kept: %v", kept)
	}
	for _, p := range []*Project{fresh, loaded} {
		p.OK("deploy")
		p.OK("sql", "--write", "insert or replace into NOTES values (1)")
		if got := p.Value("from V"); got != "Acme" {
			t.Errorf("got %s", got)
		}
	}
}

func TestImportedViewsGiveHANAsResults(t *testing.T) {
	t.Parallel()
	p, export := NewProject(t, ""), absolute(t, "..", "internal", "definitions", "datasphere", "testdata", "results.json")
	if left := fates(p.imported(export), api.NotConverted); len(left) != 1 || !strings.Contains(left[0], "TC: it has a link from node 9") {
		t.Errorf("not converted: %v", left)
	}
	p.OK("deploy")
	p.OK("sql", "--write", "insert into T values (1, 1, 9, null, '2020-01-31'), (2, 2, null, 'a', null)")
	p.Run("TF")
	for query, want := range map[string]string{
		"select ID from First": "2",
		"select concat_ws(' ', *columns(*)) from Calls where ID = 1":  "1 2020 4 2020-Q1 9 2 2",
		"select concat_ws(' ', *columns(*)) from Calls where ID = 2":  "2 ax 1 1",
		"select sum(ID) from Typed":                                   "3",
		"select count(ID) || ' ' || count(Unmapped) from Transformed": "2 0",
	} {
		if got := p.Value(query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
	if again := p.imported(export); len(again.Files) > 0 {
		t.Errorf("a second import wrote %v", again.Files)
	}
}

func TestAPatternExportsWhatDoesNotRunToo(t *testing.T) {
	t.Parallel()
	p := NewProject(t, `
tables: {WORK: {open: true, columns: [{name: a, type: int}]}}
views: {V: {sql: select 1 as a}}
transformation_flows: {TF: {target: T, sql: select 1 as a}}
task_chains: {TC: {schedule: {every: 1h}, tasks: [{run: TF}]}}
`)
	for selection, want := range map[string]string{"*": "[TC TF V WORK]", "V*": "[V]", "T*": "[TC TF]"} {
		var packed api.Package
		p.JSON(&packed, "export", selection, "-o", filepath.Join(t.TempDir(), "p.zip"))
		names := fates(api.Imported{Objects: packed.Objects}, "")
		slices.Sort(names)
		if fmt.Sprint(names) != want {
			t.Errorf("%s packs %v, want %s", selection, names, want)
		}
	}
}
