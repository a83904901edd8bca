package engine_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/memtest"
)

func importDatasphere(t *testing.T, p *enginetest.Project, name string) api.Imported {
	t.Helper()
	content := must(os.ReadFile(filepath.Join("..", "definitions", "datasphere", "testdata", name)))(t)
	return must(p.Import(t.Context(), api.ImportRequest{File: name, Content: content}))(t)
}

// export returns a request that imports a package of an object.
func export(t *testing.T, p *enginetest.Project, name string) api.ImportRequest {
	t.Helper()
	return api.ImportRequest{File: "sales.zip", Content: must(p.Export(t.Context(), api.ExportRequest{Names: []string{name}}))(t).Content}
}

// withOutcome lists the objects that have an outcome, each with its reason.
func withOutcome(objects []api.Transported, outcome api.ImportOutcome) (names []string) {
	for _, o := range objects {
		if o.Outcome == outcome {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(o.Name, "main.")+": "+o.Reason, ": "))
		}
	}
	return names
}

func TestAnImportedPipelineRuns(t *testing.T) {
	p := newProject(t, "name: shop")
	shop := p.Database("shop", `create table orders (id int primary key, region text, amount decimal(9,2));
		insert into orders values (1, 'DE', 100), (2, 'ES', 5.9), (3, 'FR', 7), (4, 'DE', null)`)
	p.Write(".env", "SHOP_URL=postgres://localhost/shop\n")
	left := strings.Join(withOutcome(importDatasphere(t, p, "shop.json").Objects, api.NotConverted), "\n")
	for _, says := range []string{
		"RF_Elsewhere: weir has no connector for BIGQUERY", "TC_Elsewhere: there is no object RF_Elsewhere", "convert_currency",
		"OnConverted: there is no table or view main.Converted", "Scripted: it is written in SQLScript", "AM_Sales",
	} {
		assert.Contains(t, left, says)
	}
	p.Write("flows/shop.yaml", "# mine\n"+p.Read("flows/shop.yaml"))
	assert.Empty(t, importDatasphere(t, p, "shop.json").Files, "a second import changes nothing")

	p.Write("flows/shop.yaml", strings.ReplaceAll(p.Read("flows/shop.yaml"), "public", memtest.Container))
	assert.Empty(t, p.Problems())
	p.MustRun("TC_All")
	assert.Equal(t, "DE,100.00,6 ES,5.90,4", p.Rows("from Totals order by 1"))
	assert.Equal(t, "1,it's\ntwo lines 5,", p.Rows("from Top order by 1"))
	shop.Exec("delete from orders where id = 4; update orders set amount = 50 where id = 2")
	p.MustRun("TC_All")
	assert.Equal(t, "1,120.00 2,60.00", p.Rows("from Gross order by 1"))
	assert.Equal(t, "1,big 2,big 4,small", p.Rows("from Scores order by 1"))
}

func TestASecondImportRefusesWhatTheFirstDidOnARemoteTable(t *testing.T) {
	p := newProject(t, "name: remote")
	request := api.ImportRequest{File: "remote.json", Content: []byte(`{"definitions": {
		"R": {"kind": "entity", "@DataWarehouse.remote.connection": "C", "@DataWarehouse.remote.entity": "s\u007ft", "elements": {"a": {"type": "cds.Date"}}},
		"V": {"kind": "entity", "query": {"SELECT": {"from": {"ref": ["R"]}, "columns": [{"ref": ["nope"]}]}}}}}`)}
	for range 2 {
		assert.Contains(t, fmt.Sprint(withOutcome(must(p.Import(t.Context(), request))(t).Objects, api.NotConverted)), `V: Referenced column "nope"`)
	}
	assert.Contains(t, p.Read("flows/remote.yaml"), "remote_tables:")
}

