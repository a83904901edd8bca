package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	erpConnection = "connections:\n  ERP: {type: postgres, url: \"${URL}\"}\n"
	copyingFlow   = erpConnection + `data_flows:
  DF:
    target: po_history
    write: replace
    steps:
      po: {connection: ERP, object: po_history}
`
)

// dataFlow copies 600,000 rows of 78 columns by a replication flow, by a data flow, and through Python.
func dataFlow(ctx context.Context, b *bench) error {
	if err := b.postgres(ctx); err != nil {
		return err
	}
	if _, err := b.poHistory(ctx, 600_000); err != nil {
		return err
	}
	// Each contender has a project in which po_history is its own target.
	run := func(name, flow, yaml string) contender {
		return contender{name, func() (timing, error) {
			if err := b.project(yaml); err != nil {
				return timing{}, err
			}
			t, err := timed(step(b.weir(ctx, "run", flow)))
			return t, errors.Join(err, b.agree(ctx, poChecksum), b.reset())
		}}
	}
	medians, err := b.race(
		run("replication flow", "RF", replicating("po_history", "    load_type: initial_only")),
		run("data flow", "DF", copyingFlow),
		run("data flow with an identity Python step", "DF", copyingFlow+`      same: {input: po, python: "def transform(data): return data"}`),
	)
	if err != nil {
		return err
	}
	atMost("data flow / replication flow", ratio(medians[1], medians[0]), 1.2)
	atMost("with Python / without", ratio(medians[2], medians[1]), 2)
	return nil
}

// remoteLookup reads one row of 5 million through a view on a remote table, and asks PostgreSQL how many it read.
func remoteLookup(ctx context.Context, b *bench) error {
	rows := b.scaled(5_000_000)
	err := errors.Join(b.postgres(ctx), b.project(erpConnection+`remote_tables:
  STOCK: {connection: ERP, object: stock}
views:
  V: {sql: "select id as material, plant, quantity from STOCK"}
`))
	if err == nil {
		err = b.exec(ctx, fmt.Sprintf("create table stock as select n::bigint as id, 'P' || n %% 100 as plant, (n %% 1000)::numeric(13,3) as quantity from generate_series(1, %d) n", rows),
			"alter table stock add primary key (id)", "analyze stock")
	}
	if err = errors.Join(err, b.do(ctx, "deploy")); err != nil {
		return err
	}
	lookup := fmt.Sprint("select quantity from V where material = ", rows/2)
	before, err := b.rowsRead(ctx)
	if err = errors.Join(err, b.do(ctx, "sql", lookup)); err != nil {
		return err
	}
	after, err := b.rowsRead(ctx)
	if err != nil {
		return err
	}
	atMost("rows that PostgreSQL read for the lookup", float64(after-before), 1)
	_, err = b.race(b.command(ctx, "sql", lookup), b.command(ctx, "sql", "select 1"), b.command(ctx, "sql", "select sum(quantity) from V"))
	return err
}

// rowsRead counts the rows that scans of stock have read. A session reports its own as it ends.
func (b *bench) rowsRead(ctx context.Context) (int, error) {
	for {
		found, err := b.server.Run(ctx, "postgres", `select seq_tup_read + coalesce(idx_tup_fetch, 0) from pg_stat_user_tables where relname = 'stock'
			and (select count(*) from pg_stat_activity where backend_type = 'client backend') = 1`)
		if err != nil {
			return 0, err
		} else if len(found) > 0 {
			return strconv.Atoi(found[0][0])
		}
		time.Sleep(10 * time.Millisecond)
	}
}
