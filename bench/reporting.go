package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"weir/internal/api"
	"weir/internal/project"
	"weir/internal/serve/client"
)

// report is a transformation flow.
type report struct{ name, sql string }

// reporting is a server that keeps some reports up to date. Its times are those that a client of the server waits.
type reporting struct {
	*bench
	service *client.Client
	reports []report
}

// withReports starts a server, has fill load the tables, deploys the reports, and calls measure.
func (b *bench) withReports(ctx context.Context, reports []report, fill, measure func(*reporting) error) (err error) {
	if err := errors.Join(b.reset(), b.project("")); err != nil {
		return err
	}
	server, err := b.serveAPI(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	r := &reporting{b, b.reader(), reports}
	if err := fill(r); err != nil {
		return err
	}
	if err := r.deploy(ctx, reports...); err != nil {
		return err
	}
	return measure(r)
}

func (r *reporting) deploy(ctx context.Context, reports ...report) error {
	return errors.Join(r.project(flowsOf(reports)), r.do(ctx, "deploy"))
}

func flowsOf(reports []report) string {
	yaml := "transformation_flows:\n"
	for _, one := range reports {
		yaml += fmt.Sprintf("  %s: {target: %[1]s_result, sql: %q}\n", one.name, one.sql)
	}
	return yaml
}

// generator is the file of the stock DuckDB in which the tables' rows are made.
const generator = "generator.duckdb"

// load writes the rows of a query in the generator to a table.
func (r *reporting) load(ctx context.Context, table, key string, write project.Write, rows string) error {
	file := r.path(table + ".parquet")
	return inTurn(
		r.duckdb(ctx, r.path(generator), fmt.Sprintf("copy (%s) to '%s'", rows, file)),
		r.weir(ctx, "load", file, table, "--key", key, "--write", string(write), "--settle", "0s"))
}

func waited(call func() error) (time.Duration, error) {
	began := time.Now()
	err := call()
	return time.Since(began), err
}

func ignoreProgress(api.Progress) error { return nil }

func (r *reporting) run(ctx context.Context, one report) (strategy api.Strategy, took time.Duration, err error) {
	var run api.Run
	took, err = waited(func() (err error) {
		run, err = r.service.Run(ctx, api.RunRequest{Name: one.name}, ignoreProgress)
		return err
	})
	if err == nil && run.Status != api.Completed {
		err = fmt.Errorf("the run of %s is %s", one.name, run.Status)
	}
	return run.Strategy, took, err
}

func (r *reporting) reload(ctx context.Context, one report) (time.Duration, error) {
	return waited(func() error {
		_, err := r.service.Reload(ctx, api.ReloadRequest{FlowRequest: api.FlowRequest{Name: one.name}}, ignoreProgress)
		return err
	})
}

func (r *reporting) sql(ctx context.Context, request api.SQLRequest) (time.Duration, error) {
	return waited(func() error {
		_, err := r.service.SQL(ctx, request, func(api.SQLRows) error { return nil })
		return err
	})
}

func (r *reporting) verify(ctx context.Context, one report) error {
	result, err := r.service.Verify(ctx, api.VerifyRequest{Name: one.name})
	if err == nil && !result.Equal {
		err = fmt.Errorf("%s differs from its query: %+v", one.name, result.Tables)
	}
	return err
}

func (r *reporting) runAll(ctx context.Context) error {
	for _, one := range r.reports {
		if _, _, err := r.run(ctx, one); err != nil {
			return err
		}
	}
	return nil
}

// followed is how a report has followed some changes, beside the other ways to its result. The times are medians.
type followed struct {
	report
	// full counts the runs that were.
	full              int
	run, bare, reload time.Duration
}

func (f followed) incremental() bool { return f.full == 0 }

// follow times each report's run after each of several changes. Then it verifies the report, and times its bare query and its reload.
func (r *reporting) follow(ctx context.Context, change func() error) ([]followed, error) {
	all, runs := make([]followed, len(r.reports)), make([][]time.Duration, len(r.reports))
	for range r.runs {
		if err := change(); err != nil {
			return nil, err
		}
		for i, one := range r.reports {
			strategy, took, err := r.run(ctx, one)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], took)
			if strategy == api.Full {
				all[i].full++
			}
		}
	}
	for i, one := range r.reports {
		f := &all[i]
		f.report, f.run = one, median(runs[i])
		if err := r.verify(ctx, one); err != nil {
			return nil, err
		}
		var bare, reload error
		f.bare, bare = r.medianOf(func() (time.Duration, error) { return r.sql(ctx, api.SQLRequest{SQL: one.sql}) })
		f.reload, reload = r.medianOf(func() (time.Duration, error) { return r.reload(ctx, one) })
		if err := errors.Join(bare, reload); err != nil {
			return nil, err
		}
	}
	return all, r.print(all)
}

func (r *reporting) print(all []followed) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\trun\tbare query\treload\tfull runs of %d\n", r.runs)
	for _, f := range all {
		fmt.Fprintf(table, "%s\t%.1f ms\t%.1f ms\t%.1f ms\t%d\n", f.name, milliseconds(f.run), milliseconds(f.bare), milliseconds(f.reload), f.full)
	}
	return table.Flush()
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (b *bench) medianOf(measure func() (time.Duration, error)) (_ time.Duration, err error) {
	times := make([]time.Duration, b.runs)
	for i := 0; i < len(times) && err == nil; i++ {
		times[i], err = measure()
	}
	return median(times), err
}

func median[T cmp.Ordered](all []T) T { return slices.Sorted(slices.Values(all))[len(all)/2] }

func ratios(all []followed, of func(followed) float64) (figures []float64) {
	for _, f := range all {
		figures = append(figures, of(f))
	}
	return figures
}

func timesBare(f followed) float64 { return f.bare.Seconds() / f.run.Seconds() }

func overReload(f followed) float64 { return f.run.Seconds() / f.reload.Seconds() }
