package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"

	"weir/internal/api"
)

// maxRequestBytes bounds a request, of which the largest is a script of SQL.
const maxRequestBytes = 64 << 20

// call is one call of one method.
type call struct {
	w      http.ResponseWriter
	method reflect.Value
	args   []reflect.Value
	access api.Access

	drain  func()
	cancel context.CancelFunc
	state  atomic.Int32
	ended  chan struct{}
}

// A call that is still silent may be dismissed.
const (
	silent int32 = iota
	speaking
	dismissed
)

func newCall(w http.ResponseWriter, r *http.Request, method reflect.Value) (*call, error) {
	request := reflect.New(method.Type().In(1))
	body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	body.DisallowUnknownFields()
	if err := body.Decode(request.Interface()); err != nil {
		return nil, err
	}
	// net/http notices a caller who hangs up only once the body is read to its end.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return nil, err
	}
	drain := make(chan struct{})
	ctx, cancel := context.WithCancel(api.WithDrain(r.Context(), drain))
	c := &call{
		w: w, method: method, args: []reflect.Value{reflect.ValueOf(ctx), request.Elem()},
		access: api.AccessOf(request.Elem().Interface()),
		drain:  sync.OnceFunc(func() { close(drain) }), cancel: cancel, ended: make(chan struct{}),
	}
	if method.Type().NumIn() == 3 {
		c.args = append(c.args, reflect.MakeFunc(method.Type().In(2), func(item []reflect.Value) []reflect.Value {
			err := c.sendItem(item[0].Interface())
			return []reflect.Value{reflect.ValueOf(&err).Elem()}
		}))
	}
	return c, nil
}

func (c *call) refuse(holder api.Holder) {
	c.w.WriteHeader(http.StatusConflict)
	_ = json.NewEncoder(c.w).Encode(holder) // a caller who left needs no answer
}

func (c *call) answer() {
	// The status goes out first, so a caller who got none knows that nothing was done.
	if http.NewResponseController(c.w).Flush() != nil {
		return
	}
	results := c.method.Call(c.args)
	var frame api.Frame
	err, _ := results[1].Interface().(error)
	if err == nil {
		frame.Result, err = json.Marshal(results[0].Interface())
	}
	frame.Faults, frame.Closing = api.FaultsOf(err), errors.Is(err, api.ErrClosing)
	_ = c.send(frame) // a caller who left needs no answer
}

func (c *call) sendItem(item any) error {
	text, err := json.Marshal(item)
	if err != nil {
		return err
	}
	return c.send(api.Frame{Item: text})
}

func (c *call) send(frame api.Frame) error {
	if c.state.CompareAndSwap(silent, speaking); c.state.Load() == dismissed {
		return context.Canceled
	}
	if err := json.NewEncoder(c.w).Encode(frame); err != nil {
		return err
	}
	return http.NewResponseController(c.w).Flush()
}

// dismiss ends the call without an answer if its caller can repeat it unnoticed.
func (c *call) dismiss() bool {
	if c.access.Reads && c.state.CompareAndSwap(silent, dismissed) {
		c.cancel()
	}
	return c.state.Load() == dismissed
}
