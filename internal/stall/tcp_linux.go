package stall

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnacknowledged closes a connection whose sent data is never acknowledged, which keepalives do not notice. It is not
// for databases, since it would also close a connection whose server has stopped reading to wait for a lock.
func limitUnacknowledged(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		limit := Timeout + Timeout/2
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds())) // Some sandboxes lack it.
	})
}
