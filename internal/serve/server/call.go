package server

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/fault"
)

func (s *Server) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for _, route := range api.Routes {
		verb, path := route.Split()
		routes.HandleFunc(verb+" "+path, func(w http.ResponseWriter, r *http.Request) { s.serveCall(w, r, route) })
	}
	routes.HandleFunc("POST "+api.DrainPath+"{call}", s.serveDrain)
	routes.HandleFunc("GET /metrics", s.serveMetrics)
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { refuseUnrouted(w, r, routes) })
	return routes
}

// serveAs answers a request whose caller is known, and returns the pattern of its route.
func (s *Server) serveAs(caller api.Caller, w http.ResponseWriter, r *http.Request) string {
	r = r.WithContext(api.WithCaller(r.Context(), caller))
	s.routes().ServeHTTP(w, r)
	return r.Pattern
}

func refuseUnrouted(w http.ResponseWriter, r *http.Request, routes *http.ServeMux) {
	status := http.StatusNotFound
	for _, verb := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := routes.Handler(&http.Request{Method: verb, URL: r.URL}); pattern != "/" {
			w.Header().Add("Allow", verb)
			status = http.StatusMethodNotAllowed
		}
	}
	refuse(w, api.Refuse(status, fault.Invalidf("there is no route %s %.200s", r.Method, r.URL.Path).
		Fix("%s lists those of this version of weir", documentPath)))
}

// call is one call of one method.
type call struct {
	access.Call
	id     string
	access api.Access
	item   reflect.Type

	drain  func()
	cancel context.CancelFunc
	state  atomic.Int32
	ended  chan struct{}
}

// The states of a call. Only an unanswered one may be abandoned.
const (
	unanswered int32 = iota
	answering
	abandoned
)

func (s *Server) serveCall(w http.ResponseWriter, r *http.Request, route api.Route) {
	request, err := bind(w, r, route)
	if err != nil {
		refuse(w, err)
		return
	}
	drain := make(chan struct{})
	c := &call{
		Call: access.Call{Caller: api.CallerOf(r.Context()), Method: route.Method, Request: request.Interface()},
		id:   r.Header.Get(api.CallHeader), access: api.AccessOf(request.Elem().Interface()),
		drain: sync.OnceFunc(func() { close(drain) }), ended: make(chan struct{}),
	}
	_, c.item, _ = route.Types()
	ctx, framed := r.Context(), strings.Contains(r.Header.Get("Accept"), api.FrameType)
	if !framed && !c.access.Reads && !route.Need.Limited {
		ctx = context.WithoutCancel(ctx) // a proxy's timeout must not cancel a run
	}
	ctx, c.cancel = context.WithCancel(api.WithDrain(ctx, drain))
	defer c.cancel()
	if !s.host.Admits(c.access) || !s.enter(c) {
		s.postpone(w, r)
		return
	}
	defer s.leave(c)
	switch {
	case framed && c.Caller.Address != "" && c.item == reflect.TypeFor[api.SQLRows]():
		to := newSpooled(ctx, w, s.budget)
		if c.access.Reads { // a write is done, whether or not its rows are taken in time
			c.Delivered = to.await
		}
		c.answer(ctx, s.guard, to)
	case framed:
		c.answer(ctx, s.guard, &frames{stream{w: w, mediaType: api.FrameType}})
	case c.endless():
		c.answer(ctx, s.guard, &events{stream{w: w, mediaType: eventType}})
	default:
		c.answer(ctx, s.guard, &document{w: w, route: route, request: request.Elem().Interface(), collector: collectorFor(c.item)})
	}
}

// postpone leaves a request to the data folder's next holder.
func (s *Server) postpone(w http.ResponseWriter, r *http.Request) {
	holder, _ := s.guard.Host.Holder(r.Context(), api.Reading{}) // only a remote one can fail
	problem := problemOf(fault.Transientf("`%s` is busy or stopping", holder.Command).Fix("try again"))
	problem.Holder = &holder
	writeProblem(w, problem)
}

func (c *call) answer(ctx context.Context, guard *access.Guard, to reply) {
	response, err := guard.Do(ctx, c.Call, to.begin, func(item any) error {
		if !c.beginAnswer() {
			return context.Canceled
		}
		return to.send(item)
	})
	if !c.beginAnswer() {
		err = api.ErrClosing
	}
	to.end(response, err)
}

// beginAnswer reports whether the call may still answer.
func (c *call) beginAnswer() bool {
	c.state.CompareAndSwap(unanswered, answering)
	return c.state.Load() == answering
}

// abandon ends the call without an answer if its caller can repeat it unnoticed.
func (c *call) abandon() bool {
	if c.access.Reads && c.state.CompareAndSwap(unanswered, abandoned) {
		c.cancel()
	}
	return c.state.Load() == abandoned
}

func (c *call) endless() bool { return c.item == reflect.TypeFor[api.Event]() }
