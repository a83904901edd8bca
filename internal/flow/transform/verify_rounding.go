package transform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/incremental"
)

// tolerance is the relative difference up to which two floating-point aggregates are one, added up in another order.
const tolerance = 1e-9

// rounding returns the columns of a table whose last digits depend on the order in which rows were added up.
func (v verifier) rounding(t written) []string {
	aggregates := slices.ContainsFunc(slices.Collect(maps.Values(v.next.Functions)), func(f incremental.Function) bool { return f.Aggregate })
	var names []string
	for _, c := range t.Columns {
		if aggregates && (c.Type == change.Double || c.Type == change.Float) && (v.plan == nil || !v.plan.Plain(c.Name)) && !slices.Contains(t.Key, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

// ignoreRounding gives some rows the values of the same rows in a model, wherever
// those differ only by rounding: within the tolerance, or between the values in some bounds.
func (v verifier) ignoreRounding(t written, rows, model string, bounds ...string) string {
	rounding := v.rounding(t)
	if len(rounding) == 0 {
		return rows
	}
	same, place := t.Key, "1"
	if len(same) == 0 {
		// Rows that are alike in all else are paired in the order of their values.
		same = slices.DeleteFunc(t.Names(), func(name string) bool { return slices.Contains(rounding, name) })
		place = fmt.Sprintf("row_number() OVER (PARTITION BY %s ORDER BY %s)", projection(quoted(same)), ident.QuoteList(rounding))
	}
	same = append(slices.Clip(same), "_weir_place")
	placed := func(query string) string { return fmt.Sprintf("(SELECT *, %s AS _weir_place FROM (%s))", place, query) }
	from, others := placed(rows)+" r", append([]string{model}, bounds...)
	for i, other := range others {
		alias := fmt.Sprint("m", i)
		from += fmt.Sprintf(" LEFT JOIN (SELECT DISTINCT ON (%s) * FROM %s) %s ON %s", ident.QuoteList(same), placed(other), alias, diff.Match("r", alias, same))
	}
	var replacements []string
	for _, name := range quoted(rounding) {
		var values []string
		for i := range others {
			values = append(values, fmt.Sprintf("m%d.%s", i, name))
		}
		near := fmt.Sprintf("abs(r.%[1]s - m0.%[1]s) <= %[2]g * abs(r.%[1]s) OR r.%[1]s BETWEEN least(%[3]s) AND greatest(%[3]s)", name, tolerance, strings.Join(values, ", "))
		replacements = append(replacements, fmt.Sprintf("CASE WHEN isfinite(r.%[1]s) AND isfinite(m0.%[1]s) AND (%[2]s) THEN m0.%[1]s ELSE r.%[1]s END AS %[1]s", name, near))
	}
	return fmt.Sprintf("SELECT r.* EXCLUDE (_weir_place) REPLACE (%s) FROM %s", strings.Join(replacements, ", "), from)
}

func quoted(names []string) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = ident.Quote(name)
	}
	return all
}

// projection returns a select list, also of no expressions.
func projection(expressions []string) string {
	return strings.Join(append(slices.Clip(expressions), "true"), ", ")
}
