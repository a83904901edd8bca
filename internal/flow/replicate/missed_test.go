package replicate

import "testing"

func TestRemedyForMissedDeletes(t *testing.T) {
	for _, c := range []struct {
		missed missedDeletes
		want   missedDeletesAction
	}{
		{missedDeletes{}, keepRows},
		{missedDeletes{reloading: true, allowsDataLoss: true}, keepRows},
		{missedDeletes{cause: truncated}, replaceRows},
		{missedDeletes{cause: truncated, reloading: true}, replaceRows},
		{missedDeletes{cause: truncated, shared: true}, askUser},
		{missedDeletes{cause: truncated, shared: true, reloading: true}, keepRows},
		{missedDeletes{cause: truncated, shared: true, reloading: true, allowsDataLoss: true}, replaceRows},
		{missedDeletes{cause: cascaded}, replaceRows},
		{missedDeletes{cause: cascaded, shared: true}, keepRows},
		{missedDeletes{cause: targetRestored}, askUser},
		{missedDeletes{cause: targetRestored, reloading: true}, keepRows},
		{missedDeletes{cause: targetRestored, reloading: true, allowsDataLoss: true}, replaceRows},
	} {
		if got := c.missed.action(); got != c.want {
			t.Errorf("%+v: got %d, want %d", c.missed, got, c.want)
		}
	}
}
