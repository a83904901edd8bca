package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
)

// action is what a foreign key does to the rows that refer to one that changes.
type action byte

const (
	restricts action = iota
	follows
	setsNull
)

type foreignKey struct {
	parent             connector.Ref
	columns, referred  []string
	onDelete, onUpdate action
}

// cascade is a path by which a change to a parent's row changes a table's rows. InnoDB logs only the parent's change.
type cascade struct {
	parent connector.Ref
	// A cascade starts with a delete, or else with an update of one of the columns.
	onDelete bool
	columns  []*attribute
	// own has, for each of the parent's columns, the table's column that holds its values.
	own []string
	// nulled are the table's columns that are set to NULL. If there are none, a delete in the parent deletes the table's rows.
	nulled []string
	// rewrites is set if the table's columns take new values.
	rewrites bool
}

func (c cascade) definition() string {
	return fmt.Sprintln(c.parent, c.onDelete, list(c.columns, (*attribute).definition), c.own, c.nulled, c.rewrites)
}

// foreignKeys reads each table's foreign keys once.
type foreignKeys struct {
	source    *source
	keys      map[connector.Ref][]foreignKey
	relations map[connector.Ref]*relation
}

func newForeignKeys(s *source) *foreignKeys {
	return &foreignKeys{s, map[connector.Ref][]foreignKey{}, map[connector.Ref]*relation{}}
}

// of reads the table's definition, since MariaDB's catalog hides foreign keys from a user who may only select.
func (f *foreignKeys) of(ctx context.Context, table connector.Ref) ([]foreignKey, error) {
	if keys, known := f.keys[table]; known {
		return keys, nil
	}
	rows, err := f.source.ask(ctx, "show create table "+qualified(table))
	switch {
	case Refused(err, accessDenied...):
		return nil, fault.New("weir needs to read all columns of %s, to follow the foreign keys that refer to it", table).Fix("%s", f.source.grant(ctx, "select on "+qualified(table)))
	case Refused(err, unknownTable, unknownDatabase):
		return nil, nil
	case err != nil:
		return nil, err
	}
	f.keys[table] = parseForeignKeys(table.Container, rows[0][1])
	return f.keys[table], nil
}

func parseForeignKeys(database, definition string) (keys []foreignKey) {
	s := statement{tokens: lex(definition), database: database}
	columns := func() (names []string) {
		for s.skip("(") || s.skip(",") {
			names = append(names, s.next().text)
		}
		s.skip(")")
		return names
	}
	for len(s.tokens) > 0 {
		if !s.skip("foreign", "key") {
			s.next()
			continue
		}
		key := foreignKey{columns: columns()}
		s.skip("references")
		key.parent, key.referred = s.name(), columns()
		for s.skip("on") {
			on := &key.onUpdate
			if s.next().is("delete") {
				on = &key.onDelete
			}
			switch {
			case s.skip("cascade"):
				*on = follows
			case s.skip("set", "null"):
				*on = setsNull
			default:
				_ = s.skip("restrict") || s.skip("no", "action") || s.skip("set", "default")
			}
		}
		if len(key.columns) == len(key.referred) {
			keys = append(keys, key)
		}
	}
	return keys
}

// cascadesInto returns all cascades that can change a table, including those from its parents' parents.
func (f *foreignKeys) cascadesInto(ctx context.Context, table connector.Ref) ([]cascade, error) {
	keys, err := f.of(ctx, table)
	t := &trace{foreignKeys: f, ctx: ctx, seen: map[string]bool{}, err: err}
	for _, key := range keys {
		switch key.onDelete {
		case follows:
			t.add(cascade{parent: key.parent, onDelete: true, own: key.columns}, key.referred)
		case setsNull:
			t.add(cascade{parent: key.parent, onDelete: true, own: key.columns, nulled: key.columns}, key.referred)
		}
		if key.onUpdate != restricts {
			t.add(cascade{parent: key.parent, rewrites: true}, key.referred)
		}
	}
	return t.found, t.err
}

// trace is the search for one table's cascades.
type trace struct {
	*foreignKeys
	ctx   context.Context
	seen  map[string]bool
	found []cascade
	err   error
}

// add notes a cascade from these columns of its parent, and those that lead to it.
func (t *trace) add(c cascade, columns []string) {
	id := c.definition() + strings.Join(columns, "\x00")
	if t.err != nil || t.seen[id] {
		return
	}
	t.seen[id] = true
	var keys []foreignKey
	keys, t.err = t.of(t.ctx, c.parent)
	if t.err != nil || !t.resolve(&c, columns) {
		return
	}
	t.found = append(t.found, c)
	for _, key := range keys {
		// Those of the parent's columns that are in this key have the same values in the grandparent.
		var referred, own []string
		for i, name := range columns {
			if at := slices.IndexFunc(key.columns, func(other string) bool { return strings.EqualFold(name, other) }); at >= 0 {
				referred = append(referred, key.referred[at])
				if i < len(c.own) {
					own = append(own, c.own[i])
				}
			}
		}
		if c.onDelete && key.onDelete == follows {
			t.add(cascade{parent: key.parent, onDelete: true, own: own, nulled: c.nulled, rewrites: c.rewrites}, referred[:len(own)])
		}
		if !c.onDelete && referred != nil && key.onDelete == setsNull {
			t.add(cascade{parent: key.parent, onDelete: true, rewrites: true}, nil)
		}
		if !c.onDelete && referred != nil && key.onUpdate != restricts {
			t.add(cascade{parent: key.parent, rewrites: true}, key.referred)
		}
	}
}

// resolve finds the parent's columns. A key may refer to a table that is not there.
func (t *trace) resolve(c *cascade, columns []string) bool {
	if t.relations[c.parent] == nil {
		var tables []connector.Table
		tables, t.err = t.source.Describe(t.ctx, []connector.Ref{c.parent})
		if t.err != nil || tables[0].Problem != nil {
			return false
		}
		t.relations[c.parent] = relationOf(tables[0])
	}
	for _, name := range columns {
		c.columns = append(c.columns, t.relations[c.parent].attribute(name))
	}
	return !slices.Contains(c.columns, nil)
}
