package incremental

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// varyLimit varies a query's LIMIT, OFFSET and DISTINCT ON, and reports whether it has any.
// The variant keeps either all rows that some order of the ties would keep, or those that every order would.
func (v *variantBuilder) varyLimit(query sqlast.Node, scalar bool) bool {
	limit, distinct, order := modifier(query, "LIMIT_MODIFIER"), modifier(query, "DISTINCT_MODIFIER"), modifier(query, "ORDER_MODIFIER").List("orders")
	partition := distinct.List("distinct_on_targets")
	byAll := len(order) == 1 && order[0].Child("expression").Class() == "STAR"
	if limit == nil && len(partition) == 0 || byAll || limit != nil && limit.Text("limit_type") != "ROW_COUNT" {
		return false
	}
	modifiers := filtered(query.List("modifiers"), func(m sqlast.Node) bool { return m.Type() == "DISTINCT_MODIFIER" && len(partition) == 0 })
	if scalar {
		order = append(order, v.sorted(sqlast.Literal("INTEGER", "1")))
		modifiers = filtered([]sqlast.Node{distinct, {"type": "ORDER_MODIFIER", "orders": sqlast.ListOf(order...)}, limit}, func(m sqlast.Node) bool { return m != nil })
		query["modifiers"] = sqlast.ListOf(modifiers...)
		return true
	}
	query["modifiers"] = sqlast.ListOf(modifiers...)
	keys := &sortKeys{variantBuilder: v, query: query, own: query.Len("select_list")}
	window := keys.order(order)
	parted := strings.Join(mapped(partition, keys.outside), ", ")
	sql := must(sqlast.Print(v.ctx, v.conn, query))
	if parted != "" {
		sql = fmt.Sprintf("FROM (%s) QUALIFY %s", sql, v.between("PARTITION BY "+parted+window, "0", "1"))
	}
	if limit != nil {
		sql = fmt.Sprintf("FROM (%s) QUALIFY %s", sql, v.between(window, v.number(limit.Child("offset"), "0"), v.number(limit.Child("limit"), "1e18")))
	}
	if len(keys.added) > 0 {
		sql = fmt.Sprintf("SELECT * EXCLUDE (%s) FROM (%s)", strings.Join(keys.added, ", "), sql)
	}
	query.Become(must(sqlast.Parse(v.ctx, v.conn, sql)).Clone())
	return true
}

// between returns a condition for the rows of a window that follow an offset, up to a count.
func (v *variantBuilder) between(window, offset, count string) string {
	first, last := "rank() OVER ("+window+")", "count(*) OVER ("+window+")"
	if v.to == greatest {
		first, last = last, first
	}
	return fmt.Sprintf("%s > %s AND %s <= %[2]s + %[4]s", last, offset, first, count)
}

func (v *variantBuilder) number(expression sqlast.Node, otherwise string) string {
	if expression == nil {
		return otherwise
	}
	return "coalesce(CAST(" + v.print(expression) + " AS DOUBLE), " + otherwise + ")"
}

func (v *variantBuilder) print(expression sqlast.Node) string {
	return must(sqlast.PrintExpressions(v.ctx, v.conn, []sqlast.Node{expression}))[0]
}

// sortKeys lets a query around another see what that is ordered by.
type sortKeys struct {
	*variantBuilder
	query sqlast.Node
	// own is how many items the select list had, and added names those that it has gained.
	own   int
	added []string
}

// order returns an ORDER BY for the query around, with a space before it, or "".
func (k *sortKeys) order(entries []sqlast.Node) string {
	if len(entries) == 0 {
		return ""
	}
	words := map[string]string{"DESCENDING": " DESC", "NULLS FIRST": " NULLS FIRST", "NULLS LAST": " NULLS LAST"}
	return " ORDER BY " + strings.Join(mapped(entries, func(entry sqlast.Node) string {
		return k.outside(entry.Child("expression")) + words[entry.Text("type")] + words[entry.Text("null_order")]
	}), ", ")
}

// outside returns what an entry of ORDER BY or DISTINCT ON is called in the query around.
func (k *sortKeys) outside(key sqlast.Node) string {
	if literal := key.Child("literal"); literal.Text("kind") == "INTEGER" {
		return "#" + literal.Text("text")
	}
	list := k.query.List("select_list")
	isAlias := key.Class() == "COLUMN_REF" && len(key.Path()) == 1 &&
		slices.ContainsFunc(list[:k.own], func(item sqlast.Node) bool { return sqlast.SameName(item.Alias(), key.Path()[0]) })
	if isAlias || k.query.Type() != "SELECT_NODE" {
		return k.print(key)
	}
	name, item := fmt.Sprintf("_weir_key_%d", len(k.added)), key.Clone()
	item["alias"] = name
	k.query["select_list"], k.added = sqlast.ListOf(append(list, item)...), append(k.added, name)
	return name
}
