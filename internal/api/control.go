package api

import "context"

// Control starts, pauses and ends runs. A Name is NAME or SPACE.NAME.
type Control interface {
	// Run runs an object or a selection to its end. A continuous flow under a
	// server is left running there, and is returned once it has caught up.
	Run(context.Context, RunRequest, Watch) (Run, error)
	// Cancel ends an object's run cleanly, and returns it.
	Cancel(context.Context, CancelRequest) (Run, error)
	Pause(context.Context, FlowRequest) (Outcome, error)
	Resume(context.Context, FlowRequest) (Outcome, error)
	// Stop removes a flow's capture from its source.
	Stop(context.Context, StopRequest) (Outcome, error)
	// Reload makes a flow load in full again.
	Reload(context.Context, ReloadRequest, Watch) (Outcome, error)
	// Set changes a flow's run settings without a deploy.
	Set(context.Context, SetRequest) (Outcome, error)
	// Verify compares a flow's targets with their sources or query.
	Verify(context.Context, VerifyRequest) (Verification, error)
}

// RunRequest asks for a run.
type RunRequest struct {
	// Name may be a selection: +NAME, NAME+, or a pattern with *.
	Name       string            `json:"name"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Simulate reports what the run would do, and writes nothing.
	Simulate bool `json:"simulate,omitempty"`
	// AllowDataLoss applies to the deploy that comes before the run.
	AllowDataLoss bool `json:"allow_data_loss,omitempty"`
	// Detach leaves the run to the server, and returns it as soon as it has begun.
	Detach bool `json:"detach,omitempty"`
}

// CancelRequest names the run that is to end, by its id or its object.
type CancelRequest struct {
	Name string `json:"run"`
}

// Access lets any holder answer: one that isn't running the object knows that nobody is.
func (CancelRequest) Access() Access { return Access{Anyone: true} }

// FlowRequest names a flow, or one object of it.
type FlowRequest struct {
	Name   string `json:"name"`
	Object string `json:"object,omitempty"`
}

// Access lets the command that is running the flow answer.
func (r FlowRequest) Access() Access { return Access{Flow: r.Name} }

// StopRequest names the flow to stop.
type StopRequest struct {
	Name string `json:"name"`
}

// Access lets the command that is running the flow answer.
func (r StopRequest) Access() Access { return Access{Flow: r.Name} }

// ReloadRequest names what to load again.
type ReloadRequest struct {
	FlowRequest
	// NextRun leaves the load to the flow's next run.
	NextRun bool `json:"next_run,omitempty"`
	// AllowDataLoss lets go of values that the source no longer has.
	AllowDataLoss bool `json:"allow_data_loss,omitempty"`
	// Detach is as in a RunRequest.
	Detach bool `json:"detach,omitempty"`
}

// SetRequest holds new run settings, by keys such as "threads.source".
type SetRequest struct {
	Name   string            `json:"name"`
	Values map[string]string `json:"values"`
}

// Access lets the command that is running the flow answer.
func (r SetRequest) Access() Access { return Access{Flow: r.Name} }

// VerifyRequest names the flow to verify.
type VerifyRequest struct {
	Name   string `json:"name"`
	Repair bool   `json:"repair,omitempty"`
}

// Access lets the command that is running the flow answer.
func (r VerifyRequest) Access() Access { return Access{Reads: !r.Repair, Flow: r.Name} }

// Outcome says what a request did to a flow.
type Outcome struct {
	Space   string `json:"space"`
	Name    string `json:"name"`
	Message string `json:"message"`
	// Run is the run that the request made, if any.
	Run *Run `json:"run,omitempty"`
}
