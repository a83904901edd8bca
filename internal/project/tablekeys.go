package project

import (
	"encoding/json"
	"reflect"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Own holds the values of a connector's own keys for an object or a target, as JSON. It is empty if none is set.
type Own string

// Decode fills in a struct of the type of SourceType.OwnKeys or TargetType.OwnKeys.
func (o Own) Decode(keys any) error {
	if o == "" {
		return nil
	}
	return json.Unmarshal([]byte(o), keys)
}

// side is "source" or "target". A field of type Own names its side in the tag `own`.
type side string

const (
	sourceSide side = "source"
	targetSide side = "target"
)

// tableKeys is what a type of connection takes on one side of a flow.
type tableKeys struct {
	shared, formats []string
	own             any
}

func (s side) of(t *ConnectionType) tableKeys {
	if s == sourceSide {
		return tableKeys{t.Source.SharedKeys, t.Source.Formats, t.Source.OwnKeys}
	}
	return tableKeys{t.Target.SharedKeys, t.Target.Formats, t.Target.OwnKeys}
}

// keyNames lists all that a type takes on this side.
func (s side) keyNames(t *ConnectionType) []string {
	keys := s.of(t)
	if len(keys.formats) > 0 {
		return slices.Concat([]string{"format"}, keys.shared, keyNames(keys.own))
	}
	return slices.Concat(keys.shared, keyNames(keys.own))
}

// ownKeyNames lists the own keys of all types on a side.
func (ts ConnectionTypes) ownKeyNames(s side) []string {
	return ts.collect(func(t *ConnectionType) []string { return keyNames(s.of(t).own) })
}

// formats lists those of all types on a side.
func (ts ConnectionTypes) formats(s side) []string {
	return ts.collect(func(t *ConnectionType) []string { return s.of(t).formats })
}

// taking returns the types that take a key on a side.
func (ts ConnectionTypes) taking(s side, name string) ConnectionTypes {
	return ts.Where(func(t *ConnectionType) bool { return slices.Contains(s.keyNames(t), name) })
}

// refuseKeysOfOthers reports each of the named keys that is set in a struct, and that the type does not take. A nil type takes none.
func (l *loader) refuseKeysOfOthers(s side, t *ConnectionType, pointer any, names ...string) {
	for _, name := range l.setKeys(pointer) {
		if slices.Contains(names, name) && (t == nil || !slices.Contains(s.keyNames(t), name)) {
			l.refuse(pointer, "is for "+withArticle(either(l.project.Types.taking(s, name).Names()))+" "+string(s), "take it out", name)
		}
	}
}

// checkFormat checks a format against those of a type, or of all types if that is nil, and corrects its letter case.
func (l *loader) checkFormat(s side, t *ConnectionType, format *string) {
	if *format == "" {
		return
	}
	formats := l.project.Types.formats(s)
	if t != nil {
		formats = s.of(t).formats
	}
	if len(formats) == 0 { // The key is refused as a whole.
		return
	}
	spelled, err := parseChoice(*format, &key{name: "format", enum: formats})
	if err != nil && t != nil {
		err = fault.Invalidf("%s %s has no format %s", withArticle(t.Name), s, *format).Fix("%s", ident.Suggest(*format, formats, "use "+either(formats)))
	}
	l.fail(l.places[format], err)
	*format = spelled
}

// decodeOwn reads and checks the own keys of a type. Those that are not set beside own are taken from inherited, which may be nil.
func (l *loader) decodeOwn(s side, t *ConnectionType, of string, own, inherited *Own) {
	if t == nil || s.of(t).own == nil {
		return
	}
	n := l.ownKeys[own]
	if shared := l.ownKeys[inherited]; shared != nil {
		at := n.at
		n = shared.overlaid(n).placedAt(at)
	}
	n, _ = n.partition(keyNames(s.of(t).own))
	keys := reflect.New(reflect.TypeOf(s.of(t).own)).Elem()
	l.structure(n, keys, &key{name: of})
	if !keys.IsZero() {
		text, err := json.Marshal(keys.Interface())
		l.report(err)
		*own = Own(text)
	}
}

// inputKeys lists all keys that say how an object is read, and outputKeys all that say how a table is written.
func (l *loader) inputKeys() []string {
	return slices.Concat(keyNames(Input{}), l.project.Types.ownKeyNames(sourceSide))
}

func (l *loader) outputKeys() []string {
	return slices.Concat(keyNames(Output{}), l.project.Types.ownKeyNames(targetSide))
}

// checkInput checks how an object of a type is read. The type is nil if the connection is missing, or not yet known.
func (l *loader) checkInput(in *Input, t *ConnectionType) {
	if t != nil {
		l.refuseKeysOfOthers(sourceSide, t, in, l.inputKeys()...)
	}
	l.checkFormat(sourceSide, t, &in.Format)
}

// checkTarget checks that a connection can be written, and in the way that is asked for. It returns the connection's type, or nil.
func (l *loader) checkTarget(connection *string, o *Output) *ConnectionType {
	t := l.connectionFor(connection, AsTarget)
	if t == nil {
		return nil
	}
	before := l.failures
	l.refuseKeysOfOthers(targetSide, t, o, l.outputKeys()...)
	l.checkFormat(targetSide, t, &o.Format)
	l.decodeOwn(targetSide, t, "the target", &o.Own, nil)
	if t.Target.Check != nil && l.failures == before {
		l.reportProblems(o, l.places[connection], t.Target.Check(*o))
	}
	return t
}
