package project

import (
	"slices"
	"strings"

	"weir/internal/fault"
)

// RemoteTable is a source's table under a local name.
type RemoteTable struct {
	Meta
	Policy
	// The name of a connection.
	Connection string `json:"connection" file:"required"`
	Remote
	// With remote, every query asks the source. With snapshot, each run copies the table. With real_time, the copy follows its changes.
	Access AccessMode `json:"access" enum:"remote,snapshot,real_time" default:"remote"`
	// The columns that identify a row; without it, the source's primary key.
	Key []string `json:"key,omitempty"`
	// How a real_time replica finds changes, and how often.
	Delta FlowDelta `json:"delta,omitzero"`
	// A condition on the source's columns.
	Filter SQL `json:"filter,omitzero"`
	// Columns to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// Exactly the table's columns, in order.
	Columns []Column `json:"columns,omitempty"`
	// Into how many parts a copy is split; without it, weir chooses.
	Partitions int `json:"partitions,omitempty" range:"1,10000"`
	// Lets an empty source replace a filled replica.
	AllowEmpty bool `json:"allow_empty,omitempty"`
}

// Kind returns KindRemoteTable.
func (*RemoteTable) Kind() Kind { return KindRemoteTable }

// AccessMode is how a remote table is read.
type AccessMode string

// The values of AccessMode.
const (
	Live     AccessMode = "remote"
	Snapshot AccessMode = "snapshot"
	RealTime AccessMode = "real_time"
)

// Flow returns the replication flow, of the table's own name, that copies it.
func (t *RemoteTable) Flow() *ReplicationFlow {
	f := &ReplicationFlow{
		Meta: t.Meta, Policy: t.Policy, Source: Source{Connection: t.Connection, Container: t.Container},
		Loading: Loading{
			LoadType: InitialOnly, Write: Replace, AllowEmpty: t.AllowEmpty,
			Deletes: ApplyDeletes, SchemaChange: AddColumns, Partitions: t.Partitions,
		},
	}
	if t.Access == RealTime {
		f.LoadType, f.Delta = InitialAndDelta, t.Delta
	}
	f.Objects = []ReplicationObject{{
		At: t.At, Name: t.Object, Container: t.Container, Target: t.Name, RenamedFrom: t.RenamedFrom, Loading: f.Loading,
		Delta: f.Delta.Delta, Input: t.Input, Key: t.Key, Filter: t.Filter, Exclude: t.Exclude, Columns: t.Columns,
	}}
	return f
}

// ReplicationOf returns a replication flow, the flow of a remote table that has a replica, or nil.
func ReplicationOf(object Object) *ReplicationFlow {
	if t, ok := object.(*RemoteTable); ok && t.Access != Live {
		return t.Flow()
	}
	flow, _ := object.(*ReplicationFlow)
	return flow
}

// Replications returns the objects that have a ReplicationOf.
func (p *Project) Replications() []Object {
	return slices.DeleteFunc(slices.Clone(p.objects), func(o Object) bool { return ReplicationOf(o) == nil })
}

func (l *loader) finishRemoteTable(t *RemoteTable) {
	l.checkObject(&t.Remote, t.At, t.Name.Name)
	l.checkSourceKey(t.Key)
	l.oneOf(t, t.At, t.Name.Name, false, "exclude", "columns")
	l.finishColumns(&ReplicationObject{Name: t.Name.Name, Columns: t.Columns})
}

func (l *loader) checkObject(r *Remote, at Pos, of string) {
	if r.Object == "" {
		l.fail(at, fault.Invalidf("%s has no object", of).Fix("add one, like object: public.orders"))
	}
}

// checkRemote makes sure that a connection has tables, and takes the container out of the object's name.
func (l *loader) checkRemote(connection *string, r *Remote) {
	t := l.connectionFor(connection, AsSource)
	l.checkInput(&r.Input, t)
	l.decodeOwn(sourceSide, t, r.Object, &r.Own, nil)
	if t == nil || r.Container != "" {
		return
	}
	if t.Source.SplitName != nil {
		r.Container, r.Object = t.Source.SplitName(r.Object)
	} else if container, name, ok := strings.Cut(r.Object, "."); ok {
		r.Container, r.Object = container, name
	}
}

func (l *loader) checkRemoteTable(t *RemoteTable) {
	l.checkRemote(&t.Connection, &t.Remote)
	l.checkMasks(t.Columns)
}
