package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
)

// historyFlow runs only in live-loading.
const historyFlow = "  RF_HISTORY: {source: {connection: ERP}, objects: [po_history]}"

// serveShop starts weir as the shop's keeper. Only the last level says how fresh it is to be.
func serveShop(ctx context.Context, b *bench, more ...string) (keeper, error) {
	yaml := replicating("lines, orders, customers", more...) + "\ntransformation_flows:\n"
	for _, level := range shopLevels {
		yaml += fmt.Sprintf("  TF_%[1]s:\n    target: %[1]s\n    sql: %[2]q\n", level.name, level.sql)
	}
	if err := errors.Join(b.project(yaml+"    freshness: 0s\n"), b.do(ctx, "deploy")); err != nil {
		return keeper{}, err
	}
	server, err := b.serveAPI(ctx)
	if err != nil {
		return keeper{}, err
	}
	reader := b.reader()
	read := func() ([]string, error) {
		rows, err := csvRows(ctx, reader, "from by_region")
		if err != nil && strings.Contains(err.Error(), "never been loaded") {
			return nil, nil
		}
		return rows, err
	}
	return keeper{process(server.cmd.Process.Pid), read, server.stop}, nil
}

func weirKeeper(ctx context.Context, b *bench) (keeper, error) { return serveShop(ctx, b) }

func csvRows(ctx context.Context, reader api.Queries, query string) (rows []string, err error) {
	_, err = reader.SQL(ctx, api.SQLRequest{SQL: query}, func(result api.SQLRows) error {
		for _, row := range result.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				if value != nil {
					values[i] = *value
				}
			}
			rows = append(rows, strings.Join(values, ","))
		}
		return nil
	})
	return rows, err
}

// live measures the lag from a commit in PostgreSQL to a report on three levels of transformations, with a million lines.
func live(ctx context.Context, b *bench) error { return b.liveWith(ctx, 1_000_000) }

// liveLarge is the same with 20 million.
func liveLarge(ctx context.Context, b *bench) error { return b.liveWith(ctx, 20_000_000) }

func (b *bench) liveWith(ctx context.Context, lines int) error {
	return b.withShop(ctx, lines, weirKeeper, func(s *shop) error {
		_, err := s.steady(ctx)
		return err
	})
}

// liveLoading measures that lag while another flow makes its first load, of two million rows of 78 columns.
func liveLoading(ctx context.Context, b *bench) error {
	start := func(ctx context.Context, b *bench) (keeper, error) {
		if _, err := b.poHistory(ctx, 2_000_000); err != nil {
			return keeper{}, err
		}
		return serveShop(ctx, b, historyFlow)
	}
	return b.withShop(ctx, 1_000_000, start, func(s *shop) error {
		var began, ended time.Time
		var loading errgroup.Group
		loading.Go(func() error {
			time.Sleep(time.Second)
			began = time.Now()
			err := b.do(ctx, "run", "RF_HISTORY")
			ended = time.Now()
			return err
		})
		t, err := s.trade(ctx, 5*time.Second+b.lasting(time.Minute))
		if err = errors.Join(err, loading.Wait()); err != nil {
			return err
		}
		from, _ := slices.BinarySearchFunc(t.committed, began, time.Time.Compare)
		to, _ := slices.BinarySearchFunc(t.committed, ended, time.Time.Compare)
		if from == to || to == len(t.committed) {
			return fmt.Errorf("the traffic did not span the load, which took %s", ended.Sub(began))
		}
		lags := t.lags(from, to)
		fmt.Printf("during the load of %.1f s: %s\nafter it: %s\npeak memory %d MB\n", ended.Sub(began).Seconds(), lags, t.lags(to, len(t.seen)), s.peakMemory()>>20)
		atMost("longest lag from the load's start on, in seconds", t.lags(from, len(t.seen)).percentile(100).Seconds(), 2)
		return b.agree(ctx, poChecksum)
	})
}
