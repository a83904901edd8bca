package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// sourceShape is tables in PostgreSQL, named t1 and so on. In its statements # is a table's number, and :size the shape's size.
type sourceShape struct {
	create, change string
	// checksum is a select list that gives the same in both systems.
	checksum string
	// tables is their number, or 0 if the size is that.
	tables int
	// onlyChanges is set if their load is like any other.
	onlyChanges bool
	roundTrip   time.Duration
}

const (
	someOrders = `create table t# (id bigint primary key, customer int, status varchar(10), amount numeric(15,2), note text, changed_at timestamp);
		insert into t# select i, i + #, 'open', i / 100.0, md5(i::text), '2026-01-01' from generate_series(1, %v) i;`
	someChanges = `update t# set status = 'paid!', amount = amount + # where id % 10 = 1; delete from t# where id % 50 = 2;
		insert into t# select -id, customer, status, amount, note from t# where id % 20 = 3;`
	ordersChecksum = "count(*), sum(id * amount), sum(customer), sum(length(status)), max(note)"

	// keyed changes half as many rows as there are, in 100 transactions, by a column that has nothing to do with the key's order.
	keyed = `create table t# (%[1]s, n int, amount numeric(15,2), note text);
		insert into t# select %[2]s, i, i / 100.0, md5(i::text) from generate_series(1, :size) i;
		alter table t# add primary key (%[3]s); create index on t# ((n %% 1000));`
	keyedChanges = `do $$ begin for k in 0 .. 99 loop
		update t# set amount = amount + 1 where n %% 1000 in (k, k + 100, k + 200); delete from t# where n %% 1000 = k + 300;
		insert into t# select %s, i, 1, 'new' from generate_series(:size + 1 + k, :size * 11 / 10, 100) i;
		commit; end loop; end $$;`
)

var (
	smallTables = sourceShape{create: fmt.Sprintf(someOrders, ":size"), change: someChanges, checksum: ordersChecksum, tables: 500}
	farSource   = sourceShape{create: fmt.Sprintf(someOrders, 5000), change: someChanges, checksum: ordersChecksum, roundTrip: 20 * time.Millisecond}

	manyColumns = sourceShape{
		tables: 1,
		create: "create table t1 as select i as id, " + numbered(`(h / # % 100000)::int as n#, ('C' || h / # % 90)::varchar(4) as code#,
			date '2020-01-01' + h / # % 2000 as day#`, 333, ", ") + ` from (select i, abs(hashint4(i)) as h from generate_series(1, :size) i offset 0) r;
			alter table t1 add primary key (id);`,
		change:   "update t1 set n1 = n1 + 1, code333 = 'new' where id % 4 = 1; delete from t1 where id % 20 = 2;",
		checksum: "count(*), sum(id::bigint * n1), sum(n333), sum(length(code333)), max(day200)",
	}

	// The log leaves out the large values of the rows in which only n changes.
	largeValues = sourceShape{
		tables: 1,
		create: `create table t1 (id int primary key, n int, body text, document json); alter table t1 alter body set storage external, alter document set storage external;
			with noise as materialized (select decode(string_agg(md5(j::text), ''), 'hex') as bytes from generate_series(1, 1000000) j)
			insert into t1 select i, 0, encode(substr(bytes, i % 31 * 500000 + i, 500000), 'hex'),
				('{"body": "' || encode(substr(bytes, (i + 15) % 31 * 500000 + i, 500000), 'hex') || '"}')::json
			from generate_series(1, :size) i, noise;`,
		change:   "update t1 set body = 'new ' || body where id % 4 = 1; update t1 set n = id where id % 4 = 2; delete from t1 where id % 20 = 3;",
		checksum: "count(*), sum(n), sum(id::bigint * length(body)), max(md5(body)), min(md5(document::text))",
	}

	uuidKeys = withKey("id uuid", "md5(i::text)::uuid", "id")
	textKeys = withKey("company text, document text, item text", "'COMPANY-' || i % 7, 'DOC-' || md5((i / 5)::text), lpad((i % 5)::text, 5, '0')", "company, document, item")

	hotKey = sourceShape{
		create: fmt.Sprintf(someOrders, 100_000), checksum: ordersChecksum, tables: 1, onlyChanges: true,
		change: "do $$ begin for i in 1 .. :size loop update t1 set amount = amount + 1 where id = 7; if i % 10 = 0 then commit; end if; end loop; end $$;",
	}
	tinyTransactions = sourceShape{
		create: fmt.Sprintf(someOrders, 100_000), checksum: ordersChecksum, tables: 1, onlyChanges: true,
		change: `do $$ begin for i in 1 .. :size loop
			if i % 2 = 0 then update t1 set amount = amount + 1 where id = i::bigint * 7919 % 100000 + 1;
			else insert into t1 values (100000 + i, i, 'open', 1, 'new', '2026-01-01'); end if;
			commit; end loop; end $$;`,
	}
)

