package api

import (
	"encoding/json"
	"errors"

	"weir/internal/fault"
)

// A call over HTTP posts its request to CallPath and the method's name, with a
// random CallHeader. Status 200 means that the call has begun; its body is one
// Frame a line. Status 409 means that the holder leaves the request to someone
// else; its body is a Holder. A post to DrainPath and the header's value is the
// first stage of stopping, and hanging up is the second.
const (
	CallPath   = "/call/"
	DrainPath  = "/drain/"
	CallHeader = "Weir-Call"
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

// Faults is an error as it crosses the wire.
type Faults []Fault

// Fault is one of the errors that an error joins.
type Fault struct {
	Kind    fault.Kind `json:"kind"`
	Message string     `json:"message"`
}

// FaultsOf takes an error apart.
func FaultsOf(err error) Faults {
	var faults Faults
	for _, one := range fault.List(err) {
		faults = append(faults, Fault{fault.KindOf(one), one.Error()})
	}
	return faults
}

// Err puts the error together again.
func (faults Faults) Err() error {
	errs := make([]error, len(faults))
	for i, f := range faults {
		errs[i] = &fault.Error{Kind: f.Kind, Cause: errors.New(f.Message)}
	}
	return errors.Join(errs...)
}
