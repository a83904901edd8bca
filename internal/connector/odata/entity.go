package odata

import "weir/internal/data/jsonscan"

// maxUnwanted bounds the properties that nobody asked for, and whose place is remembered.
const maxUnwanted = 2000

// entity picks the wanted properties out of one entity after another.
type entity struct {
	root member
	// values are those of the last entity, by slot. They lie in the scanner's buffer.
	values   []jsonscan.Value
	unwanted int
	// undeclared are the last entity's properties that the metadata lacks.
	undeclared []undeclared
}

// undeclared is such a property of an object.
type undeclared struct {
	object *member
	name   string
	jsonscan.Value
}

// member is a property. Entities list their properties in the same order, so each member remembers which one followed it, and that is tried first.
type member struct {
	// prefix is the name with quotes and colon, as it was last written.
	prefix string
	// slot is -1 unless the value is wanted.
	slot        int
	members     map[string]*member
	first, next *member
	// declared, unless nil, names the properties that the metadata declares for this object. A property that is not in its object's list is undeclared.
	declared       map[string]bool
	undeclaredName string
}

// want returns the slot of the property at a path.
func (e *entity) want(path ...string) int {
	m := e.memberAt(path)
	if m.slot < 0 {
		m.slot, e.values = len(e.values), append(e.values, jsonscan.Value{})
	}
	return m.slot
}

func (e *entity) memberAt(path []string) *member {
	m := &e.root
	for _, name := range path {
		if m.members == nil {
			m.members = map[string]*member{}
		}
		if m.members[name] == nil {
			m.members[name] = &member{slot: -1}
		}
		m = m.members[name]
	}
	return m
}

// declare has the object at a path report the properties that it has beyond some.
func (e *entity) declare(path []string, names map[string]bool) {
	m := e.memberAt(path)
	if m.members == nil {
		m.members = map[string]*member{}
	}
	m.declared = names
}

func (e *entity) anyOf(slots []int) jsonscan.Value {
	for _, slot := range slots {
		if e.values[slot].Form > jsonscan.Null {
			return e.values[slot]
		}
	}
	return jsonscan.Value{}
}

func (e *entity) read(s *jsonscan.Scanner) {
	clear(e.values)
	e.undeclared = e.undeclared[:0]
	e.readObject(s, &e.root)
}

func (e *entity) readObject(s *jsonscan.Scanner, object *member) {
	s.Expect('{')
	expected := &object.first
	for first := true; s.More(first, '}'); first = false {
		m := *expected
		if rest := s.Data[s.At:]; m != nil && len(rest) >= len(m.prefix) && string(rest[:len(m.prefix)]) == m.prefix {
			s.At += len(m.prefix)
		} else {
			m = e.find(s, object)
			if s.Err != nil {
				return
			}
		}
		*expected, expected = m, &m.next
		if m.members != nil && s.Peek() == '{' {
			e.readObject(s, m)
			continue
		}
		v := s.Value()
		if m.members != nil {
			e.set(m, v)
		} else if m.slot >= 0 {
			e.values[m.slot] = v
		}
		if m.undeclaredName != "" {
			e.undeclared = append(e.undeclared, undeclared{object, m.undeclaredName, v})
		}
	}
}

func (e *entity) find(s *jsonscan.Scanner, object *member) *member {
	start := s.At
	name := s.Name().String()
	if s.Err != nil {
		return nil
	}
	m := object.members[name]
	if m == nil {
		m = &member{slot: -1}
		if e.unwanted < maxUnwanted && object.members != nil {
			object.members[name], e.unwanted = m, e.unwanted+1
		}
	}
	if object.declared != nil && !object.declared[name] && !isAnnotation(name) {
		m.undeclaredName = name
	}
	m.prefix = string(s.Data[start:s.At])
	return m
}

// set applies a complex property's null to all its nested properties.
func (e *entity) set(m *member, v jsonscan.Value) {
	if m.slot >= 0 {
		e.values[m.slot] = v
	}
	for _, inner := range m.members {
		e.set(inner, v)
	}
}
