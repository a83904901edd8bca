package freshness

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/warehouse/store"
)

// maxRecent is for how many versions of a table the Tracker can answer.
const maxRecent = 16

func (t *Tracker) remember(name ident.Name, s stamp) {
	t.mu.Lock()
	defer t.mu.Unlock()
	recent := slices.DeleteFunc(t.recent[name.Key()], func(old stamp) bool { return old.version == s.version })
	t.recent[name.Key()] = append(recent[max(0, len(recent)+1-maxRecent):], s)
}

// InSnapshot returns up to when a table or a view is complete as a transaction sees it, or zero if that is not known.
func (s *Survey) InSnapshot(ctx context.Context, tx *store.Tx, name ident.Name) (time.Time, error) {
	tables := []ident.Name{name}
	if object := s.project.Object(name); tx.Records.Get(name) == nil && isComputed(object) {
		links, err := s.tracker.Links(ctx, workspace.Subject{Project: s.project, Object: object})
		if err != nil {
			return time.Time{}, err
		}
		tables = links.Reads
	}
	oldest := s.now
	for _, table := range tables {
		s.stamp(table)
		oldest = earlier(oldest, s.tracker.asOfVersion(table, tx.Version(table)))
	}
	return oldest, nil
}

// asOfVersion returns the latest time that is known of a table up to some version.
func (t *Tracker) asOfVersion(name ident.Name, version int64) (asOf time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.recent[name.Key()] {
		if s.version <= version && s.asOf.After(asOf) {
			asOf = s.asOf
		}
	}
	return asOf
}
