package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// transformations are over items, four to an order, and orders.
var transformations = []report{
	{"join", `select i.id, i.order_id, i.product, i.quantity, i.amount, o.customer, o.day from items i join orders o using (order_id)`},
	{"aggregate", `select order_id, count(*) as items, sum(amount) as total, max(quantity) as most, count(distinct product) as products
		from items group by order_id`},
	{"window", `select id, order_id, amount, sum(amount) over (partition by order_id order by id) as running,
		rank() over (partition by order_id order by amount desc) as place from items`},
}

const itemRows = 5_000_000

// delta compares a delta run with a full run, when a thousandth of the items have changed.
func delta(ctx context.Context, b *bench) error {
	if err := b.transformed(ctx); err != nil {
		return err
	}
	for _, c := range []struct {
		name, rows string
		aim        float64
	}{{"recent", b.recent(), 10}, {"scattered", scattered(0.1), 5}} {
		processes, runs, err := b.deltaAgainstFull(ctx, c.name, c.rows)
		if err != nil {
			return err
		}
		atLeast("full / delta, "+c.name+", geometric mean of whole processes", 1/geometricMean(processes), c.aim)
		atLeast("full / delta, "+c.name+", geometric mean of the runs' own durations", 1/geometricMean(runs), c.aim)
	}
	return nil
}

func geometricMean(figures []float64) float64 {
	product := 1.0
	for _, figure := range figures {
		product *= figure
	}
	return math.Pow(product, 1/float64(len(figures)))
}

// shares looks for a share of changed rows at which weir's own choice is worse than a full run.
func shares(ctx context.Context, b *bench) error {
	if err := b.transformed(ctx); err != nil {
		return err
	}
	worst := 0.0
	for _, percent := range []float64{1, 3, 6, 10, 30, 100} {
		ratios, _, err := b.deltaAgainstFull(ctx, fmt.Sprintf("%g%% scattered", percent), scattered(percent))
		if err != nil {
			return err
		}
		worst = max(worst, slices.Max(ratios))
	}
	atMost("run / forced full run, at worst", worst, 1.3)
	return nil
}

// firstRun compares a flow's first run with CREATE TABLE AS in the same warehouse.
func firstRun(ctx context.Context, b *bench) error {
	if err := b.loaded(ctx); err != nil {
		return err
	}
	if err := b.keep("loaded"); err != nil {
		return err
	}
	for _, t := range transformations {
		times, err := b.race(
			b.from(ctx, "loaded", t.name+": first run", "run", t.name),
			b.from(ctx, "loaded", t.name+": CREATE TABLE AS", "sql", "--write", "create table bare as "+t.sql))
		if err != nil {
			return err
		}
		atMost("first run / CREATE TABLE AS", ratio(times[0], times[1]), 1.25)
	}
	return nil
}

func scattered(percent float64) string {
	return fmt.Sprintf("hash(id, 'changed') %% 1000 < %g", percent*10)
}

// deltaAgainstFull changes some items, and returns for each flow the time of a run over that of a
// reload: as processes, and as runs, which leaves out opening the store and its closing checkpoint.
func (b *bench) deltaAgainstFull(ctx context.Context, name, rows string) (processes, runs []float64, err error) {
	if err := errors.Join(b.restore("transformed"), b.put(ctx, "items", "id", dearer(rows)), b.keep("changed")); err != nil {
		return nil, nil, err
	}
	for _, t := range transformations {
		var full, chosen []api.Run
		label := t.name + ", " + name
		times, err := b.race(
			b.noting(ctx, &full, b.from(ctx, "changed", label+": full", "reload", t.name)),
			b.noting(ctx, &chosen, b.from(ctx, "changed", label+": run", "run", t.name)))
		if err = errors.Join(err, b.do(ctx, "verify", t.name)); err != nil {
			return nil, nil, err
		}
		processes, runs = append(processes, ratio(times[1], times[0])), append(runs, medianMS(chosen)/medianMS(full))
		fmt.Printf("the run was %s, and itself took %.0f ms against %.0f\n\n", chosen[0].Strategy, medianMS(chosen), medianMS(full))
	}
	return processes, runs, nil
}

