// Package server answers calls of an api.Service over the data folder's socket.
// It finds the methods in the interface, so a new one needs nothing here.
package server

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/socket"
)

// Host is the holder of a data folder.
type Host interface {
	api.Service
	// Admits reports whether it answers a request from another process now.
	Admits(api.Access) bool
}

// Server is a listening socket.
type Server struct {
	host     Host
	listener net.Listener
	http     http.Server

	mu       sync.Mutex
	audience audience
	calls    map[string]*call
}

// audience is whose calls a server takes, of those that its host admits.
type audience int

const (
	everybody audience = iota
	readers
	nobody
)

// Listen starts to answer on the socket in dir, whose lock the caller holds.
func Listen(dir string, host Host) (*Server, error) {
	listener, err := socket.Listen(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{host: host, listener: listener, calls: map[string]*call{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+api.CallPath+"{method}", s.serveCall)
	routes.HandleFunc("POST "+api.DrainPath+"{call}", s.serveDrain)
	s.http.Handler, s.http.ReadHeaderTimeout = routes, time.Minute
	go s.http.Serve(listener) //nolint:errcheck // it ends when Close closes the listener
	return s, nil
}

// patience is how long Close lets a call go on that its caller could repeat.
const patience = 250 * time.Millisecond

// Close takes no more calls and waits for those under way. It hangs up on
// readers that have had nothing yet, who then ask again elsewhere. If other
// calls remain, it calls waiting, and goes on answering readers for as long as
// those last. When ctx ends, it hangs up on all.
func (s *Server) Close(ctx context.Context, waiting func()) error {
	waiting = sync.OnceFunc(waiting)
	for ctx.Err() == nil {
		calls := s.admit(nobody)
		brief, cancel := context.WithTimeout(ctx, patience)
		ended := await(brief, calls)
		if cancel(); ended {
			break
		}
		if calls = slices.DeleteFunc(calls, (*call).dismiss); len(calls) > 0 {
			waiting()
			s.admit(readers)
			await(ctx, calls)
		}
	}
	calls := s.admit(nobody)
	// Serve may not have taken the listener over yet, and then http does not close it.
	err := cmp.Or(s.listener.Close(), s.http.Close())
	await(context.WithoutCancel(ctx), calls)
	return err
}

// admit says whose calls are taken from now on, and returns those under way.
func (s *Server) admit(who audience) []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.audience = who
	return slices.Collect(maps.Values(s.calls))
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

func (s *Server) serveCall(w http.ResponseWriter, r *http.Request) {
	name, id := r.PathValue("method"), r.Header.Get(api.CallHeader)
	if _, ok := reflect.TypeFor[api.Service]().MethodByName(name); !ok {
		http.Error(w, "it has no method "+name, http.StatusNotFound)
		return
	}
	c, err := newCall(w, r, reflect.ValueOf(s.host).MethodByName(name))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer c.cancel()
	if !s.host.Admits(c.access) || !s.enter(id, c) {
		holder, _ := s.host.Holder(r.Context(), api.Reading{}) // only a remote one can fail
		c.refuse(holder)
		return
	}
	defer s.leave(id, c)
	c.answer()
}

func (s *Server) enter(id string, c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.audience == nobody || s.audience == readers && !c.access.Reads && !c.access.Anyone {
		return false
	}
	s.calls[id] = c
	return true
}

func (s *Server) leave(id string, c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, id)
	close(c.ended)
}

func (s *Server) serveDrain(_ http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.calls[r.PathValue("call")]; c != nil {
		c.drain()
	}
}
