package project

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// maxProblems bounds the errors of one load, and so the search for near spellings.
const maxProblems = 25

// decoder fills structs from nodes by their fields' tags, and collects what is wrong.
type decoder struct {
	problems []error
	reported map[string]bool
	// failures also counts the problems that were not kept.
	failures int
	// places holds where each value was set, by a pointer to it.
	places map[any]Pos
	// space is that of the file being read.
	space string
	mode  textMode
	// types declare the keys for which a field of type Own stands.
	types ConnectionTypes
	// ownKeys holds a mapping of those that are set, by a pointer to that field.
	ownKeys map[any]*node
}

// textMode says what a ${VAR} in a value means.
type textMode int

const (
	// plainText has no variables.
	plainText textMode = iota
	// textWithVariables leaves each value that has a variable unchecked.
	textWithVariables
	// expandedText is the same text again, with its variables filled in. Which keys are set has been checked before.
	expandedText
)

func newDecoder() *decoder {
	return &decoder{reported: map[string]bool{}, places: map[any]Pos{}, ownKeys: map[any]*node{}}
}

// deferred reports whether a value can't be checked until its variables are filled in.
func (d *decoder) deferred(n *node) bool { return d.mode == textWithVariables && n.hasVariable() }

// Problems holds what is wrong with the keys of a mapping, by their names. A nil error is no problem.
type Problems = map[string]error

// checker is a struct that checks its own keys, once they have been decoded.
type checker interface{ Check() Problems }

// reportProblems reports each problem at its key in the struct that pointer points to, or else at the given place.
func (d *decoder) reportProblems(pointer any, otherwise Pos, problems Problems) {
	v := reflect.ValueOf(pointer).Elem()
	s := shapeOf(v.Type())
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		at := otherwise
		if i := slices.Index(s.names, name); i >= 0 {
			at = cmp.Or(d.places[v.FieldByIndex(s.keys[i].field.Index).Addr().Interface()], at)
		}
		d.fail(at, problems[name])
	}
}

// mapKey finds the place of an entry of a map, to which there can be no pointer.
type mapKey struct {
	of   any
	name string
}

func (d *decoder) full() bool { return len(d.problems) >= maxProblems }

// report keeps each problem once, though aliases and environments have its node read again.
func (d *decoder) report(err error) {
	if err == nil {
		return
	}
	d.failures++
	if !d.full() && !d.reported[err.Error()] {
		d.reported[err.Error()] = true
		d.problems = append(d.problems, err)
	}
}

func (d *decoder) fail(at Pos, err error) { d.report(at.fault(err)) }

// unknown reports a word that is not among the candidates.
func (d *decoder) unknown(at Pos, what, word string, candidates func() []string, otherwise string) {
	if !d.full() {
		d.fail(at, fault.Invalidf("there is no %s %s", what, word).Fix("%s", ident.Suggest(word, candidates(), otherwise)))
	}
}

// given reports whether the files set the value that pointer points to.
func (d *decoder) given(pointer any) bool {
	_, ok := d.places[pointer]
	return ok
}

// decode sets v to the value of key k.
func (d *decoder) decode(n *node, v reflect.Value, k *key) {
	switch target := v.Addr().Interface().(type) {
	case **node:
		*target = n
	case *JSON:
		*target = d.json(n)
	case *Steps:
		d.steps(n, target)
	case *Expressions:
		d.expressions(n, target, k)
	case *SQL, *ident.Name, *Duration:
		d.scalar(n, v, k)
	default:
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			d.decode(n, v.Elem(), k)
		case reflect.Struct:
			d.structure(n, v, k)
		case reflect.Slice:
			d.list(n, v, k)
		case reflect.Map:
			d.mapping(n, v, k)
		default:
			d.scalar(n, v, k)
		}
	}
	d.places[v.Addr().Interface()] = n.at
}

