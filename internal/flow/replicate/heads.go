package replicate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
)

const (
	// headEvery is how often an endless stream's source is asked for the end of its log, and so about the lag of an idle flow.
	headEvery = time.Second
	// mostHeads bounds what a stream that is far behind remembers.
	mostHeads = 1024
)

// head is a lane's Head, with a time from before it was asked for. A table at that position is complete as of that time.
type head struct {
	position change.Position
	asked    time.Time
}

// heads turns a stream's positions into moments. The stream alone could not: that it has
// nothing more at hand says little, as its last message may have waited in a socket.
type heads struct {
	// reached is how far the stream is, and asOf the latest moment that this is known to cover.
	reached change.Position
	asOf    time.Time
	// ahead are those that it has yet to reach, the oldest first.
	ahead []head
}

func (h *heads) add(next head) {
	if len(h.ahead) == mostHeads {
		// Every second one goes, so that lag is as right as before for a stream that stays behind, only coarser.
		for i := range mostHeads / 2 {
			h.ahead[i] = h.ahead[2*i]
		}
		h.ahead = h.ahead[:mostHeads/2]
	}
	h.ahead = append(h.ahead, next)
	h.reach(h.reached)
}

func (h *heads) reach(position change.Position) {
	h.reached = max(h.reached, position)
	for len(h.ahead) > 0 && h.ahead[0].position <= h.reached {
		if h.ahead[0].asked.After(h.asOf) {
			h.asOf = h.ahead[0].asked
		}
		h.ahead = h.ahead[1:]
	}
}

// startHeads returns what is known of a stage's tracks before they take anything.
func (r *run) startHeads(p *plan, work work) heads {
	if work.lane == nil {
		return heads{asOf: p.began} // A poll leaves nothing behind.
	}
	var h heads
	if len(work.tracks) == 0 || work.lane.head == 0 {
		return h
	}
	h.reach(slices.MinFunc(work.tracks, func(a, b *track) int { return cmp.Compare(a.position, b.position) }).position)
	h.add(head{r.until[work.lane.method], r.began})
	h.add(head{work.lane.head, p.began})
	return h
}

// askHeads sends a lane's heads to the applier until the stream ends.
func askHeads(ctx context.Context, l *lane, q *queue) {
	for connector.Sleep(ctx, headEvery) == nil {
		asked := time.Now()
		position, err := l.Head(ctx)
		if err != nil {
			continue // The lag grows, and watch finds the cause.
		}
		if q.send(event{head: &head{position, asked}}) != nil {
			return
		}
	}
}
