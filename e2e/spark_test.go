package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/sparktest"
	"weir/internal/testkit/storagetest"
)

var (
	sparkCluster = flag.Bool("spark.cluster", false, "also run the reference pipeline on a standalone cluster with two workers")
	sparkQueries = flag.Int("spark.queries", 0, "how many random queries are run on Spark, and held to the embedded engine")
)

const lakeFolder = "{type: files, url: lake}"

// onSpark replicates all tables that some SQL makes into the file space main, which has a runtime, and shares them with the space local.
func onSpark(t *testing.T, sql, objects string) replica {
	t.Helper()
	t.Parallel()
	return onRuntime(t, sparktest.Shared(t).Keys.(sparkconnect.Config).URL, lakeFolder, sql, objects)
}

func onRuntime(t *testing.T, spark, files, sql, objects string) replica {
	t.Helper()
	r := replicaOf(t, pgtest.New(t), sql, "objects: ['*']\n--\n"+objects)
	r.Env = append(r.Env, "SPARK="+spark)
	r.Write("flows/lake.yaml", `
connections:
  SPARK: {type: spark, url: "${SPARK}"}
  FILES: `+files+`
spaces:
  main: {storage: files, connection: FILES, runtime: SPARK, auto_merge: true, share: {local: ['*']}}`)
	r.Run("RF")
	return r
}

// after changes the source, replicates that, and runs a flow.
func (r replica) after(sql string, run ...string) api.Run {
	r.t.Helper()
	r.db.Exec(sql)
	r.Run("RF")
	return r.Run(run...)
}

func (r replica) did(run api.Run, strategy api.Strategy, reason string, inserted, updated, deleted int64) {
	r.t.Helper()
	if want := (change.Counts{Inserted: inserted, Updated: updated, Deleted: deleted}); run.Strategy != strategy || !strings.Contains(run.Reason, reason) || run.Rows.Counts != want {
		r.t.Fatalf("%s was %s (%s) with %+v, want %s (%s) with %+v", run.Name, run.Strategy, run.Reason, run.Rows.Counts, strategy, reason, want)
	}
}

// alike compares two tables of the warehouse as text.
func (r replica) alike(a, b string) {
	r.t.Helper()
	if diff := r.differenceFrom(r.Rows("select columns(*)::varchar from "+a), "select columns(*)::varchar from "+b); diff != "" {
		r.t.Fatalf("-%s +%s\n%s", a, b, diff)
	}
}

const salesSource = `
	create table customers (customer_id int primary key, name text);
	create table sales_items (sales_document text, item int, customer_id int, net_amount numeric(15,2), primary key (sales_document, item));
	create table billing_items (id int primary key, billing_date date, net_amount numeric(15,2));
	insert into customers select i, 'Customer ' || i from generate_series(1, 20) i;
	insert into sales_items select 'D' || i / 3, i % 3, nullif(i % 25, 0), i * 1.25 from generate_series(1, 500) i;
	insert into billing_items select i, date '2026-01-01' + nullif(i % 30, 0), i * 0.5 from generate_series(1, 500) i;`

const salesFlows = `
transformation_flows:
  TF_ORDERS:
    target: orders
    key: [sales_document, item]
    sql: |
      select i.sales_document, i.item, i.net_amount, c.name as customer
      from main.sales_items i left join main.customers c using (customer_id)
  TF_BILLING:
    target: billing
    sql: select billing_date, sum(net_amount) as billed from main.billing_items group by billing_date`

func referencePipeline(t *testing.T, spark, files string) {
	r := onRuntime(t, spark, files, salesSource, salesFlows)
	r.Write("flows/local.yaml", "space: local"+salesFlows)
	for _, strategy := range []api.Strategy{api.Full, api.Incremental, api.Unchanged} {
		for flow, target := range map[string]string{"TF_ORDERS": "orders", "TF_BILLING": "billing"} {
			embedded := r.Run("local." + flow).Rows
			r.did(r.Run("main."+flow), strategy, "", embedded.Inserted, embedded.Updated, embedded.Deleted)
			r.alike("local."+target, "main."+target)
		}
		if strategy == api.Full {
			r.after(`update customers set name = 'Renamed' where customer_id = 3; delete from customers where customer_id = 4; insert into customers values (22, 'New');
				update sales_items set customer_id = 5 where sales_document = 'D7'; delete from sales_items where sales_document = 'D9'; insert into sales_items values ('N', 1, 1, 1);
				update billing_items set billing_date = null where id = 1; delete from billing_items where billing_date = '2026-01-03'; insert into billing_items values (501, '2027-01-01', 1)`, "RF")
		}
	}
}

