// Package query runs users' SQL against the warehouse.
//
// What runs is never the text that the user typed, but its parse tree, printed
// again once it has passed a gate and every name in it has been resolved. So
// SQL reaches only the tables of spaces, writes only open tables, and touches
// no file. Errors point into the user's text.
package query

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// Catalog is what names mean in one transaction: the project's views, the
// store's tables and the open tables.
type Catalog struct {
	project *project.Project
	tx      *store.Tx
	// interactive lets a bare name lie in any space, and SQL look at the catalog itself.
	interactive bool
	// caller is nil unless the SQL, or the SQL that reads this view, is interactive.
	caller *api.Caller
	// temporary are the tables that a script has made for itself.
	temporary  []string
	parameters project.Parameters
	views      map[*project.View]*Bound
	macros     map[string]bool
	provided   map[string]Source
}

// NewCatalog returns the catalog of a transaction.
func NewCatalog(p *project.Project, tx *store.Tx) *Catalog {
	return &Catalog{project: p, tx: tx, views: map[*project.View]*Bound{}, macros: map[string]bool{}, provided: map[string]Source{}}
}

// Source is a table that a query reads.
type Source struct {
	// Name is the table's, without Suffix.
	Name ident.Name
	// Table is nil for an open table, and for rows that are Provided.
	Table    *store.Table
	Provided *Provided
	// Suffix is project.DeltaSuffix or project.HistorySuffix if the query reads that view.
	Suffix string
	// path is the result of the Table's View, and past that of its PastView.
	path, past ident.Name
}

// Path returns the name by which a Bound's tree reads a table's own rows.
func (s Source) Path() ident.Name { return cmp.Or(s.path, s.Name) }

// hasOwnView reports whether the transaction has made a view for the table, on a scan that conditions can be pushed into.
func (s Source) hasOwnView() bool { return s.Path() != s.Name }

// NotLoadedError is a table that a flow of the project writes, but never has.
type NotLoadedError struct {
	Table, Flow ident.Name
}

func (e *NotLoadedError) Error() string { return e.Table.String() + " has never been loaded" }

// relation is what a name stands for: a view to expand, or else a source.
type relation struct {
	// Source has no Table until the relation is read.
	Source
	record *store.Record
	view   *project.View
}

// lookup reads a persisted view from its table, and until it has one, from its query.
func (c *Catalog) lookup(name ident.Name) (relation, bool) {
	record, suffix := c.tx.Resolve(name)
	if view, ok := c.project.Object(name).(*project.View); ok && (!view.Persist || record == nil) {
		return relation{Source: Source{Name: view.Name}, view: view}, true
	}
	if record != nil {
		return relation{Source: Source{Name: record.Name, Suffix: suffix}, record: record}, true
	}
	open, ok := findOpen(c.tx, name)
	return relation{Source: Source{Name: open.Name}}, ok
}

// Find returns what a flow of some space means by a name: a view to write out, or else a source, without its Table. A live table is neither.
func (c *Catalog) Find(space string, name ident.Name) (Source, *project.View, error) {
	found, ok := c.lookup(name)
	if !c.readable(space, name) {
		return Source{}, nil, c.unreadable(space, name)
	} else if !ok && c.live(name) == nil {
		return Source{}, nil, c.missing(space, name)
	}
	return found.Source, found.view, nil
}

// qualify returns the name that a path of one or two parts means in a space.
func (c *Catalog) qualify(space string, path []string) (ident.Name, error) {
	name := inSpace(space, path)
	switch {
	case slices.ContainsFunc(path, reserved):
		return name, fault.Invalidf("%s is internal to weir", strings.Join(path, ".")).Fix("use the tables of a space")
	case len(path) > 2:
		return name, fault.Invalidf("%s has too many parts", strings.Join(path, ".")).Fix("write NAME or SPACE.NAME")
	case len(path) == 2 || !c.interactive || c.knows(name) && c.readable(space, name):
		return name, nil
	}
	switch others := c.elsewhere(space, name); len(others) {
	case 0:
		return name, nil
	case 1:
		return others[0], nil
	default:
		return name, fault.Invalidf("%s is in more than one space", name.Name).Fix("write %s or %s", others[0], others[1])
	}
}

func (c *Catalog) isTemporary(path []string) bool {
	return (len(path) == 1 || len(path) == 2 && strings.EqualFold(path[0], "temp")) && ident.Index(c.temporary, path[len(path)-1]) >= 0
}

func temporaryPath(path []string) []string { return []string{"temp", "main", path[len(path)-1]} }

func reserved(word string) bool {
	folded := ident.Fold(word)
	return folded == store.Internal || strings.HasPrefix(folded, store.Internal+"_")
}

// knows reports whether a name stands for rows, or will once a flow has run.
func (c *Catalog) knows(name ident.Name) bool {
	_, found := c.lookup(name)
	return found || c.live(name) != nil || c.project.Writer(base(c.project, name)) != nil || c.project.Table(name).Open
}

// elsewhere returns the same name in the other spaces that know it, and let SQL in a space read it.
func (c *Catalog) elsewhere(from string, name ident.Name) []ident.Name {
	var found []ident.Name
	for _, space := range c.spaces() {
		if other := (ident.Name{Space: space, Name: name.Name}); !other.Is(name) && c.knows(other) && c.readable(from, other) {
			found = append(found, other)
		}
	}
	return found
}

// spaces includes those that were taken out of the files and still hold tables.
func (c *Catalog) spaces() []string {
	spaces := slices.Clone(c.project.Spaces)
	for _, entry := range c.entries() {
		if ident.Index(spaces, entry.name.Space) < 0 {
			spaces = append(spaces, entry.name.Space)
		}
	}
	return spaces
}

// base returns the table of which a name is the _Delta or the _History, or else the name.
func base(p *project.Project, name ident.Name) ident.Name {
	if p.Object(name) == nil && p.Writer(name) == nil {
		name, _ = project.CutSuffix(name)
	}
	return name
}
