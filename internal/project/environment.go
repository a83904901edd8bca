package project

import (
	"os"
	"reflect"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

var envName = pattern(`^[A-Za-z0-9][\w-]*$`)

func checkEnvironment(name string) error {
	if !envName().MatchString(name) {
		return fault.Invalidf("%q is not the name of an environment", name).Fix("use letters, digits, _ and -")
	}
	return nil
}

// applyEnvironments lays the chosen environment over the declarations. It also
// decodes what the others change, so that a slip shows before it reaches them.
func (l *loader) applyEnvironments() {
	l.checkUnique(l.connections)
	l.checkUnique(l.environments)
	var chosen *environment
	for _, d := range l.environments {
		var env environment
		l.decodeInto(&env, d)
		if ident.Fold(d.name.Name) == ident.Fold(l.project.Env) {
			chosen, l.project.Env = &env, d.name.Name
			continue
		}
		l.declaredSettings(env.Settings)
		l.overrideConnections(env.Connections, func(_, changed *declaration) { l.connection(changed) })
		l.overrideObjects(env.Overrides, func(_, changed *declaration) { l.object(changed) })
	}
	if chosen == nil {
		l.checkUndeclaredEnvironment()
		return
	}
	l.project.Protected = chosen.Protected
	if chosen.Settings != nil {
		l.settings = l.settings.overlaid(chosen.Settings)
	}
	l.overrideConnections(chosen.Connections, func(base, changed *declaration) {
		if base == nil {
			l.connections = append(l.connections, changed)
		} else {
			*base = *changed
		}
	})
	l.overrideObjects(chosen.Overrides, func(base, changed *declaration) { *base = *changed })
}

// checkUndeclaredEnvironment keeps a misspelled --env from starting a second
// store, whose slots would hold the source's log for ever.
func (l *loader) checkUndeclaredEnvironment() {
	env := l.project.Env
	if _, err := os.Stat(l.project.abs(".env." + env)); err == nil || ident.Fold(env) == DefaultEnv {
		return
	}
	l.unknown(Pos{File: MainFile}, "environment", env, func() []string { return append(namesOf(l.environments), DefaultEnv) },
		"declare it under environments:")
}

// overrideConnections calls apply for each connection that n changes, or adds: then base is nil.
func (l *loader) overrideConnections(n *node, apply func(base, changed *declaration)) {
	section := sectionNamed("connections")
	overrides := l.declarations(n, section, checkName)
	l.checkUnique(overrides)
	for _, over := range overrides {
		i, kind := ident.Index(namesOf(l.connections), over.name.Name), over.node.get("type")
		switch {
		case i >= 0:
			base := l.connections[i]
			changed := *base
			if was := base.node.get("type"); kind != nil && was != nil && kind.text != was.text {
				changed.node = over.node
			} else if !over.node.isNull() {
				changed.node = base.node.overlaid(over.node)
			}
			apply(base, &changed)
		case kind != nil:
			apply(nil, over)
		default:
			l.unknown(over.at, "connection", over.name.Name, func() []string { return namesOf(l.connections) }, "give a new one its type:")
		}
	}
}

func (l *loader) overrideObjects(n *node, apply func(base, changed *declaration)) {
	entries := l.entries(n, "overrides")
	if len(entries) == 0 {
		return
	}
	byName := map[string][]*declaration{}
	for _, d := range l.objects {
		for _, name := range []string{ident.Fold(d.name.Name), ident.Fold(d.name.String())} {
			byName[name] = append(byName[name], d)
		}
	}
	for _, e := range entries {
		found := byName[ident.Fold(e.key.text)]
		switch {
		case len(found) == 0:
			l.unknown(e.key.at, "object", e.key.text, func() []string { return namesOf(l.objects) }, "overrides changes objects that the files declare")
		case !found[0].name.Is(found[len(found)-1].name):
			l.fail(e.key.at, ambiguous(e.key.text, found[0].name, found[len(found)-1].name))
		case !e.value.isNull():
			changed := *found[0]
			changed.node = changed.node.overlaid(e.value)
			apply(found[0], &changed)
		}
	}
}

func (l *loader) checkUnique(list []*declaration) {
	seen := map[ident.Name]*declaration{}
	for _, d := range list {
		if first, twice := seen[d.name.Key()]; twice {
			l.fail(d.at, fault.Invalidf("%s collides with %s at %s", d.name.Name, first.name.Name, first.at).Fix(caseRemedy))
		}
		seen[d.name.Key()] = d
	}
}

func namesOf(list []*declaration) []string {
	names := make([]string, len(list))
	for i, d := range list {
		names[i] = d.name.Name
	}
	return names
}

func sectionNamed(name string) *key {
	top := shapeOf(reflect.TypeFor[file]())
	return top.keys[slices.Index(top.names, name)]
}

// OtherEnvironments returns the folder in each further environment that its files make, for reading those files.
func (f Folder) OtherEnvironments() (others []Folder) {
	l := newLoader(f)
	l.readFiles()
	seen := []string{f.Env}
	for _, name := range append(namesOf(l.environments), DefaultEnv) {
		if ident.Index(seen, name) < 0 {
			seen, others = append(seen, name), append(others, Folder{Dir: f.Dir, Env: name, Types: f.Types, unsaved: f.unsaved})
		}
	}
	return others
}