func TestSparkGivesTheRowsOfTheEmbeddedEngine(t *testing.T) {
	t.Parallel()
	t.Run("S3", func(t *testing.T) {
		t.Parallel()
		referencePipeline(t, sparktest.Shared(t).Keys.(sparkconnect.Config).URL, storagetest.S3(t).YAML())
	})
	t.Run("catalog", func(t *testing.T) {
		t.Parallel()
		address, bucket := storagetest.Catalog(t)
		referencePipeline(t, sparktest.Shared(t).Keys.(sparkconnect.Config).URL, strings.Replace(bucket.YAML(), "}", fmt.Sprintf(", catalog: %q}", address), 1))
	})
	t.Run("cluster", func(t *testing.T) {
		if !*sparkCluster {
			t.Skip("it takes -spark.cluster")
		}
		cluster, err := sparktest.Start("--cluster", "--small", "--memory", "1g")
		require.NoError(t, err)
		defer cluster.Close()
		referencePipeline(t, cluster.URL, lakeFolder)
	})
}

func TestSparkAndPyicebergReadWhatWasReplicated(t *testing.T) {
	r := onSpark(t, `
		create type mood as enum ('sad', 'so so');
		create table kinds (id int primary key, b bool, s smallint, l bigint, r real, f float8, n numeric(4,2), wide numeric(38,10), m money, t text, c char(5), j jsonb,
			bytes bytea, u uuid, d date, clock time, zoned timetz, ts timestamp, tz timestamptz, span interval, e mood, list int[], ip inet);
		insert into kinds select i, true, -32768, -9223372036854775808, 'NaN', 0.30000000000000004, -99.99, 1234567890123456789012345678.0123456789, 12.34, E'Größe 🙂\t"x"', 'ab', '{"a": 1}',
			'\x00ff41', 'f1234567-89ab-cdef-0123-456789abcdef', '1500-02-28', '23:59:59.5', '12:00-03:30', '1969-12-31 23:59:59.999999', '2026-03-29 02:30:00.25+05:45', '1 year 3 days 04:05:06.7', 'so so', '{1,2}', '192.0.2.1'
			from generate_series(1, 4) i;
		insert into kinds (id) values (5);`, `
transformation_flows: {TF: {target: copied, sql: select * from kinds}}
task_chains: {TC: {tasks: [{optimize: kinds}]}}`)
	python := servertest.Need(t, sparktest.Python)
	readAlike := func(copy string) {
		t.Helper()
		r.alike("kinds", "copied")
		const export = "import sys, pyarrow.parquet as p, pyiceberg.table as t; p.write_table(t.StaticTable.from_metadata(sys.argv[1]).scan().to_arrow(), sys.argv[2])"
		if said, err := exec.Command(python, "-c", export, "file://"+r.Path("lake/main/kinds"), r.Path(copy+".parquet")).CombinedOutput(); err != nil {
			t.Fatalf("pyiceberg: %v\n%s", err, said)
		}
		r.OK("load", copy+".parquet", "local."+copy)
		r.alike("kinds", "local."+copy)
	}
	r.did(r.after("update kinds set t = '', f = '-Infinity' where id = 1; delete from kinds where id = 2; update kinds set id = 6 where id = 3", "TF"), api.Full, "first run", 4, 0, 0)
	r.agree("select id, t, n, l from kinds", "select id, t, n, l from copied")
	readAlike("merged")
	r.Run("TC")
	r.did(r.Run("TF"), api.Unchanged, "", 0, 0, 0)
	r.OK("verify", "TF")
	readAlike("optimized")
}

func TestRandomQueriesOnSparkEqualTheEmbeddedEngines(t *testing.T) {
	if *sparkQueries == 0 {
		t.Skip("it takes -spark.queries")
	}
	random, source, flows := rand.New(rand.NewPCG(uint64(*sparkQueries), 0)), "", "transformation_flows:\n"
	for _, table := range sparktest.Tables {
		source += "create table " + table + " (a int primary key, b int, c int);" + sparktest.Fill(random, table) + ";"
	}
	for i := range *sparkQueries {
		flows += fmt.Sprintf("  TF%d: {target: result%[1]d, sql: %q}\n", i, sparktest.Query(random))
	}
	r := onSpark(t, source, flows)
	r.Write("flows/local.yaml", "space: local\nviews: {t1: {sql: from main.t1}, t2: {sql: from main.t2}, t3: {sql: from main.t3}}\n"+flows)
	for round := range 4 {
		for i := range *sparkQueries {
			r.Run(fmt.Sprint("local.TF", i))
			t.Log(i, r.Run(fmt.Sprint("main.TF", i)).Strategy)
			r.alike(fmt.Sprint("local.result", i), fmt.Sprint("main.result", i))
		}
		r.after(sparktest.Change(random, sparktest.Tables[round%3])+";"+sparktest.Change(random, sparktest.Tables[random.IntN(3)]), "RF")
	}
}
