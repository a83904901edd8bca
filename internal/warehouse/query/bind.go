package query

import (
	"context"
	"errors"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/hanafunc"
	"weir/internal/sql/sqlast"
)

// Bound is a query that has passed the gate.
type Bound struct {
	// Tree has its views written out as subqueries. Each table has an alias and a path of space and name.
	Tree sqlast.Node
	// Sources are the tables that it reads, each once.
	Sources []Source
	// Macros must have run on a connection that is to run Tree. On the catalog's own, they have.
	Macros []string

	origin origin
	// views are the origins of the subqueries that viewKey marks, and expanded counts those.
	views    map[string]origin
	expanded int
	// barriers are those of the views whose definitions the caller can't see.
	barriers []string
}

// HidesRows reports whether it reads a view behind a security barrier. Its caller must not learn how the rows of that view's tables change.
func (b *Bound) HidesRows() bool { return len(b.barriers) > 0 }

// Bind parses a query, lets it through the gate and resolves its names in a
// space. It does not look at columns: Describe does.
func (c *Catalog) Bind(ctx context.Context, space string, sql project.SQL) (*Bound, error) {
	b, err := c.bind(ctx, space, origin{sql: sql}, sql.Text, nil)
	if err == nil {
		err = c.resolveTypes(ctx, b)
	}
	return b, err
}

// bind takes the views that are being expanded, outermost first.
func (c *Catalog) bind(ctx context.Context, space string, from origin, text string, within []*project.View) (*Bound, error) {
	tree, err := from.parse(ctx, c.tx.Conn, text)
	if err != nil {
		return nil, err
	}
	b := &Bound{Tree: tree, origin: from, views: map[string]origin{}}
	return b, c.resolve(ctx, b, space, tree, within)
}

// resolve binds a part of b's tree, all of which the user typed.
func (c *Catalog) resolve(ctx context.Context, b *Bound, space string, part sqlast.Node, within []*project.View) error {
	if node, err := gate(part, c.interactive); err != nil {
		return b.origin.at(node, err)
	}
	if node, err := c.checkPrivileged(part); err != nil {
		return b.origin.at(node, err)
	}
	if err := c.translate(ctx, b, part); err != nil {
		return err
	}
	tables := part.Tables()
	nameAliases(part, tables)
	for _, table := range tables {
		if err := c.resolveTable(ctx, b, space, table, within); err != nil {
			return err
		}
	}
	if c.interactive {
		return c.rewriteShow(ctx, b, part)
	}
	return nil
}

func (c *Catalog) resolveTable(ctx context.Context, b *Bound, space string, table sqlast.Node, within []*project.View) error {
	path := table.Path()
	if c.isTemporary(path) {
		table.SetPath(temporaryPath(path)...)
		return nil
	}
	if len(path) == 1 && !strings.HasPrefix(path[0], remotePrefix) && c.readProvided(b, table, path[0]) {
		return nil
	}
	name, err := c.qualify(space, path)
	if err != nil {
		return b.origin.at(table, err)
	}
	found, ok := c.lookup(name)
	switch readable := c.readable(space, name); {
	case (!ok || !readable) && c.live(name) == nil && c.builtin(path) != "":
		return c.substitute(ctx, table, c.builtin(path))
	case !readable:
		return b.origin.at(table, c.unreadable(space, name))
	case c.live(name) != nil:
		return c.readLive(ctx, b, table, c.live(name))
	case !ok:
		return b.origin.at(table, c.missing(space, name))
	case found.view != nil:
		return c.expand(ctx, b, space, table, found.view, within)
	}
	source, err := c.open(ctx, found)
	if err != nil {
		return err
	}
	table.SetPath(source.Path().Space, source.Path().Name+source.Suffix)
	b.Sources = appendNew(b.Sources, source)
	return nil
}

