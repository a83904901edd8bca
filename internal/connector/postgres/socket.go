package postgres

import (
	"net"
	"sync/atomic"
	"time"
)

const (
	socketBuffer = 1 << 20
	// A read of less than fullRead means that the server is the slower end.
	fullRead = 128 << 10
	pause    = time.Millisecond
)

// socket reads in large pieces while paced. A reader that wakes for every
// message slows both ends to a third, so it lets messages gather first. It
// lies below TLS, whose reads are all small.
type socket struct {
	net.Conn
	paced  atomic.Bool
	buffer []byte
	unread []byte
	short  bool
	// waiting is len(unread), for other goroutines.
	waiting atomic.Int64
}

func (s *socket) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if !s.paced.Load() {
			return s.Conn.Read(p)
		}
		if s.buffer == nil {
			s.buffer = make([]byte, socketBuffer)
		}
		if s.short {
			time.Sleep(pause)
		}
		n, err := s.Conn.Read(s.buffer)
		if n == 0 {
			return 0, err
		}
		s.unread, s.short = s.buffer[:n], n < fullRead
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	s.waiting.Store(int64(len(s.unread)))
	return n, nil
}
