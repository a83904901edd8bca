package technical_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/testkit/sourcetest"
)

var (
	keyless = change.Schema{Columns: []change.Column{{Name: "id", Type: change.BigInt}}}
	keyed   = change.Schema{Columns: keyless.Columns, Key: []string{"id"}}
)

// changes has the ids 1, 2 and so on, each in a batch of its own. A load ignores their operations.
func changes(ops ...change.Op) connector.Rows {
	return func(emit connector.Emit) error {
		for i, op := range ops {
			batch := change.NewBatch(keyed.Columns)
			batch.Vectors[0].AppendInt64(int64(i + 1))
			if err := emit(change.WithOp(batch, op)); err != nil {
				return err
			}
		}
		return nil
	}
}

// read returns each row's id, operation and sequence number, and checks that it has a timestamp.
func read(t *testing.T, rows connector.Rows) []string {
	t.Helper()
	var got sourcetest.Rows
	require.NoError(t, rows(got.Emit))
	for i, row := range got {
		values := strings.Split(row, "|")
		require.Len(t, values, len(technical.Columns(keyed)))
		assert.NotEqual(t, "NULL", values[3])
		got[i] = strings.Join(values[:3], " ")
	}
	return got
}

func TestOnlyTheFirstLoadHasNoSequenceNumber(t *testing.T) {
	rows := changes(change.Insert, change.Insert)
	assert.Equal(t, []string{"1 L NULL", "2 L NULL"}, read(t, technical.Loaded(keyed, rows)))
	assert.Equal(t, []string{"1 A 7", "2 A 7"}, read(t, technical.Reloaded(connector.TargetTable{Schema: keyed, Sequence: 7}, rows)))
	assert.Equal(t, []string{"1 I 7", "2 I 7"}, read(t, technical.Reloaded(connector.TargetTable{Schema: keyless, Sequence: 7}, rows)))
	assert.Equal(t, []string{"1 X 7", "2 X 7"}, read(t, technical.Retracted(connector.TargetTable{Schema: keyed, Sequence: 7}, rows)))
}

func TestChangesAreNumberedAcrossBatches(t *testing.T) {
	delivery := connector.Delivery{
		TargetTable: connector.TargetTable{Schema: keyed, Sequence: 7},
		Changes:     changes(change.Insert, change.Update, change.Delete),
	}
	assert.Equal(t, []string{"1 A 7", "2 A 8", "3 X 9"}, read(t, technical.Changed(delivery)), "an insert may be an update")
	delivery.Exact = true
	assert.Equal(t, []string{"1 I 7", "2 U 8", "3 X 9"}, read(t, technical.Changed(delivery)))
}

func TestATableThatHasATechnicalColumnIsRefused(t *testing.T) {
	assert.NoError(t, technical.Check(keyed))
	clashing := change.Schema{Columns: []change.Column{{Name: "__TIMESTAMP", Type: change.Varchar}}}
	assert.ErrorContains(t, technical.Check(clashing), "the target adds a column __timestamp")
}
