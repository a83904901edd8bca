package replicate

import (
	"cmp"
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// editControls changes a flow's controls, which get their ID on first use.
func (r *Runner) editControls(ctx context.Context, f Flow, change func(*state.Controls) error) (c state.Controls, err error) {
	r.controlsMu.Lock()
	defer r.controlsMu.Unlock()
	err = r.store.Update(ctx, nil, func(tx *store.Tx) error {
		if c, err = state.ReadControls(tx, f.Name); err != nil {
			return err
		}
		if c.ID == "" {
			c.ID = newID(r.store.ID(), f.Name.Name)
		}
		if err := change(&c); err != nil {
			return err
		}
		return c.Save(tx, f.Name)
	})
	return c, err
}

// newID makes a name by which an administrator can tell whose a slot is.
func newID(store, flow string) string {
	safe := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' {
			return c
		}
		return '_'
	}, ident.Fold(flow))
	return store + "_" + safe[:min(len(safe), 30)] + "_" + strings.ToLower(rand.Text()[:6])
}

func (r *Runner) controls(ctx context.Context, flow ident.Name) (c state.Controls, err error) {
	err = r.store.View(ctx, func(tx *store.Tx) error {
		c, err = state.ReadControls(tx, flow)
		return err
	})
	return c, err
}

// editObjects changes the controls of the objects with a name, or without one those of the whole flow.
// It returns once a running flow has stopped using the old ones.
func (r *Runner) editObjects(ctx context.Context, f Flow, object string, change func(*state.Controls, *state.ObjectControls)) error {
	_, err := r.editControls(ctx, f, func(c *state.Controls) error {
		keys, err := f.objectKeys(*c, object)
		for _, key := range keys {
			o := c.Objects[key]
			change(c, &o)
			c.Objects[key] = o
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.running(f.Name).interrupt(ctx)
}

// objectKeys returns the keys of the objects that have a name, in the source or as a target.
func (f Flow) objectKeys(c state.Controls, name string) (keys []string, err error) {
	if name == "" {
		return []string{""}, nil
	}
	objects := f.objects(c)
	for _, o := range objects {
		if name == targetName(o) {
			return []string{state.ObjectKey(o.Target)}, nil
		}
	}
	// An exact spelling wins.
	exact := slices.DeleteFunc(slices.Clone(objects), func(o project.ReplicationObject) bool {
		return name != o.Name && name != o.Target.Name && name != f.container(o)+"."+o.Name
	})
	if len(exact) > 0 {
		objects = exact
	}
	var names []string
	for _, o := range objects {
		names = append(names, o.Name, o.Target.Name)
		if o.Target.Is(project.ParseName(name, o.Target.Space)) {
			return []string{state.ObjectKey(o.Target)}, nil
		}
		if strings.EqualFold(name, o.Name) || strings.EqualFold(name, f.container(o)+"."+o.Name) {
			keys = append(keys, state.ObjectKey(o.Target))
		}
	}
	if len(keys) == 0 {
		return nil, fault.Invalidf("%s has no object %s", f.Name.Name, name).Fix("%s", ident.Suggest(name, names, "`weir status "+f.Name.Name+"` lists its objects"))
	}
	return keys, nil
}

// Pause holds a flow, or one object of it. The source keeps their changes meanwhile.
func (r *Runner) Pause(ctx context.Context, f Flow, object string) error {
	return r.editObjects(ctx, f, object, func(c *state.Controls, o *state.ObjectControls) {
		if object == "" {
			c.Paused = true
		} else {
			o.Paused = true
		}
	})
}

// Resume lets one object go on, or the flow with all its objects.
func (r *Runner) Resume(ctx context.Context, f Flow, object string) error {
	return r.editObjects(ctx, f, object, func(c *state.Controls, o *state.ObjectControls) {
		o.Paused = false
		if object != "" {
			return
		}
		c.Paused = false
		for key, other := range c.Objects {
			other.Paused = false
			c.Objects[key] = other
		}
	})
}

// Reload has a flow, or one object of it, loaded in full. With allowDataLoss, its
// target may lose the values of columns that the source has dropped or narrowed.
func (r *Runner) Reload(ctx context.Context, f Flow, object string, allowDataLoss bool) error {
	return r.editObjects(ctx, f, object, func(c *state.Controls, o *state.ObjectControls) {
		c.Requests++
		o.Reload = c.Requests
		if allowDataLoss {
			o.Discard = c.Requests
		}
	})
}

// Stop takes the capture of a flow that is not running out of its source, and
// discards its unfinished loads. Its tables keep their rows.
func (r *Runner) Stop(ctx context.Context, f Flow) error {
	c, err := r.controls(ctx, f.Name)
	if err != nil {
		return err
	}
	for _, method := range c.Captures {
		if _, err := r.removeCapture(ctx, f, c, method); err != nil {
			return err
		}
	}
	if err := r.unsubscribe(ctx, f); err != nil {
		return err
	}
	if err := r.abandonTargets(ctx, f, func(ident.Name) bool { return true }); err != nil {
		return err
	}
	_, err = r.editControls(ctx, f, func(c *state.Controls) error { c.Stopped, c.Paused = true, false; return nil })
	return err
}

// abandonTargets discards the drafts of the chosen targets of a flow, and has no local table keep its changes for them.
func (r *Runner) abandonTargets(ctx context.Context, f Flow, chosen func(target ident.Name) bool) error {
	err := r.store.Update(ctx, nil, func(tx *store.Tx) error {
		for _, t := range tx.Records.Owned(f.Name) {
			if t.Name.Outside() && !t.Draft && len(t.Reads) > 0 && chosen(t.Name) {
				tx.Records.Edit(t).Reads = nil
			}
		}
		return nil
	})
	return cmp.Or(err, r.dropDrafts(ctx, f, chosen))
}

// dropDrafts discards the chosen drafts of a flow.
func (r *Runner) dropDrafts(ctx context.Context, f Flow, chosen func(target ident.Name) bool) error {
	return r.store.Update(ctx, nil, func(tx *store.Tx) error {
		for _, draft := range tx.Records.Owned(f.Name) {
			if draft.Draft && chosen(draft.Name) {
				r.abortDraft(ctx, tx, f, draft)
				state.DeletePartitions(tx, draft)
				if err := tx.Drop(ctx, draft); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// targetName is the one name under which objectKeys finds an object and no other. Its source may have several targets.
func targetName(o project.ReplicationObject) string {
	if _, container := o.Target.Place(); o.Target.Table().Outside() && container != "" {
		return container + "." + o.Target.Name
	}
	return o.Target.Name
}

var shellWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_./-]+$`) })

// objectFlag returns what selects the object in a command that a message names.
func (o *object) objectFlag() string {
	name := targetName(o.ReplicationObject)
	if !shellWord().MatchString(name) {
		name = "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return "--object " + name
}

// Release takes a flow's capture out of its source as Stop does, for a flow that is to go on without one.
func (r *Runner) Release(ctx context.Context, f Flow) error {
	if err := r.Stop(ctx, f); err != nil {
		return err
	}
	_, err := r.editControls(ctx, f, func(c *state.Controls) error { c.Stopped = false; return nil })
	return err
}
