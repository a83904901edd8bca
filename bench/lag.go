package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"weir/internal/api"
	"weir/internal/client"
	"weir/internal/store"
)

const (
	changesPerSecond      = 5000
	changesPerTransaction = 10
)

// lag writes 5,000 changes a second to a table of a million rows for ten minutes, under `weir serve`.
// Each transaction updates nine scattered rows and inserts one. Its lag is from
// when it was sent until a reader, who asks every 50 ms, has seen that row.
func lag(ctx context.Context, b *bench) error {
	const rows = 1_000_000
	if err := errors.Join(b.orders(ctx, rows), b.project(replicating("orders", "    delta: {interval: 0s}")), b.do(ctx, "deploy")); err != nil {
		return err
	}
	server := b.weir(ctx, "serve")
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { _ = errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait()) }()
	reader := client.New(b.path(".weir/default"))
	for _, err := lastID(ctx, reader); err != nil; _, err = lastID(ctx, reader) {
		if time.Sleep(50 * time.Millisecond); ctx.Err() != nil {
			return err
		}
	}
	// This returns when the flow is active.
	if err := b.do(ctx, "run", "RF"); err != nil {
		return err
	}
	length := time.Duration(float64(10*time.Minute) * b.scale)
	total := int(length.Seconds() * changesPerSecond / changesPerTransaction)
	committed, seen := make([]time.Time, total), make([]time.Time, 0, total)
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return b.write(working, rows, committed) })
	group.Go(func() error {
		for began, reported := time.Now(), 0; len(seen) < total; time.Sleep(50 * time.Millisecond) {
			last, err := lastID(working, reader)
			if err != nil {
				return err
			}
			for now := time.Now(); len(seen) < last-rows; {
				seen = append(seen, now)
			}
			if tenth := len(seen) * 10 / total; tenth > reported {
				reported = tenth
				fmt.Printf("after %4.0f s: %s\n", time.Since(began).Seconds(), b.footprint(server.Process.Pid))
			}
		}
		return nil
	})
	if err := errors.Join(group.Wait(), b.agree(ctx, sumOrders)); err != nil {
		return err
	}
	lags := make([]time.Duration, total)
	for i := range lags {
		lags[i] = seen[i].Sub(committed[i])
	}
	slices.Sort(lags)
	fmt.Printf("%.0f changes a second; lag p50 %d ms, p99 %d ms, most %d ms\n", float64(total*changesPerTransaction)/committed[total-1].Sub(committed[0]).Seconds(),
		lags[total/2].Milliseconds(), lags[total*99/100].Milliseconds(), lags[total-1].Milliseconds())
	atMost("p99 in seconds", lags[total*99/100].Seconds(), 1)
	return nil
}

func lastID(ctx context.Context, service api.Queries) (id int, err error) {
	_, err = service.SQL(ctx, api.SQLRequest{SQL: "select max(id) from orders"}, func(result api.SQLRows) (err error) {
		for _, row := range result.Rows {
			id, err = strconv.Atoi(*row[0])
		}
		return err
	})
	return id, err
}

// write commits transactions at a steady rate, and notes when it sent each.
func (b *bench) write(ctx context.Context, rows int, sent []time.Time) error {
	conn, err := pgx.Connect(ctx, b.url()+"&synchronous_commit=off")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	began := time.Now()
	for i := range sent {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second * changesPerTransaction / changesPerSecond)))
		ids := make([]int64, changesPerTransaction-1)
		for j := range ids {
			ids[j] = 1 + int64(i*len(ids)+j)*7919%int64(rows)
		}
		sent[i] = time.Now()
		if _, err := conn.Exec(ctx, `with paid as (update orders set amount = amount + 1 where id = any($1))
			insert into orders values ($2, 1, 'open', 1, 'new', '2026-01-01')`, ids, rows+i+1); err != nil {
			return err
		}
	}
	return nil
}

var resident = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// footprint is known only where there is /proc.
func (b *bench) footprint(pid int) string {
	var memory, file int64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := resident.FindSubmatch(status); match != nil {
		memory, _ = strconv.ParseInt(string(match[1]), 10, 64)
	}
	if info, err := os.Stat(b.path(".weir/default/" + store.File)); err == nil {
		file = info.Size()
	}
	return fmt.Sprintf("memory %d MB, file %d MB", memory>>10, file>>20)
}
