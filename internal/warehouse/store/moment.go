package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"weir/internal/data/ident"
)

// ErrMomentPassed says that a table can no longer be read, or followed, as it was at a Moment.
var ErrMomentPassed = errors.New("a table has moved past the moment at which it was to be read")

// Moment lets transactions that begin at different times read the same versions of some tables, whatever others write meanwhile.
// What its own transactions commit becomes part of it. The tables keep their old rows for it until it is closed. It is safe for concurrent use.
type Moment struct {
	store *Store
	// fixing is held while versions are provisional.
	fixing sync.Mutex

	mu sync.Mutex
	// fixed has nil for a table that was asked for, and was not there.
	fixed map[ident.Name]*Record
}

// moments are those that are open.
type moments struct{ open sync.Map }

// NewMoment returns one that fixes no table yet.
func (s *Store) NewMoment() *Moment {
	m := &Moment{store: s, fixed: map[ident.Name]*Record{}}
	s.moments.open.Store(m, nil)
	return m
}

// Close lets the tables forget their old rows.
func (m *Moment) Close() { m.store.moments.open.Delete(m) }

type momentKey struct{}

// WithMoment has the transactions that begin under a context read at a moment. With nil, they read the present.
func WithMoment(ctx context.Context, m *Moment) context.Context {
	return context.WithValue(ctx, momentKey{}, m)
}

func momentOf(ctx context.Context) *Moment {
	m, _ := ctx.Value(momentKey{}).(*Moment)
	return m
}

// Fix adds tables as they are now, all at one commit. Those that it has already stay as they were.
// A table of a file space is fixed when it is first read, since only its files know its version.
func (m *Moment) Fix(ctx context.Context, names []ident.Name) error {
	m.fixing.Lock()
	defer m.fixing.Unlock()
	names = slices.DeleteFunc(slices.Clone(names), func(name ident.Name) bool { return m.record(name) != nil })
	now := m.store.Peek()
	m.fixAs(now, names)
	// A write that is under way may have found that nobody wants the old rows. Any later one knows of the moment.
	for _, name := range names {
		if written, r := m.store.writers.pending(name), m.record(name); written != nil && r != nil && !(duckStorage{now}).hasWatermarks(r) {
			select {
			case <-written:
			case <-ctx.Done():
				m.Forget(names...)
				return context.Cause(ctx)
			}
		}
	}
	m.fixAs(m.store.Peek(), names)
	return nil
}

func (m *Moment) fixAs(tx *Tx, names []ident.Name) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		if r := tx.Records.Get(name); r == nil || !r.MayBeStale() {
			m.fixed[name.Key()] = r
		} else {
			delete(m.fixed, name.Key())
		}
	}
}

// Forget lets the next Fix take some tables anew.
func (m *Moment) Forget(names ...ident.Name) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		delete(m.fixed, name.Key())
	}
}

// Adopt takes over the versions of another moment that is still open.
func (m *Moment) Adopt(other *Moment) {
	other.mu.Lock()
	fixed := maps.Clone(other.fixed)
	other.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.Copy(m.fixed, fixed)
}

// Version returns that of a table, if it is fixed.
func (m *Moment) Version(name ident.Name) (version int64, fixed bool) {
	if r := m.record(name); r != nil {
		return r.Version, true
	}
	return 0, false
}

func (m *Moment) record(name ident.Name) *Record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fixed[name.Key()]
}

// recordOrFix returns a table's entry in fixed, and whether it has one. A table of a file space that has none, it fixes as given.
func (m *Moment) recordOrFix(now *Record) (then *Record, asked bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	then, asked = m.fixed[now.Name.Key()]
	if !asked && now.MayBeStale() {
		m.fixed[now.Name.Key()] = now
	}
	return then, asked
}

// oldestFixed returns the oldest version at which a moment other than the writer's own has a table, and whether any has.
func (ms *moments) oldestFixed(t *Record, own *Moment) (version int64, fixed bool) {
	version = t.Version
	for key := range ms.open.Range {
		m := key.(*Moment)
		if r := m.record(t.Name); r != nil && m != own && r.Epoch == t.Epoch {
			version, fixed = min(version, r.Version), true
		}
	}
	return version, fixed
}

// atMoment returns a table as the transaction's moment has it.
func (tx *Tx) atMoment(t *Table) (*Table, error) {
	if tx.moment == nil || slices.ContainsFunc(tx.writes, t.Name.Is) {
		return t, nil
	}
	then, asked := tx.moment.recordOrFix(t.Record)
	switch {
	case !asked || then != nil && then.Watermark() == t.Watermark():
		return t, nil
	case then == nil || !t.Knows(then.Watermark()):
		return nil, ErrMomentPassed
	}
	if tx.past[t] == nil {
		r := *t.Record
		r.Version, r.Rows, r.Changed, r.present = then.Version, then.Rows, then.Changed, t
		tx.past[t] = &Table{&r, t.storage}
	}
	return tx.past[t], nil
}
