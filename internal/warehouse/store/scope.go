package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// Scope picks the stored rows that a write replaces. The zero value picks none: it appends.
type Scope struct {
	all, upsert bool
	// rowsMayLieOutside is set if a written row may lie outside the relation.
	rowsMayLieOutside bool
	where             string
	relation          string
	columns           []string
}

// All picks every row.
func All() Scope { return Scope{all: true} }

// Upsert picks the rows whose keys are written, or none in a table without a key.
func Upsert() Scope { return Scope{upsert: true} }

// Where picks the rows that meet a condition on the table's columns.
func Where(condition string) Scope { return Scope{where: condition} }

// Matching picks the rows that agree with some row of a relation in the named
// columns, which both have. Every row that is written must agree with one too.
func Matching(relation string, columns []string) Scope {
	return Scope{relation: relation, columns: columns}
}

// Among is Matching for a write whose rows need not agree with the relation.
func Among(relation string, columns []string) Scope {
	return Scope{relation: relation, columns: columns, rowsMayLieOutside: true}
}

// And narrows a scope to the rows that also meet a condition on the table's columns, unless that is empty.
func (s Scope) And(condition string) Scope {
	if condition != "" && s.where != "" {
		condition = "(" + s.where + "\n) and (" + condition + "\n)"
	}
	if s.all && condition != "" {
		return Where(condition)
	}
	s.where = cmp.Or(condition, s.where)
	return s
}

// rows returns a table's rows in the scope, with diff.Row, as a relation. Wanted is a relation of the write's rows.
func (s Scope) rows(ctx context.Context, conn *duck.Conn, t *Table, wanted string) (string, error) {
	if s.upsert && len(t.Key) > 0 {
		s = Matching(wanted, t.Key)
	}
	rows := t.withRowIDs()
	if s.where != "" {
		rows = fmt.Sprintf("(from %s where (%s\n))", rows, s.where)
	}
	switch {
	case s.relation != "" && t.Rows <= duck.RowGroupRows && !t.Draft && !t.InLake: // There is nothing to skip.
		return fmt.Sprintf("(select s.* from %s s semi join %s k on %s)", rows, s.relation, diff.Match("s", "k", s.columns)), nil
	case s.relation != "":
		return diff.Lookup(ctx, conn, rows, s.relation, s.columns)
	case s.all || s.where != "":
		return rows, nil
	}
	return "(from " + rows + " limit 0)", nil
}

// coversKeys reports whether every stored row that has a written key is picked.
func (s Scope) coversKeys(key []string) bool {
	inKey := !slices.ContainsFunc(s.columns, func(c string) bool { return ident.Index(key, c) < 0 })
	return s.where == "" && (s.all || s.upsert || s.relation != "" && inKey && !s.rowsMayLieOutside)
}
