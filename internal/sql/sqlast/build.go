package sqlast

import (
	"encoding/json"
	"strconv"
)

// Column returns a reference to a column.
func Column(path ...string) Node {
	return Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": ListOf(path...)}
}

// Star returns the * of a select list.
func Star() Node { return Node{"class": "STAR", "type": "STAR"} }

// Table returns a reference to a table, for a FROM clause.
func Table(path ...string) Node {
	table := Node{"type": "BASE_TABLE"}
	table.SetPath(path...)
	return table
}

// Subquery returns a query as a table, for a FROM clause.
func Subquery(query Node, alias string) Node {
	return Node{"type": "SUBQUERY", "alias": alias, "subquery": Node{"node": query}}
}

// Select returns a query. It has no FROM clause if from is nil.
func Select(from Node, list ...Node) Node {
	if from == nil {
		from = Node{"type": "EMPTY"}
	}
	return Node{
		"type": "SELECT_NODE", "cte_map": Node{}, "aggregate_handling": "STANDARD_HANDLING",
		"select_list": ListOf(list...), "from_table": from,
	}
}

// Query returns the query inside a subquery, be it a table or an expression.
func (n Node) Query() Node { return n.Child("subquery").Child("node") }

// SetPath changes the dotted name of a table or a function.
func (n Node) SetPath(path ...string) {
	// DuckDB writes each name twice: in parts, and as a path.
	parts := []string{"catalog_name", "schema_name", "table_name"}
	if n.Class() != "" {
		parts = []string{"catalog", "schema", "function_name"}
	}
	for i, part := range parts {
		n[part] = ""
		if at := len(path) - len(parts) + i; at >= 0 {
			n[part] = path[at]
		}
	}
	n["qualified_name"] = Node{"path": ListOf(path...)}
}

// Operator returns an expression such as OPERATOR_NOT or OPERATOR_COALESCE.
func Operator(kind string, operands ...Node) Node {
	return Node{"class": "OPERATOR", "type": kind, "children": ListOf(operands...)}
}

// Conjunction returns a CONJUNCTION_AND or a CONJUNCTION_OR, or its only operand.
func Conjunction(kind string, operands ...Node) Node {
	if len(operands) == 1 {
		return operands[0]
	}
	return Node{"class": "CONJUNCTION", "type": kind, "children": ListOf(operands...)}
}

// Compare returns a comparison such as COMPARE_EQUAL.
func Compare(kind string, left, right Node) Node {
	return Node{"class": "COMPARISON", "type": kind, "left": left, "right": right}
}

// Literal returns a constant of a kind such as INTEGER or NULL_LITERAL.
func Literal(kind, text string) Node {
	return Node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": Node{"kind": kind, "text": text}}
}

// Ascending returns an item of an ORDER BY.
func Ascending(expression Node) Node {
	return Node{"type": "ORDER_DEFAULT", "null_order": "ORDER_DEFAULT", "expression": expression}
}

// RowNumber returns row_number() over a partition, in the order of items of an ORDER BY.
func RowNumber(partition, order []Node) Node {
	call := Node{
		"class": "WINDOW", "type": "WINDOW_ROW_NUMBER", "partitions": ListOf(partition...), "orders": ListOf(order...),
		"start": "UNBOUNDED_PRECEDING", "end": "CURRENT_ROW_RANGE", "exclude_clause": "NO_OTHER",
	}
	call.SetPath("row_number")
	return call
}

// Call returns a call of a function.
func Call(name string, arguments ...Node) Node {
	named := make([]Node, len(arguments))
	for i, argument := range arguments {
		named[i] = Node{"expression": argument}
	}
	call := Node{"class": "FUNCTION", "type": "FUNCTION", "arguments": ListOf(named...), "order_bys": Node{"type": "ORDER_MODIFIER"}}
	call.SetPath(name)
	return call
}

// As gives an expression an alias, and returns it.
func (n Node) As(alias string) Node {
	n["alias"] = alias
	return n
}

// GroupBy sets the GROUP BY of a query.
func (n Node) GroupBy(expressions ...Node) {
	set := make([]any, len(expressions))
	for i := range set {
		set[i] = json.Number(strconv.Itoa(i))
	}
	n["group_expressions"], n["group_sets"] = ListOf(expressions...), []any{set}
}

// GroupingSets returns the sets of a query's GROUP BY, as indexes of its group_expressions.
func (n Node) GroupingSets() [][]int {
	var sets [][]int
	for _, set := range items[[]any](n["group_sets"]) {
		indexes := []int{}
		for _, number := range items[json.Number](set) {
			index, _ := strconv.Atoi(number.String())
			indexes = append(indexes, index)
		}
		sets = append(sets, indexes)
	}
	return sets
}
