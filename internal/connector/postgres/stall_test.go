package postgres_test

import (
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/postgres"
	"weir/internal/data/change"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/stalltest"
)

func TestStalls(t *testing.T) {
	conformance.RunStalls(t, conformance.Stalls{
		System: system, Sleep: "pg_sleep(%f)::text",
		Lock: "begin; lock table t", Unlock: "rollback", Locked: "blocked on t by process", RowLocked: "blocked on copied by process",
	})
}

// stop stops the process that a query names until the test ends.
func stop(t *testing.T, db *pgtest.Database, query string) (pid string) {
	t.Helper()
	pid = db.Value(query)
	number, err := strconv.Atoi(pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(number, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(number, syscall.SIGCONT) })
	return pid
}

func TestALoadGivesUpAProcessThatIsStopped(t *testing.T) {
	t.Parallel()
	db := pgtest.Private(t, nil)
	db.Exec("create table t as select generate_series(1, 300000) as id, repeat('x', 200) as v")
	ctx, received := stalltest.Listen(t)
	source, err := postgres.Kind.Open(ctx, connector.Config{URL: db.URL})
	require.NoError(t, err)
	defer source.Close()
	tables, err := source.Describe(ctx, []connector.Ref{{Container: "public", Name: "t"}})
	require.NoError(t, err)
	snapshot, err := source.Snapshot(ctx)
	require.NoError(t, err)
	defer snapshot.Close()
	var pid string
	err = connector.ReadWhole(ctx, snapshot, tables[0], func(*change.Batch) error {
		if pid == "" {
			pid = stop(t, db, "select pid from pg_stat_activity where application_name = 'weir' and state = 'active'")
		}
		return nil
	})
	received.ExpectCut(err, "process "+pid)
}

// idling is a sink that says when its stream has caught up.
type idling struct {
	connector.Sink
	caughtUp func()
}

func (i idling) Commit(commit connector.Commit) error {
	if !commit.More {
		i.caughtUp()
	}
	return nil
}

func TestAStreamGivesUpAWalsenderThatIsStoppedWhileItDecodes(t *testing.T) {
	t.Parallel()
	db := pgtest.Private(t, nil)
	db.Exec("create table t (id int primary key); create table other (id int)")
	ctx, received := stalltest.Listen(t)
	source, err := postgres.Kind.Open(ctx, connector.Config{URL: db.URL})
	require.NoError(t, err)
	defer source.Close()
	tables, err := source.Describe(ctx, []connector.Ref{{Container: "public", Name: "t"}})
	require.NoError(t, err)
	capture := source.(connector.Capturer).Capture(connector.CaptureConfig{ID: "stopped", Method: connector.Log})
	require.NoError(t, capture.Start(ctx, tables, nil))
	snapshot, start, err := capture.Snapshot(ctx)
	require.NoError(t, err)
	require.NoError(t, snapshot.Close())
	request := connector.StreamRequest{
		Subscriptions: []connector.Subscription{{Table: tables[0], After: start.Position}},
		Described:     start.Position, Durable: func() change.Position { return start.Position },
	}
	caughtUp := make(chan struct{})
	wait := stalltest.Go(func() error {
		return capture.Stream(ctx, request, idling{caughtUp: sync.OnceFunc(func() { close(caughtUp) })})
	})
	<-caughtUp

	pid := db.Value("select active_pid from pg_replication_slots")
	number, err := strconv.Atoi(pid)
	require.NoError(t, err)
	defer func() { _ = syscall.Kill(number, syscall.SIGCONT) }()
	for waiting := true; waiting; {
		require.NoError(t, syscall.Kill(number, syscall.SIGCONT))
		db.Exec("insert into other select generate_series(1, 50000)")
		require.NoError(t, syscall.Kill(number, syscall.SIGSTOP))
		waiting = db.Value("select wait_event_type from pg_stat_activity where pid = "+pid) == "Client"
	}
	received.ExpectCut(wait(), "process "+pid)
}
