package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

const (
	rowsOfSmall = 200
	// bareTable has the rows of smallTables, in weir's layout.
	bareTable = `create table t# (id bigint, customer int, status varchar, amount decimal(15, 2), note varchar, changed_at timestamp, version bigint, inserted boolean);
		create table retired# as select * exclude (inserted), version as retired, true as deleted from t#;
		insert into t# select i, i + #, 'open', i / 100.0, md5(i::text), '2026-01-01', 0, true from generate_series(1, %d) r(i);`

	// A round updates the rows :a, :b and :c, deletes :d, and inserts -:d.
	fewChanges = `update t# set customer = #, status = 'paid!', amount = #, note = 'new', changed_at = '2026-02-01' where id in (:a, :b, :c);
		delete from t# where id = :d; insert into t# values (-:d, #, 'open', #, 'new', '2026-02-01');`
	bareChanges = `insert into retired# select * exclude (inserted), :d, id = :d from t# where id in (:a, :b, :c, :d); delete from t# where id in (:a, :b, :c, :d);
		insert into t# select id, #, status, #, note, changed_at, :d, inserted from added;`
	// bareAdded spares DuckDB the binding of a list of values for each table.
	bareAdded = `create temp table added as select id, if(id < 0, 'open', 'paid!') as status, 'new' as note, timestamp '2026-02-01' as changed_at, id < 0 as inserted
		from unnest(cast([:a, :b, :c, -:d] as bigint[])) r(id);`
	retiredPerRound = 4
)

// erp is many small tables, whose history weir keeps, so that it retires their old rows.
type erp struct {
	*bench
	tables, rounds int
}

// manyTables changes five rows in each of 500 tables, and then of 5,000, with memory_limit: 1GB.
func manyTables(ctx context.Context, b *bench) error {
	if err := b.withERP(ctx, 500, func(e *erp) error { return e.againstBare(ctx) }); err != nil {
		return err
	}
	return b.withERP(ctx, 5000, func(e *erp) error {
		t, err := e.catchUp(ctx)
		if err == nil {
			fmt.Printf("%d changed tables pass in %.1f s, peak memory %d MB\n", e.tables, t.wall.Seconds(), t.peak>>20)
		}
		return err
	})
}

func (b *bench) withERP(ctx context.Context, tables int, measure func(*erp) error) error {
	e := &erp{bench: b, tables: b.scaled(tables)}
	if err := smallTables.prepare(ctx, b, rowsOfSmall, e.tables, "tables:", numbered("  t#: {history: true}", e.tables, "\n")); err != nil {
		return err
	}
	if err := b.do(ctx, "run", "RF"); err != nil {
		return err
	}
	return errors.Join(measure(e), b.reset(), b.closeServer())
}

// inRound puts the ids of the present round into statements.
func (e *erp) inRound(statements string) string {
	id := func(back int) string { return fmt.Sprint(e.rounds*retiredPerRound - back) }
	return strings.NewReplacer(":a", id(3), ":b", id(2), ":c", id(1), ":d", id(0)).Replace(statements)
}

// catchUp changes the source's tables in a new round, and times weir's run.
func (e *erp) catchUp(ctx context.Context) (timing, error) {
	e.rounds++
	if err := e.inEach(ctx, e.tables, e.inRound(fewChanges)); err != nil {
		return timing{}, err
	}
	t, err := timed(step(e.weir(ctx, "run", "RF")))
	if err != nil {
		return t, fmt.Errorf("%d changed tables: %w", e.tables, err)
	}
	retired, err := e.value(ctx, fmt.Sprintf("select count(Valid_To) from t%d_History", e.tables))
	return t, errors.Join(err, e.expectRetired(retired), smallTables.compare(ctx, e.bench, e.tables))
}

func (e *erp) expectRetired(count string) error {
	if want := fmt.Sprint(e.rounds * retiredPerRound); count != want {
		return fmt.Errorf("the last table has %s retired rows, not %s", count, want)
	}
	return nil
}

// againstBare compares what a table's changes cost. Each side's time with nothing to do is taken off. Both end with a checkpoint.
func (e *erp) againstBare(ctx context.Context) error {
	file := e.path("bare.duckdb")
	begin := fmt.Sprintf("attach %s as bare (row_group_size %d); use bare; begin;", ident.Literal(file), duck.RowGroupRows)
	bare := func(statements string) (timing, error) {
		return timed(step(e.duckdb(ctx, ":memory:", begin+e.inRound(bareAdded)+numbered(statements, e.tables, "\n")+"commit; checkpoint bare")))
	}
	if _, err := bare(fmt.Sprintf(bareTable, rowsOfSmall)); err != nil {
		return err
	}
	medians, err := e.race(
		contender{"weir run", func() (timing, error) { return e.catchUp(ctx) }},
		contender{"weir run, nothing to do", func() (timing, error) { return timed(step(e.weir(ctx, "run", "RF"))) }},
		contender{"bare DuckDB", func() (timing, error) {
			t, err := bare(e.inRound(bareChanges))
			return t, errors.Join(err, e.checkBare(ctx, file))
		}},
		contender{"bare DuckDB, nothing to do", func() (timing, error) { return bare("") }},
	)
	if err != nil {
		return err
	}
	each := func(busy, idle timing) float64 { return milliseconds(busy.wall-idle.wall) / float64(e.tables) }
	ours, floor := each(medians[0], medians[1]), each(medians[2], medians[3])
	fmt.Printf("each of %d tables: weir %.1f ms, bare DuckDB %.1f ms\n", e.tables, ours, floor)
	atMost("weir / bare DuckDB", ours/floor, 1.5)
	return nil
}

func (e *erp) checkBare(ctx context.Context, file string) error {
	retired, err := e.ask(ctx, file, fmt.Sprint("select count(*) from retired", e.tables))
	err = errors.Join(err, e.expectRetired(retired))
	for _, query := range smallTables.checksums(e.tables) {
		err = errors.Join(err, e.agreeBy(ctx, query, func(ctx context.Context, query string) (string, error) { return e.ask(ctx, file, query) }))
	}
	return err
}
