// Package freshness knows up to when, by weir's clock, each of a flow's tables is complete. Lag is the time since then.
//
// A time is noted only after the commit that makes it true, and saved later still. So a crash can only overstate the lag.
package freshness

import (
	"context"
	"maps"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/store"
)

// How far the saved freshness may be behind the known one while a flow runs, and so by how
// much a crash may overstate its lag. An idle flow would otherwise write all the time.
const (
	BusySlack = 5 * time.Second
	IdleSlack = time.Minute
)

// Table says up to when, by weir's clock, a table is known to be complete.
type Table struct {
	// AsOf is zero if nothing is known.
	AsOf time.Time `json:"as_of,omitzero"`
	// A table of a file space becomes complete as of Buffered once a merge has taken the
	// write with the number Written. Merged is the last write that one has taken.
	Buffered time.Time `json:"buffered,omitzero"`
	Written  int64     `json:"written,omitempty"`
	Merged   int64     `json:"merged,omitempty"`
}

// complete returns the freshness of a table that has all changes from before asOf. Written is the last write to its buffer, or 0.
func (t Table) complete(asOf time.Time, written int64) Table {
	if written <= t.Merged {
		return Table{AsOf: asOf, Merged: t.Merged}
	}
	t.Buffered, t.Written = asOf, written
	return t
}

// merged returns the freshness after a merge that took all writes up to last. Before is the one from when
// it began, which is all that a busy table has to go by, since its buffer is never empty.
func (t Table) merged(before Table, last int64) Table {
	t.Merged = max(t.Merged, last)
	if before.Written <= last && before.Buffered.After(t.AsOf) {
		t.AsOf = before.Buffered
	}
	if t.Written == 0 {
		return t
	}
	return t.complete(t.Buffered, t.Written)
}

// near reports whether two differ by no more than slack.
func (t Table) near(other Table, slack time.Duration) bool {
	return t.AsOf.Sub(other.AsOf).Abs() <= slack && t.Buffered.Sub(other.Buffered).Abs() <= slack
}

// Flow has the freshness of one flow's tables. It is safe for concurrent use.
type Flow struct {
	key   string
	mu    sync.Mutex
	known map[string]Table
	// saving guards saved, and keeps two transactions from writing the document.
	saving sync.Mutex
	saved  map[string]Table
}

// Flows has a Flow for each that has been asked for. The zero value is ready for use.
type Flows struct{ byID sync.Map }

// Of reads a flow's freshness from the store the first time, and then has it in memory.
func (fs *Flows) Of(tx *store.Tx, flowID string) (*Flow, error) {
	if found, ok := fs.byID.Load(flowID); ok {
		return found.(*Flow), nil
	}
	key, saved := "replicate/moments/"+flowID, map[string]Table{}
	if _, err := tx.Documents.Get(key, &saved); err != nil {
		return nil, err
	}
	found, _ := fs.byID.LoadOrStore(flowID, &Flow{key: key, known: maps.Clone(saved), saved: saved})
	return found.(*Flow), nil
}

// tableKey is the same for a table of a file space and its buffer.
func tableKey(target ident.Name) string { return state.ObjectKey(target.Table()) }

// Table returns what is known of one target.
func (f *Flow) Table(target ident.Name) Table {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.known[tableKey(target)]
}

// Complete notes that a target has all changes from before asOf. Written is the number of the last write to its buffer, or 0.
func (f *Flow) Complete(target ident.Name, asOf time.Time, written int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known[tableKey(target)] = f.known[tableKey(target)].complete(asOf, written)
}

// Merged notes that a merge has taken all of a target's buffered writes up to last. Before is from when it began.
func (f *Flow) Merged(target ident.Name, before Table, last int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known[tableKey(target)] = f.known[tableKey(target)].merged(before, last)
}

// Save writes the flow's freshness if that of a table has moved by more than slack since the last time.
func (f *Flow) Save(ctx context.Context, s *store.Store, slack time.Duration) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	f.mu.Lock()
	known := maps.Clone(f.known)
	f.mu.Unlock()
	if maps.EqualFunc(known, f.saved, func(a, b Table) bool { return a.near(b, slack) }) {
		return nil
	}
	if err := s.Update(ctx, nil, func(tx *store.Tx) error { return tx.Documents.Put(f.key, known) }); err != nil {
		return err
	}
	f.saved = known
	return nil
}
