package transform

import (
	"math"
	"time"

	"weir/internal/api"
)

// retryAfter is how many runs go by a slow incremental run before one tries again.
const retryAfter = 20

// clearlySlowMS is by how much longer than a full run one incremental run has to take, to be heeded without a second.
const clearlySlowMS = 500

// leastPatience allows for a cold cache or a busy machine.
const leastPatience = 5 * time.Second

// costHistory is what earlier runs have shown of the cost of each strategy.
type costHistory struct {
	// FullMS is how long the last full run took.
	FullMS int64 `json:"full_ms,omitempty"`
	// Costly is a change, as rows by source, that was no cheaper to follow than a full run.
	Costly map[string]int64 `json:"costly,omitempty"`
	// Slow is set if the last run was incremental, and took longer than FullMS.
	Slow bool `json:"slow,omitempty"`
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

// patience returns how long a run may try to follow a change.
func (w *boundFlow) patience(way fallback) time.Duration {
	if w.next.History.FullMS == 0 || way.reason != "" {
		return math.MaxInt64
	}
	return w.runner.leastPatience + 3*time.Duration(w.next.History.FullMS)*time.Millisecond
}

// learn takes note of a run.
func (h *costHistory) learn(d decision, took time.Duration) {
	// One run that is a little slow may have met a cold cache or a busy machine.
	slow := d.strategy == api.Incremental && h.FullMS > 0 && took.Milliseconds() > h.FullMS
	if d.strategy == api.Full && d.changed != nil || slow && (h.Slow || took.Milliseconds() > clearlySlowMS+h.FullMS) {
		h.Costly, h.Skipped = d.changed, 0
	}
	h.Slow = slow
	if d.strategy == api.Full {
		h.FullMS = took.Milliseconds()
	}
}
