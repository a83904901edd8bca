package replicate

import (
	"cmp"
	"context"
	"slices"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// bind gives each object its shape. It uses no transaction, since one object's bad SQL would abort that for all.
func (r *Runner) bind(ctx context.Context, p *plan) error {
	session, err := r.store.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, o := range p.objects {
		if o.err == nil {
			o.err = o.bind(ctx, session.Conn, p.Flow, r)
			if fault.KindOf(o.err) == fault.Transient { // A filter has asked the source.
				return o.err
			}
		}
	}
	return context.Cause(ctx)
}

// bind works out the object's shape.
func (o *object) bind(ctx context.Context, conn *duck.Conn, f Flow, r *Runner) error {
	if err := o.checkTarget(f); err != nil {
		return err
	}
	if err := o.checkOptions(); err != nil {
		return fault.At(o.At.String(), err)
	}
	o.restoreWidenedTypes(o.live.record, o.draft.record)
	columns, err := o.chooseColumns(f.Name)
	if err != nil {
		return err
	}
	o.spec = shape.Spec{Object: o.ReplicationObject, Table: o.source.table, Columns: columns, MaskKey: f.Project.MaskKey, TimeZone: r.store.TimeZone()}
	if o.source.method == connector.Cursor {
		if err := o.chooseCursor(); err != nil {
			return fault.At(o.At.String(), err)
		}
		o.spec.Cursor = o.source.cursor.Column.Name
	}
	if o.shape, err = shape.New(ctx, conn, o.spec); err != nil {
		return err
	}
	if o.source.cursor != nil {
		o.source.cursor.Column, o.source.cursor.Hidden = *state.FindColumn(o.shape.Source.Columns, o.spec.Cursor), o.shape.Hides(o.spec.Cursor)
	}
	if o.tracksChanges() {
		err = o.shape.CheckFilter(ctx, conn, &r.functions)
	}
	return cmp.Or(err, o.checkTypes(f.Name), o.checkMasks(f.Name), o.checkPaddedKey(f.Name, false))
}

// checkTarget refuses to load over rows from elsewhere unless the flow says how.
func (o *object) checkTarget(f Flow) error {
	switch {
	case o.live.table != nil && !o.live.table.Owner.Is(f.Name) && f.ownedByPattern(o.live.table):
		return fault.New("%s is written by %s", o.Target, o.live.table.Owner).Fix("give one of them another target")
	case o.target.open && o.Write != project.Replace:
		return fault.New("%s is an open table, with rows from elsewhere", o.Target).Fix("set write: replace to discard them, or choose another target")
	case o.target.foreign && o.Write == "":
		return fault.New("%s holds rows from elsewhere", o.Target).Fix("set write: replace, upsert or append to say what becomes of them; if a flow was only renamed, give it renamed_from")
	}
	return o.checkMissedDeletes(f.Name)
}

// ownedByPattern reports whether a table's owner still has a pattern that brings it.
func (f Flow) ownedByPattern(t *store.Record) bool {
	owner, _ := f.Project.Object(t.Owner).(*project.ReplicationFlow)
	r := state.RecordOf(t, t.Owner)
	return owner != nil && r != nil && slices.ContainsFunc(owner.Objects, func(pattern project.ReplicationObject) bool {
		return pattern.IsPattern() && slices.ContainsFunc(owner.Expand(pattern, []string{r.Source.Name}), func(o project.ReplicationObject) bool { return o.Target.Is(t.Name) })
	})
}

// checkOptions refuses options that the object's table can't support.
func (o *object) checkOptions() error {
	switch ignores := o.Deletes == project.IgnoreDeletes; {
	case len(o.source.table.Key) == 0 && (o.Write == project.Upsert || ignores && o.Write != project.Append && !o.tracksChanges()):
		return fault.New("%s has no key by which to tell the rows that stay from those that are loaded again", o.source.table.Ref).Fix("set key:, or write: append")
	case ignores && o.Filter.Text != "" && !o.tracksChanges():
		return fault.New("without a log, a row of %s that has left the filter looks like one that was deleted", o.source.table.Ref).Fix("take out deletes: ignore, or filter in a view")
	}
	return nil
}
