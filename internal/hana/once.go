package hana

import (
	"strconv"

	"weir/internal/sqlast"
)

// deep reports whether a call has HANA calls two deep in its arguments.
func deep(call sqlast.Node) (found bool) {
	for _, argument := range call.Arguments() {
		argument.Walk(func(inner sqlast.Node) bool {
			if nameOf(inner) == "" {
				return !found
			}
			for _, innermost := range inner.Arguments() {
				found = found || Calls(innermost)
			}
			return false
		})
	}
	return found
}

// evaluateOnce turns f(a, b) into list_transform([row(a, b)], lambda v: f(v[1], v[2]))[1], and
// returns the new call of f. A macro has a copy of an argument for each use, so
// nested ones would grow by a factor with each level.
func evaluateOnce(call sqlast.Node) sqlast.Node {
	const name = "_weir_arguments"
	inner := sqlast.Node{}
	inner.Become(call)
	delete(inner, "alias")
	var values []sqlast.Node
	for _, argument := range inner.Arguments() {
		if class := argument.Class(); class != "CONSTANT" && class != "PARAMETER" {
			value := sqlast.Node{}
			value.Become(argument)
			values = append(values, value)
			argument.Become(callOf("struct_extract", sqlast.Column(name), sqlast.Literal("INTEGER", strconv.Itoa(len(values)))))
		}
	}
	lambda := sqlast.Node{"class": "LAMBDA", "type": "LAMBDA", "syntax_type": "LAMBDA_KEYWORD", "lhs": sqlast.Column(name), "expr": inner}
	results := callOf("list_transform", callOf("list_value", callOf("row", values...)), lambda)
	alias := call.Alias()
	call.Become(callOf("list_extract", results, sqlast.Literal("INTEGER", "1")))
	call["alias"] = alias
	return inner
}

func callOf(function string, arguments ...sqlast.Node) sqlast.Node {
	entries := make([]sqlast.Node, len(arguments))
	for i, argument := range arguments {
		entries[i] = sqlast.Node{"expression": argument}
	}
	call := sqlast.Node{"class": "FUNCTION", "type": "FUNCTION", "order_bys": sqlast.Node{"type": "ORDER_MODIFIER"}, "arguments": sqlast.ListOf(entries...)}
	call.SetPath(function)
	return call
}
