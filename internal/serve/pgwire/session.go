package pgwire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"weir/internal/warehouse/query"
)

const (
	maxMessageBytes = 16 << 20
	// writeTimeout is how long a client that holds no transaction may leave a part of a result unread.
	writeTimeout = 10 * time.Minute
)

// session is one client's connection. Its own goroutine handles one message after another.
type session struct {
	server *Server
	conn   net.Conn
	out    []byte
	// broken is why the client can't be written to any more.
	broken error
	// ctx ends when the client leaves or the server stops.
	ctx context.Context

	id            uint32
	key           []byte
	cancelMessage atomic.Pointer[context.CancelCauseFunc]

	token, address, database string
	settings                 settings

	statements map[string]*statement
	portals    map[string]*portal
	// last is the latest result, which may still be in the making.
	last *result
	transaction
	// skipping is set from an error in the extended protocol until Sync.
	skipping bool
}

func newSession(server *Server, conn net.Conn) *session {
	return &session{server: server, conn: conn, statements: map[string]*statement{}, portals: map[string]*portal{}}
}

func (s *session) serve(serving context.Context) {
	ctx, leave := context.WithCancelCause(serving)
	socket := s.conn
	// A session that is stuck on its client gets a moment to say why it ends.
	defer context.AfterFunc(serving, func() { time.AfterFunc(time.Second, func() { socket.Close() }) })()
	defer s.server.unregister(s)
	defer func() { leave(nil); s.release(); s.closePortals(true) }()
	s.ctx = ctx
	err := s.signIn(ctx)
	if err == nil {
		err = s.handleMessages(leave)
	}
	s.release()
	if !errors.Is(err, io.EOF) {
		s.send(errorResponse("FATAL", err))
		s.flush()
	}
}

func (s *session) handleMessages(leave context.CancelCauseFunc) error {
	// Reading ahead of a running query notices a client that has left.
	messages := make(chan pgproto3.FrontendMessage, 4)
	s.server.running.Go(func() {
		for in := bufio.NewReader(s.conn); s.ctx.Err() == nil; {
			message, err := receive(in, maxMessageBytes)
			if err != nil {
				leave(err)
				return
			}
			select {
			case messages <- message:
				if _, last := message.(*pgproto3.Terminate); last {
					return // What came before it is still to be done.
				}
			case <-s.ctx.Done():
			}
		}
	})
	for s.broken == nil {
		var expired <-chan time.Time
		if s.held != nil {
			if !time.Now().Before(s.deadline()) {
				return errHeldTooLong
			}
			expired = time.After(time.Until(s.deadline()))
		}
		select {
		case message := <-messages:
			if _, ok := message.(*pgproto3.Terminate); ok {
				return io.EOF
			}
			s.handle(message)
		case <-expired:
			return errHeldTooLong
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
	return io.EOF
}

var messageOfKind = map[byte]func() pgproto3.FrontendMessage{
	'p': blank[pgproto3.PasswordMessage], 'Q': blank[pgproto3.Query], 'P': blank[pgproto3.Parse], 'B': blank[pgproto3.Bind],
	'D': blank[pgproto3.Describe], 'E': blank[pgproto3.Execute], 'C': blank[pgproto3.Close], 'H': blank[pgproto3.Flush],
	'S': blank[pgproto3.Sync], 'X': blank[pgproto3.Terminate],
	'd': blank[pgproto3.CopyData], 'c': blank[pgproto3.CopyDone], 'f': blank[pgproto3.CopyFail],
}

func blank[T any]() pgproto3.FrontendMessage { return any(new(T)).(pgproto3.FrontendMessage) }

// receive returns a message in memory of its own, which pgproto3's reader would use again.
func receive(from io.Reader, limit int) (message pgproto3.FrontendMessage, err error) {
	var kind [1]byte
	if _, err := io.ReadFull(from, kind[:]); err != nil {
		return nil, err
	}
	body, err := readBody(from, limit)
	if err != nil {
		return nil, err
	}
	defer func() {
		if recover() != nil || err != nil {
			err = refuse(protocolViolation, fmt.Sprintf("a message of kind %q can't be read", kind[0]), "")
		}
	}()
	if messageOfKind[kind[0]] == nil {
		return nil, errors.ErrUnsupported
	}
	message = messageOfKind[kind[0]]()
	return message, message.Decode(body)
}

func (s *session) handle(message pgproto3.FrontendMessage) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	s.cancelMessage.Store(&cancel)
	if _, sync := message.(*pgproto3.Sync); s.skipping && !sync {
		return
	}
	var err error
	switch m := message.(type) {
	case *pgproto3.Query:
		s.finishQuery(ctx, s.simple(ctx, m.String))
	case *pgproto3.Sync:
		s.finishQuery(ctx, nil)
	case *pgproto3.Flush:
		s.flush()
	case *pgproto3.Parse:
		err = s.parse(ctx, m)
	case *pgproto3.Bind:
		err = s.bind(m)
	case *pgproto3.Describe:
		err = s.describe(ctx, m)
	case *pgproto3.Execute:
		err = s.execute(ctx, m)
	case *pgproto3.Close:
		s.close(m)
	}
	s.skipping = err != nil
	if s.skipping {
		s.report(err)
		s.flush()
	}
}

// simple runs the statements of a simple query, up to the first error.
func (s *session) simple(ctx context.Context, sql string) error {
	texts, err := split(sql)
	if err == nil && len(texts) == 0 {
		s.send(&pgproto3.EmptyQueryResponse{})
	}
	for _, text := range texts {
		p := &portal{statement: s.classify(text)}
		if err = s.describePortal(ctx, p, true); err == nil {
			err = s.run(ctx, p, 0)
		}
		p.close()
		if err != nil {
			break
		}
	}
	return err
}

func split(sql string) ([]string, error) {
	if len(sql) > query.MaxBytes {
		return nil, refuse(limitExceeded, fmt.Sprintf("the SQL is longer than %d MB", query.MaxBytes>>20), "split it")
	}
	return query.Split(sql), checkText(sql)
}

// finishQuery ends a simple query or a series of extended ones, and with it a transaction that no BEGIN has started.
func (s *session) finishQuery(ctx context.Context, err error) {
	if err == nil && !s.explicit {
		err = s.end(ctx, true)
	}
	if err != nil {
		s.report(err)
	}
	s.ready()
}

func (s *session) report(err error) {
	s.abort()
	if s.ctx.Err() == nil { // or else it is told as the reason for the session's end
		s.send(errorResponse("ERROR", err))
	}
}

func (s *session) ready() {
	if s.ctx.Err() != nil {
		return
	}
	for _, changed := range s.settings.unreported() {
		s.send(changed)
	}
	s.send(&pgproto3.ReadyForQuery{TxStatus: s.status()})
	s.flush()
}

// gatherBytes is how much output is gathered for one write.
const gatherBytes = 32 << 10

func (s *session) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(s.out)
	if err != nil {
		s.broken = err
		return
	}
	s.out = out
	if len(out) >= gatherBytes {
		s.flush()
	}
}

// sendRaw sends messages that are encoded already.
func (s *session) sendRaw(messages []byte) {
	if len(s.out)+len(messages) < gatherBytes {
		s.out = append(s.out, messages...)
		return
	}
	s.flush()
	s.write(messages)
}

func (s *session) flush() {
	s.write(s.out)
	s.out = s.out[:0]
}

func (s *session) write(data []byte) {
	if len(data) == 0 || s.broken != nil {
		return
	}
	s.broken = s.conn.SetWriteDeadline(s.deadline())
	if s.broken == nil {
		_, s.broken = s.conn.Write(data)
	}
}
