// Package client is the api.Service of another process, reached over the socket
// in the data folder that it holds, or over the network.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/serve/socket"
)

// Client calls whoever holds a data folder at the time of each call, or one server.
type Client struct {
	http http.Client
	url  string
	// token is empty on the socket.
	token string
}

var _ api.Service = (*Client)(nil)

// New returns a client for the data folder dir. It connects only when called.
func New(dir string) *Client {
	return &Client{url: "http://weir", http: http.Client{Transport: &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, dir) },
		DisableKeepAlives:  true,
		DisableCompression: true,
	}}}
}

// Remote returns a client for the server at a URL.
func Remote(address, token string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fault.Invalidf("that is not the URL of a server").Fix("write it like https://weir.example.com or http://127.0.0.1:8420")
	}
	// A sign-in link serves as it is printed.
	token = strings.TrimSpace(cmp.Or(u.Query().Get("token"), token))
	if token == "" {
		return nil, fault.Invalidf("a server needs a token").Fix("set WEIR_TOKEN to one that `weir token create USER` has made there")
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{url: u.Scheme + "://" + u.Host, token: token, http: http.Client{CheckRedirect: stay}}, nil
}

// Unanswered is the error of a call that can be made again, because it has
// neither done its work nor sent any of its result.
type Unanswered struct {
	// Holder left the request to someone else. It is nil if none was reached.
	Holder *api.Holder
	Cause  error
}

func (u *Unanswered) Error() string {
	if u.Holder != nil {
		return fmt.Sprintf("`%s` (process %d) holds the data folder", u.Holder.Command, u.Holder.PID)
	}
	return "another weir holds the data folder and does not answer: " + u.Cause.Error()
}

// call calls a method that sends no items.
func call[Response any](ctx context.Context, c *Client, method string, request any) (Response, error) {
	return stream[Response, struct{}](ctx, c, method, request, nil)
}

// stream calls a method, and passes its items to emit.
func stream[Response, Item any](ctx context.Context, c *Client, method string, request any, emit func(Item) error) (response Response, err error) {
	id := rand.Text()
	body, err := c.begin(ctx, id, method, request)
	if err != nil {
		return response, err
	}
	defer body.Close()
	defer c.passDrain(ctx, id)()

	frames := json.NewDecoder(body)
	for repeatable := api.AccessOf(request).Reads; ; repeatable = false {
		var frame api.Frame
		if err := frames.Decode(&frame); err != nil {
			return response, c.lost(ctx, err, repeatable)
		}
		switch {
		case frame.Closing && c.token == "":
			return response, &Unanswered{Cause: api.ErrClosing}
		case frame.Faults != nil:
			return response, frame.Faults.Err()
		case frame.Result != nil:
			return response, json.Unmarshal(frame.Result, &response)
		}
		var item Item
		if err := json.Unmarshal(frame.Item, &item); err != nil {
			return response, err
		}
		if err := emit(item); err != nil {
			return response, err
		}
	}
}

func (c *Client) lost(ctx context.Context, cause error, repeatable bool) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.token != "" && repeatable:
		return fault.Transientf("the server at %s does not answer: %w", c.url, cmp.Or(errors.Unwrap(cause), cause))
	case repeatable:
		return &Unanswered{Cause: cause}
	}
	return fault.New("the weir that held the data folder ended before it had answered").
		Fix("see `weir runs` for how far it got, and try again")
}

func (c *Client) begin(ctx context.Context, id, method string, request any) (io.ReadCloser, error) {
	route := api.RouteOf(method)
	target, err := route.Target(request)
	var text []byte
	if err == nil && route.HasBody() {
		text, err = json.Marshal(request)
	}
	if err != nil {
		return nil, err
	}
	verb, _ := route.Split()
	reply, err := c.send(ctx, verb, target, id, text)
	if err != nil {
		return nil, c.lost(ctx, err, true)
	}
	if reply.StatusCode == http.StatusOK && reply.Header.Get("Content-Type") == api.FrameType {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	if text, err = io.ReadAll(io.LimitReader(reply.Body, 1<<20)); err != nil {
		return nil, c.lost(ctx, err, true)
	}
	var problem api.Trouble
	_ = json.Unmarshal(text, &problem)
	switch { // what is no JSON has no faults
	case problem.Holder != nil && c.token == "":
		return nil, &Unanswered{Holder: problem.Holder}
	case problem.Faults != nil:
		return nil, problem.Faults.Err()
	case c.token != "":
		return nil, fault.New("%s answers %s, which is not an answer of weir's: %.200s", c.url, reply.Status, bytes.TrimSpace(text)).Fix("check the URL")
	}
	return nil, fault.New("the weir that holds the data folder does not understand this command: %s", bytes.TrimSpace(text)).
		Fix("if it is another version, restart it with this one")
}

func (c *Client) send(ctx context.Context, verb, target, id string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, verb, c.url+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{api.CallHeader: {id}, "Accept": {api.FrameType}, "Content-Type": {"application/json"}}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.http.Do(request)
}

// passDrain tells the holder when the first stage of stopping begins, until stop is called.
func (c *Client) passDrain(ctx context.Context, id string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		select {
		case <-api.Drain(ctx):
			// A holder that no longer listens is ending its runs anyway.
			if reply, err := c.send(ctx, http.MethodPost, api.DrainPath+id, id, nil); err == nil {
				reply.Body.Close()
			}
		case <-ctx.Done():
		}
	}()
	return stop
}
