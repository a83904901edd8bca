package project

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// checkDeclarations finds the mistakes that the author of a connector can make in its type, and the compiler can't see.
func (ts ConnectionTypes) checkDeclarations() error {
	var problems []error
	for _, t := range ts {
		if ts.Named(t.Name) != t {
			problems = append(problems, fmt.Errorf("two connectors are called %s", t.Name))
		}
		for _, mistake := range slices.Concat(t.takenKeys(), t.exposedSecrets()) {
			problems = append(problems, fmt.Errorf("the connector %s: %s", t.Name, mistake))
		}
	}
	return errors.Join(problems...)
}

func (t *ConnectionType) takenKeys() (mistakes []string) {
	for _, own := range []struct {
		keys  any
		taken []string
	}{
		{t.Keys, append([]string{"name"}, commonKeys...)},
		{t.Source.OwnKeys, slices.Concat(keyNames(Source{}), keyNames(ReplicationObject{}), keyNames(RemoteTable{}), keyNames(Step{}))},
		{t.Target.OwnKeys, slices.Concat(keyNames(ReplicationTarget{}), keyNames(DataFlow{}.Target))},
	} {
		for _, name := range keyNames(own.keys) {
			if slices.Contains(own.taken, name) {
				mistakes = append(mistakes, fmt.Sprintf("weir already has the key %s in that place; choose another name", name))
			}
		}
	}
	return mistakes
}

var soundsSecret = pattern(`(^|_)(password|passphrase|secret|token|api_key|headers|url)$`)

func (t *ConnectionType) exposedSecrets() (mistakes []string) {
	for _, k := range allKeys(t.Keys) {
		if k.secret == "" && soundsSecret().MatchString(k.name) {
			mistakes = append(mistakes, fmt.Sprintf("the key %s may hold a secret; give it a secret tag", k.name))
		}
	}
	for _, own := range []any{t.Source.OwnKeys, t.Target.OwnKeys} {
		for _, k := range allKeys(own) {
			if k.secret != "" || k.path {
				mistakes = append(mistakes, fmt.Sprintf("a flow's key %s is stored as typed, so it can't be a secret or a path; move it to the connection", k.name))
			}
		}
	}
	return mistakes
}

// allKeys returns the keys of a struct, which may be nil, and of the structs in it.
func allKeys(keys any) []*key {
	if keys == nil {
		return nil
	}
	own := shapeOf(reflect.TypeOf(keys)).keys
	all := slices.Clone(own)
	for _, k := range own {
		if inner := innerStruct(k.field.Type); inner != nil {
			all = append(all, allKeys(reflect.Zero(inner).Interface())...)
		}
	}
	return all
}
