package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const flinkVersion, flinkCDCVersion = "1.20.3", "3.5.0"

var flink = peer{name: "Flink " + flinkVersion + " with CDC " + flinkCDCVersion, finish: func(ctx context.Context, at installation) error {
	err := at.maven(ctx, "copy-dependencies", "-f", "inputs/flink/pom.xml", "-Dflink="+flinkVersion, "-Dcdc="+flinkCDCVersion, "-DoutputDirectory="+at.path("lib"))
	if err != nil {
		return err
	}
	return inTurn(at.command(ctx, at.dir, "javac", "-cp", "lib/*", "-d", "lib", "inputs/flink/Report.java"))
}}

// flinkTables have only the columns that the levels read.
var flinkTables = map[string]string{
	"lines":     "id bigint, order_id bigint, product int, amount decimal(15, 2), mark int",
	"orders":    "id bigint, customer int",
	"customers": "id int, region int",
}

// flinkTable is read through a slot of its own, as the connector demands, and a publication that spares it the other tables.
// Sources that shared a server's name would wait two minutes to register their metrics.
const flinkTable = `create table %[1]s (%[2]s, primary key (id) not enforced) with ('connector' = 'postgres-cdc',
	'hostname' = '127.0.0.1', 'port' = '%[3]d', 'username' = 'postgres', 'password' = '%[4]s', 'debezium.database.sslmode' = 'disable',
	'database-name' = 'postgres', 'schema-name' = 'public', 'table-name' = '%[1]s', 'slot.name' = '%[1]s', 'decoding.plugin.name' = 'pgoutput',
	'debezium.publication.name' = '%[1]s', 'debezium.publication.autocreate.mode' = 'disabled', 'debezium.tombstones.on.delete' = 'false',
	'debezium.database.server.name' = '%[1]s', 'debezium.poll.interval.ms' = '5', 'debezium.max.batch.size' = '2048', 'debezium.max.queue.size' = '8192')`

// tuning is a configuration of Flink's. None is best at everything, so each figure of weir's is held against the better of two.
type tuning struct {
	goal          string
	jvm, settings []string
}

var flinkTunings = []tuning{
	{"lag", []string{"-XX:+UseG1GC", "-Xmx2g"}, []string{"execution.buffer-timeout.interval=5ms"}},
	{"rate", []string{"-XX:+UseParallelGC", "-Xmx3g"},
		[]string{"table.exec.mini-batch.enabled=true", "table.exec.mini-batch.allow-latency=1s", "table.exec.mini-batch.size=5000"}},
}

// flinkKeeper runs a cluster in one JVM. Its sink is the most favourable there is: a map in that process.
func (at installation) flinkKeeper(ctx context.Context, b *bench, t tuning) (keeper, error) {
	var statements []string
	for table, columns := range flinkTables {
		if err := b.exec(ctx, fmt.Sprintf("alter table %s replica identity full; create publication %[1]s for table %[1]s", table)); err != nil {
			return keeper{}, err
		}
		statements = append(statements, fmt.Sprintf(flinkTable, table, columns, b.server.Port, b.server.Password))
	}
	for _, level := range shopLevels {
		statements = append(statements, "create view "+level.name+" as "+level.sql)
	}
	if err := os.WriteFile(b.path("flink.sql"), []byte(strings.Join(statements, ";")), 0o600); err != nil {
		return keeper{}, err
	}
	program := []string{"-Djava.io.tmpdir=" + b.dir, "--add-opens=java.base/java.util=ALL-UNNAMED", "-cp", "lib:lib/*",
		"Report", "inputs/flink/flink.properties", b.path("flink.sql")}
	java := at.command(ctx, at.dir, "java", slices.Concat(t.jvm, program, t.settings)...)
	var complaints bytes.Buffer
	java.Stderr = &complaints
	questions, err := java.StdinPipe()
	out, failure := java.StdoutPipe()
	if err = errors.Join(err, failure, java.Start()); err != nil {
		return keeper{}, err
	}
	answers := bufio.NewReader(out)
	read := func() ([]string, error) {
		_, err := fmt.Fprintln(questions)
		answer, failure := answers.ReadString('\n')
		return strings.Fields(answer), errors.Join(err, failure)
	}
	stop := func() error {
		if err := errors.Join(questions.Close(), java.Wait()); err != nil {
			return fmt.Errorf("java: %w\n%s", err, &complaints)
		}
		return nil
	}
	return keeper{process(java.Process.Pid), read, stop}, nil
}

