package transform

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"weir/internal/api"
)

func TestAChangeIsCostlyOnceItWasClearlyOrTwiceSlowerThanAFullRun(t *testing.T) {
	changed := map[string]int64{"orders": 50}
	for _, c := range []struct {
		tookMS []int
		costly bool
	}{
		{[]int{90, 90}, false}, {[]int{150}, false}, {[]int{150, 90, 150}, false},
		{[]int{150, 150}, true}, {[]int{700}, true},
	} {
		var h costHistory
		h.learn(decision{strategy: api.Full}, 100*time.Millisecond)
		for _, took := range c.tookMS {
			h.learn(decision{strategy: api.Incremental, changed: changed}, time.Duration(took)*time.Millisecond)
		}
		assert.False(t, h.predictsSlower(map[string]int64{"orders": 49}), "a smaller change")
		assert.Equal(t, c.costly, h.predictsSlower(changed), c.tookMS)
	}
}
