package duck_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

// counting returns a scan whose rows are (1, 10), (2, 20) and so on up to last, and which then ends with an error, or nil.
func counting(last int64, end error) *duck.Scan {
	columns := []change.Column{{Name: "ones", Type: change.BigInt}, {Name: "tens", Type: change.BigInt}}
	return &duck.Scan{Columns: columns, Rows: last, Read: func(_ context.Context, wanted []int, emit func(*change.Batch) error) error {
		batch := change.NewBatch(columns[:len(wanted)])
		for n := range last {
			batch.Reset()
			for i, column := range wanted {
				batch.Vectors[i].AppendInt64((n + 1) * []int64{1, 10}[column])
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		return end
	}}
}

func TestAScanIsReadAnewByEachQueryUntilItIsWithdrawn(t *testing.T) {
	conn, scan := ducktest.Connect(t), counting(3, nil)
	conn.Offer(t.Context(), scan)
	for column, want := range map[string]int64{"ones": 6, "tens": 60, "tens - ones": 54} {
		sum, err := conn.Int(t.Context(), "select sum("+column+")::bigint from "+scan.Relation())
		require.NoError(t, err)
		assert.Equal(t, want, sum, column)
	}

	conn.Withdraw()
	_, err := conn.Int(t.Context(), "select count(*) from "+scan.Relation())
	assert.ErrorContains(t, err, "has ended")
}

func TestALimitEndsAnEndlessScan(t *testing.T) {
	conn, scan := ducktest.Connect(t), counting(1<<50, nil)
	conn.Offer(t.Context(), scan)
	texts, err := conn.Texts(t.Context(), "select ones::varchar from "+scan.Relation()+" limit 2")
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "2"}, texts)
}

func TestAQueryFailsWithItsScansOwnError(t *testing.T) {
	lost := errors.New("the source is gone")
	conn, scan := ducktest.Connect(t), counting(3, lost)
	conn.Offer(t.Context(), scan)
	_, err := conn.Int(t.Context(), "select count(*) from "+scan.Relation())
	require.ErrorIs(t, err, lost)

	_, err = conn.Int(t.Context(), "select nothing")
	assert.NotErrorIs(t, err, lost, "the next statement has an error of its own")
}
