package replicate

import (
	"context"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// checkTargetNames gives each name to one object only, and fails the others. Those that
// the files name, or that have their table already, go first: a new table in the source displaces none.
func (r *Runner) checkTargetNames(ctx context.Context, f Flow, objects []*object) error {
	named := map[ident.Name]string{}
	for _, o := range f.Objects {
		named[o.Target] = o.Name
	}
	return r.store.View(ctx, func(tx *store.Tx) error {
		var established, newcomers []*object
		for _, o := range objects {
			if named[o.Target] == o.Name || o.hasTable(tx, f) {
				established = append(established, o)
			} else {
				newcomers = append(newcomers, o)
			}
		}
		taken := targetNames{}
		for _, o := range append(established, newcomers...) {
			if err := taken.add(tx, f, o); err != nil {
				o.err, o.nameTaken = fault.At(o.At.String(), err), true
			}
		}
		return nil
	})
}

func (o *object) hasTable(tx *store.Tx, f Flow) bool {
	own := state.RecordOf(tx.Records.Get(o.Target), f.Name)
	return own != nil && own.Source == o.source.table.Ref
}

// targetNames has the objects of a flow by the names of their tables and views.
type targetNames map[ident.Name]*object

func (taken targetNames) add(tx *store.Tx, f Flow, o *object) error {
	refuse := func(format string, args ...any) error {
		return fault.New("%s would be written to %s, "+format, append([]any{o.source.table.Ref, o.Target}, args...)...).
			Fix("list it under exclude_objects, or by name with a target: of its own")
	}
	writer, first := f.Project.Writer(o.Target.Table()), taken[o.Target.Key()]
	viewed, suffix := tx.Resolve(o.Target)
	switch {
	case writer != nil && !writer.Head().Name.Is(f.Name) && !writer.Head().RenamedFrom.Is(f.Name):
		return refuse("which has another writer")
	case first != nil && first.Target.Is(o.Target):
		return refuse("which has another writer, %s", first.source.table.Ref)
	case first != nil:
		return refuse(isGenerated, first.Target)
	case suffix != "" && !o.Target.Outside():
		return refuse(isGenerated, viewed.Name)
	}
	views := o.views(f)
	for _, view := range views {
		if taken[view.Key()] != nil || tx.Records.Get(view) != nil || f.Project.Object(view) != nil {
			return refuse("whose view %s would have the name of another table", view.Name)
		}
	}
	for _, name := range append(views, o.Target) {
		taken[name.Key()] = o
	}
	return nil
}

const isGenerated = "which is the name of a view that weir generates from %s"

// views returns the names that are generated from that of the object's table.
func (o *object) views(f Flow) (names []ident.Name) {
	if o.Target.Outside() {
		return nil
	}
	if len(o.source.table.Key) > 0 {
		names = append(names, o.Target.Suffixed(project.DeltaSuffix))
	}
	if f.Project.Table(o.Target).History {
		names = append(names, o.Target.Suffixed(project.HistorySuffix))
	}
	return names
}
