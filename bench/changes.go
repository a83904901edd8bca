package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const (
	createOrders = `create table orders (id bigint primary key, customer int, status varchar(10), amount numeric(15,2), note text, changed_at timestamp)`
	fillOrders   = `insert into orders select i, i %% 50000, 'open', i %% 100000 / 100.0, md5(i::text), '2026-01-01' from generate_series(%d::bigint, %d) i`
	sumOrders    = `select count(*), sum(id), sum(amount), sum(length(status)), max(note), max(changed_at) from orders`
)

// orders starts a server with a table of rows, and loads it.
func (b *bench) orders(ctx context.Context, rows int, more ...string) error {
	if err := errors.Join(b.postgres(ctx), b.project(replicating("orders", more...))); err != nil {
		return err
	}
	if err := b.exec(ctx, createOrders, fmt.Sprintf(fillOrders, 1, rows), "vacuum analyze orders"); err != nil {
		return err
	}
	return b.do(ctx, "run", "RF")
}

// churnOrders makes as many changes as the table has rows, whose lowest id is first.
func churnOrders(first, rows int) string {
	return fmt.Sprintf(`do $$ begin
		set synchronous_commit = off;
		for t in 0 .. %[2]d / 100 - 1 loop
			delete from orders where id between %[1]d + t * 10 and %[1]d + t * 10 + 9;
			update orders set status = 'paid', amount = amount + 1, changed_at = '2026-02-01'::timestamp + t * interval '1s'
				where id = any(array(select %[1]d + %[2]d / 10 + (t * 60 + i)::bigint * 7919 %% (%[2]d * 9 / 10) from generate_series(0, 59) i));
			insert into orders select i, i %% 50000, 'open', 1, md5(i::text), '2026-01-01'
				from generate_series((select max(id) + 1 from orders), (select max(id) + 30 from orders)) i;
			commit;
		end loop; end $$`, first, rows)
}

// backlog applies a million changes to a table of a million rows: 60% scattered
// updates, 30% inserts and 10% deletes, in transactions of a hundred.
func backlog(ctx context.Context, b *bench) error {
	rows := b.scaled(1_000_000)
	if err := errors.Join(b.orders(ctx, rows), b.exec(ctx, "create publication peer for table orders")); err != nil {
		return err
	}
	first := 1
	medians, err := b.race(
		contender{"weir run: reads and applies", func() (timing, error) {
			err := b.exec(ctx, createPeerSlot, churnOrders(first, rows), "vacuum orders", "checkpoint")
			if err != nil {
				return timing{}, err
			}
			first += rows / 10
			t, err := timed(step(b.weir(ctx, "run", "RF")))
			return t, errors.Join(err, b.agree(ctx, sumOrders))
		}},
		contender{"pg_recvlogical: only reads", func() (timing, error) { return b.recvlogical(ctx) }},
	)
	if err == nil {
		atMost("weir / pg_recvlogical", ratio(medians[0], medians[1]), 0.5)
	}
	return err
}

const createPeerSlot = "select pg_create_logical_replication_slot('peer', 'pgoutput')"

// recvlogical only reads all that the slot and the publication named peer hold, and then drops the slot.
func (b *bench) recvlogical(ctx context.Context) (timing, error) {
	end, err := output(b.psql(ctx, "-c", "select pg_current_wal_flush_lsn()"))
	if err != nil {
		return timing{}, err
	}
	t, err := timed(step(exec.CommandContext(ctx, b.server.Program("pg_recvlogical"), "-d", b.url(), "--slot", "peer", "--start", "--no-loop",
		"--endpos", strings.TrimSpace(end), "-o", "proto_version=1", "-o", "publication_names=peer", "--fsync-interval", "0", "-f", os.DevNull)))
	return t, errors.Join(err, b.exec(ctx, "select pg_terminate_backend(active_pid, 10000) from pg_replication_slots where slot_name = 'peer'", "select pg_drop_replication_slot('peer')"))
}

// idle runs a flow that has nothing to do.
func idle(ctx context.Context, b *bench) error {
	if err := b.orders(ctx, b.scaled(100_000)); err != nil {
		return err
	}
	run := func() (timing, error) { return timed(step(b.weir(ctx, "run", "RF"))) }
	medians, err := b.race(
		contender{`weir sql "select 1"`, func() (timing, error) { return timed(step(b.weir(ctx, "sql", "select 1"))) }},
		contender{"weir run, other tables written since", func() (timing, error) {
			if err := b.exec(ctx, "create table if not exists other (n int); insert into other values (1)"); err != nil {
				return timing{}, err
			}
			return run()
		}},
		contender{"weir run, source at rest", run},
	)
	if err == nil {
		atMost("run with other tables written / select 1", ratio(medians[1], medians[0]), 2)
		atMost("run with source at rest / select 1", ratio(medians[2], medians[0]), 2)
	}
	return err
}

// hugeTransaction applies one transaction that inserts ten million rows, and one that updates them.
func hugeTransaction(ctx context.Context, b *bench) error {
	if err := b.orders(ctx, 1, limited); err != nil {
		return err
	}
	rows := b.scaled(10_000_000)
	for _, statement := range []string{fmt.Sprintf(fillOrders, 2, rows), "update orders set amount = amount + 1"} {
		if err := b.exec(ctx, statement); err != nil {
			return err
		}
		t, err := timed(step(b.weir(ctx, "run", "RF")))
		if err = errors.Join(err, b.agree(ctx, sumOrders)); err != nil {
			return err
		}
		fmt.Printf("%s of %d rows with memory_limit: 1GB: %.1f s, peak memory %d MB\n", strings.Fields(statement)[0], rows, t.wall.Seconds(), t.peak>>20)
	}
	return nil
}
