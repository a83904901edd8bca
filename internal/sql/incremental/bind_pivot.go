package incremental

import (
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/sqlast"
)

// pivot binds PIVOT or UNPIVOT as the plain query that DuckDB makes of it. It asks DuckDB for all names.
func (b *binder) pivot(ref sqlast.Node, ctes *cte) table {
	stub := ref.Clone()
	stub["source"], stub["alias"], stub["column_name_alias"] = b.stub(ref.Child("source"), ctes), "", []any{}
	names := b.namesOf(sqlast.Select(stub, sqlast.Star()))
	if ref.Len("unpivot_names") > 0 {
		return b.bind(b.unpivotQuery(ref, stub, names), env{ctes: ctes})
	}
	return b.bind(b.pivotQuery(ref, names), env{ctes: ctes})
}

// stub returns a table with a row of NULLs, and the columns of another.
func (b *binder) stub(ref sqlast.Node, ctes *cte) sqlast.Node {
	source := b.from(ref, ctes)
	list := mapped(source.fields, func(f field) string {
		if f.name == "" || source.fields.only(f.name) == nil {
			panic(unsupported("pivots a column that has no name"))
		}
		return b.null(f.column) + " AS " + ident.Quote(f.name)
	})
	return sqlast.Subquery(must(sqlast.Parse(b.ctx, b.conn, "SELECT "+strings.Join(list, ", "))), source.fields[0].table)
}

func (b *binder) namesOf(query sqlast.Node) []string {
	return change.Schema{Columns: b.describe(must(sqlast.Print(b.ctx, b.conn, query)))}.Names()
}

func columnsNamed(names []string) []sqlast.Node {
	return mapped(names, func(name string) sqlast.Node { return sqlast.Column(name) })
}

// pivotQuery filters each aggregate by each combination of the listed values.
func (b *binder) pivotQuery(ref sqlast.Node, names []string) sqlast.Node {
	combinations := [][]sqlast.Node{nil}
	for _, pivot := range ref.List("pivots") {
		var longer [][]sqlast.Node
		for _, combination := range combinations {
			for _, entry := range pivot.List("entries") {
				longer = append(longer, slices.Concat(combination, pivotTests(pivot.List("pivot_expressions"), entry.Child("star_expr"))))
			}
		}
		combinations = longer
	}
	var cells []sqlast.Node
	for _, tests := range combinations {
		for _, aggregate := range ref.List("aggregates") {
			cell := aggregate.Clone()
			for _, call := range outermost([]sqlast.Node{cell}, b.isAggregate) {
				if call.Child("filter") != nil {
					panic(unsupported("has a FILTER within a PIVOT"))
				}
				call["filter"] = sqlast.Conjunction("CONJUNCTION_AND", tests...).Clone()
			}
			cells = append(cells, cell)
		}
	}
	if len(cells) == 0 || len(cells) > len(names) {
		panic(unsupported("has a PIVOT that doesn't list its values"))
	}
	groups := names[:len(names)-len(cells)]
	for i, cell := range cells {
		cell.As(names[len(groups)+i])
	}
	query := sqlast.Select(ref.Child("source"), append(columnsNamed(groups), cells...)...)
	query.GroupBy(columnsNamed(groups)...)
	return query
}

// pivotTests returns the conditions that some expressions have the values of an entry. DuckDB compares them as texts.
func pivotTests(expressions []sqlast.Node, entry sqlast.Node) []sqlast.Node {
	values := tupleOf(entry)
	if len(values) != len(expressions) {
		panic(unsupported("has a PIVOT whose values weir doesn't follow"))
	}
	tests := make([]sqlast.Node, len(values))
	for i, value := range values {
		if path := value.Path(); value.Class() == "COLUMN_REF" && len(path) == 1 {
			value = sqlast.Literal("STRING", path[0])
		}
		sides := []sqlast.Node{expressions[i].Clone().As(""), value.Clone().As("")}
		for _, side := range sides {
			side.CastTo("VARCHAR")
		}
		tests[i] = sqlast.Compare("COMPARE_NOT_DISTINCT_FROM", sides[0], sides[1])
	}
	return tests
}

func tupleOf(entry sqlast.Node) []sqlast.Node {
	if entry.Function() == "row" {
		return entry.Arguments()
	}
	return []sqlast.Node{entry}
}

// unpivotQuery unnests a list of the entries' names, and beside it a list for each column of values.
func (b *binder) unpivotQuery(ref, stub sqlast.Node, names []string) sqlast.Node {
	var entries [][]sqlast.Node
	for _, entry := range ref.List("pivots")[0].List("entries") {
		if listed := entry.Child("star_expr"); listed.Class() != "STAR" {
			entries = append(entries, tupleOf(listed))
		} else if listed.Len("replace_list")+listed.Len("rename_list") == 0 {
			expanded := columnsNamed(b.namesOf(sqlast.Select(stub.Child("source"), listed)))
			entries = append(entries, mapped(expanded, tupleOf)...)
		}
	}
	values := names[len(names)-ref.Len("unpivot_names"):]
	kept, name := names[:len(names)-len(values)-1], names[len(names)-len(values)-1]
	stub["include_nulls"] = true
	labels := must(b.conn.Texts(b.ctx, must(sqlast.Print(b.ctx, b.conn, sqlast.Select(stub, sqlast.Column(name)))), b.query.Params))
	if len(labels) != len(entries) || slices.ContainsFunc(entries, func(entry []sqlast.Node) bool { return len(entry) != len(values) }) {
		panic(unsupported("has an UNPIVOT whose columns weir doesn't follow"))
	}
	unnested := func(list, alias string, items []sqlast.Node) sqlast.Node {
		return sqlast.Call("unnest", sqlast.Call(list, items...)).As(alias)
	}
	list := append(columnsNamed(kept), unnested("list_value", name, mapped(labels, func(label string) sqlast.Node { return sqlast.Literal("STRING", label) })))
	var present []sqlast.Node
	for i, value := range values {
		list = append(list, unnested("unpivot_list", value, mapped(entries, func(entry []sqlast.Node) sqlast.Node { return entry[i].Clone().As("") })))
		present = append(present, sqlast.Operator("OPERATOR_IS_NOT_NULL", sqlast.Column(value)))
	}
	query := sqlast.Select(sqlast.Subquery(sqlast.Select(ref.Child("source"), list...), ""), sqlast.Star())
	if !ref.Bool("include_nulls") {
		query["where_clause"] = sqlast.Conjunction("CONJUNCTION_AND", present...)
	}
	return query
}

// unpivotFunctions are those that unpivotQuery calls.
var unpivotFunctions = []string{"unnest", "list_value", "unpivot_list"}
