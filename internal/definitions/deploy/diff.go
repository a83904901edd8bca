// Package deploy compares two sets of definitions, and takes the store's
// tables from the one to the other in a single transaction.
package deploy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// The kinds of change that concern the project as a whole.
const (
	KindConnection = "connection"
	KindSettings   = "settings"
	KindSpace      = "space"
)

// Change is one definition that differs.
type Change struct {
	api.Change
	// Old is nil for a new object, and New for one that is removed. Both are
	// nil for a connection, a space and the settings.
	Old, New project.Object
	// Before is empty, not nil, at the first deploy.
	Before, After *project.Project

	oldNames map[ident.Name]ident.Name
}

// Touches reports whether any of the given keys of the object differs.
func (c *Change) Touches(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(c.Keys, key) })
}

// Add notes what the change means for data.
func (c *Change) Add(action api.Action, object ident.Name, reason string) {
	c.Effects = append(c.Effects, api.Effect{Action: action, Object: object.String(), Reason: reason})
}

// Has reports whether the change has an effect with any of the actions.
func (c *Change) Has(actions ...api.Action) bool {
	return slices.ContainsFunc(c.Effects, func(e api.Effect) bool { return slices.Contains(actions, e.Action) })
}

// Transition is the difference between two sets of definitions.
type Transition struct {
	Before, After *project.Project
	// Changes lists removals first, and the rest in the order of the files.
	Changes []*Change

	// oldNames maps a name in After to the one in Before.
	oldNames map[ident.Name]ident.Name
	moves    []move
}

// Compare returns what differs. For a rollback, After is the older of the two, and
// the renames that Before made are undone.
func Compare(before, after *project.Project, rollback bool) (*Transition, error) {
	t := &Transition{Before: before, After: after, oldNames: map[ident.Name]ident.Name{}}
	for _, r := range renames(before, after, rollback) {
		if _, runs := before.Object(r.to).(project.Runnable); runs && before.Object(r.from) != nil {
			return nil, fault.At(r.at.String(), fault.Invalidf("%s can't be renamed to %s, which is deployed too", r.from, r.to).
				Fix("first deploy files that have no %s", r.to))
		}
		if has(before, r.from) {
			t.oldNames[r.to.Key()] = r.from
		}
		t.moves = append(t.moves, r)
	}
	if err := t.compareProject(); err != nil {
		return nil, err
	}
	var changes []*Change
	kept := map[project.Object]bool{}
	for _, o := range after.Objects() {
		old := t.predecessor(o)
		kept[old] = true
		c, err := t.compare(old, o)
		if err != nil {
			return nil, err
		}
		if c != nil {
			changes = append(changes, c)
		}
	}
	for _, old := range before.Objects() {
		if !kept[old] {
			c := t.change(api.Remove, string(old.Kind()), old.Head().Name)
			c.Old = old
			t.Changes = append(t.Changes, c)
		}
	}
	t.Changes = append(t.Changes, changes...)
	return t, nil
}

func (t *Transition) change(action api.Action, kind string, name ident.Name) *Change {
	return &Change{Change: api.Change{Action: action, Kind: kind, Name: name}, Before: t.Before, After: t.After, oldNames: t.oldNames}
}

// predecessor returns what an object was before, or nil.
func (t *Transition) predecessor(o project.Object) project.Object {
	name := o.Head().Name
	if from, ok := t.oldNames[name.Key()]; ok {
		name = from
	} else if slices.ContainsFunc(t.moves, func(m move) bool { return m.from.Is(name) }) {
		return nil // it takes a name that another gives up
	}
	if old := t.Before.Object(name); old != nil && old.Kind() == o.Kind() {
		return old
	}
	// A flow's target is a table also where the files did not declare it.
	if o.Kind() == project.KindTable && !name.Is(o.Head().Name) && t.Before.Writer(name) != nil {
		return t.Before.Table(name)
	}
	return nil
}

// compare returns nil if two objects mean the same.
func (t *Transition) compare(old, o project.Object) (*Change, error) {
	c := t.change(api.Create, string(o.Kind()), o.Head().Name)
	c.Old, c.New = old, o
	if old == nil {
		return c, nil
	}
	keys, err := differingKeys(old, o)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	c.Action, c.Keys = api.Update, keys
	if !old.Head().Name.Is(c.Name) {
		c.Action, c.From = api.Rename, old.Head().Name.String()
		c.Keys = slices.DeleteFunc(keys, func(key string) bool { return key == "name" || key == "renamed_from" })
	}
	return c, nil
}

// compareProject compares the settings, spaces and connections.
func (t *Transition) compareProject() error {
	type settings struct {
		project.DeclaredSettings
		Space     string `json:"space"`
		Protected bool   `json:"protected"`
	}
	if t.Before.Space != "" {
		keys, err := differingKeys(settings{t.Before.Declared, t.Before.Space, t.Before.Protected},
			settings{t.After.Declared, t.After.Space, t.After.Protected})
		if err != nil {
			return err
		}
		t.note(api.Update, KindSettings, "", keys)
	}
	if err := t.compareSpaces(); err != nil {
		return err
	}
	gone := map[string]*project.Connection{}
	for _, connection := range t.Before.Connections {
		gone[ident.Fold(connection.Name)] = connection
	}
	for _, connection := range t.After.Connections {
		old, action := gone[ident.Fold(connection.Name)], api.Create
		delete(gone, ident.Fold(connection.Name))
		var keys []string
		if old != nil {
			var err error
			if keys, err = differingKeys(old, connection); err != nil {
				return err
			}
			action = api.Update
		}
		t.note(action, KindConnection, connection.Name, keys)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		t.note(api.Remove, KindConnection, gone[name].Name, nil)
	}
	return nil
}

func (t *Transition) compareSpaces() error {
	var compared []string
	for _, space := range slices.Concat(t.After.DeclaredSpaces, t.Before.DeclaredSpaces) {
		keys, err := differingKeys(t.Before.SpaceNamed(space.Name), t.After.SpaceNamed(space.Name))
		if err != nil {
			return err
		}
		if len(keys) > 0 && ident.Index(compared, space.Name) < 0 {
			c := t.change(api.Update, KindSpace, ident.Name{Space: space.Name})
			c.Keys, t.Changes, compared = keys, append(t.Changes, c), append(compared, space.Name)
		}
	}
	return nil
}

func (t *Transition) note(action api.Action, kind, name string, keys []string) {
	if action != api.Update || len(keys) > 0 {
		c := t.change(action, kind, ident.Name{Name: name})
		c.Keys = keys
		t.Changes = append(t.Changes, c)
	}
}

// differingKeys returns the keys in which the JSON forms of two values differ.
func differingKeys(old, value any) ([]string, error) {
	var texts [2][]byte
	for i, v := range []any{old, value} {
		var err error
		if texts[i], err = json.Marshal(v); err != nil {
			return nil, err
		}
	}
	if bytes.Equal(texts[0], texts[1]) {
		return nil, nil
	}
	var fields [2]map[string]json.RawMessage
	for i, text := range texts {
		if err := json.Unmarshal(text, &fields[i]); err != nil {
			return nil, err
		}
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(fields[0])), maps.Keys(fields[1]))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return bytes.Equal(fields[0][key], fields[1][key]) }), nil
}

// Same reports whether two objects, of which either may be nil, mean the same.
func Same(a, b project.Object) bool {
	keys, err := differingKeys(a, b)
	return err == nil && len(keys) == 0
}
