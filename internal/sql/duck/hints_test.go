package duck_test

import (
	"slices"
	"testing"

	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

func TestHintsPickTheMostTellingIntegerWithoutNulls(t *testing.T) {
	conn := ducktest.Connect(t)
	const keys = "(select i::varchar as name, nullif(i, 7) as gapped, i % 2 as client, i // 2 as document from range(1000) r(i))"
	equal, sieve := duck.Hint{Equal: true}, duck.Hint{Equal: true, Prefilter: true}
	for _, c := range []struct {
		columns []string
		want    []duck.Hint
	}{
		{[]string{"name", "gapped", "client", "document"}, []duck.Hint{equal, {}, equal, sieve}},
		{[]string{"name", "gapped"}, []duck.Hint{equal, {}}},
		{[]string{"document"}, []duck.Hint{equal}},
	} {
		if got, err := conn.Hints(t.Context(), keys, c.columns); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, %v, want %v", c.columns, got, err, c.want)
		}
	}
}
