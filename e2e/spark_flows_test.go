package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/files/storage"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/sparktest"
)

const itemsSource = `create table items (id int primary key, tag text, amount numeric(9,2)); insert into items values (1, 'a', 10), (2, 'b', 20), (3, null, 30);`

func TestAFlowOnSparkKeepsThePromise(t *testing.T) {
	r := onSpark(t, itemsSource, `
settings: {time_zone: Asia/Tokyo}
transformation_flows:
  TF:
    target: tags
    key: [tag]
    parameters: {RATE: "1.5", NOTE: "it's \\ $x"}
    sql: select concat(tag) as tag, id, amount * $RATE as dear, $NOTE as note, hour(timestamp_seconds(0)) as hour from items
    checks: [{assert: dear < 100, action: reject}]`)
	if sample := r.Run("TF", "--simulate").Sample; len(sample.Rows) != 3 || sample.Rows[0][0] != nil || r.Status("TF").Loaded {
		t.Errorf("the simulation showed %v", sample)
	}
	r.did(r.Run("TF"), api.Full, "first run", 3, 0, 0)
	run := r.after("update items set amount = 31 where id = 3; update items set amount = 99 where id = 2", "TF")
	r.did(run, api.Incremental, "2 rows of items changed, which affects 2 values of id", 0, 1, 1)
	r.agree(`select tag, id, (amount * 1.5)::numeric(9,3), 'it''s \ $x', 9 from items where id <> 2`, "from tags")
	if rejected := r.Value("select tag || ': ' || Rejected_By from tags_Rejected"); rejected != "b: dear < 100" || run.Rows.Rejected != 1 {
		t.Errorf("rejected %q", rejected)
	}
	r.db.Exec("insert into items values (4, null, 1)")
	r.Run("RF")
	r.Weir("run", "TF").Expect(1, "two rows have the key tag = NULL")
	r.Edit("as hour from items", "as hour, array(id) as list from items where id < 4")
	r.did(r.Run("TF"), api.Full, "the query or its settings have changed", 0, 2, 0)
	r.agree("select id, '[' || id || ']' from items where id in (1, 3)", "select id, list from tags")
}

func TestStepsAndViewsRunOnSpark(t *testing.T) {
	r := onSpark(t, itemsSource+"create table more (amount numeric(9,2), id int primary key); insert into more values (10, 7), (10, 8), (5, 1)", `
views: {V: {sql: select * from items where id > 0}}
transformation_flows:
  TF:
    target: amounts
    steps:
      items: {table: V}
      more: {table: more}
      both: {union: [items, more]}
      first: {input: both, deduplicate: [id], order_by: [amount]}
      slim: {input: first, select: ["nvl(tag, '-') as `+"`a tag`"+`", amount]}`)
	r.did(r.Run("TF"), api.Full, "first run", 5, 0, 0)
	r.did(r.after("delete from more where id in (1, 8)", "TF"), api.Full, "also in every GROUP BY and PARTITION BY", 1, 0, 2)
	r.agree("values ('a', 10.00), ('b', 20.00), ('-', 30.00), ('-', 10.00)", `select "a tag", amount from amounts`)
}

func TestSparksErrorsPointAtTheUsersLine(t *testing.T) {
	r := onSpark(t, itemsSource, "")
	r.Write("flows/tf.yaml", `transformation_flows:
  TF:
    target: T
    parameters: {N: "2"}
    sql: |
      select id + $N as id,
        amount / (id - $N) as share,
        taag
      from items`)
	r.Weir("check").Expect(2, "flows/tf.yaml:8", "`taag` cannot be resolved")
	r.Write("flows/tf.yaml", strings.Replace(r.Read("flows/tf.yaml"), "taag", "tag", 1))
	if said := r.Weir("run", "TF").Expect(1, "flows/tf.yaml:7", "Division by zero").Stderr; strings.Contains(said, "org.apache") {
		t.Errorf("there is Java in %s", said)
	}
	r.Weir("explain", "TF", "--param", "N=0").Expect(0, "first run", "BatchScan")
	r.Env = append(r.Env, "SPARK=sc://"+closedAddress(t))
	r.OK("check", "--offline")
	r.Weir("check").Expect(1, "SPARK: can't reach Spark")
	r.Weir("run", "TF").Expect(1, "SPARK: can't reach Spark")
	r.Write("flows/local.yaml", "space: local\nspaces: {local: {share: {main: [O]}}}\ntables: {O: {open: true, columns: [{name: id, type: integer}]}}")
	r.Write("flows/tf.yaml", "transformation_flows: {TF: {target: T, sql: select * from local.O}}")
	r.Weir("check", "--offline").Expect(2, "can't read local.O, because it is not a table in a file space")
}

