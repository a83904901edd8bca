package incremental

import (
	"cmp"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/sqlast"
)

// opaque is a query that weir doesn't take apart, and runs as the user wrote it. Its changes are
// found by running it again and comparing the rows with its stage. Without one, they are unknown.
// Its inputs are the tables that its text names, and the subqueries that have been cut out of it.
type opaque struct {
	relation
	sql string
	// tree is that of sql, unless that is the query of the uncaptured rows of a table.
	tree         sqlast.Node
	uncapturedOf ident.Name
	cuts         []cut
	// why says what weir doesn't follow, as the reason for a full run.
	why string
	// volatile is set if it can give other rows while its inputs stay the same.
	volatile bool
}

// cut is a subquery of an opaque node that weir does take apart. The text reads it as a CTE.
type cut struct {
	name string
	table
}

func (o *opaque) rows(r *run, want columns, where restrictions) string {
	if r.staged(o) {
		return o.stages[0].rows(r, want, where)
	}
	var with string
	if len(o.cuts) > 0 {
		with = "WITH " + strings.Join(mapped(o.cuts, func(c cut) string { return c.definition(r) }), ", ") + " "
	}
	return where.apply(want, func(want columns) string {
		return "SELECT " + want.sql() + " FROM " + nested(with+"FROM "+nested(o.text(r))) + " AS given(" + o.output.sql() + ")"
	})
}

// text returns sql for the relations that a run reads.
func (o *opaque) text(r *run) string {
	switch {
	case o.tree == nil:
		return cmp.Or(r.sources[o.uncapturedOf.Key()].Uncaptured, o.sql)
	case len(r.views) > 0:
		return must(sqlast.Print(r.ctx, r.conn, o.tree.Redirect(r.views)))
	}
	return o.sql
}

func (c cut) definition(r *run) string {
	list := mapped(c.fields, func(f field) string { return f.column.sql() + " AS " + ident.Quote(f.name) })
	return ident.Quote(c.name) + " AS " + nested(selectFrom(strings.Join(list, ", "), c.node.rows(r, columns{}.with(c.fields.columns()...), nil), ""))
}

func (o *opaque) changed(r *run, want columns) string { return o.stages[0].changed(r, want) }

func (o *opaque) delta(r *run, want columns) string { return o.stages[0].delta(r, want) }

func (o *opaque) dependencies(*binder) dependencies { return keyless(o.output) }
