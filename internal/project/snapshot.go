package project

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
)

// snapshot is a project as it is deployed.
type snapshot struct {
	Project *Project `json:"project"`
	Env     string   `json:"environment"`
	// Places holds, for each object, what its JSON form leaves out.
	Places map[string][]place `json:"places"`
}

type place struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Breaks []int  `json:"breaks,omitzero"`
}

// Snapshot returns the definitions as JSON, with their places in the files. It
// holds each ${VAR} as typed, and none of the secrets that are typed in the files.
func (p *Project) Snapshot() ([]byte, error) {
	s := snapshot{p, p.Env, map[string][]place{}}
	p.eachPlace(func(owner string, at *Pos, breaks *[]int) {
		s.Places[owner] = append(s.Places[owner], place{at.File, at.Line, *breaks})
	})
	return json.Marshal(s)
}

// SameSnapshot reports whether two snapshots differ at most in the order of their keys.
func SameSnapshot(a, b []byte) bool {
	var first, second any
	return bytes.Equal(a, b) || json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// Restore returns the project of a Snapshot. Variables, and secrets that were
// typed in the files, are read from the folder when they are needed.
func (f Folder) Restore(data []byte) (*Project, error) {
	var s snapshot
	if err := json.Unmarshal(data, &s); err != nil || s.Project == nil {
		return nil, fmt.Errorf("the deployed definitions can't be read: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	p := s.Project
	p.Folder = f
	if strings.EqualFold(s.Env, f.Env) {
		p.Env = s.Env
	}
	p.secrets = secretsOf(p)
	indexAll(p, p.Tables)
	indexAll(p, p.Views)
	indexAll(p, p.RemoteTables)
	indexAll(p, p.ReplicationFlows)
	indexAll(p, p.TransformationFlows)
	indexAll(p, p.DataFlows)
	indexAll(p, p.Procedures)
	indexAll(p, p.Chains)
	for _, c := range p.Chains {
		c.indexTasks()
	}
	p.eachPlace(func(owner string, at *Pos, breaks *[]int) {
		if rest := s.Places[owner]; len(rest) > 0 {
			*at, *breaks, s.Places[owner] = Pos{rest[0].File, rest[0].Line}, rest[0].Breaks, rest[1:]
		}
	})
	return p, nil
}

func indexAll[T Object](p *Project, objects []T) {
	for _, object := range objects {
		p.index(object)
	}
}

// eachPlace visits every place in the project, always in the same order within its owner.
func (p *Project) eachPlace(visit func(owner string, at *Pos, breaks *[]int)) {
	var walk func(string, reflect.Value)
	walk = func(owner string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			walk(owner, v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(owner, v.Index(i))
			}
		case reflect.Struct:
			switch value := v.Addr().Interface().(type) {
			case *Pos:
				visit(owner, value, new([]int))
			case *SQL:
				if !value.IsZero() {
					visit(owner, &value.At, &value.Breaks)
				}
			default:
				for i := range v.NumField() {
					walk(owner, v.Field(i))
				}
			}
		default:
		}
	}
	walk("settings", reflect.ValueOf(&p.Declared))
	walk("connections", reflect.ValueOf(p.Connections))
	for _, object := range p.objects {
		walk(object.Head().Name.String(), reflect.ValueOf(object))
	}
}
