package api

import "time"

// Freshness says how far a table, or all that an object writes, is behind the source systems.
type Freshness struct {
	// FreshAsOf is the latest moment up to which every source system's changes are known to be in it, and
	// LagMS its age. Both are nil until it and all that it is made from have been loaded.
	FreshAsOf *time.Time `json:"fresh_as_of"`
	LagMS     *int64     `json:"lag_ms"`
	// Promised is the freshness that the files ask for, such as 5s, and Late is set while the lag is more.
	Promised string `json:"freshness,omitempty"`
	Late     bool   `json:"late,omitempty"`
	// HeldUpBy is the object that it waits for: one upstream that has failed or is halted, or the one that makes it late.
	// It is empty if that lies in a space in which the caller has no role.
	HeldUpBy string `json:"held_up_by,omitempty"`
	// HeldUp says so in words, as in "main.RF_SALES is paused".
	HeldUp string `json:"held_up,omitempty"`
}

// Lag returns a moment and its age as a status has them. Both are nil for the zero time.
func Lag(asOf, now time.Time) (freshAsOf *time.Time, ms *int64) {
	if asOf.IsZero() {
		return nil, nil
	}
	return new(asOf.UTC().Truncate(time.Millisecond)), new(max(0, now.Sub(asOf).Milliseconds()))
}
