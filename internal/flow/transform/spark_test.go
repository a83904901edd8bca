package transform_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/transform"
	"weir/internal/flow/transform/sparkconnect"
	pb "weir/internal/flow/transform/sparkconnect/connectpb"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
	"weir/internal/testkit/sparktest"
	"weir/internal/warehouse/store"
)

// sparkWorld has the table Items in a file space, and the flow TF on a scripted Spark, which writes no files.
type sparkWorld struct {
	*world
	spark *sparktest.Scripted
}

const (
	copyItems = "sql: select id from Items"
	// The statements that a test has to answer are told by these texts.
	countsOfDifference = "select count_if("
	countsOfChecks     = "FILTER (WHERE"
	countOfRows        = "select count(*) from "
)

// onScriptedSpark answers the statements that hold one of the texts. By default a query has the column id, and its result equals the target.
func onScriptedSpark(t *testing.T, flow string, answers map[string]sparktest.Answer) sparkWorld {
	t.Helper()
	defaults := map[string]sparktest.Answer{
		countsOfDifference: {Row: []string{"0", "0", "0", ""}}, countsOfChecks: {Row: []string{"0", "0"}}, countOfRows: {Row: []string{"1"}},
	}
	w := sparkWorld{newWorld(t), sparktest.Script(t, func(sql string) sparktest.Answer {
		for _, some := range []map[string]sparktest.Answer{answers, defaults} {
			for text, answer := range some {
				if strings.Contains(sql, text) {
					return answer
				}
			}
		}
		return sparktest.Answer{Columns: []*pb.DataType_Field{idColumn}}
	})}
	w.defineOn(t.TempDir(), flow)
	w.store.UseLakes(func() (*project.Project, error) { return w.project, nil })
	w.create("Items", "select range::int as id from range(3)", "id")
	return w
}

var idColumn = &pb.DataType_Field{Name: "id", DataType: &pb.DataType{Kind: &pb.DataType_Integer{}}}

// defineOn puts the flow's keys on line 7.
func (w sparkWorld) defineOn(folder, flow string) {
	w.Helper()
	var err error
	w.project, err = project.Parse(fmt.Sprintf(`connections:
  FILES: {type: files, url: %q}
  SPARK: {type: spark, url: %q}
spaces:
  main: {storage: files, connection: FILES, runtime: SPARK}
transformation_flows:
  TF: {target: T, %s}
`, folder, w.spark.URL, flow), projecttest.With(sparkconnect.Kind)...)
	require.NoError(w, err)
}

func (w sparkWorld) check(offline bool) (schemas map[ident.Name]change.Schema, err error) {
	job := w.job("TF")
	job.Offline = offline
	err = w.store.View(w.Context(), func(tx *store.Tx) error {
		schemas, err = w.runner.Check(w.Context(), tx, job)
		return err
	})
	return schemas, err
}

func (w sparkWorld) sent(text string) bool {
	return slices.ContainsFunc(w.spark.Statements(), func(sql string) bool { return strings.Contains(sql, text) })
}

func TestOnlySparkTellsAFlowsColumns(t *testing.T) {
	w := onScriptedSpark(t, copyItems, nil)
	_, err := w.check(true)
	require.ErrorIs(t, err, transform.ErrNeedsSpark)
	reads, err := transform.Reads(t.Context(), nil, w.project, w.job("TF").Object)
	require.NoError(t, err)
	assert.Equal(t, name("Items"), reads[0].Name)
	assert.Empty(t, w.spark.Statements())

	schemas, err := w.check(false)
	require.NoError(t, err)
	assert.Equal(t, change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}}, Key: []string{"id"}}, schemas[name("T")])
}

func TestSparkReadsOnlyTablesOfFileSpaces(t *testing.T) {
	w := onScriptedSpark(t, "sql: select id from local.O", nil)
	_, err := transform.Reads(t.Context(), nil, w.project, w.job("TF").Object)
	assert.ErrorContains(t, err, "can't read local.O, because it is not a table in a file space")
}

func TestSparksErrorNamesTheUsersTableAndLine(t *testing.T) {
	w := onScriptedSpark(t, "sql: select nope from Items", map[string]sparktest.Answer{
		"nope": {Error: "[UNRESOLVED_COLUMN] _weir_source_1 has no column `nope`. SQLSTATE: 42703"},
	})
	w.fails("TF", "weir.yaml:7", "Spark: Items has no column `nope`")
}