// open returns a relation's source, ready to be read.
func (c *Catalog) open(ctx context.Context, found relation) (source Source, err error) {
	source = found.Source
	if found.record == nil {
		return source, nil
	}
	if source.Table, err = c.tx.Table(ctx, source.Name); err != nil {
		return source, err
	}
	if source.path, err = source.Table.View(ctx); err != nil {
		return source, err
	}
	source.past, err = source.Table.PastView(ctx, source.Suffix)
	return source, err
}

func appendNew[T comparable](list []T, more ...T) []T {
	for _, one := range more {
		if !slices.Contains(list, one) {
			list = append(list, one)
		}
	}
	return list
}

// nameAliases gives each table the alias by which the query refers to it, so
// that SPACE.NAME.column still finds it once it is a subquery.
func nameAliases(tree sqlast.Node, tables []sqlast.Node) {
	spaces, aliases := map[string][]string{}, map[ident.Name]string{}
	for _, table := range tables {
		if path := table.Path(); table.Alias() == "" && len(path) == 2 {
			spaces[ident.Fold(path[1])] = appendNew(spaces[ident.Fold(path[1])], ident.Fold(path[0]))
		}
	}
	for _, table := range tables {
		path := table.Path()
		if table.Alias() != "" {
			continue
		}
		table["alias"] = path[len(path)-1]
		if len(path) == 2 {
			if len(spaces[ident.Fold(path[1])]) > 1 {
				table["alias"] = path[0] + "." + path[1]
			}
			aliases[ident.Name{Space: path[0], Name: path[1]}.Key()] = table.Alias()
		}
	}
	if len(aliases) == 0 {
		return
	}
	tree.Walk(func(n sqlast.Node) bool {
		if path := n.Texts("column_names"); len(path) > 2 {
			if alias, ok := aliases[ident.Name{Space: path[0], Name: path[1]}.Key()]; ok {
				n["column_names"] = sqlast.ListOf(append([]string{alias}, path[2:]...)...)
			}
		}
		return true
	})
}

// translate makes HANA's functions and parameters work, and keeps the names of columns as the user would expect them.
func (c *Catalog) translate(ctx context.Context, b *Bound, part sqlast.Node) error {
	changes := func(n sqlast.Node) bool { return hanafunc.Calls(n) || len(c.parameters) > 0 && len(n.Parameters()) > 0 }
	if !changes(part) {
		return nil
	}
	var unnamed []sqlast.Node
	part.Walk(func(n sqlast.Node) bool {
		for _, item := range n.List("select_list") {
			if item.Alias() == "" && item.Class() != "STAR" && changes(item) {
				unnamed = append(unnamed, item)
			}
		}
		return true
	})
	names, err := sqlast.PrintExpressions(ctx, c.tx.Conn, unnamed)
	if err != nil {
		return err
	}
	for i, item := range unnamed {
		item["alias"] = names[i]
	}
	typeOperands(part, c.parameters)
	macros, err := hanafunc.Translate(part)
	if bad, ok := errors.AsType[*hanafunc.CallError](err); ok {
		return b.origin.at(bad.Call, bad.Err)
	}
	b.Macros = appendNew(b.Macros, macros...)
	for _, macro := range macros {
		if !c.macros[macro] {
			if _, err := c.tx.Exec(ctx, macro); err != nil {
				return b.origin.at(part, err)
			}
			c.macros[macro] = true
		}
	}
	return nil
}

// SQL prints the query, which reads its tables as of the transaction's moment.
func (b *Bound) SQL(ctx context.Context, conn *duck.Conn) (string, error) {
	return sqlast.Print(ctx, conn, b.Tree.Redirect(PastViews(b.Sources)))
}

// Describe returns the query's columns without running it, or an error that points at the user's line.
func (b *Bound) Describe(ctx context.Context, conn *duck.Conn, parameters project.Parameters) ([]change.Column, error) {
	if err := b.CheckParameters(parameters); err != nil {
		return nil, err
	}
	sql, err := b.SQL(ctx, conn)
	if err != nil {
		return nil, b.Explain(err)
	}
	columns, err := conn.Describe(ctx, sql, duck.Named(parameters))
	return columns, b.Explain(err)
}
