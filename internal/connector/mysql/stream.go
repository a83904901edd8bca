package mysql

import (
	"context"
	"errors"
	"math"
	"time"

	"weir/internal/change"
	"weir/internal/connector"
)

const (
	// commitEvery is the most bytes of log that one Commit covers while the server has more.
	commitEvery = 4 << 20
	// shortestTurn is how long a stream keeps a connection that others wait for.
	shortestTurn = 2 * time.Second
)

// stream is one reading of the binlog.
type stream struct {
	*binlog
	*events
	until change.Position
	// yield reports whether a stream that has no end should let another have its connection.
	yield func() bool
	// reached is the position up to which all is decoded, and committed what the sink knows of that.
	reached, committed change.Position
}

func (b *binlog) Stream(ctx context.Context, request connector.StreamRequest, sink connector.Sink) error {
	b.streams.Add(1)
	defer b.streams.Add(-1)
	b.mu.Lock()
	s := &stream{binlog: b, events: newEvents(request, sink, b.cascades, &b.askedAt), until: request.Until, yield: func() bool { return false }}
	b.mu.Unlock()
	for _, sub := range s.subscribers {
		warnOfNulled(ctx, sub.Table.Ref, sub.fields)
	}
	if began := time.Now(); s.until == 0 {
		s.until, s.yield = math.MaxUint64, func() bool { return b.waiting.Load() > 0 && time.Since(began) > shortestTurn }
	}
	s.reached = s.earliest()
	s.committed = s.reached
	for from := s.reached; s.reached < s.until; {
		var err error
		if from, err = s.attempt(ctx, from); err != nil {
			return err
		}
	}
	// If all subscriptions have failed, there is nothing to wait for.
	if s.reached == math.MaxUint64 {
		s.reached = max(request.Until, request.Described)
	}
	if err := s.commit(false); err != nil {
		return err
	}
	return sink.Flush()
}

// attempt reads from a position on. It returns where to go on if the end was not reached.
func (s *stream) attempt(ctx context.Context, from change.Position) (change.Position, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return 0, err
	}
	defer c.close()
	if err := s.sameServer(ctx, c); err != nil {
		return 0, err
	}
	status, err := c.logStatus(ctx)
	if err != nil {
		return 0, err
	}
	oldest, err := c.oldestFile(ctx)
	if err != nil {
		return 0, err
	}
	s.restart()
	err = c.dump(ctx, status, from, true, s.read)
	if errors.Is(err, errUnprepared) && from > positionAt(oldest, firstOffset) {
		// Each further try goes back twice as far.
		back := fileOf(s.reached) - fileOf(from)
		if offsetOf(from) == firstOffset {
			back = 2*back + 1
		}
		return positionAt(max(oldest+back, fileOf(s.reached))-back, firstOffset), nil
	}
	switch {
	case errors.Is(err, errUnprepared):
		err = connector.Gap("the binlog no longer has the changes of an XA transaction that was committed since")
	case errors.Is(err, errDamaged), Refused(err, binlogUnreadable):
		err = connector.Gap("there is a gap in the binlog (" + err.Error() + ")")
	default:
		return 0, err
	}
	// The tables that are further on do not need that part of the log.
	s.at = s.reached + 1
	err = s.failAll(err, nil)
	s.reached = s.earliest()
	return s.reached, err
}

func (s *stream) read(d *dump) error {
	for s.reached < s.until {
		e, err := d.next()
		if err != nil {
			return err
		}
		s.at = d.position
		if err := s.handle(e); err != nil {
			return err
		}
		if s.group != between {
			continue
		}
		s.reach(d.position)
		caughtUp := d.in.Buffered() == 0 && s.reached >= s.described
		if caughtUp || s.reached-s.committed >= commitEvery {
			if err := s.commit(!caughtUp); err != nil {
				return err
			}
		}
		if caughtUp && s.yield() {
			return connector.ErrStale
		}
	}
	return nil
}

// reach keeps what is decoded from being sent again, if the log has to be read from further back.
func (s *stream) reach(position change.Position) {
	s.reached = max(s.reached, position)
	s.done = s.reached
}

func (s *stream) commit(more bool) error {
	for _, sub := range s.subscribers {
		if err := sub.flush(); err != nil {
			return err
		}
	}
	commit := connector.Commit{Position: s.reached, Oldest: s.oldest, More: more}
	s.committed, s.oldest = s.reached, time.Time{}
	return s.sink.Commit(commit)
}
