package incremental

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// tableFunction binds the FROM clause of a subquery that is only a table function, whose arguments may read the outer row.
func (s *block) tableFunction(ref sqlast.Node) table {
	ref = ref.Clone()
	for _, argument := range ref.Child("function").List("arguments") {
		argument["expression"] = s.resolve(argument.Child("expression"))
	}
	s.madeFromOuter = len(s.outer) > 0
	return aliased(s.constant(ref, s.outer), ref, ref.Child("function").Function())
}

// lateral binds a join whose right side reads the left.
func (b *binder) lateral(ref sqlast.Node, left table, ctes *cte) table {
	right, kind := ref.Child("right"), ref.Text("join_type")
	query := right.Query()
	if right.Type() == "TABLE_FUNCTION" {
		query = sqlast.Select(right, sqlast.Star())
	}
	condition := ref.Child("condition")
	always := condition == nil || condition.Child("literal").Text("kind") == "BOOLEAN" && condition.Child("literal").Text("text") == "true"
	if query.Type() != "SELECT_NODE" || kind != "INNER" && (kind != "LEFT" || !always) || ref.Len("using_columns") > 0 ||
		!slices.Contains([]string{"REGULAR", "CROSS"}, ref.Text("ref_type")) {
		panic(unsupported("has a kind of lateral join that weir doesn't follow"))
	}
	if isSorted(query) {
		b.sorts++
	}
	inner := b.newBlock(query, env{ctes: ctes, outer: &block{binder: b, from: left}})
	result := inner.bind()
	sub := newSubquery(inner, result)
	sub.lateral = strings.TrimPrefix(kind+" JOIN", "INNER ")
	for i, f := range result.fields {
		result.fields[i].column = b.subqueryValue(cmp.Or(f.name, "value"), sub, columns{f.column})
	}
	sub.attach(left.node)
	sub.tested = sub.outer.with(sub.results...)

	result = aliased(result, right, right.Child("function").Function())
	both := table{fields: slices.Concat(left.fields, result.fields), qualified: slices.Concat(left.qualified, result.qualified)}
	clause := &block{binder: b, from: both, env: env{ctes: ctes}, top: sub}
	if !always {
		clause.where(clause.resolve(condition))
	}
	both.node = clause.top
	return both
}
