package dataflow

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// result returns what a script has returned as one input, and the columns that all its parts fit.
func (c *call) result() (input, []change.Column, error) {
	columns, err := c.commonColumns()
	if err != nil {
		return input{}, nil, err
	}
	stored := storable(columns)
	in := input{origin: "Python"}
	queries := []string{duck.NoRows(stored)}
	for _, p := range c.parts {
		list := make([]string, len(stored))
		for i, column := range stored {
			list[i] = converted(p.draft.Columns[p.draft.Index(column.Name)], column, "round it in the script, or declare a wider type under columns:")
		}
		queries, in.count = append(queries, "select "+strings.Join(list, ", ")+" from ("+p.draft.Current()+")"), in.count+p.rows
	}
	if len(c.parts) == 1 {
		in.draft = c.parts[0].draft
	}
	in.rows = fixed(strings.Join(queries[min(len(queries)-1, 1):], " union all "), change.Schema{Columns: stored}, nil)
	return in, columns, nil
}

// commonColumns returns the declared columns, or else those that hold all that the script has returned, now and before.
func (c *call) commonColumns() ([]change.Column, error) {
	// An empty DataFrame says little of its types, so it counts only if nothing else does.
	if (len(c.parts) == 0 || c.parts[0].rows == 0) && len(c.previous.Columns)+len(c.declared) > 0 {
		c.parts = nil
		if len(c.declared) == 0 {
			return c.previous.Columns, nil
		}
	}
	wanted, remedy := change.Schema{Columns: c.declared}, "return those that columns: lists"
	if len(c.declared) == 0 {
		wanted.Columns, remedy = slices.Clone(c.parts[0].columns), "return the same ones from every call"
	}
	for _, p := range c.parts {
		if len(p.columns) != len(wanted.Columns) || slices.ContainsFunc(p.columns, func(c change.Column) bool { return wanted.Index(c.Name) < 0 }) {
			return nil, fault.New("transform returned the columns (%s) in place of (%s)", strings.Join(p.draft.Names(), ", "), strings.Join(wanted.Names(), ", ")).Fix("%s", remedy)
		}
		for i := 0; i < len(p.columns) && len(c.declared) == 0; i++ {
			column, other := &wanted.Columns[wanted.Index(p.columns[i].Name)], p.columns[i].Type
			common, ok := commonType(column.Type, other)
			if !ok {
				return nil, fault.New("transform returned the column %s as %s and as %s", column.Name, column.Type, other).Fix("give it one type")
			}
			column.Type = common
		}
	}
	for _, before := range c.previous.Columns {
		if i := wanted.Index(before.Name); i >= 0 && len(c.declared) == 0 {
			if common, ok := commonType(wanted.Columns[i].Type, before.Type); ok {
				wanted.Columns[i].Type = common
			}
		}
	}
	return wanted.Columns, nil
}

// wideningOrders list types of which each holds the values of those before it. Whether a DOUBLE really does is checked for each value.
var wideningOrders = [][]change.Type{
	{change.SmallInt, change.Integer, change.BigInt, change.Double},
	{change.Float, change.Double},
	{change.Date, change.Timestamp},
}

// commonType returns the type that holds the values of two, if one does.
func commonType(a, b change.Type) (change.Type, bool) {
	if a == b || b == change.Untyped {
		return a, true
	} else if a == change.Untyped {
		return b, true
	}
	for _, order := range wideningOrders {
		if i, j := slices.Index(order, a), slices.Index(order, b); i >= 0 && j >= 0 {
			return order[max(i, j)], true
		}
	}
	scale := 0
	for _, t := range []change.Type{a, b} {
		if _, digits, decimal := t.Digits(); decimal {
			scale = max(scale, digits)
		} else if t != change.Float && !slices.Contains(wideningOrders[0], t) {
			return "", false
		}
	}
	if slices.ContainsFunc(wideningOrders[1], func(t change.Type) bool { return t == a || t == b }) {
		return change.Double, true
	}
	return change.Decimal(change.MaxPrecision, scale), true
}

// converted returns the item of a select list that makes one column of another, and fails on a value that this would change.
func converted(from, to change.Column, remedy string) string {
	value := ident.Quote(from.Name)
	if from.Type != to.Type {
		value = fmt.Sprintf("if(%s, try_cast(%s as %s), error(%s || left(%[2]s::varchar, 80) || %[5]s))", diff.Fits(value, from.Type, to.Type), value, to.Type,
			ident.Literal("column "+from.Name+" has the value "), ident.Literal(fmt.Sprintf(", which %s can't hold exactly; %s", to.Type, remedy)))
	}
	return value + " as " + ident.Quote(to.Name)
}
