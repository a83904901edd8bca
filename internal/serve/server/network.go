package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"weir/internal/api"
	"weir/internal/fault"
)

// DefaultAddress is where a server listens unless told otherwise, or another has taken it.
const DefaultAddress = "127.0.0.1:8420"

// Options say how a server faces the network.
type Options struct {
	// Address is HOST:PORT, or empty for the default.
	Address string
	// URL is where users reach the server, if that is by a name or through a proxy.
	URL string
	// TLS is nil for plain HTTP.
	TLS            *tls.Config
	MaxConnections int
	// OIDC is used if it has an Issuer.
	OIDC OIDC
	// App answers all paths that the API does not have, without sign-in. It may be nil.
	App http.Handler
	Log *slog.Logger
}

// network is the server's port.
type network struct {
	httpListener
	Options
	*Server
	// baseURL is the server's address as users type it.
	baseURL     *url.URL
	public      *http.ServeMux
	provider    provider
	connections atomic.Int64
	requests    requestCounts
}

const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute
	// writeTimeout is how long a caller may leave an answer unread.
	writeTimeout = 30 * time.Second
	idleTimeout  = time.Minute
)

// Open starts to answer on the network too, and returns the server's URL.
func (s *Server) Open(options Options) (string, error) {
	n := &network{Options: options, Server: s}
	if err := n.listen(); err != nil {
		return "", err
	}
	n.public = n.publicRoutes()
	n.http.Handler, n.http.TLSConfig, n.http.ErrorLog = n, options.TLS.Clone(), log.New(logWriter{options.Log}, "", 0)
	n.http.ReadHeaderTimeout, n.http.IdleTimeout, n.http.MaxHeaderBytes = headerTimeout, idleTimeout, 64<<10
	n.http.ConnContext = n.accept
	n.http.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			n.connections.Add(-1)
		}
	}
	s.mu.Lock()
	s.network = n
	s.mu.Unlock()
	if options.TLS != nil {
		go n.http.ServeTLS(n.listener, "", "") //nolint:errcheck // it ends when Close closes the listener
	} else {
		go n.http.Serve(n.listener) //nolint:errcheck // it ends when Close closes the listener
	}
	return n.baseURL.String(), nil
}

func (n *network) listen() (err error) {
	if n.URL != "" {
		n.baseURL, err = url.Parse(strings.TrimSuffix(n.URL, "/"))
		if err != nil || n.baseURL.Scheme != "http" && n.baseURL.Scheme != "https" || n.baseURL.Host == "" || n.baseURL.Path != "" {
			return fault.Invalidf("%s is not the URL of a server", n.URL).Fix("write it like https://weir.example.com, without a path")
		}
	}
	host, _, err := net.SplitHostPort(cmp.Or(n.Address, DefaultAddress))
	if err != nil {
		return fault.Invalidf("%s is not an address to listen on", n.Address).Fix("write it like %s", DefaultAddress)
	}
	n.listener, err = net.Listen("tcp", cmp.Or(n.Address, DefaultAddress))
	if errors.Is(err, syscall.EADDRINUSE) && n.Address == "" && n.URL == "" {
		n.listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return fault.New("%w", err).Fix("choose another address with --listen")
	}
	bound := n.listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() && n.TLS == nil {
		n.Log.Warn("tokens and passwords cross the network unencrypted; add --tls-cert and --tls-key, unless a proxy in front does that")
	}
	if n.baseURL == nil {
		_, port, _ := net.SplitHostPort(bound.String()) // it is one that was printed
		if bound.IP.IsUnspecified() {
			host = "localhost"
		}
		n.baseURL = (&url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)})
		if n.TLS != nil {
			n.baseURL.Scheme = "https"
		}
	}
	return nil
}

type overLimitKey struct{}

// accept marks a connection beyond the limit, to be told so. One far beyond it is closed at once.
func (n *network) accept(ctx context.Context, conn net.Conn) context.Context {
	switch open := int(n.connections.Add(1)); {
	case open > 2*n.MaxConnections+16:
		go conn.Close()
	case open > n.MaxConnections:
		return context.WithValue(ctx, overLimitKey{}, true)
	}
	return ctx
}

func (n *network) ServeHTTP(plain http.ResponseWriter, r *http.Request) {
	began, w := time.Now(), newWriter(plain)
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	pattern, caller := n.route(w, r)
	w.expectRead()
	n.requests.add(pattern, w.status, time.Since(began))
	if r.Method != http.MethodGet && r.Method != http.MethodHead || w.status >= http.StatusBadRequest && w.status != http.StatusNotFound {
		// The query is left out, as a sign-in link has its token there.
		n.Log.Info("request", "method", r.Method, "path", fmt.Sprintf("%.300s", r.URL.EscapedPath()), "status", w.status,
			"user", caller.User, "address", addressOf(r), "duration_ms", time.Since(began).Milliseconds())
	}
}

func (n *network) route(w http.ResponseWriter, r *http.Request) (pattern string, caller api.Caller) {
	isAPI := strings.HasPrefix(r.URL.Path, "/api/") || r.URL.Path == "/metrics"
	_, pattern = n.public.Handler(r)
	err := n.checkOrigin(r, isAPI && pattern != oidcReturn || pattern == linkRoute && r.URL.Query().Has("token"))
	if r.Context().Value(overLimitKey{}) != nil {
		w.Header().Set("Connection", "close")
		err = fault.Transientf("the server has its limit of %d connections", n.MaxConnections).Fix("try again, or start it with a higher --max-connections")
	}
	if isAPI {
		w.Header().Set("Cache-Control", "no-store")
	}
	switch {
	case err != nil:
	case pattern != "":
		n.public.ServeHTTP(w, r)
		return pattern, caller
	case !isAPI:
		n.serveApp(w, r)
		return "/", caller
	default:
		if caller, err = n.identify(r); err == nil {
			return n.serveAs(caller, w, r), caller
		}
	}
	refuse(w, err)
	return "", caller
}

func (n *network) serveApp(w http.ResponseWriter, r *http.Request) {
	if n.App == nil {
		refuseUnrouted(w, r, n.routes())
		return
	}
	n.App.ServeHTTP(w, r)
}

func addressOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // net/http sets it so
	return host
}

// logWriter takes the log of net/http, such as failed handshakes.
type logWriter struct{ log *slog.Logger }

func (l logWriter) Write(p []byte) (int, error) {
	l.log.Warn(strings.TrimSpace(string(p)))
	return len(p), nil
}
