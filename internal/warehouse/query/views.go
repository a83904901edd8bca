package query

import (
	"context"
	"maps"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/sqlast"
)

// maxViews bounds a query with its views written out, which can double with each layer of them.
const maxViews = 2000

// viewKey marks the root of a view's query with the view's name.
const viewKey = "weir_view"

func (c *Catalog) expand(ctx context.Context, b *Bound, space string, table sqlast.Node, view *project.View, within []*project.View) error {
	if at := slices.Index(within, view); at >= 0 {
		var cycle []string
		for _, v := range append(within[at:], view) {
			cycle = append(cycle, v.Name.String())
		}
		return b.origin.at(table, fault.Invalidf("views read each other in a cycle: %s", strings.Join(cycle, " -> ")).Fix("break it"))
	}
	inner, err := c.bindView(ctx, view, within)
	hidden := c.restricted() && !c.caller.Sees(view.Name.Space)
	if err != nil && hidden {
		return b.origin.at(table, fault.New("the view %s can't be read at present", view.Name).Fix("ask someone with a role in its space"))
	} else if err != nil {
		return err
	}
	b.expanded += inner.expanded + 1
	if b.expanded > maxViews {
		return b.origin.at(table, fault.Invalidf("the query reads views more than %d times, counting those inside views", maxViews).
			Fix("set persist: true on one that is read often"))
	}
	query := inner.Tree.Clone()
	query[viewKey], b.views[view.Name.String()] = view.Name.String(), inner.origin
	maps.Copy(b.views, inner.views)
	b.Sources, b.Macros = appendNew(b.Sources, inner.Sources...), appendNew(b.Macros, inner.Macros...)
	if hidden || c.caller == nil && ident.Fold(space) != ident.Fold(view.Name.Space) && !showsAllRows(query) {
		b.barriers = appendNew(b.barriers, view.Name.String())
		query, err = c.securityBarrier(ctx, query)
	} else {
		b.barriers = appendNew(b.barriers, inner.barriers...)
	}
	becomeSubquery(table, query)
	return err
}

// showsAllRows reports whether a query only picks and computes columns of one table, so that it has no rows to hide.
func showsAllRows(query sqlast.Node) bool {
	from := query.Child("from_table")
	return query.Type() == "SELECT_NODE" && query.Child("where_clause") == nil && query.Child("having") == nil && query.Child("qualify") == nil &&
		query.Len("modifiers") == 0 && len(query.CTEs()) == 0 && (from.Type() == "BASE_TABLE" || from.Type() == "SUBQUERY" && showsAllRows(from.Query()))
}

// bindView binds a view once, and the same whoever reads it.
func (c *Catalog) bindView(ctx context.Context, view *project.View, within []*project.View) (*Bound, error) {
	if c.views[view] == nil {
		strict := *c
		strict.interactive, strict.temporary = false, nil
		b, err := strict.bind(ctx, view.Name.Space, origin{sql: view.SQL}, view.SQL.Text, append(slices.Clip(within), view))
		if err != nil {
			return nil, err
		}
		c.views[view] = b
	}
	return c.views[view], nil
}

func becomeSubquery(table, query sqlast.Node) {
	subquery := sqlast.Subquery(query, table.Alias())
	for _, key := range []string{"column_name_alias", "sample", "query_location"} {
		if value, ok := table[key]; ok {
			subquery[key] = value
		}
	}
	table.Become(subquery)
}
