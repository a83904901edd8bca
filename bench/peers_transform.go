package main

import (
	"context"
	"errors"
	"fmt"
)

// SAP's published transformations.
var (
	dated    = model{"po_dated", `select *, current_date as loaded_on from $po_sample`}
	statused = model{"po_status", `select *, case when "DeliveredQty" >= "OrderedQty" then 'CLOSED' else 'OPEN' end as status, current_date as loaded_on from $po_history`}
)

const statusChain = `
procedures:
  SP: {sql: %q}
task_chains:
  TC: {tasks: [{run: SP}]}
`

// peersSAP adds a date to 100,000 rows of 78 columns, and a status and a date to 600,000.
func peersSAP(ctx context.Context, b *bench) error {
	project := flows([]model{dated, statused}) + fmt.Sprintf(statusChain, "create or replace table po_work as "+statused.query(nil, "", ""))
	if err := errors.Join(b.postgres(ctx), b.project(replicating("po_history, po_sample", project))); err != nil {
		return err
	}
	sources, err := b.purchaseOrders(ctx)
	if err != nil {
		return err
	}
	for _, c := range []struct {
		title, source string
		model
		// ways are a name, the object to run and the table that it makes.
		ways [][3]string
	}{
		{"a date for 100,000 rows", "po_sample", dated, [][3]string{{"weir's flow", "TF_po_dated", dated.name}}},
		{"a status and a date for 600,000 rows", "po_history", statused, [][3]string{{"weir's flow", "TF_po_status", statused.name}, {"weir's procedure in a chain", "TC", "po_work"}}},
	} {
		fmt.Printf("\n%s\n", c.title)
		want, err := b.digest(ctx, sources, c.query(nil, "", ""))
		if err != nil {
			return err
		}
		rivals, err := b.rebuilds(ctx, []model{c.model}, sources, []string{c.source}, 2, func(file string) error { return b.holds(ctx, want, file, "built."+c.name) })
		if err != nil {
			return err
		}
		for i := range rivals {
			rivals[i].contender = once(rivals[i].contender)
		}
		var ways []contender
		for _, way := range c.ways {
			ways = append(ways, checked(b.from(ctx, "loaded", way[0], "run", way[1]), func() error { return b.weirHolds(ctx, want, way[2]) }))
		}
		if _, err := b.outrun(ways, rivals); err != nil {
			return err
		}
	}
	return nil
}

// purchaseOrders keeps a warehouse with po_history and po_sample as loaded, and returns a DuckDB file with the same tables.
func (b *bench) purchaseOrders(ctx context.Context) (file string, err error) {
	if _, err := b.poHistory(ctx, 600_000); err != nil {
		return "", err
	}
	const key = `"PurchaseOrder", "PurchaseOrderItem"`
	sample := fmt.Sprintf("select * from po_history order by %s limit %d", key, b.scaled(100_000))
	if err := errors.Join(b.exec(ctx, "create table po_sample as "+sample, "alter table po_sample add primary key ("+key+")"), b.do(ctx, "run", "RF"), b.keep("loaded")); err != nil {
		return "", err
	}
	rows, err := b.dump(ctx, "po_history")
	if err != nil {
		return "", err
	}
	file = b.path("sources.duckdb")
	return file, inTurn(b.duckdb(ctx, ":memory:", attach(file, "it")+"use it; create table po_history as "+rows+"; create table po_sample as "+sample))
}

func checked(c contender, check func() error) contender {
	return contender{c.name, func() (timing, error) {
		t, err := c.run()
		if err != nil {
			return t, err
		}
		return t, check()
	}}
}

// salesStack is three joins and three aggregates, each on the one before.
var salesStack = []model{
	{"lines", `select i.id, i.order_id, i.quantity, i.amount, p.category, o.customer, o.day from $items i join $orders o using (order_id) join $products p using (product)`},
	{"order_totals", `select order_id, customer, day, count(*) as items, sum(amount) as total, count(distinct category) as categories from $lines group by all`},
	{"customer_totals", `select customer, count(*) as orders, sum(total) as total, max(day) as last_day from $order_totals group by customer`},
	{"region_totals", `select c.region, count(*) as customers, sum(t.total) as total from $customer_totals t join $customers c using (customer) group by c.region`},
}

// peersStack brings salesStack up to date after a thousandth of the items have changed, which the peers do by building it anew.
func peersStack(ctx context.Context, b *bench) error {
	sources := b.path("sources.duckdb")
	err := b.project(flows(salesStack))
	var tables []string
	for _, t := range [][3]string{
		{"items", "id", b.items()}, {"orders", "order_id", b.itemOrders()},
		{"products", "product", `select 'P' || i as product, 'Category ' || i % 40 as category from range(20000) r(i)`},
		{"customers", "customer", `select 'C' || i as customer, 'Region ' || i % 50 as region from range(100000) r(i)`},
	} {
		tables = append(tables, t[0])
		err = errors.Join(err, b.put(ctx, t[0], t[1], t[2]), inTurn(b.duckdb(ctx, sources, "create table "+t[0]+" as "+t[2])))
	}
	run := []string{"run", "TF_lines+"}
	if err = errors.Join(err, b.do(ctx, run...)); err != nil {
		return err
	}
	for _, c := range [][2]string{{"the most recent", b.recent()}, {"a scattered", scattered(0.1)}} {
		fmt.Printf("\n%s 0.1%% changed\n", c[0])
		if err := errors.Join(b.put(ctx, "items", "id", dearer(c[1])), b.keep("changed"), inTurn(b.duckdb(ctx, sources, "update items set amount = amount + 1 where "+c[1]))); err != nil {
			return err
		}
		if err := b.raceStack(ctx, b.from(ctx, "changed", "weir", run...), sources, tables); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) raceStack(ctx context.Context, weir contender, sources string, tables []string) (err error) {
	wants := make([]digest, len(salesStack))
	for i, m := range salesStack {
		if err := inTurn(b.duckdb(ctx, sources, "create or replace table "+m.name+" as "+m.query(nil, "", ""))); err != nil {
			return err
		}
		if wants[i], err = b.digest(ctx, sources, "from "+m.name); err != nil {
			return err
		}
	}
	each := func(holds func(want digest, table string) error) (err error) {
		for i, m := range salesStack {
			err = errors.Join(err, holds(wants[i], m.name))
		}
		return err
	}
	rivals, err := b.rebuilds(ctx, salesStack, sources, tables, 10, func(file string) error {
		return each(func(want digest, table string) error { return b.holds(ctx, want, file, "built."+table) })
	})
	if err == nil {
		_, err = b.outrun([]contender{checked(weir, func() error {
			return each(func(want digest, table string) error { return b.weirHolds(ctx, want, table) })
		})}, rivals)
	}
	return err
}
