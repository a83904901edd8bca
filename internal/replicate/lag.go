package replicate

import (
	"context"
	"time"

	"weir/internal/store"
)

// Lag is how long the changes applied last took from the source's commit to ours, and when that was.
type Lag struct {
	MS        *int64
	AppliedAt *time.Time
}

// Lag reads the store alone, so unlike Status it may be asked every second.
func (r *Runner) Lag(ctx context.Context, f Flow) (lag Lag, err error) {
	err = r.store.View(ctx, func(tx *store.Tx) error {
		c, err := readControls(tx, f.Name)
		if err != nil {
			return err
		}
		saved, err := readProgress(tx, c)
		lag = Lag{saved.LagMS, saved.AppliedAt}
		return err
	})
	return lag, err
}
