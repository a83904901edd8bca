package freshness

import (
	"time"

	"weir/internal/data/change"
)

// maxHeads bounds what a stream that is far behind remembers.
const maxHeads = 1024

// Head is the end of a source's log, with a time from before it was asked for. A table at that position is complete as of that time.
type Head struct {
	Position change.Position
	AskedAt  time.Time
}

// Stream turns a stream's positions into times. The stream alone could not: that it has
// nothing more at hand says little, as its last message may have waited in a socket.
type Stream struct {
	// reached is how far the stream is, and AsOf the latest time that this is known to cover.
	reached change.Position
	AsOf    time.Time
	// ahead are those that it has yet to reach, the oldest first.
	ahead []Head
}

// AddHead notes the end of the log, which the stream may not have reached yet.
func (s *Stream) AddHead(next Head) {
	if len(s.ahead) == maxHeads {
		// Every second one goes, so that lag is as right as before for a stream that stays behind, only coarser.
		for i := range maxHeads / 2 {
			s.ahead[i] = s.ahead[2*i]
		}
		s.ahead = s.ahead[:maxHeads/2]
	}
	s.ahead = append(s.ahead, next)
	s.Advance(s.reached)
}

// Advance notes that the stream has reached a position.
func (s *Stream) Advance(position change.Position) {
	s.reached = max(s.reached, position)
	for len(s.ahead) > 0 && s.ahead[0].Position <= s.reached {
		if s.ahead[0].AskedAt.After(s.AsOf) {
			s.AsOf = s.ahead[0].AskedAt
		}
		s.ahead = s.ahead[1:]
	}
}
