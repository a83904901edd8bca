package lineage_test

import (
	"strings"
	"testing"

	"weir/internal/definitions/lineage"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

// build takes the words of each object's SQL for what it reads, and those after > for what it writes.
func build(t *testing.T, yaml string, stored ...lineage.Stored) (*lineage.Graph, error) {
	p, err := project.Parse(yaml, projecttest.Types...)
	if err != nil {
		t.Fatal(err)
	}
	links := map[project.Object]lineage.Links{}
	add := func(o project.Object, sql project.SQL) {
		var l lineage.Links
		reads, writes, _ := strings.Cut(sql.Text, ">")
		for word := range strings.FieldsSeq(reads) {
			l.Reads = append(l.Reads, lineage.Reference{Name: project.ParseName(word, "main"), At: sql.At})
		}
		for word := range strings.FieldsSeq(writes) {
			l.Writes = append(l.Writes, project.ParseName(word, "main"))
		}
		links[o] = l
	}
	for _, o := range p.Views {
		add(o, o.SQL)
	}
	for _, o := range p.TransformationFlows {
		add(o, o.SQL)
	}
	for _, o := range p.Procedures {
		add(o, o.SQL)
	}
	return lineage.Build(p, links, stored)
}

const pipeline = `
connections: {ERP: {type: sqlite, path: erp.db}}
replication_flows:
  RF_ONE: {source: {connection: ERP}, objects: [orders, notes]}
  RF_MANY: {source: {connection: ERP}, target: {prefix: x_}, objects: [sales_*], exclude_objects: [sales_old]}
views:
  V: {sql: orders_Delta x_sales_eu}
  V_KEPT: {sql: SILVER, persist: true}
transformation_flows:
  TF_GOLD: {target: GOLD, sql: V_KEPT SILVER WORK}
  TF_SILVER: {target: SILVER, sql: V}
procedures:
  SP: {sql: GOLD WORK > WORK}
task_chains:
  TC_ALL: {tasks: [{run: RF_ONE}]}
`

func TestSelections(t *testing.T) {
	g, err := build(t, pipeline)
	if err != nil {
		t.Fatal(err)
	}
	for selection, want := range map[string]string{
		"+TF_SILVER":  "RF_ONE RF_MANY TF_SILVER<RF_ONE<RF_MANY",
		"+silver":     "RF_ONE RF_MANY TF_SILVER<RF_ONE<RF_MANY",
		"RF_MANY+":    "RF_MANY TF_SILVER<RF_MANY V_KEPT<TF_SILVER TF_GOLD<TF_SILVER<V_KEPT",
		"tf_*":        "TF_SILVER TF_GOLD<TF_SILVER",
		"main.*_GOLD": "TF_GOLD",
		"*":           "RF_ONE RF_MANY TF_SILVER<RF_ONE<RF_MANY V_KEPT<TF_SILVER SP TF_GOLD<TF_SILVER<V_KEPT<SP",
		"TC_*":        "TC_ALL",
		"notes+":      "notes+ selects nothing that can run; `weir status` lists what there is",
		"+TF_GOLT":    "there is no object or table TF_GOLT; did you mean main.TF_GOLD?",
		"A+B":         "A+B is not a selection; write +NAME, NAME+, +NAME+ or a pattern such as TF_*",
	} {
		steps, err := g.Select(selection)
		var words []string
		for _, step := range steps {
			word := step.Object.Head().Name.Name
			for _, before := range step.After {
				word += "<" + before.Head().Name.Name
			}
			words = append(words, word)
		}
		if err != nil {
			words = append(words, err.Error())
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", selection, got, want)
		}
	}
}

func TestLineageLeavesOutAFlowsOtherSources(t *testing.T) {
	g, err := build(t, pipeline)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, node := range g.Node(project.ParseName("V", "main")).Lineage().Upstream {
		got = append(got, node.ID)
	}
	if want := "ERP:orders main.RF_ONE ERP:sales_eu main.RF_MANY main.orders main.x_sales_eu"; strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestACycleIsNamed(t *testing.T) {
	_, err := build(t, strings.Replace(pipeline, "orders_Delta", "GOLD", 1))
	if want := "there is a cycle: main.V -> main.TF_SILVER -> main.SILVER -> main.V_KEPT -> main.TF_GOLD -> main.GOLD -> main.V;"; err == nil ||
		!strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "weir.yaml:") {
		t.Errorf("got %v", err)
	}
}

func TestDanglingNames(t *testing.T) {
	kept := lineage.Stored{Name: project.ParseName("KEPT", "main")}
	g, err := build(t, strings.Replace(pipeline, "orders_Delta", "KEPT ordres x_sales_old", 1), kept)
	if err != nil {
		t.Fatal(err)
	}
	want := "weir.yaml:7: there is no table or view main.ordres; did you mean main.orders?\n" +
		"weir.yaml:7: there is no table or view main.x_sales_old; did you mean main.x_sales_eu?"
	if got := g.Dangling(); got == nil || got.Error() != want {
		t.Errorf("got %v", got)
	}
}
