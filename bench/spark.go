package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"weir/internal/files/storage"
	"weir/internal/flow/transform/sparkconnect"
	"weir/internal/project"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/sparktest"
)

const lakeLoading = `
connections:
  ERP: {type: postgres, url: "${URL}"}
  LAKE: {type: files, url: lake}
spaces:
  main: {storage: files, connection: LAKE, auto_merge: true}
replication_flows:
  TO_ICEBERG: {source: {connection: ERP}, objects: [po_history], load_type: initial_only}
  TO_PARQUET: {source: {connection: ERP}, target: {connection: LAKE}, load_type: initial_only, objects: [po_history]}
`

// lakeLoad copies 600,000 rows of 78 columns from PostgreSQL into Iceberg. Spark is already running, and has done it once.
func lakeLoad(ctx context.Context, b *bench) error {
	if err := b.postgres(ctx); err != nil {
		return err
	}
	if _, err := b.poHistory(ctx, 600_000); err != nil {
		return err
	}
	server, err := sparktest.Start("--memory", "4g", "--with", "org.postgresql:postgresql:42.7.7")
	if err != nil {
		return err
	}
	defer server.Close()
	session, err := sparkconnect.Open(ctx, project.Endpoint{Name: "Spark", Keys: sparkconnect.Config{URL: server.URL}}, "", nil)
	if err != nil {
		return err
	}
	defer session.Close()
	bySpark := contender{"Spark, by JDBC in partitions, to Iceberg", func() (timing, error) { return b.byJDBC(ctx, session) }}
	if err := errors.Join(b.project(lakeLoading), b.offerByJDBC(ctx, session)); err != nil {
		return err
	} else if _, err := bySpark.run(); err != nil {
		return err
	}
	medians, err := b.race(
		contender{"weir, to Iceberg", func() (timing, error) {
			t, err := timed(step(b.weir(ctx, "run", "TO_ICEBERG")))
			return t, errors.Join(err, b.agree(ctx, poChecksum), os.RemoveAll(b.path("lake")), b.reset())
		}},
		contender{"weir, to Parquet", func() (timing, error) { return b.toParquet(ctx) }},
		bySpark,
	)
	if err == nil {
		atMost("Iceberg / Parquet", ratio(medians[0], medians[1]), 1.3)
		atLeast("Spark / weir", ratio(medians[2], medians[0]), 2)
	}
	return err
}

// offerByJDBC gives a session po_history, in a range of pages for each core. The table has no number by which Spark could part it.
func (b *bench) offerByJDBC(ctx context.Context, session *sparkconnect.Session) error {
	size, err := b.server.Run(ctx, "postgres", "select pg_relation_size('po_history') / 8192")
	if err != nil {
		return err
	}
	pages, _ := strconv.Atoi(size[0][0])
	step, parts := pages/runtime.NumCPU()+1, []string{}
	for from := 0; from < pages; from += step {
		err = errors.Join(err, session.Exec(ctx, fmt.Sprintf(`create temporary view part%d using jdbc options (url 'jdbc:postgresql://127.0.0.1:%d/postgres', user '%s', password '%s',
			fetchsize 10000, sessionInitStatement 'set enable_seqscan = off; set jit = off', query "select * from po_history where ctid >= '(%[1]d,0)' and ctid < '(%[5]d,0)'")`,
			from, b.server.Port, pgtest.Superuser, b.server.Password, from+step)))
		parts = append(parts, fmt.Sprint("select * from part", from))
	}
	return errors.Join(err, session.Attach(ctx, "lake", storage.Config{}, "file://"+b.path("spark")),
		session.Exec(ctx, "create temporary view po_history as "+strings.Join(parts, " union all ")))
}

