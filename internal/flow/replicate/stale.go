package replicate

import (
	"time"

	"weir/internal/connector"
	"weir/internal/fault"
)

const (
	// maxStalePasses is how many passes start over at once because the source's tables changed under them.
	maxStalePasses = 100
	// quietPeriod is how long a source has to be without such a change for a continuous run to count anew.
	quietPeriod = time.Minute
)

// stalePasses counts the passes that connector.ErrStale has ended.
type stalePasses struct {
	resets bool
	count  int
	last   time.Time
}

// add returns nil if the next pass is to look again at once, and an outage if that has not helped for too long.
func (s *stalePasses) add(now time.Time) error {
	if s.resets && now.Sub(s.last) > quietPeriod {
		s.count = 0
	}
	s.count, s.last = s.count+1, now
	if s.count <= maxStalePasses {
		return nil
	}
	return fault.Transientf("%w each time that weir read them", connector.ErrStale).Fix("run again when no one is altering the source's tables")
}
