package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

//go:embed po_history.sql
var poHistory string

const poChecksum = `select count(*), sum("Amount16"), max("Text2"), sum(length("Ref15")), count("Date6"), max("At1") from po_history`

func replicating(objects string, more ...string) string {
	return fmt.Sprintf(`
connections:
  ERP: {type: postgres, url: "${URL}"}
replication_flows:
  RF:
    source: {connection: ERP}
    objects: [%s]
%s`, objects, strings.Join(more, "\n"))
}

// copies returns two psql commands, each of which copies half of a table to a file.
type copies func(format string, file func(half int) string) []*exec.Cmd

func (halves copies) floor() contender {
	return contender{"floor: two psql binary COPY streams to nowhere", func() (timing, error) {
		return timed(halves("binary", func(int) string { return os.DevNull }))
	}}
}

// poHistory makes that table anew.
func (b *bench) poHistory(ctx context.Context, rows int) (copies, error) {
	create := b.psql(ctx, "-v", "rows="+strconv.Itoa(b.scaled(rows)))
	create.Stdin = strings.NewReader("drop table if exists po_history;\n" + poHistory)
	if _, err := output(create); err != nil {
		return nil, err
	}
	return b.halves(ctx, "po_history")
}

func (b *bench) halves(ctx context.Context, table string) (copies, error) {
	middle, err := b.server.Run(ctx, "postgres", "checkpoint; select pg_relation_size('"+table+"') / 8192 / 2")
	return func(format string, file func(half int) string) (halves []*exec.Cmd) {
		for half, comparison := range []string{"<", ">="} {
			halves = append(halves, b.psql(ctx, "-o", file(half), "-c", "set enable_seqscan = off; set jit = off", "-c",
				fmt.Sprintf("copy (select * from %s where ctid %s '(%s,0)') to stdout (format %s)", table, comparison, middle[0][0], format)))
		}
		return halves
	}, err
}

// load copies 600,000 rows of 78 columns from PostgreSQL into a DuckDB file.
func load(ctx context.Context, b *bench) error {
	if err := errors.Join(b.postgres(ctx), b.project(replicating("po_history"))); err != nil {
		return err
	}
	halves, err := b.poHistory(ctx, 600_000)
	if err != nil {
		return err
	}
	rows, err := b.readCSV(ctx, "po_history", b.path("*.csv"))
	if err != nil {
		return err
	}
	readCSV := func(copies ...*exec.Cmd) (timing, error) {
		defer os.Remove(b.path("peer.duckdb"))
		defer os.Remove(b.path("0.csv"))
		defer os.Remove(b.path("1.csv"))
		return timed(copies, step(b.duckdb(ctx, b.path("peer.duckdb"), "create table po_history as "+rows)))
	}
	medians, err := b.race(
		contender{"weir run", func() (timing, error) {
			t, err := timed(step(b.weir(ctx, "run", "RF")))
			return t, errors.Join(err, b.agree(ctx, poChecksum), b.do(ctx, "stop", "RF", "--yes"), b.reset())
		}},
		halves.floor(),
		contender{"psql to CSV, then DuckDB's read_csv", func() (timing, error) {
			return readCSV(b.psql(ctx, "-o", b.path("0.csv"), "-c", "copy po_history to stdout (format csv)"))
		}},
		contender{"the same with two psql streams", func() (timing, error) {
			return readCSV(halves("csv", func(half int) string { return b.path(strconv.Itoa(half) + ".csv") })...)
		}},
	)
	if err != nil {
		return err
	}
	atMost("weir / floor", ratio(medians[0], medians[1]), 2.3)
	atLeast("CSV / weir", ratio(medians[2], medians[0]), 2)
	fmt.Printf("CSV in two streams / weir: %.2f\n", ratio(medians[3], medians[0]))
	return nil
}
