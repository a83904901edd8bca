package incremental

import (
	"context"
	"slices"

	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// Variants are a query with all that SQL leaves open in it pushed to one extreme or
// another. Where no ties are in the data they all give the query's own result, so what
// differs between them shows what is arbitrary. They work on any query, also on one that has no Plan.
type Variants struct {
	// Ties has none if nothing in the query depends on an order.
	Ties []string
	// Sums has none, or the two in which each sum of floats is as far off as rounding can take it.
	Sums []string
	// FixedCount is set if all results have equally many rows, though a variant may have more or fewer.
	FixedCount bool
}

// tieChoice is a way to decide what is open.
type tieChoice int

const (
	// least takes the least of tied values, and keeps all of the tied rows at a cut.
	least tieChoice = iota
	// greatest takes the greatest, and keeps none of them.
	greatest
	// blank and own give a window function NULL and its row's own value, where its neighbours are open.
	blank
	own
	roundedDown
	roundedUp
)

// FindVariants returns the variants of a query that DuckDB accepts.
func FindVariants(ctx context.Context, conn *duck.Conn, query string, functions Functions) (all Variants, err error) {
	defer catch(&err)
	tree := must(sqlast.Parse(ctx, conn, query))
	vary := func(to tieChoice) (*variantBuilder, string) {
		v, varied := &variantBuilder{ctx: ctx, conn: conn, functions: functions, to: to}, tree.Clone()
		v.query(varied, true, false)
		return v, must(sqlast.Print(ctx, conn, varied))
	}
	found, first := vary(least)
	if found.open > 0 {
		_, second := vary(greatest)
		all.Ties = []string{first, second}
	}
	if found.neighbours {
		_, third := vary(blank)
		_, fourth := vary(own)
		all.Ties = append(all.Ties, third, fourth)
	}
	if rounded, down := vary(roundedDown); rounded.open > 0 {
		_, up := vary(roundedUp)
		all.Sums = []string{down, up}
	}
	// Whatever is open outside of the query that decides the count may affect that.
	deciding := &variantBuilder{ctx: ctx, conn: conn, functions: functions, to: least}
	deciding.query(decidesCount(tree.Clone(), nil), true, false)
	all.FixedCount = deciding.open == found.open && !deciding.inner && !deciding.openCondition
	return all, nil
}

// variantBuilder makes one variant.
type variantBuilder struct {
	ctx       context.Context //nolint:containedctx // A varier lives within the call that made it.
	conn      *duck.Conn
	functions Functions
	to        tieChoice
	// open counts the places that were varied.
	open int
	// neighbours is set if a window function reads rows at some distance.
	neighbours bool
	// inner is set if something was open below the outermost query, and openCondition if a condition may test an open value.
	inner, openCondition bool
}

func isQuery(n sqlast.Node) bool {
	return n.Type() == "SELECT_NODE" || n.Type() == "SET_OPERATION_NODE"
}

// query varies a SELECT or a set operation. One that is scalar must keep to one row.
func (v *variantBuilder) query(query sqlast.Node, top, scalar bool) {
	conditional := query.Child("having") != nil || query.Child("qualify") != nil
	var visit func(n sqlast.Node)
	visit = func(n sqlast.Node) {
		for _, child := range n.Children() {
			switch {
			case isQuery(child):
				v.query(child, false, n.Text("subquery_type") == "SCALAR")
			case n.Text("subquery_type") == "SCALAR" && isQuery(child.Child("node")):
				v.query(child.Child("node"), false, true)
			default:
				visit(child)
			}
		}
		numbers := n.Function() == "row_number"
		if v.call(n) {
			v.open, v.inner, v.openCondition = v.open+1, v.inner || !top, v.openCondition || conditional && !numbers
		}
	}
	visit(query)
	if v.to < roundedDown && v.varyLimit(query, scalar) {
		v.open, v.inner = v.open+1, v.inner || !top
	}
}

// call varies a node if it calls an aggregate or a window function whose result is open.
func (v *variantBuilder) call(call sqlast.Node) bool {
	name := call.Function()
	if !isWindow(call) && (call.Class() != "FUNCTION" || !v.functions[name].Aggregate) {
		return false
	}
	if v.to >= roundedDown {
		return slices.Contains(sums, name) && v.roundSum(call)
	}
	chooses := !slices.Contains(slices.Concat(exactAggregates, sums, roundingAggregates), name)
	switch {
	case slices.Contains(ranks, name):
		return false
	case name == "row_number" && v.to == greatest:
		v.rewrite(call, "count(*) OVER (ORDER BY true)")
	case name == "row_number":
		v.rewrite(call, "rank() OVER (ORDER BY true)")
	case isWindow(call) && (countsRows(call) || slices.Contains(rowCounting, name)):
		v.varyNeighbours(call)
	case !chooses:
		return false
	case v.functions[name].Macro:
		// It takes no ORDER BY.
		if v.to == greatest && !isWindow(call) {
			v.rewrite(call, "CASE WHEN count(*) < 2 THEN _call END")
		}
	default:
		v.orderArguments(call)
	}
	return true
}

// orderArguments breaks the ties among a function's rows by the values that it reads.
func (v *variantBuilder) orderArguments(call sqlast.Node) {
	holder, key, arguments := call.Child("order_bys"), "orders", call.Arguments()
	if isWindow(call) {
		holder, key = call, "arg_orders"
	}
	order := holder.List(key)
	if call.Bool("distinct") {
		arguments = arguments[:1]
	} else if len(order) == 0 {
		order = call.Clone().List("orders")
	}
	for _, argument := range arguments {
		if contains(argument, func(n sqlast.Node) bool { return n.Class() == "COLUMN_REF" }) {
			order = append(order, v.sorted(argument.Clone()))
		}
	}
	holder[key] = sqlast.ListOf(order...)
}

func (v *variantBuilder) sorted(expression sqlast.Node) sqlast.Node {
	entry := sqlast.Ascending(expression)
	if v.to == greatest {
		entry["type"], entry["null_order"] = "DESCENDING", "NULLS FIRST"
	}
	return entry
}

// varyNeighbours gives a window function that counts rows another value wherever ties leave its rows open.
func (v *variantBuilder) varyNeighbours(call sqlast.Node) {
	v.neighbours = true
	const hasPeers = "count(*) OVER (ORDER BY true RANGE CURRENT ROW) > 1"
	tied, frame := "count(*) OVER () > count(DISTINCT _order) OVER ()", ""
	name, adjacent := call.Function(), call.Len("arguments") == 1 && !call.Bool("ignore_nulls")
	switch {
	case name == "lag" && adjacent:
		frame = "ORDER BY true GROUPS 1 PRECEDING"
		tied = hasPeers + " OR count(*) OVER (" + frame + ") > 2"
	case name == "lead" && adjacent:
		frame = "ORDER BY true GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING"
		tied = hasPeers + " OR count(*) OVER (" + frame + ") > 2"
	case name == "ntile", call.Text("start") == "UNBOUNDED_PRECEDING" && call.Text("end") == "CURRENT_ROW_ROWS" && slices.Contains(slices.Concat(sums, exactAggregates), name):
		tied = hasPeers
	}
	values := map[tieChoice]string{least: "_call", greatest: "_call", blank: "NULL", own: "_call"}
	if slices.Contains([]string{"lag", "lead", "first_value", "last_value", "nth_value", "first", "last"}, name) {
		values = map[tieChoice]string{least: "min(_x) OVER (" + frame + ")", greatest: "max(_x) OVER (" + frame + ")", blank: "NULL", own: "_x"}
	}
	v.rewrite(call, "CASE WHEN "+tied+" THEN "+values[v.to]+" ELSE _call END")
}

// roundSum moves a sum or an average of floats by a share of its terms' sizes, which may be far above its own.
func (v *variantBuilder) roundSum(call sqlast.Node) bool {
	if call.Len("arguments") != 1 {
		return false
	}
	sizes := call.Clone()
	v.rewrite(sizes.Arguments()[0], "abs(TRY_CAST(_call AS DOUBLE))")
	sign := map[tieChoice]string{roundedDown: "-", roundedUp: "+"}[v.to]
	v.rewrite(call, "CASE WHEN typeof(_call) = 'DOUBLE' THEN cast_to_type(TRY_CAST(_call AS DOUBLE) "+sign+" 1e-13 * _x, _call) ELSE _call END", sizes)
	return true
}

// rewrite replaces an expression by a template, in which _call is the expression, _x its first argument or else the given
// node, and _order its window's order as one value. The template's windows get its partition, and if they have an order, its own.
func (v *variantBuilder) rewrite(call sqlast.Node, template string, x ...sqlast.Node) {
	varied := must(sqlast.Parse(v.ctx, v.conn, "SELECT "+template)).Clone().List("select_list")[0]
	original := call.Clone()
	original["alias"] = ""
	varied.Walk(func(n sqlast.Node) bool {
		if n.Class() != "COLUMN_REF" {
			return true
		}
		switch n.Path()[0] {
		case "_call":
			n.Become(original.Clone())
		case "_x":
			n.Become(slices.Concat(x, original.Arguments())[0].Clone())
		case "_order":
			values := mapped(original.List("orders"), func(entry sqlast.Node) sqlast.Node { return entry.Child("expression") })
			n.Become(v.row(values))
		}
		n[substituted] = true
		return false
	})
	for _, window := range outermost([]sqlast.Node{varied}, func(n sqlast.Node) bool { return isWindow(n) || n.Bool(substituted) }) {
		if window.Bool(substituted) {
			continue
		}
		window["partitions"] = original.Clone()["partitions"]
		if window.Len("orders") > 0 && original.Len("orders") > 0 {
			window["orders"] = original.Clone()["orders"]
		}
	}
	varied["alias"] = call.Alias()
	call.Become(varied)
}

// substituted tags the user's parts of a template.
const substituted = "weir_substituted"

// row returns some values as one, which is never NULL.
func (v *variantBuilder) row(values []sqlast.Node) sqlast.Node {
	list := "true"
	for _, text := range must(sqlast.PrintExpressions(v.ctx, v.conn, values)) {
		list += ", " + text
	}
	return must(sqlast.Parse(v.ctx, v.conn, "SELECT row("+list+")")).Clone().List("select_list")[0]
}
