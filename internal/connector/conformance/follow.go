package conformance

import (
	"errors"
	"testing"

	"weir/internal/connector"
)

// Flow follows one table, for a connector's tests of what is particular to its system.
type Flow struct {
	Database
	follower *follower
}

// Read runs setup in a new database, and returns a table's rows in order, each
// as its values with bars between.
func Read(t *testing.T, system System, setup, table string) ([]string, error) {
	t.Helper()
	f := newFixture(t, system)
	f.Exec(setup)
	described, snapshot := f.describe(table), f.snapshot()
	defer snapshot.Close()
	split, err := snapshot.Split(t.Context(), described, 3)
	f.must(err)
	var rows [][]string
	for _, partition := range split.Partitions {
		more, err := f.readPartition(snapshot, described, partition)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
	}
	return lines(rows), nil
}

// Follow runs setup in a new database, and starts to capture a table.
func Follow(t *testing.T, system System, setup, table string) Flow {
	t.Helper()
	f := newFixture(t, system)
	f.Exec(setup)
	return Flow{f.Database, f.follow("flow", f.describe(table))}
}

// CatchUp does what a run would: it checks, streams and acknowledges. If that
// works and the rows then differ from the source's, the test fails.
func (flow Flow) CatchUp() error {
	f, r := flow.follower, flow.follower.replicas[0]
	f.Helper()
	coverage, err := f.capture.Check(f.Context(), []connector.Table{f.describe(r.Table.Name)}, f.fingerprints)
	f.must(err)
	if coverage[0].Gap != "" {
		return connector.Gap(coverage[0].Gap)
	}
	f.must(coverage[0].Problem)
	if err := f.catchUp(); err != nil {
		return err
	}
	f.durable = r.After
	f.mustEqualSource()
	return nil
}

// Disrupt runs statements in the flow's source, and reports whether the flow then noticed a
// gap or changed columns. If it did not, its rows must equal the source's.
func (flow Flow) Disrupt(statements string) (noticed bool) {
	f := flow.follower
	f.Helper()
	flow.Exec(statements)
	err := flow.CatchUp()
	if _, gap := errors.AsType[connector.Gap](err); gap || errors.Is(err, connector.ErrStale) {
		return true
	}
	f.must(err)
	return false
}