func (b *bench) byJDBC(ctx context.Context, session *sparkconnect.Session) (timing, error) {
	began := time.Now()
	if err := session.Exec(ctx, "create table lake.main.po_history using iceberg as select * from po_history"); err != nil {
		return timing{}, err
	}
	t := timing{wall: time.Since(began)}
	rows, err := session.Query(ctx, "select count(*) from lake.main.po_history")
	if err == nil && rows[0].Int(0) != int64(b.scaled(600_000)) {
		err = fmt.Errorf("it has copied %d rows", rows[0].Int(0))
	}
	return t, errors.Join(err, session.Exec(ctx, "drop table lake.main.po_history"))
}

// onBothEngines has the same flows in two file spaces. It takes Spark's url, and the queries of the sources.
const onBothEngines = `
connections:
  LAKE: {type: files, url: lake}
  SPARK: {type: spark, url: "%s"}
spaces:
  main: {storage: files, connection: LAKE, share: {embedded: ['*'], spark: ['*']}}
  embedded: {storage: files, connection: LAKE}
  spark: {storage: files, connection: LAKE, runtime: SPARK}
transformation_flows:
  ITEMS: {target: all_items, key: [id], parameters: {DEARER: "0"}, sql: "select * replace ((amount + if(hash(id, 'changed') %% 1000 = 0, $DEARER + 0, 0))::decimal(15, 2) as amount) from (%s)"}
  ORDERS: {target: all_orders, key: [order_id], sql: "%s"}
`

var engineFlows = [][2]string{
	{"joined", "select i.id, i.product, i.amount, o.customer from main.all_items i left join main.all_orders o using (order_id)"},
	{"grouped", "select o.customer, sum(i.amount) as amount, count(distinct i.product) as products from main.all_items i join main.all_orders o using (order_id) group by o.customer"},
}

// bothEngines runs two flows in a file space with and without a runtime: at first, and after 0.1% of the items have changed.
func bothEngines(ctx context.Context, b *bench) error {
	server, err := sparktest.Start("--memory", "6g")
	if err != nil {
		return err
	}
	defer server.Close()
	sized := *b
	// The smallest comes twice, since Spark's compiler needs a turn to warm up.
	for _, rows := range []float64{4_000, 4_000, 200_000, 2_000_000} {
		sized.scale = b.scale * rows / itemRows
		fmt.Printf("\n%d items\n", sized.scaled(itemRows))
		if err := sized.compareEngines(ctx, server.URL); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareEngines(ctx context.Context, sparkURL string) error {
	err := errors.Join(b.reset(), os.RemoveAll(b.path("lake")), os.MkdirAll(b.path("flows"), 0o700), b.project(fmt.Sprintf(onBothEngines, sparkURL, b.items(), b.itemOrders())))
	var first, next []contender
	for _, space := range []string{"embedded", "spark"} {
		yaml := "space: " + space + "\ntransformation_flows:\n"
		for _, flow := range engineFlows {
			yaml += fmt.Sprintf("  %s: {target: %[1]s_result, sql: %q}\n", flow[0], flow[1])
			run := b.command(ctx, "run", space+"."+flow[0]).run
			first, next = append(first, contender{space + " " + flow[0] + ", first run", run}), append(next, contender{space + " " + flow[0] + ", 0.1% changed", run})
		}
		err = errors.Join(err, os.WriteFile(b.path("flows/"+space+".yaml"), []byte(yaml), 0o600))
	}
	// Each state of the sources can be transformed only once.
	b.runs = 1
	for dearer, contenders := range [][]contender{first, next} {
		if err = errors.Join(err, b.do(ctx, "run", "ORDERS"), b.do(ctx, "run", "ITEMS", "--param", fmt.Sprint("DEARER=", dearer))); err == nil {
			_, err = b.race(contenders...)
		}
	}
	for _, flow := range engineFlows {
		differing, failure := b.value(ctx, strings.ReplaceAll("select count(*) from ((from spark.T except all from embedded.T) union all (from embedded.T except all from spark.T))", ".T", "."+flow[0]+"_result"))
		if err = errors.Join(err, failure); err == nil && differing != "0" {
			err = fmt.Errorf("the engines differ in %s rows of %s", differing, flow[0])
		}
	}
	return err
}
