package yamledit

import (
	"regexp"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"weir/internal/fault"
)

// Kind is the shape of a Value.
type Kind int

// The values of Kind.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Value is what a YAML node means, with its keys in order. A nil *Value reads as one that is missing.
type Value struct {
	Kind Kind
	// Text is a scalar's characters as typed.
	Text string
	// Bare marks a number or a truth value, which neither YAML nor JSON quotes.
	Bare bool
	// Keys has, in a Map, the key of each of Items.
	Keys  []string
	Items []*Value
}

// Text returns a scalar.
func Text(text string) *Value { return &Value{Kind: Scalar, Text: text} }

// Get returns the value of a key, or nil.
func (v *Value) Get(key string) *Value {
	if v != nil {
		if i := slices.Index(v.Keys, key); i >= 0 {
			return v.Items[i]
		}
	}
	return nil
}

// String returns a scalar's text, and otherwise nothing.
func (v *Value) String() string {
	if v == nil {
		return ""
	}
	return v.Text
}

// With returns a Map like v in which key has a value, or is missing for nil. A new key goes in at the given index.
func (v *Value) With(key string, value *Value, index int) *Value {
	with := &Value{Kind: Map}
	if v != nil && v.Kind == Map {
		with.Keys, with.Items = slices.Clone(v.Keys), slices.Clone(v.Items)
	}
	switch i := slices.Index(with.Keys, key); {
	case i >= 0 && value == nil:
		with.Keys, with.Items = slices.Delete(with.Keys, i, i+1), slices.Delete(with.Items, i, i+1)
	case i >= 0:
		with.Items[i] = value
	case value != nil:
		index = min(index, len(with.Keys))
		with.Keys, with.Items = slices.Insert(with.Keys, index, key), slices.Insert(with.Items, index, value)
	}
	return with
}

// MapScalars returns a copy of v with each scalar replaced. The path holds the keys that lead to it.
func (v *Value) MapScalars(replace func(path []string, scalar *Value) *Value, path ...string) *Value {
	if v.Kind == Scalar {
		return replace(path, v)
	}
	mapped := &Value{Kind: v.Kind, Keys: v.Keys}
	for i, item := range v.Items {
		inner := path
		if v.Kind == Map {
			inner = append(slices.Clip(path), v.Keys[i])
		}
		mapped.Items = append(mapped.Items, item.MapScalars(replace, inner...))
	}
	return mapped
}

// Equal reports whether two values read alike. The order of keys and the quoting of scalars don't count.
func (v *Value) Equal(other *Value) bool {
	switch {
	case v == other:
		return true
	case v == nil || other == nil || v.Kind != other.Kind || v.Text != other.Text || len(v.Items) != len(other.Items):
		return false
	case v.Kind == List || slices.Equal(v.Keys, other.Keys):
		return slices.EqualFunc(v.Items, other.Items, (*Value).Equal)
	}
	places := placesOf(other.Keys)
	for i, key := range v.Keys {
		if j, ok := places[key]; !ok || !v.Items[i].Equal(other.Items[j]) {
			return false
		}
	}
	return true
}

func placesOf(keys []string) map[string]int {
	places := make(map[string]int, len(keys))
	for i, key := range slices.Backward(keys) {
		places[key] = i
	}
	return places
}

// bare matches what JavaScript hands back with the same spelling, unlike 010, 1.0 or twenty digits.
var bare = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(true|false|0|-?[1-9]\d{0,14})$`) })

// The limits on a value, with its aliases written out.
const (
	maxDepth  = 32
	maxValues = 2_000_000
)

func tooLarge() error {
	return fault.Invalidf("the value passes the limit of %d levels or %d values", maxDepth, maxValues)
}

// reader turns nodes into values.
type reader struct {
	values map[*yaml.Node]*Value
	count  int
}

func (r *reader) read(n *yaml.Node, depth int) (*Value, error) {
	r.count++
	if depth > maxDepth || r.count > maxValues {
		return nil, tooLarge()
	}
	if n.Kind == yaml.AliasNode {
		v, err := r.read(n.Alias, depth)
		r.values[n] = v
		return v, err
	}
	v := &Value{}
	for _, inner := range n.Content {
		item, err := r.read(inner, depth+1)
		if err != nil {
			return nil, err
		}
		v.Items = append(v.Items, item)
	}
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.SequenceNode:
		v.Kind = List
	case n.Kind == yaml.MappingNode:
		v = pairUp(n, v.Items)
	case tag != "!!null":
		v.Kind, v.Text, v.Bare = Scalar, n.Value, tag != "!!str" && bare().MatchString(n.Value)
	}
	r.values[n] = v
	return v, nil
}

// pairUp makes a Map of keys and values in turn. Its own keys win over merged ones.
func pairUp(n *yaml.Node, items []*Value) *Value {
	v := &Value{Kind: Map}
	var merged []*Value
	for i := 0; i < len(items); i += 2 {
		switch value := items[i+1]; {
		case !isMerge(n.Content[i]):
			v.Keys, v.Items = append(v.Keys, n.Content[i].Value), append(v.Items, value)
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, other := range merged {
		for i, key := range other.Keys {
			if v.Get(key) == nil {
				v.Keys, v.Items = append(v.Keys, key), append(v.Items, other.Items[i])
			}
		}
	}
	return v
}

func isMerge(key *yaml.Node) bool { return key.ShortTag() == "!!merge" }
