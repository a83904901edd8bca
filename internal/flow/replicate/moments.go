package replicate

import (
	"context"
	"maps"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// How far the saved moments may be behind the known ones while a flow runs, and so by how
// much a crash may overstate its lag. An idle flow would otherwise write all the time.
const (
	busySlack = 5 * time.Second
	idleSlack = time.Minute
)

// moment says up to when, by weir's clock, a table is known to be complete.
type moment struct {
	// AsOf is zero if nothing is known.
	AsOf time.Time `json:"as_of,omitzero"`
	// A table of a file space becomes complete as of Buffered once a merge has taken the
	// write with the number Written. Merged is the last write that one has taken.
	Buffered time.Time `json:"buffered,omitzero"`
	Written  int64     `json:"written,omitempty"`
	Merged   int64     `json:"merged,omitempty"`
}

// complete returns the moment of a table that has all changes from before asOf. Written is the last write to its buffer, or 0.
func (m moment) complete(asOf time.Time, written int64) moment {
	if written <= m.Merged {
		return moment{AsOf: asOf, Merged: m.Merged}
	}
	m.Buffered, m.Written = asOf, written
	return m
}

// merged returns the moment after a merge that took all writes up to last. Before is the one from when
// it began, which is all that a busy table has to go by, since its buffer is never empty.
func (m moment) merged(before moment, last int64) moment {
	m.Merged = max(m.Merged, last)
	if before.Written <= last && before.Buffered.After(m.AsOf) {
		m.AsOf = before.Buffered
	}
	if m.Written == 0 {
		return m
	}
	return m.complete(m.Buffered, m.Written)
}

// near reports whether two moments differ by no more than slack.
func (m moment) near(other moment, slack time.Duration) bool {
	return m.AsOf.Sub(other.AsOf).Abs() <= slack && m.Buffered.Sub(other.Buffered).Abs() <= slack
}

// moments has those of one flow's tables. A moment is noted only after the commit that
// makes it true, and saved later still, so that no crash leaves one that claims too much.
type moments struct {
	key string

	mu    sync.Mutex
	known map[string]moment

	// saving guards saved, and keeps two transactions from writing the document.
	saving sync.Mutex
	saved  map[string]moment
}

// momentKey is the same for a table of a file space and its buffer.
func momentKey(target ident.Name) string { return objectKey(target.Table()) }

// momentsOf reads a flow's moments from the store the first time, and then has them in memory.
func (r *Runner) momentsOf(tx *store.Tx, c controls) (*moments, error) {
	key := "replicate/moments/" + c.ID
	if found, ok := r.moments.Load(key); ok {
		return found.(*moments), nil
	}
	saved := map[string]moment{}
	if _, err := tx.Documents.Get(key, &saved); err != nil {
		return nil, err
	}
	found, _ := r.moments.LoadOrStore(key, &moments{key: key, known: maps.Clone(saved), saved: saved})
	return found.(*moments), nil
}

func (ms *moments) of(target ident.Name) moment {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.known[momentKey(target)]
}

func (ms *moments) update(target ident.Name, next func(moment) moment) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	key := momentKey(target)
	ms.known[key] = next(ms.known[key])
}

// save writes the moments if one has moved by more than slack since the last time.
func (ms *moments) save(ctx context.Context, s *store.Store, slack time.Duration) error {
	ms.saving.Lock()
	defer ms.saving.Unlock()
	ms.mu.Lock()
	known := maps.Clone(ms.known)
	ms.mu.Unlock()
	if maps.EqualFunc(known, ms.saved, func(a, b moment) bool { return a.near(b, slack) }) {
		return nil
	}
	if err := s.Update(ctx, nil, func(tx *store.Tx) error { return tx.Documents.Put(ms.key, known) }); err != nil {
		return err
	}
	ms.saved = known
	return nil
}
