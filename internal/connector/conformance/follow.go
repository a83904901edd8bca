package conformance

import (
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
	if gap := f.check([]connector.Table{f.describe(r.Table.Name)}, f.stamps)[0].Gap; gap != "" {
		return connector.Gap(gap)
	}
	if err := f.catchUp(); err != nil {
		return err
	}
	f.durable = r.After
	f.mustEqualSource()
	return nil
}
