package project

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Outbound reports whether the flow writes to a connection, or to buffers.
func (f *ReplicationFlow) Outbound() bool { return f.Target.Connection != "" || f.Target.Buffers }

// Connections returns the names of those that the flow reads and writes.
func (f *ReplicationFlow) Connections() []string {
	return slices.DeleteFunc([]string{f.Source.Connection, f.Target.Connection}, func(name string) bool { return name == "" })
}

// Uses reports whether the flow reads or writes a connection.
func (f *ReplicationFlow) Uses(connection string) bool {
	return ident.Index(f.Connections(), connection) >= 0
}

// targetNamed returns the flow's table of a name.
func (f *ReplicationFlow) targetNamed(name string) ident.Name {
	if f.Outbound() {
		return ident.Outside(f.Target.Connection, f.Target.Container, name)
	}
	return ident.Name{Space: f.Name.Space, Name: name}
}

// finishEnds decides which table an object reads, if that is local, and which it writes.
func (l *loader) finishEnds(f *ReplicationFlow, o *ReplicationObject) {
	if f.Source.Connection == "" {
		name := ParseName(o.Name, cmp.Or(o.Container, f.Name.Space))
		o.Container, o.Name = name.Space, name.Name
	}
	if !f.Outbound() {
		return
	}
	l.refuse(o, "is for a local table", "take it out", "renamed_from")
	if container := o.Target.Space; o.Target.Name != "" {
		if strings.EqualFold(container, f.Name.Space) {
			container = f.Target.Container
		}
		o.Target = ident.Outside(f.Target.Connection, container, o.Target.Name)
	}
}

// checkEnds checks the connections that a flow reads and writes.
func (l *loader) checkEnds(f *ReplicationFlow) {
	var source *ConnectionType
	if f.Source.Connection != "" {
		source = l.connectionFor(&f.Source.Connection, AsSource)
	} else if !l.project.Buffering(f).Outbound() {
		l.fail(f.At, fault.Invalidf("%s has no source", f.Name.Name).Fix("add source: {connection: NAME}, or send local tables to a target: {connection: NAME}"))
	}
	if source != nil || f.Source.Connection == "" {
		l.refuseKeysOfOthers(sourceSide, source, &f.Source, "slot", "publication")
	}
	if !f.Outbound() {
		l.refuse(&f.Target, "is for a target with a connection", "name one, or take it out", append(l.outputKeys(), "container")...)
	} else {
		l.checkTarget(&f.Target.Connection, &f.Target.Output)
	}
}
