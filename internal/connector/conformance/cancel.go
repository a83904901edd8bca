package conformance

import (
	"context"
	"sync/atomic"

	"weir/internal/connector"
	"weir/internal/project"
)

// lateContext cancels itself on the nth call of Err.
type lateContext struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int64
}

func (c *lateContext) Err() error {
	if c.left.Add(-1) == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// cancelAtEachStep cancels a call at each point where it checks its context. The call must either fail or return its whole result.
func (f *fixture) cancelAtEachStep(call func(context.Context) (whole bool, err error)) {
	f.Helper()
	for step := int64(1); ; step++ {
		ctx := &lateContext{}
		ctx.Context, ctx.cancel = context.WithCancel(f.Context())
		ctx.left.Store(step)
		whole, err := call(ctx)
		ctx.cancel()
		if err == nil && !whole {
			f.Fatalf("a cancel at step %d gave neither a result nor an error", step)
		}
		if ctx.left.Load() > 0 {
			f.must(err)
			return
		}
	}
}

func checkCanBeCancelled(f *fixture) {
	tables := []connector.Table{f.items("items", 1)}
	flow := f.follow("flow", tables...)
	f.cancelAtEachStep(func(ctx context.Context) (bool, error) {
		coverage, err := flow.capture.Check(ctx, tables, flow.fingerprints)
		return len(coverage) == 1 && coverage[0].Problem == nil && coverage[0].Gap == "", err
	})
}

func inspectionCanBeCancelled(w *writer) {
	table := w.items()
	w.load(table, project.Replace, "select 1 as id, 'a' as label")
	w.cancelAtEachStep(func(ctx context.Context) (bool, error) {
		states, err := w.target.Inspect(ctx, []connector.TargetTable{*table})
		return len(states) == 1 && states[0].Problem == nil && states[0].Written == table.Written, err
	})
}
