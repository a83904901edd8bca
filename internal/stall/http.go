package stall

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// NewTransport returns an HTTP transport whose connections are closed when their host has vanished.
func NewTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: Timeout, KeepAliveConfig: keepAlive, Control: limitUnacknowledged}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: Timeout,
		ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		// Cancelling a request does not close a connection that other requests share.
		HTTP2: &http.HTTP2Config{SendPingTimeout: Timeout / 2, PingTimeout: Timeout / 2},
	}
}

// Requests gives each request a watchdog.
type Requests struct {
	Base http.RoundTripper
	// Session, unless nil, returns the session for a request that the server may take long to answer.
	Session func(*http.Request) Session
}

// RoundTrip implements http.RoundTripper.
func (r Requests) RoundTrip(request *http.Request) (*http.Response, error) {
	w := NewWatchdog(request.Context(), request.URL.Host)
	if r.Session != nil {
		w.Attach(r.Session(request))
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	release := w.guard(cancel)
	done := func() {
		release()
		cancel(nil)
	}
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = upload{request.Body, w}
	}
	var response *http.Response
	var err error
	w.read(func() { response, err = r.Base.RoundTrip(request) }) //nolint:bodyclose // The caller does.
	if err != nil {
		done()
		return nil, w.explain(err)
	}
	response.Body = download{response.Body, w, done}
	return response, nil
}

// CloseIdleConnections is what http.Client's method of that name looks for.
func (r Requests) CloseIdleConnections() { (&http.Client{Transport: r.Base}).CloseIdleConnections() }

// WhileUp returns the session for a request that is cancelled only if its server answers no other request either, or after
// the longest time. The probe asks about the server as a whole, which needs no credentials and no work.
func WhileUp(slow *http.Request, longest time.Duration) Session {
	server := url.URL{Scheme: slow.URL.Scheme, Host: slow.URL.Host, Opaque: "*"}
	return Session{Longest: longest, Probe: func(ctx context.Context) Finding {
		fresh := NewTransport()
		fresh.DisableKeepAlives = true
		var connected atomic.Bool
		trace := &httptrace.ClientTrace{ConnectDone: func(_, _ string, err error) { connected.CompareAndSwap(false, err == nil) }}
		request := &http.Request{Method: http.MethodOptions, URL: &server, Header: http.Header{"User-Agent": {"weir"}}}
		// Hanging up, or showing a certificate that is not trusted, is an answer too.
		if response, err := fresh.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace))); err == nil {
			response.Body.Close()
		}
		if !connected.Load() {
			return Finding{Unreachable, "it takes no new connection"}
		}
		return Finding{Unknown, "it is up, and has yet to answer"}
	}}
}

// Endless is the session for a request whose wait is reported, but which is never cancelled.
func Endless(*http.Request) Session {
	return Session{Probe: func(context.Context) Finding { return Finding{State: Unknown} }}
}

// upload is a request's body. While weir produces that, the server is the one that waits.
type upload struct {
	io.ReadCloser
	watchdog *Watchdog
}

func (u upload) Read(p []byte) (int, error) {
	u.watchdog.Sending(true)
	defer u.watchdog.Sending(false)
	u.watchdog.progress.Add(1)
	return u.ReadCloser.Read(p)
}

type download struct {
	body     io.ReadCloser
	watchdog *Watchdog
	done     func()
}

func (d download) Read(p []byte) (n int, err error) {
	d.watchdog.read(func() { n, err = d.body.Read(p) })
	return n, d.watchdog.explain(err)
}

func (d download) Close() error {
	defer d.done()
	return d.body.Close()
}
