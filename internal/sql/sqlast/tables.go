package sqlast

import (
	"slices"
	"strings"

	"weir/internal/data/ident"
)

// RowMakers are the table functions that make rows of their arguments and of nothing else.
var RowMakers = []string{"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree"}

// CTE is a named query of a WITH clause.
type CTE struct {
	Name    string
	Columns []string
	Query   Node
}

// CTEs returns a query's WITH clause. Each may read those before it.
func (n Node) CTEs() []CTE {
	var ctes []CTE
	for _, entry := range n.Child("cte_map").List("map") {
		value := entry.Child("value")
		ctes = append(ctes, CTE{Name: entry.Text("key"), Columns: value.Texts("aliases"), Query: value.Child("query_node")})
	}
	return ctes
}

// Tables returns the references to tables and views anywhere in a tree. It
// leaves out those that name a CTE which is in scope where they stand.
func (n Node) Tables() []Node {
	var tables []Node
	n.tables(nil, &tables)
	return tables
}

// Redirect returns a tree that reads other relations in place of some, which are given by their keys. It leaves n as it is.
func (n Node) Redirect(relations map[ident.Name]ident.Name) Node {
	if len(relations) == 0 {
		return n
	}
	tree := n.Clone()
	for _, table := range tree.Tables() {
		if path := table.Path(); len(path) == 2 {
			if other, ok := relations[ident.Name{Space: path[0], Name: path[1]}.Key()]; ok {
				table.SetPath(other.Space, other.Name)
			}
		}
	}
	return tree
}

func (n Node) tables(ctes []string, found *[]Node) {
	if n.Type() == "BASE_TABLE" && !namesCTE(n.Path(), ctes) {
		*found = append(*found, n)
	}
	for _, cte := range n.CTEs() {
		cte.Query.tables(ctes, found)
		ctes = append(slices.Clip(ctes), cte.Name)
	}
	for _, key := range n.branches() {
		visible := ctes
		switch {
		case key == "cte_map":
			continue
		case key == "right" && n.Type() == "RECURSIVE_CTE_NODE":
			visible = append(slices.Clip(ctes), n.Text("cte_name"), recurring+"."+n.Text("cte_name"))
		}
		for _, child := range collect(nil, n[key]) {
			child.tables(visible, found)
		}
	}
}

// recurring is the schema in which a recursive CTE finds all its rows so far.
const recurring = "recurring"

func namesCTE(path, ctes []string) bool {
	if len(path) == 1 || len(path) == 2 && strings.EqualFold(path[0], recurring) {
		name := strings.Join(path, ".")
		return slices.ContainsFunc(ctes, func(cte string) bool { return SameName(cte, name) })
	}
	return false
}

// SameName reports whether DuckDB takes two identifiers for one. It folds the
// case of ASCII letters only.
func SameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// Parameters returns the names of the $NAME parameters in a tree, each once.
func (n Node) Parameters() []string {
	var names []string
	n.Walk(func(node Node) bool {
		if name := node.Text("identifier"); node.Class() == "PARAMETER" && ident.Index(names, name) < 0 {
			names = append(names, name)
		}
		return true
	})
	return names
}
