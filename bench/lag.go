package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// lag writes 5,000 changes a second to a table of a million rows for ten minutes, under `weir serve`.
// A reader asks every 50 ms.
func lag(ctx context.Context, b *bench) error {
	t := orderTraffic{traffic: newTraffic(5000, b.lasting(10*time.Minute)), rows: 1_000_000}
	if err := errors.Join(b.orders(ctx, t.rows), b.project(replicating("orders", "    delta: {interval: 0s}")), b.do(ctx, "deploy")); err != nil {
		return err
	}
	server, err := b.serveAPI(ctx)
	if err != nil {
		return err
	}
	defer server.stop() //nolint:errcheck // the figures stand
	// This returns when the flow is active.
	if err := b.do(ctx, "run", "RF"); err != nil {
		return err
	}
	total, reader := len(t.committed), b.reader()
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return t.write(working, b.url()) })
	group.Go(func() error {
		for began, reported := time.Now(), 0; !t.arrived(); time.Sleep(50 * time.Millisecond) {
			if err := t.look(working, reader, "select max(id) from orders"); err != nil {
				return err
			}
			if tenth := len(t.seen) * 10 / total; tenth > reported {
				reported = tenth
				fmt.Printf("after %4.0f s: %s\n", time.Since(began).Seconds(), b.footprint(server.cmd.Process.Pid))
			}
		}
		return nil
	})
	if err := errors.Join(group.Wait(), b.agree(ctx, sumOrders)); err != nil {
		return err
	}
	lags := t.lags(0, total)
	fmt.Printf("%.0f changes a second; %s\n", t.rate(), lags)
	atMost("p99 in seconds", lags.percentile(99).Seconds(), 1)
	return nil
}