func (d *decoder) scalar(n *node, v reflect.Value, k *key) {
	if n.kind != yaml.ScalarNode {
		d.fail(n.at, fault.Invalidf("%s takes a single value", k.name).Fix("if it is text that starts with { or [, put it in quotes"))
		return
	}
	if d.deferred(n) {
		if v.Kind() == reflect.String {
			v.SetString(n.text)
		}
		return
	}
	var err error
	switch target := v.Addr().Interface().(type) {
	case *SQL:
		if strings.TrimSpace(n.text) != "" {
			*target = n.sql()
		}
	case *ident.Name:
		*target = ParseName(n.text, d.space)
		err = cmp.Or(checkSpace(target.Space), checkName(target.Name))
	case *Duration:
		*target, err = ParseDuration(n.text)
		err = fault.At(k.name, err)
	case *bool:
		*target, err = parseBool(n.text, k)
	case *int:
		*target, err = parseNumber(n.text, k)
	default:
		var text string
		text, err = parseChoice(n.text, k)
		v.SetString(text)
	}
	d.fail(n.at, err)
}

func parseBool(text string, k *key) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fault.Invalidf("%s can't be %q", k.name, text).Fix("write true or false")
}

func parseNumber(text string, k *key) (int, error) {
	number, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || number < k.least || number > k.most {
		return 0, fault.Invalidf("%s can't be %q", k.name, text).Fix("write a whole number from %d to %d", k.least, k.most)
	}
	return number, nil
}

func parseChoice(text string, k *key) (string, error) {
	if len(k.enum) == 0 {
		return text, nil
	}
	if i := ident.Index(k.enum, text); i >= 0 {
		return k.enum[i], nil
	}
	return "", fault.Invalidf("%s can't be %q", k.name, text).Fix("%s", ident.Suggest(text, k.enum, "use "+either(k.enum)))
}

// either returns "a, b or c".
func either(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}

// withArticle puts "a" or "an" before a name.
func withArticle(name string) string {
	if strings.IndexAny(name, "aeio") == 0 {
		return "an " + name
	}
	return "a " + name
}

// list also takes a single item in place of a list of one.
func (d *decoder) list(n *node, v reflect.Value, k *key) {
	items := n.asList()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.kind == yaml.ScalarNode && item.text == "" {
			d.fail(item.at, fault.Invalidf("an item of %s is empty", k.name).Fix("fill it in or take it out"))
			continue
		}
		d.decode(item, v.Index(i), k)
	}
}

// entries returns those of a node that has to be a mapping, or empty.
func (d *decoder) entries(n *node, name string) []entry {
	if !n.isNull() && n.kind != yaml.MappingNode {
		problem := fault.Invalidf("%s takes keys with values", name).Fix(`write "key: value", with a space after the colon`)
		if n.kind == yaml.SequenceNode {
			problem = fault.Invalidf("%s takes keys with values, not a list", name).Fix("take out the - or the [ ]")
		}
		d.fail(n.at, problem)
	}
	return n.pairs()
}

func (d *decoder) mapping(n *node, v reflect.Value, k *key) {
	v.Set(reflect.MakeMap(v.Type()))
	seen := map[string]string{}
	for _, e := range d.entries(n, k.name) {
		if first, twice := seen[ident.Fold(e.key.text)]; twice {
			d.fail(e.key.at, fault.Invalidf("%s collides with %s", e.key.text, first).Fix(caseRemedy))
		}
		seen[ident.Fold(e.key.text)] = e.key.text
		value := reflect.New(v.Type().Elem()).Elem()
		d.decode(e.value, value, &key{name: e.key.text})
		v.SetMapIndex(reflect.ValueOf(e.key.text), value)
		d.places[mapKey{v.Addr().Interface(), e.key.text}] = e.key.at
	}
}

