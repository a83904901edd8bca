package odata

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"weir/internal/data/jsonscan"
)

// The columns for what the declared properties do not say of an entity or a complex value.
const (
	typeColumn    = "odata_type"
	dynamicColumn = "odata_dynamic"
)

// structure is what a value of an entity type or a complex type may hold, given that it may be of a derived type.
type structure struct {
	// properties starts with the type's own, and own is their number.
	properties []edmProperty
	own        int
	// declared has their names, and those of navigation properties.
	declared map[string]bool
	// varies is set if other types derive from it, and open if any has dynamic properties.
	varies, open bool
}

// lineage returns a type after those that it derives from.
func (s *service) lineage(name string) (types []*edmType) {
	for t := s.types[name]; t != nil && len(types) < maxNesting*maxNesting && !slices.Contains(types, t); t = s.types[t.Base] {
		types = slices.Insert(types, 0, t)
	}
	return types
}

func (s *service) structureOf(name string) *structure {
	all := &structure{declared: map[string]bool{}}
	lineage := s.lineage(name)
	for _, t := range lineage {
		all.properties = append(all.properties, t.Properties...)
		all.declare(t)
	}
	all.own = len(all.properties)
	// A type has one base, so only a cycle in the inheritance could reach a type twice.
	for next := slices.Clone(s.types[name].derived); len(next) > 0; next = next[1:] {
		if t := next[0]; !slices.Contains(lineage, t) {
			all.derive(t)
			next = append(next, t.derived...)
		}
	}
	return all
}

func (s *structure) declare(t *edmType) {
	s.open = s.open || t.Open == "true"
	for _, p := range slices.Concat(t.Properties, t.Navigations) {
		s.declared[p.Name] = true
	}
}

// derive adds a derived type. Properties of one name share a column, which is text if their types differ.
func (s *structure) derive(t *edmType) {
	s.varies = true
	s.declare(t)
	for _, p := range t.Properties {
		at := slices.IndexFunc(s.properties, func(other edmProperty) bool { return other.Name == p.Name })
		if at < 0 {
			s.properties = append(s.properties, p)
		} else if at >= s.own && s.properties[at] != p {
			s.properties[at] = edmProperty{Name: p.Name, Type: "Edm.String"}
		}
	}
}

// isAnnotation reports whether a member of a JSON object is something else than a property.
func isAnnotation(name string) bool {
	return strings.ContainsAny(name, "@#.") || name == "__metadata"
}

// typeName returns the name in "#Shop.Book", or in an address that ends so.
func typeName(v jsonscan.Value) jsonscan.Value {
	if at := bytes.LastIndexByte(v.Raw, '#'); at >= 0 {
		v.Raw = append([]byte{'"'}, v.Raw[at+1:]...)
	}
	return v
}

// dynamicValues returns an object's undeclared properties as one JSON object, in the order of their names.
// To OData, one that is null is the same as none.
func dynamicValues(all []undeclared, of *member) jsonscan.Value {
	var members [][]byte
	for _, u := range all {
		if u.object == of && u.Form > jsonscan.Null {
			name, _ := json.Marshal(u.name) // A string can't fail.
			members = append(members, slices.Concat(name, []byte(":"), u.Raw))
		}
	}
	if len(members) == 0 {
		return jsonscan.Value{Form: jsonscan.Null}
	}
	slices.SortFunc(members, bytes.Compare)
	return jsonscan.Value{Form: jsonscan.Nested, Raw: slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))}
}
