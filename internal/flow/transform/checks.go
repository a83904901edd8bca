package transform

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// rejectedBy is the column of T_Rejected that names the checks which a row failed.
const rejectedBy = "Rejected_By"

// checkColumn is the name of the column that holds the value of a check's condition.
func checkColumn(check int) string { return fmt.Sprintf("%s_check_%d", store.Internal, check+1) }

// fails is the condition that a row fails a check. As with SQL's CHECK, NULL passes.
func fails(check int) string { return checkColumn(check) + " IS FALSE" }

func label(check project.Check) string {
	return cmp.Or(check.Name, strings.Join(strings.Fields(check.Assert.Text), " "))
}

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
func (w *boundFlow) applyChecks(ctx context.Context, rows string, report api.Reporter) (rejected int64, err error) {
	if len(w.Checks) == 0 {
		return 0, nil
	}
	err = w.tx.Each(ctx, "SELECT "+w.failureCounts(diff.Label)+" FROM "+rows, func(row *duck.Rows) error {
		rejected, err = w.actOnFailures(row, report)
		return err
	})
	return rejected, err
}

// failureCounts returns the aggregates that count the rejected rows, and for each check count those that fail it and name one.
func (w *boundFlow) failureCounts(label func(columns []string) string) string {
	naming := w.schema.Key
	if len(naming) == 0 {
		naming = w.schema.Names()[:min(len(w.schema.Columns), 8)]
	}
	list := []string{"count(*) FILTER (WHERE " + w.rejection() + ")"}
	for i := range w.Checks {
		list = append(list, fmt.Sprintf("count(*) FILTER (WHERE %s), min(CASE WHEN %[1]s THEN %s END)", fails(i), label(naming)))
	}
	return strings.Join(list, ", ")
}

type values interface {
	Int(column int) int64
	Text(column int) string
}

// actOnFailures does what the checks say to the row of verdicts.
func (w *boundFlow) actOnFailures(row values, report api.Reporter) (rejected int64, err error) {
	for i, check := range w.Checks {
		if row.Int(2*i+1) == 0 {
			continue
		}
		finding := fmt.Sprintf("the check %q fails for %s, such as the one with %s", label(check), render.Count(row.Int(2*i+1), "row"), row.Text(2*i+2))
		switch check.Action {
		case project.Warn:
			report.Logf(api.Warning, "%s", finding)
		case project.Reject:
			report.Logf(api.Warning, "%s; see %s", finding, w.rejected().Name)
		default:
			return row.Int(0), fault.At(check.Assert.At.String(), fault.New("%s", finding).Fix("correct the data, or set action: to warn or reject"))
		}
	}
	return row.Int(0), nil
}

// rejection is the condition that a row goes to T_Rejected.
func (w *boundFlow) rejection() string {
	conditions := []string{"false"}
	for i, check := range w.Checks {
		if check.Action == project.Reject {
			conditions = append(conditions, fails(i))
		}
	}
	return strings.Join(conditions, " OR ")
}

// acceptedRows returns the query of the target's rows among rows that have been checked.
func (w *boundFlow) acceptedRows(rows string) string {
	return "SELECT " + ident.QuoteList(w.schema.Names()) + " FROM " + rows + " WHERE NOT (" + w.rejection() + ")"
}

// rejectedRows returns the query of the others, for a table of rejectedSchema.
func (w *boundFlow) rejectedRows(rows string) string {
	return fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s", ident.QuoteList(w.schema.Names()), w.rejectedByExpression(ident.Literal), rows, w.rejection())
}

// rejectedByExpression is the expression that names the checks which reject a row.
func (w *boundFlow) rejectedByExpression(literal func(string) string) string {
	var labels []string
	for i, check := range w.Checks {
		if check.Action == project.Reject {
			labels = append(labels, fmt.Sprintf("CASE WHEN %s THEN %s END", fails(i), literal(label(check))))
		}
	}
	return "concat_ws('; ', " + strings.Join(labels, ", ") + ")"
}

// rejectedSchema has no key, since a row may be rejected for having none.
func (w *boundFlow) rejectedSchema() change.Schema {
	name := rejectedBy
	for w.schema.Index(name) >= 0 {
		name += "_"
	}
	return change.Schema{Columns: append(slices.Clip(w.schema.Columns), change.Column{Name: name, Type: change.Varchar})}
}
