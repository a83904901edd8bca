package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"weir/internal/api"
	"weir/internal/serve/client"
)

const changesPerTransaction = 10

// traffic is small transactions at a steady rate. The lag of each is from its commit until a reader has seen it.
type traffic struct {
	perSecond       int
	committed, seen []time.Time
}

func newTraffic(perSecond int, length time.Duration) *traffic {
	return &traffic{perSecond: perSecond, committed: make([]time.Time, max(1, int(length.Seconds())*perSecond/changesPerTransaction))}
}

// send commits the transactions, each at its time.
func (t *traffic) send(ctx context.Context, url string, transact func(conn *pgx.Conn, i int) error) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	began := time.Now()
	for i := range t.committed {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second * changesPerTransaction / time.Duration(t.perSecond))))
		if err := transact(conn, i); err != nil {
			return err
		}
		t.committed[i] = time.Now()
	}
	return nil
}

// saw notes that a reader has just seen so many of the transactions.
func (t *traffic) saw(transactions int) {
	for now := time.Now(); len(t.seen) < transactions; {
		t.seen = append(t.seen, now)
	}
}

// rate is the changes a second that the server took.
func (t *traffic) rate() float64 {
	last := len(t.committed) - 1
	return float64(last*changesPerTransaction) / t.committed[last].Sub(t.committed[0]).Seconds()
}

func (t *traffic) arrived() bool { return len(t.seen) == len(t.committed) }

// lags returns those of some transactions, which have all arrived.
func (t *traffic) lags(from, to int) lags {
	sorted := make(lags, to-from)
	for i := range sorted {
		sorted[i] = t.seen[from+i].Sub(t.committed[from+i])
	}
	slices.Sort(sorted)
	return sorted
}

// orderTraffic goes to the table orders. Each transaction inserts one row and updates scattered ones.
type orderTraffic struct {
	*traffic
	rows int
	// level has each transaction delete the oldest row in place of one update.
	level bool
}

func (t orderTraffic) write(ctx context.Context, url string) error {
	return t.send(ctx, url+"&synchronous_commit=off", func(conn *pgx.Conn, i int) error {
		updated, deleted := make([]int, changesPerTransaction-1), 0
		if t.level {
			updated, deleted = updated[1:], i+1
		}
		for j := range updated {
			updated[j] = deleted + 1 + (i*len(updated)+j)*7919%(t.rows-1)
		}
		_, err := conn.Exec(ctx, `with paid as (update orders set amount = amount + 1 where id = any($1)), gone as (delete from orders where id = $2)
			insert into orders values ($3::bigint, $3 % 50000, 'open', 1, md5($3::text), '2026-01-01')`, updated, deleted, t.rows+i+1)
		return err
	})
}

// look notes the transactions that a reader finds by a query of the highest id.
func (t orderTraffic) look(ctx context.Context, reader api.Queries, query string) error {
	last, err := number(ctx, reader, query)
	t.saw(last - t.rows)
	return err
}

// lags are in order.
type lags []time.Duration

func (l lags) percentile(p int) time.Duration { return l[(len(l)-1)*p/100] }

func (l lags) String() string {
	return fmt.Sprintf("lag p50 %d ms, p99 %d ms, most %d ms", l.percentile(50).Milliseconds(), l.percentile(99).Milliseconds(), l.percentile(100).Milliseconds())
}

// reader asks the project's server.
func (b *bench) reader() *client.Client { return client.New(b.path(".weir/default")) }

// number returns the integer that a query gives.
func number(ctx context.Context, reader api.Queries, query string) (n int, err error) {
	_, err = reader.SQL(ctx, api.SQLRequest{SQL: query}, func(result api.SQLRows) (err error) {
		for _, row := range result.Rows {
			n, err = strconv.Atoi(*row[0])
		}
		return err
	})
	return n, err
}
