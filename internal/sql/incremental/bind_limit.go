package incremental

import (
	"slices"
	"strconv"

	"weir/internal/sql/sqlast"
)

// mostLimited is the largest LIMIT or OFFSET that can be added to and multiplied without an overflow.
const mostLimited = 1 << 50

// bounds returns the LIMIT and the OFFSET of a query, and reports whether it has either.
func (b *binder) bounds(query sqlast.Node) (count, offset int64, limited bool) {
	i := slices.IndexFunc(query.List("modifiers"), func(m sqlast.Node) bool { return m.Type() != "ORDER_MODIFIER" && m.Type() != "DISTINCT_MODIFIER" })
	if i < 0 || b.lenient {
		return 0, 0, false
	}
	m := query.List("modifiers")[i]
	switch {
	case m.Type() != "LIMIT_MODIFIER" || m.Text("limit_type") != "ROW_COUNT":
		panic(unsupported("has a LIMIT in percent"))
	case m.Child("limit") == nil:
		panic(unsupported("has an OFFSET, or reads a view of another space that may leave out rows"))
	case m.Child("offset") != nil:
		offset = b.number(m.Child("offset"))
	}
	return b.number(m.Child("limit")), offset, true
}

// number returns the value of a LIMIT or an OFFSET.
func (b *binder) number(tree sqlast.Node) int64 {
	text := tree.Child("literal").Text("text")
	if tree.Class() == "PARAMETER" {
		text = b.query.Params[tree.Text("identifier")]
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > mostLimited {
		panic(unsupported("has a LIMIT or an OFFSET that is not a plain number"))
	}
	return n
}

// orderEntries returns the ORDER BY of a query, with positions in place of ALL.
func orderEntries(query sqlast.Node, width int) []sqlast.Node {
	entries := modifier(query, "ORDER_MODIFIER").Clone().List("orders")
	if len(entries) != 1 || !isPlainStar(entries[0].Child("expression")) {
		return entries
	}
	all := make([]sqlast.Node, width)
	for i := range all {
		all[i] = entries[0].Clone()
		all[i]["expression"] = sqlast.Literal("INTEGER", strconv.Itoa(i+1))
	}
	return all
}

func isPlainStar(star sqlast.Node) bool {
	return star.Class() == "STAR" && star.Child("expr") == nil && star.Text("relation_name") == "" &&
		star.Len("exclude_list")+star.Len("qualified_exclude_list")+star.Len("replace_list") == 0
}

// picking is how a block picks some of its rows: by DISTINCT ON, by LIMIT, or both.
type picking struct {
	// numbered is a condition on a row number. It stands for DISTINCT ON, or for a LIMIT that applies anew for each outer row.
	numbered sqlast.Node
	// order has the resolved entries of the ORDER BY, if there is any other LIMIT.
	order         []sqlast.Node
	count, offset int64
}

func (p picking) keys() []sqlast.Node {
	return mapped(p.order, func(entry sqlast.Node) sqlast.Node { return entry.Child("expression") })
}

func (s *block) picking() (p picking) {
	distinct := modifier(s.query, "DISTINCT_MODIFIER")
	count, offset, limited := s.bounds(s.query)
	if !limited && distinct.Len("distinct_on_targets") == 0 {
		return p
	}
	partition := mapped(distinct.List("distinct_on_targets"), func(tree sqlast.Node) sqlast.Node { return s.resolveKey(tree, true) })
	order := orderEntries(s.query, len(s.items))
	for _, entry := range order {
		entry["expression"] = s.resolveKey(entry.Child("expression"), true)
	}
	numbered := func(comparison string, n int64) sqlast.Node {
		if slices.ContainsFunc(slices.Concat(partition, order), func(tree sqlast.Node) bool { return contains(tree, isWindow) }) {
			panic(unsupported("picks rows in the order of a window function"))
		}
		return sqlast.Compare(comparison, sqlast.RowNumber(partition, order).Clone(), sqlast.Literal("INTEGER", strconv.FormatInt(n, 10)))
	}
	if len(partition) > 0 {
		p.numbered = numbered("COMPARE_EQUAL", 1)
	}
	switch inSubquery := s.env.outer != nil && (len(s.outer) > 0 || len(order) == 0); {
	case !limited:
	case inSubquery && (distinct != nil || offset > 0):
		panic(unsupported("has a subquery with a LIMIT beside DISTINCT or OFFSET"))
	case inSubquery:
		p.numbered = numbered("COMPARE_LESSTHANOREQUALTO", count)
	case len(order) == 0:
		panic(unsupported("has a LIMIT without an ORDER BY"))
	default:
		p.order, p.count, p.offset = order, count, offset
	}
	return p
}

// limit keeps the first rows of a node, given the columns of the keys.
func (p picking) limit(input node, keys columns) node {
	if len(p.order) == 0 {
		return input
	}
	if !outputOf(input).hasAll(keys) {
		panic(unsupported("has a DISTINCT and is ordered by something that it doesn't select"))
	}
	var by order
	for i, entry := range p.order {
		by = append(by, termOf(entry, keys[i]))
	}
	return newLimit(input, by, p.count, p.offset)
}

// limitSet applies the LIMIT of a set operation, whose ORDER BY names or numbers its columns.
func (b *binder) limitSet(query sqlast.Node, bound table) table {
	count, offset, limited := b.bounds(query)
	if !limited {
		return bound
	}
	p := picking{order: orderEntries(query, len(bound.fields)), count: count, offset: offset}
	if len(p.order) == 0 {
		panic(unsupported("has a LIMIT without an ORDER BY"))
	}
	bound.node = p.limit(bound.node, mapped(p.keys(), func(key sqlast.Node) *column {
		if i, ok := position(key, len(bound.fields)); ok {
			return bound.fields[i].column
		}
		if path := key.Path(); key.Class() == "COLUMN_REF" && len(path) == 1 && namedOnce(query, path[0], bound.fields) {
			return bound.fields.only(path[0])
		}
		panic(unsupported("orders a set operation by something other than its columns"))
	}))
	return bound
}

// namedOnce reports whether a name is that of a set operation's column, and no later branch has it as an alias in another place.
func namedOnce(query sqlast.Node, name string, fs fields) bool {
	at := slices.IndexFunc(fs, func(f field) bool { return sqlast.SameName(f.name, name) })
	for _, branch := range query.List("children") {
		for i, item := range branch.List("select_list") {
			if i != at && sqlast.SameName(item.Alias(), name) {
				return false
			}
		}
	}
	return at >= 0
}

// position returns the index of the column that a number in GROUP BY or ORDER BY stands for, if the tree is one.
func position(tree sqlast.Node, width int) (index int, ok bool) {
	literal := tree.Child("literal")
	if literal.Text("kind") != "INTEGER" {
		return 0, false
	}
	n, err := strconv.Atoi(literal.Text("text"))
	if err != nil || n < 1 || n > width {
		panic(unsupported("has %s in place of a column", literal.Text("text")))
	}
	return n - 1, true
}
