package shape

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/sql/sqlast"
)

// maxValues bounds a list that is handed to a source.
const maxValues = 1000

// Pushdown returns as much of a condition on a table's columns as a source can
// test: a condition that holds for at least the rows for which the SQL does. It
// works out constant parts, such as current_date - 1, with args for parameters.
func Pushdown(ctx context.Context, conn *duck.Conn, condition sqlast.Node, table connector.Table, args ...any) (connector.Condition, error) {
	p := &pusher{ctx: ctx, conn: conn, table: table, names: table.Schema().Names(), args: args}
	return p.condition(condition), p.err
}

type pusher struct {
	ctx   context.Context
	conn  *duck.Conn
	table connector.Table
	names []string
	args  []any
	err   error
}

// comparisons gives for each comparison its operator, and the one for its operands swapped.
var comparisons = map[string][2]connector.Operator{
	"COMPARE_EQUAL":                {connector.In, connector.In},
	"COMPARE_LESSTHAN":             {connector.Less, connector.Greater},
	"COMPARE_LESSTHANOREQUALTO":    {connector.LessOrEqual, connector.GreaterOrEqual},
	"COMPARE_GREATERTHAN":          {connector.Greater, connector.Less},
	"COMPARE_GREATERTHANOREQUALTO": {connector.GreaterOrEqual, connector.LessOrEqual},
}

func (p *pusher) condition(n sqlast.Node) connector.Condition {
	children := n.List("children")
	operands := func() (all []connector.Condition) {
		for _, child := range children {
			all = append(all, p.condition(child))
		}
		return all
	}
	switch operators, compares := comparisons[n.Type()]; {
	case compares && p.column(n.Child("left")) != nil:
		return p.test(n.Child("left"), operators[0], n.Child("right"))
	case compares:
		return p.test(n.Child("right"), operators[1], n.Child("left"))
	}
	switch n.Type() {
	case "CONJUNCTION_AND":
		return connector.All(operands()...)
	case "CONJUNCTION_OR":
		return connector.Any(operands()...)
	case "COMPARE_IN":
		return p.test(children[0], connector.In, children[1:]...)
	case "COMPARE_BETWEEN":
		input := n.Child("input")
		return connector.All(p.test(input, connector.GreaterOrEqual, n.Child("lower")), p.test(input, connector.LessOrEqual, n.Child("upper")))
	case "OPERATOR_IS_NULL":
		return p.test(children[0], connector.IsNull)
	case "OPERATOR_IS_NOT_NULL":
		return p.test(children[0], connector.IsNotNull)
	case "COLUMN_REF":
		if c := p.column(n); c != nil && c.Type == change.Boolean {
			return connector.Condition{Operator: connector.In, Column: *c, Values: []string{"true"}}
		}
	}
	return connector.Condition{}
}

func (p *pusher) column(n sqlast.Node) *connector.Column {
	// Texts that have the same bytes are equal under any collation.
	if n.Class() == "COLLATE" && strings.EqualFold(n.Text("collation"), "C") {
		n = n.Child("child")
	}
	// A longer name may be a field of a JSON value, as payload.id is.
	if path := n.Path(); n.Class() == "COLUMN_REF" && len(path) == 1 {
		if i := ident.Index(p.names, path[0]); i >= 0 {
			return &p.table.Columns[i]
		}
	}
	return nil
}

func (p *pusher) test(subject sqlast.Node, operator connector.Operator, operands ...sqlast.Node) connector.Condition {
	c := p.column(subject)
	switch {
	case c == nil || p.err != nil || len(operands) > maxValues || slices.ContainsFunc(operands, p.varies):
		return connector.Condition{}
	case len(operands) == 0:
		return connector.Condition{Operator: operator, Column: *c}
	case !connector.Testable(c.Type) || c.Type == change.Varchar && operator != connector.In:
		return connector.Condition{}
	}
	var values []string
	values, p.err = p.evaluate(c.Type, operands)
	if len(values) < len(operands) || slices.Contains(values, "") && c.Type != change.Varchar {
		return connector.Condition{}
	}
	return connector.Condition{Operator: operator, Column: *c, Values: values}
}

// volatile are the functions that give a new value for each row.
var volatile = []string{"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "currval", "setseed", "error", "sleep_ms"}

// varies reports whether an expression is anything but one plain value for all rows.
func (p *pusher) varies(expression sqlast.Node) (varies bool) {
	expression.Walk(func(n sqlast.Node) bool {
		switch n.Class() {
		case "", "CONSTANT", "CAST", "TYPE", "PARAMETER", "OPERATOR":
		case "COLUMN_REF": // current_date parses as one.
			varies = varies || len(n.Path()) > 1 || p.column(n) != nil || (incremental.Functions{}).FindVolatile(n) == ""
		case "FUNCTION":
			path := n.Path()
			varies = varies || slices.Contains(volatile, n.Function()) || len(path) > 1 && ident.Index(p.names, path[0]) >= 0
		default:
			varies = true
		}
		return !varies
	})
	return varies
}

// evaluate returns the operands as values of a type, leaving out any that DuckDB would not compare in that type.
func (p *pusher) evaluate(t change.Type, operands []sqlast.Node) ([]string, error) {
	printed, err := sqlast.PrintExpressions(p.ctx, p.conn, operands)
	if err != nil {
		return nil, err
	}
	// DuckDB takes seconds to plan a thousand selects. Constants of one kind keep their values in a list.
	if kind := kindOf(operands[0]); kind != "" && !slices.ContainsFunc(operands, func(n sqlast.Node) bool { return kindOf(n) != kind }) {
		printed = []string{"unnest([" + strings.Join(printed, ", ") + "])"}
	}
	queries := make([]string, len(printed))
	for i, operand := range printed {
		queries[i] = fmt.Sprintf("select %s from (select given, try_cast(given as %[3]s) as v from (select (%[2]s) as given)) where %[4]s", spelling(t), operand, t, sameValue(t))
	}
	return p.conn.Texts(p.ctx, strings.Join(queries, " union all "), p.args...)
}

// kindOf is equal for constants that are written alike, and empty for anything else.
func kindOf(n sqlast.Node) string {
	if n.Class() == "CAST" && n.Child("child").Class() == "CONSTANT" {
		cast := n.Clone()
		delete(cast, "child")
		return cast.Shape()
	}
	return n.Child("literal").Text("kind")
}

func spelling(t change.Type) string {
	if t == change.TimestampTZ {
		return "timezone('UTC', v)::varchar || '+00'"
	}
	return "v::varchar"
}

// sameValue returns the condition that comparing with v is the same as comparing with what was given.
func sameValue(t change.Type) string {
	same := "v is not null and (typeof(given) = 'VARCHAR' or %s)"
	switch t {
	case change.Varchar:
		return "typeof(given) = 'VARCHAR' and not contains(v, chr(0))"
	case change.Boolean, change.UUID:
		return fmt.Sprintf(same, "typeof(given) = typeof(v)")
	case change.Date, change.Timestamp, change.TimestampTZ:
		// Where clocks change, a local time and an instant do not have one order.
		zones := "(typeof(given) <> 'TIMESTAMP WITH TIME ZONE' or typeof(v) = typeof(given) or current_setting('TimeZone') = 'UTC')"
		return "isfinite(v) and year(v) between 1 and 9999 and " + fmt.Sprintf(same, zones+" and try_cast(given as timestamptz) = v::timestamptz")
	}
	return fmt.Sprintf(same, "regexp_matches(typeof(given), 'INT|DECIMAL') and try_cast(given::varchar as decimal(38,18)) = try_cast(v as decimal(38,18))")
}
