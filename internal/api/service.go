package api

import "context"

// Service is everything that weir does. The engine implements it in process,
// and the client over HTTP. Each method has a line in Routes.
//
// Every method has one of two shapes, which is all that the server knows of them:
//
//	Method(context.Context, Request) (Response, error)
//	Method(context.Context, Request, func(Item) error) (Response, error)
//
// The second sends items while it works, one at a time. Work that ran and went
// wrong is a Response that says so; an error means that there is no result.
type Service interface {
	Definitions
	Control
	Monitor
	Transformations
	Queries
	Loads
	Chains
	Schedules
	Accounts
	Tasks
	Editing
	Overview
	Transport
}

// Access says what a request needs from the holder of the data folder. A
// request has an Access method unless it needs the zero value: a holder that
// is the server, or the caller itself.
type Access struct {
	// Reads marks a request that changes nothing. Any holder answers it, and
	// it may be repeated.
	Reads bool
	// Anyone marks a request that any holder answers although it does not only read.
	Anyone bool
	// Flow names the flow that the request controls. A holder that is running it answers.
	Flow string
}

// AccessOf returns what a request needs.
func AccessOf(request any) Access {
	if r, ok := request.(interface{ Access() Access }); ok {
		return r.Access()
	}
	return Access{}
}

// Reading is embedded in requests that change nothing.
type Reading struct{}

// Access implements the method that AccessOf looks for.
func (Reading) Access() Access { return Access{Reads: true} }

// Holder is the process that holds a data folder.
type Holder struct {
	// Command is its command without arguments, as in "weir run".
	Command string `json:"command"`
	PID     int    `json:"pid"`
	// Serving is set if it answers every request.
	Serving bool `json:"serving"`
}

// Progress is one update from work under way. One field is set.
type Progress struct {
	// Run is the present state of the run that was asked for, or of one below it.
	Run *Run `json:"run,omitempty"`
	// Line was added to the log of such a run.
	Line *LogLine `json:"line,omitempty"`
	// Notice belongs to no run: a wait, or a deploy on the way.
	Notice string `json:"notice,omitempty"`
}

// Watch receives Progress.
type Watch = func(Progress) error

type drainKey struct{}

// WithDrain gives a call the first stage of stopping. Once drain is closed, the
// call finishes the batch in hand, starts nothing new and returns its result.
// Cancelling the context is the second stage.
func WithDrain(ctx context.Context, drain <-chan struct{}) context.Context {
	return context.WithValue(ctx, drainKey{}, drain)
}

// Drain returns the channel given to WithDrain, or one that never closes.
func Drain(ctx context.Context) <-chan struct{} {
	drain, _ := ctx.Value(drainKey{}).(<-chan struct{})
	return drain
}

// UntilDrain returns a context that the first stage of stopping ends, for work
// that has no batch to finish.
func UntilDrain(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-Drain(ctx):
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
