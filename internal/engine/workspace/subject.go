package workspace

import (
	"weir/internal/data/ident"
	"weir/internal/flow/transform"
	"weir/internal/project"
)

// Subject is an object together with its project.
type Subject struct {
	Project *project.Project
	Object  project.Object
}

// Name returns the object's name.
func (s Subject) Name() ident.Name { return s.Object.Head().Name }

// Continuous reports whether the object is a flow that stays active. A real_time table does in a server, also without an interval.
func (s Subject) Continuous() bool {
	flow := project.ReplicationOf(s.Object)
	return flow != nil && flow.Continuous() || AccessOf(s.Object) == project.RealTime
}

// AccessOf returns a remote table's access, and nothing for any other object.
func AccessOf(object project.Object) project.AccessMode {
	if table, ok := object.(*project.RemoteTable); ok {
		return table.Access
	}
	return ""
}

// Transformation returns the object as a job for the transformer.
func (s Subject) Transformation() transform.Job {
	return transform.Job{Project: s.Project, Object: s.Object}
}
