// Package incremental works out which rows of a query's result a change to its
// tables can have touched, and writes the SQL that recomputes only those.
//
// From the old and new images of the changed rows it works up through joins,
// groups and windows to the values of some columns of the result, the scope.
// It promises that the result has not changed in any row with other values
// there. Then it carries those values down to the tables again.
//
// Where that would read too much, it keeps stages: hidden tables with the totals
// of large groups, the first rows for a LIMIT, or a copy of what it can't follow.
// A stage only stands in for a node, so a plan gives the same rows without it.
//
// A query of which it understands no useful part gets an UnsupportedError.
package incremental

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// Query is a query that DuckDB accepts.
type Query struct {
	// Tree names each table as SPACE.NAME, and holds no view.
	Tree sqlast.Node
	// Columns are those of its result, as DuckDB describes them.
	Columns []change.Column
	// Tables are those that it reads, by ident.Name.Key.
	Tables map[ident.Name]change.Schema
	// Partial holds those of them whose changes are not all captured.
	Partial   map[ident.Name]PartialCapture
	Functions Functions
	Params    duck.Named
}

// Plan is a query taken apart. It never changes, so any number of runs can share it.
type Plan struct {
	query        Query
	root         node
	results      columns
	dependencies dependencies
	breaksTies   bool
	// owners are the nodes that have stages, inputs first.
	owners     []node
	clockTerms []*clockTerm
	// whyOpaque says what it doesn't follow in some part of the query, if anything.
	whyOpaque string
	// choices is State.Choices.
	choices string
}

// Analyze takes a query apart. It reads no rows.
func Analyze(ctx context.Context, conn *duck.Conn, query Query) (_ *Plan, err error) {
	defer asUnsupported(&err)
	defer catch(&err)
	b := newBinder(ctx, conn, query, false)
	p := b.plan()
	needed := p.results.with(b.neededByStages(p.root)...)
	p.breaksTies = b.breakTies(p.root, needed)
	used := usedColumns(p.root, needed)
	visit(p.root, func(n node) {
		n.base().used = outputOf(n).within(used)
		switch n := n.(type) {
		case *window:
			n.unused = !used.hasAny(n.own)
		case *subquery:
			n.unused = !n.matters(used)
		case *opaque:
			p.whyOpaque = n.why
		}
	})
	b.print()
	if !slices.Equal(b.describe(p.SQL()), b.query.Columns) {
		panic(unsupported("has columns whose types weir can't reproduce"))
	}
	p.clockTerms = noteClockTerms(p.root, used)
	p.owners = b.placeStages(p.root, used, surroundings{})
	if p.breaksTies || slices.ContainsFunc(p.owners, needsStage) {
		// No watermark tells that the columns of an open table have changed.
		p.choices = b.digest(p.SQL() + fmt.Sprint(query.Tables))
	}
	return p, nil
}

// WhyOpaque says what keeps weir from following some part of the query, or returns "".
// Such a part may give other rows each time that it runs, and its columns may have a collation.
func (p *Plan) WhyOpaque() string { return p.whyOpaque }

// Key is Plan.Key for a query that has no Plan or an opaque part, such as one that calls random().
func Key(ctx context.Context, conn *duck.Conn, query Query, among []string) (_ []string, err error) {
	defer asUnsupported(&err)
	defer catch(&err)
	return newBinder(ctx, conn, query, true).plan().Key(among), nil
}

// asUnsupported takes DuckDB's refusal of a part of a query, all of which it has accepted, for a lack of support.
func asUnsupported(err *error) {
	if refused, ok := errors.AsType[*duck.Error](*err); ok && !refused.Machine {
		message, _, _ := strings.Cut(refused.Message, "\n")
		*err = &UnsupportedError{Reason: "has a part that weir can't compute by itself (" + message + ")"}
	}
}

