package edit

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// Draft is an edit that is worked out, but not saved.
type Draft struct {
	files *Files
	texts map[string]string
	// order is that of writing: a YAML file comes after all that it names.
	order []string
	// dotenv is the file that gets new variables, if any does.
	dotenv    string
	variables []string
	// itemLines has, for each file that Put has made, its items by their first lines.
	itemLines map[string]map[int]Item
}

func (dr *Draft) set(name, text string) {
	dr.texts[name], dr.order = text, append(dr.order, name)
}

// Folder returns the project as it would be.
func (dr *Draft) Folder() project.Folder { return dr.files.folder.With(dr.texts) }

// Draft works an edit into the files as they are now, so changes to other declarations are kept.
func (f *Files) Draft(r api.EditRequest) (*Draft, error) {
	d, name, err := f.find(r.Kind, r.Space, r.Name)
	if err == nil {
		err = f.checkRevision(r, d != nil)
	}
	if err == nil && d == nil {
		d, err = f.documentFor(r.Kind, r.Space)
	}
	if err != nil {
		return nil, err
	}
	dr := &Draft{files: f, texts: map[string]string{}}
	section := d.value().Get(sectionOf(r.Kind))
	if r.Remove {
		section = section.With(name, nil, 0)
	} else if section, err = dr.declare(d, section, name, r); err != nil {
		return nil, err
	}
	if len(section.Keys) == 0 && len(d.value().Keys) > 1 {
		section = nil
	}
	root := d.value().With(sectionOf(r.Kind), section, sectionIndex(d.value(), r.Kind))
	if r.Kind != Connection && ident.Fold(r.Space) != ident.Fold(d.space()) {
		root = root.With("space", yamledit.Text(r.Space), slices.Index(root.Keys, "name")+1)
	}
	text, err := d.file.Patch(d.index, root)
	dr.set(d.name, text)
	return dr, fault.At(d.name, err)
}

func (f *Files) checkRevision(r api.EditRequest, exists bool) error {
	switch {
	case r.Revision == "" && exists:
		return fault.Invalidf("there is a %s already", r.Name).Fix("choose another name")
	case r.Revision == "" && !r.Remove:
		return nil
	case !exists:
		return changedMeanwhile(r.Name)
	}
	now, err := f.Declaration(r.Kind, r.Space, r.Name)
	if err == nil && now.Revision != r.Revision {
		return changedMeanwhile(r.Name + " in " + now.File)
	}
	return err
}

func changedMeanwhile(what string) error {
	return api.Refuse(http.StatusConflict,
		fault.Invalidf("%s has changed on disk since it was read, so nothing was saved", what).Fix("load it again, and repeat your change"))
}

// declare returns the section with the declaration as it is to be, in the place that it had.
func (dr *Draft) declare(d *document, section *yamledit.Value, name string, r api.EditRequest) (*yamledit.Value, error) {
	value, err := yamledit.FromJSON(r.Value)
	if err != nil {
		return nil, err
	}
	if value.Kind != yamledit.Map {
		return nil, fault.Invalidf("the value of %s is not a mapping of keys to values", name)
	}
	old, newName := section.Get(name), cmp.Or(r.Rename, name)
	if newName != name && section.Get(newName) != nil {
		return nil, fault.Invalidf("there is a %s already", newName).Fix("choose another name")
	}
	if r.Kind == Connection {
		value, err = dr.draftSecrets(newName, old, value)
	} else {
		err = dr.draftScripts(d, old, value, r.Scripts)
	}
	section = section.With(name, value, AtEnd)
	section.Keys[slices.Index(section.Keys, name)] = newName
	return section, err
}

// AtEnd is the index at which a key is added after all others.
const AtEnd = 1 << 30

// sectionIndex returns the index of the first key that belongs below a kind's section.
func sectionIndex(root *yamledit.Value, kind string) int {
	later := kinds[slices.Index(kinds, kind)+1:]
	for i, key := range root.Keys {
		if slices.Contains(later, strings.TrimSuffix(key, "s")) {
			return i
		}
	}
	return AtEnd
}

var notInFileName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN_-]+`) })

// documentFor chooses the document for a new declaration: one of its space, and if
// possible with others of its kind. The first object gives weir.yaml its space.
func (f *Files) documentFor(kind, space string) (*document, error) {
	if kind != Connection && strings.TrimSpace(space) == "" {
		return nil, fault.Invalidf("a new object needs a space")
	}
	fitting := slices.DeleteFunc(slices.Clone(f.documents), func(d *document) bool {
		return kind != Connection && ident.Fold(d.space()) != ident.Fold(space)
	})
	if len(fitting) > 0 {
		return fitting[max(0, slices.IndexFunc(fitting, func(d *document) bool { return d.value().Get(sectionOf(kind)) != nil }))], nil
	}
	isObject := func(e api.Entry) bool { return e.Kind != Connection }
	if first := f.documents[0]; first.value().Get("space") == nil && !slices.ContainsFunc(f.Entries(), isObject) {
		return first, nil
	}
	name := path.Join(project.FlowsDir, notInFileName().ReplaceAllString(ident.Fold(space), "_"))
	for {
		found, err := f.content(name + ".yaml")
		if err != nil || !found.exists {
			empty, _ := yamledit.Parse("") // no text is valid YAML
			return &document{name + ".yaml", empty, 0}, err
		}
		name += "_"
	}
}
