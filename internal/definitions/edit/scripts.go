package edit

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project/yamledit"
)

// scriptKeys are the keys that name a file, each with the ending of such files.
var scriptKeys = map[string]string{"sql_file": ".sql", "python": ".py"}

// scriptsNamed returns the files that a declaration or its steps name, each with the ending that it should have.
func scriptsNamed(value *yamledit.Value) map[string]string {
	named := map[string]string{}
	holders := []*yamledit.Value{value}
	if steps := value.Get("steps"); steps != nil {
		holders = append(holders, steps.Items...)
	}
	for _, holder := range holders {
		for key, ending := range scriptKeys {
			// A script may also stand in the YAML itself.
			if name := holder.Get(key).String(); name != "" && (key != "python" || !strings.ContainsAny(name, "\n(=")) {
				named[name] = ending
			}
		}
	}
	return named
}

// NamesNewScript reports whether an edit has its declaration name a file that it did not name before.
func (f *Files) NamesNewScript(r api.EditRequest) bool {
	var old *yamledit.Value
	if d, name, _ := f.find(r.Kind, r.Space, r.Name); d != nil {
		old = d.value().Get(sectionOf(r.Kind)).Get(name)
	}
	value, _ := yamledit.FromJSON(r.Value) // Draft says what is wrong with it
	had := scriptsNamed(old)
	for name, ending := range scriptsNamed(value) {
		if had[name] != ending {
			return true
		}
	}
	return false
}

// locate finds a script as loading does: beside the YAML file, or else from the project's top. A new one goes beside.
func (f *Files) locate(d *document, typed, ending string) (string, error) {
	slashed := strings.ReplaceAll(typed, `\`, "/")
	beside := path.Join(path.Dir(d.name), slashed)
	if !strings.EqualFold(path.Ext(slashed), ending) || path.IsAbs(slashed) {
		return "", fault.Invalidf("%s is not a %s file inside the project", typed, ending).Fix("name one such as step%s", ending)
	}
	for _, name := range []string{beside, path.Clean(slashed)} {
		if name != beside && !filepath.IsLocal(name) {
			break
		}
		if _, err := resolve(f.folder.Dir, name); err != nil {
			return "", err
		}
		if found, err := f.content(name); err != nil || found.exists {
			return name, err
		}
	}
	return beside, nil
}

// scripts returns the text of those of a declaration's scripts that may be edited.
func (f *Files) scripts(d *document, value *yamledit.Value) (map[string]string, error) {
	texts := map[string]string{}
	for typed, ending := range scriptsNamed(value) {
		name, err := f.locate(d, typed, ending)
		if fault.KindOf(err) == fault.Invalid {
			continue
		} else if err != nil {
			return nil, err
		}
		if found := f.read[name]; found.exists {
			texts[typed] = strings.ReplaceAll(found.text, "\r\n", "\n")
		}
	}
	return texts, nil
}

// draftScripts adds the texts of scripts to a draft. A declaration can't come to name a
// file that may not be edited, nor write over one that it did not have when it was read.
func (dr *Draft) draftScripts(d *document, old, value *yamledit.Value, texts map[string]string) error {
	had, named := scriptsNamed(old), scriptsNamed(value)
	for _, typed := range slices.Sorted(maps.Keys(named)) {
		text, given := texts[typed]
		if !given && had[typed] == named[typed] {
			continue
		}
		name, err := dr.files.locate(d, typed, named[typed])
		if err != nil {
			return err
		}
		found := dr.files.read[name]
		switch {
		case !given || strings.ReplaceAll(found.text, "\r\n", "\n") == text:
			continue
		case found.exists && had[typed] == "":
			return fault.Invalidf("%s exists already", name).Fix("choose another name for the script")
		case strings.Contains(found.text, "\r\n"):
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		dr.set(name, text)
	}
	return nil
}
