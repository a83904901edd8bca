package replicate

import (
	"testing"
	"time"

	"weir/internal/fault"
)

func TestPassesStartOverOnlySoOften(t *testing.T) {
	for _, c := range []struct {
		stays  bool
		apart  time.Duration
		outage bool
	}{
		{stays: false, apart: time.Millisecond, outage: true},
		{stays: false, apart: time.Hour, outage: true},
		{stays: true, apart: 20 * time.Second, outage: true},
		{stays: true, apart: time.Hour, outage: false},
	} {
		stale, now := stalePasses{resets: c.stays}, time.Now()
		for range maxStalePasses {
			now = now.Add(c.apart)
			if err := stale.add(now); err != nil {
				t.Fatalf("%+v: too early: %v", c, err)
			}
		}
		err := stale.add(now.Add(c.apart))
		if (err != nil) != c.outage || err != nil && fault.KindOf(err) != fault.Transient {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
