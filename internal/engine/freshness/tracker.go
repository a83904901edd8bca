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

// The journal has a note for each flow, and for each open table the flows that have written it.
const (
	notesTopic   = "freshness"
	writersTopic = "writers"
)

// Tracker keeps a workspace's notes. It is safe for concurrent use.
type Tracker struct {
	workspace *workspace.Workspace
	links     linkCache

	mu sync.Mutex
	// notes are by the key of a flow's name. Nil is none.
	notes map[ident.Name]*entry
	// writers are by that of an open table's.
	writers map[ident.Name][]ident.Name
	// passes holds for each flow that copies local tables what its passes have seen, the oldest first.
	passes map[ident.Name][]pass
	// recent holds the last versions that surveys have seen of each table.
	recent map[ident.Name][]stamp
}

// New returns a workspace's Tracker.
func New(ws *workspace.Workspace, registry *kinds.Registry) *Tracker {
	return &Tracker{
		workspace: ws, links: linkCache{workspace: ws, kinds: registry, known: map[*project.Project]map[project.Object]Links{}},
		notes: map[ident.Name]*entry{}, writers: map[ident.Name][]ident.Name{}, passes: map[ident.Name][]pass{}, recent: map[ident.Name][]stamp{},
	}
}

// note is what a run has left.
type note struct {
	// Version is that of the flow's own table after the run, if it has one.
	Version int64     `json:"version"`
	AsOf    time.Time `json:"as_of,omitzero"`
	Inputs  []input   `json:"inputs,omitempty"`
	// Remote is set if the run has also read another system, or the clock.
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
		if found, _ := t.workspace.Journal.Get(notesTopic, name, &n); found { // What can't be read is unknown.
			e = &entry{n, n}
		}
		t.notes[name.Key()] = e
	}
	return e
}

// put replaces a note. A target that is made from the same rows as before, or later ones, does not get older.
func (t *Tracker) put(name ident.Name, n note) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entry(name)
	if e == nil {
		e = &entry{}
		t.notes[name.Key()] = e
	}
	notBack := slices.EqualFunc(e.known.Inputs, n.Inputs, func(a, b input) bool { return a.Table.Is(b.Table) && a.Version <= b.Version })
	if notBack && e.known.Remote == n.Remote && e.known.Version <= n.Version && e.known.AsOf.After(n.AsOf) {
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

// writersOf returns the flows that have written an open table.
func (t *Tracker) writersOf(table ident.Name) []ident.Name {
	t.mu.Lock()
	defer t.mu.Unlock()
	writers, loaded := t.writers[table.Key()]
	if !loaded {
		_, _ = t.workspace.Journal.Get(writersTopic, table, &writers) // What can't be read is unknown.
		t.writers[table.Key()] = writers
	}
	return writers
}

// addWriter comes before the flow's write, since a table without writers counts as complete.
func (t *Tracker) addWriter(table, flow ident.Name) error {
	if slices.ContainsFunc(t.writersOf(table), flow.Is) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	writers := append(slices.Clip(t.writers[table.Key()]), flow)
	if err := t.workspace.Journal.Put(writersTopic, table, writers); err != nil {
		return err
	}
	t.writers[table.Key()] = writers
	return nil
}