func TestImportedViewsGiveHANAsResults(t *testing.T) {
	p := newProject(t, "name: results")
	left := withOutcome(importDatasphere(t, p, "results.json").Objects, api.NotConverted)
	require.Len(t, left, 1)
	assert.Contains(t, left[0], "TC: it has a link from node 9")
	p.MustDeploy()
	p.Exec("insert into T values (1, 1, 9, null, '2020-01-31'), (2, 2, null, 'a', null)")
	p.MustRun("TF")
	for query, want := range map[string]string{
		"select ID from First": "2",
		"select concat_ws(' ', *columns(*)) from Calls where ID = 1": "1 2020 4 2020-Q1 9 2 2",
		"select concat_ws(' ', *columns(*)) from Calls where ID = 2": "2 ax 1 1",
		"select sum(ID) from Typed":                                  "3",
		"select count(ID), count(Unmapped) from Transformed":         "2,0",
	} {
		assert.Equal(t, want, p.Rows(query), query)
	}
	assert.Empty(t, importDatasphere(t, p, "results.json").Files)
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

func gzipOf(text string) string {
	var content bytes.Buffer
	w, _ := gzip.NewWriterLevel(&content, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return content.String()
}

func TestABadFileIsRefusedAndNothingIsWritten(t *testing.T) {
	p := newProject(t, "name: mine")
	const table = `{"definitions": {"T": {"kind": "entity", "elements": {"a": {"type": "cds.Date"}}}}}`
	sound := zipOf("package.yaml", "format: 1", "flows/1.yaml", "views: {V: {sql: select 1}}")
	for says, content := range map[string]string{
		"cut off":                  table[:40],
		"cut off or damaged":       sound[:len(sound)-30],
		"line 2":                   "{\n'definitions': {}}",
		"deeper than the limit":    `{"definitions": ` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + "}",
		"larger than the limit":    gzipOf(table + strings.Repeat(" ", 64<<20)),
		"not a Datasphere export":  `{"name": "package.json"}`,
		"outside the project":      zipOf("package.yaml", "format: 1", "flows/../../x.yaml", "views: {}"),
		"holds its scripts itself": zipOf("package.yaml", "format: 1", "flows/1.yaml", "views: {V: {sql_file: ../x.sql}}"),
		"upgrade weir":             zipOf("package.yaml", "format: 2"),
		"unpacks to more":          zipOf("package.yaml", "format: 1"+strings.Repeat(" ", 64<<20)),
	} {
		_, err := p.Import(t.Context(), api.ImportRequest{File: "file", Content: []byte(content)})
		assert.ErrorContains(t, err, says)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), says)
	}
	assert.Len(t, must(os.ReadDir(p.Path(".")))(t), 2, "only weir.yaml and the data folder")
	assert.Equal(t, "name: mine", p.Read("weir.yaml"))
}

