package transport

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/definitions/edit"
	"weir/internal/definitions/lineage"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// RunSettings returns what `weir set` has changed of a flow, by keys such as threads.source.
type RunSettings func(project.Object) (map[string]string, error)

// Undeclared has the tables that no file declares and no flow writes, by the Key of their names.
type Undeclared map[ident.Name]change.Schema

// openTable declares a table by its columns and key.
func openTable(schema change.Schema) *yamledit.Value {
	columns, key := &yamledit.Value{Kind: yamledit.List}, &yamledit.Value{Kind: yamledit.List}
	for _, column := range schema.Columns {
		columns.Items = append(columns.Items, new(yamledit.Value).With("name", yamledit.Text(column.Name), edit.AtEnd).With("type", yamledit.Text(string(column.Type)), edit.AtEnd))
	}
	table := new(yamledit.Value).With("open", &yamledit.Value{Kind: yamledit.Scalar, Text: "true", Bare: true}, edit.AtEnd)
	for _, name := range schema.Key {
		key.Items = append(key.Items, yamledit.Text(name))
	}
	if len(key.Items) > 0 {
		table = table.With("key", key, edit.AtEnd)
	}
	return table.With("columns", columns, edit.AtEnd)
}

// Export packs the named objects as they are in the project's environment, with all that they need to run.
func Export(p *project.Project, g *lineage.Graph, names []string, undeclared Undeclared, runSettings RunSettings) (result api.Package, err error) {
	c := closure{project: p, graph: g, taken: map[ident.Name]bool{}}
	for _, name := range names {
		nodes, err := g.Covered(name)
		for _, n := range nodes {
			err = errors.Join(err, c.add(n))
		}
		if err != nil {
			return result, err
		}
	}
	files, err := edit.Read(p.Folder)
	if err != nil {
		return result, err
	}
	all, err := itemsOf(p.Folder, files, true)
	if err != nil {
		return result, err
	}
	var items []edit.Item
	for _, item := range all {
		if item.Name.Space == "" || !c.taken[item.Key()] {
			continue
		}
		settings, err := runSettings(p.Object(item.Name))
		if err != nil {
			return result, err
		}
		if item.Kind == string(project.KindRemoteTable) { // Its declaration has no threads.
			maps.DeleteFunc(settings, func(key, _ string) bool { return strings.HasPrefix(key, "threads.") })
		}
		item.Value = withSettings(item.Value, settings)
		items = append(items, item)
	}
	for _, n := range g.Nodes() {
		if schema, ok := undeclared[n.Name.Key()]; ok && c.taken[n.Name.Key()] {
			items = append(items, edit.Item{Kind: string(project.KindTable), Name: n.Name, Value: openTable(schema)})
		}
	}
	if items, err = c.withDependencies(items, all); err != nil {
		return result, err
	}
	for _, item := range items {
		result.Objects = append(result.Objects, describe(item))
	}
	result.Content, err = pack(items)
	return result, err
}

// closure is the objects and tables that go into a package.
type closure struct {
	project *project.Project
	graph   *lineage.Graph
	taken   map[ident.Name]bool
}

// addRun takes what a task runs.
func (c closure) addRun(name string) error {
	if !project.IsSelection(name) {
		n, err := c.graph.Find(name)
		if err != nil {
			return err
		}
		return c.add(n)
	}
	steps, err := c.graph.Select(name)
	for _, step := range steps {
		if err == nil {
			err = c.add(c.graph.Node(step.Object.Head().Name))
		}
	}
	return err
}

// add takes a node with what it reads, the tables that it writes, and for a chain what that runs.
func (c closure) add(n *lineage.Node) error {
	if n == nil || c.taken[n.Name.Key()] {
		return nil
	}
	c.taken[n.Name.Key()] = true
	needed := slices.Clone(n.From)
	if n.Kind != string(project.KindTable) && n.Kind != string(project.KindView) {
		needed = append(needed, slices.DeleteFunc(slices.Clone(n.To), func(to *lineage.Node) bool { return to.Kind != string(project.KindTable) })...)
	}
	if chain, ok := n.Object.(*project.Chain); ok {
		for _, task := range chain.Tasks {
			if table := task.Table(); table != (ident.Name{}) {
				needed = append(needed, c.graph.Node(table))
			} else if task.Run == "" {
				continue
			} else if err := c.addRun(task.Run); err != nil {
				return err
			}
		}
	}
	for _, other := range needed {
		if err := c.add(other); err != nil {
			return err
		}
	}
	return nil
}

