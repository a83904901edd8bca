// Package edit changes a project's files for the web app, one declaration at a time.
//
// It writes only YAML, SQL and Python files inside the project, and .env. It
// never writes over what has changed since it was read, and never shows a secret.
package edit

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// Connection is the kind of a connection's declaration, which belongs to no space.
const Connection = api.ConnectionKind

// kinds are in the order in which a file has their sections.
var kinds = []string{
	Connection, "table", "view", "remote_table", "replication_flow", "transformation_flow", "data_flow", "procedure", "task_chain",
}

// IsObjectKind reports whether a file has a section for objects of a kind.
func IsObjectKind(kind string) bool { return kind != Connection && slices.Contains(kinds, kind) }

func sectionOf(kind string) string { return kind + "s" }

// Files is a project's YAML as it was read.
type Files struct {
	folder    project.Folder
	documents []*document
	// read has each file as it was found, by its name from the project's top.
	read map[string]content
	// parseErr says why some file is missing from documents.
	parseErr error
}

// content is a file's text, unless it does not exist.
type content struct {
	text   string
	exists bool
}

// document is one YAML document of a file.
type document struct {
	name  string
	file  *yamledit.File
	index int
}

func (d *document) value() *yamledit.Value { return d.file.Documents[d.index] }

func (d *document) space() string {
	return cmp.Or(d.value().Get("space").String(), project.DefaultSpace)
}

// Read parses the files of a project, which need not be valid.
func Read(folder project.Folder) (*Files, error) {
	names, err := folder.Files()
	if err != nil {
		return nil, err
	}
	f := &Files{folder: folder, read: map[string]content{}}
	for _, name := range names {
		found, err := f.content(name)
		if err != nil {
			return nil, err
		}
		file, err := yamledit.Parse(found.text)
		if err != nil {
			f.parseErr = fault.Private(fault.At(name, err))
			continue
		}
		for i := range file.Documents {
			f.documents = append(f.documents, &document{name, file, i})
		}
	}
	return f, nil
}

// content reads a file once.
func (f *Files) content(name string) (content, error) {
	if found, ok := f.read[name]; ok {
		return found, nil
	}
	found, err := readFile(f.folder, name)
	if err == nil {
		f.read[name] = found
	}
	return found, err
}

func readFile(folder project.Folder, name string) (content, error) {
	data, err := folder.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return content{}, nil
	}
	return content{string(data), true}, err
}

// ParseError says why a file is missing from Entries, if one is.
func (f *Files) ParseError() error { return f.parseErr }

// Entries lists the declarations, in the order of the files.
func (f *Files) Entries() []api.Entry {
	entries := []api.Entry{}
	for _, d := range f.documents {
		for _, kind := range kinds {
			if section := d.value().Get(sectionOf(kind)); section != nil {
				for i, name := range section.Keys {
					entries = append(entries, d.entry(kind, name, section.Items[i]))
				}
			}
		}
	}
	return entries
}

// Spaces lists those that a file names, the default one first.
func (f *Files) Spaces() []string {
	spaces := []string{}
	for _, d := range f.documents {
		names := []string{d.space()}
		if declared := d.value().Get("spaces"); declared != nil {
			names = append(names, declared.Keys...)
		}
		for _, name := range names {
			if ident.Index(spaces, name) < 0 {
				spaces = append(spaces, name)
			}
		}
	}
	return spaces
}

func (d *document) entry(kind, name string, value *yamledit.Value) api.Entry {
	entry := api.Entry{Kind: kind, Name: ident.Name{Name: name}, File: d.name, Description: value.Get("description").String()}
	if kind == Connection {
		entry.Type = value.Get("type").String()
	} else {
		entry.Space = d.space()
	}
	return entry
}

// find returns the document that has a declaration, and its name as that spells it.
func (f *Files) find(kind, space, name string) (*document, string, error) {
	if !slices.Contains(kinds, kind) {
		return nil, "", fault.Invalidf("there is no kind %s", kind).Fix("use one of %s", strings.Join(kinds, ", "))
	}
	for _, d := range f.documents {
		section := d.value().Get(sectionOf(kind))
		if section == nil || kind != Connection && ident.Fold(d.space()) != ident.Fold(space) {
			continue
		}
		if i := ident.Index(section.Keys, name); i >= 0 {
			return d, section.Keys[i], nil
		}
	}
	return nil, name, f.parseErr
}
