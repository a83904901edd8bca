package odata

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/stall"
)

const (
	maxRedirects = 5
	// longestSilence is generous because ODP extracts all rows before it sends the first.
	longestSilence = time.Hour
	// weir obeys a service's request to retry later up to mostWaits times, and waits at most longestWait each time.
	mostWaits   = 10
	longestWait = 15 * time.Minute
)

// client makes requests to one server.
type client struct {
	http *http.Client
	// base ends in a slash, and has neither credentials nor options.
	base *url.URL
	// options go with every request that lacks them.
	options url.Values
	header  http.Header
	signIn  *signIn
}

func newClient(config Config) (*client, error) {
	address, err := url.Parse(config.URL)
	if err != nil {
		return nil, fault.Invalidf("the url can't be read").Fix("write it like https://host/path/to/service")
	}
	c := &client{
		base:    withPath(address, strings.TrimSuffix(strings.TrimSuffix(address.EscapedPath(), "$metadata"), "/")+"/"),
		options: address.Query(), header: http.Header{"User-Agent": {"weir"}},
	}
	maps.DeleteFunc(c.options, func(name string, _ []string) bool { return strings.HasPrefix(name, "$") })
	if config.Client != "" {
		c.options.Set("sap-client", config.Client)
	}
	for name, value := range config.Headers {
		c.header.Set(name, value)
	}
	base := stall.NewTransport()
	base.MaxConnsPerHost = config.MaxConnections
	transport := stall.Requests{Base: base, Session: func(r *http.Request) stall.Session { return stall.WhileUp(r, longestSilence) }}
	// SAP's session cookie saves it a sign-in for each page.
	jar, err := cookiejar.New(nil)
	c.http, c.signIn = &http.Client{Transport: transport, Jar: jar, CheckRedirect: c.follow}, newSignIn(config, address.User, transport)
	return c, err
}

func (c *client) close() { c.http.CloseIdleConnections() }

// follow refuses a redirect to another server, which would get the headers.
func (c *client) follow(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || origin(next.URL) != origin(c.base) {
		return http.ErrUseLastResponse
	}
	next.URL = c.completed(next.URL)
	return nil
}

func (c *client) completed(address *url.URL) *url.URL {
	for _, name := range slices.Sorted(maps.Keys(c.options)) {
		if _, _, found := optionOf(address.RawQuery, name); !found {
			address = withOption(address, url.QueryEscape(name), c.options.Get(name))
		}
	}
	return address
}

// get returns a response of status 200, whose body the caller closes. It waits
// where the service asks for that, since giving up would start a long read anew.
func (c *client) get(ctx context.Context, address *url.URL, header http.Header) (*http.Response, error) {
	for waits, renewed := 0, false; ; waits++ {
		response, err := c.send(ctx, address, header)
		if err != nil || response.StatusCode == http.StatusOK {
			return response, err
		}
		err = c.refusal(address, response)
		response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized && !renewed && c.signIn.expire() {
			renewed = true
			continue
		}
		wait, asked := retryAfter(response)
		if !asked || waits >= mostWaits {
			return nil, err
		}
		if wait > longestWait {
			return nil, fault.New("%w, and asks for a pause of %s, where weir waits at most %s", err, wait, longestWait).Fix("run again later")
		}
		waited := stall.Announce(ctx, c.base.Host+", which has asked for a pause")
		err = connector.Sleep(ctx, wait)
		waited()
		if err != nil {
			return nil, err
		}
	}
}

func retryAfter(response *http.Response) (wait time.Duration, asked bool) {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return 0, false
	}
	text := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return time.Second, response.StatusCode == http.StatusTooManyRequests
	}
	if now, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return until.Sub(now), true
	}
	return time.Until(until), true
}

func (c *client) send(ctx context.Context, address *url.URL, header http.Header) (*http.Response, error) {
	authorization, err := c.signIn.header(ctx)
	if err != nil {
		return nil, err
	}
	request := (&http.Request{Method: http.MethodGet, URL: c.completed(address), Header: header.Clone()}).WithContext(ctx)
	maps.Copy(request.Header, c.header)
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	b := &body{client: c, ctx: ctx}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, b.outage(err)
	}
	b.ReadCloser, response.Body = response.Body, b
	return response, nil
}

// body is a response's body, whose read errors are explained.
type body struct {
	io.ReadCloser
	client *client
	ctx    context.Context
}

func (b *body) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.outage(err)
	}
	return n, err
}

func (b *body) outage(err error) error {
	return cmp.Or(b.ctx.Err(), unreachable(b.client.base.Host, err))
}
