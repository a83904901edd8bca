package python

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/testkit/ducktest"
)

func TestEveryTypeComesBackFromArrow(t *testing.T) {
	values := map[change.Type]string{
		change.Boolean: "n % 5 < 2", change.SmallInt: "-n", change.Integer: "n * 1000", change.BigInt: "9007199254740993 + n",
		change.Float: "n / 7", change.Double: "n / 7", change.Varchar: "repeat('ö', n % 20)", change.Blob: "encode(n::varchar)",
		change.Decimal(4, 1): "-n / 10", change.Decimal(9, 2): "-n / 4", change.Decimal(18, 3): "-n / 8", change.Decimal(38, 9): "n * 1e20",
		change.Date: "date '1969-01-01' + n::int", change.Time: "time '23:00' + to_microseconds(n)",
		change.Timestamp: "make_timestamp(-n)", change.TimestampTZ: "make_timestamp(n)",
		change.UUID: "md5(n::varchar)", change.Interval: "to_months(n::int)", change.JSON: "[n]",
	}
	conn := ducktest.Connect(t)
	for kind, value := range values {
		// In one of the columns every third value is NULL, in one none, and in one all.
		columns := []change.Column{{Name: "some", Type: kind}, {Name: "none", Type: kind}, {Name: "all", Type: kind}}
		query := "select if(n % 3 = 0, null, v), v, if(n < 0, v, null) from (select n, (" + value + ")::" + string(kind) + " as v from range(2500) r(n)) order by n"
		var sent, received []string
		table := newTable(columns, "UTC")
		require.NoError(t, conn.Batches(t.Context(), query, carriers(columns), func(batch *change.Batch) error {
			table.add(batch)
			sent = appendTexts(sent, batch)
			return nil
		}), kind)
		var stream bytes.Buffer
		require.NoError(t, table.flush(&stream))

		frame, err := readFrame(&stream)
		require.NoError(t, err)
		require.NoError(t, frame.check())
		assert.Equal(t, columns, frame.Columns)
		assert.EqualValues(t, 2500, frame.Len)
		require.NoError(t, frame.Rows(func(batch *change.Batch) error {
			received = appendTexts(received, batch)
			return nil
		}))
		assert.Equal(t, sent, received, kind)
	}
}

func appendTexts(texts []string, batch *change.Batch) []string {
	for row := range batch.Len() {
		for i := range batch.Vectors {
			texts = append(texts, render.Shown(&batch.Vectors[i], row))
		}
	}
	return texts
}

func TestAFrameThatCannotBeStoredIsRefused(t *testing.T) {
	for want, columns := range map[string][]change.Column{
		"has no columns":           nil,
		"column a has a type that": {{Name: "a"}},
		"two columns A":            {{Name: "a", Type: change.Integer}, {Name: "A", Type: change.Integer}},
	} {
		assert.ErrorContains(t, (&Frame{Columns: columns, Carried: columns}).check(), want)
	}
}
