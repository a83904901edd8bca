package e2e

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"

	"weir/internal/api"
	"weir/internal/testkit/pgtest"
)

// live is a project with a continuous flow RF on one table of PostgreSQL.
type live struct {
	*Project
	db   *pgtest.Database
	rows int
}

const liveFlow = `
replication_flows:
  RF:
    source: {connection: ERP}
    delta: {interval: 0s}
    objects: [orders]
`

func newLive(t *testing.T, db *pgtest.Database) *live {
	db.Exec("create table orders (id int primary key); create table notes (id int primary key); insert into notes values (1)")
	l := &live{Project: NewProject(t, "connections:\n  ERP: {type: postgres, url: \"${ERP_URL}\"}\n"+liveFlow, "ERP_URL="+db.URL), db: db}
	l.insert()
	return l
}

func (l *live) insert() {
	l.rows++
	l.db.Exec(fmt.Sprintf("insert into orders values (%d)", l.rows))
}

// follows inserts a row, and waits until all have arrived.
func (l *live) follows() {
	l.t.Helper()
	l.insert()
	l.Eventually("the rows have arrived", func() bool { return l.Value("select count(*) from orders") == strconv.Itoa(l.rows) })
}

func (l *live) expectSlots(want string) {
	l.t.Helper()
	if got := l.db.Value("select count(*) from pg_replication_slots where database = current_database()"); got != want {
		l.t.Fatalf("the source has %s slots, want %s", got, want)
	}
}

func TestAContinuousFlowIsSteeredInTheForeground(t *testing.T) {
	t.Parallel()
	l := newLive(t, pgtest.New(t))
	l.OK("deploy")
	runner := l.Start("run", "RF")
	l.AwaitStatus("RF", api.Active)
	l.follows()
	for _, command := range [][]string{
		{"pause", "RF"}, {"resume", "RF"}, {"pause", "RF", "--object", "orders"}, {"resume", "RF", "--object", "orders"},
		{"set", "RF", "threads.source=2", "delta.interval=10ms"}, {"reload", "RF"}, {"verify", "RF", "--repair"},
	} {
		l.OK(command...)
	}
	l.Weir("pause", "FR").Expect(2, "did you mean RF?")
	l.follows()
	runner.Signal(os.Interrupt)
	runner.Wait().Expect(0, "RF cancelled")

	runner = l.Start("run", "RF")
	l.follows()
	l.AwaitStatus("RF", api.Active)
	l.OK("stop", "RF", "--yes")
	runner.Wait().Expect(0)
	l.expectSlots("0")
}

func TestAServerKeepsAContinuousFlowUnlessItIsHeld(t *testing.T) {
	t.Parallel()
	l := newLive(t, pgtest.New(t))
	server := l.Serve()
	if run := l.Run("RF"); run.Status != api.Active || run.Rows.Inserted != 1 {
		t.Fatalf("got %+v", run)
	}
	l.follows()
	server.Kill()
	server = l.Serve()
	l.follows()

	for _, c := range []struct {
		hold, release []string
		status        api.Status
	}{
		{[]string{"pause", "RF"}, []string{"resume", "RF"}, api.Paused},
		{[]string{"cancel", "RF"}, []string{"run", "RF"}, api.Cancelled},
		{[]string{"stop", "RF", "--yes"}, []string{"run", "RF"}, api.Stopped},
	} {
		l.AwaitStatus("RF", api.Active)
		l.OK(c.hold...)
		runs := len(l.Runs())
		server.Stop().Expect(0)
		server = l.Serve()
		l.OK("deploy")
		if status := l.Status("RF").Status; status != c.status || len(l.Runs()) != runs {
			t.Fatalf("after %s it is %s, with the runs %+v", c.hold[0], status, l.Runs())
		}
		l.OK(c.release...)
		l.follows()
	}
}

func TestARemovedFlowReleasesItsSlotEvenAfterAnOutage(t *testing.T) {
	t.Parallel()
	l := newLive(t, pgtest.Private(t, nil))
	whole := l.Read("weir.yaml")
	server := l.Serve()
	l.Run("RF")
	l.Edit(liveFlow, "")
	l.Weir("deploy").Expect(0, "remove replication flow main.RF", "release", "keep main.orders")
	l.expectSlots("0")

	l.Write("weir.yaml", whole)
	l.Run("RF")
	server.Stop().Expect(0)
	l.must(l.db.Server.Stop(context.Background()))
	l.Write("weir.yaml", "name: nothing left")
	l.Weir("deploy").Expect(1, "main.RF was removed from the files, but its capture is still in the source")
	l.Weir("plan").Expect(0, "No changes", "still in the source")
	l.must(l.db.Server.Resume(context.Background()))
	l.OK("deploy")
	l.expectSlots("0")
	if got := l.Value("select count(*) from orders"); got != "1" {
		t.Errorf("the table has %s rows", got)
	}
}
