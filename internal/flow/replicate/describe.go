package replicate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

func (f Flow) container(o project.ReplicationObject) string {
	return cmp.Or(o.Container, f.Source.Container)
}

func (f Flow) patternKey(o project.ReplicationObject) string {
	return connector.Ref{Container: f.container(o), Name: o.Name}.String()
}

// objects returns the flow's objects, with what its patterns stood for at the last deploy.
func (f Flow) objects(c state.Controls) []project.ReplicationObject {
	var objects []project.ReplicationObject
	for _, o := range f.Objects {
		if o.IsPattern() {
			objects = append(objects, f.Expand(o, c.Matches[f.patternKey(o)])...)
		} else {
			objects = append(objects, o)
		}
	}
	return objects
}

// listing asks a source for each list of names once.
type listing struct {
	source  connector.Source
	spelled map[string]string
	objects map[string][]string
}

// names returns a container as the source spells it, and the names in it.
func (l *listing) names(ctx context.Context, container string) (spelled string, names []string, err error) {
	if known, ok := l.spelled[container]; ok {
		return known, l.objects[known], nil
	}
	spelled, refs, err := connector.List(ctx, l.source, container)
	if err != nil {
		return "", nil, err
	}
	names = make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.Name
	}
	l.spelled[container], l.objects[spelled] = spelled, names
	return spelled, names, nil
}

// describe finds the flow's objects in its source. It matches the new
// patterns, or with rematch all of them, and leaves the result in c.Matches.
func (r *Runner) describe(ctx context.Context, f Flow, source connector.Source, c *state.Controls, rematch bool) ([]*object, error) {
	l := &listing{source: source, spelled: map[string]string{}, objects: map[string][]string{}}
	if err := f.match(ctx, l, c, rematch); err != nil {
		return nil, err
	}
	var objects []*object
	var refs []connector.Ref
	for _, def := range f.objects(*c) {
		container, names, err := l.names(ctx, f.container(def))
		if err != nil {
			return nil, fault.At(def.At.String(), err)
		}
		ref := connector.Ref{Container: container, Name: def.Name}
		if i := ident.Index(names, def.Name); i >= 0 {
			ref.Name = names[i]
		}
		objects, refs = append(objects, &object{ReplicationObject: def}), append(refs, ref)
	}
	tables, err := r.interpret(ctx, f, *c, source, objects, refs)
	if err != nil {
		return nil, err
	}
	for i, o := range objects {
		o.source.table, o.err = tables[i], tables[i].Problem
		o.numberCaseClashes()
		if near, ok := ident.Nearest(o.Name, l.siblingsOfMissing(o.source.table.Ref)); ok && o.err != nil && (!f.Files || errors.Is(o.err, connector.ErrNoFile)) {
			o.err = fault.At(o.At.String(), fault.New("there is no table or view %s", o.source.table.Ref).Fix("did you mean %s?", near))
		}
		if o.err == nil {
			o.err = o.chooseKeyAndMethod(f, source)
		}
	}
	return objects, nil
}

// interpret describes the objects, and tells a source whose columns depend on how it is read what the flow knows of them.
func (r *Runner) interpret(ctx context.Context, f Flow, c state.Controls, source connector.Source, objects []*object, refs []connector.Ref) ([]connector.Table, error) {
	interpreter, ok := source.(connector.Interpreter)
	if !ok {
		return source.Describe(ctx, refs)
	}
	inputs, known := make([]project.Input, len(objects)), make([]connector.Known, len(objects))
	err := r.store.View(ctx, func(tx *store.Tx) error {
		for i, o := range objects {
			inputs[i] = f.Reading(o.ReplicationObject)
			if was := state.RecordOf(tx.Records.Get(o.Target), f.Name); was != nil && was.Source == refs[i] && c.Of(o.Target).Reload <= was.Request {
				known[i] = connector.Known{Columns: was.Columns, Token: was.Token}
			} else if was != nil && f.Files {
				known[i].Columns = was.Columns
			}
			known[i].Keeps = o.keepsRows()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return interpreter.Interpret(ctx, refs, inputs, known)
}

// siblingsOfMissing returns the names beside a table that the source does not list, and none for one that it does.
func (l *listing) siblingsOfMissing(ref connector.Ref) []string {
	if slices.Contains(l.objects[ref.Container], ref.Name) {
		return nil
	}
	return l.objects[ref.Container]
}

func (f Flow) match(ctx context.Context, l *listing, c *state.Controls, rematch bool) error {
	known := maps.Clone(c.Matches)
	clear(c.Matches)
	for _, o := range f.Objects {
		if !o.IsPattern() {
			continue
		}
		matches, ok := known[f.patternKey(o)]
		if rematch || !ok {
			_, names, err := l.names(ctx, f.container(o))
			if err != nil {
				return fault.At(o.At.String(), err)
			}
			matches = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
				return !project.Match(o.Name, name) || strings.HasPrefix(ident.Fold(name), store.Internal+"_")
			})
		}
		c.Matches[f.patternKey(o)] = matches
	}
	return nil
}

func (o *object) chooseKeyAndMethod(f Flow, source connector.Source) error {
	o.source.ownKey = o.source.table.Key
	if len(o.Key) > 0 {
		o.source.table.Key = nil
	}
	for _, name := range o.KeyInSource() {
		spelled, err := shape.Find(o.source.table, name)
		if err != nil {
			return fault.At(o.At.String(), err)
		}
		if slices.Contains(o.source.table.Key, spelled) {
			return fault.At(o.At.String(), fault.Invalidf("key names %s twice", spelled).Fix("keep one of the two"))
		}
		o.source.table.Key = append(o.source.table.Key, spelled)
	}
	if o.LoadType == project.InitialOnly {
		return nil
	}
	o.source.method = connector.Method(o.Delta.Method)
	if len(o.source.table.Key) == 0 && (!o.source.table.Appends || o.source.method == connector.Cursor || f.Files && o.keepsRows()) {
		return fault.New("%s has no primary key", o.source.table.Ref).Fix("set key: on the object, or use load_type: initial_only")
	}
	switch _, subscribes := source.(connector.Subscriber); {
	case o.source.method == connector.Log && subscribes: // A service may track changes without saying so.
	case o.source.method == "" && slices.Contains(o.source.table.Methods, connector.Files):
		o.source.method = connector.Files
	case o.source.method == "" && slices.Contains(o.source.table.Methods, connector.Log):
		o.source.method = connector.Log
	case o.source.method == "" && f.Continuous():
		return fault.New("%s has no log, and a continuous flow would compare all its rows over and over", o.source.table.Ref).
			Fix("set its delta.method to one of: %s", methodsOf(o.source.table))
	case o.source.method == "":
		o.source.method = connector.Compare
	case o.source.method != connector.Compare && !slices.Contains(o.source.table.Methods, o.source.method):
		return fault.New("%s has no delta method %s", o.source.table.Ref, o.source.method).Fix("choose one of: %s", methodsOf(o.source.table))
	}
	o.source.table.Method = o.source.method
	if o.source.method == connector.Compare && o.LoadType == project.DeltaOnly {
		return fault.New("%s can't be delta_only by comparison, which needs all its rows", o.source.table.Ref).Fix("use load_type: initial_and_delta")
	}
	return nil
}

// methodsOf names a table's delta methods. Every table has compare, whether or not its connector lists it.
func methodsOf(table connector.Table) string {
	var names []string
	for _, method := range table.Methods {
		if method != connector.Compare {
			names = append(names, string(method))
		}
	}
	return strings.Join(append(names, string(connector.Compare)), ", ")
}
