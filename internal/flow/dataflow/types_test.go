package dataflow

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
)

func TestCommonType(t *testing.T) {
	for _, c := range []struct{ a, b, want change.Type }{
		{change.Untyped, change.Date, change.Date},
		{change.SmallInt, change.BigInt, change.BigInt},
		{change.Date, change.Timestamp, change.Timestamp},
		{change.Float, change.Integer, change.Double},
		{change.Decimal(9, 2), change.Double, change.Double},
		{change.Decimal(9, 2), change.BigInt, change.Decimal(38, 2)},
		{change.Decimal(9, 2), change.Decimal(5, 4), change.Decimal(38, 4)},
		{change.Varchar, change.Integer, ""},
		{change.Timestamp, change.TimestampTZ, ""},
	} {
		for _, pair := range [][2]change.Type{{c.a, c.b}, {c.b, c.a}} {
			got, ok := commonType(pair[0], pair[1])
			assert.Equal(t, c.want, got, pair)
			assert.Equal(t, c.want != "", ok, pair)
		}
	}
}

func TestTheTypeOfAColumnThatAScriptReturns(t *testing.T) {
	column := func(kind change.Type) []change.Column { return []change.Column{{Name: "n", Type: kind}} }
	returned := func(rows int64, kinds ...change.Type) (parts []*part) {
		for _, kind := range kinds {
			parts = append(parts, &part{columns: column(kind), rows: rows})
		}
		return parts
	}
	wasBigInt := resultColumns{Columns: column(change.BigInt)}
	for name, c := range map[string]struct {
		call
		want change.Type
	}{
		"holds all its parts":       {call{parts: returned(1, change.Untyped, change.Integer, change.Double)}, change.Double},
		"never gets narrower":       {call{parts: returned(1, change.SmallInt), previous: wasBigInt}, change.BigInt},
		"may become another":        {call{parts: returned(1, change.Varchar), previous: wasBigInt}, change.Varchar},
		"outlasts an empty result":  {call{parts: returned(0, change.Varchar), previous: wasBigInt}, change.BigInt},
		"is the one that is listed": {call{parts: returned(1, change.Double), previous: wasBigInt, declared: column(change.Integer)}, change.Integer},
	} {
		got, err := c.commonColumns()
		require.NoError(t, err, name)
		assert.Equal(t, column(c.want), got, name)
	}
	_, err := (&call{parts: returned(1, change.Integer, change.Varchar)}).commonColumns()
	assert.ErrorContains(t, err, "the column n as INTEGER and as VARCHAR")
}
