package shape

import (
	"context"
	"errors"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/hanafunc"
	"weir/internal/sql/incremental"
	"weir/internal/sql/sqlast"
)

// parse returns the tree of one expression. What runs is that tree printed again, never the user's text.
func parse(ctx context.Context, conn *duck.Conn, text string) (sqlast.Node, error) {
	query, err := sqlast.Parse(ctx, conn, "select ("+text+"\n)")
	if err != nil {
		return nil, fault.Invalidf("%w", err).Fix("correct the SQL")
	}
	list := query.List("select_list")
	bare, err := sqlast.Parse(ctx, conn, "select 1")
	if err != nil {
		return nil, err
	}
	bare["select_list"] = query["select_list"]
	if len(list) != 1 || bare.Shape() != query.Shape() {
		return nil, fault.Invalidf("this is not one expression").Fix("check its parentheses")
	}
	list[0].Walk(func(n sqlast.Node) bool {
		if class := n.Class(); class == "SUBQUERY" || class == "WINDOW" || class == "STAR" || class == "PARAMETER" || n.Function() == "unnest" || n.IsPrivileged() {
			err = fault.Invalidf("a filter or an expression can use only the columns of one row").Fix("do the rest in a transformation flow")
		}
		return err == nil
	})
	return list[0], err
}

// expression binds SQL on the source's columns, and notes those that it reads.
func (b *binder) expression(ctx context.Context, sql project.SQL) (c column, t change.Type, err error) {
	defer func() { err = mistakeIn(sql, err) }()
	if c.tree, err = parse(ctx, b.conn, sql.Text); err != nil {
		return c, "", err
	}
	macros, err := hanafunc.Translate(c.tree)
	if err != nil {
		return c, "", fault.Invalidf("%w", err)
	}
	b.shape.macros = append(b.shape.macros, macros...)
	if err := (&Shape{macros: macros}).Prepare(ctx, b.conn); err != nil {
		return c, "", err
	}
	var unknown error
	c.tree.Walk(func(n sqlast.Node) bool {
		// The first part of a call's path may be a column too, as in name.upper().
		if path := n.Path(); len(path) > 0 && (n.Class() == "COLUMN_REF" || len(path) > 1) {
			if i := b.columnIndex(path[0]); i >= 0 {
				name := b.Table.Columns[i].Name
				b.used[name], c.reads = true, append(c.reads, name)
				repoint(n, name)
			} else if n.Class() == "COLUMN_REF" && unknown == nil && (incremental.Functions{}).FindVolatile(n) == "" {
				_, unknown = Find(b.Table, path[0])
			}
		}
		return true
	})
	b.unquoteNumbers(c.tree)
	printed, err := sqlast.PrintExpressions(ctx, b.conn, []sqlast.Node{c.tree})
	if err != nil {
		return c, "", err
	}
	c.value = "(" + printed[0] + ")"
	// WHERE refuses aggregates.
	described, err := b.conn.Describe(ctx, "select "+c.value+" from "+b.emptySource()+" where "+c.value+" is null")
	if _, refused := errors.AsType[*duck.Error](err); refused && unknown != nil {
		return c, "", unknown
	} else if refused {
		return c, "", fault.Invalidf("%w", err).Fix("correct the SQL")
	} else if err != nil {
		return c, "", err
	}
	t = described[0].Type
	if t == change.Untyped {
		t = change.Varchar
	}
	return c, t, nil
}

// repoint gives a node weir's name for a column. That differs from the source's if it has a number: see Table.NumberCaseClashes.
func repoint(n sqlast.Node, column string) {
	path := n.Path()
	if ident.Fold(path[0]) == ident.Fold(column) {
		return
	}
	path[0] = column
	if n.Class() == "COLUMN_REF" {
		n["column_names"] = sqlast.ListOf(path...)
	} else {
		n.SetPath(path...)
	}
}

// Check finds the mistakes in an object's SQL and types that show without its source's columns.
func Check(ctx context.Context, conn *duck.Conn, object project.ReplicationObject) error {
	var errs []error
	checkSQL := func(sql project.SQL) {
		if sql.Text != "" {
			_, err := parse(ctx, conn, sql.Text)
			errs = append(errs, mistakeIn(sql, err))
		}
	}
	checkSQL(object.Filter)
	checkSQL(object.Delta.DeletedWhen)
	for _, c := range object.Columns {
		checkSQL(c.Expression)
		if c.Type != "" {
			_, err := typeNamed(ctx, conn, c.Type)
			errs = append(errs, fault.At(c.At.String(), err))
		}
	}
	return errors.Join(errs...)
}

// typeNamed returns a type as DuckDB spells it.
func typeNamed(ctx context.Context, conn *duck.Conn, name string) (change.Type, error) {
	c, t, err := (&binder{conn: conn, shape: &Shape{}}).expression(ctx, project.SQL{Text: "cast(null as " + name + "\n)"})
	if ctx.Err() == nil && (err != nil || c.tree.Class() != "CAST") {
		return "", fault.Invalidf("%q is not a type", name).Fix("write one of DuckDB's, such as varchar, bigint, date or decimal(18,2)")
	}
	return t, err
}

// Volatile returns the target's columns whose values depend on when a row is
// loaded, such as current_date, and so say nothing in a comparison.
func (s *Shape) Volatile(ctx context.Context, conn *duck.Conn, functions *incremental.FunctionCache) (names []string, err error) {
	for i, c := range s.columns {
		what, err := c.volatileCall(ctx, conn, functions)
		if err != nil {
			return nil, err
		}
		if what != "" {
			names = append(names, s.Target.Columns[i].Name)
		}
	}
	return names, nil
}

// CheckFilter refuses a filter that a log of changes can't keep up with.
func (s *Shape) CheckFilter(ctx context.Context, conn *duck.Conn, functions *incremental.FunctionCache) error {
	what, err := s.filter.volatileCall(ctx, conn, functions)
	if what == "" {
		return err
	}
	return fault.At(s.filterAt.String(), fault.New("the filter of %s uses %s, so a row could enter or leave it without changing", s.Source.Ref, what).
		Fix("use a fixed value or delta: {method: compare}, or filter in a view"))
}

// volatileCall returns the first function in a column's SQL whose result changes by itself, or "".
func (c column) volatileCall(ctx context.Context, conn *duck.Conn, functions *incremental.FunctionCache) (string, error) {
	if c.tree == nil {
		return "", nil
	}
	called, err := functions.Lookup(ctx, conn, c.tree)
	return called.FindVolatile(c.tree), err
}
