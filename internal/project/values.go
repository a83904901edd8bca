package project

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// values holds a mapping as it is typed, variables and all. Each value is a string, a []any or a values.
type values = map[string]any

// valuesOf returns what a mapping sets of a struct's keys. It leaves out empty values, and those of the wrong form.
func valuesOf(n *node, t reflect.Type) values {
	found := values{}
	for _, k := range shapeOf(t).keys {
		inner := n.get(k.name)
		if inner.isNull() {
			continue
		}
		if value := valueOf(inner, k.field.Type); value != nil && value != "" {
			found[k.name] = value
		}
	}
	return found
}

func valueOf(n *node, t reflect.Type) any {
	mapping := values{}
	switch t.Kind() {
	case reflect.Pointer:
		return valueOf(n, t.Elem())
	case reflect.Slice:
		var list []any
		for _, item := range n.asList() {
			list = append(list, valueOf(item, t.Elem()))
		}
		if list == nil {
			return nil
		}
		return list
	case reflect.Struct:
		mapping = valuesOf(n, t)
	case reflect.Map:
		for _, e := range n.pairs() {
			mapping[e.key.text] = valueOf(e.value, t.Elem())
		}
	default:
		if n.kind == scalarNode {
			return n.text
		}
	}
	if len(mapping) == 0 {
		return nil
	}
	return mapping
}

// nodeOf is the reverse of valueOf. Its nodes have no place.
func nodeOf(value any) *node {
	switch value := value.(type) {
	case values:
		n := &node{kind: mappingNode}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			n.entries = append(n.entries, entry{nodeOf(name), nodeOf(value[name])})
		}
		return n
	case []any:
		n := &node{kind: sequenceNode}
		for _, item := range value {
			n.items = append(n.items, nodeOf(item))
		}
		return n
	}
	text, _ := value.(string)
	return &node{kind: scalarNode, text: text}
}

// textMapper returns what replaces a text. The text belongs to the key k, and path tells it from all others in its mapping.
type textMapper = func(k *key, path, text string) string

// mapTexts returns a copy of the values of a struct's keys, with each text replaced.
func mapTexts(all values, t reflect.Type, prefix string, replace textMapper) values {
	mapped := values{}
	for _, k := range shapeOf(t).keys {
		if value, ok := all[k.name]; ok {
			mapped[k.name] = mapValue(value, k.field.Type, k, prefix+k.name, replace)
		}
	}
	return mapped
}

func mapValue(value any, t reflect.Type, k *key, path string, replace textMapper) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case string:
		return replace(k, path, value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = mapValue(item, t.Elem(), k, path+"."+strconv.Itoa(i), replace)
		}
		return list
	case values:
		if t.Kind() == reflect.Struct {
			return mapTexts(value, t, path+".", replace)
		}
		mapping := values{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			mapping[name] = mapValue(value[name], t.Elem(), k, path+"."+name, replace)
		}
		return mapping
	}
	return value
}
