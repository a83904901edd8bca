package render_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/sql/duck"
)

func TestTextIsDuckDBsAndJSONIsValid(t *testing.T) {
	db, err := duck.Open(t.Context(), "", duck.Options{})
	require.NoError(t, err)
	defer db.Close()
	conn, err := db.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	const drawn = "(hash(i) >> (1 + i % 62)::int)::bigint * (i % 3 - 1)"
	for _, sample := range append([]conformance.Sample{
		{Type: change.Double, SQL: drawn + " * 10 ** (i % 40 - 30)"},
		{Type: "DECIMAL(38,21)", SQL: "(" + drawn + " // 1000)::varchar || '.' || hash(i)"},
		{Type: "DECIMAL(18,5)", SQL: drawn + " % 1e13::bigint / 1000"},
		{Type: change.Varchar, SQL: "chr(i::int) || 'x'"},
		{Type: change.Date, SQL: "date '1970-01-01' + (" + drawn + " % 1e7::int)::int"},
		{Type: change.Timestamp, SQL: "make_timestamp(" + drawn + " // 100)"},
		{Type: change.Interval, SQL: "to_months((i % 29 - 14)::int) + to_days((i % 5 - 2)::int) + to_microseconds(" + drawn + ")"},
	}, conformance.Samples...) {
		columns := []change.Column{{Name: "a \"b\"", Type: sample.Type}, {Name: "text", Type: change.Varchar}}
		query := "select v, v::varchar from (select (" + sample.SQL + ")::" + string(sample.Type) + " as v from range(500) t(i))"
		require.NoError(t, conn.Batches(t.Context(), query, columns, func(batch *change.Batch) error {
			for row := range batch.Len() {
				want := string(batch.Vectors[1].Bytes(row))
				if got := string(render.Text(sample.Type)(nil, &batch.Vectors[0], row)); got != want {
					t.Errorf("%s: got %.80s, want %.80s", sample.Type, got, want)
					break
				}
				var object struct{ Text string }
				if text := render.Object(columns)(nil, batch, row); json.Unmarshal(text, &object) != nil || object.Text != want {
					t.Errorf("%s: got %.200s", sample.Type, text)
					break
				}
			}
			return nil
		}))
	}
}
