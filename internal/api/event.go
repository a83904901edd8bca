package api

import "context"

// Event is one update from the server. One field is set.
type Event struct {
	// Refresh comes first, and after each deploy: whatever was read before it may be out of date.
	Refresh bool `json:"refresh,omitempty"`
	// Run is a run that has begun, come further or ended.
	Run *Run `json:"run,omitempty"`
	// Line was added to a run's log.
	Line *LogLine `json:"line,omitempty"`
	// Status is the new state of an object, less what only its source knows.
	Status *ObjectStatus `json:"status,omitempty"`
}

type briefKey struct{}

// WithBrief has a status leave out what would need a request to a source.
func WithBrief(ctx context.Context) context.Context { return context.WithValue(ctx, briefKey{}, true) }

// Brief reports whether ctx came from WithBrief.
func Brief(ctx context.Context) bool { return ctx.Value(briefKey{}) != nil }
