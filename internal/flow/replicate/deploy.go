package replicate

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Effects says what going from one definition to another does to a flow's
// tables and capture. Either has no ReplicationFlow where there is none.
func Effects(tx *store.Tx, before, after Flow) (effects []api.Effect, err error) {
	if before.ReplicationFlow == nil {
		before.ReplicationFlow = &project.ReplicationFlow{}
	}
	c, err := state.ReadControls(tx, before.Name)
	if err != nil {
		return nil, err
	}
	add := func(action api.Action, name ident.Name, reason string) {
		effects = append(effects, api.Effect{Action: action, Object: name.String(), Reason: reason})
	}
	if after.ReplicationFlow == nil {
		if len(c.Captures) > 0 {
			add(api.Release, before.Name, "its slot, publication or triggers are removed from "+before.Source.Connection)
		}
		return effects, nil
	}
	old := map[ident.Name]project.ReplicationObject{}
	for _, o := range before.objects(c) {
		old[o.Target.Key()] = o
	}
	for _, now := range after.objects(c) {
		was, ok := old[now.Target.Key()]
		if !ok {
			was, ok = old[now.RenamedFrom.Key()]
		}
		if other := tx.Records.Get(now.Target); !ok && other != nil && other.Rows > 0 && !other.Owner.Is(before.Name) && !other.Owner.Is(after.Name) {
			add(api.Reload, now.Target, fmt.Sprintf("it holds rows from %s, so its object needs write: replace, upsert or append", other.Owner))
		}
		table := tx.Records.Get(was.Target)
		if !ok || table == nil {
			continue
		}
		if reason := reloadReason(before, after, was, now); reason != "" {
			add(api.Reload, now.Target, reason)
		}
		if keepsDeletedRows(was) && !keepsDeletedRows(now) && now.Write != project.Replace {
			add(api.Discard, now.Target, "it no longer keeps rows that the source lacks")
		}
		// The source has the present values of a column that is left out, but not those of rows or versions that are gone.
		if tx.Settings(table.Name).History || keepsDeletedRows(now) {
			for _, name := range table.Names() {
				if leavesOut(now, name, state.RecordOf(table, before.Name)) {
					add(api.Discard, now.Target, fmt.Sprintf("column %s is left out, and the source may not have all its values", name))
				}
			}
		}
	}
	return effects, nil
}

func reloadReason(before, after Flow, was, now project.ReplicationObject) string {
	sameColumn := func(a, b project.Column) bool { return toJSON(a) == toJSON(b) }
	switch {
	case before.container(was) != after.container(now) || was.Name != now.Name || before.captureNames() != after.captureNames():
		return "its source changed"
	case before.Target.Output != after.Target.Output:
		return "its format changed"
	case was.Own != now.Own:
		return "the way in which it is read changed"
	case was.Filter.Text != now.Filter.Text || was.Delta.DeletedWhen.Text != now.Delta.DeletedWhen.Text:
		return "its filter changed"
	case !slices.EqualFunc(was.Columns, now.Columns, sameColumn) || !slices.Equal(was.Exclude, now.Exclude):
		return "its columns changed"
	case !slices.Equal(was.Key, now.Key):
		return "its key changed"
	case was.LoadType == project.DeltaOnly && now.LoadType != project.DeltaOnly:
		return "it has had no full load"
	case keepsDeletedRows(was) && !keepsDeletedRows(now):
		return "rows that the source lacks will be deleted"
	case was.Delta.Method != now.Delta.Method || was.Delta.Column != now.Delta.Column || was.LoadType == project.InitialOnly && now.LoadType != project.InitialOnly:
		return "its load type or delta method changed"
	}
	return ""
}

func leavesOut(o project.ReplicationObject, column string, was *state.Record) bool {
	read := connector.Column{Column: change.Column{Name: column}}
	if was != nil && was.ColumnNamed(column) != nil {
		read = *was.ColumnNamed(column)
	}
	excluded := slices.ContainsFunc(o.Exclude, func(name string) bool { return excludes(name, read, nil, was.SeenColumns()) })
	listed := slices.ContainsFunc(o.Columns, func(c project.Column) bool { return ident.Fold(c.Name) == ident.Fold(column) })
	return excluded || len(o.Columns) > 0 && !listed
}

// Rename moves a flow's controls to its new name, in the transaction that gives its tables their new owner.
func Rename(tx *store.Tx, from, to ident.Name) error { return state.RenameControls(tx, from, to) }

// Deployed hands a running flow its new definition.
func (r *Runner) Deployed(ctx context.Context, f Flow) error {
	run := r.running(f.Name)
	if run == nil || !run.continuous {
		return nil
	}
	run.mu.Lock()
	run.flow, run.rematch = f, true
	run.mu.Unlock()
	return run.interrupt(ctx)
}

// Adopt adds what waits for a deploy: new tables that match a pattern, and new columns of objects
// with exclude. It connects to the source only if the flow has run, and has a pattern or an exclude.
func (r *Runner) Adopt(ctx context.Context, f Flow) error {
	c, err := r.controls(ctx, f.Name)
	if err != nil || c.ID == "" || !slices.ContainsFunc(f.Objects, func(o project.ReplicationObject) bool { return o.IsPattern() || len(o.Exclude) > 0 }) {
		return err
	}
	p := &plan{Flow: f, offline: true}
	release, err := r.connectPlan(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	objects, err := r.describe(ctx, f, p.source, &c, true)
	if err == nil {
		err = r.checkTargetNames(ctx, f, objects)
	}
	if err != nil {
		return err
	}
	_, err = r.editControls(ctx, f, func(saved *state.Controls) error {
		saved.Matches = c.Matches
		for _, o := range objects {
			if own := saved.Objects[o.key()]; len(o.Exclude) > 0 && !o.nameTaken {
				own.Admitted = o.source.table.Schema().Names()
				saved.Objects[o.key()] = own
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.running(f.Name).interrupt(ctx)
}
