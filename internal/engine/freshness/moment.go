package freshness

import (
	"context"
	"maps"
	"slices"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Moment is a store.Moment that also knows how fresh its versions are. It is safe for concurrent use.
type Moment struct {
	tracker  *Tracker
	store    *store.Store
	versions *store.Moment

	mu     sync.Mutex
	stamps map[ident.Name]stamp
}

// NewMoment returns one that fixes no table yet. Always Close it.
func (t *Tracker) NewMoment(s *store.Store) *Moment {
	return &Moment{tracker: t, store: s, versions: s.NewMoment(), stamps: map[ident.Name]stamp{}}
}

// Close lets the tables forget their old rows.
func (m *Moment) Close() { m.versions.Close() }

// In returns a context whose transactions read at the moment.
func (m *Moment) In(ctx context.Context) context.Context { return store.WithMoment(ctx, m.versions) }

// Fix adds the tables that it lacks, as they are now.
func (m *Moment) Fix(ctx context.Context, p *project.Project, tables []ident.Name) error {
	return m.fix(ctx, p, m.store.Peek(), tables)
}

// fix takes the records by which the tables were chosen.
func (m *Moment) fix(ctx context.Context, p *project.Project, tx *store.Tx, tables []ident.Name) error {
	survey, err := m.tracker.Survey(ctx, p)
	if err != nil {
		return err
	}
	m.mu.Lock()
	for _, name := range tables {
		if _, has := m.stamps[name.Key()]; !has && tx.Records.Get(name) != nil {
			m.stamps[name.Key()] = survey.stamp(name)
		}
	}
	m.mu.Unlock()
	if err := m.versions.Fix(ctx, tables); err != nil {
		return err
	}
	for _, name := range tables {
		if _, fixed := m.versions.Version(name); fixed && tx.Records.Get(name) == nil {
			return store.ErrMomentPassed // It has come into being just now.
		}
	}
	return nil
}

// FixRelated is Fix for tables and all that have rows from the same flows. It fails with
// store.ErrMomentPassed for one that replication has loaded only after the others of its flow were fixed.
func (m *Moment) FixRelated(ctx context.Context, p *project.Project, tables []ident.Name) error {
	tx := m.store.Peek()
	has := func(r *store.Record) bool { _, has := m.stamp(r.Name); return has }
	lacking := map[ident.Name]bool{}
	for _, name := range tables {
		if r := tx.Records.Get(name); r != nil && !has(r) && !lacking[r.Owner] {
			if project.ReplicationOf(p.Object(r.Owner)) != nil && slices.ContainsFunc(tx.Records.Owned(r.Owner), has) {
				return store.ErrMomentPassed
			}
			lacking[r.Owner] = true
		}
	}
	if len(lacking) > 0 {
		tables = tx.Records.Related(tables)
	}
	return m.fix(ctx, p, tx, tables)
}

// Forget lets the next Fix take some tables anew.
func (m *Moment) Forget(tables ...ident.Name) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range tables {
		delete(m.stamps, name.Key())
	}
	m.versions.Forget(tables...)
}

// Adopt takes over the tables of another moment that is still open.
func (m *Moment) Adopt(other *Moment) {
	other.mu.Lock()
	stamps := maps.Clone(other.stamps)
	other.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.Copy(m.stamps, stamps)
	m.versions.Adopt(other.versions)
}

// stamp returns that of a table, if the moment has it. The moment may be nil.
func (m *Moment) stamp(name ident.Name) (stamp, bool) {
	if m == nil {
		return stamp{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s, has := m.stamps[name.Key()]
	if version, fixed := m.versions.Version(name); fixed {
		s.version = version
	}
	return s, has
}

func (m *Moment) setStamp(name ident.Name, s stamp) {
	if m == nil || m.store.Peek().Records.Get(name) == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stamps[name.Key()] = s
}
