package incremental

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// names are the rules by which the names in a part of an expression are looked up.
type names struct {
	// having is set in HAVING, outside aggregates. There an alias goes before a column that is not grouped.
	having bool
	// lambda are the parameters of the lambdas around.
	lambda []string
}

// resolve returns a copy of an expression in which each name is a column of
// the plan, or what an alias stands for. Subqueries are left as they are.
func (s *block) resolve(tree sqlast.Node) sqlast.Node { return s.resolveAs(tree, names{}) }

func (s *block) resolveAs(tree sqlast.Node, rules names) sqlast.Node {
	tree = tree.Clone()
	if tree != nil {
		s.rename(tree, rules)
	}
	return tree
}

func (s *block) rename(n sqlast.Node, rules names) {
	below := n.Children()
	switch n.Class() {
	case "COLUMN_REF":
		if !slices.ContainsFunc(rules.lambda, func(name string) bool { return sqlast.SameName(name, n.Path()[0]) }) {
			alias := n.Alias()
			n.Become(s.lookup(n.Path(), rules))
			n["alias"] = alias
		}
		return
	case "SUBQUERY":
		below = nil
		if len(rules.lambda) > 0 {
			panic(unsupported("has a subquery in a lambda"))
		} else if child := n.Child("child"); child != nil {
			below = []sqlast.Node{child}
		}
	case "LAMBDA":
		// The arrow of JSON parses as a lambda too.
		if n.Text("syntax_type") == "LAMBDA_KEYWORD" {
			for _, parameter := range outermost([]sqlast.Node{n.Child("lhs")}, func(n sqlast.Node) bool { return n.Class() == "COLUMN_REF" }) {
				rules.lambda = append(slices.Clip(rules.lambda), parameter.Path()[0])
			}
		}
	case "FUNCTION", "WINDOW":
		s.checkCall(n)
		rules.having = rules.having && !s.isAggregate(n)
	case "", "CONSTANT", "PARAMETER", "CAST", "TYPE", "CASE", "BETWEEN", "COMPARISON", "CONJUNCTION", "OPERATOR":
	case "STAR":
		panic(unsupported("uses COLUMNS or * within an expression"))
	default:
		panic(unsupported("uses %s", strings.ReplaceAll(n.Class(), "_", " ")))
	}
	for _, child := range below {
		s.rename(child, rules)
	}
}

// nameDependent are the functions whose result holds the name of a column passed to them.
var nameDependent = []string{"alias", "struct_pack", "struct_insert", "struct_update", "union_value"}

func (b *binder) checkCall(call sqlast.Node) {
	name := call.Function()
	function, known := b.query.Functions[name]
	unnamed := func(argument sqlast.Node) bool { return argument.Text("name") == "" }
	switch path := call.Path(); {
	case !known || call.Bool("export_state") || slices.Contains(nameDependent, name) && slices.ContainsFunc(call.List("arguments"), unnamed):
		panic(unsupported("calls %s, which weir doesn't follow", name))
	case len(path) > 1 && !slices.Contains(function.Schemas, strings.ToLower(path[len(path)-2])):
		panic(unsupported("calls %s as a method", name))
	}
}

// lookup finds a name as DuckDB does: among the columns, then the aliases, then in the query around.
func (s *block) lookup(path []string, rules names) sqlast.Node {
	found := s.column(path)
	if len(path) == 1 && (found == nil || rules.having && !s.isGrouped(found)) {
		if alias := s.alias(path[0]); alias != nil {
			if found != nil && slices.ContainsFunc(s.grouped, func(tree sqlast.Node) bool { return s.refs(tree).hasAll(s.refs(found)) }) {
				panic(unsupported("has %s in HAVING, which is both a column and an alias", path[0]))
			}
			return alias
		}
	}
	if found != nil {
		return found
	}
	if isClock(path) {
		return sqlast.Column(path...)
	}
	shadowed := len(s.from.qualified.of(path[0])) > 0 ||
		slices.ContainsFunc(s.items, func(it item) bool { return it.aliased && sqlast.SameName(it.name, path[0]) })
	if outer := s.env.outer; outer != nil && !shadowed {
		found = outer.column(path)
		if found != nil {
			s.outer = s.outer.with(s.refs(found)...)
			return found
		}
	}
	panic(unsupported("reads %s from a place that weir doesn't follow, such as two queries further out", strings.Join(path, ".")))
}

// column finds TABLE.COLUMN or COLUMN in the FROM clause. Further parts are fields of a struct.
func (s *block) column(path []string) sqlast.Node {
	if len(path) > 1 {
		if c := s.from.qualified.of(path[0]).only(path[1]); c != nil {
			return sqlast.Column(append([]string{c.name}, path[2:]...)...)
		}
	}
	c := s.from.fields.only(path[0])
	if c == nil {
		// The columns of an expanded * have their names in the plan already.
		c = s.named[path[0]]
		if !s.from.qualified.columns().with(s.from.fields.columns()...).has(c) {
			return nil
		}
	}
	if len(path) > 1 && !strings.HasPrefix(string(s.typeOf(c)), "STRUCT") {
		panic(unsupported("reads %s, where %s is a column", strings.Join(path, "."), path[0]))
	}
	return sqlast.Column(append([]string{c.name}, path[1:]...)...)
}

func (s *block) isGrouped(tree sqlast.Node) bool {
	return slices.ContainsFunc(s.grouped, func(group sqlast.Node) bool { return group.Shape() == tree.Shape() })
}

// alias returns what a name in the select list stands for, if that is resolved by now.
func (s *block) alias(name string) sqlast.Node {
	found := filtered(s.items, func(it item) bool { return it.aliased && sqlast.SameName(it.name, name) })
	switch len(found) {
	case 0:
		return nil
	case 1:
		return found[0].tree.Clone()
	}
	panic(unsupported("has several columns named %s", name))
}

// star expands a * of the select list.
func (s *block) star(star sqlast.Node) []item {
	if star.Bool("columns") || star.Alias() != "" {
		panic(unsupported("uses COLUMNS"))
	}
	all := s.from.fields
	if table := star.Text("relation_name"); table != "" {
		all = s.from.qualified.of(table)
		if len(all) == 0 {
			panic(unsupported("expands %s.*, which is not a table beside it", table))
		}
	}
	var items []item
	for _, f := range all {
		if slices.ContainsFunc(star.Texts("exclude_list"), func(name string) bool { return sqlast.SameName(name, f.name) }) ||
			slices.ContainsFunc(star.List("qualified_exclude_list"), f.is) {
			continue
		}
		it := item{name: f.name, tree: f.column.expr().tree}
		for _, entry := range star.List("replace_list") {
			if sqlast.SameName(entry.Text("key"), f.name) && all.only(f.name) != nil {
				it.tree = entry.Child("value")
			}
		}
		for _, entry := range star.List("rename_list") {
			if f.is(entry.Child("key")) {
				it.name = entry.Text("value")
			}
		}
		items = append(items, it)
	}
	return items
}

// is reports whether an entry of EXCLUDE or RENAME means this field.
func (f field) is(entry sqlast.Node) bool {
	if !sqlast.SameName(entry.Text("column"), f.name) {
		return false
	}
	if entry.Text("table") != "" && f.table == "" {
		panic(unsupported("excludes or renames one side of a column that USING merges"))
	}
	return sqlast.SameName(cmp.Or(entry.Text("table"), f.table), f.table)
}
