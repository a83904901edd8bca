package transform_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The types of a drawn column. A ratio is a double that is never summed, since its sum would depend on order.
const (
	number = 'n'
	word   = 'w'
	ratio  = 'r'
)

type column struct {
	sql  string
	kind rune
}

// relation is a query or a FROM clause, and the columns that it offers.
type relation struct {
	sql     string
	columns []column
}

// grammar draws one query. Values come from a handful, so that joins meet and groups have company.
type grammar struct {
	*rand.Rand
	prefix string
	names  int
	// ctes and views are the named queries so far. A view's name starts with prefix.
	ctes, views []namedQuery
	// inView is set while a view is drawn, which can read neither CTEs nor parameters.
	inView bool
	// tied is set if the query leaves ties open, so that it has no one right result.
	tied bool
	// counted is set if the last window counts rows.
	counted bool
	// plain is set if there are only the tables of sources, without their views.
	plain bool
}

type namedQuery struct {
	name string
	relation
}

func pick[T any](g *grammar, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *grammar) chance(percent int) bool { return g.IntN(100) < percent }

func (g *grammar) name(stem string) string {
	g.names++
	return fmt.Sprintf("%s%d", stem, g.names)
}

func join[T any](items []T, separator string, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, separator)
}

func list(columns []column) string {
	return join(columns, ", ", func(c column) string { return c.sql })
}

// draw returns a whole query.
func (g *grammar) draw() string {
	body := g.query(pick(g, 0, 1, 1, 1, 1, 2, 2, 3)).sql
	if len(g.ctes) == 0 {
		return body
	}
	return "with " + definitions(g.ctes) + " " + pick(g, "from ("+body+")", "select * from ("+body+")")
}

func definitions(queries []namedQuery) string {
	return join(queries, ", ", func(q namedQuery) string { return q.name + " as (" + q.sql + ")" })
}

func (g *grammar) query(depth int) relation {
	if depth > 0 && g.chance(15) {
		return g.maybeLimited(g.setOperation(depth - 1))
	}
	from := g.from(depth)
	tail := " from " + from.sql
	if g.chance(45) {
		tail += " where " + g.condition(from.columns, depth)
	}
	switch n := g.IntN(100); {
	case n < 32:
		return g.maybeLimited(g.grouped(from.columns, tail, depth))
	case n < 45:
		return g.maybeLimited(g.windowed(from.columns, tail))
	case n < 48:
		g.tied = true
		key := pick(g, from.columns...)
		return g.project("select distinct on ("+key.sql+") ", append(g.some(from.columns, 2), key), tail+" order by "+pick(g, from.columns...).sql+" desc")
	case n < 50:
		g.tied = true
		return g.project("select ", g.some(from.columns, 3), tail+" order by "+pick(g, from.columns...).sql+" limit 3")
	}
	values := g.some(from.columns, 4)
	if g.chance(35) {
		values = append(values, g.value(from.columns))
	}
	if g.chance(5) {
		values = append(values, column{"unnest(" + g.list(from.columns) + ")", number})
	}
	if depth > 0 && g.chance(12) {
		values = append(values, g.scalar(from.columns, depth-1))
	}
	if depth > 0 && g.chance(5) {
		values = append(values, column{"(" + g.membership(from.columns, depth-1) + ")::int", number})
	}
	return g.maybeLimited(g.project(pick(g, "select ", "select ", "select ", "select distinct "), values, tail))
}

// project names the values. Few names are in use, so they often hide one another and the tables' columns.
func (g *grammar) project(head string, values []column, tail string) relation {
	names := []string{"id", "g", "v", "s", "p", "q", "r", "t", "u", "w", "x", "y"}
	if g.chance(60) {
		g.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	}
	var result relation
	var items []string
	for i, value := range values {
		items = append(items, value.sql+" as "+names[i])
		result.columns = append(result.columns, column{names[i], value.kind})
	}
	result.sql = head + strings.Join(items, ", ") + tail
	return result
}

// some returns from one to most of the columns.
func (g *grammar) some(columns []column, most int) []column {
	var chosen []column
	for _, i := range g.Perm(len(columns))[:1+g.IntN(min(most, len(columns)))] {
		chosen = append(chosen, columns[i])
	}
	return chosen
}

// of returns a column of a kind, or a constant if there is none.
func (g *grammar) of(columns []column, kind rune) string {
	fitting := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind != kind })
	if len(fitting) == 0 {
		return "(" + g.constant(kind) + ")::" + map[rune]string{number: "int", word: "text", ratio: "double"}[kind]
	}
	return pick(g, fitting...).sql
}

