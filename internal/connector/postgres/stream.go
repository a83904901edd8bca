package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/pgbinary"
	"weir/internal/fault"
	"weir/internal/stall"
)

const (
	// reportEvery is how often the server hears from us, however long the sink takes.
	reportEvery = 500 * time.Millisecond
	// commitEvery is the most bytes of log that one Commit covers while the server has more.
	commitEvery = 4 << 20
	// minStreamTime is how long a stream keeps a connection that others wait for.
	minStreamTime = 2 * time.Second
)

// answerWhileDecoding makes a walsender interrupt a large transaction in time to answer weir's reports. It does so after half its timeout.
var answerWhileDecoding = fmt.Sprint("set wal_sender_timeout = ", stall.Timeout.Milliseconds())

// stream is one reading of a slot.
type stream struct {
	*conn
	request connector.StreamRequest
	log     *pgoutput
	// yield reports whether a stream that has no end should let another have its connection.
	yield func() bool
	// reached is the position up to which all is decoded, and committed what the sink knows of that.
	reached, committed change.Position
	// proof is the proof for reached.
	proof proof
	// received is how far the server has sent, and confirmed how far it may forget.
	received  atomic.Uint64
	confirmed change.Position
}

func (c *capture) Stream(ctx context.Context, request connector.StreamRequest, sink connector.Sink) error {
	start := connector.Checkpoint{Position: math.MaxUint64}
	for _, subscription := range request.Subscriptions {
		if subscription.After < start.Position {
			start = connector.Checkpoint{Position: subscription.After, Proof: subscription.Proof}
		}
	}
	err := c.read(ctx, request, start, sink, func(logMarker) {})
	if untranslatable(err) {
		return failAll(request, sink, connector.Gap("the log has a text that can't be turned into UTF-8, in a table that the server does not name"))
	}
	return err
}

// failAll ends every subscription, and so the stream.
func failAll(request connector.StreamRequest, sink connector.Sink, cause error) error {
	for i := range request.Subscriptions {
		if err := sink.Fail(i, cause); err != nil {
			return err
		}
	}
	return sink.Flush()
}

// read streams from a checkpoint, and calls onMarker for each marker.
func (c *capture) read(ctx context.Context, request connector.StreamRequest, start connector.Checkpoint, sink connector.Sink, onMarker func(logMarker)) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.close()
	yield := func() bool { return false }
	if began := time.Now(); request.Until == 0 {
		yield = func() bool { return c.waiting.Load() > 0 && time.Since(began) > minStreamTime }
		request.Until = math.MaxUint64
		if _, err := conn.exec(ctx, answerWhileDecoding); err != nil {
			return err
		}
	}
	evaluate := func(into any, sql string, argument any) error {
		err := c.queryJSON(ctx, into, sql, argument)
		if err != nil && ctx.Err() != nil {
			return fault.Transientf("%w", err) // It is no fault of the table's.
		}
		return err
	}
	s := &stream{conn: conn, request: request, yield: yield, log: newPgoutput(request, sink, evaluate, &c.unsent), reached: start.Position, committed: start.Position}
	s.log.onMarker = func(l logMarker) {
		s.proof.last = later(s.proof.last, l)
		onMarker(l)
	}
	s.proof, _ = proofOf(start)
	if s.proof.server, err = conn.identify(ctx); err != nil {
		return err
	}
	if c.proven != 0 && c.proven != s.proof.started {
		return connector.ErrStale
	}
	if s.log.unchecked, err = conn.disableEncodingCheck(ctx); err != nil {
		return err
	}
	if err := whenSlotIsFree(ctx, func() error { return c.begin(ctx, s) }); err != nil {
		return err
	}
	if s.reached < request.Until {
		return s.run(ctx)
	}
	// Replication is started only to acknowledge. Starting it earlier would have made the server read the log a second time.
	if err := s.commit(false); err != nil {
		return err
	}
	if err := sink.Flush(); err != nil {
		return err
	}
	if c.startReplication(ctx, conn, s.reached) == nil { // Otherwise the next stream acknowledges.
		s.finish()
	}
	return nil
}

// begin reads all that was asked for at once, or else starts replication.
func (c *capture) begin(ctx context.Context, s *stream) error {
	// If the slot's own position is later, the server would silently start there.
	now, err := c.inspectSlot(ctx)
	if err != nil {
		return err
	}
	if now.Slot == nil || change.Position(now.Slot.Confirmed) > s.reached {
		return connector.ErrStale
	}
	s.confirmed = change.Position(now.Slot.Confirmed)
	if s.worthPeeking() {
		if err := s.peek(ctx, c.slot, c.publication); err != nil {
			return err
		}
	}
	if s.reached >= s.request.Until {
		return nil
	}
	return c.startReplication(ctx, s.conn, s.reached)
}

