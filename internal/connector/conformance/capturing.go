package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/data/change"
)

func (f *follower) mustEqualSource() {
	f.Helper()
	f.must(f.catchUp())
	for i, r := range f.replicas {
		f.equal(r.Table.Name, f.rows(i), f.current(r.Table))
	}
}

func followsChanges(f *fixture) {
	f.Exec("create table pairs (a varchar(9), b integer, n integer, primary key (a, b)); create table other (id integer primary key)")
	flow := f.follow("changes", f.items("items", 2*change.BatchRows+5), f.describe("pairs"))
	for _, sql := range []string{
		"insert into other values (1)",
		"update items set amount = amount + 1",
		"delete from items where id > 20; update items set label = null where id = 1",
		"insert into pairs values ('a', 1, 1), ('a', 2, 2), ('', 1, 3); update pairs set n = 9 where b = 1",
		"update pairs set a = 'b' where b = 2; update items set id = id + 100 where id < 5",
		"insert into items values (1, 'again', 0), (2, 'brief', 0); delete from items where id = 2",
		"begin; delete from pairs; rollback",
		"update items set id = 0 where id = 5; update items set id = 5 where id = 6; update items set id = 6 where id = 0",
		"delete from pairs",
	} {
		f.Exec(sql)
		flow.mustEqualSource()
		flow.durable = flow.replicas[0].After
	}
	flow.mustEqualSource() // with nothing pending
	f.equal("rows", len(flow.rows(0)), 21)
}

func repeatsUntilAcknowledged(f *fixture) {
	flow := f.follow("repeats", f.items("items", 3))
	behind := *flow.replicas[0]
	behind.committed = maps.Clone(behind.committed)
	f.Exec("delete from items where id = 1")
	flow.mustEqualSource()

	f.Exec("update items set amount = 0 where id = 2")
	flow.replicas = append(flow.replicas, &behind)
	flow.mustEqualSource()
	f.equal("rows", flow.rows(1), []string{"2|the label of item 2|0", "3|the label of item 3|3"})
}

func commitsWholeTransactions(f *fixture) {
	const transfers = 30
	flow := f.follow("whole", f.items("debit", 1), f.items("credit", 1))
	arrived := errors.New("all have arrived")
	flow.onCommit = func() error {
		debit, _ := strconv.Atoi(flow.replicas[0].committed[`["1"]`][2])
		credit, _ := strconv.Atoi(flow.replicas[1].committed[`["1"]`][2])
		if debit+credit != 2 {
			return fmt.Errorf("half a transaction was committed: %d and %d", debit, credit)
		}
		if credit > transfers {
			return arrived
		}
		return nil
	}
	ended := make(chan error, 1)
	go func() { ended <- flow.stream(f.Context(), 0) }()
	for range transfers {
		f.Exec("begin; update debit set amount = amount - 1; update credit set amount = amount + 1; commit")
	}
	if err := <-ended; !errors.Is(err, arrived) {
		f.Fatal(err)
	}

	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	flow.onCommit = func() error { cancel(); return nil }
	f.Exec("delete from debit")
	if err := flow.stream(ctx, 0); !errors.Is(err, context.Canceled) {
		f.Errorf("after a cancel: %v", err)
	}
}

func noticesNewColumns(f *fixture) {
	flow := f.follow("columns", f.items("items", 1))
	f.Exec("alter table items add column extra integer; update items set extra = 1")
	if err := flow.catchUp(); !errors.Is(err, connector.ErrStale) {
		f.Errorf("got %v, want %v", err, connector.ErrStale)
	}
}

func noticesGaps(f *fixture) {
	if f.system.Passive {
		f.Skip("the log does not depend on the capture")
	}
	tables := []connector.Table{f.items("kept", 1), f.items("replaced", 1)}
	flow := f.follow("gaps", tables...)
	gaps := func() (found []bool) {
		for i, coverage := range flow.check(tables, flow.fingerprints) {
			found = append(found, coverage.Gap != "" || coverage.Since > flow.replicas[i].After)
		}
		return found
	}
	f.must(flow.capture.Start(f.Context(), tables, nil))
	f.equal("gaps after a second start", gaps(), []bool{false, false})

	f.Exec("drop table replaced")
	tables[1] = f.items("replaced", 2)
	f.equal("gaps after a table was replaced", gaps(), []bool{false, true})
	f.must(flow.capture.Start(f.Context(), tables, nil))
	f.equal("gaps once it is captured again", gaps(), []bool{false, true})

	f.must(flow.capture.Remove(f.Context()))
	f.Exec("delete from kept")
	f.must(flow.capture.Start(f.Context(), tables, nil))
	f.equal("gaps after the capture was made anew", gaps(), []bool{true, true})
}

func capturesAreIndependent(f *fixture) {
	items, paused := f.items("items", 3), f.items("paused", 3)
	one, other := f.follow("one", items), f.follow("other", items, paused)
	f.must(other.capture.Start(f.Context(), []connector.Table{items}, []connector.Ref{paused.Ref}))
	f.Exec("delete from items where id = 1; delete from paused where id = 2")
	one.mustEqualSource()
	one.durable = one.replicas[0].After
	one.mustEqualSource()
	f.must(one.capture.Remove(f.Context()))

	f.Exec("delete from items where id = 3")
	backlog, err := other.capture.Backlog(f.Context())
	f.must(err)
	if backlog.Bytes <= 0 && !f.system.Passive {
		f.Errorf("the backlog is %d bytes", backlog.Bytes)
	}
	other.mustEqualSource()
	containers, err := f.source.Containers(f.Context())
	f.must(err)
	f.equal("a container is weir's own", slices.ContainsFunc(containers, func(name string) bool { return strings.HasPrefix(name, "_weir") }), false)
	refs, err := f.source.Objects(f.Context(), f.Container)
	f.must(err)
	f.equal("objects", refs, []connector.Ref{items.Ref, paused.Ref})
}

// streamYieldsItsConnection is for a server's log. Triggers hold no connection between their rounds.
func streamYieldsItsConnection(f *fixture) {
	if f.system.Method != connector.Log {
		f.Skip("the stream holds no connection")
	}
	f.Config = withField(f.Config, "MaxConnections", 2)
	f.open()
	flow := f.follow("flow", f.items("items", 1))
	snapshots := make(chan error, 1)
	flow.onCommit = sync.OnceValue(func() error {
		go func() {
			snapshot, err := f.source.Snapshot(f.Context())
			if err == nil {
				err = snapshot.Close()
			}
			snapshots <- err
		}()
		return nil
	})
	f.Exec("delete from items")
	if err := flow.stream(f.Context(), 0); !errors.Is(err, connector.ErrYielded) {
		f.Fatalf("got %v, want %v", err, connector.ErrYielded)
	}
	f.must(<-snapshots)
}
