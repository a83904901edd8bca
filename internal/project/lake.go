package project

import (
	"cmp"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Lake returns a space if it keeps its tables as Iceberg files, and else nil.
func (p *Project) Lake(space string) *Space {
	if s := p.SpaceNamed(space); s.Storage == InFiles {
		return s
	}
	return nil
}

// InFiles is the storage of a file space.
const InFiles Storage = "files"

// Merging takes a table's inbound buffer.
type Merging struct {
	// The table, or a replication flow, which stands for all that it writes.
	Table ident.Name `json:"table" file:"required,short"`
}

// Optimization compacts a table of a file space.
type Optimization struct {
	// The table, or a flow, which stands for all that it writes.
	Table ident.Name `json:"table" file:"required,short"`
	// Spares the snapshots of this long a time, for time travel. Those that flows have yet to read from stay anyway.
	Keep Duration `json:"keep,omitempty"`
}

// spaceOf returns the space of the tables that an object of a flow brings.
func (f *ReplicationFlow) spaceOf(o ReplicationObject) string {
	return cmp.Or(o.Target.Space, f.Name.Space)
}

// Buffering returns a flow whose tables are in file spaces as the outbound flow that fills their buffers, and any other as it is.
func (p *Project) Buffering(f *ReplicationFlow) *ReplicationFlow {
	if p == nil || f == nil || f.Outbound() || len(f.Objects) == 0 || p.Lake(f.spaceOf(f.Objects[0])) == nil {
		return f
	}
	buffering := *f
	buffering.Target.Buffers, buffering.Target.Container, buffering.Objects = true, f.Name.Space, slices.Clone(f.Objects)
	for i, o := range f.Objects {
		if !o.IsPattern() {
			buffering.Objects[i].Target = o.Target.Buffer()
		}
	}
	return &buffering
}

func (l *loader) finishSpace(s *Space, at Pos) {
	switch {
	case s.Storage != InFiles:
		l.refuse(s, "is for a file space", "add storage: files, or take it out", "connection", "runtime", "auto_merge")
	case s.Connection == "":
		l.fail(at, fault.Invalidf("the file space %s has no connection", s.Name).Fix("add connection: with the name of one of type files"))
	}
}

// checkLakes holds file spaces against their connections, and against what only the local store can do.
func (l *loader) checkLakes() {
	p := l.project
	for _, s := range p.DeclaredSpaces {
		if s.Connection != "" {
			l.connectionFor(&s.Connection, AsFolder)
		}
		if s.Runtime != "" {
			l.connectionFor(&s.Runtime, AsRuntime)
		}
	}
	for _, t := range p.Tables {
		if p.Lake(t.Name.Space) != nil {
			l.refuse(t, "is not for a table of a file space", "take it out, or move the table to another space", "open", "history", "keep_deleted")
		}
	}
	for _, t := range p.RemoteTables {
		if p.Lake(t.Name.Space) != nil && t.Access != Live {
			l.fail(t.At, fault.Invalidf("a file space can't keep the replica of %s", t.Name.Name).Fix("use a replication flow, or move it to another space"))
		}
	}
	for _, f := range p.ReplicationFlows {
		buffered := func(o ReplicationObject) bool { return p.Lake(f.spaceOf(o)) != nil }
		if i := slices.IndexFunc(f.Objects, func(o ReplicationObject) bool { return buffered(o) != buffered(f.Objects[0]) }); i >= 0 {
			l.fail(f.Objects[i].At, fault.Invalidf("%s writes both to a file space and to local tables", f.Name.Name).Fix("make two flows of it"))
		}
	}
}

// checkLakeTask checks what a merge or an optimize task names: a table of a file space, or a flow that writes some.
func (l *loader) checkLakeTask(name *ident.Name, merges bool) {
	p, at := l.project, l.places[name]
	writer, space := p.Object(*name), name.Space
	if _, runs := AsRunnable(writer); !runs {
		before := l.failures
		l.checkTable(name)
		if l.failures > before {
			return
		}
		writer = p.Writer(*name)
	} else if targets := Targets(writer); len(targets) > 0 {
		space = targets[0].Space
	}
	if p.Lake(space) == nil || writer != nil && (writer.Kind() == KindChain || writer.Kind() == KindProcedure) {
		l.fail(at, fault.Invalidf("%s is not a table of a file space", name.Name).Fix("take the task out: local tables need none"))
	} else if merges && writer != nil && writer.Kind() != KindReplication {
		l.fail(at, fault.Invalidf("%s has no inbound buffer, as no replication flow writes it", name.Name).Fix("take the task out"))
	}
}

// RuntimeOf returns the spark connection that runs an object, or "" if weir does. A flow
// runs where its target lies, unless its steps need weir: see Steps.Staged.
func (p *Project) RuntimeOf(object Object) string {
	if flow, ok := object.(*TransformationFlow); ok && !flow.Steps.Staged() {
		return p.SpaceNamed(flow.Target.Space).Runtime
	}
	return ""
}
