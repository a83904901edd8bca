package query

import (
	"slices"
	"strings"

	"weir/internal/fault"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// kinds are the queries, tables and sort orders that may stand in a tree. A
// kind that a later DuckDB adds is refused until it is listed here.
var kinds = []string{
	"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE",
	"BASE_TABLE", "SUBQUERY", "JOIN", "EMPTY", "EXPRESSION_LIST", "PIVOT", "TABLE_FUNCTION",
	"ASCENDING", "DESCENDING", "ORDER_DEFAULT",
}

// barred are scalar functions that take SQL as text, change the database, or are weir's own.
var barred = []string{"json_serialize_plan", "write_log", "pg_get_viewdef", duck.PredicateFunction}

// gate returns the first node that users' SQL must not have, and why.
func gate(tree sqlast.Node, interactive bool) (node sqlast.Node, err error) {
	tree.Walk(func(n sqlast.Node) bool {
		if err == nil {
			node, err = n, checkNode(n, interactive)
		}
		return err == nil
	})
	return node, err
}

func checkNode(n sqlast.Node, interactive bool) error {
	switch kind := n.Type(); {
	case n.Class() != "":
		if slices.Contains(barred, n.Function()) {
			return fault.Invalidf("%s is not available", n.Function())
		}
	case kind == "TABLE_FUNCTION":
		name := n.Child("function").Function()
		if !slices.Contains(sqlast.RowMakers, name) && (!interactive || catalogFunctions[name] == nil) {
			return fault.Invalidf("the table function %s is not available: SQL reads tables, and no files", name).
				Fix("the available table functions are %s", strings.Join(sqlast.RowMakers, ", "))
		}
	case kind == "SHOW_REF":
		if !interactive {
			return fault.Invalidf("DESCRIBE, SUMMARIZE and SHOW work only in weir sql")
		}
	case strings.HasSuffix(kind, "_QUERY_NODE"):
		return fault.Invalidf("%s can't be used inside a query", strings.TrimSuffix(kind, "_QUERY_NODE")).Fix("a query only reads")
	case kind != "" && !slices.Contains(kinds, kind) && !strings.HasSuffix(kind, "_MODIFIER") && !strings.HasSuffix(kind, "_TYPE_INFO"):
		return fault.Invalidf("this kind of SQL (%s) is not available", kind)
	}
	return nil
}