func (g *grammar) constant(kind rune) string {
	if kind == word {
		return pick(g, "'a'", "'b'", "'c'")
	}
	return fmt.Sprint(g.IntN(4))
}

func (g *grammar) value(columns []column) column {
	n, w := g.of(columns, number), g.of(columns, word)
	if g.chance(4) {
		return column{"(" + n + " + day(current_date) // 2)", number}
	}
	return pick(g,
		column{"(" + n + " % 2)", number},
		column{"(" + n + " + " + g.of(columns, number) + ")", number},
		column{"coalesce(" + n + ", " + g.of(columns, number) + ")", number},
		column{"coalesce(" + n + ", 0)", number},
		column{"nullif(" + n + ", 1)", number},
		column{"case when " + n + " is null then 'a' else " + w + " end", word},
		column{"left(" + w + ", 1)", word},
	)
}

func (g *grammar) from(depth int) relation {
	from := g.table(depth)
	for range pick(g, 0, 0, 0, 1, 1, 2) {
		if g.chance(16) {
			from = pick(g, g.lateral, g.lateral, g.asof)(from, depth)
			continue
		}
		right := g.table(depth - g.IntN(2))
		kind := pick(g, "join", "join", "join", "left join", "left join", "right join", "full join", "semi join", "anti join")
		from.sql += " " + kind + " " + right.sql + " on " + g.link(from.columns, right.columns)
		if g.chance(20) {
			from.sql += " and " + g.comparison(slices.Concat(from.columns, right.columns))
		} else if kind == "join" && depth > 0 && g.chance(8) {
			from.sql += " and " + g.membership(slices.Concat(from.columns, right.columns), 0)
		}
		if kind != "semi join" && kind != "anti join" {
			from.columns = slices.Concat(from.columns, right.columns)
		}
	}
	return from
}

func (g *grammar) link(left, right []column) string {
	c := pick(g, right...)
	if g.chance(40) {
		c = right[0]
	}
	if g.chance(8) {
		c = g.value(right)
	}
	link := g.of(left, c.kind) + pick(g, " = ", " = ", " = ", " = ", " = ", " = ", " is not distinct from ", " < ") + c.sql
	if g.chance(12) {
		link += " and " + g.link(left, right)
	}
	return link
}

// table returns an item of a FROM clause, under a name of its own.
func (g *grammar) table(depth int) relation {
	source := pick(g, sources...)
	table := relation{source.name, source.columns}
	switch n := g.IntN(100); {
	case n < 8 && len(g.ctes) > 0 && !g.inView:
		cte := pick(g, g.ctes...)
		table = relation{cte.name, cte.columns}
	case n < 14:
		table = g.using()
	case n < 16:
		table = relation{"(from (values (1, 'a'), (2, null), (2, 'b')) v(id, s))", []column{{"id", number}, {"s", word}}}
	case n < 25 && !g.plain:
		table = g.partlyCaptured()
	case n < 29:
		table = pick(g, g.pivot, g.unpivot, g.opaque)(depth)
	case depth <= 0 || n < 55:
	case n < 64 && !g.inView:
		cte := namedQuery{relation: g.query(depth - 1), name: g.name("cte")}
		g.ctes, table = append(g.ctes, cte), relation{cte.name, cte.columns}
	case n < 70:
		outer := g.inView
		g.inView = true
		view := namedQuery{relation: g.query(depth - 1), name: g.name(g.prefix + "_view")}
		g.inView, g.views, table = outer, append(g.views, view), relation{view.name, view.columns}
	default:
		table = g.query(depth - 1)
		table.sql = "(" + table.sql + ")"
	}
	alias := g.name("t")
	aliased := relation{sql: table.sql + " " + alias}
	for _, c := range table.columns {
		aliased.columns = append(aliased.columns, column{alias + "." + c.sql, c.kind})
	}
	return aliased
}

// using returns a query written with USING, stars and bare names.
func (g *grammar) using() relation {
	kind := pick(g, "join", "left join", "right join", "full join")
	return pick(g,
		relation{"(select * from items " + kind + " heads using (doc))",
			[]column{{"doc", number}, {"pos", number}, {"qty", number}, {"party", number}, {"state", word}}},
		relation{"(select * exclude (pos) replace (qty + 1 as qty) from heads natural " + kind + " items)",
			[]column{{"doc", number}, {"qty", number}, {"state", word}}},
		relation{"(select party, h.* exclude (party), region from heads h " + kind + " parties using (party) " + kind + " events using (party))",
			[]column{{"party", number}, {"doc", number}, {"region", word}}},
		relation{"(select doc, pos, party from items, heads h(d), parties p(k) where doc = d and party = k and region <> 'c')",
			[]column{{"doc", number}, {"pos", number}, {"party", number}}},
		relation{"(select * from heads h " + kind + " parties p on h.party = p.party)",
			[]column{{"doc", number}, {"party", number}, {"party_1", number}, {"region", word}}},
		relation{"(select party + 1 as next, next * 2 as doubled, state from heads where next > 1)",
			[]column{{"next", number}, {"doubled", number}, {"state", word}}},
	)
}

