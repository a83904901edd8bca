package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// checker writes the SQL that sorts a result's rows by a flow's checks. Those rows have a checkColumn for each check.
type checker struct {
	checks []project.Check
	// schema is the target's, and rejected names the table of rejected rows.
	schema   change.Schema
	rejected ident.Name
}

func (w *boundFlow) checker() checker { return checker{w.Checks, w.schema, w.rejected()} }

// rejectedBy is the column of T_Rejected that names the checks which a row failed.
const rejectedBy = "Rejected_By"

// checkColumn is the name of the column that holds the value of a check's condition.
func checkColumn(check int) string { return fmt.Sprintf("%s_check_%d", store.Internal, check+1) }

// fails is the condition that a row fails a check. As with SQL's CHECK, NULL passes.
func fails(check int) string { return checkColumn(check) + " IS FALSE" }

func label(check project.Check) string {
	return cmp.Or(check.Name, strings.Join(strings.Fields(check.Assert.Text), " "))
}

// failureCounts returns the aggregates that count the rejected rows, and for each check count those that fail it and name one.
func (c checker) failureCounts(label func(columns []string) string) string {
	naming := c.schema.Key
	if len(naming) == 0 {
		naming = c.schema.Names()[:min(len(c.schema.Columns), 8)]
	}
	list := []string{"count(*) FILTER (WHERE " + c.rejection() + ")"}
	for i := range c.checks {
		list = append(list, fmt.Sprintf("count(*) FILTER (WHERE %s), min(CASE WHEN %[1]s THEN %s END)", fails(i), label(naming)))
	}
	return strings.Join(list, ", ")
}

type values interface {
	Int(column int) int64
	Text(column int) string
}

// actOnFailures does what the checks say to the row of failureCounts.
func (c checker) actOnFailures(row values, report api.Reporter) (rejected int64, err error) {
	for i, check := range c.checks {
		if row.Int(2*i+1) == 0 {
			continue
		}
		finding := fmt.Sprintf("the check %q fails for %s, such as the one with %s", label(check), render.Count(row.Int(2*i+1), "row"), row.Text(2*i+2))
		switch check.Action {
		case project.Warn:
			report.Logf(api.Warning, "%s", finding)
		case project.Reject:
			report.Logf(api.Warning, "%s; see %s", finding, c.rejected.Name)
		default:
			return row.Int(0), fault.At(check.Assert.At.String(), fault.New("%s", finding).Fix("correct the data, or set action: to warn or reject"))
		}
	}
	return row.Int(0), nil
}

// rejection is the condition that a row goes to T_Rejected.
func (c checker) rejection() string {
	conditions := []string{"false"}
	for i, check := range c.checks {
		if check.Action == project.Reject {
			conditions = append(conditions, fails(i))
		}
	}
	return strings.Join(conditions, " OR ")
}

// acceptedRows returns the query of the target's rows among rows that have been checked.
func (c checker) acceptedRows(rows string) string {
	return "SELECT " + ident.QuoteList(c.schema.Names()) + " FROM " + rows + " WHERE NOT (" + c.rejection() + ")"
}

// rejectedRows returns the query of the others, for a table of rejectedSchema.
func (c checker) rejectedRows(rows string) string {
	return fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s", ident.QuoteList(c.schema.Names()), c.rejectedByExpression(ident.Literal), rows, c.rejection())
}

// rejectedByExpression is the expression that names the checks which reject a row.
func (c checker) rejectedByExpression(literal func(string) string) string {
	var labels []string
	for i, check := range c.checks {
		if check.Action == project.Reject {
			labels = append(labels, fmt.Sprintf("CASE WHEN %s THEN %s END", fails(i), literal(label(check))))
		}
	}
	return "concat_ws('; ', " + strings.Join(labels, ", ") + ")"
}

// rejectedSchema has no key, since a row may be rejected for having none.
func (c checker) rejectedSchema() change.Schema {
	name := rejectedBy
	for c.schema.Index(name) >= 0 {
		name += "_"
	}
	return change.Schema{Columns: append(slices.Clip(c.schema.Columns), change.Column{Name: name, Type: change.Varchar})}
}
