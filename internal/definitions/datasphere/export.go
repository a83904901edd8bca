package datasphere

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"weir/internal/fault"
	"weir/internal/project/yamledit"
)

// maxDepth bounds the nesting of an export. Each join or filter of a view takes up to four levels.
const maxDepth = 500

// Export is a file that Datasphere has written.
type Export struct{ root *value }

// Parse reads an export.
func Parse(data []byte) (*Export, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return nil, fault.Invalidf("this is not UTF-8 text").Fix("import the JSON file as Datasphere wrote it, or a package from `weir export`")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		if int(syntax.Offset) >= len(data) {
			return nil, fault.Invalidf("the JSON is cut off").Fix("export it again")
		}
		return nil, fault.Invalidf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax).Fix("import the JSON file as Datasphere wrote it")
	}
	root, err := yamledit.FromDeepJSON(data, maxDepth)
	if err != nil {
		return nil, fault.Invalidf("the JSON is nested deeper than the limit of %d levels", maxDepth)
	}
	if !slices.ContainsFunc([]string{"definitions", "replicationflows", "transformationflows", "dataflows", "taskchains"}, func(key string) bool { return len(keys(root.Get(key))) > 0 }) {
		return nil, fault.Invalidf("this is not a Datasphere export: it has no definitions, flows or task chains").Fix("use Export to CSN/JSON File in the Data Builder")
	}
	return &Export{root}, nil
}

// The readers below take any value, also a missing one.

func keys(v *value) []string {
	if v == nil {
		return nil
	}
	return v.Keys
}

func pairs(v *value) iter.Seq2[string, *value] {
	return func(yield func(string, *value) bool) {
		for i, key := range keys(v) {
			if !yield(key, v.Items[i]) {
				return
			}
		}
	}
}

func items(v *value) []*value {
	if v == nil || v.Kind != yamledit.List {
		return nil
	}
	return v.Items
}

func first(v *value) *value {
	if all := items(v); len(all) > 0 {
		return all[0]
	}
	return nil
}

func at(v *value, path ...string) *value {
	for _, key := range path {
		v = v.Get(key)
	}
	return v
}

func isTrue(v *value) bool { return v.String() == "true" }

// text returns nil for the empty text, which object leaves out.
func text(s string) *value {
	if s == "" {
		return nil
	}
	return yamledit.Text(s)
}

func flag(on bool) *value {
	if !on {
		return nil
	}
	return &value{Kind: yamledit.Scalar, Text: "true", Bare: true}
}

// list keeps a missing item as an empty one, for the check to refuse.
func list(values ...*value) *value {
	if len(values) == 0 {
		return nil
	}
	for i, v := range values {
		values[i] = cmp.Or(v, &value{Kind: yamledit.Map})
	}
	return &value{Kind: yamledit.List, Items: values}
}

func texts(all []string) *value {
	values := make([]*value, len(all))
	for i, s := range all {
		values[i] = yamledit.Text(s)
	}
	return list(values...)
}

// field is a key of a mapping.
type field struct {
	key   string
	value *value
}

// object returns a mapping of the fields that have a value, or nil if none has.
func object(fields ...field) (v *value) {
	for _, f := range fields {
		if f.value == nil {
			continue
		}
		if v == nil {
			v = &value{Kind: yamledit.Map}
		}
		v.Keys, v.Items = append(v.Keys, f.key), append(v.Items, f.value)
	}
	return v
}
