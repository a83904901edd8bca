package query

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/sqlast"
)

// SQL in a definition reads its own space and what is shared with that, and
// writes its own. Interactive SQL does so for all spaces in which its caller has the role.

// ForCaller has the catalog serve the caller in ctx, and not a definition.
func (c *Catalog) ForCaller(ctx context.Context) {
	c.interactive, c.caller = true, new(api.CallerOf(ctx))
}

// ShowTo says that a definition's rows and errors go to the caller in ctx, as in a preview. Views then get security barriers as in that caller's queries.
func (c *Catalog) ShowTo(ctx context.Context) { c.caller = new(api.CallerOf(ctx)) }

// restricted reports whether SQL runs for a caller from whom some space is hidden.
func (c *Catalog) restricted() bool { return c.caller != nil && !c.caller.Sees(api.AllSpaces) }

// Visible reports whether a caller may read a table or view.
func Visible(p *project.Project, caller api.Caller, name ident.Name) bool {
	return caller.Sees(name.Space) || slices.ContainsFunc(caller.Grants, func(g api.Grant) bool { return p.Readable(name, g.Space) })
}

// readable reports whether SQL in a space may read a name. T_Delta and T_History go with T.
func (c *Catalog) readable(space string, name ident.Name) bool {
	if c.interactive && c.caller.Sees(name.Space) || ident.Fold(space) == ident.Fold(name.Space) && !c.interactive {
		return true
	}
	if found, ok := c.lookup(name); ok {
		name = found.Name
	} else {
		name = base(c.project, name)
	}
	if c.interactive {
		return Visible(c.project, *c.caller, name)
	}
	return c.project.Readable(name, space)
}

// unreadable is the same whether or not the name exists.
func (c *Catalog) unreadable(space string, name ident.Name) error {
	if c.interactive {
		return fault.Invalidf("%w %s in your spaces", ErrUnknown, name).Fix("SQL reads no files, and of other spaces only what they share")
	}
	return project.Unshared(name, space)
}

func (c *Catalog) checkWriter(space string, name ident.Name) error {
	switch {
	case c.interactive && !c.caller.Can(api.Administrator, name.Space):
		return api.Refuse(http.StatusForbidden, fault.Invalidf("writing %s needs the role administrator in its space", name))
	case c.project.Lake(name.Space) != nil && !IsOpen(c.tx, name):
		return fault.Invalidf("SQL can't write %s, as only flows write in a file space", name).Fix("use a transformation flow, or an open table in another space")
	case !c.interactive && ident.Fold(space) != ident.Fold(name.Space):
		return fault.Invalidf("SQL in the space %s can't write %s", space, name).Fix("move it into the space of that table")
	}
	return nil
}

func (c *Catalog) unbounded() bool { return c.interactive && c.caller.IsServerAdmin() }

func errPrivileged(function string) error {
	return fault.Invalidf("only an administrator of all spaces may call %s", function)
}

// checkPrivileged lets only an administrator of all spaces call a privileged function.
func (c *Catalog) checkPrivileged(tree sqlast.Node) (node sqlast.Node, err error) {
	tree.Walk(func(n sqlast.Node) bool {
		if err == nil && n.Class() == "FUNCTION" && n.IsPrivileged() && !c.unbounded() {
			node, err = n, errPrivileged(n.Function())
		}
		return err == nil
	})
	return node, err
}

// checkClause is checkPrivileged for the text of a table's definition, of which there is no tree.
// DuckDB would refuse a subquery too, but only once it has looked up the names in it.
func checkClause(text, space string) error {
	for c := cursor(lex(text)); len(c) > 1; c = c[1:] {
		if sqlast.IsPrivilegedFunction(c[0].name()) && c[1].is("(") {
			return errPrivileged(c[0].name())
		}
		if c[0].is("(") && c[1].is(queryWords...) {
			return fault.Invalidf("a table's definition can't hold a query")
		}
		if rest := c; rest.take("references") {
			if path := rest.path(); len(path) > 2 || len(path) == 2 && !strings.EqualFold(path[0], space) {
				return fault.Invalidf("a foreign key can't refer to a table in another space")
			}
		}
	}
	return nil
}

// securityBarrier keeps DuckDB from pushing a reader's conditions into a query. There they would
// be evaluated on rows that the query filters out, and an error could reveal those rows.
func (c *Catalog) securityBarrier(ctx context.Context, query sqlast.Node) (sqlast.Node, error) {
	barriers, err := c.parseOwn(ctx, "select * from inside offset 0")
	if err == nil {
		barriers["from_table"] = sqlast.Subquery(query, "")
	}
	return barriers, err
}

// errBehindBarrier stands for any error that may have come from inside a view whose definition the caller can't see.
func errBehindBarrier(views []string) error {
	return fault.New("the query failed, and the reason is hidden because it could reveal rows that %s filters out", views[0]).
		Fix("try the query without that view, or ask someone with a role in its space")
}

// shown is the condition on DuckDB's catalog that keeps what the caller may read. Without a table's column, it keeps spaces.
func (c *Catalog) shown(schema, table string) string {
	if !c.restricted() {
		return "true"
	}
	terms := []string{"false"}
	for _, g := range c.caller.Grants {
		terms = append(terms, fmt.Sprintf("lower(%s) = %s", schema, ident.Literal(ident.Fold(g.Space))))
	}
	for _, e := range c.entries() {
		if c.caller.Sees(e.name.Space) {
			continue
		}
		term := fmt.Sprintf("lower(%s) = %s", schema, ident.Literal(ident.Fold(e.name.Space)))
		if table != "" {
			term += fmt.Sprintf(" and %s = %s", table, ident.Literal(e.name.Name))
		}
		terms = appendNew(terms, term)
	}
	return "(" + strings.Join(terms, " or ") + ")"
}

func (a assembled) barriers() (views []string) {
	for _, b := range a.bounds {
		views = append(views, b.barriers...)
	}
	return views
}
