// Package client is the api.Service of another process, reached over the socket
// in the data folder that it holds.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/socket"
)

// Client calls whoever holds a data folder at the time of each call.
type Client struct {
	http http.Client
}

var _ api.Service = (*Client)(nil)

// New returns a client for the data folder dir. It connects only when called.
func New(dir string) *Client {
	return &Client{http: http.Client{Transport: &http.Transport{
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, dir) },
		DisableKeepAlives:  true,
		DisableCompression: true,
	}}}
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
			return response, lost(ctx, err, repeatable)
		}
		switch {
		case frame.Closing:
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

func lost(ctx context.Context, cause error, repeatable bool) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case repeatable:
		return &Unanswered{Cause: cause}
	}
	return fault.New("the weir that held the data folder ended before it had answered").
		Fix("see `weir runs` for how far it came, and try again")
}

func (c *Client) begin(ctx context.Context, id, method string, request any) (io.ReadCloser, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := c.post(ctx, api.CallPath+method, id, text)
	if err != nil {
		return nil, lost(ctx, err, true)
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	if text, err = io.ReadAll(reply.Body); err != nil {
		return nil, lost(ctx, err, true)
	}
	var holder api.Holder
	if reply.StatusCode == http.StatusConflict && json.Unmarshal(text, &holder) == nil {
		return nil, &Unanswered{Holder: &holder}
	}
	return nil, fault.New("the weir that holds the data folder does not understand this command: %s", bytes.TrimSpace(text)).
		Fix("if it is another version, restart it with this one")
}

func (c *Client) post(ctx context.Context, path, id string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://weir"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(api.CallHeader, id)
	return c.http.Do(request)
}

// passDrain tells the holder when the first stage of stopping begins, until stop is called.
func (c *Client) passDrain(ctx context.Context, id string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		select {
		case <-api.Drain(ctx):
			// A holder that no longer listens is ending its runs anyway.
			if reply, err := c.post(ctx, api.DrainPath+id, id, nil); err == nil {
				reply.Body.Close()
			}
		case <-ctx.Done():
		}
	}()
	return stop
}
