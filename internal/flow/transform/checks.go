package transform

import (
	"context"
	"slices"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/query"
)

// bindChecks makes the checks a part of the query, so that a change to a table
// which only a check reads is followed like any other.
func (w *boundFlow) bindChecks(ctx context.Context, catalog *query.Catalog) error {
	if len(w.Checks) == 0 {
		return nil
	}
	list := []sqlast.Node{sqlast.Star()}
	for i, check := range w.Checks {
		bound, err := catalog.Bind(ctx, w.Name.Space, selecting(check.Assert))
		if err == nil {
			err = bound.CheckParameters(project.Parameters(w.params))
		}
		if err == nil && !isExpression(bound.Tree) {
			err = notCondition(check)
		}
		if err != nil {
			return err
		}
		w.asserts = append(w.asserts, bound)
		condition := bound.Tree.List("select_list")[0]
		condition["alias"] = checkColumn(i)
		list = append(list, condition)
		for _, source := range bound.Sources {
			if !slices.Contains(w.sources, source) {
				w.sources = append(slices.Clip(w.sources), source)
			}
		}
	}
	w.tree = w.selectFromResult(list...)
	return nil
}

// selecting returns an expression as a query that still knows its lines.
func selecting(expression project.SQL) project.SQL {
	const prefix = "select "
	expression.Text, expression.Breaks = prefix+expression.Text, slices.Clone(expression.Breaks)
	for i := range expression.Breaks {
		expression.Breaks[i] += len(prefix)
	}
	return expression
}

func notCondition(check project.Check) error {
	return fault.At(check.Assert.At.String(), fault.Invalidf("%s is not a condition", check.Assert.Text).Fix("write it like amount >= 0"))
}

func isExpression(tree sqlast.Node) bool {
	return tree.Len("select_list") == 1 && tree.Child("from_table").Type() == "EMPTY" && tree.Len("modifiers") == 0 &&
		tree.Child("where_clause") == nil && tree.Len("group_sets") == 0 && tree.Child("having") == nil
}

func (w *boundFlow) selectFromResult(list ...sqlast.Node) sqlast.Node {
	return sqlast.Select(sqlast.Subquery(w.bound.Tree, w.Target.Name), list...)
}

// describeChecks returns the columns of the query with those of its checks.
func (w *boundFlow) describeChecks(ctx context.Context) ([]change.Column, error) {
	columns := slices.Clone(w.schema.Columns)
	for i, check := range w.Checks {
		sql, err := sqlast.Print(ctx, w.tx.Conn, w.selectFromResult(sqlast.Star(), w.tree.List("select_list")[i+1]))
		if err != nil {
			return nil, err
		}
		described, err := w.tx.Describe(ctx, sql, w.params)
		if err != nil {
			return nil, w.asserts[i].Explain(err)
		}
		if len(described) != len(w.schema.Columns)+1 || described[len(described)-1].Type != change.Boolean {
			return nil, notCondition(check)
		}
		columns = append(columns, described[len(described)-1])
	}
	return columns, nil
}

// applyChecks applies the checks to the rows in a table, and returns how many are rejected.
func (w writer) applyChecks(ctx context.Context, rows string, report api.Reporter) (rejected int64, err error) {
	if len(w.Checks) == 0 {
		return 0, nil
	}
	err = w.tx.Each(ctx, "SELECT "+w.checker().failureCounts(diff.Label)+" FROM "+rows, func(row *duck.Rows) error {
		rejected, err = w.checker().actOnFailures(row, report)
		return err
	})
	return rejected, err
}
