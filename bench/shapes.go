package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// dataShape is a kind of data that weir was not made around.
type dataShape struct {
	// unit is what its size counts.
	name, unit string
	usual      int
	// try works on a size of it, and checks the result.
	try func(ctx context.Context, b *bench, size int) ([]trial, error)
}

// trial is one job, done by weir and by the least that any tool would have to do.
type trial struct {
	job         string
	weir, floor timing
}

const limited = "settings: {memory_limit: 1GB}"

var dataShapes = []dataShape{
	{"tables", "rows in each of 500 tables", 200, smallTables.try},
	{"columns", "rows of 1,000 columns", 4000, manyColumns.try},
	{"values", "rows with 1 MB of text and 1 MB of JSON", 50, largeValues.try},
	{"uuid", "rows with a UUID key", 100_000, uuidKeys.try},
	{"composite", "rows with a key of three texts", 100_000, textKeys.try},
	{"hot-key", "updates of one row", 100_000, hotKey.try},
	{"transactions", "transactions of one row", 100_000, tinyTransactions.try},
	{"far", "tables of 5,000 rows, 20 ms away", 20, farSource.try},
	{"stack", "rows under ten stacked transformations", 200_000, stack},
	{"po-history", "rows of 78 columns", 600_000, longHistory},
}

// shapes measures them all. Each is also a benchmark of its own, shape-NAME.
func shapes(ctx context.Context, b *bench) error {
	for _, s := range dataShapes {
		if err := s.measure(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// measure runs the shape once at its usual size, and once at ten times that.
func (s dataShape) measure(ctx context.Context, b *bench) error {
	fmt.Printf("\n%s: %s\n", s.name, s.unit)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tsize\tweir\tCPU\tpeak memory\tfloor\tweir / floor")
	var trials [2][]trial
	var peak int64
	for i, size := range []int{b.scaled(s.usual), 10 * b.scaled(s.usual)} {
		var err error
		trials[i], err = s.try(ctx, b, size)
		if err = errors.Join(err, b.reset(), b.closeServer()); err != nil {
			return fmt.Errorf("%d %s: %w", size, s.unit, err)
		}
		for _, t := range trials[i] {
			peak = max(peak, t.weir.peak)
			fmt.Fprintf(table, "%s\t%s\t%.2f s\t%.2f s\t%d MB\t%.2f s\t%.2f\n", t.job, humanize.Comma(int64(size)),
				t.weir.wall.Seconds(), t.weir.cpu.Seconds(), t.weir.peak>>20, t.floor.wall.Seconds(), ratio(t.weir, t.floor))
		}
	}
	err := table.Flush()
	for i, usual := range trials[0] {
		atMost(usual.job+", ten times the size / the usual", ratio(trials[1][i].weir, usual.weir), 11)
	}
	atMost("peak memory in GiB", float64(peak)/(1<<30), 1.5)
	return err
}

// stack runs ten transformations, each on the one before: in full, and after a thousandth of the
// rows have changed. The floor for both is a stock DuckDB that makes the ten tables anew.
func stack(ctx context.Context, b *bench, rows int) ([]trial, error) {
	layers := []string{
		"select id, customer, day, amount from %s where amount > 1",
		"select *, amount * 0.19 as tax from %s",
		"select s.*, c.region from %s s join customers c using (customer)",
		"select *, case when amount > 500 then 'large' else 'small' end as class from %s",
		"select *, sum(amount) over (partition by customer order by id) as running from %s",
		"select id, customer, region, class, date_trunc('month', day) as month, amount + tax as gross, running from %s",
		"select customer, region, month, count(*) as sales, sum(gross) as gross, max(running) as running from %s group by all",
		"select *, rank() over (partition by customer order by gross desc) as place from %s",
		"select * from %s where place <= 2",
		"select customer, sum(sales) as sales, sum(gross) as gross from %s group by customer",
	}
	sales := fmt.Sprintf(`select i as id, i // 20 as customer, date '2020-01-01' + (hash(i) %% 120)::int as day,
		(hash(i, 1) %% 100000 / 100)::decimal(15, 2) as amount from range(%d) r(i)`, rows)
	customers := fmt.Sprintf("select i as customer, 'R' || i %% 50 as region from range(%d) r(i)", rows/20+1)
	yaml, rebuild, below := limited+"\ntransformation_flows:\n", "set memory_limit = '1GB';", "sales"
	for i, layer := range layers {
		query, table := fmt.Sprintf(layer, below), fmt.Sprint("L", i)
		yaml += fmt.Sprintf("  TF_%[1]s: {target: %[1]s, sql: %[2]q}\n", table, query)
		rebuild, below = rebuild+"create or replace table "+table+" as "+query+";", table
	}
	stock := b.path("stock.duckdb")
	defer os.Remove(stock)
	_, err := output(b.duckdb(ctx, stock, "create table sales as "+sales+"; create table customers as "+customers))
	err = errors.Join(err, b.project(yaml), b.put(ctx, "sales", "id", sales), b.put(ctx, "customers", "customer", customers), b.do(ctx, "deploy"))
	if err != nil {
		return nil, err
	}
	run := func() (timing, error) { return timed(step(b.weir(ctx, "run", "+TF_"+below))) }
	floor, err := timed(step(b.duckdb(ctx, stock, rebuild)))
	first, failure := run()
	changed := "select * replace ((amount + 1)::decimal(15, 2) as amount) from sales where " + scattered(0.1)
	if err = errors.Join(err, failure, b.put(ctx, "sales", "id", changed)); err != nil {
		return nil, err
	}
	second, err := run()
	for i := range layers {
		err = errors.Join(err, b.do(ctx, "verify", fmt.Sprint("TF_L", i)))
	}
	return []trial{{"first run", first, floor}, {"0.1% changed", second, floor}}, err
}

// longHistory loads the table of the benchmark load.
func longHistory(ctx context.Context, b *bench, rows int) ([]trial, error) {
	if err := errors.Join(b.postgres(ctx), b.project(replicating("po_history", limited))); err != nil {
		return nil, err
	}
	unscaled := *b
	unscaled.scale = 1
	halves, err := unscaled.poHistory(ctx, rows)
	if err != nil {
		return nil, err
	}
	load, err := b.beside(ctx, "load", halves.floor().run, func() error { return b.agree(ctx, poChecksum) })
	return []trial{load}, err
}

// beside times a run of the flow after its floor, and checks the result.
func (b *bench) beside(ctx context.Context, job string, floor func() (timing, error), check func() error) (t trial, err error) {
	if t.floor, err = floor(); err != nil {
		return t, err
	}
	t.job = job
	if t.weir, err = timed(step(b.weir(ctx, "run", "RF"))); err != nil {
		return t, err
	}
	return t, check()
}

// numbered joins a text for each number from 1 to n, which takes the place of #.
func numbered(text string, n int, separator string) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i+1))
	}
	return strings.Join(texts, separator)
}
