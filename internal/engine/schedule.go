package engine

import (
	"context"
	"time"
)

// scheduling is what the engine keeps for schedules.
type scheduling struct{}

// schedule starts runs as they fall due. It returns once api.Drain has closed, or ctx ended, and its runs are over.
func (e *Engine) schedule(context.Context) {}

// reschedule follows each deploy that changed something, with or without a server.
func (e *Engine) reschedule() {}

// nextRun returns when an object's schedule starts it next, or nil.
func (e *Engine) nextRun(subject) (*time.Time, error) { return nil, nil }