// showing is how a keeper has done.
type showing struct {
	p99  time.Duration
	rate float64
	peak int64
}

// peersLive has weir and Flink keep the report of the benchmark live, one after the other, each on a new server.
func peersLive(ctx context.Context, b *bench) error {
	at, installed := b.install(ctx, flink)
	ours, err := b.show(ctx, "weir", weirKeeper)
	if err != nil || !installed {
		return err
	}
	best := showing{p99: math.MaxInt64, peak: math.MaxInt64}
	for _, t := range flinkTunings {
		theirs, err := b.show(ctx, flink.name+", tuned for "+t.goal, func(ctx context.Context, b *bench) (keeper, error) { return at.flinkKeeper(ctx, b, t) })
		if err != nil {
			return err
		}
		best = showing{min(best.p99, theirs.p99), max(best.rate, theirs.rate), min(best.peak, theirs.peak)}
	}
	lag := ours.p99.Seconds() / best.p99.Seconds()
	atMost("p99, weir / Flink", lag, 1)
	atMost("the same, against the further aim", lag, 0.5)
	atLeast("highest rate, weir / Flink", ours.rate/best.rate, 2)
	atMost("peak memory, weir / Flink", float64(ours.peak)/float64(best.peak), 0.1)
	return nil
}

func (b *bench) show(ctx context.Context, name string, start func(context.Context, *bench) (keeper, error)) (shown showing, err error) {
	fmt.Println(name)
	err = b.withShop(ctx, 1_000_000, start, func(s *shop) error {
		lags, err := s.steady(ctx)
		if err != nil {
			return err
		}
		rate, err := s.drain(ctx, b.scaled(100_000))
		shown = showing{lags.percentile(99), rate, s.peakMemory()}
		return err
	})
	return shown, err
}

// drain pauses the keeper while a backlog of sales is written, and returns the changes a second at which it then catches up.
// No keeper sustains more than that, and a writer that ran beside it would take the cores that are being measured.
func (s *shop) drain(ctx context.Context, sales int) (float64, error) {
	if err := s.exec(ctx, "alter system set wal_sender_timeout = 0", "select pg_reload_conf()"); err != nil {
		return 0, err
	}
	senders, err := s.senders(ctx)
	if err != nil {
		return 0, err
	}
	sell := fmt.Sprintf("do $$ begin set synchronous_commit = off; for n in %d .. %d loop call sell(n); commit; end loop; end $$", s.sales, s.sales+sales-1)
	err = errors.Join(syscall.Kill(int(s.process), syscall.SIGSTOP), s.exec(ctx, sell, "vacuum analyze", "checkpoint"))
	began, busy, sending := time.Now(), meter(s.process), meter(senders...)
	if err := errors.Join(err, syscall.Kill(int(s.process), syscall.SIGCONT)); err != nil {
		return 0, err
	}
	if err := s.watch(ctx, sales, func(int) {}); err != nil {
		return 0, err
	}
	s.sales += sales
	rate := float64(sales*changesPerTransaction) / time.Since(began).Seconds()
	fmt.Printf("a backlog of %d changes: %.0f a second; %.2f cores busy, and %.2f with PostgreSQL's sending; memory at its peak %d MB\n",
		sales*changesPerTransaction, rate, busy(), sending(), s.peakMemory()>>20)
	return rate, nil
}

// senders are the server's processes that decode its log.
func (b *bench) senders(ctx context.Context) (senders []process, err error) {
	rows, err := b.server.Run(ctx, "postgres", "select pid from pg_stat_replication")
	for _, row := range rows {
		pid, failure := strconv.Atoi(row[0])
		senders, err = append(senders, process(pid)), errors.Join(err, failure)
	}
	return senders, err
}
