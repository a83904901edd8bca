// Package typeschema makes JSON Schemas from Go types: those of the API, and those of a project's files.
package typeschema

import (
	"encoding/json"
	"reflect"
	"strings"
)

// Schema is a JSON Schema.
type Schema = map[string]any

// Dialect is how a format, such as the API's JSON or the project's YAML, writes Go's values.
type Dialect interface {
	// Value describes a type, whose field has the tag. For most types it starts from Generator.Standard.
	Value(t reflect.Type, tag reflect.StructTag) Schema
	// Struct describes the keys of a struct, by Generator.Object.
	Struct(t reflect.Type) Schema
	// Name returns the name of a struct's definition, or "" to describe it in place.
	Name(t reflect.Type) string
}

// Generator describes types in a dialect, and collects the definitions of the structs among them.
type Generator struct {
	Dialect Dialect
	// RefPrefix says where the document has Definitions.
	RefPrefix   string
	Definitions map[string]Schema
}

// Standard describes a type by its kind, and by the tags enum:"a,b" and range:"1,9".
func (g Generator) Standard(t reflect.Type, tag reflect.StructTag) Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return g.Dialect.Value(t.Elem(), tag)
	case reflect.Interface:
		return Schema{}
	case reflect.Bool:
		return Schema{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return Schema{"type": "number"}
	case reflect.String:
		if values := tag.Get("enum"); values != "" {
			return Schema{"type": "string", "enum": strings.Split(values, ",")}
		}
		return Schema{"type": "string"}
	case reflect.Slice, reflect.Array:
		return Schema{"type": "array", "items": g.Dialect.Value(t.Elem(), tag)}
	case reflect.Map:
		return Schema{"type": "object", "additionalProperties": g.Dialect.Value(t.Elem(), tag)}
	case reflect.Struct:
		return g.define(t)
	default:
		if least, most, ok := strings.Cut(tag.Get("range"), ","); ok {
			return Schema{"type": "integer", "minimum": json.Number(least), "maximum": json.Number(most)}
		}
		return Schema{"type": "integer", "format": "int64"}
	}
}

func (g Generator) define(t reflect.Type) Schema {
	name := g.Dialect.Name(t)
	if name == "" {
		return g.Dialect.Struct(t)
	}
	if _, known := g.Definitions[name]; !known {
		g.Definitions[name] = nil // It may contain itself.
		g.Definitions[name] = g.Dialect.Struct(t)
	}
	return g.Ref(name)
}

// Ref refers to one of the Definitions.
func (g Generator) Ref(name string) Schema { return Schema{"$ref": g.RefPrefix + name} }

// Property is a key of an object.
type Property struct {
	Name        string
	Type        reflect.Type
	Tag         reflect.StructTag
	Required    bool
	Description string
	// Default is nil if there is none.
	Default any
}

// Property describes the value of a key.
func (g Generator) Property(p Property) Schema {
	schema := g.Dialect.Value(p.Type, p.Tag)
	if p.Description != "" {
		schema["description"] = p.Description
	}
	if p.Default != nil {
		schema["default"] = p.Default
	}
	return schema
}

// Object describes a mapping. Properties of the same name are alternatives.
func (g Generator) Object(properties []Property) Schema {
	described := Schema{}
	var required []string
	for _, p := range properties {
		schema := g.Property(p)
		if other, ok := described[p.Name].(Schema); ok {
			schema = AnyOf(other, schema)
		}
		described[p.Name] = schema
		if p.Required {
			required = append(required, p.Name)
		}
	}
	object := Schema{"type": "object", "properties": described}
	if len(required) > 0 {
		object["required"] = required
	}
	return object
}

// AnyOf describes a value that has one of several forms.
func AnyOf(forms ...Schema) Schema { return Schema{"anyOf": forms} }
