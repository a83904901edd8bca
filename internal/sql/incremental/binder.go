package incremental

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// The bounds of a plan. A CTE is bound once for each use, so a short query can stand for a vast tree.
const (
	maxBlocks  = 1000
	maxColumns = 50_000
)

// UnsupportedError says why a query can only be run in full.
type UnsupportedError struct {
	// Reason completes "the query ...".
	Reason string
}

func (e *UnsupportedError) Error() string { return "the query " + e.Reason }

func unsupported(format string, args ...any) bailout {
	return bailout{&UnsupportedError{Reason: fmt.Sprintf(format, args...)}}
}

// binder turns a parse tree into nodes. It follows DuckDB's rules for names
// where they are plain, and gives up wherever they are not: a wrong guess
// would be a wrong result, while giving up costs only a full run.
type binder struct {
	ctx   context.Context //nolint:containedctx // A binder lives within the call that made it.
	conn  *duck.Conn
	query Query
	// named holds every column by its name.
	named  map[string]*column
	blocks int
	// unprinted are the expressions that have no SQL yet.
	unprinted []*expr
	// sorts counts the subqueries with an ORDER BY and the lists that are unnested, whose order a function above them may rely on.
	sorts int
	// volatile is set if the query has anything that Functions.FindVolatile names.
	volatile bool
	// clockTerms holds those that the query reads, by their shapes.
	clockTerms map[string]*clockTerm
	// cteUses holds the node of each use of a CTE, by its name.
	cteUses map[string][]node
	// lenient is set if the plan will never run, so that it may overlook what only leaves rows out.
	lenient bool
}

func newBinder(ctx context.Context, conn *duck.Conn, query Query, lenient bool) *binder {
	return &binder{
		ctx: ctx, conn: conn, query: query, lenient: lenient, volatile: query.Functions.FindVolatile(query.Tree) != "",
		named: map[string]*column{}, clockTerms: map[string]*clockTerm{}, cteUses: map[string][]node{},
	}
}

// try returns why weir or DuckDB has refused some work, if either has.
func (b *binder) try(work func()) *UnsupportedError {
	err := try(work)
	asUnsupported(&err)
	refused, ok := errors.AsType[*UnsupportedError](err)
	if !ok {
		must(0, err)
	}
	return refused
}

func (b *binder) newColumn(label string) *column {
	if len(b.named) == maxColumns {
		panic(unsupported("is too large to analyze"))
	}
	c := &column{name: fmt.Sprintf("%s:%d", label, len(b.named)+1)}
	b.named[c.name] = c
	return c
}

// define returns a new column that an expression computes.
func (b *binder) define(label string, def *expr) *column {
	c := b.newColumn(label)
	c.def, c.from, c.derived = def, def.refs, !def.plain()
	return c
}

// newExpr takes a tree whose names are resolved and which holds no subquery.
func (b *binder) newExpr(tree sqlast.Node) *expr {
	if c := b.bare(tree); c != nil {
		return c.expr()
	}
	e := &expr{tree: tree, refs: b.refs(tree)}
	if clockTerms, before := b.clockTermsOf(tree); len(clockTerms) > 0 {
		e.clockTerms, e.before = clockTerms, b.printLater(&expr{tree: before, refs: e.refs})
	}
	switch operands := tree.List("children"); tree.Type() {
	case "COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM":
		e.sides, e.operator = []*expr{b.newExpr(tree.Child("left")), b.newExpr(tree.Child("right"))}, equal
		if tree.Type() != "COMPARE_EQUAL" {
			e.operator = notDistinct
		}
	case "OPERATOR_COALESCE":
		if len(operands) == 2 && b.bare(operands[0]) != nil && b.bare(operands[1]) != nil {
			e.either = e.refs
		}
	}
	return b.printLater(e)
}

func (b *binder) printLater(e *expr) *expr {
	b.unprinted = append(b.unprinted, e)
	return e
}

func (b *binder) bare(tree sqlast.Node) *column {
	if path := tree.Path(); tree.Class() == "COLUMN_REF" && len(path) == 1 {
		return b.named[path[0]]
	}
	return nil
}

// refs returns the plan's columns in a tree. The parameters of lambdas are not among them.
func (b *binder) refs(tree sqlast.Node) columns {
	var refs columns
	tree.Walk(func(n sqlast.Node) bool {
		if n.Class() == "COLUMN_REF" && b.named[n.Path()[0]] != nil {
			refs = refs.with(b.named[n.Path()[0]])
		}
		return true
	})
	return refs
}

