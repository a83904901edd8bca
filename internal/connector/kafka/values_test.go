package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/testkit/sourcetest"
)

func TestAValueArrivesExactlyOrIsRefused(t *testing.T) {
	const refused = ""
	for of, values := range map[change.Type]map[string]string{
		change.Boolean:       {`true`: "true", `"false"`: "false", `2`: refused},
		change.SmallInt:      {`-32768`: "-32768", `7.00`: "7", `7.5`: refused, `32768`: refused},
		change.Double:        {`0.1`: "0.1", `9007199254740993`: refused},
		change.Decimal(5, 2): {`"1.5"`: "1.50", `1e2`: "100.00", `1.005`: refused, `1000`: refused},
		change.JSON:          {`{"a":1}`: `{"a":1}`, `"[1]"`: "[1]", `"word"`: `"word"`},
		change.Blob:          {`"not base64"`: refused},
		change.Date:          {`"1969-12-31"`: "1969-12-31", `"infinity"`: "infinity", `"2026-02-30"`: refused, `"2026-01-31T10:00:00"`: refused},
		change.Time:          {`"10:00:00"`: "10:00:00", `"24:00:00"`: "24:00:00", `"10:00:00Z"`: refused},
		change.Timestamp:     {`"2026-01-31"`: "2026-01-31 00:00:00", `"2026-01-31T10:00:00Z"`: refused, `"2026-01-31T10:00:00.0000001"`: refused},
		change.TimestampTZ:   {`"2026-01-31 10:00:00+0130"`: "2026-01-31 08:30:00+00", `"2026-01-31T10:00:00"`: refused},
	} {
		for value, want := range values {
			batch := change.NewBatch([]change.Column{{Name: "v", Type: of}})
			var got sourcetest.Rows
			if appendValue(&batch.Vectors[0], []byte(value)) {
				require.NoError(t, got.Emit(batch))
			} else {
				got = append(got, refused)
			}
			assert.Equal(t, sourcetest.Rows{want}, got, "%s as %s", value, of)
		}
	}
}

func TestAColumnGetsATypeForAllItsValues(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want change.Type
	}{
		{`1`, `2`, change.BigInt},
		{`1`, `2.50`, change.Decimal(change.MaxPrecision, 2)},
		{`1`, `1e-30`, change.Double},
		{`1`, `true`, change.Varchar},
		{`[]`, `{}`, change.JSON},
		{`"2026-01-31"`, `"2026-01-31T10:00:00"`, change.Timestamp},
		{`"2026-01-31T10:00:00Z"`, `"2026-01-31T10:00:00"`, change.Varchar},
	} {
		a, b := typeOfValue([]byte(c.a)), typeOfValue([]byte(c.b))
		assert.Equal(t, c.want, wider(a, b), "%s, then %s", c.a, c.b)
		assert.Equal(t, c.want, wider(b, a), "%s, then %s", c.b, c.a)
	}
}