// closedAddress is one of this machine at which nobody listens.
func closedAddress(t *testing.T) string {
	port, err := servertest.FreePort(t.Context())
	require.NoError(t, err)
	return fmt.Sprint("127.0.0.1:", port)
}

func TestAnAppendThatWasKilledAfterSparksCommitIsNotDoubled(t *testing.T) {
	r := onSpark(t, itemsSource, "transformation_flows: {TF: {target: log, load_type: initial_only, write: append, sql: select id from items}}")
	r.Write("flows/tidy.yaml", "space: "+r.Status("TF").Name.Space+"\ntask_chains: {TIDY: {tasks: [optimize: log]}}")
	r.did(r.Run("TF"), api.Full, "initial_only", 3, 0, 0)
	// The store as it was before a run is what a kill between the two commits leaves.
	r.must(os.CopyFS(r.Path("before"), os.DirFS(r.Path(".weir"))))
	r.Run("TF")
	r.must(errors.Join(os.RemoveAll(r.Path(".weir")), os.Rename(r.Path("before"), r.Path(".weir"))))
	r.Run("TIDY")
	r.Run("TF")
	r.agree("select id from items union all select id from items", "from log")
}

func TestAJobOnSparkEndsWithItsRun(t *testing.T) {
	// Not in parallel, as the job takes all of Spark's cores: that another gets one shows that it has ended.
	r := onRuntime(t, sparktest.Shared(t).Keys.(sparkconnect.Config).URL, lakeFolder, itemsSource, `
transformation_flows:
  TF: {target: T, parameters: {N: "1000000000000000"}, sql: "select max(hash(id)) as most from range(0, $N + 0, 1, 1000)"}`)
	watcher, err := sparkconnect.Open(t.Context(), sparktest.Shared(t), "", nil)
	require.NoError(t, err)
	defer watcher.Close()
	answers := func(within time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		_, err := watcher.Query(ctx, "select id from range(1)")
		return err == nil
	}
	answers(patience)
	busy := func() *Process {
		run := r.Start("run", "TF")
		run.Await("computing on SPARK")
		r.Eventually("Spark is busy", func() bool { return !answers(2 * time.Second) })
		return run
	}
	if ended := busy().Stop(); !answers(patience) {
		t.Fatalf("the job of a cancelled run goes on\n%s", ended.Stderr)
	}
	busy().Kill()
	r.did(r.Run("TF", "--param", "N=5"), api.Full, "first run", 1, 0, 0)
}

func TestAnotherWritersCommitIsNeitherLostSightOfNorKept(t *testing.T) {
	r := onSpark(t, itemsSource, "transformation_flows: {TF: {target: T, sql: select * from items}}")
	r.Run("TF")
	other, err := sparkconnect.Open(t.Context(), sparktest.Shared(t), "", nil)
	require.NoError(t, err)
	defer other.Close()
	require.NoError(t, other.Attach(t.Context(), "lake", storage.Config{}, "file://"+r.Path("lake")))
	// It commits just as weir sends its MERGE, whose rows are by then in other files.
	r.Env = append(r.Env, "SPARK="+sparktest.Intercept(t, "merge into", func() {
		if err := other.Exec(t.Context(), "insert overwrite lake.main.T select * from lake.main.T union all values (1, 'twin', 0), (9, 'stray', 0)"); err != nil {
			t.Error(err)
		}
	}))
	if run := r.after("update items set amount = 1 where id = 1; insert into items values (4, 'd', 4)", "TF"); run.Reason != "T has been written by something else" {
		t.Errorf("the run was %s: %s", run.Strategy, run.Reason)
	}
	r.agree("select * from items", "from T")
}