func withSettings(flow *yamledit.Value, settings map[string]string) *yamledit.Value {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		group, name, _ := strings.Cut(key, ".")
		value := &yamledit.Value{Kind: yamledit.Scalar, Text: settings[key], Bare: group == "threads"}
		flow = flow.With(group, flow.Get(group).With(name, value, edit.AtEnd), max(slices.Index(flow.Keys, "objects"), 0))
	}
	return flow
}

// withDependencies puts before the objects the settings that decide their results, what their spaces share with them, and their connections.
func (c closure) withDependencies(objects, all []edit.Item) (items []edit.Item, err error) {
	used, masks := map[string]bool{}, false
	for _, space := range c.project.DeclaredSpaces {
		if c.packs(space.Name) {
			used[ident.Fold(space.Connection)], used[ident.Fold(space.Runtime)] = true, true
		}
	}
	for _, object := range objects {
		object.Value.MapScalars(func(keys []string, v *yamledit.Value) *yamledit.Value {
			if len(keys) > 0 && keys[len(keys)-1] == "connection" {
				used[ident.Fold(v.Text)] = true
			}
			masks = masks || len(keys) > 0 && keys[len(keys)-1] == "mask"
			return v
		})
	}
	if zone := c.project.Declared.TimeZone; zone != "" {
		items = append(items, edit.Item{Kind: edit.Setting, Name: ident.Name{Name: "time_zone"}, Value: yamledit.Text(zone)})
	}
	if masks {
		items = append(items, edit.Item{Kind: edit.Setting, Name: ident.Name{Name: "mask_key"}, Value: yamledit.Text("${MASK_KEY}")})
	}
	for _, item := range all {
		switch {
		case item.Kind == edit.Connection && used[ident.Fold(item.Name.Name)]:
			if item.Value, err = edit.WithoutSecrets(c.project.Types, item.Name.Name, item.Value); err != nil {
				return nil, err
			}
			items = append(items, item)
		case item.Kind == edit.Space:
			item.Value = c.space(item)
			if item.Value != nil {
				items = append(items, item)
			}
		}
	}
	return append(items, objects...), nil
}

// packs reports whether the package has anything of a space, be it only a table that a flow of another space writes.
func (c closure) packs(space string) bool {
	for name := range c.taken {
		if name.Space == ident.Fold(space) {
			return true
		}
	}
	return false
}

// space returns a space's declaration, sharing only what is packed with the spaces that are, or nil if it has nothing in the package.
func (c closure) space(space edit.Item) *yamledit.Value {
	var share *yamledit.Value
	for other, names := range c.project.SpaceNamed(space.Name.Name).Share {
		for _, name := range names {
			if c.packs(other) && (strings.Contains(name, "*") || c.taken[ident.Name{Space: space.Name.Name, Name: name}.Key()]) {
				share = shared(share, other, name)
			}
		}
	}
	if v := space.Value.With("connections", nil, 0).With("share", share, edit.AtEnd); c.packs(space.Name.Name) && len(v.Keys) > 0 {
		return v
	}
	return nil
}

// shared returns a space's share with one more name for another space.
func shared(share *yamledit.Value, with, name string) *yamledit.Value {
	names := &yamledit.Value{Kind: yamledit.List}
	if share != nil {
		if i := ident.Index(share.Keys, with); i >= 0 {
			with, names.Items = share.Keys[i], slices.Clone(share.Items[i].Items)
		}
	}
	if !slices.ContainsFunc(names.Items, func(v *yamledit.Value) bool { return strings.EqualFold(v.Text, name) }) {
		names.Items = append(names.Items, yamledit.Text(name))
	}
	return share.With(with, names, edit.AtEnd)
}
