package pgwire

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"weir/internal/api"
	"weir/internal/fault"
)

// What stands in place of a protocol's version in a first message.
const (
	cancelRequest = 80877102
	tlsRequest    = 80877103
	gssRequest    = 80877104
)

const (
	signInTimeout   = 30 * time.Second
	maxStartupBytes = 10_000
)

// readBody reads a message's length, and what follows it. Memory grows with what arrives, not with what is announced.
func readBody(from io.Reader, limit int) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(length[:])) - 4
	if size < 0 || size > int64(limit) {
		return nil, refuse(limitExceeded, fmt.Sprintf("a message is larger than the limit of %d bytes, or is not of PostgreSQL's protocol", limit), "")
	}
	body, err := io.ReadAll(io.LimitReader(from, size))
	if err == nil && int64(len(body)) < size {
		err = io.ErrUnexpectedEOF
	}
	return body, err
}

// readStartup reads up to the startup message. It reads nothing ahead, so that no byte from before TLS counts as one within.
func (s *session) readStartup(ctx context.Context) (*pgproto3.StartupMessage, error) {
	for secure := false; ; {
		body, err := readBody(s.conn, maxStartupBytes)
		if err != nil || len(body) < 4 {
			return nil, errors.Join(io.EOF, err)
		}
		switch code := binary.BigEndian.Uint32(body); {
		case code == cancelRequest && len(body) > 8:
			s.server.cancel(binary.BigEndian.Uint32(body[4:]), body[8:])
			return nil, io.EOF
		case code == tlsRequest && s.server.options.TLS != nil && !secure:
			if _, err = s.conn.Write([]byte{'S'}); err == nil {
				secured := tls.Server(s.conn, s.server.options.TLS)
				s.conn, secure, err = secured, true, secured.HandshakeContext(ctx)
			}
		case code == tlsRequest || code == gssRequest:
			_, err = s.conn.Write([]byte{'N'})
		case code>>16 != 3:
			return nil, refuse(notSupported, "this is weir's SQL endpoint, which speaks version 3 of PostgreSQL's protocol", "")
		case s.server.options.TLS != nil && !secure:
			return nil, refuse(needsTLS, "this server takes only connections with TLS", "set sslmode to require or verify-full")
		default:
			return s.negotiate(body)
		}
		if err != nil {
			return nil, err
		}
	}
}

// negotiate agrees on version 3.0, without extensions.
func (s *session) negotiate(body []byte) (*pgproto3.StartupMessage, error) {
	newer := binary.BigEndian.Uint32(body) != pgproto3.ProtocolVersion30
	binary.BigEndian.PutUint32(body, pgproto3.ProtocolVersion30)
	var startup pgproto3.StartupMessage
	if err := startup.Decode(body); err != nil {
		return nil, &stateError{err, protocolViolation}
	}
	var unknown []string
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
		}
	}
	if newer || len(unknown) > 0 {
		s.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	return &startup, nil
}

func (s *session) signIn(ctx context.Context) error {
	_ = s.conn.SetReadDeadline(time.Now().Add(signInTimeout)) // Reading reports a connection that is closed.
	startup, err := s.readStartup(ctx)
	if err != nil {
		return err
	}
	s.send(&pgproto3.AuthenticationCleartextPassword{})
	s.flush()
	message, err := receive(s.conn, maxStartupBytes)
	if err != nil {
		return err
	}
	password, ok := message.(*pgproto3.PasswordMessage)
	if !ok {
		return refuse(protocolViolation, "the password is missing", "give a token as the password")
	}
	s.token = strings.TrimSpace(password.Password)
	s.address, _, _ = net.SplitHostPort(s.conn.RemoteAddr().String()) // It is one that was printed.
	caller, err := s.caller(ctx)
	if err == nil {
		err = s.chooseDatabase(api.WithCaller(ctx, caller), startup.Parameters)
	}
	if err == nil {
		err = s.server.register(s)
	}
	if err != nil {
		return err
	}
	s.send(&pgproto3.AuthenticationOk{})
	s.send(&pgproto3.BackendKeyData{ProcessID: s.id, SecretKey: s.key})
	s.ready()
	return s.conn.SetReadDeadline(time.Time{})
}

func (s *session) caller(ctx context.Context) (api.Caller, error) {
	return s.server.host.Guard().CheckToken(ctx, s.token, s.address)
}

// chooseDatabase finds the space. Clients that were given no database send the user's name.
func (s *session) chooseDatabase(ctx context.Context, parameters map[string]string) error {
	space, zone, err := s.server.host.Database(ctx, parameters["database"])
	if err != nil && parameters["database"] == parameters["user"] {
		space, zone, err = s.server.host.Database(ctx, "")
	}
	if fault.IsPrivate(err) {
		err = fault.New("the project has a mistake").Fix("run `weir check`")
	}
	if err != nil {
		return &stateError{err, noSuchDatabase}
	}
	s.database = space
	return s.settings.begin(api.CallerOf(ctx).User, space, zone, parameters)
}
