package freshness

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/engine/workspace"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// Reading is what a run is about to read.
type Reading struct {
	Links
	object  project.Object
	tracker *Tracker
	store   *store.Store
	moment  *Moment
	began   time.Time
	// stamps has one for each of Reads.
	stamps []stamp
}

// Read comes before a run, which reads at a moment that has its tables, or with nil as they are then.
func (t *Tracker) Read(ctx context.Context, s workspace.Subject, at *Moment) (*Reading, error) {
	links, err := t.Links(ctx, s)
	if err != nil {
		return nil, err
	}
	survey, err := t.Survey(ctx, s.Project)
	if err != nil {
		return nil, err
	}
	r := &Reading{Links: links, object: s.Object, tracker: t, store: survey.store, moment: at, began: survey.now}
	for _, name := range links.Reads {
		read, fixed := at.stamp(name)
		if !fixed {
			read = survey.stamp(name)
		}
		r.stamps = append(r.stamps, read)
	}
	for _, name := range links.Writes[len(project.Targets(s.Object)):] {
		if err := t.addWriter(name, s.Name()); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// GoesBack reports whether the flow's last run has read a later version of some table.
func (r *Reading) GoesBack() bool {
	n, _ := r.tracker.get(r.Flow)
	return slices.ContainsFunc(n.Inputs, func(in input) bool {
		i := slices.Index(r.Reads, in.Table)
		return i >= 0 && r.stamps[i].version < in.Version && in.Version <= r.store.Peek().Version(in.Table)
	})
}

// Doubt is for a run that takes over rows which were read at some earlier time. Its target then counts as no fresher than before.
func (r *Reading) Doubt() {
	n, _ := r.tracker.get(r.Flow)
	r.began = n.AsOf
	for i := range r.stamps {
		r.stamps[i].version = 0
	}
}

// Behind reports whether the run would read anything that the last one has not, leaving aside what other systems hold.
func (r *Reading) Behind() bool {
	return r.tracker.behind(r.Links, func(name ident.Name) int64 { return r.stamps[slices.Index(r.Reads, name)].version }, r.store.Peek())
}

// ReadsOpenTable reports whether the run reads a table that no moment can fix.
func (r *Reading) ReadsOpenTable() bool {
	tx := r.store.Peek()
	return slices.ContainsFunc(r.Reads, func(name ident.Name) bool { return query.IsOpen(tx, name) })
}

func (r *Reading) note() note {
	n := note{AsOf: r.began, Remote: r.Remote}
	for i, name := range r.Reads {
		n.Inputs, n.AsOf = append(n.Inputs, input{name, r.stamps[i].version}), earlier(n.AsOf, r.stamps[i].asOf)
	}
	return n
}

// Committed follows the runs of one transaction, in their order.
func Committed(readings ...*Reading) {
	written := map[ident.Name]stamp{}
	for _, r := range readings {
		for i, name := range r.Reads {
			if s, ok := written[name.Key()]; ok {
				r.stamps[i] = s
			}
		}
		n, tx := r.note(), r.store.Peek()
		n.Version, n.Remote = tx.Version(r.Target), n.Remote || transform.Timed(tx, r.object)
		r.tracker.put(r.Flow, n)
		for _, name := range r.Writes {
			written[name.Key()] = stamp{tx.Version(name), n.AsOf}
			r.moment.setStamp(name, written[name.Key()])
		}
	}
}