func withKey(columns, values, key string) sourceShape {
	return sourceShape{
		tables: 1, create: fmt.Sprintf(keyed, columns, values, key), change: fmt.Sprintf(keyedChanges, values),
		checksum: "count(*), sum(n * amount), max(md5(concat(" + key + ", n)))",
	}
}

// try loads the tables, changes them, and catches up.
func (s sourceShape) try(ctx context.Context, b *bench, size int) (trials []trial, err error) {
	tables := cmp.Or(s.tables, size)
	if err := s.prepare(ctx, b, size, tables); err != nil {
		return nil, err
	}
	from := b
	if s.roundTrip > 0 {
		lasting, stop := context.WithCancel(ctx)
		defer stop()
		if from, err = b.distant(lasting, s.roundTrip); err != nil {
			return nil, err
		}
	}
	load, err := from.beside(ctx, "load", func() (timing, error) { return from.copyFloor(ctx, tables) }, func() error { return s.compare(ctx, b, tables) })
	if err != nil {
		return nil, err
	}
	if !s.onlyChanges {
		trials = append(trials, load)
	}
	if err := errors.Join(b.exec(ctx, "create publication peer for all tables", createPeerSlot), b.inEach(ctx, tables, sized(s.change, size))); err != nil {
		return nil, err
	}
	changes, err := from.beside(ctx, "changes", func() (timing, error) { return from.recvlogical(ctx) }, func() error { return s.compare(ctx, b, tables) })
	return append(trials, changes), err
}

// prepare starts a server with the tables, and writes a project that replicates them.
func (s sourceShape) prepare(ctx context.Context, b *bench, size, tables int, more ...string) error {
	if err := errors.Join(b.postgres(ctx), b.project(replicating("t*", append(more, limited)...))); err != nil {
		return err
	}
	// Compiling a query of a thousand expressions would take the server minutes, and no plan here needs statistics.
	err := b.exec(ctx, "alter database postgres set jit = off", "alter database postgres set default_statistics_target = 1")
	return errors.Join(err, b.inEach(ctx, tables, sized(s.create, size)))
}

func sized(statements string, size int) string {
	return strings.ReplaceAll(statements, ":size", strconv.Itoa(size))
}

// inEach runs statements on the server for each table.
func (b *bench) inEach(ctx context.Context, tables int, statements string) error {
	psql := b.psql(ctx)
	psql.Stdin = strings.NewReader("set synchronous_commit = off;\n" + numbered(statements, tables, "\n") + "\nvacuum analyze; checkpoint;")
	return inTurn(psql)
}

// checksums are queries that sum up the tables, 500 at a time.
func (s sourceShape) checksums(tables int) (queries []string) {
	for some := range slices.Chunk(strings.Split(numbered("select * from t#", tables, "\n"), "\n"), 500) {
		queries = append(queries, "select "+s.checksum+" from ("+strings.Join(some, " union all ")+") t")
	}
	return queries
}

func (s sourceShape) compare(ctx context.Context, b *bench, tables int) (err error) {
	for _, query := range s.checksums(tables) {
		err = errors.Join(err, b.agree(ctx, query))
	}
	return err
}

// copyFloor has two psql copy half of the tables each, or of the one table, to nowhere.
func (b *bench) copyFloor(ctx context.Context, tables int) (timing, error) {
	if tables == 1 {
		halves, err := b.halves(ctx, "t1")
		if err != nil {
			return timing{}, err
		}
		return halves.floor().run()
	}
	var streams []*exec.Cmd
	for half := range slices.Chunk(strings.Split(numbered("copy t# to stdout (format binary);", tables, "\n"), "\n"), (tables+1)/2) {
		psql := b.psql(ctx, "-o", os.DevNull)
		psql.Stdin = strings.NewReader(strings.Join(half, "\n"))
		streams = append(streams, psql)
	}
	return timed(streams)
}
