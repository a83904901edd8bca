package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const debeziumVersion = "3.7.1.Final"

var debezium = peer{name: "Debezium " + debeziumVersion, finish: func(ctx context.Context, at installation) error {
	if err := at.maven(ctx, "copy-dependencies", "-f", "inputs/pom.xml", "-Ddebezium="+debeziumVersion, "-DoutputDirectory="+at.path("lib")); err != nil {
		return err
	}
	return inTurn(at.command(ctx, at.dir, "javac", "-cp", "lib/*", "-d", "lib", "inputs/Changes.java"))
}}

// debeziumSettings are for throughput: large batches, no pause between them, and no tombstones.
const debeziumSettings = `name=peer
connector.class=io.debezium.connector.postgresql.PostgresConnector
offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore
database.hostname=%s
database.port=%s
database.user=%s
database.password=%s
database.dbname=postgres
database.sslmode=disable
topic.prefix=peer
plugin.name=pgoutput
slot.name=peer
publication.name=peer
publication.autocreate.mode=disabled
snapshot.mode=no_data
tombstones.on.delete=false
max.batch.size=8192
max.queue.size=65536
poll.interval.ms=5
`

// catchUp is a backlog of changes to orders, which each contender takes in its turn.
type catchUp struct {
	*bench
	changes int
	// want is the table after them, and written the sums of the rows that they wrote.
	want    digest
	written string
}

// peersChanges has the peers catch up on the million changes of backlog.
func peersChanges(ctx context.Context, b *bench) error {
	c := &catchUp{bench: b, changes: b.scaled(1_000_000)}
	if err := errors.Join(b.orders(ctx, c.changes), b.exec(ctx, "create publication peer for table orders")); err != nil {
		return err
	}
	var rivals []rival
	if at, ok := b.install(ctx, debezium); ok {
		rivals = append(rivals, rival{contender{debezium.name + ", embedded, storing nothing", func() (timing, error) { return c.debezium(ctx, at) }}, 5})
	}
	if at, ok := b.install(ctx, ingestr); ok {
		if err := inTurn(c.ingest(ctx, at)); err != nil {
			return err
		}
		rivals = append(rivals, rival{once(contender{ingestr.name, func() (timing, error) {
			t, err := timed(step(c.ingest(ctx, at)))
			return t, errors.Join(err, b.holds(ctx, c.want, b.path("peer.duckdb"), "(from orders where not _cdc_deleted)"))
		}}), 2})
	}
	first := 1
	_, err := b.outrun([]contender{{"weir", func() (timing, error) {
		if err := c.churn(ctx, first); err != nil {
			return timing{}, err
		}
		first += c.changes / 10
		t, err := timed(step(b.weir(ctx, "run", "RF")))
		return t, errors.Join(err, b.weirHolds(ctx, c.want, "orders"))
	}}}, rivals)
	return err
}

// churn makes the backlog, in which no row changes twice.
func (c *catchUp) churn(ctx context.Context, first int) error {
	before, err := c.server.Run(ctx, "postgres", "select txid_current()")
	if err != nil {
		return err
	}
	if err := c.exec(ctx, "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name = 'peer'",
		createPeerSlot, churnOrders(first, c.changes), "vacuum analyze orders", "checkpoint"); err != nil {
		return err
	}
	if c.written, err = output(c.psql(ctx, "-c", "select count(*), sum(id), sum(amount) from orders where xmin::text::bigint > "+before[0][0])); err != nil {
		return err
	}
	c.want, err = c.sourceDigest(ctx, "orders")
	return err
}

func (c *catchUp) ingest(ctx context.Context, at installation) *exec.Cmd {
	source := strings.Replace(c.url(), "://", "+cdc://", 1) + "&publication=peer&slot=ingestr"
	return c.bench.ingest(ctx, at, source, "orders", c.path("peer.duckdb"))
}

// debezium has the most favourable sink there is: its records are summed up in its own process, and never serialized or stored.
func (c *catchUp) debezium(ctx context.Context, at installation) (timing, error) {
	server, err := url.Parse(c.url())
	if err != nil {
		return timing{}, err
	}
	settings, sums := c.path("debezium.properties"), c.path("debezium.sums")
	if err := os.WriteFile(settings, fmt.Appendf(nil, debeziumSettings, server.Hostname(), server.Port(), server.User.Username(), c.server.Password), 0o600); err != nil {
		return timing{}, err
	}
	t, err := timed(step(at.command(ctx, at.dir, "java", "-XX:+UseParallelGC", "-cp", "lib:lib/*", "Changes", settings, strconv.Itoa(c.changes/100*100), sums)))
	if err != nil {
		return t, err
	}
	got, err := os.ReadFile(sums)
	if err == nil && string(got) != strings.TrimSpace(c.written) {
		err = fmt.Errorf("its rows sum up to %s, and the source's to %s", got, c.written)
	}
	return t, err
}
