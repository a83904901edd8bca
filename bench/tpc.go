package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"weir/internal/project"
)

// suite is one of TPC's benchmarks, with the data and the queries of DuckDB's extension for it.
// The refreshes are modelled on TPC's and are not those, so the figures are no TPC results.
type suite struct {
	extension, generate string
	// keys holds each table's. A refresh deletes and adds whole orders or tickets in the tables of refreshed.
	keys      map[string]string
	refreshed map[string]string
}

var (
	tpch = suite{"tpch", "dbgen", map[string]string{
		"lineitem": "l_orderkey,l_linenumber", "orders": "o_orderkey", "customer": "c_custkey", "part": "p_partkey",
		"partsupp": "ps_partkey,ps_suppkey", "supplier": "s_suppkey", "nation": "n_nationkey", "region": "r_regionkey",
	}, map[string]string{"lineitem": "l_orderkey", "orders": "o_orderkey"}}

	tpcds = suite{"tpcds", "dsdgen", map[string]string{
		"store_sales": "ss_item_sk,ss_ticket_number", "store_returns": "sr_item_sk,sr_ticket_number",
		"catalog_sales": "cs_item_sk,cs_order_number", "catalog_returns": "cr_item_sk,cr_order_number",
		"web_sales": "ws_item_sk,ws_order_number", "web_returns": "wr_item_sk,wr_order_number",
		"inventory": "inv_date_sk,inv_item_sk,inv_warehouse_sk", "call_center": "cc_call_center_sk", "catalog_page": "cp_catalog_page_sk",
		"customer": "c_customer_sk", "customer_address": "ca_address_sk", "customer_demographics": "cd_demo_sk", "date_dim": "d_date_sk",
		"household_demographics": "hd_demo_sk", "income_band": "ib_income_band_sk", "item": "i_item_sk", "promotion": "p_promo_sk",
		"reason": "r_reason_sk", "ship_mode": "sm_ship_mode_sk", "store": "s_store_sk", "time_dim": "t_time_sk",
		"warehouse": "w_warehouse_sk", "web_page": "wp_web_page_sk", "web_site": "web_site_sk",
	}, map[string]string{
		"store_sales": "ss_ticket_number", "store_returns": "sr_ticket_number", "catalog_sales": "cs_order_number", "catalog_returns": "cr_order_number",
		"web_sales": "ws_order_number", "web_returns": "wr_order_number", "inventory": "inv_item_sk",
	}}
)

// measure runs the suite's queries at scale factor 1, after refreshes that each delete a thousandth of the facts and add another.
func (s suite) measure(ctx context.Context, b *bench) error {
	queries, err := s.prepare(ctx, b)
	if err != nil {
		return err
	}
	fill := func(r *reporting) (err error) {
		for table := range s.keys {
			err = errors.Join(err, s.load(ctx, r, table, 0))
		}
		return err
	}
	return b.withReports(ctx, queries, fill, func(r *reporting) error {
		if err := r.runAll(ctx); err != nil {
			return err
		}
		refreshes := 0
		all, err := r.follow(ctx, func() (err error) {
			refreshes++
			for table := range s.refreshed {
				err = errors.Join(err, s.load(ctx, r, table, refreshes))
			}
			return err
		})
		if err == nil {
			s.conclude(all)
		}
		return err
	})
}

// load writes a table as it is after some refreshes. Each brings back the range of orders that the one before has left out, and leaves out the next.
func (s suite) load(ctx context.Context, r *reporting, table string, refreshes int) error {
	rows := "from " + table
	if order, ok := s.refreshed[table]; ok {
		rows += fmt.Sprintf(" where %s * 1000 // (select max(%[1]s) from %s) <> %d", order, table, refreshes)
	}
	return r.load(ctx, table, s.keys[table], project.Replace, rows)
}

// prepare fills the generator, and returns the queries.
func (s suite) prepare(ctx context.Context, b *bench) (queries []report, err error) {
	if err := inTurn(b.duckdb(ctx, b.path(generator), fmt.Sprintf("call %s(sf = %g)", s.generate, b.scale))); err != nil {
		return nil, err
	}
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	var all string
	if err := db.QueryRowContext(ctx, "select string_agg(query, '' order by query_nr) from "+s.extension+"_queries()").Scan(&all); err != nil {
		return nil, err
	}
	for i, query := range strings.Split(strings.TrimRight(all, "; \n"), ";") {
		queries = append(queries, report{fmt.Sprint("Q", i+1), query})
	}
	return queries, nil
}

func (s suite) conclude(all []followed) {
	var incremental, faster, fasterThanBare int
	for _, f := range all {
		if !f.incremental() {
			continue
		}
		incremental++
		if f.run < f.reload {
			faster++
		}
		if f.run < f.bare {
			fasterThanBare++
		}
	}
	fmt.Printf("%d of %d queries never ran in full; %d of those were faster than a reload, and %d than the bare query\n", incremental, len(all), faster, fasterThanBare)
	fmt.Printf("bare query / run, geometric mean: %.2f\n", geometricMean(ratios(all, timesBare)))
	if s.extension == tpch.extension {
		atLeast("incremental and faster than a reload", float64(faster), 20)
	}
}
