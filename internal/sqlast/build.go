package sqlast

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
