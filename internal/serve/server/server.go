// Package server offers an api.Service over HTTP: on the data folder's socket,
// whose callers are its owner, and on the network, where they sign in. Both have
// the same routes, which it takes from api.Routes, so a new one needs nothing here.
package server

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/serve/socket"
	"weir/internal/serve/spool"
)

// Host is the holder of a data folder.
type Host interface {
	Guard() *access.Guard
	// Admits reports whether it answers a request from another process now.
	Admits(api.Access) bool
}

// Server is a listening socket, and after Open a listening port.
type Server struct {
	host  Host
	guard *access.Guard
	// routes are made for the first request, which most commands never get.
	routes  func() *http.ServeMux
	socket  httpListener
	network *network
	budget  spool.Budget

	mu        sync.Mutex
	accepting accepting
	calls     map[*call]bool
}

// httpListener is a listener with what answers on it.
type httpListener struct {
	listener net.Listener
	http     http.Server
}

// close hangs up on everybody. Serve may not have taken the listener over yet, and then http would not close it.
func (d *httpListener) close() error {
	err := d.listener.Close()
	_ = d.http.Close() // its error is that of closing the listener again
	return err
}

// accepting is whose calls a server takes, of those that its host admits.
type accepting int

const (
	acceptAll accepting = iota
	acceptReads
	acceptNone
)

// Listen starts to answer on the socket in dir, whose lock the caller holds.
func Listen(dir string, host Host) (*Server, error) {
	listener, err := socket.Listen(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{host: host, guard: host.Guard(), budget: spool.NewBudget(), calls: map[*call]bool{}}
	s.routes = sync.OnceValue(s.newRoutes)
	s.socket.listener, s.socket.http.ReadHeaderTimeout = listener, time.Minute
	s.socket.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveAs(api.Owner(), w, r) })
	go s.socket.http.Serve(listener) //nolint:errcheck // it ends when Close closes the listener
	return s, nil
}

// closeGrace is how long Close lets a call go on that its caller could repeat.
const closeGrace = 250 * time.Millisecond

// Close takes no more calls and waits for those under way. It disconnects
// readers that have been sent nothing yet, and they ask the folder's next holder. If other
// calls remain, it calls waiting, and goes on answering readers for as long as
// those last. When ctx ends, it hangs up on all.
func (s *Server) Close(ctx context.Context, waiting func()) error {
	waiting = sync.OnceFunc(waiting)
	for ctx.Err() == nil {
		calls := s.setAccepting(acceptNone)
		brief, cancel := context.WithTimeout(ctx, closeGrace)
		ended := await(brief, calls)
		cancel()
		if ended {
			break
		}
		calls = slices.DeleteFunc(calls, (*call).abandon)
		if len(calls) > 0 {
			waiting()
			s.setAccepting(acceptReads)
			await(ctx, calls)
		}
	}
	calls := s.setAccepting(acceptNone)
	err := s.socket.close()
	if s.network != nil {
		err = cmp.Or(err, s.network.close())
	}
	for _, c := range calls {
		c.cancel()
	}
	await(context.WithoutCancel(ctx), calls)
	return err
}

// setAccepting says whose calls are taken from now on, and returns those under way. It ends those that have no end of their own.
func (s *Server) setAccepting(who accepting) []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accepting = who
	for c := range s.calls {
		if c.endless() {
			c.drain()
		}
	}
	return slices.Collect(maps.Keys(s.calls))
}

// await reports whether the calls ended before ctx did.
func await(ctx context.Context, calls []*call) bool {
	for _, c := range calls {
		select {
		case <-c.ended:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (s *Server) enter(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.accepting == acceptNone || s.accepting == acceptReads && (c.endless() || !c.access.Reads && !c.access.Anyone) {
		return false
	}
	s.calls[c] = true
	return true
}

func (s *Server) leave(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, c)
	close(c.ended)
}

func (s *Server) serveDrain(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.calls {
		if c.id == r.PathValue("call") && c.Caller.User == api.CallerOf(r.Context()).User {
			c.drain()
		}
	}
	w.WriteHeader(http.StatusNoContent)
}