func (d *decoder) structure(n *node, v reflect.Value, k *key) {
	s, before := shapeOf(v.Type()), d.failures
	if s.at != nil {
		v.FieldByIndex(s.at).Set(reflect.ValueOf(n.at))
	}
	if s.own != nil {
		k = &key{name: k.name, alsoKnown: d.types.ownKeyNames(s.side())}
		own, rest := n.partition(k.alsoKnown)
		d.ownKeys[v.FieldByIndex(s.own.Index).Addr().Interface()] = &node{kind: mappingNode, at: n.at, entries: own.entries}
		n = rest
	}
	if n.kind == yaml.ScalarNode && s.short != nil {
		d.decode(n, v.FieldByIndex(s.short.field.Index), s.short)
	} else {
		for _, e := range d.entries(n, k.name) {
			if inner := d.keyFor(n, e, s, k); inner != nil && !absent(e.value, inner) {
				d.decode(e.value, v.FieldByIndex(inner.field.Index), inner)
			}
		}
	}
	// A misspelled key is also a missing one, which needs no error of its own.
	clean := d.failures == before
	for _, inner := range s.keys {
		field := v.FieldByIndex(inner.field.Index)
		if inner.fallback != "" && !d.given(field.Addr().Interface()) {
			d.scalar(&node{kind: yaml.ScalarNode, text: inner.fallback}, field, inner)
		}
		if !clean || d.mode == expandedText {
			continue
		}
		if inner.required && d.empty(field) && !d.deferred(n.get(inner.name)) {
			d.fail(n.at, fault.Invalidf("%s has no %s", k.name, inner.name).Fix("add %s:", inner.name))
		}
		if inner.needs != "" && !slices.Contains(d.setKeys(v.Addr().Interface()), inner.needs) {
			d.refuse(v.Addr().Interface(), "is of no use without "+inner.needs, "add "+inner.needs+":, or take it out", inner.name)
		}
	}
	if checked, ok := v.Addr().Interface().(checker); ok && d.failures == before {
		problems := checked.Check()
		maps.DeleteFunc(problems, func(name string, _ error) bool { return d.deferred(n.get(name)) })
		d.reportProblems(checked, n.at, problems)
	}
}

// eachSetKey visits the keys to which the files give a value in the struct that pointer points to.
func (d *decoder) eachSetKey(pointer any, visit func(name string, at Pos)) {
	v := reflect.ValueOf(pointer).Elem()
	s := shapeOf(v.Type())
	for _, k := range s.keys {
		field := v.FieldByIndex(k.field.Index)
		if at, ok := d.places[field.Addr().Interface()]; ok && !field.IsZero() {
			visit(k.name, at)
		}
	}
	if s.own != nil {
		for _, e := range d.ownKeys[v.FieldByIndex(s.own.Index).Addr().Interface()].pairs() {
			if !e.value.isNull() {
				visit(e.key.text, e.value.at)
			}
		}
	}
}

// setKeys lists the keys to which the files give a value in the struct that pointer points to.
func (d *decoder) setKeys(pointer any) (names []string) {
	d.eachSetKey(pointer, func(name string, _ Pos) { names = append(names, name) })
	return names
}

// refuse reports each of the named keys that is set in the struct that pointer points to.
func (d *decoder) refuse(pointer any, reason, remedy string, names ...string) {
	d.eachSetKey(pointer, func(name string, at Pos) {
		if slices.Contains(names, name) {
			d.fail(at, fault.Invalidf("%s %s", name, reason).Fix("%s", remedy))
		}
	})
}

func (d *decoder) empty(field reflect.Value) bool {
	switch field.Kind() {
	case reflect.Slice, reflect.String:
		return field.Len() == 0
	case reflect.Int:
		return !d.given(field.Addr().Interface())
	default:
		return field.IsZero()
	}
}

// absent reports whether a value leaves its key unset. A constant is text even if it spells null.
func absent(n *node, k *key) bool {
	return n.isNull() && (n.text == "" || k.name != "constant")
}

// keyFor returns the key of an entry in the mapping n, or reports that there is none.
func (d *decoder) keyFor(n *node, e entry, s *shape, outer *key) *key {
	name := e.key.text
	if i := slices.Index(s.names, name); i >= 0 {
		return s.keys[i]
	}
	known := slices.Concat(s.names, outer.alsoKnown)
	switch nearest, near := ident.Nearest(name, known); {
	case !near && n.style&yaml.FlowStyle != 0 && e.value.isNull():
		// The text is left out, as it may be the rest of a password.
		d.fail(e.key.at, fault.Invalidf("a key of %s has no value", outer.name).
			Fix("inside { }, put a value that holds a comma in quotes, and a space after each colon"))
	case near:
		d.fail(e.key.at, fault.Invalidf("unknown key %s in %s", name, outer.name).Fix("%s", fault.DidYouMean(nearest)))
	default:
		d.fail(e.key.at, fault.Invalidf("unknown key %s in %s", name, outer.name).Fix("use %s", either(known)))
	}
	return nil
}
