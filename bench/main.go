// Bench measures weir beside its floors and peers, whole process against whole
// process, and prints their ratios. Run it from the repository's root:
//
//	go run ./bench [-runs N] [-scale X] NAME...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
)

var benchmarks = map[string]func(context.Context, *bench) error{
	"load":            load,
	"load-files":      loadFiles,
	"outbound":        outbound,
	"slow-target":     slowTarget,
	"backlog":         backlog,
	"mariadb-load":    mariaDBLoad,
	"mariadb-backlog": binlogBacklog,
	"trigger-backlog": triggerBacklog,
	"sql-endpoint":    sqlEndpoint,
	"odata":           odataLoad,
	"idle":            idle,
	"transaction":     hugeTransaction,
	"lag":             lag,
	"chain":           chainOfTasks,
	"project":         largeProject,
	"run-list":        runList,
	"monitor":         monitor,
	"delta":           delta,
	"shares":          shares,
	"web":             webApp,
	"first-run":       firstRun,
	"data-flow":       dataFlow,
	"remote-lookup":   remoteLookup,
	"shapes":          shapes,
	"soak":            soak,
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	b := &bench{}
	flag.IntVar(&b.runs, "runs", 5, "how often each contender is timed")
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the number of rows, and the length of a soak")
	flag.StringVar(&b.binary, "weir", "", "a weir to measure, in place of one built now")
	sql := flag.String("duckdb", "", "run these statements in a stock DuckDB, on the file given as argument, and end")
	service := flag.String("odata", "", "decode the set Items of the OData service at this URL, and end")
	database := flag.String("fetch", "", "fetch the table sales from this URL, expect as many rows as the argument says, and end")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if *sql != "" {
		return stockDuckDB(ctx, flag.Arg(0), *sql)
	}
	if *service != "" {
		return decodeOData(ctx, *service)
	}
	if *database != "" {
		return fetchAll(ctx, *database, flag.Arg(0))
	}
	for _, s := range dataShapes {
		benchmarks["shape-"+s.name] = s.measure
	}
	if flag.NArg() == 0 || slices.ContainsFunc(flag.Args(), func(name string) bool { return benchmarks[name] == nil }) {
		return fmt.Errorf("name one or more of %v", slices.Sorted(maps.Keys(benchmarks)))
	}
	for _, name := range flag.Args() {
		fmt.Printf("\n== %s\n", name)
		err := b.open(ctx)
		if err == nil {
			err = benchmarks[name](ctx, b)
		}
		if err = errors.Join(err, b.close()); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
