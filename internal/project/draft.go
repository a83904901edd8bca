package project

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"weir/internal/project/secret"
)

// This file is what an editor of the project's files needs beside Load.

// Withheld stands for a secret that is typed in the files, wherever definitions are shown.
const Withheld = secret.Placeholder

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

// ShowConnection returns the JSON form of a connection given as YAML, in which secrets are Withheld.
// Keys that can't be read are missing, unless they are secret in another type of connection.
func (ts ConnectionTypes) ShowConnection(text string) (json.RawMessage, error) {
	n, err := parseValue(text)
	if err != nil {
		return nil, err
	}
	c := decodeConnection(newDecoder(), ts, "", n) // what is wrong is for Load to say
	shown := values{}
	for _, t := range ts {
		typed := valuesOf(n, reflect.TypeOf(t.Keys))
		for name, value := range t.redact(typed) {
			if _, isText := value.(string); isText && value != typed[name] {
				shown[name] = Withheld
			} else if !reflect.DeepEqual(value, typed[name]) {
				shown[name] = value
			}
		}
	}
	maps.Copy(shown, c.redacted)
	c.redacted = shown
	return json.Marshal(c)
}

// ParseSchedule reads a schedule given as YAML. Its errors name no place.
func ParseSchedule(text string) (*Schedule, error) {
	n, err := parseValue(text)
	if err != nil {
		return nil, err
	}
	s, l := new(Schedule), newLoader(Folder{})
	l.space = DefaultSpace
	l.structure(n, reflect.ValueOf(s).Elem(), &key{name: "the schedule"})
	if len(l.problems) == 0 {
		l.finishSchedule(s, Pos{})
	}
	if len(l.problems) > 0 {
		return nil, errors.Unwrap(l.problems[0])
	}
	return s, nil
}

// parseValue returns the value of a mapping's only key.
func parseValue(text string) (*node, error) {
	documents, err := parseYAML("", text, new(extent))
	if err != nil {
		return nil, err
	}
	return documents[0].entries[0].value, nil
}
