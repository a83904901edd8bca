package odata

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Limits on what complex and derived types may unfold to.
const (
	maxNesting = 8
	maxColumns = 5000
)

// set is an entity set. It is the Private of its table.
type set struct {
	*service
	declared edmSet
	// tracking is "true" or "false" if the metadata says whether changes are tracked.
	tracking string
	// queue is nil unless ODP serves the set.
	queue *queue

	// The rest is filled by unfold.
	properties []*property
	byName     map[string]*property
	objects    []object
	key        []*property
	// aggregates is set if the service sums up over the properties that $select leaves out.
	aggregates bool
}

// property is a column. A complex property gives one for each of its own.
type property struct {
	connector.Column
	edmProperty
	path []string
	// optional is set unless every entity of the set has it.
	optional bool
	// own is typeColumn or dynamicColumn for one of these.
	own string
}

// object is the entity, or a complex property that gives columns.
type object struct {
	path []string
	*structure
}

func (s *service) addSets(container *edmContainer, tracking map[string]string) {
	var sets []*set
	for _, declared := range container.Sets {
		said := cmp.Or(declared.Tracking, declared.tracking(), tracking[container.Name+"/"+declared.Name], container.tracking(), tracking[container.Name])
		sets = append(sets, &set{service: s, declared: declared, tracking: said})
	}
	for _, one := range findQueues(sets, container) {
		s.sets[one.declared.Name] = one
	}
}

func (s *set) address(options ...string) *url.URL {
	if !s.v4 {
		options = append([]string{"$format=json"}, options...)
	}
	return below(s.root, escapeSegment(s.declared.Name), options...)
}

// withColumns returns a copy of the set that knows its columns and key.
func (s set) withColumns() (*set, error) {
	lineage := s.lineage(s.declared.Type)
	switch {
	case len(lineage) == 0:
		return nil, fault.New("the type %s of %s is not in the service's $metadata", s.declared.Type, s.declared.Name)
	case s.declared.Addressable == "false":
		return nil, fault.New("the service lets %s be read only through another entity", s.declared.Name)
	}
	budget := maxColumns
	s.addProperties(nil, []string{s.declared.Type}, false, &budget)
	if budget < 0 || len(s.properties) == 0 {
		return nil, fault.New("%s has no properties, or more than the limit of %d", s.declared.Name, maxColumns)
	}
	s.nameColumns()
	s.aggregates = strings.HasPrefix(s.declared.Name, "FactsOf")
	for _, t := range lineage {
		s.aggregates = s.aggregates || t.Semantics == "aggregate"
		for _, ref := range t.Key {
			i := slices.IndexFunc(s.properties, func(p *property) bool { return strings.Join(p.path, "/") == ref.Name })
			if i >= 0 {
				s.key = append(s.key, s.properties[i])
			}
		}
	}
	return &s, nil
}

// addProperties adds the properties of the last type in a chain, in which each type has a
// property of the next. optional is set if only some entities have that property.
func (s *set) addProperties(path, within []string, optional bool, budget *int) {
	of := s.structureOf(within[len(within)-1])
	s.objects = append(s.objects, object{path, of})
	for i, declared := range of.properties {
		*budget--
		if *budget < 0 {
			return
		}
		path, optional := append(slices.Clip(path), declared.Name), optional || i >= of.own
		if simple := s.simple[declared.Type]; simple != nil {
			declared.Type, declared.Precision, declared.Scale = simple.Underlying, cmp.Or(declared.Precision, simple.Precision), cmp.Or(declared.Scale, simple.Scale)
		}
		switch {
		case declared.Type == "Edm.Stream" || s.queue != nil && (declared.Name == modeProperty || declared.Name == signProperty):
		case s.types[declared.Type] != nil && len(within) < maxNesting && !slices.Contains(within, declared.Type):
			s.addProperties(path, append(slices.Clip(within), declared.Type), optional, budget)
		default:
			s.properties = append(s.properties, &property{Column: columnOf(declared, s.queue != nil), edmProperty: declared, path: path, optional: optional})
		}
	}
	if of.varies {
		s.addOwn(path, typeColumn, "Edm.String")
	}
	if of.open {
		s.addOwn(path, dynamicColumn, "Edm.Untyped")
	}
}

// addOwn adds one of weir's columns to the entity or a complex property.
func (s *set) addOwn(path []string, name, edmType string) {
	column := columnOf(edmProperty{Type: edmType}, false)
	s.properties = append(s.properties, &property{Column: column, path: append(slices.Clip(path), name), optional: true, own: name})
}

// nameColumns puts the optional properties last, so that a new derived type changes no other column's name.
func (s *set) nameColumns() {
	var always, optional []*property
	for _, p := range s.properties {
		if p.optional {
			optional = append(optional, p)
		} else {
			always = append(always, p)
		}
	}
	s.properties, s.byName = append(always, optional...), map[string]*property{}
	taken := map[string]bool{}
	for i, p := range s.properties {
		p.Column.Name = strings.Join(p.path, "_")
		// OData tells names apart by their case, and a table does not.
		for taken[ident.Fold(p.Column.Name)] {
			p.Column.Name += "_" + strconv.Itoa(i+1)
		}
		taken[ident.Fold(p.Column.Name)], s.byName[p.Column.Name] = true, p
	}
}

// usableKey returns the declared key, unless it has measures: those change while the row stays the same.
func (s *set) usableKey() (names []string) {
	for _, p := range s.key {
		amount := slices.Contains([]string{"Edm.Decimal", "Edm.Double", "Edm.Single"}, p.edmProperty.Type)
		if p.Role == "measure" || s.aggregates && amount && p.Role == "" {
			return nil
		}
		names = append(names, p.Column.Name)
	}
	return names
}

// has reports whether the set's own type declares a property.
func (s *set) has(name string) bool {
	return slices.ContainsFunc(s.lineage(s.declared.Type), func(t *edmType) bool {
		return slices.ContainsFunc(t.Properties, func(p edmProperty) bool { return p.Name == name })
	})
}

func setOf(table connector.Table) *set { return table.Private.(*set) }
