// Package server answers calls of an api.Service over the data folder's socket.
// It finds the methods in the interface, so a new one needs nothing here.
package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"reflect"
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

	mu      sync.Mutex
	closing bool
	calls   map[string]*call
	busy    sync.WaitGroup
}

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
// readers that have had nothing yet, who then ask again elsewhere, and calls
// waiting if any others remain. When ctx ends, it hangs up on all.
func (s *Server) Close(ctx context.Context, waiting func()) error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	err := s.listener.Close()

	idle := make(chan struct{})
	go func() {
		s.busy.Wait()
		close(idle)
	}()
	late := time.NewTimer(patience)
	defer late.Stop()
	for done := false; !done; {
		select {
		case <-late.C:
			if s.dismissReaders() {
				waiting()
			}
		case <-ctx.Done():
			done = true
		case <-idle:
			done = true
		}
	}
	if closed := s.http.Close(); !errors.Is(closed, net.ErrClosed) {
		err = errors.Join(err, closed)
	}
	<-idle
	return err
}

// dismissReaders reports whether other calls remain.
func (s *Server) dismissReaders() (others bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		others = !c.dismiss() || others
	}
	return others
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
	defer s.leave(id)
	c.answer()
}

func (s *Server) enter(id string, c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.calls[id] = c
		s.busy.Add(1)
	}
	return !s.closing
}

func (s *Server) leave(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, id)
	s.busy.Done()
}

func (s *Server) serveDrain(_ http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.calls[r.PathValue("call")]; c != nil {
		c.drain()
	}
}
