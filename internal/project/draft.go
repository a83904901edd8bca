package project

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// This file is what an editor of the project's files needs beside Load.

// Withheld stands for a secret that is typed in the files, wherever definitions are shown.
const Withheld = withheld

// With returns the folder as it would be if some files, named from its top, had other texts.
func (f Folder) With(texts map[string]string) Folder {
	f.unsaved = &texts
	return f
}

// Read returns a file's bytes, as unsaved or else on disk.
func (f Folder) Read(name string) ([]byte, error) {
	if f.unsaved != nil {
		if text, ok := (*f.unsaved)[name]; ok {
			return []byte(text), nil
		}
	}
	return readBounded(f.abs(name))
}

// Files names the YAML files that Load reads, from the project's top.
func (f Folder) Files() ([]string, error) {
	flows, err := f.yamlFiles(FlowsDir, nil)
	if f.unsaved != nil {
		for _, name := range slices.Sorted(maps.Keys(*f.unsaved)) {
			if strings.HasPrefix(name, FlowsDir+"/") && strings.HasSuffix(name, ".yaml") && !slices.Contains(flows, name) {
				flows = append(flows, name)
			}
		}
	}
	return slices.Concat([]string{MainFile}, flows), err
}

// HasVariable reports whether ${name} is set, or may be in a .env file that can't be read.
func (f Folder) HasVariable(name string) bool {
	v := &variables{folder: f}
	v.lookup(name)
	return len(v.problems) == 0 || v.broken
}

// ConnectionKeys returns for each type of connection the keys that it takes beside type and description.
func ConnectionKeys() map[string][]string { return maps.Clone(keysOfType) }

// ShowConnection returns the JSON form of a connection given as YAML, in which
// secrets are Withheld. Keys that can't be read are missing.
func ShowConnection(text string) (json.RawMessage, error) {
	var c Connection
	_ = decodeText(text, &c, "the connection") // what is wrong is for Load to say
	return json.Marshal(c)
}

// ParseSchedule reads a schedule given as YAML.
func ParseSchedule(text string) (*Schedule, error) {
	s := new(Schedule)
	return s, decodeText(text, s, "the schedule")
}

// decodeText reads the value of a mapping's only key. Its errors name no place.
func decodeText(text string, into any, name string) error {
	l := newLoader(Folder{})
	documents, err := parseYAML("", text, &l.total)
	if err != nil {
		return err
	}
	l.structure(documents[0].entries[0].value, reflect.ValueOf(into).Elem(), &key{name: name})
	if s, ok := into.(*Schedule); ok && len(l.problems) == 0 {
		l.finishSchedule(s, Pos{})
	}
	if len(l.problems) > 0 {
		return errors.Unwrap(l.problems[0])
	}
	return nil
}
