package transform

import (
	"time"

	"weir/internal/api"
)

// retryAfter is how many runs go by a slow incremental run before one tries again.
const retryAfter = 20

// costHistory is what earlier runs have shown of the cost of each strategy.
type costHistory struct {
	// FullMS is how long the last full run took that compared its result with the target.
	FullMS int64 `json:"full_ms,omitempty"`
	// Costly is a change, as rows by source, that was no cheaper to follow than a full run.
	Costly map[string]int64 `json:"costly,omitempty"`
	// Skipped counts the runs that were full because of it.
	Skipped int `json:"heeded,omitempty"`
}

// predictsSlower reports whether a change is at least as large, in every source, as one that proved costly.
func (h *costHistory) predictsSlower(changed map[string]int64) bool {
	for source, n := range h.Costly {
		if changed[source] < n {
			return false
		}
	}
	h.Skipped++
	if h.Costly == nil || h.Skipped > retryAfter {
		h.Costly, h.Skipped = nil, 0
	}
	return h.Costly != nil
}

// learn takes note of a run. Compared says that it had a target with rows to compare with.
func (h *costHistory) learn(d decision, took time.Duration, compared bool) {
	costly := d.strategy == api.Full && d.changed != nil || d.strategy == api.Incremental && h.FullMS > 0 && took.Milliseconds() > h.FullMS
	if costly {
		h.Costly, h.Skipped = d.changed, 0
	}
	if d.strategy == api.Full && compared {
		h.FullMS = took.Milliseconds()
	}
}