func TestAFlowOnSparkDoesNoMoreThanItsSourcesChangesNeed(t *testing.T) {
	w := onScriptedSpark(t, copyItems, nil)
	w.run("TF", "full")
	before := len(w.spark.Statements())
	w.run("TF", "unchanged")
	assert.Len(t, w.spark.Statements(), before, "an unchanged run needs no Spark")

	w.delete("Items", "id = 1")
	explanation, err := w.runner.Explain(t.Context(), w.job("TF"), true)
	require.NoError(t, err)
	assert.True(t, explanation.Incremental)
	w.run("TF", "incremental")
	assert.True(t, w.sent("position_deletes"))

	w.upsert("Items", "select range::int from range(1000)")
	assert.Contains(t, w.run("TF", "full").Reason, "too large a share")
}

func TestAFlowOnSparkFallsBackToAFullRun(t *testing.T) {
	for reason, c := range map[string]struct {
		flow    string
		answers map[string]sparktest.Answer
	}{
		"the incremental SQL failed":     {copyItems, map[string]sparktest.Answer{"_weir_file in": {Error: "out of memory"}}},
		"affects too much of the result": {copyItems, map[string]sparktest.Answer{countOfRows: {Row: []string{"3000000"}}}},
		"my_function":                    {"sql: select id from Items where my_function(id)", map[string]sparktest.Answer{"show user functions": {Row: []string{"db.my_function"}}}},
		"selects no unchanged source":    {"sql: select id + 1 as id from Items", nil},
	} {
		w := onScriptedSpark(t, c.flow, c.answers)
		w.run("TF", "full")
		w.upsert("Items", "select 7")
		assert.Contains(t, w.run("TF", "full").Reason, reason)
	}
}

func TestAFirstRunThatFailsOnSparkLeavesNoTable(t *testing.T) {
	oneInsert := sparktest.Answer{Row: []string{"1", "0", "0", ""}}
	for says, answers := range map[string]map[string]sparktest.Answer{
		"two rows have the key id = 7":          {countsOfDifference: {Row: []string{"1", "0", "0", "id = 7"}}},
		"the disk is full":                      {countsOfDifference: oneInsert, "insert into": {Error: "the disk is full"}},
		"another program has changed the table": {countsOfDifference: oneInsert, "insert into": {Error: "Found conflicting files"}},
		"not where weir reads it":               {countsOfDifference: oneInsert},
	} {
		w := onScriptedSpark(t, copyItems, answers)
		w.fails("TF", says)
		assert.Nil(t, w.table("T"), says)
	}
}

func TestAFailedCheckStopsARunOnSparkBeforeItWrites(t *testing.T) {
	checked := []*pb.DataType_Field{idColumn, {Name: "_weir_check_1", DataType: &pb.DataType{Kind: &pb.DataType_Boolean{}}}}
	w := onScriptedSpark(t, copyItems+", checks: [{assert: id > 0}]", map[string]sparktest.Answer{
		countsOfChecks: {Row: []string{"0", "1", "id = 0", "3"}}, "(id > 0)": {Columns: checked},
	})
	w.fails("TF", `the check "id > 0" fails for 1 row, such as the one with id = 0`)
	assert.Nil(t, w.table("T"))
}

func TestSimulatingAndVerifyingOnSparkWriteNothing(t *testing.T) {
	answers := map[string]sparktest.Answer{}
	w := onScriptedSpark(t, copyItems, answers)
	w.run("TF", "full")
	answers[countsOfDifference] = sparktest.Answer{Row: []string{"1", "0", "0", ""}}
	answers["|| ': ' ||"] = sparktest.Answer{Row: []string{"missing: id = 7", "0"}}
	answers["as _weir_0"] = sparktest.Answer{Row: []string{"7"}}

	job := w.job("TF")
	job.Simulate, job.Reload = true, true
	assert.Equal(t, &api.Sample{Columns: []string{"id"}, Rows: [][]*string{{new("7")}}}, w.runJob(job, "full +1").Sample)
	verification, err := w.runner.Verify(t.Context(), w.job("TF"), false)
	require.NoError(t, err)
	assert.Equal(t, []string{"missing: id = 7"}, verification.Tables[0].Keys)
	assert.False(t, w.sent("insert into"))
}

func TestCheckRuntimeSaysWhatSparkLacks(t *testing.T) {
	w := onScriptedSpark(t, copyItems, map[string]sparktest.Answer{"set catalog": {Error: "Cannot find catalog plugin class"}})
	require.ErrorContains(t, transform.CheckRuntime(t.Context(), w.project, "SPARK"), "put Iceberg's runtime on the server's class path")

	w.defineOn("s3://lake?profile=sales", copyItems)
	assert.ErrorContains(t, transform.CheckRuntime(t.Context(), w.project, "SPARK"), "FILES: Spark can't use the AWS profile sales")
}
