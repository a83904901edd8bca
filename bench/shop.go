package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

//go:embed shop.sql
var shopScript string

// shopLevels stand on the shop's tables, each on the one before. PostgreSQL and Flink take the same text.
// Flink joins in the order of the text, and its manual has the table that changes most come last.
var shopLevels = []report{
	{"sold", `select l.id, l.product, l.amount, l.mark, o.customer, c.region from customers c join orders o on o.customer = c.id join lines l on l.order_id = o.id`},
	{"by_customer", `select region, customer, count(*) as items, sum(amount) as revenue, sum(mark) as marks from sold group by region, customer`},
	{"by_region", `select region, count(*) as buyers, sum(items) as items, sum(revenue) as revenue, sum(marks) as marks from by_customer group by region`},
}

// shopReport is the last level as one query.
func shopReport() string {
	var levels []string
	for _, level := range shopLevels {
		levels = append(levels, level.name+" as ("+level.sql+")")
	}
	return "with " + strings.Join(levels, ", ") + " select * from by_region"
}

// keeper is a running program that keeps the shop's report up to date.
type keeper struct {
	process
	// read returns the report's rows as CSV, in any order.
	read func() ([]string, error)
	stop func() error
}

// shop is a server with the tables of shop.sql, and their keeper.
type shop struct {
	*bench
	keeper
	sales       int
	firstReport time.Duration
}

const (
	betweenLooks = 10 * time.Millisecond
	// patience is how long a keeper may take to catch up.
	patience = 10 * time.Minute
)

// withShop makes a shop of so many lines, starts a keeper, and measures once that has the first report. The last must be right too.
func (b *bench) withShop(ctx context.Context, lines int, start func(context.Context, *bench) (keeper, error), measure func(*shop) error) (err error) {
	if err := b.postgres(ctx); err != nil {
		return err
	}
	create := b.psql(ctx, "-v", "lines="+strconv.Itoa(max(1000, b.scaled(lines)/40*40)))
	create.Stdin = strings.NewReader(shopScript)
	if err := inTurn(create); err != nil {
		return err
	}
	s := &shop{bench: b}
	want, err := s.sourceReport(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	if s.keeper, err = start(ctx, b); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop(), b.closeServer()) }()
	if err := s.await(ctx, want, patience); err != nil {
		return err
	}
	s.firstReport = time.Since(began)
	if err := measure(s); err != nil {
		return err
	}
	if want, err = s.sourceReport(ctx); err != nil {
		return err
	}
	return s.await(ctx, want, 5*time.Second)
}

func (s *shop) sourceReport(ctx context.Context) ([]string, error) {
	rows, err := output(s.psql(ctx, "-c", shopReport()))
	return slices.Sorted(strings.FieldsSeq(rows)), err
}

// await returns when the report has these rows.
func (s *shop) await(ctx context.Context, want []string, limit time.Duration) error {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(5 * betweenLooks) {
		got, err := s.read()
		slices.Sort(got)
		if err != nil || slices.Equal(got, want) {
			return err
		}
		if time.Since(began) > limit {
			return fmt.Errorf("after %s the report is %v, and the source's %v", limit, got, want)
		}
	}
	return ctx.Err()
}

// watch tells again and again how many sales the report shows beyond the earlier ones, until it has so many.
func (s *shop) watch(ctx context.Context, sales int, saw func(sales int)) error {
	began := time.Now()
	for shown := 0; shown < sales; time.Sleep(betweenLooks) {
		rows, err := s.read()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		shown = -s.sales
		for _, row := range rows {
			marks, _ := strconv.Atoi(row[strings.LastIndex(row, ",")+1:]) // The last report is compared as text.
			shown += marks
		}
		if shown > sales || time.Since(began) > patience+s.lasting(time.Minute) {
			return fmt.Errorf("after %s the report shows %d of %d sales", time.Since(began), shown, sales)
		}
		saw(shown)
	}
	return nil
}

// trade makes 2,000 changes a second while a reader looks on. Its commits wait for the disk, since PostgreSQL sends no others until it has flushed them.
func (s *shop) trade(ctx context.Context, length time.Duration) (*traffic, error) {
	t := newTraffic(2000, length)
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return s.watch(working, len(t.committed), t.saw) })
	group.Go(func() error {
		return t.send(working, s.url(), func(conn *pgx.Conn, i int) error {
			_, err := conn.Exec(working, "call sell($1)", s.sales+i)
			return err
		})
	})
	err := group.Wait()
	s.sales += len(t.committed)
	return t, err
}

// steady warms the keeper up, and then prints and returns its lags over a minute.
func (s *shop) steady(ctx context.Context) (lags, error) {
	if _, err := s.trade(ctx, s.lasting(20*time.Second)); err != nil {
		return nil, err
	}
	busy := meter(s.process)
	t, err := s.trade(ctx, s.lasting(time.Minute))
	if err != nil {
		return nil, err
	}
	lags := t.lags(0, len(t.seen))
	fmt.Printf("first report after %.1f s; at %.0f changes a second: %s; %.2f cores busy; memory %d MB, at its peak %d MB\n",
		s.firstReport.Seconds(), t.rate(), lags, busy(), s.memory()>>20, s.peakMemory()>>20)
	return lags, nil
}
