package runs

import (
	"context"
	"errors"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/warehouse/store"
)

// Verify implements api.Control.
func (ctl *Control) Verify(ctx context.Context, r api.VerifyRequest) (api.Verification, error) {
	s, k, err := ctl.findCapable(r.Name, "verified", func(k kinds.Kind) bool { return k.Verify != nil })
	if err != nil {
		return api.Verification{}, err
	}
	if ctl.workspace.Plan().Flow(s.Name()) == nil {
		return k.Verify(ctx, s, r.Repair)
	}
	result, err := ctl.verifyLive(ctx, s, k)
	for try := 1; errors.Is(err, store.ErrMomentPassed) && try < maxMoments; try++ {
		result, err = ctl.verifyLive(ctx, s, k)
	}
	if err != nil || result.Equal || !r.Repair {
		return result, err
	}
	return k.Verify(ctx, s, true)
}

// verifyLive refreshes a flow, and compares its target with the sources as that refresh has read them.
func (ctl *Control) verifyLive(ctx context.Context, s workspace.Subject, k kinds.Kind) (api.Verification, error) {
	m, err := ctl.runner.newMoment(ctx, s.Project)
	if err != nil {
		return api.Verification{}, err
	}
	defer m.Close()
	if ctl.runner.refresher.Refresh(ctx, []ident.Name{s.Name()}, m) != nil {
		return k.Verify(ctx, s, false) // It shows how far the target is behind.
	}
	return k.Verify(m.In(ctx), s, false)
}
