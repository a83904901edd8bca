package transform

import (
	"time"

	"weir/internal/sql/incremental"
)

// SetSizes lets small tables have stages.
func (r *Runner) SetSizes(sizes incremental.Sizes) { r.sizes = sizes }

// SetLeastPatience lets a run give up at once, if it is negative.
func (r *Runner) SetLeastPatience(d time.Duration) { r.leastPatience = d }
