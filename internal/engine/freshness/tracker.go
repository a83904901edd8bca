// Package freshness knows for every table up to when it has all the changes of every source system, through all the flows in between.
//
// Replication knows that of its own tables. Any other run leaves a note of the versions that it has read, and of how fresh they
// were. While they stay the same, its target is as fresh as they are. A note is made after the commit and may be lost in a crash,
// so a table can be fresher than is said, but never older.
package freshness

import (
	"slices"
	"sync"
	"time"

	"weir/internal/data/ident"
	"weir/internal/engine/kinds"
	"weir/internal/engine/workspace"
	"weir/internal/project"
)

const topic = "freshness"

// Tracker keeps a workspace's notes. It is safe for concurrent use.
type Tracker struct {
	workspace *workspace.Workspace
	links     linkCache

	mu sync.Mutex
	// notes are by the key of a table's name, or of a flow's that copies local tables. Nil is none.
	notes map[ident.Name]*entry
	// passes holds for each such flow what its passes have seen, the oldest first.
	passes map[ident.Name][]pass
	// recent holds the last versions that surveys have seen of each table.
	recent map[ident.Name][]stamp
}

// New returns a workspace's Tracker.
func New(ws *workspace.Workspace, registry *kinds.Registry) *Tracker {
	return &Tracker{
		workspace: ws, links: linkCache{workspace: ws, kinds: registry, known: map[*project.Project]map[project.Object]Links{}},
		notes: map[ident.Name]*entry{}, passes: map[ident.Name][]pass{}, recent: map[ident.Name][]stamp{},
	}
}

// note is what a run has left for a table.
type note struct {
	Writer ident.Name `json:"writer"`
	// Version is the table's after the run.
	Version int64     `json:"version"`
	AsOf    time.Time `json:"as_of,omitzero"`
	Inputs  []input   `json:"inputs,omitempty"`
	// Remote is set if the run has also read another system.
	Remote bool `json:"remote,omitempty"`
}

// input is a version of a table that a run has read.
type input struct {
	Table   ident.Name `json:"table"`
	Version int64      `json:"version"`
}

type entry struct{ known, saved note }

// get returns the note under a name, if there is one.
func (t *Tracker) get(name ident.Name) (note, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entry(name); e != nil {
		return e.known, true
	}
	return note{}, false
}

func (t *Tracker) entry(name ident.Name) *entry {
	e, loaded := t.notes[name.Key()]
	if !loaded {
		var n note
		if found, _ := t.workspace.Journal.Get(topic, name, &n); found { // What can't be read is unknown.
			e = &entry{n, n}
		}
		t.notes[name.Key()] = e
	}
	return e
}

// put replaces a note. A table that is made from the same ones as before does not get older.
func (t *Tracker) put(name ident.Name, n note) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entry(name)
	if e == nil {
		e = &entry{}
		t.notes[name.Key()] = e
	}
	sameTables := slices.EqualFunc(e.known.Inputs, n.Inputs, func(a, b input) bool { return a.Table.Is(b.Table) })
	if sameTables && e.known.Remote == n.Remote && e.known.Version <= n.Version && e.known.AsOf.After(n.AsOf) {
		n.AsOf = e.known.AsOf
	}
	e.known = n
}

// advance notes that the inputs of a note were still the same at a later time.
func (t *Tracker) advance(name ident.Name, n note, asOf time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.notes[name.Key()]; e != nil && asOf.After(e.known.AsOf) && slices.Equal(e.known.Inputs, n.Inputs) {
		e.known.AsOf = asOf
	}
}