func TestAPackageRunsElsewhereWithTheSameSettings(t *testing.T) {
	from, ctx := newProject(t, `
space: SD
settings: {time_zone: Europe/Madrid}
spaces: {SD: {share: {FIN: [vendors]}}}
environments:
  default: {overrides: {RF: {threads: {source: 3}}, TC: {schedule: {cron: "5 4 * * *"}}}}
connections:
  ERP: {type: postgres, url: "postgres://user:typed-secret@localhost/erp"}
  UNUSED: {type: sqlite, path: x.db}
tables: {vendors: {history: true}}
replication_flows:
  RF: {source: {connection: ERP}, objects: [vendors]}
views: {UNRELATED: {sql: select 1}}
task_chains:
  TC:
    schedule: {cron: "0 6 * * *"}
    tasks: [{run: RF}, {run: FIN.TF, after: [RF]}]
---
space: FIN
transformation_flows:
  TF: {target: loud, sql_file: loud.sql, parameters: {CLIENT: 010}}
`), t.Context()
	from.Database("erp", enginetest.Purchasing)
	from.Write("loud.sql", "select id, upper(name) || $CLIENT as name from SD.vendors\n")
	from.MustDeploy()
	must(from.Set(ctx, api.SetRequest{Name: "RF", Values: map[string]string{"threads.target": "2"}}))(t)
	request := export(t, from, "TC")

	to := enginetest.New(t, "name: prod\n")
	to.Database("erp", enginetest.Purchasing)
	to.Write(".env", "ERP_URL=postgres://localhost/erp\n")
	request.DryRun = true
	shown := must(to.Import(ctx, request))(t)
	assert.False(t, shown.Written)
	assert.Equal(t, []string{"time_zone", "SD", "ERP", "SD.vendors", "SD.RF", "SD.TC", "FIN.TF"}, withOutcome(shown.Objects, api.Added))
	request.DryRun = false
	must(to.Import(ctx, request))(t)
	assert.NotContains(t, to.Read("flows/sales.yaml"), "typed-secret")
	assert.Contains(t, to.Read("flows/sales.yaml"), "threads: {source: 3, target: 2}")
	to.MustRun("TC")
	assert.Equal(t, "10,ALPHA010 20,BETA010", to.Rows("from FIN.loud order by 1"))
	assert.Equal(t, "2", to.Rows("select count(*) from vendors_History"))
	next := must(to.NextRuns(ctx, api.NextRunsRequest{Name: "TC", From: "2026-01-01", Count: 1}))(t)
	assert.Equal(t, "2026-01-01T04:05:00+01:00", next[0].Format(time.RFC3339))

	to.Write("flows/sales_fin.yaml", "# ours\n"+to.Read("flows/sales_fin.yaml"))
	from.Write("loud.sql", "select id, name || '!' as name from SD.vendors\n")
	request = export(t, from, "FIN.TF")
	refused := must(to.Import(ctx, request))(t)
	assert.False(t, refused.Written)
	assert.Equal(t, []string{"FIN.TF: sql"}, withOutcome(refused.Objects, api.Changed))
	request.Replace = true
	must(to.Import(ctx, request))(t)
	to.MustRun("TC")
	assert.Equal(t, "Alpha!", to.Rows("select name from FIN.loud where id = 10"))
	assert.Contains(t, to.Read("flows/sales_fin.yaml"), "# ours")
}

func TestAPackageHasTheTablesThatNoFileDeclares(t *testing.T) {
	from := newProject(t, "views: {V: {sql: select name from VENDORS join NOTES using (id)}}")
	from.Write("vendors.csv", "id,name\n1,Acme\n")
	load := func(p *enginetest.Project) {
		must(p.Load(t.Context(), api.LoadRequest{File: from.Path("vendors.csv"), Table: "VENDORS", Key: []string{"id"}}, ignore))(t)
	}
	load(from)
	from.Exec("create table NOTES (id int primary key)")
	request := export(t, from, "V")

	fresh, loaded := enginetest.New(t, "name: fresh"), enginetest.New(t, "name: loaded")
	must(fresh.Import(t.Context(), request))(t)
	load(fresh)
	load(loaded)
	assert.Len(t, withOutcome(must(loaded.Import(t.Context(), request))(t).Objects, api.Kept), 1)
	for _, p := range []*enginetest.Project{fresh, loaded} {
		p.MustDeploy()
		p.Exec("insert or replace into NOTES values (1)")
		assert.Equal(t, "Acme", p.Rows("from V"))
	}
}

func TestAPatternExportsWhatDoesNotRunToo(t *testing.T) {
	p := newProject(t, `
tables: {WORK: {open: true, columns: [{name: a, type: int}]}}
views: {V: {sql: select 1 as a}}
transformation_flows: {TF: {target: T, sql: select 1 as a}}
task_chains: {TC: {schedule: {every: 1h}, tasks: [{run: TF}]}}
`)
	for selection, want := range map[string][]string{"*": {"TC", "TF", "V", "WORK"}, "V*": {"V"}, "T*": {"TC", "TF"}} {
		packed := must(p.Export(t.Context(), api.ExportRequest{Names: []string{selection}}))(t)
		assert.ElementsMatch(t, want, withOutcome(packed.Objects, ""), selection)
	}
}
