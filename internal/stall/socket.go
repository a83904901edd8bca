package stall

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

const (
	// writePiece is how much is written at once, so that a large write on a slow line shows that it moves.
	writePiece = 256 << 10
	// largestHeartbeat is the size up to which a successful write is no sign of life, since the kernel buffers small writes for hours.
	largestHeartbeat = 512
)

// keepAlive has the kernel give up on a host that has vanished, after 45 seconds.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 6}

type watchdogKey struct{}

// Dialing returns a context in which Dial attaches its sockets to the watchdog. That is how the watchdog gets at a driver's sockets.
func (w *Watchdog) Dialing(ctx context.Context) context.Context {
	return context.WithValue(ctx, watchdogKey{}, w)
}

// Dial opens a socket, which the context's watchdog watches if there is one.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	conn, err := dialer.DialContext(ctx, network, address)
	w, watched := ctx.Value(watchdogKey{}).(*Watchdog)
	if err != nil || !watched {
		return conn, err
	}
	return &socket{conn, w, w.guard(func(error) { _ = conn.Close() })}, nil
}

type socket struct {
	net.Conn
	watchdog *Watchdog
	release  func()
}

func (s *socket) Read(p []byte) (n int, err error) {
	s.watchdog.read(func() { n, err = s.Conn.Read(p) })
	return n, s.watchdog.explain(err)
}

func (s *socket) Write(p []byte) (written int, err error) {
	s.watchdog.writers.Add(1)
	defer s.watchdog.writers.Add(-1)
	for written < len(p) && err == nil {
		var n int
		n, err = s.Conn.Write(p[written:min(written+writePiece, len(p))])
		written += n
		if n > largestHeartbeat {
			s.watchdog.progress.Add(1)
		}
	}
	return written, s.watchdog.explain(err)
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}

// SyscallConn lets a driver see that the server has closed an idle connection.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	if conn, ok := s.Conn.(syscall.Conn); ok {
		return conn.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}
