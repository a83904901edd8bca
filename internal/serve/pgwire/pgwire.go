// Package pgwire is the SQL endpoint: PostgreSQL's protocol in front of the gate for users' SQL.
//
// The database is a space and the password a token, which is checked again for
// each statement. A query runs to its end at its own pace, and what the client
// has not taken yet waits in a spool, so that no reader holds the store back.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"weir/internal/access"
	"weir/internal/fault"
	"weir/internal/serve/spool"
	"weir/internal/warehouse/query"
)

// Host is the warehouse.
type Host interface {
	Guard() *access.Guard
	// Database returns the space that the caller in ctx means, or one of theirs for none, and the zone in which SQL runs.
	Database(ctx context.Context, name string) (space, timeZone string, err error)
	BeginSession(ctx context.Context) (*query.Session, error)
}

// Options say how the endpoint listens.
type Options struct {
	Address string
	// TLS, unless nil, is required of every client.
	TLS            *tls.Config
	MaxConnections int
	Log            *slog.Logger
}

// maxExtraConnections bounds the connections beyond MaxConnections, which are told so, or cancel a query.
const maxExtraConnections = 256

// Server is a listening endpoint.
type Server struct {
	options  Options
	host     Host
	listener net.Listener
	stop     context.CancelCauseFunc
	running  sync.WaitGroup
	budget   spool.Budget

	mu       sync.Mutex
	sessions map[uint32]*session
	lastID   uint32
}

// Listen starts to answer clients.
func Listen(host Host, options Options) (*Server, error) {
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return nil, fault.New("%w", err).Fix("give --sql-listen a free address, like 127.0.0.1:5432")
	}
	if options.TLS != nil {
		options.TLS = options.TLS.Clone()
		options.TLS.NextProtos = []string{"postgresql"}
	} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		options.Log.Warn("SQL and its tokens cross the network unencrypted; add --tls-cert and --tls-key")
	}
	ctx, stop := context.WithCancelCause(context.Background())
	s := &Server{options: options, host: host, listener: listener, stop: stop, budget: spool.NewBudget(), sessions: map[uint32]*session{}}
	s.running.Go(func() { s.accept(ctx) })
	return s, nil
}

// Address is where it listens.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Close ends all sessions, rolls back their transactions, and returns when none uses the host any more.
func (s *Server) Close() {
	s.stop(refuse(adminShutdown, "the server is stopping", "connect again when it is back"))
	s.listener.Close()
	s.running.Wait()
}

func (s *Server) accept(ctx context.Context) {
	sockets := semaphore.NewWeighted(int64(s.options.MaxConnections) + maxExtraConnections)
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // The process is out of files, for now.
			time.Sleep(100 * time.Millisecond)
		case !sockets.TryAcquire(1):
			conn.Close()
		default:
			s.running.Go(func() {
				defer sockets.Release(1)
				defer conn.Close()
				defer s.recoverPanic(new(error))
				newSession(s, conn).serve(ctx)
			})
		}
	}
}

// recoverPanic keeps a panic in one session from ending the process.
func (s *Server) recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		s.options.Log.Error(fmt.Sprintf("the SQL endpoint failed: %v\n%s", cause, debug.Stack()))
		*err = refuse(internalError, "weir failed on this statement", "report it, with the server's log")
	}
}

// register gives a session its id, and the key that cancels its queries.
func (s *Server) register(one *session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= s.options.MaxConnections {
		return refuse(tooManyConnections, fmt.Sprintf("the server has its limit of %d SQL connections", s.options.MaxConnections), "close some, or start it with a higher --max-connections")
	}
	s.lastID++
	one.id, one.key, s.sessions[s.lastID] = s.lastID, make([]byte, 4), one
	_, err := rand.Read(one.key)
	return err
}

func (s *Server) unregister(one *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, one.id)
}

func (s *Server) cancel(id uint32, key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if one := s.sessions[id]; one != nil && subtle.ConstantTimeCompare(one.key, key) == 1 {
		if cancel := one.cancelMessage.Load(); cancel != nil {
			(*cancel)(refuse(queryCanceled, "canceling statement due to user request", ""))
		}
	}
}
