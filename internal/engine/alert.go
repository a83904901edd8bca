package engine

import (
	"context"

	"weir/internal/api"
)

// alerting is what the engine keeps for alerts.
type alerting struct{}

func (*alerting) close() error { return nil }

// ended follows each run once it is recorded, while its object is still claimed. The job's log is still open.
func (e *Engine) ended(context.Context, *job, api.Run) {}

// watchAlerts looks for what no run's end reports, until ctx ends.
func (e *Engine) watchAlerts(context.Context) {}
