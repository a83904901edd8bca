package project

import (
	"cmp"
	"errors"
	"os"
	"reflect"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// loader reads the files of one environment. It goes in stages, and stops after
// the first that finds problems, so that it reports causes and not their effects.
type loader struct {
	*decoder
	project *Project
	total   extent

	settings     *node
	connections  []*declaration
	objects      []*declaration
	environments []*declaration
}

// declaration is a named mapping in a file, not yet decoded.
type declaration struct {
	name    ident.Name
	at      Pos
	node    *node
	section *key
}

func newLoader(f Folder) *loader {
	l := &loader{decoder: newDecoder(), project: &Project{Folder: f}}
	l.types = f.Types
	return l
}

// Load reads and checks the project's files. Its error joins all that is wrong with them.
func (f Folder) Load() (*Project, error) {
	l := newLoader(f)
	l.readFiles()
	return l.build()
}

// Parse reads a project from the text of its weir.yaml, as if that lay in the working directory.
func Parse(text string, types ...*ConnectionType) (*Project, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	l := newLoader(Folder{Dir: dir, Env: DefaultEnv, Types: types})
	l.read(MainFile, text)
	return l.build()
}

func (l *loader) readFiles() {
	files, err := l.project.Files()
	if err != nil {
		l.report(fault.Invalidf("%w", err))
	}
	for _, name := range files {
		text, err := l.project.readText(name)
		l.report(err)
		if err == nil && l.total.check() == nil {
			l.read(name, text)
		}
	}
}

func (l *loader) build() (*Project, error) {
	for _, stage := range []func(){l.decodeAll, l.shareOpenTargets, l.checkNames, l.checkLakes, l.checkReferences, l.checkSpaces} {
		if len(l.problems) == 0 {
			stage()
		}
	}
	if l.full() {
		l.problems = append(l.problems, fault.Invalidf("stopped after %d errors", maxProblems))
	}
	if len(l.problems) > 0 {
		return nil, fault.Private(errors.Join(l.problems...))
	}
	return l.project, nil
}

func (l *loader) read(name, text string) {
	documents, err := parseYAML(name, text, &l.total)
	l.report(err)
	for _, document := range documents {
		l.collect(document)
	}
	if l.project.Space == "" {
		l.project.Space = l.spaceNamed(DefaultSpace)
	}
}

// collect sorts the entries of one document by what they declare.
func (l *loader) collect(document *node) {
	own := DefaultSpace
	if n := document.get("space"); !n.isNull() {
		l.decode(n, reflect.ValueOf(&own).Elem(), &key{name: "space"})
		l.fail(n.at, checkSpace(own))
	}
	if l.project.Space == "" && !document.isNull() {
		l.project.Space = l.spaceNamed(own)
	}
	for _, e := range l.entries(document, wholeFile.name) {
		k := l.keyFor(document, e, shapeOf(reflect.TypeFor[file]()), wholeFile)
		if k == nil || e.value.isNull() {
			continue
		}
		switch k.name {
		case "space":
		case "name", "description":
			var text string
			l.decode(e.value, reflect.ValueOf(&text).Elem(), k)
			if k.name == "name" {
				l.project.Name = cmp.Or(l.project.Name, text)
			}
		case "settings":
			l.addSettings(e.value)
		case "spaces":
			for _, d := range l.declarations(e.value, k, checkSpace) {
				l.declareSpace(d)
			}
		case "environments":
			l.environments = append(l.environments, l.declarations(e.value, k, checkEnvironment)...)
		case "connections":
			l.connections = append(l.connections, l.declarations(e.value, k, checkName)...)
		default:
			for _, d := range l.declarations(e.value, k, checkName) {
				d.name.Space = l.spaceNamed(own)
				l.objects = append(l.objects, d)
			}
		}
	}
}

func (l *loader) declarations(n *node, section *key, check func(string) error) []*declaration {
	var list []*declaration
	for _, e := range l.entries(n, section.name) {
		l.fail(e.key.at, check(e.key.text))
		// A missing key is reported at the name, not at whatever comes first below it.
		body := *e.value
		body.at = e.key.at
		list = append(list, &declaration{ident.Name{Name: e.key.text}, e.key.at, &body, section})
	}
	return list
}

func (l *loader) addSettings(n *node) {
	for _, e := range l.entries(n, "settings") {
		if first := l.settings.get(e.key.text); first != nil {
			l.fail(e.key.at, fault.Invalidf("%s is already set at %s", e.key.text, first.at).Fix("keep one of the two"))
		}
	}
	l.settings = l.settings.overlaid(n)
}

// spaceNamed returns a space as it was first spelled, and adds one that is new.
func (l *loader) spaceNamed(name string) string {
	if i := ident.Index(l.project.Spaces, name); i >= 0 {
		return l.project.Spaces[i]
	}
	l.project.Spaces = append(l.project.Spaces, name)
	return name
}

// decodeInto reports whether the declaration was read without a problem.
func (l *loader) decodeInto(pointer any, d *declaration) bool {
	before := l.failures
	l.space = d.name.Space
	l.structure(d.node, reflect.ValueOf(pointer).Elem(), &key{name: d.name.Name})
	return l.failures == before
}

func (l *loader) decodeAll() {
	l.applyEnvironments()
	l.project.Declared = l.declaredSettings(l.settings)
	for _, d := range l.connections {
		l.project.Connections = append(l.project.Connections, l.connection(d))
	}
	for _, d := range l.objects {
		l.project.Add(l.object(d))
	}
}

// object decodes a declaration, and checks all that does not depend on other objects.
func (l *loader) object(d *declaration) Object {
	object := reflect.New(d.section.field.Type.Elem()).Interface().(Object)
	object.Head().Name = d.name
	if !l.decodeInto(object, d) {
		return object
	}
	switch o := object.(type) {
	case *Table:
		l.finishTable(o)
	case *View:
		l.finishView(o)
	case *ReplicationFlow:
		l.finishReplication(o)
	case *TransformationFlow:
		l.finishTransformation(o)
	case *RemoteTable:
		l.finishRemoteTable(o)
	case *DataFlow:
		l.finishDataFlow(o)
	case *Procedure:
		l.finishProcedure(o)
	case *Chain:
		l.finishChain(o)
	}
	if runnable, ok := object.(Runnable); ok {
		l.finishPolicy(runnable.RunPolicy())
	}
	return object
}
