package replicate

import (
	"testing"

	"weir/internal/data/change"
)

func TestTheNextTypeOfAnUnboundedColumn(t *testing.T) {
	one, two, text := change.Decimal(38, 1), change.Decimal(38, 2), change.Varchar
	for _, c := range []struct {
		column unboundedColumn
		want   change.Type
	}{
		{unboundedColumn{had: one, measured: two, filled: true}, two},
		{unboundedColumn{had: one, measured: text}, text},
		{unboundedColumn{had: one, measured: text, filled: true}, text},
		{unboundedColumn{had: one, measured: text, filled: true, pinned: true}, one},
		{unboundedColumn{had: one, measured: two, filled: true, outgrown: true}, text},
		{unboundedColumn{had: two, measured: one}, one},
		{unboundedColumn{had: two, measured: one, filled: true}, text},
		{unboundedColumn{had: change.BigInt, measured: text}, text},
		{unboundedColumn{had: change.BigInt, measured: text, filled: true}, change.BigInt},
	} {
		if got := c.column.next(); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.column, got, c.want)
		}
	}
}
