package e2e

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/client"
	"weir/internal/pgtest"
	"weir/internal/store"
)

var (
	faults    = flag.Int("faults", 20, "how many faults the crash test injects")
	faultSeed = flag.Uint64("fault-seed", 1, "chooses the crash test's faults and their times")
)

// Each of pgbench's transactions adds one amount to all four tables.
const balanced = `select count(distinct total) = 1 from (
	select sum(abalance) as total from pgbench_accounts union all select sum(tbalance) from pgbench_tellers union all
	select sum(bbalance) from pgbench_branches union all select coalesce(sum(delta), 0) from pgbench_history)`

// bank is a replica of pgbench's tables, which are being written until stop is called.
func bank(t *testing.T) (r replica, stop func()) {
	t.Parallel()
	db := pgtest.Private(t, nil)
	pgbench := func(ctx context.Context, args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, db.Server.Program("pgbench"), append(args, db.URL)...)
	}
	if out, err := pgbench(t.Context(), "-i").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r = replicaOf(t, db, "alter table pgbench_history add id bigserial primary key", "objects: [pgbench_*]\npartitions: 6\ndelta: {interval: 0s}")
	return r, repeat(t, func(ctx context.Context) {
		_ = pgbench(ctx, "--no-vacuum", "--client=2", "--rate=200", "--time=3600").Run() // It ends with each restart of the server.
	})
}

// repeat calls work over and over, until the test ends or stop is called.
func repeat(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			work(ctx)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestCrashesLoseNothingAndShowNoHalfTransaction(t *testing.T) {
	r, stopWriting := bank(t)
	var looks atomic.Int64
	reader := client.New(r.Path(".weir/default"))
	stopReading := repeat(t, func(ctx context.Context) {
		// There is no answer while weir is down, or before the first load is whole.
		_, _ = reader.SQL(ctx, api.SQLRequest{SQL: balanced}, func(result api.SQLRows) error {
			for _, row := range result.Rows {
				if looks.Add(1); *row[0] != "true" {
					t.Error("a reader saw half a transaction")
				}
			}
			return nil
		})
	})
	random, injected := rand.New(rand.NewPCG(*faultSeed, 0)), map[string]int{}
	flow := r.Start("run", "RF")
	for range *faults {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(600*time.Millisecond)))
		if flow.Ended() || t.Failed() {
			t.Fatalf("after %v:\n%s", injected, flow.Output())
		}
		switch fault := random.IntN(20); {
		case fault < 12:
			injected["kill -9"]++
			flow.Kill()
			if fault == 0 {
				injected["of them with a reload"]++
				r.OK("reload", "RF", "--next-run")
			}
			flow = r.Start("run", "RF")
		case fault < 17:
			injected["connections cut"]++
			r.db.Exec("select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'weir'")
		case fault < 19:
			injected["server crashed"]++
			r.must(r.db.Server.Crash(t.Context()))
			r.must(r.db.Server.Resume(t.Context()))
		default:
			injected["server restarted"]++
			r.must(r.db.Server.Stop(t.Context()))
			r.must(r.db.Server.Resume(t.Context()))
		}
	}
	r.AwaitStatus("RF", api.Active)
	stopWriting()
	for _, table := range []string{"pgbench_history", "pgbench_branches", "pgbench_tellers", "pgbench_accounts"} {
		r.awaitEqual(table)
	}
	stopReading()
	// A reload would mend what was lost, and so hide it.
	loaded := 0
	for _, run := range r.Runs("RF", "--limit", "10000") {
		for _, line := range strings.Split(r.OK("logs", strconv.FormatInt(run.ID, 10)), "\n") {
			if strings.Contains(line, "loaded public.pgbench_accounts") {
				loaded++
			}
			if strings.Contains(line, "loaded again") && !strings.Contains(line, "asked for") || strings.Contains(line, "loaded public") && !strings.Contains(line, " 0 updated, 0 deleted") {
				t.Errorf("run %d: %s", run.ID, line)
			}
		}
	}
	if t.Logf("faults %v; %d loads; %d looks; %s transactions", injected, loaded, looks.Load(), r.Value("select count(*) from pgbench_history")); looks.Load() == 0 {
		t.Error("the reader never got an answer")
	}
}

func TestVerifyRaisesNoFalseAlarmUnderWrites(t *testing.T) {
	r, _ := bank(t)
	flow := r.Start("run", "RF")
	flow.Await("active")
	r.OK("verify", "RF")
	r.OK("verify", "RF")
	flow.Stop()
	r.OK("verify", "RF")
	r.expect(balanced, "true")
}

// A limit on the size of files makes writes fail as a full disk does, and needs no file system of its own.
func TestAFullDiskFailsTheRunAndLosesNothing(t *testing.T) {
	r := replicate(t, plain, objectT)
	cramped := func(room int64) {
		t.Helper()
		info, err := os.Stat(r.Path(".weir/default/" + store.File))
		r.must(err)
		run := r.Command("run", "RF")
		run.Path, run.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f "$0" && exec "$@"`, strconv.FormatInt((info.Size()+room)/512, 10)}, run.Args...)
		if out, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "disk") {
			t.Fatalf("exit code %d:\n%s", run.ProcessState.ExitCode(), out)
		}
	}
	r.Run("RF")
	r.db.Exec("insert into t select i, md5(i::text) || md5((-i)::text) from generate_series(4, 200000) i")
	for _, room := range []int64{0, 3 << 20} {
		cramped(room)
		r.expect("select count(*) from t", "3")
	}
	r.sync(api.DeltaLoad, "")
	r.db.Exec("alter table t add w text default md5(random()::text)")
	cramped(1 << 20)
	r.sync(api.InitialLoad, "")
}