func (g *grammar) comparison(columns []column) string {
	if g.chance(12) {
		return g.clockComparison(columns)
	}
	c := pick(g, columns...)
	other := pick(g, g.constant(c.kind), g.of(columns, c.kind))
	if c.kind == number && !g.inView && g.chance(10) {
		other = "$N"
	}
	return c.sql + pick(g, " = "+other, " <> "+other, " >= "+other, " <= "+other, " is null", " is not null")
}

func (g *grammar) condition(columns []column, depth int) string {
	switch n := g.IntN(100); {
	case n < 15:
		return "(" + g.condition(columns, depth) + pick(g, " and ", " or ") + g.condition(columns, depth-1) + ")"
	case depth <= 0 || n < 45:
		return g.comparison(columns)
	case n < 58:
		scalar := g.scalar(columns, depth-1)
		return g.of(columns, scalar.kind) + pick(g, " = ", " >= ") + scalar.sql
	}
	return g.membership(columns, depth-1)
}

// correlated returns the FROM and WHERE of a subquery that mostly reads the outer row.
func (g *grammar) correlated(outer []column, depth, percent int) relation {
	from := g.from(depth)
	conditions := []string{"true"}
	if g.chance(percent) {
		conditions[0] = g.link(outer, from.columns)
	}
	if g.chance(35) {
		conditions = append(conditions, g.condition(from.columns, depth))
	}
	return relation{" from " + from.sql + " where " + strings.Join(conditions, " and "), from.columns}
}

func (g *grammar) membership(outer []column, depth int) string {
	not := pick(g, "", "", "not ")
	switch n := g.IntN(100); {
	case n < 45:
		return not + "exists (select 1" + g.correlated(outer, depth, 92).sql + ")"
	case n < 65:
		inner := g.query(depth)
		c := inner.columns[0]
		return g.of(outer, c.kind) + " " + not + "in (select " + c.sql + " from (" + inner.sql + "))"
	case n < 72:
		inner := g.correlated(outer, depth, 0)
		return fmt.Sprintf("(%s, %s) in (select %s, %s%s)", g.of(outer, number), g.of(outer, word), g.of(inner.columns, number), g.of(inner.columns, word), inner.sql)
	}
	inner := g.correlated(outer, depth, 35)
	c := pick(g, inner.columns...)
	return g.of(outer, c.kind) + pick(g, " "+not+"in ", " "+not+"in ", " > any ", " >= all ") + "(select " + c.sql + inner.sql + ")"
}

func (g *grammar) scalar(outer []column, depth int) column {
	inner := g.correlated(outer, depth, 85)
	if c := pick(g, inner.columns...); g.chance(20) {
		return column{"(select " + c.sql + inner.sql + " order by " + pick(g, inner.columns...).sql + " desc, 1 limit 1)", c.kind}
	}
	c := pick(g, inner.columns...)
	value := pick(g, column{"count(*)", number}, column{"max(" + c.sql + ")", c.kind})
	if c.kind == number && g.chance(40) {
		value = column{"sum(" + c.sql + ")", number}
	}
	return column{"(select " + value.sql + inner.sql + ")", value.kind}
}

func (g *grammar) aggregate(columns []column) column {
	if g.chance(30) {
		return g.rareAggregate(columns)
	}
	n, w, any := g.of(columns, number), g.of(columns, word), pick(g, columns...)
	return pick(g,
		column{"count(*)", number},
		column{"count(distinct " + any.sql + ")", number},
		column{"sum(" + n + ")", number},
		column{"sum(" + n + ") filter (where " + w + " <> 'a')", number},
		column{"sum(" + n + " * 0.25::double)", ratio},
		column{"avg(" + n + ")", ratio},
		column{"median(" + n + ")", ratio},
		column{"min(" + any.sql + ")", any.kind},
		column{"max(" + any.sql + ")", any.kind},
		column{"string_agg(" + w + ", '' order by " + w + ")", word},
		column{"first(" + w + " order by " + n + " desc, " + w + ")", word},
	)
}

