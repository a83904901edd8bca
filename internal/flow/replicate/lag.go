package replicate

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/store"
)

// freshness is up to when an object is known to be complete, or zero.
type freshness struct {
	asOf time.Time
	// followed is set unless the object is initial_only in a continuous flow, which loads it once and lets it age.
	followed bool
}

// oldest returns up to when a flow is known to be complete, or zero if one of its objects never was.
func oldest(objects []freshness) (asOf time.Time) {
	followsSome := slices.ContainsFunc(objects, func(o freshness) bool { return o.followed })
	for _, o := range objects {
		switch {
		case o.asOf.IsZero():
			return time.Time{}
		case followsSome && !o.followed:
		case asOf.IsZero() || o.asOf.Before(asOf):
			asOf = o.asOf
		}
	}
	return asOf
}

// freshness returns that of each of a flow's objects, in their order.
func (r *Runner) freshness(tx *store.Tx, f Flow, c controls) ([]freshness, error) {
	known, err := r.momentsOf(tx, c)
	if err != nil {
		return nil, err
	}
	var objects []freshness
	for _, def := range f.objects(c) {
		o := freshness{followed: !f.Continuous() || def.LoadType != project.InitialOnly}
		table := tx.Records.Get(def.Target)
		if table != nil && table.Owner.Is(f.Name) {
			o.asOf = known.of(def.Target).AsOf
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// FreshAsOf returns the latest moment up to which all of a flow's tables are known to be complete,
// or zero if there is none. It asks no source, so unlike Status it may be called every second.
func (r *Runner) FreshAsOf(ctx context.Context, f Flow) (asOf time.Time, err error) {
	err = r.store.View(ctx, func(tx *store.Tx) error {
		c, err := readControls(tx, f.Name)
		if err != nil {
			return err
		}
		objects, err := r.freshness(tx, f, c)
		asOf = oldest(objects)
		return err
	})
	return asOf, err
}

// Merge makes what a flow has written to a table of a file space visible. Only then does the table's lag shrink.
func (r *Runner) Merge(ctx context.Context, name ident.Name) (lakebuffer.Merged, error) {
	var flow ident.Name
	var known *moments
	err := r.store.View(ctx, func(tx *store.Tx) error {
		buffer := tx.Records.Get(name.Buffer())
		if buffer == nil {
			return nil
		}
		flow = buffer.Owner
		c, err := readControls(tx, flow)
		if err != nil {
			return err
		}
		known, err = r.momentsOf(tx, c)
		return err
	})
	if err != nil {
		return lakebuffer.Merged{}, err
	}
	if known == nil {
		return lakebuffer.Merge(ctx, r.store, name)
	}
	before := known.of(name)
	done, err := lakebuffer.Merge(ctx, r.store, name)
	if err != nil {
		return done, err
	}
	known.update(name, func(m moment) moment { return m.merged(before, done.Last) })
	if r.running(flow) != nil {
		return done, known.save(ctx, r.store, busySlack)
	}
	return done, known.save(ctx, r.store, 0)
}
