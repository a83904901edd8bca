package server

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"weir/internal/api"
	"weir/internal/data/typeschema"
)

// jsonDialect describes types as encoding/json writes them.
type jsonDialect struct{ typeschema.Generator }

func newJSONDialect() *jsonDialect {
	d := &jsonDialect{}
	d.Generator = typeschema.Generator{Dialect: d, RefPrefix: "#/components/schemas/", Definitions: map[string]object{}}
	return d
}

// of describes a value that is never null.
func (d *jsonDialect) of(t reflect.Type) object { return d.Value(pointedTo(t), "") }

func pointedTo(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (d *jsonDialect) Value(t reflect.Type, tag reflect.StructTag) object {
	switch {
	case t.Kind() == reflect.Pointer:
		return typeschema.AnyOf(d.Standard(t, tag), object{"type": "null"})
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[api.Role]():
		return object{"type": "string", "enum": api.Roles}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return object{}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return d.Standard(reflect.TypeFor[string](), tag)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string", "contentEncoding": "base64"}
	}
	return d.Standard(t, tag)
}

func (*jsonDialect) Name(t reflect.Type) string { return t.Name() }

func (d *jsonDialect) Struct(t reflect.Type) object {
	var properties []typeschema.Property
	for _, field := range api.Fields(t) {
		properties = append(properties, propertyOf(t, field))
	}
	return d.Object(properties)
}

func propertyOf(owner reflect.Type, field reflect.StructField) typeschema.Property {
	omitted := strings.Contains(field.Tag.Get("json"), ",omit")
	// An embedded pointer that is nil takes its fields with it.
	behindPointer := len(field.Index) > 1 && owner.Field(field.Index[0]).Type.Kind() == reflect.Pointer
	p := typeschema.Property{Name: field.Name, Type: field.Type, Tag: field.Tag, Required: !omitted && !behindPointer}
	if omitted {
		p.Type = pointedTo(p.Type)
	}
	if fallback := field.Tag.Get("default"); json.Valid([]byte(fallback)) {
		p.Default = json.RawMessage(fallback)
	}
	return p
}
