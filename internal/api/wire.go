package api

import (
	"encoding/json"
	"errors"
	"net/http"

	"weir/internal/fault"
)

// A caller that accepts FrameType gets status 200 once the call is admitted and
// before it begins, and then one Frame a line. If it sent a random CallHeader, a
// post to DrainPath and the header's value is the first stage of stopping, and
// hanging up is the second.
const (
	FrameType  = "application/x-ndjson"
	CallHeader = "Weir-Call"
	DrainPath  = Prefix + "/drain/"
)

// Frame is one line of a reply: any number of items, and then one of the others.
type Frame struct {
	Item   json.RawMessage `json:"item,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Faults Faults          `json:"faults,omitempty"`
	// Closing stands for ErrClosing.
	Closing bool `json:"closing,omitempty"`
}

// ErrClosing is the error of a call whose holder began to stop before it came
// to the work. The call can be made again, to the folder's next holder.
var ErrClosing = errors.New("the server is stopping")

// Trouble is the body of every reply that is an error, as RFC 9457 has it.
type Trouble struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	Faults Faults `json:"faults"`
	// Holder is set if that process leaves the request to the data folder's next holder.
	Holder *Holder `json:"holder,omitempty"`
}

// refusal is an error with the HTTP status that it deserves.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

// Refuse gives an error an HTTP status.
func Refuse(status int, err error) error { return refusal{status, err} }

// StatusOf returns the HTTP status for an error.
func StatusOf(err error) int {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status
	}
	switch kind := fault.KindOf(err); {
	case kind == fault.Transient || errors.Is(err, ErrClosing):
		return http.StatusServiceUnavailable
	case kind == fault.Invalid:
		return http.StatusBadRequest
	}
	return http.StatusUnprocessableEntity
}

// Faults is an error as it crosses the wire.
type Faults []Fault

// Fault is one of the errors that an error joins.
type Fault struct {
	Kind    string `json:"kind" enum:"failed,invalid,transient"`
	Message string `json:"message"`
}

var faultKinds = [...]string{fault.Failed: "failed", fault.Invalid: "invalid", fault.Transient: "transient"}

// FaultsOf takes an error apart.
func FaultsOf(err error) Faults {
	var faults Faults
	for _, one := range fault.List(err) {
		faults = append(faults, Fault{faultKinds[fault.KindOf(one)], one.Error()})
	}
	return faults
}

// Err puts the error together again.
func (faults Faults) Err() error {
	var errs []error
	for _, f := range faults {
		one := &fault.Error{Cause: errors.New(f.Message)}
		for kind, word := range faultKinds {
			if word == f.Kind {
				one.Kind = fault.Kind(kind)
			}
		}
		errs = append(errs, one)
	}
	return errors.Join(errs...)
}
