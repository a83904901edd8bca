package replicate

import (
	"testing"
	"time"
)

func TestAFlowIsAsOldAsItsOldestObject(t *testing.T) {
	for name, c := range map[string]struct {
		objects []objectFreshness
		want    int
	}{
		"no objects":                      {nil, 0},
		"several":                         {[]objectFreshness{{at(5), true}, {at(3), true}, {at(4), true}}, 3},
		"one was never loaded":            {[]objectFreshness{{at(5), true}, {at(0), true}}, 0},
		"one is loaded only once":         {[]objectFreshness{{at(1), false}, {at(5), true}}, 5},
		"and has yet to be":               {[]objectFreshness{{at(0), false}, {at(5), true}}, 0},
		"all of them are loaded one time": {[]objectFreshness{{at(2), false}, {at(1), false}}, 1},
	} {
		if got := oldest(c.objects); !got.Equal(at(c.want)) {
			t.Errorf("%s: got %v, want %v", name, got, at(c.want))
		}
	}
}

// at returns the nth second of a day, or for 0 the zero time.
func at(n int) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Date(2026, 1, 31, 0, 0, n, 0, time.UTC)
}
