package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"weir/internal/api"
	"weir/internal/project"
)

const (
	starLines = 20_000_000
	// starChange is how many lines a change writes, whatever the star's size.
	starChange    = 2000
	linesPerOrder = 5

	sales = " from lines join orders using (order_id) join customers using (customer_id) "
)

// everyday are reports as dashboards ask for them.
var everyday = []report{
	{"monthly", "select date_trunc('month', day) as month, region, sum(amount) as total, count(*) as lines, avg(quantity) as quantity" + sales + "group by all"},
	{"extremes", "select region, min(amount) as least, max(amount) as most" + sales + "group by region"},
	{"top", "select customer_id, name, sum(amount) as total" + sales + "group by all order by total desc limit 20"},
	{"subtotals", "select region, category, sum(amount) as total" + sales + "join products using (product_id) group by rollup (region, category)"},
	{"shares", "select region, sum(amount) / sum(sum(amount)) over () as share" + sales + "group by region"},
	{"channels", "from (select region, channel, amount" + sales + ") pivot (sum(amount) for channel in ('shop', 'web', 'phone'))"},
	{"large", "with totals as (select product_id, sum(amount) as total from lines group by all) from totals where total > 1.05 * (select avg(total) from totals)"},
	{"lately", "select day, sum(amount) as total from lines join orders using (order_id) where day > current_date - 30 group by day"},
	{"assortment", "select year(day) as year, count(distinct product_id) as products from lines join orders using (order_id) group by all"},
	{"total", "select sum(amount) as total, count(*) as lines from lines"},
}

// star is lines, their orders, which have taken four years up to today, and the customers and products that those name.
type star struct {
	*reporting
	// size is the number of lines at first, and lines now.
	size, lines int
	// changes counts those so far. Each gives its rows other values.
	changes int
}

func (s *star) writeLines(ctx context.Context, ids string) error {
	return s.load(ctx, "lines", "id", project.Upsert, fmt.Sprintf(`select i as id, i // %d as order_id, (hash(i, 1) %% 5000)::int as product_id,
		(1 + hash(i, 2, %[2]d) %% 20)::int as quantity, (hash(i, 3, %[2]d) %% 1000000 / 100)::decimal(15, 2) as amount from %[3]s`, linesPerOrder, s.changes, ids))
}

func (s *star) writeOrders(ctx context.Context, ids string) error {
	return s.load(ctx, "orders", "order_id", project.Upsert, fmt.Sprintf(`select i as order_id, (hash(i, 4, %d) %% 100000)::int as customer_id,
		current_date - (1461 * greatest(1 - i / %d, 0))::int as day, ['shop', 'web', 'phone'][1 + (hash(i, 5) %% 3)::int] as channel from %s`, s.changes, s.size/linesPerOrder, ids))
}

func span(from, to, step int) string { return fmt.Sprintf("range(%d, %d, %d) r(i)", from, to, step) }

func (s *star) fill(ctx context.Context) error {
	return errors.Join(
		s.writeLines(ctx, span(0, s.lines, 1)), s.writeOrders(ctx, span(0, s.lines/linesPerOrder, 1)),
		s.load(ctx, "customers", "customer_id", project.Upsert, "select i::int as customer_id, 'Customer ' || i as name, 'Region ' || hash(i, 6) % 8 as region from range(100000) r(i)"),
		s.load(ctx, "products", "product_id", project.Upsert, "select i::int as product_id, 'Category ' || hash(i, 7) % 25 as category from range(5000) r(i)"))
}

// changeRecent updates the latest lines, and adds as many with their orders.
func (s *star) changeRecent(ctx context.Context) error {
	before := s.lines
	s.changes, s.lines = s.changes+1, s.lines+starChange/2
	return errors.Join(s.writeLines(ctx, span(s.lines-starChange, s.lines, 1)), s.writeOrders(ctx, span(before/linesPerOrder, s.lines/linesPerOrder, 1)))
}

// changeScattered updates lines from all over the table.
func (s *star) changeScattered(ctx context.Context) error {
	s.changes++
	return s.writeLines(ctx, span(s.changes, s.lines, s.size/starChange))
}

func (b *bench) withStar(ctx context.Context, lines int, measure func(*star) error) error {
	s := &star{size: lines, lines: lines}
	return b.withReports(ctx, everyday, func(r *reporting) error {
		s.reporting = r
		return s.fill(ctx)
	}, func(*reporting) error { return measure(s) })
}

// reports compares the everyday reports with their bare queries, after a change to a ten-thousandth of the lines.
func reports(ctx context.Context, b *bench) error {
	return b.withStar(ctx, b.scaled(starLines), func(s *star) error {
		if err := s.firstRuns(ctx); err != nil {
			return err
		}
		for _, c := range []struct {
			name   string
			change func(context.Context) error
		}{{"recent", s.changeRecent}, {"scattered", s.changeScattered}} {
			fmt.Printf("\n%s rows\n", c.name)
			all, err := s.follow(ctx, func() error { return c.change(ctx) })
			if err != nil {
				return err
			}
			atLeast("bare query / run, geometric mean", geometricMean(ratios(all, timesBare)), 10)
			atMost("run / reload, at worst", slices.Max(ratios(all, overReload)), 1.1)
		}
		return nil
	})
}

// firstRuns compares each report's first run with CREATE TABLE AS. It leaves the reports up to date.
func (s *star) firstRuns(ctx context.Context) error {
	var figures []float64
	for _, one := range s.reports {
		var runs, creates []time.Duration
		for i := range s.runs {
			fresh := report{fmt.Sprint(one.name, "_", i), one.sql}
			created, err := s.sql(ctx, api.SQLRequest{SQL: "create or replace table bare as " + one.sql, Write: true})
			if err = errors.Join(err, s.deploy(ctx, fresh)); err != nil {
				return err
			}
			_, took, err := s.run(ctx, fresh)
			if err != nil {
				return err
			}
			runs, creates = append(runs, took), append(creates, created)
		}
		figures = append(figures, median(runs).Seconds()/median(creates).Seconds())
		fmt.Printf("%s: first run %.0f ms, CREATE TABLE AS %.0f ms\n", one.name, milliseconds(median(runs)), milliseconds(median(creates)))
	}
	fmt.Printf("first run / CREATE TABLE AS, geometric mean: %.2f\n", geometricMean(figures))
	atMost("first run / CREATE TABLE AS, at worst", slices.Max(figures), 1.5)
	return errors.Join(s.deploy(ctx, s.reports...), s.runAll(ctx))
}

// reportsGrowth runs the everyday reports after the same recent change to a star, and to one of a tenth of its size.
func reportsGrowth(ctx context.Context, b *bench) error {
	var sizes [][]followed
	for _, lines := range []int{b.scaled(starLines) / 10, b.scaled(starLines)} {
		fmt.Printf("\n%d lines\n", lines)
		err := b.withStar(ctx, lines, func(s *star) error {
			if err := s.runAll(ctx); err != nil {
				return err
			}
			all, err := s.follow(ctx, func() error { return s.changeRecent(ctx) })
			sizes = append(sizes, all)
			return err
		})
		if err != nil {
			return err
		}
	}
	growth := make([]float64, len(everyday))
	for i := range growth {
		growth[i] = sizes[1][i].run.Seconds() / sizes[0][i].run.Seconds()
	}
	fmt.Printf("large / small, geometric mean: %.2f\n", geometricMean(growth))
	atMost("large / small, at worst", slices.Max(growth), 1.5)
	return nil
}