func (g *grammar) grouped(columns []column, tail string, depth int) relation {
	groups := g.some(columns, 2)
	if g.chance(25) {
		groups[0] = g.value(columns)
	}
	by := pick(g, list(groups), list(groups), list(groups), "all", "1, 2"[:3*len(groups)-2])
	shown := groups
	switch n := g.IntN(100); {
	case n < 7:
		groups, shown, by = nil, nil, "()"
	case n < 17:
		shown, by = groups[1:], list(groups)
	case n < 32:
		by = pick(g, "rollup ("+list(groups)+")", "cube ("+list(groups)+")", "grouping sets (("+list(groups)+"), ("+groups[0].sql+"))", groups[0].sql+", rollup ("+list(groups[len(groups)-1:])+")")
		if g.chance(40) {
			shown = append(slices.Clone(shown), column{"grouping(" + groups[0].sql + ")", number})
		}
	}
	values := slices.Clone(shown)
	for range 1 + g.IntN(2) {
		values = append(values, g.aggregate(columns))
	}
	tail += " group by " + by
	if n := g.IntN(100); n < 20 {
		tail += " having " + g.comparison([]column{g.aggregate(columns)})
	} else if n < 25 && depth > 0 {
		tail += " having count(*) >= " + "(select count(*) % 3" + g.correlated(nil, depth-1, 0).sql + ")"
	}
	if by != "all" && len(groups) > 0 && g.chance(12) {
		values = append(values, pick(g,
			column{"rank() over (partition by " + groups[0].sql + " order by count(*))", number},
			column{"rank() over (order by count(*))", number},
			column{"count(*) / sum(count(*)) over ()", ratio},
		))
	}
	return g.project("select ", values, tail)
}

func (g *grammar) windowed(columns []column, tail string) relation {
	values := g.some(columns, 3)
	shown := slices.Clone(values)
	if g.chance(70) {
		values = append(values, g.window(columns, shown, false))
	}
	if g.chance(20) {
		values = append(values, g.window(columns, shown, len(values) > len(shown)))
	}
	if len(values) == len(shown) || g.chance(20) {
		rank := g.window(columns, shown, len(values) > len(shown))
		tail += " qualify " + rank.sql + pick(g, " = ", " <= ") + map[bool]string{true: "'a'", false: "1"}[rank.kind == word]
	}
	return g.project("select ", values, tail)
}

// window returns a window function. One that counts rows orders by all that is
// shown, so that tied rows look alike, or else marks the query as tied.
func (g *grammar) window(columns, shown []column, second bool) column {
	over := "partition by " + list(g.some(pick(g, columns, shown), 2))
	if g.chance(7) {
		over = pick(g, "", "partition by "+g.value(columns).sql)
	}
	n, c := g.of(columns, number), pick(g, shown...)
	// Rows that look alike to one window need not to another.
	g.tied = g.tied || second && g.counted
	g.counted = g.chance(50)
	if !g.counted {
		return pick(g,
			column{"count(*) over (" + over + ")", number},
			column{"sum(" + n + ") over (" + over + " order by " + c.sql + ")", number},
			column{"rank() over (" + over + " order by " + n + " desc)", number},
			column{"max(" + c.sql + ") over (" + over + ")", c.kind},
		)
	}
	order := " order by " + list(shown)
	if second || g.chance(25) {
		g.tied, order = true, " order by "+n
	}
	return pick(g,
		column{"row_number() over (" + over + order + ")", number},
		column{"row_number() over (" + over + order + ")", number},
		column{"lag(" + c.sql + ") over (" + over + order + ")", c.kind},
		column{"last_value(" + c.sql + ") over (" + over + order + ")", c.kind},
		column{"min(" + c.sql + ") over (" + over + order + " rows between 1 preceding and 1 following)", c.kind},
	)
}

func (g *grammar) setOperation(depth int) relation {
	first, second := g.query(depth), g.query(depth)
	operator := pick(g, "union all", "union all", "union all", "union", "except", "except all", "intersect", "intersect all")
	left := slices.Clone(first.columns)
	right := make([]column, len(left))
	for i, c := range left {
		right[i] = column{g.of(second.columns, c.kind), c.kind}
	}
	if operator == "union all" && g.chance(40) {
		left, right = append(left, column{"'a'", word}), append(right, column{"'b'", word})
	}
	result := g.project("select ", left[:min(len(left), 8)], " from ("+first.sql+") l")
	result.sql += " " + operator + " select " + list(right[:len(result.columns)]) + " from (" + second.sql + ") r"
	return result
}
