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
	"path/filepath"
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
	"live":            live,
	"live-large":      liveLarge,
	"live-loading":    liveLoading,
	"chain":           chainOfTasks,
	"project":         largeProject,
	"run-list":        runList,
	"monitor":         monitor,
	"delta":           delta,
	"shares":          shares,
	"reports":         reports,
	"reports-growth":  reportsGrowth,
	"tpch":            tpch.measure,
	"tpcds":           tpcds.measure,
	"web":             webApp,
	"first-run":       firstRun,
	"data-flow":       dataFlow,
	"remote-lookup":   remoteLookup,
	"many-tables":     manyTables,
	"shapes":          shapes,
	"peers-load":      peersLoad,
	"peers-changes":   peersChanges,
	"peers-sap":       peersSAP,
	"peers-stack":     peersStack,
	"peers-live":      peersLive,
	"lake-load":       lakeLoad,
	"spark":           bothEngines,
	"soak":            soak,
}

// suites name several benchmarks.
var suites = map[string][]string{
	"peers":           {"peers-load", "peers-changes", "peers-sap", "peers-stack", "peers-live"},
	"peers-transform": {"peers-sap", "peers-stack"},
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
	flag.Float64Var(&b.scale, "scale", 1, "multiplies the number of rows, and the length of steady traffic")
	flag.StringVar(&b.binary, "weir", "", "a weir to measure, in place of one built now")
	cache, _ := os.UserCacheDir() // Without one, the folder is in the current one.
	flag.StringVar(&b.peers, "peers", filepath.Join(cache, "weir", "peers"), "the folder in which the peers are installed, and kept for later runs")
	table := flag.String("put", "", "write to this table, given a store's folder, the key and a query as arguments, and end")
	stock := flag.Bool("duckdb", false, "run the statements of the standard input in a stock DuckDB, on the file given as argument, and end")
	service := flag.String("odata", "", "decode the set Items of the OData service at this URL, and end")
	database := flag.String("fetch", "", "fetch the table sales from this URL, expect as many rows as the argument says, and end")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if *stock {
		return stockDuckDB(ctx, flag.Arg(0))
	}
	if *table != "" {
		return put(ctx, flag.Arg(0), *table, flag.Arg(1), flag.Arg(2))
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
	return b.runAll(ctx, flag.Args())
}

func (b *bench) runAll(ctx context.Context, wanted []string) error {
	var names []string
	for _, name := range wanted {
		names = append(names, suites[name]...)
		if suites[name] == nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return benchmarks[name] == nil }) {
		return fmt.Errorf("name one or more of %v, or of the suites %v", slices.Sorted(maps.Keys(benchmarks)), slices.Sorted(maps.Keys(suites)))
	}
	for _, name := range names {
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
