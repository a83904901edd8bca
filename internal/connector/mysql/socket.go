package mysql

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/go-sql-driver/mysql"

	"weir/internal/stall"
)

// dialer opens connections whose socket weir can use beside the driver.
type dialer struct{ settings *mysql.Config }

// driverConn is a connection of the driver's, with its socket.
type driverConn struct {
	fullConn
	socket *socket
}

// fullConn is all that database/sql looks for in a connection.
type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

func (dialer) Driver() driver.Driver { return mysql.MySQLDriver{} }

func (d dialer) Connect(ctx context.Context) (driver.Conn, error) {
	s := &socket{settings: d.settings}
	plain := d.settings.Clone()
	plain.TLS, plain.DialFunc = nil, s.dial
	connector, err := mysql.NewConnector(plain)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, cmp.Or(s.tlsErr, err) // The driver reports any failed write as a bad connection.
	}
	return &driverConn{conn.(fullConn), s}, nil
}

// socket carries a connection's packets in plain text, to the driver and to weir's own decoders.
//
// MySQL starts TLS in the middle of its handshake, and the driver does not give out the TLS connection that it
// would make. So the socket starts TLS itself, and the driver signs in as it does without. Until the server has
// accepted or refused the user, the socket translates between the two forms of the handshake.
type socket struct {
	// Conn lies below TLS, and stream is Conn or the TLS on it.
	net.Conn
	stream   io.ReadWriter
	settings *mysql.Config

	// greeting is nil until the server has sent it.
	greeting *greeting
	// encrypted is set once TLS has started, and tlsErr if it could not.
	encrypted bool
	tlsErr    error
	// handshakeDone is set when packets pass unchanged. unread is the rest of the last one that did not.
	handshakeDone bool
	unread        []byte
}

// The place of a packet's sequence number, and the size of its header.
const sequenceAt, packetHeader = 3, 4

// capabilityTLS is the flag by which a server offers TLS, and a client asks for it.
const capabilityTLS = 0x800

func (s *socket) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	s.Conn, err = stall.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.stream = s.Conn
	return s, nil
}

// SyscallConn lets the driver see that the server has closed an idle connection.
func (s *socket) SyscallConn() (syscall.RawConn, error) { return s.Conn.(syscall.Conn).SyscallConn() }

func (s *socket) Read(p []byte) (n int, err error) {
	if len(s.unread) == 0 {
		if s.handshakeDone {
			return s.stream.Read(p)
		}
		if s.unread, err = s.readHandshake(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// readHandshake returns the server's next packet as the driver expects it.
func (s *socket) readHandshake() ([]byte, error) {
	header := make([]byte, packetHeader)
	if _, err := io.ReadFull(s.stream, header); err != nil {
		return nil, err
	}
	body := make([]byte, le.Uint32(header)&fullPacket)
	if _, err := io.ReadFull(s.stream, body); err != nil {
		return nil, err
	}
	if s.greeting == nil {
		s.greeting = parseGreeting(body)
		// This plugin would put its request for the key inside the driver's first packet. Without a name the driver
		// tries its default plugin, and the server asks for the account's own in a packet of its own.
		return newPacket(header[sequenceAt], bytes.TrimSuffix(body, []byte("sha256_password\x00"))), nil
	}
	s.handshakeDone = len(body) == 0 || body[0] == packetOK || body[0] == packetError
	return newPacket(header[sequenceAt]-1, body), nil // The driver has not counted the request for TLS.
}

// Write relies on getting each packet of the handshake whole.
func (s *socket) Write(p []byte) (int, error) {
	if !s.handshakeDone && !s.encrypted {
		s.tlsErr = s.startTLS(p[packetHeader:])
		if s.tlsErr != nil {
			return 0, s.tlsErr
		}
		s.handshakeDone = !s.encrypted
	}
	if s.handshakeDone {
		return s.stream.Write(p)
	}
	body := p[packetHeader:]
	switch {
	case p[sequenceAt] == 1:
		body = askingForTLS(body)
	case asksForPublicKey(body): // Over TLS, the server expects the password itself.
		body = append([]byte(s.settings.Passwd), 0)
	}
	if _, err := s.stream.Write(newPacket(p[sequenceAt]+1, body)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// startTLS does what ssl-mode says. The request for TLS is the start of the client's answer to the greeting, before the user's name.
func (s *socket) startTLS(answer []byte) error {
	const requestSize = 32
	switch {
	case s.settings.TLS == nil, !s.greeting.offersTLS && s.settings.AllowFallbackToPlaintext:
		return nil
	case !s.greeting.offersTLS:
		return mysql.ErrNoTLS
	}
	if _, err := s.Conn.Write(newPacket(1, askingForTLS(answer[:requestSize]))); err != nil {
		return err
	}
	secured := tls.Client(s.Conn, s.settings.TLS)
	s.stream, s.encrypted = secured, true
	return secured.Handshake() //nolint:noctx // The driver closes the socket when its context ends.
}

func askingForTLS(answer []byte) []byte {
	return slices.Concat(le.AppendUint16(nil, le.Uint16(answer)|capabilityTLS), answer[2:])
}

// asksForPublicKey knows the requests of sha256_password and caching_sha2_password, for a key to encrypt the password with.
func asksForPublicKey(body []byte) bool { return len(body) == 1 && (body[0] == 1 || body[0] == 2) }

func newPacket(sequence byte, body []byte) []byte {
	return append(le.AppendUint32(nil, uint32(len(body))|uint32(sequence)<<24), body...)
}

// greeting is the server's first packet.
type greeting struct {
	// connectionID is not a thread's id if a proxy pools the server's connections.
	connectionID uint64
	offersTLS    bool
}

func parseGreeting(body []byte) *greeting {
	_, afterVersion, _ := bytes.Cut(body, []byte{0})
	r := reader{rest: afterVersion}
	id := r.number(4)
	r.bytes(9) // the start of the challenge
	return &greeting{connectionID: id, offersTLS: r.number(2)&capabilityTLS != 0}
}