// print gives every expression so far its SQL.
func (b *binder) print() {
	trees := mapped(b.unprinted, func(e *expr) sqlast.Node { return e.tree })
	for i, sql := range must(sqlast.PrintExpressions(b.ctx, b.conn, trees)) {
		b.unprinted[i].sql = sql
	}
	b.unprinted = nil
}

func (b *binder) describe(query string) []change.Column {
	return must(b.conn.Describe(b.ctx, query, b.query.Params))
}

// typeOf asks DuckDB for a column's type when it is first needed, as most never are.
func (b *binder) typeOf(c *column) change.Type {
	switch {
	case c.typ != "":
	case c.def != nil:
		c.typ = b.typeOfExpr(c.def)
	default:
		c.typ = b.typeOf(c.from[0])
	}
	return c.typ
}

func (b *binder) typeOfExpr(e *expr) change.Type {
	if e.bare != nil {
		return b.typeOf(e.bare)
	}
	if e.typ == "" {
		b.describeExprs([]*expr{e})
	}
	return e.typ
}

// describeExprs fills in the types of expressions that can stand in one select list.
func (b *binder) describeExprs(all []*expr) {
	b.print()
	list := strings.Join(mapped(all, func(e *expr) string { return e.sql }), ", ")
	for i, described := range b.describe("SELECT " + list + " FROM " + b.nulls(conditions(all).refs())) {
		all[i].typ = described.Type
	}
}

// nulls returns a relation with a row of NULLs in some columns.
func (b *binder) nulls(cs columns) string {
	return nested("SELECT " + cs.list(func(c *column) string { return b.null(c) + " AS " + c.sql() }))
}

// null returns a NULL of a column's type.
func (b *binder) null(c *column) string { return "CAST(NULL AS " + string(b.typeOf(c)) + ")" }

// field is a column as the user's SQL knows it.
type field struct {
	table, name string
	column      *column
}

type fields []field

func (fs fields) columns() columns { return mapped(fs, func(f field) *column { return f.column }) }

func (fs fields) called(name string) fields {
	return filtered(fs, func(f field) bool { return sqlast.SameName(f.name, name) })
}

func (fs fields) of(table string) fields {
	return filtered(fs, func(f field) bool { return sqlast.SameName(f.table, table) })
}

// only returns the one column of that name, or nil if there is none.
func (fs fields) only(name string) *column {
	switch found := fs.called(name); len(found) {
	case 0:
		return nil
	case 1:
		return found[0].column
	}
	panic(unsupported("has several columns named %s", name))
}

// under returns the fields as those of a table, with new names for the first ones.
func (fs fields) under(table string, names []string) fields {
	renamed := make(fields, len(fs))
	for i, f := range fs {
		f.table = table
		if i < len(names) {
			f.name = names[i]
		}
		// DuckDB numbers a name that comes again. What it does if that name is taken too is left to it.
		if f.name != "" && len(renamed[:i].called(f.name)) > 0 {
			f.name += "_1"
			if len(names) > 0 || len(renamed[:i].called(f.name))+len(fs.called(f.name)) > 0 {
				panic(unsupported("has a subquery with several columns named %s", fs[i].name))
			}
		}
		renamed[i] = f
	}
	return renamed
}

// table is a bound query or FROM clause.
type table struct {
	node node
	// fields are what * and a bare name refer to.
	fields fields
	// qualified are what a table's name refers to: also the columns that USING has merged.
	qualified fields
}

// env is what a query can see around it.
type env struct {
	ctes *cte
	// outer is the query around a subquery, or what lies to the left of a lateral one, whose
	// columns it may read. DuckDB also lets it read those further out; here such a name is not found.
	outer *block
}

type cte struct {
	sqlast.CTE
	// entry is that of its WITH clause.
	entry  sqlast.Node
	before *cte
}

func (c *cte) find(path []string) *cte {
	for c != nil && (len(path) != 1 || !sqlast.SameName(c.Name, path[0])) {
		c = c.before
	}
	return c
}

func nameOf(path []string) ident.Name {
	return ident.Name{Space: strings.Join(path[:len(path)-1], "."), Name: path[len(path)-1]}
}
