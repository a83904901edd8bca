package incremental

import (
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// bindOrOpaque binds a query that reads no outer row. One that weir doesn't follow becomes an opaque node.
func (b *binder) bindOrOpaque(query sqlast.Node, around env, whole bool) (bound table) {
	if refused := b.try(func() { bound = b.bind(query, around) }); refused != nil {
		return b.opaque(query, around, refused, whole)
	}
	return bound
}

// opaque binds a query as it stands, but for the subqueries that may have stages. Whole says that nothing lies above it.
func (b *binder) opaque(query sqlast.Node, around env, refused *UnsupportedError, whole bool) (bound table) {
	if b.lenient || b.blocks > maxBlocks {
		panic(bailout{refused})
	}
	tree := withCTEs(query, around.ctes)
	o := &opaque{why: refused.Error(), volatile: b.volatile && b.query.Functions.FindUnpredictable(tree) != ""}
	// A collation would change what is equal in the nodes above. And a volatile CTE must give all its uses the same rows.
	if !whole && (o.volatile || anywhere(tree, func(n sqlast.Node) bool { return n.Class() == "COLLATE" })) {
		panic(bailout{refused})
	}
	// DuckDB refuses a query that reads an outer row.
	if b.try(func() { bound = b.opaqueFields(o, tree) }) != nil {
		panic(bailout{refused})
	}
	if anywhere(tree, isSorted) || anywhere(tree, b.isUnnest) {
		b.sorts++
	}
	b.cutSubqueries(o, tree)
	for _, ref := range tree.Tables() {
		if !slices.ContainsFunc(o.cuts, func(c cut) bool { return slices.Equal(ref.Path(), []string{c.name}) }) {
			read := b.base(ref, nil).node
			o.inputs, o.tested = append(o.inputs, read), o.tested.with(outputOf(read)...)
		}
	}
	// Its names are not resolved, so what looks like an expression on localtime may be one on a column.
	for _, reading := range everywhere(tree, func(n sqlast.Node) bool { return b.query.Functions.clock(n) != "" }) {
		clockTerms, _ := b.clockTermsOf(reading)
		o.clockTerms = append(o.clockTerms, clockTerms...)
	}
	o.tree, o.sql = tree, must(sqlast.Print(b.ctx, b.conn, tree))
	return bound
}

func (b *binder) opaqueFields(o *opaque, tree sqlast.Node) table {
	bound := table{node: o}
	for _, given := range b.describe(must(sqlast.Print(b.ctx, b.conn, tree))) {
		c := b.newColumn(given.Name)
		c.typ = given.Type
		o.output = append(o.output, c)
		bound.fields = append(bound.fields, field{name: given.Name, column: c})
	}
	return bound
}

// everywhere returns the nodes of a tree that match. Unlike outermost, it looks within subqueries and matches.
func everywhere(tree sqlast.Node, match func(sqlast.Node) bool) (found []sqlast.Node) {
	tree.Walk(func(n sqlast.Node) bool {
		if match(n) {
			found = append(found, n)
		}
		return true
	})
	return found
}

func anywhere(tree sqlast.Node, match func(sqlast.Node) bool) bool {
	return len(everywhere(tree, match)) > 0
}

// withCTEs returns a copy of a query that defines the CTEs which it reads from around it.
func withCTEs(query sqlast.Node, ctes *cte) sqlast.Node {
	tree := query.Clone()
	for c := ctes; c != nil; c = c.before {
		if !slices.ContainsFunc(tree.Tables(), func(ref sqlast.Node) bool { return namesTable(ref, c.Name) }) {
			continue
		}
		if c.entry == nil {
			panic(unsupported("is recursive"))
		}
		tree = sqlast.Select(sqlast.Subquery(tree, ""), sqlast.Star())
		tree["cte_map"] = sqlast.Node{"map": sqlast.ListOf(c.entry.Clone())}
	}
	return tree
}

func namesTable(n sqlast.Node, name string) bool {
	return n.Type() == "BASE_TABLE" && len(n.Path()) == 1 && sqlast.SameName(n.Path()[0], name)
}

// cutSubqueries binds the largest subqueries of a tree that aggregate, and has the tree read them by name.
func (b *binder) cutSubqueries(o *opaque, tree sqlast.Node) {
	var places []sqlast.Node
	var cuts []cut
	var search func(n sqlast.Node, ctes *cte)
	search = func(n sqlast.Node, ctes *cte) {
		if mayBeSecurityBarrier(n) {
			return
		}
		if n.Type() == "RECURSIVE_CTE_NODE" {
			ctes = &cte{CTE: sqlast.CTE{Name: n.Text("cte_name")}, before: ctes}
		}
		descend := func(child sqlast.Node, ctes *cte) {
			if bound, ok := b.cuttable(child, ctes); ok {
				places, cuts = append(places, child), append(cuts, cut{b.newColumn("input").name, bound})
			} else {
				search(child, ctes)
			}
		}
		within := env{ctes: ctes}.with(n)
		for c := within; c != ctes; c = c.before {
			descend(c.Query, c.before)
		}
		for _, child := range n.Children() {
			if child["map"] == nil {
				descend(child, within)
			}
		}
	}
	search(tree, nil)
	for i, place := range places {
		place.Become(sqlast.Select(sqlast.Table(cuts[i].name), sqlast.Star()))
	}
	dropUnusedCTEs(tree)
	for _, c := range cuts {
		if anywhere(tree, func(n sqlast.Node) bool { return namesTable(n, c.name) }) {
			o.cuts, o.inputs, o.tested = append(o.cuts, c), append(o.inputs, c.node), o.tested.with(c.fields.columns()...)
		}
	}
}

// mayBeSecurityBarrier reports whether a query has the OFFSET that marks a shared view which hides rows. No step may show anything of those.
func mayBeSecurityBarrier(query sqlast.Node) bool {
	m := modifier(query, "LIMIT_MODIFIER")
	return m != nil && m.Child("limit") == nil
}

// cuttable binds a node of an opaque tree, if it is a query that can be computed by itself and may have a stage.
func (b *binder) cuttable(query sqlast.Node, ctes *cte) (bound table, ok bool) {
	if !strings.HasSuffix(query.Type(), "_NODE") || isSorted(query) {
		return bound, false
	}
	sorts := b.sorts
	if b.try(func() { bound = b.bind(query, env{ctes: ctes}); bound.fields = bound.fields.under("", nil) }) != nil || b.sorts > sorts {
		return bound, false
	}
	visit(bound.node, func(n node) {
		if _, isAggregate := n.(*aggregate); isAggregate {
			ok = true
		}
	})
	return bound, ok && !slices.ContainsFunc(bound.fields, func(f field) bool { return f.name == "" })
}

// dropUnusedCTEs removes the CTEs that nothing reads, so that their tables don't count as read.
func dropUnusedCTEs(tree sqlast.Node) {
	tree.Walk(func(query sqlast.Node) bool {
		entries := query.Child("cte_map").List("map")
		for i := len(entries) - 1; i >= 0; i-- {
			name, others := entries[i].Text("key"), slices.Delete(slices.Clone(entries), i, i+1)
			query.Child("cte_map")["map"] = sqlast.ListOf(others...)
			if !anywhere(query, func(n sqlast.Node) bool { return namesTable(n, name) }) {
				entries = others
			}
			query.Child("cte_map")["map"] = sqlast.ListOf(entries...)
		}
		return true
	})
}
