package edit

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// The kinds of Item that are neither an object nor a connection.
const (
	Setting = "setting"
	Space   = "space"
)

// Item is a declaration, a space or one of the settings. Only an object's name has a space.
type Item struct {
	Kind  string
	Name  ident.Name
	Value *yamledit.Value
}

// Key is equal for items of which a project can have only one.
func (i Item) Key() ident.Name {
	if i.Name.Space == "" {
		return ident.Name{Space: "_" + i.Kind, Name: ident.Fold(i.Name.Name)}
	}
	return i.Name.Key()
}

// Items returns the settings and spaces, as they are typed.
func (f *Files) Items() (items []Item) {
	for _, d := range f.documents {
		for _, kind := range []string{Setting, Space} {
			if section := d.value().Get(sectionOf(kind)); section != nil {
				for i, name := range section.Keys {
					items = append(items, Item{kind, ident.Name{Name: name}, section.Items[i]})
				}
			}
		}
	}
	return items
}

// Render returns one file's text for items, of which the objects are in one space, and the line at which each begins.
func Render(items []Item) (text string, lines map[int]Item) {
	var file strings.Builder
	lines, line := map[int]Item{}, 1
	write := func(text string) {
		file.WriteString(text)
		line += strings.Count(text, "\n")
	}
	if i := slices.IndexFunc(items, func(item Item) bool { return item.Name.Space != "" }); i >= 0 {
		write(yamledit.Render("space", yamledit.Text(items[i].Name.Space)))
	}
	for _, kind := range slices.Concat([]string{Setting, Space}, kinds) {
		head := sectionOf(kind) + ":\n"
		for n, item := range slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.Kind != kind }) {
			if line > 1 && (n == 0 || item.Name.Space != "") {
				write("\n")
			}
			if n == 0 {
				write(head)
			}
			lines[line] = item
			write(strings.TrimPrefix(yamledit.Render(sectionOf(kind), new(yamledit.Value).With(item.Name.Name, item.Value, 0)), head))
		}
	}
	return file.String(), lines
}

// BySpace divides items into those of one file each. What has no space goes with the first.
func BySpace(items []Item) (groups [][]Item) {
	var spaces []string
	for _, item := range items {
		if item.Name.Space != "" && ident.Index(spaces, item.Name.Space) < 0 {
			spaces = append(spaces, item.Name.Space)
		}
	}
	groups = make([][]Item, max(len(spaces), min(len(items), 1)))
	for _, item := range items {
		i := max(ident.Index(spaces, item.Name.Space), 0)
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Put drafts items into the files. One that they have is changed where it stands, or removed if it has no value.
// The others go to new files named after stem.
func (f *Files) Put(items []Item, stem string) (*Draft, error) {
	dr := &Draft{files: f, texts: map[string]string{}, itemLines: map[string]map[int]Item{}}
	var fresh []Item
	for _, item := range items {
		if found, err := dr.replace(item); err != nil {
			return nil, err
		} else if !found {
			fresh = append(fresh, item)
		}
	}
	for i, group := range BySpace(fresh) {
		name := cmp.Or(notInFileName().ReplaceAllString(stem, "_"), "imported")
		if i > 0 {
			name += "_" + notInFileName().ReplaceAllString(ident.Fold(group[0].Name.Space), "_")
		}
		name, err := dr.freeName(path.Join(project.FlowsDir, name))
		if err != nil {
			return nil, err
		}
		text, lines := Render(group)
		dr.itemLines[name] = lines
		dr.set(name, text)
	}
	return dr, nil
}

func (dr *Draft) freeName(stem string) (string, error) {
	for n, name := 2, stem+".yaml"; ; n, name = n+1, fmt.Sprintf("%s_%d.yaml", stem, n) {
		if found, err := dr.files.content(name); err != nil || !found.exists && dr.texts[name] == "" {
			return name, err
		}
	}
}

// replace changes an item in the file that has it, if one does.
func (dr *Draft) replace(item Item) (found bool, err error) {
	for _, d := range dr.files.documents {
		section := d.value().Get(sectionOf(item.Kind))
		if section == nil || item.Name.Space != "" && ident.Fold(d.space()) != ident.Fold(item.Name.Space) || ident.Index(section.Keys, item.Name.Name) < 0 {
			continue
		}
		file, name := d.file, section.Keys[ident.Index(section.Keys, item.Name.Name)]
		text, drafted := dr.texts[d.name]
		if drafted {
			if file, err = yamledit.Parse(text); err != nil {
				return false, err
			}
		}
		root := file.Documents[d.index]
		if text, err = file.Patch(d.index, root.With(sectionOf(item.Kind), root.Get(sectionOf(item.Kind)).With(name, item.Value, 0), 0)); drafted {
			dr.texts[d.name] = text
		} else {
			dr.set(d.name, text)
		}
		return true, fault.At(d.name, err)
	}
	return false, nil
}

// Files names those that the draft writes.
func (dr *Draft) Files() []string { return append([]string{}, dr.order...) }

// ItemAt returns the item that Put has written to a line of a new file.
func (dr *Draft) ItemAt(file string, line int) (item Item, ok bool) {
	for ; line > 0 && !ok && dr.itemLines[file] != nil; line-- {
		item, ok = dr.itemLines[file][line]
	}
	return item, ok
}

// WithoutSecrets returns a connection with a variable in place of each value that holds a secret.
func WithoutSecrets(types project.ConnectionTypes, name string, connection *yamledit.Value) (*yamledit.Value, error) {
	shown, err := redact(types, connection)
	if err != nil {
		return nil, err
	}
	return shown.MapScalars(func(path []string, v *yamledit.Value) *yamledit.Value {
		if strings.Contains(v.Text, project.Withheld) {
			return yamledit.Text("${" + project.VariableFor(name, strings.Join(path, "_")) + "}")
		}
		return v
	}), nil
}
