package project

import (
	_ "embed"
	"encoding/json"
	"path"
	"reflect"

	"weir/internal/data/ident"
	"weir/internal/data/typeschema"
)

// SchemaFile is the name under which a project keeps Schema for editors.
const SchemaFile = "weir.schema.json"

// Schema is the JSON Schema of the project's files: KeyDocs.Schema, for the connectors of cmd/weir.
//
//go:embed weir.schema.json
var Schema []byte

type schema = typeschema.Schema

// Schema returns the JSON Schema of the project's files.
func (docs KeyDocs) Schema() ([]byte, error) {
	if err := docs.Types.checkDeclarations(); err != nil {
		return nil, err
	}
	d := newYAMLDialect(docs, map[string]schema{})
	root := d.Struct(reflect.TypeFor[file]())
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", "weir project", d.Definitions
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// yamlDialect describes types as the decoder reads them.
type yamlDialect struct {
	typeschema.Generator
	docs KeyDocs
	// variables is set where any value may be a ${VAR}.
	variables bool
}

func newYAMLDialect(docs KeyDocs, definitions map[string]schema) *yamlDialect {
	d := &yamlDialect{docs: docs}
	d.Generator = typeschema.Generator{Dialect: d, RefPrefix: "#/definitions/", Definitions: definitions}
	return d
}

// anyScalar describes text, which the decoder takes as it is typed, whatever YAML would make of it.
func anyScalar() schema { return schema{"type": []string{"string", "number", "boolean", "null"}} }

func (d *yamlDialect) Value(t reflect.Type, tag reflect.StructTag) schema {
	switch t {
	case reflect.TypeFor[SQL](), reflect.TypeFor[ident.Name]():
		return anyScalar()
	case reflect.TypeFor[Duration]():
		return d.orVariable(schema{"type": []string{"string", "integer"}, "pattern": `^(0|([0-9.]+ ?(d|h|m|s|ms|us|ns) ?)+)$`})
	case reflect.TypeFor[Steps]():
		return d.Value(reflect.TypeFor[map[string]Step](), tag)
	case reflect.TypeFor[Expressions]():
		named := schema{"type": "object", "additionalProperties": anyScalar()}
		return typeschema.AnyOf(anyScalar(), named, schema{"type": "array", "items": typeschema.AnyOf(anyScalar(), named)})
	case reflect.TypeFor[JSON]():
		return schema{}
	case reflect.TypeFor[*node]():
		return d.override(tag.Get("json"))
	}
	standard := d.Standard(t, tag)
	switch t.Kind() {
	case reflect.Bool, reflect.Int:
		return d.orVariable(standard)
	case reflect.String:
		if standard["enum"] == nil {
			return anyScalar()
		}
		return d.orVariable(schema{"enum": standard["enum"]})
	case reflect.Slice:
		return typeschema.AnyOf(standard, d.Value(t.Elem(), tag))
	case reflect.Map:
		standard["type"] = []string{"object", "null"}
	case reflect.Struct:
		// In draft 7, a description beside a $ref does not count.
		forms := []schema{standard}
		if short := shapeOf(t).short; short != nil {
			forms = append(forms, d.Value(short.field.Type, short.field.Tag))
		}
		return typeschema.AnyOf(forms...)
	default:
	}
	return standard
}

func (d *yamlDialect) orVariable(value schema) schema {
	if d.variables {
		return typeschema.AnyOf(schema{"type": "string", "pattern": `\$\{`}, value)
	}
	return value
}

// Name puts its package before a connector's struct.
func (*yamlDialect) Name(t reflect.Type) string {
	if t.Name() == "" || t.PkgPath() == reflect.TypeFor[file]().PkgPath() {
		return t.Name()
	}
	return path.Base(t.PkgPath()) + "." + t.Name()
}

func (d *yamlDialect) Struct(t reflect.Type) schema {
	if t == reflect.TypeFor[Connection]() {
		return d.connection()
	}
	return d.mapping(d.docs.keysOf(t))
}

func (d *yamlDialect) mapping(keys []keyDoc) schema {
	properties := make([]typeschema.Property, len(keys))
	for i, k := range keys {
		properties[i] = k.Property
	}
	mapping := d.Object(properties)
	mapping["type"], mapping["additionalProperties"] = []string{"object", "null"}, false
	return mapping
}

// connection describes the common keys, and for each type refers to a definition TYPE_connection, where the web app looks for its form.
func (d *yamlDialect) connection() schema {
	var cases []schema
	for _, t := range d.docs.Types {
		name := t.Name + "_connection"
		d.Definitions[name] = d.connectionOf(t)
		isOfType := schema{"required": []string{"type"}, "properties": schema{"type": schema{"const": t.Name}}}
		cases = append(cases, schema{"if": isOfType, "then": d.Ref(name)})
	}
	common := d.mapping(d.docs.keysOf(reflect.TypeFor[Connection]()))
	common["allOf"] = cases
	delete(common, "additionalProperties")
	return common
}

func (d *yamlDialect) connectionOf(t *ConnectionType) schema {
	withVariables := newYAMLDialect(d.docs, d.Definitions)
	withVariables.variables = true
	mapping := withVariables.mapping(d.docs.connectionKeys(t))
	for _, name := range commonKeys {
		mapping["properties"].(schema)[name] = schema{}
	}
	return mapping
}

// override describes a key of an environment. What it sets is merged with the rest, so no key is required.
func (d *yamlDialect) override(name string) schema {
	switch name {
	case "settings":
		return d.Struct(reflect.TypeFor[DeclaredSettings]())
	case "connections":
		var forms []schema
		for _, t := range d.docs.Types {
			form := d.connectionOf(t)
			delete(form, "required")
			forms = append(forms, form)
		}
		return schema{"type": "object", "additionalProperties": typeschema.AnyOf(forms...)}
	}
	return schema{"type": "object", "additionalProperties": schema{"type": "object"}}
}
