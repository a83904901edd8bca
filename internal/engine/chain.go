package engine

import (
	"context"

	"weir/internal/api"
	"weir/internal/fault"
)

// chainKind serves chains, and the selections that are made into chains.
func (e *Engine) chainKind() kind { return kind{} }

// Retry implements api.Chains.
func (e *Engine) Retry(context.Context, api.RetryRequest, api.Watch) (api.Run, error) {
	return api.Run{}, fault.New("retry is not built yet")
}

// attempt does a run's work under the object's retry and timeout.
func (e *Engine) attempt(ctx context.Context, j *job, work func(context.Context, *job) error) error {
	if work == nil {
		return fault.New("a %s can't run yet", j.object.Kind())
	}
	return work(ctx, j)
}