func (c *capture) startReplication(ctx context.Context, conn *conn, start change.Position) error {
	conn.Frontend().SendQuery(&pgproto3.Query{String: fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', messages 'true', publication_names %s)",
		ident.Quote(c.slot), pglogrepl.LSN(start), ident.Literal(ident.Quote(c.publication)))})
	var refusal error
	for err := conn.Frontend().Flush(); ; {
		var message pgproto3.BackendMessage
		if err == nil {
			message, err = conn.ReceiveMessage(ctx)
		}
		switch m := message.(type) {
		case nil:
			return conn.explain(ctx, err)
		case *pgproto3.CopyBothResponse:
			return nil
		case *pgproto3.ErrorResponse:
			refusal = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.ReadyForQuery:
			return retryIfLost(conn.explain(ctx, refusal))
		}
	}
}

// retryIfLost marks the loss of the slot or the publication as transient, since the next Check finds the gap.
func retryIfLost(err error) error {
	if hasCode(err, undefinedObject) || hasCode(err, wrongState) {
		return fault.Transientf("%w", err).Fix("run again to load by comparison")
	}
	return err
}

func (s *stream) run(ctx context.Context) error {
	s.socket.paced.Store(true)
	s.expect(expectBacklog)
	s.watchdog.ExpectHeartbeats()
	reporting, stop := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for tick := time.Tick(reportEvery); ; {
			select {
			case <-tick:
				s.report()
			case <-reporting.Done():
				if ctx.Err() != nil {
					_ = s.Conn().SetReadDeadline(time.Now()) // It fails only if reading has already.
				}
				return
			}
		}
	})
	err := s.read(ctx)
	if err == nil {
		err = s.log.sink.Flush()
	}
	stop()
	reporter.Wait()
	s.finish()
	return err
}

// report acknowledges what has become durable, and asks how far the server is.
// With nothing new it names no flushed position: a server that is shutting
// down would wait until that reached the end of its log.
func (s *stream) report() {
	var flushed uint64
	if durable := s.request.Durable(); durable > s.confirmed {
		s.confirmed, flushed = durable, uint64(durable)
	}
	status := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, value := range []uint64{max(flushed, s.received.Load()), flushed, flushed, uint64(time.Now().UnixMicro() - pgbinary.EpochMicros)} {
		status = be.AppendUint64(status, value)
	}
	s.send(&pgproto3.CopyData{Data: append(status, 1)})
}

// send leaves a broken connection for the reader to notice.
func (s *stream) send(message pgproto3.FrontendMessage) {
	if encoded, err := message.Encode(nil); err == nil {
		_ = s.Conn().SetWriteDeadline(time.Now().Add(time.Minute))
		_, _ = s.Conn().Write(encoded)
	}
}

// finish gives the server a moment to take the last acknowledgement and release the slot.
func (s *stream) finish() {
	s.socket.paced.Store(false)
	s.report()
	s.send(&pgproto3.CopyDone{})
	_ = s.Conn().SetReadDeadline(time.Now().Add(250 * time.Millisecond))
	for {
		message, err := s.Frontend().Receive()
		if _, ready := message.(*pgproto3.ReadyForQuery); ready || err != nil {
			return
		}
	}
}

func (s *stream) read(ctx context.Context) error {
	for s.reached < s.request.Until {
		message, err := s.Frontend().Receive()
		switch m := message.(type) {
		case nil:
			return s.explain(ctx, err)
		case *pgproto3.CopyData:
			if err := s.handle(m.Data); err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			return retryIfLost(s.explain(ctx, pgconn.ErrorResponseToPgError(m)))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return s.explain(ctx, errors.New("the server is shutting down"))
		}
	}
	return s.commit(false)
}

func (s *stream) handle(data []byte) error {
	const header = 25 // the kind, two positions and a time
	switch {
	case len(data) > 8 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		// The server sends one when it has caught up, and when we ask.
		if s.log.open {
			return nil
		}
		if s.yield() {
			return connector.ErrYielded
		}
		sent := change.Position(be.Uint64(data[1:]))
		s.received.Store(uint64(sent))
		if s.request.Until == math.MaxUint64 && sent >= s.request.Described {
			s.expect(expectHeartbeats)
		}
		s.reached = max(s.reached, min(sent, s.request.Until))
		if s.socket.waiting.Load() > 0 || s.Frontend().ReadBufferLen() > 0 || s.reached == s.request.Until {
			return s.commitIfDue()
		}
		return s.commit(s.reached < s.request.Described)
	case len(data) <= header || data[0] != pglogrepl.XLogDataByteID:
		return errMalformed
	}
	return s.message(data[header:])
}

func (s *stream) message(data []byte) error {
	wasOpen := s.log.open
	if err := s.log.decode(data); err != nil || wasOpen == s.log.open {
		return err
	}
	if s.log.open {
		if s.log.begin >= s.request.Until {
			s.reached = s.request.Until
		}
		return nil
	}
	s.reached = max(s.reached, s.log.end)
	return s.commitIfDue()
}

func (s *stream) commitIfDue() error {
	if s.reached-s.committed < commitEvery || s.reached >= s.request.Until {
		return nil
	}
	return s.commit(true)
}

func (s *stream) commit(more bool) error {
	if err := s.log.flush(); err != nil {
		return err
	}
	commit := connector.Commit{Position: s.reached, Proof: s.proof.String(), More: more}
	s.committed = s.reached
	return s.log.sink.Commit(commit)
}
