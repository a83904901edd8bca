package lake

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/files/iceberg"
)

// commitAsAnotherProgram adds a snapshot with the same files, and none of weir's notes.
func commitAsAnotherProgram(t *testing.T, table *Table, operation string) {
	t.Helper()
	s := *table.meta.Current()
	s.ID, s.Parent, s.Sequence, s.Summary = s.ID/2, table.meta.SnapshotID, s.Sequence+1, map[string]string{operationKey: operation}
	_, err := table.catalog.Commit(t.Context(), table.name, table.meta, iceberg.Change{Snapshot: &s})
	require.NoError(t, err)
}

func TestAnotherProgramsCommitIsRememberedAfterItsSnapshotExpires(t *testing.T) {
	for operation, want := range map[string]struct{ rows, changes bool }{
		"replace": {false, false}, "delete": {false, true}, "append": {true, true}, "overwrite": {true, true},
	} {
		l, _ := inFolder(t)
		before := commit(t, l, orders, byID{1: "a"})
		commitAsAnotherProgram(t, before, operation)
		assert.Equal(t, want.changes, expect(t, l, orders, byID{1: "a"}).Version != before.Version, operation)

		must(commit(t, l, orders, byID{2: "b"}).Optimize(t.Context(), Retention{}))
		after := expect(t, l, orders, byID{1: "a", 2: "b"})
		assert.Equal(t, want.rows, after.HasForeignRows, operation)
		assert.Equal(t, want.changes, after.HasForeignChanges, operation)
	}
}

func TestAColumnOfAnotherProgramsTypeIsNotWritten(t *testing.T) {
	l, _ := inFolder(t)
	table := commit(t, l, orders, byID{1: "a"})
	wider := table.meta.Schema()
	wider.ID, wider.Fields = wider.ID+1, append(wider.Fields, iceberg.Field{ID: 3, Name: "token", Type: "uuid"})
	must(l.catalog.Commit(t.Context(), table.name, table.meta, iceberg.Change{Schema: &wider}))

	_, err := expect(t, l, orders, byID{1: "a"}).Append(t.Context(), rowsOf(byID{2: "b"}))
	assert.ErrorContains(t, err, "column token has an Iceberg type that weir can read but not write")
}
