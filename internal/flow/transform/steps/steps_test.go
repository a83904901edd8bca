package steps_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/flow/transform/steps"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

// parse returns the graph of a flow whose steps are given one to a line.
func parse(t *testing.T, conn *duck.Conn, lines string) (*steps.Graph, error) {
	t.Helper()
	p, err := project.Parse("transformation_flows:\n  TF:\n    target: result\n    steps:\n      " + strings.ReplaceAll(lines, "\n", "\n      "))
	require.NoError(t, err)
	return steps.Parse(t.Context(), conn, p, p.Object(project.ParseName("TF", project.DefaultSpace)))
}

func TestStepsGiveTheRowsOfTheirSQL(t *testing.T) {
	conn := ducktest.Connect(t)
	require.NoError(t, conn.Script(t.Context(), `
		create table orders as from (values (10, 1, 5), (11, 1, 7), (12, 2, 1)) t(id, customer, amount);
		create table customers as from (values (1, 'north'), (3, 'west')) t(customer, region)`))
	const o, c = "o: {table: orders}\n", "c: {table: customers}\n"
	for lines, want := range map[string]string{
		o + "big: {input: o, filter: amount > 1 -- not the small, select: [id]}":                                                                "10 11",
		o + "sums: {input: o, group_by: [customer as c], aggregate: [sum(amount) as total]}":                                                    "1,12 2,1",
		o + "rounded: {input: o, select: [round(amount / 3, 1) as third], filter: id = 10}":                                                     "1.7",
		o + "latest: {input: o, deduplicate: [customer], order_by: [id desc]}":                                                                  "11,1,7 12,2,1",
		o + "once: {input: o, select: [customer], distinct: true}":                                                                              "1 2",
		o + "own: {input: o, sql: 'select max(id) from input;'}":                                                                                "12",
		o + c + "both: {union: [o, c]}\nn: {input: both, aggregate: [count(id), count(customer), count(region)]}":                               "3,5,2",
		o + c + "j: {join: [o, c], using: [customer]}\nlast: {input: j, select: [id, region]}":                                                  "10,north 11,north",
		o + c + "j: {join: [o, c], type: left, condition: o.customer = c.customer}\nlast: {input: j, select: [o.id], filter: c.region is null}": "12",
	} {
		graph, err := parse(t, conn, lines)
		require.NoError(t, err, lines)
		output, err := graph.Output()
		require.NoError(t, err, lines)
		rows, err := conn.Texts(t.Context(), "select concat_ws(',', *columns(*)) from ("+graph.Rows(output).SQL.Text+"\n) order by 1")
		require.NoError(t, err, lines)
		assert.Equal(t, want, strings.Join(rows, " "), lines)
	}
}

func TestAStepInASubqueryIsAnInputAndAnyOtherNameATable(t *testing.T) {
	graph, err := parse(t, ducktest.Connect(t), "last: {input: o, filter: id in (select id from kept) and id not in (select id from lost)}\no: {table: orders}\nkept: {sql: select 1 as id}")
	require.NoError(t, err)
	assert.Equal(t, []string{"o", "kept"}, graph.Inputs()["last"])
	var tables []string
	for _, read := range graph.Reads() {
		tables = append(tables, read.Name.Name)
	}
	assert.ElementsMatch(t, []string{"orders", "lost"}, tables)
}

func TestAGraphHasNoCycleAndOneOutput(t *testing.T) {
	conn := ducktest.Connect(t)
	_, err := parse(t, conn, "a: {sql: from b}\nb: {sql: from a}")
	require.ErrorContains(t, err, "steps read each other in a cycle: a -> b -> a")

	graph, err := parse(t, conn, "a: {table: orders}\nb: {table: customers}")
	require.NoError(t, err)
	_, err = graph.Output()
	require.ErrorContains(t, err, "no step reads a or b")
	_, err = graph.Find("c")
	assert.ErrorContains(t, err, "has no step c")
}
