// Package datasphere turns SAP Datasphere's JSON exports into weir's declarations.
//
// It converts an object whole or not at all, and says why not. Where weir has no
// exact counterpart for a part, the object gets a note.
package datasphere

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

type value = yamledit.Value

// Object is one of an export's objects, or a connection that they need.
type Object struct {
	// Kind is as in weir's files, such as task_chain, or else as in the export.
	Kind string
	// Name has no space for a connection.
	Name ident.Name
	// Value is nil if the object is not converted, and then Reason says why.
	Value  *value
	Reason string
	Notes  []string
	// SharedWith is a space that reads the object from another.
	SharedWith string
}

// Options say how to convert.
type Options struct {
	// Space takes all objects but those that Datasphere shared from another.
	Space string
	// Types are those that a connection may get.
	Types project.ConnectionTypes
	// Refused has the reason for each object that is to be left out.
	Refused map[ident.Name]string
	// StubSources makes open tables of all that lies in a source, so that the SQL on them can be checked without it.
	StubSources bool
	// Keywords are the words, in lower case, that SQL takes as a name only in quotes.
	Keywords map[string]bool
}

// converter is one conversion.
type converter struct {
	Options
	definitions *value
	// byName finds a definition, of which there may be thousands.
	byName  map[string]*value
	objects []*Object
	// writers has the flow that owns each table, and refreshed the views and remote tables that a chain runs.
	writers   map[string]string
	refreshed map[string]bool
	// current is the object at hand.
	current *Object
}

// refusal is why an object can't be converted.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// metadataKeys are the keys at the top of an export that hold no object.
var metadataKeys = []string{"version", "$version", "meta", "editorSettings", "i18n", "csnInteropEffective"}

// Convert returns the objects of an export. Flows come first, as a table's declaration depends on what writes it.
func (e *Export) Convert(options Options) []*Object {
	c := &converter{Options: options, definitions: e.root.Get("definitions"), byName: map[string]*value{}, writers: map[string]string{}, refreshed: map[string]bool{}}
	for name, definition := range pairs(c.definitions) {
		c.byName[name] = definition
	}
	sections := []struct {
		key, kind string
		convert   func(name string, v *value) (*value, error)
	}{
		{"replicationflows", "replication_flow", c.replicationFlow},
		{"transformationflows", "transformation_flow", c.transformationFlow},
		{"dataflows", "data_flow", c.dataFlow},
		{"taskchains", "task_chain", c.chain},
		{"definitions", "table", c.definition},
	}
	known := slices.Clone(metadataKeys)
	for _, section := range sections {
		known = append(known, section.key)
		for name, v := range pairs(e.root.Get(section.key)) {
			c.add(section.kind, name, v, section.convert)
		}
	}
	for key, section := range pairs(e.root) {
		for name := range pairs(section) {
			if !slices.Contains(known, key) {
				c.objects = append(c.objects, &Object{Kind: key, Name: ident.Name{Space: c.Space, Name: name}, Reason: "weir has nothing like " + key})
			}
		}
	}
	return c.objects
}

// add converts one object. One that gives no value and no error is part of another.
func (c *converter) add(kind, name string, v *value, convert func(string, *value) (*value, error)) {
	o := &Object{Kind: kind, Name: c.nameOf(name)}
	had := len(c.objects)
	c.current = o
	converted, err := convert(name, v)
	if reason := c.Refused[o.Name.Key()]; reason != "" && err == nil {
		err = refusal(reason)
	}
	switch label := labelOf(v); {
	case err != nil:
		o.Reason, o.Notes, c.objects = err.Error(), nil, c.objects[:had]
		for table, writer := range c.writers {
			if writer == name {
				delete(c.writers, table)
			}
		}
	case converted == nil:
		return
	case label != "" && label != name:
		o.Value = converted.With("description", text(label), 0)
	default:
		o.Value = converted
	}
	if o.Value != nil && o.Name.Space == c.Space && o.Name.Name != name {
		c.note("its name was %s", name)
	}
	c.objects = append(c.objects, o)
}

func (c *converter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.current.Notes, note) {
		c.current.Notes = append(c.current.Notes, note)
	}
}

var nameSanitizer = strings.NewReplacer(".", "_", "*", "_", "+", "_")

// nameOf returns an object's name in weir. One from another space has that in front.
func (c *converter) nameOf(name string) ident.Name {
	if prefix, rest, ok := strings.Cut(name, "."); ok && c.byName[prefix].Get("@DataWarehouse.space.name") != nil {
		return ident.Name{Space: nameSanitizer.Replace(prefix), Name: nameSanitizer.Replace(rest)}
	}
	return ident.Name{Space: c.Space, Name: nameSanitizer.Replace(name)}
}

// reference returns how a file of the export's space names an object.
func (c *converter) reference(name string) string {
	n := c.nameOf(name)
	if n.Space == c.Space {
		return n.Name
	}
	return n.String()
}

func labelOf(v *value) string {
	return cmp.Or(v.Get("@EndUserText.label").String(), v.Get("@Common.Label").String())
}
