package transform_test

import (
	"fmt"
	"slices"
	"time"
)

// firstDay is the present at the first run of a drawn query. The numbers in the tables stand for days after it.
var firstDay = time.Date(2026, 1, 1, 6, 0, 0, 0, time.UTC)

func (g *grammar) clockComparison(columns []column) string {
	day := "date '2026-01-01' + (" + g.of(columns, number) + ")::int"
	return pick(g,
		day+" > current_date",
		day+" <= today() + 1",
		day+" between current_date - 1 and current_date + 1",
		"("+day+")::timestamptz >= now() - interval 20 hour",
		"date_diff('day', "+day+", current_date) % 2 = 0",
	)
}

// maybeLimited may keep only the first rows of a query. They are ordered by all that is shown, or else marked as tied.
func (g *grammar) maybeLimited(query relation) relation {
	if !g.chance(14) {
		return query
	}
	order := pick(g, "all", "all desc", "1 desc nulls first, "+list(query.columns))
	if g.chance(25) {
		g.tied, order = true, pick(g, query.columns...).sql+pick(g, "", " desc")
	}
	query.sql += fmt.Sprintf(" order by %s limit %d%s", order, pick(g, 0, 1, 1, 2, 2, 3, 5), pick(g, "", "", "", " offset 1"))
	return query
}

// rareAggregate rounds what DuckDB itself computes with an error that depends on the order of the rows.
func (g *grammar) rareAggregate(columns []column) column {
	n, m, w := g.of(columns, number), g.of(columns, number), g.of(columns, word)
	rounded := func(call string) column { return column{"(round(" + call + " + 0.000123, 5) + 1)", ratio} }
	return pick(g,
		column{"count(" + w + ")", number},
		column{"count_if(" + n + " > 1)", number},
		column{"count(distinct " + n + ") filter (where " + m + " > 0)", number},
		column{"sum(distinct " + n + ")", number},
		column{"bool_and(" + n + " > 0)::int", number},
		column{"bool_or(" + w + " = 'a')::int", number},
		column{"bit_or((" + n + ")::int)", number},
		column{"(min((" + n + ")::int::decimal(30, 20) * 1 + 0.00000000000000000001 * (" + m + ")::tinyint)::text)", word},
		column{"arg_max(" + w + ", (" + n + ", " + w + "))", word},
		column{"string_agg(distinct " + w + ", '' order by " + w + ")", word},
		column{"last(" + n + " order by " + w + ", " + n + ")", number},
		column{"avg((" + n + ")::int * 0.25)", ratio},
		column{"avg(" + n + " * 0.25::double)", ratio},
		column{"max(" + n + " * 0.25::double)", ratio},
		column{"quantile_disc(" + n + ", 0.3)", number},
		rounded("stddev("+n+")"),
		rounded("var_pop(("+n+")::int * 0.5)"),
		rounded("covar_samp("+n+", "+m+")"),
	)
}

// list returns a list of numbers, which may be empty or NULL.
func (g *grammar) list(columns []column) string {
	n := "(" + g.of(columns, number) + ")::int"
	return pick(g, "["+n+", 1]", "range("+n+" % 3)", "if("+n+" > 1, ["+n+", null, "+n+"], null)")
}

// lateral joins a FROM clause to something that reads it.
func (g *grammar) lateral(from relation, depth int) relation {
	var right relation
	switch n := g.IntN(100); {
	case n < 30:
		right = relation{"unnest(" + g.list(from.columns) + ")", []column{{"e", number}}}
	case n < 40:
		right = g.project("lateral (select ", []column{g.value(from.columns)}, ")")
	default:
		inner := g.correlated(from.columns, depth-1, 100)
		right = pick(g,
			g.project("lateral (select ", g.some(inner.columns, 2), inner.sql+")"),
			g.project("lateral (select ", g.some(inner.columns, 2), inner.sql+" order by all limit 2)"),
			g.project("lateral (select ", []column{{"count(*)", number}, {"max(" + g.of(inner.columns, word) + ")", word}}, inner.sql+")"),
		)
	}
	alias := g.name("t")
	from.sql += fmt.Sprintf(pick(g, " cross join %s", " left join %s on true"), right.sql+" "+alias+"("+list(right.columns)+")")
	from.columns = slices.Clone(from.columns)
	for _, c := range right.columns {
		from.columns = append(from.columns, column{alias + "." + c.sql, c.kind})
	}
	return from
}

// asof joins a FROM clause to items by their key, or to any table, whose rows may be equally near.
func (g *grammar) asof(from relation, depth int) relation {
	alias := g.name("t")
	right := relation{"items " + alias, []column{{alias + ".doc", number}, {alias + ".pos", number}, {alias + ".qty", number}}}
	equal, near := right.columns[0].sql, right.columns[1].sql
	if g.chance(40) {
		g.tied, right = true, g.table(depth-1)
		equal, near = g.of(right.columns, number), g.of(right.columns, number)
	}
	from.sql += fmt.Sprintf(" asof %s %s on %s = %s and %s %s %s",
		pick(g, "join", "left join"), right.sql, g.of(from.columns, number), equal, g.of(from.columns, number), pick(g, ">=", ">", "<="), near)
	from.columns = slices.Concat(from.columns, right.columns)
	return from
}

// partlyCaptured returns a view of a table, or an open table.
func (g *grammar) partlyCaptured() relation {
	return pick(g,
		relation{"heads_History", sources[0].columns},
		relation{"(select doc, party, (Valid_To is null)::int as present from heads_History)", []column{{"doc", number}, {"party", number}, {"present", number}}},
		relation{"items_Delta", append(slices.Clone(sources[1].columns), column{"Change_Type", word})},
		relation{"(from parties_Delta where Change_Type <> 'D')", sources[2].columns},
		relation{rates.name, rates.columns},
		relation{rates.name, rates.columns},
	)
}

// narrow returns a subquery of two numbers, k and n, and a word, w.
func (g *grammar) narrow(depth int) string {
	from := g.from(depth - 1)
	return fmt.Sprintf("(select %s as k, %s as n, %s as w from %s)", g.of(from.columns, number), g.of(from.columns, number), g.of(from.columns, word), from.sql)
}

func (g *grammar) pivot(depth int) relation {
	return relation{
		"(from " + g.narrow(depth) + " pivot (" + pick(g, "sum(n)", "count(n)", "max(n) + 1") + " for w in ('a', 'b' as other)))",
		[]column{{"k", number}, {"a", number}, {"other", number}},
	}
}

func (g *grammar) unpivot(depth int) relation {
	return relation{
		"(from " + g.narrow(depth) + " unpivot " + pick(g, "", "include nulls ") + "(amount for kind in (k, n)))",
		[]column{{"amount", number}, {"w", word}, {"kind", word}},
	}
}

// opaque returns a query that weir doesn't take apart, above one that it does.
func (g *grammar) opaque(depth int) relation {
	groups := "(select k, count(*) as n from " + g.narrow(depth) + " group by k)"
	return relation{pick(g,
		"(select columns('k|n') from "+groups+")",
		"(select k, n.abs() as n from "+g.narrow(depth)+")",
		"(with recursive up(k, n) as (from "+groups+" union all select k, n + 1 from up where n < 3) from up)",
	), []column{{"k", number}, {"n", number}}}
}