func (b *binder) plan() *Plan {
	// DuckDB may refuse a part of the query, and the caller's transaction must outlive that.
	must(0, b.conn.Script(b.ctx, "set current_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'"))
	bound := b.bindOrOpaque(b.query.Tree, env{}, true)
	if len(bound.fields) != len(b.query.Columns) {
		panic(unsupported("has columns that weir can't trace"))
	}
	b.prepareJoins(bound.node)
	return &Plan{query: b.query, root: bound.node, results: bound.fields.columns(), dependencies: bound.node.dependencies(b)}
}

func (b *binder) prepareJoins(root node) {
	visit(root, func(n node) {
		switch n := n.(type) {
		case *join:
			n.prepare(b)
		case *leftJoin:
			n.prepare(b)
		case *fullJoin:
			n.forward.inner.prepare(b)
		case *asofJoin:
			n.candidates.inner.prepare(b)
		}
	})
}

// BreaksTies reports whether the plan decides ties that the query leaves open.
// Then a full run must use SQL in place of the query, to decide them alike.
func (p *Plan) BreaksTies() bool { return p.breaksTies }

// SQL returns a query of the whole result.
func (p *Plan) SQL() string { return p.named(allRows(p.root, columns{}.with(p.results...))) }

// SQLThrough is SQL, with views in place of some tables.
func (p *Plan) SQLThrough(ctx context.Context, conn *duck.Conn, views Views) (_ string, err error) {
	defer catch(&err)
	return p.named(p.root.rows(&run{ctx: ctx, conn: conn, views: views}, columns{}.with(p.results...), nil)), nil
}

// named gives the columns of a query of the root their names in the result.
func (p *Plan) named(query string) string {
	list := make([]string, len(p.results))
	for i, c := range p.results {
		list[i] = c.sql() + " AS " + ident.Quote(p.query.Columns[i].Name)
	}
	return selectFrom(strings.Join(list, ", "), query, "")
}

func (p *Plan) names(cs columns) []string {
	return mapped(cs, func(c *column) string { return p.query.Columns[slices.Index(p.results, c)].Name })
}

// called returns the results that have the given names.
func (p *Plan) called(names []string) columns {
	var found columns
	for i, c := range p.query.Columns {
		if slices.Contains(names, c.Name) {
			found = found.with(p.results[i])
		}
	}
	return found
}

// Key returns columns in which no two rows of the result can agree, if there are such.
func (p *Plan) Key(among []string) []string {
	key, _ := p.dependencies.key(p.called(among))
	return p.names(key)
}

// Unique reports whether it follows from the query that no two rows agree in the named columns.
func (p *Plan) Unique(names []string) bool { return p.dependencies.identifies(p.called(names)) }

// Plain reports whether a column's value in a row is the same however the query is split up.
func (p *Plan) Plain(name string) bool {
	return p.whyOpaque == "" && !isLimited(p.root) && len(p.called([]string{name}).plain()) == 1
}

// Scope chooses the columns, from among those stored, by which changed rows are
// found. Any would give the right result; these are the ones that select the
// fewest rows. With none, a change that affects the result affects all of it.
func (p *Plan) Scope(stored, key []string) []string {
	if isLimited(p.root) {
		return nil // Its rows are few, and each may push out another.
	}
	return p.names(chooseScope(p.root, p.dependencies, p.called(stored), p.called(key)))
}

func chooseScope(n node, known dependencies, stored, key columns) columns {
	usable := filtered(stored.plain(), func(c *column) bool { return c.def == nil || len(c.from) > 0 })
	if partition := partitionOf(n); len(partition) > 0 && usable.hasAll(partition) {
		return partition
	}
	if scope := key.within(usable); len(scope) > 0 {
		return scope
	}
	varying := dependencies{rules: filtered(known.rules, func(r dependency) bool { return len(r.given) > 0 })}
	return varying.minimalSet(usable, usable)
}

// partitionOf returns the partition of the window that gives a node its rows, if one does.
func partitionOf(n node) columns {
	switch n := n.(type) {
	case *window:
		return n.partition
	case *extend, *filter, *unnest, *subquery, *leftJoin, *asofJoin:
		return partitionOf(n.base().inputs[0])
	}
	return nil
}
