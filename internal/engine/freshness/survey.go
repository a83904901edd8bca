package freshness

import (
	"cmp"
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/flow/load"
	"weir/internal/flow/replicate"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Survey says how fresh tables are, each as of when it was first asked. It runs no SQL, and is for one goroutine and a short while.
type Survey struct {
	tracker    *Tracker
	project    *project.Project
	store      *store.Store
	replicator *replicate.Runner
	now        time.Time

	stamps     map[ident.Name]stamp
	replicated map[ident.Name]func(ident.Name) time.Time
}

// stamp is a version of a table, and a time up to which that is complete, or zero.
type stamp struct {
	version int64
	asOf    time.Time
}

// Survey begins one.
func (t *Tracker) Survey(ctx context.Context, p *project.Project) (s *Survey, err error) {
	s = &Survey{tracker: t, project: p, now: time.Now(), stamps: map[ident.Name]stamp{}, replicated: map[ident.Name]func(ident.Name) time.Time{}}
	if s.store, err = t.workspace.Store(ctx, p); err != nil {
		return nil, err
	}
	s.replicator, err = t.workspace.Replicator(ctx, p)
	return s, err
}

// Table returns up to when a table is complete, or zero if that is not known.
func (s *Survey) Table(name ident.Name) time.Time { return s.stamp(name).asOf }

// Object returns up to when all that an object writes is complete, or for a view all that it reads. It is zero if that is not known.
func (s *Survey) Object(ctx context.Context, object project.Object) (time.Time, error) {
	if flow := project.ReplicationOf(object); flow != nil {
		asOf, err := s.replicator.FreshAsOf(workspace.FlowOf(s.project, object))
		if flow.Source.Connection == "" {
			asOf = s.copied(flow.Name, asOf)
		}
		return asOf, err
	}
	if targets := project.Targets(object); len(targets) > 0 {
		return s.Table(targets[0]), nil
	}
	if object.Kind() == project.KindTable {
		return s.Table(object.Head().Name), nil
	} else if !isComputed(object) {
		return s.noted(object.Head().Name, ident.Name{}), nil
	}
	links, err := s.tracker.Links(ctx, workspace.Subject{Project: s.project, Object: object})
	return s.Oldest(links.Reads), err
}

// isComputed reports whether an object, if it has no table, is read by running its query or asking its source.
func isComputed(object project.Object) bool {
	return object != nil && object.Kind() == project.KindView || workspace.AccessOf(object) == project.Live
}

// Oldest returns up to when all of some tables are complete, or zero.
func (s *Survey) Oldest(tables []ident.Name) time.Time {
	oldest := s.now
	for _, name := range tables {
		oldest = earlier(oldest, s.Table(name))
	}
	return oldest
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// stamp finds the time before the version. A commit in between then only makes that version fresher than is said.
func (s *Survey) stamp(name ident.Name) stamp {
	if known, ok := s.stamps[name.Key()]; ok {
		return known
	}
	s.stamps[name.Key()] = stamp{version: -1, asOf: s.now} // Open tables may lie on a cycle.
	asOf := s.asOf(name)
	s.stamps[name.Key()] = stamp{s.store.Peek().Version(name), asOf}
	s.tracker.remember(name, s.stamps[name.Key()])
	return s.stamps[name.Key()]
}

func (s *Survey) asOf(name ident.Name) time.Time {
	tx := s.store.Peek()
	table := tx.Records.Get(name)
	switch {
	case query.IsOpen(tx, name):
		oldest := s.now // What users write themselves has no source to be behind.
		for _, writer := range s.Writers(name) {
			oldest = earlier(oldest, s.noted(writer.Head().Name, ident.Name{}))
		}
		return oldest
	case table == nil:
		return time.Time{}
	case table.Owner.Is(load.Owner):
		return s.now
	}
	writer := s.project.Object(table.Owner)
	if s.Abandoned(name) {
		writer = nil
	}
	switch flow := project.ReplicationOf(writer); {
	case flow == nil && writer != nil:
		return s.noted(table.Owner, cmp.Or(append(project.Targets(writer), name)...))
	case flow != nil && flow.Source.Connection == "":
		asOf, _ := s.Object(context.Background(), writer) // What can't be read is unknown.
		return asOf
	}
	// This also has the last time of a table that replication has left behind.
	if s.replicated[table.Owner] == nil {
		known, err := s.replicator.TableFreshness(table.Owner)
		if err != nil {
			return time.Time{}
		}
		s.replicated[table.Owner] = known
	}
	return s.replicated[table.Owner](name)
}

// Writers returns the object that writes a table, if there is one, or for an open table all that have.
func (s *Survey) Writers(table ident.Name) (writers []project.Object) {
	var names []ident.Name
	if r := s.store.Peek().Records.Get(table); r != nil {
		names = append(names, r.Owner)
	} else if writer := s.project.Writer(table); writer != nil {
		names = append(names, writer.Head().Name)
	} else {
		names = s.tracker.writersOf(table)
	}
	for _, name := range names {
		if object := s.project.Object(name); object != nil {
			writers = append(writers, object)
		}
	}
	return writers
}

// Abandoned reports whether a table's flow has been removed, or writes it no more.
func (s *Survey) Abandoned(table ident.Name) bool {
	r := s.store.Peek().Records.Get(table)
	if r == nil || r.Owner.Is(load.Owner) {
		return false
	}
	return s.project.Object(r.Owner) == nil || s.project.Writer(table) == nil && !s.project.MayReplicate(table)
}

// noted returns the time of a flow's note, or of its inputs while they and its own table, if it has one, are as its run has left them.
func (s *Survey) noted(flow, target ident.Name) time.Time {
	n, found := s.tracker.get(flow)
	version := s.store.Peek().Version(target)
	if !found || version < n.Version { // The store has lost that run.
		return time.Time{}
	}
	if n.Remote || version != n.Version || s.changedSince(n) {
		return n.AsOf
	}
	asOf := s.now
	for _, in := range n.Inputs {
		asOf = earlier(asOf, s.Table(in.Table))
	}
	if !asOf.After(n.AsOf) {
		return n.AsOf
	}
	s.tracker.advance(flow, n, asOf)
	return asOf
}

func (s *Survey) changedSince(n note) bool {
	return slices.ContainsFunc(n.Inputs, func(in input) bool { return s.stamp(in.Table).version != in.Version })
}

// Behind reports whether a flow may have work to do, leaving aside what other systems hold.
func (s *Survey) Behind(links Links) bool {
	return s.tracker.behind(links, func(name ident.Name) int64 { return s.stamp(name).version }, s.store.Peek())
}

// behind takes the versions of the inputs from a function, and those of the targets from a transaction.
func (t *Tracker) behind(links Links, versionOf func(ident.Name) int64, tx *store.Tx) bool {
	n, found := t.get(links.Flow)
	return !found || tx.Version(links.Target) != n.Version || !slices.EqualFunc(n.Inputs, links.Reads, func(in input, read ident.Name) bool {
		return in.Table.Is(read) && in.Version == versionOf(read)
	})
}

// Unloaded returns the tables that a flow reads, and that replication has yet to load.
func (s *Survey) Unloaded(links Links) []ident.Name {
	tx := s.store.Peek()
	return slices.DeleteFunc(slices.Clone(links.Reads), func(name ident.Name) bool {
		return tx.Records.Get(name) != nil || query.IsOpen(tx, name) || !s.project.MayReplicate(name)
	})
}

// ForAlerts returns the time that an object's alerts on stale data go by, or zero if none is known. It is nil if they go by its last run.
func (t *Tracker) ForAlerts(ctx context.Context, s workspace.Subject) *time.Time {
	if _, declared := project.FreshnessOf(s.Object); !declared && !t.workspace.Live(s.Name()) {
		return t.workspace.FreshAsOf(ctx, s)
	}
	var asOf time.Time
	if survey, err := t.Survey(ctx, s.Project); err == nil {
		asOf, _ = survey.Object(ctx, s.Object) // What can't be read is unknown.
	}
	return &asOf
}
