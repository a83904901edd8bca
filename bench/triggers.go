package main

import (
	"context"
	"errors"
	"fmt"
)

// triggerBacklog has two flows take the changes of backlog from one table, by triggers and by the log.
func triggerBacklog(ctx context.Context, b *bench) error {
	rows, first := b.scaled(1_000_000), 1
	err := b.orders(ctx, rows, "    delta: {method: trigger}", "  BY_LOG: {source: {connection: ERP}, objects: [{name: orders, target: logged}]}")
	if err = errors.Join(err, b.do(ctx, "run", "BY_LOG")); err != nil {
		return err
	}
	medians, err := b.race(
		contender{"the application's writes, with triggers", func() (timing, error) {
			t, err := timed(step(b.psql(ctx, "-c", churnOrders(first, rows))))
			first += rows / 10
			return t, errors.Join(err, b.exec(ctx, "vacuum", "checkpoint"))
		}},
		contender{"weir run, by the log", func() (timing, error) { return timed(step(b.weir(ctx, "run", "BY_LOG"))) }},
		contender{"weir run, by triggers", func() (timing, error) {
			t, err := timed(step(b.weir(ctx, "run", "RF")))
			return t, errors.Join(err, b.agree(ctx, sumOrders))
		}},
	)
	if err == nil {
		fmt.Printf("by triggers / by the log: %.2f\n", ratio(medians[2], medians[1]))
		atMost("by triggers / the writes themselves", ratio(medians[2], medians[0]), 1)
	}
	return err
}
