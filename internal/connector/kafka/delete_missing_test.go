package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/testkit/kafkatest"
)

// loader loads a table of ids into the topic t, again and again.
type loader struct {
	*kafkatest.Cluster
	t      *testing.T
	target connector.Target
	table  connector.TargetTable
}

func newLoader(t *testing.T, key ...string) *loader {
	cluster := kafkatest.Fake(t)
	target, err := Kind.OpenTarget(t.Context(), configOf(cluster))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, target.Close()) })
	return &loader{cluster, t, target, connector.TargetTable{
		Ref:    connector.Ref{Container: cluster.Prefix, Name: "t"},
		Schema: change.Schema{Columns: []change.Column{{Name: "id", Type: change.BigInt}}, Key: key},
		Writer: "flow",
	}}
}

func (l *loader) replace(ids ...int64) (change.Counts, error) {
	ctx, batch := l.t.Context(), change.NewBatch(l.table.Columns)
	for _, id := range ids {
		batch.Vectors[0].AppendInt64(id)
	}
	l.table.Written = l.table.Sequence
	l.table.Sequence++
	require.NoError(l.t, l.target.Draft(ctx, l.table, false))
	require.NoError(l.t, l.target.Load(ctx, l.table, 0, func(emit connector.Emit) error { return emit(batch) }))
	return l.target.Publish(ctx, l.table, project.Replace)
}

// expectDeletes loads some ids, and checks how many rows that deletes.
func (l *loader) expectDeletes(want int64, ids ...int64) {
	l.t.Helper()
	counts, err := l.replace(ids...)
	require.NoError(l.t, err)
	assert.Equal(l.t, change.Counts{Inserted: int64(len(ids)), Deleted: want}, counts)
}

func TestAReloadDeletesEachMissingRowOnce(t *testing.T) {
	l := newLoader(t, "id")
	l.expectDeletes(0, 1, 2, 3)
	l.expectDeletes(2, 2, 4)
	l.expectDeletes(0, 2, 4)
}

func TestAReloadOfOwnRowsLeavesThoseOfOthers(t *testing.T) {
	l := newLoader(t, "id")
	l.expectDeletes(0, 1, 2)
	l.Produce("t", "9", `{"id": 9}`)
	l.table.OwnRowsOnly = true
	l.expectDeletes(1, 2)
	l.table.OwnRowsOnly = false
	l.expectDeletes(1, 2)
}

func TestAReloadWithoutAKeyDeletesAllEarlierMessages(t *testing.T) {
	l := newLoader(t)
	l.expectDeletes(0, 1, 2, 3)
	l.expectDeletes(3, 4)
	assert.Len(t, l.Messages("t"), 1)

	l.Produce("t", "9", `{"id": 9}`)
	l.table.OwnRowsOnly = true
	_, err := l.replace(5)
	assert.ErrorIs(t, err, connector.ErrForeignRows)
}