// noting has a contender add the run that it made to a list.
func (b *bench) noting(ctx context.Context, list *[]api.Run, c contender) contender {
	return contender{c.name, func() (timing, error) {
		t, err := c.run()
		var newest []api.Run
		if err = errors.Join(err, b.json(ctx, &newest, "runs")); err == nil {
			*list = append(*list, newest[0])
		}
		return t, err
	}}
}

func medianMS(runs []api.Run) float64 {
	slices.SortFunc(runs, func(a, b api.Run) int { return int(a.DurationMS - b.DurationMS) })
	return float64(runs[len(runs)/2].DurationMS)
}

// from is a contender that runs a command on data that was kept.
func (b *bench) from(ctx context.Context, kept, name string, args ...string) contender {
	return contender{name, func() (timing, error) {
		if err := b.restore(kept); err != nil {
			return timing{}, err
		}
		return timed(step(b.weir(ctx, args...)))
	}}
}

func (b *bench) loaded(ctx context.Context) error {
	return errors.Join(b.project(flowsOf(transformations)), b.put(ctx, "items", "id", b.items()), b.put(ctx, "orders", "order_id", b.itemOrders()), b.do(ctx, "deploy"))
}

func (b *bench) items() string {
	return fmt.Sprintf(`select i as id, i // 4 as order_id, 'P' || hash(i) %% 20000 as product,
		(hash(i, 1) %% 50)::int as quantity, (hash(i, 2) %% 100000 / 100)::decimal(15, 2) as amount from range(%d) r(i)`, b.scaled(itemRows))
}

func (b *bench) itemOrders() string {
	return fmt.Sprintf(`select i as order_id, 'C' || hash(i) %% 100000 as customer,
		date '2020-01-01' + (i // 1000)::int as day from range(%d) r(i)`, b.scaled(itemRows)/4+1)
}

// dearer returns a query of the items that meet a condition, changed.
func dearer(rows string) string {
	return "select * replace ((amount + 1)::decimal(15, 2) as amount) from items where " + rows
}

func (b *bench) recent() string { return fmt.Sprint("id >= ", b.scaled(itemRows)*999/1000) }

func (b *bench) transformed(ctx context.Context) error {
	err := b.loaded(ctx)
	for _, t := range transformations {
		err = errors.Join(err, b.do(ctx, "run", t.name))
	}
	return errors.Join(err, b.keep("transformed"))
}

// put writes rows to a table of the store, as a replication flow would. It takes a
// process of its own, since the peak memory of this one counts for all that it starts.
func (b *bench) put(ctx context.Context, table, key, rows string) error {
	return inTurn(b.self(ctx, "-put", table, b.path(".weir/default"), key, rows))
}

func put(ctx context.Context, dir, table, key, rows string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	s, err := store.Open(ctx, dir, store.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	name := ident.Name{Space: project.DefaultSpace, Name: table}
	return s.Update(ctx, []ident.Name{name}, func(tx *store.Tx) error {
		columns, err := tx.Describe(ctx, rows)
		if err == nil && tx.Records.Get(name) == nil {
			_, err = tx.Create(ctx, name, ident.Name{}, change.Schema{Columns: columns, Key: []string{key}})
		}
		if err == nil {
			_, err = tx.Merge(ctx, tx.Records.Get(name), store.Write{Rows: rows, Scope: store.Upsert(), Unique: true})
		}
		return err
	})
}

// keep puts the project's data aside under a name.
func (b *bench) keep(name string) error {
	return errors.Join(os.RemoveAll(b.path(name)), os.Rename(b.path(".weir"), b.path(name)))
}

// restore makes the project's data a copy of what was kept.
func (b *bench) restore(name string) error { return copyAnew(b.path(".weir"), b.path(name)) }

// copyAnew replaces a folder with a copy of another. It is flushed, or the next run would pay for that.
func copyAnew(dir, from string) error {
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(from))); err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// json decodes what a command of the project prints under --json.
func (b *bench) json(ctx context.Context, result any, args ...string) error {
	out, err := output(b.weir(ctx, append(args, "--json")...))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), result)
}
