package mysql

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
)

const (
	// commitEvery is the most bytes of log that one Commit covers while the server has more.
	commitEvery = 4 << 20
	// minStreamTime is how long a stream keeps a connection that others wait for.
	minStreamTime = 2 * time.Second
)

// stream is one reading of the binlog.
type stream struct {
	*binlog
	*eventDecoder
	until change.Position
	// yield reports whether a stream that has no end should let another have its connection.
	yield func() bool
	// reached is the position up to which all is decoded, and committed what the sink knows of that.
	reached, committed change.Position
	// proof is the proof for reached. It has no events until the stream has read past a subscription's position.
	proof proof
}

func (b *binlog) Stream(ctx context.Context, request connector.StreamRequest, sink connector.Sink) error {
	b.streams.Add(1)
	defer b.streams.Add(-1)
	b.mu.Lock()
	s := &stream{binlog: b, eventDecoder: newEventDecoder(request, sink, b.cascades, &b.askedAt), until: request.Until, yield: func() bool { return false }}
	b.mu.Unlock()
	s.mariaDB = b.version.mariaDB
	for _, sub := range s.subscribers {
		warnOfNulled(ctx, sub.Table.Ref, sub.fields)
	}
	if began := time.Now(); s.until == 0 {
		s.until, s.yield = math.MaxUint64, func() bool { return b.waiting.Load() > 0 && time.Since(began) > minStreamTime }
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
	err = c.dump(ctx, status, from, true, func(d *dump) error { return s.read(ctx, d) })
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
	case unreadable(err):
		err = connector.Gap("there is a gap in the binlog (" + err.Error() + ")")
	default:
		return 0, err
	}
	// The tables that are further on do not need that part of the log.
	s.at = s.reached + 1
	err = s.failAll(err, nil)
	s.reached, s.proof = s.earliest(), proof{}
	return s.reached, err
}

func (s *stream) read(ctx context.Context, d *dump) error {
	var transaction proof
	stopped := false
	for s.reached < s.until {
		before := d.position
		e, err := d.next()
		if err != nil {
			return err
		}
		s.at = d.position
		if stored(e, before, d.position) {
			if s.group == between {
				transaction = proof{from: before}
			}
			transaction.add(e, d.position)
			stopped = e.kind == eventStop
		}
		// If a file ends with neither a stop event nor a rotation, the server crashed, and sends an artificial rotation.
		if e.flags&flagArtificial != 0 && fileOf(d.position) > fileOf(before) && !stopped {
			if err := s.crashed(ctx); err != nil {
				return err
			}
		}
		if err := s.handle(e); err != nil {
			return err
		}
		if s.group != between {
			continue
		}
		s.advance(d.position, transaction)
		caughtUp := d.in.Buffered() == 0 && s.reached >= s.described
		if caughtUp || s.reached-s.committed >= commitEvery {
			if err := s.commit(!caughtUp); err != nil {
				return err
			}
		}
		if caughtUp && s.yield() {
			return connector.ErrYielded
		}
	}
	return nil
}

// crashed handles the point in the log at which the server crashed.
func (s *stream) crashed(ctx context.Context) error {
	if !s.synced.Load() && slices.ContainsFunc(s.subscribers, (*subscriber).needsEvent) {
		connector.Warn(ctx, "the source crashed, and does not write each commit to disk: if its machine failed too, its binlog may lack changes; "+
			"run `weir verify --repair`, and set sync_binlog and innodb_flush_log_at_trx_commit to 1")
	}
	return s.failAll(connector.Gap("the source crashed, and the table's engine has no transactions that keep it in step with the binlog"),
		func(sub *subscriber) bool { return relationOf(sub.Table).engine != "InnoDB" })
}

// advance keeps what is decoded from being sent again, if the log has to be read from further back.
func (s *stream) advance(position change.Position, last proof) {
	if position >= s.reached && last.events > 0 {
		s.proof = last
	}
	s.reached = max(s.reached, position)
	s.done = s.reached
}

// proofText returns the stream's proof or, if it has none yet, that of the subscription at which it began.
func (s *stream) proofText() string {
	text := s.proof.String()
	for _, sub := range s.subscribers {
		if text == "" && !sub.failed && sub.After <= s.reached {
			text = sub.Proof
		}
	}
	return text
}

func (s *stream) commit(more bool) error {
	for _, sub := range s.subscribers {
		if err := sub.flush(); err != nil {
			return err
		}
	}
	commit := connector.Commit{Position: s.reached, Proof: s.proofText(), More: more}
	s.committed = s.reached
	return s.sink.Commit(commit)
}
