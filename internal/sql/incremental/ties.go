package incremental

import (
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// SQL leaves some results open: which of two tied rows is numbered first, or
// how a sum of doubles rounds. A run that recomputes a part of the rows must
// decide as the runs before it did, or rows would be lost or doubled. So the
// plan decides such questions, in one of the ways that the query allows.

// orderDependence is how much an aggregate's result depends on the order of its rows.
type orderDependence int

const (
	orderIndependent orderDependence = iota
	// onlyRounding is a difference in the last digits.
	onlyRounding
	// anyValue is another value altogether.
	anyValue
)

var (
	exactAggregates = strings.Fields(`count count_star count_if countif min max bool_and bool_or bit_and bit_or bit_xor
		median mad quantile quantile_cont quantile_disc histogram histogram_exact bitstring_agg approx_count_distinct regr_count`)
	// sums are exact unless they add floating-point numbers.
	sums               = strings.Fields(`sum avg mean`)
	roundingAggregates = strings.Fields(`fsum favg kahan_sum sumkahan product stddev stddev_pop stddev_samp variance var_pop var_samp
		sem corr covar_pop covar_samp skewness kurtosis kurtosis_pop entropy geomean geometric_mean wavg weighted_avg
		regr_avgx regr_avgy regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy`)
	// ranks give tied rows the same value.
	ranks = strings.Fields(`rank dense_rank rank_dense percent_rank cume_dist`)
	// rowCounting count rows in the window's order, whatever its frame.
	rowCounting = strings.Fields(`row_number ntile lag lead`)
)

func (b *binder) orderDependence(call sqlast.Node) orderDependence {
	switch name := call.Function(); {
	case slices.Contains(exactAggregates, name), slices.Contains(ranks, name), isGrouping(call):
		return orderIndependent
	case slices.Contains(sums, name):
		if isFloat(b.typeOfExpr(b.newExpr(call.Arguments()[0]))) {
			return onlyRounding
		}
		return orderIndependent
	case slices.Contains(roundingAggregates, name):
		return onlyRounding
	}
	return anyValue
}

// breakTies fixes the order of rows wherever it would otherwise be open and has an effect
// on other rows. It reports whether it changed anything.
func (b *binder) breakTies(root node, results columns) (changed bool) {
	used := usedColumns(root, results)
	visit(root, func(n node) {
		switch n := n.(type) {
		case *window:
			for _, c := range n.own.within(used) {
				changed = b.breakWindowTies(n, c, used) || changed
			}
		case *limit:
			changed = b.breakLimitTies(n, used) || changed
		}
	})
	decisive, shared := decisiveColumns(root, true, false)
	visit(root, func(n node) {
		// Only the last LIMIT has all its rows computed at once.
		if l, ok := n.(*limit); ok && l != lastLimit(root) {
			decisive = decisive.with(l.tested...)
		}
	})
	decisive = decisive.closure()
	visit(root, func(n node) {
		switch n := n.(type) {
		case *aggregate:
			open := filtered(n.values.within(used), func(c *column) bool {
				return decisive.has(c) && b.orderDependence(c.def.tree) != orderIndependent || shared.has(c) && b.orderDependence(c.def.tree) == anyValue
			})
			for _, c := range open {
				b.orderAggregate(c, open)
				changed = true
			}
		case *window:
			for _, c := range n.own.within(decisive) {
				if b.orderDependence(c.def.tree) == onlyRounding {
					panic(unsupported("picks rows by a floating-point %s over a window, whose rounding can differ between runs", c.def.tree.Function()))
				}
			}
		}
	})
	return changed
}

func usedColumns(root node, results columns) columns {
	visit(root, func(n node) { results = results.with(n.base().tested...) })
	return results.closure()
}

// decisiveColumns returns the columns that decide which rows another node
// gets, and the values of aggregates that may end up in several rows of the result.
// Last says that nothing above n looks at its rows again, and joined that they may be repeated.
func decisiveColumns(n node, last, joined bool) (decisive, shared columns) {
	if !last {
		decisive = n.base().tested
	}
	switch n := n.(type) {
	case *extend, *filter:
	case *setOperation:
		last = last && n.operator == plainUnion
	case *aggregate:
		if joined {
			shared = n.values
		}
		last = false
	default:
		last, joined = false, true
	}
	for _, input := range n.base().inputs {
		more, moreShared := decisiveColumns(input, last, joined)
		decisive, shared = decisive.with(more...), shared.with(moreShared...)
	}
	return decisive, shared
}

// orderAggregate orders an aggregate's rows by all that it and its neighbours
// read, so that first(a) and first(b) still come from one row.
func (b *binder) orderAggregate(c *column, neighbours columns) {
	call := c.def.tree
	if b.query.Functions[call.Function()].Macro {
		panic(unsupported("builds on %s, whose result depends on the order of the rows", call.Function()))
	}
	by := c.def.refs
	for _, other := range neighbours {
		if b.orderDependence(call) == anyValue && b.orderDependence(other.def.tree) == anyValue && call.Len("arguments") > 0 {
			by = by.with(other.def.refs...)
		}
	}
	order := call.Child("order_bys")
	if !call.Bool("distinct") {
		b.orderBy(c, order, "orders", by)
		return
	}
	// With DISTINCT, only an argument may be ordered by.
	b.orderBy(c, order, "orders", nil)
	order["orders"] = sqlast.ListOf(append(order.List("orders"), sqlast.Ascending(call.Arguments()[0].Clone()))...)
}

// breakWindowTies breaks the ties in a window's order, by the key of its rows or else by all of their values.
func (b *binder) breakWindowTies(w *window, c *column, used columns) bool {
	call := c.def.tree
	if b.orderDependence(call) != anyValue {
		if !countsRows(call) || slices.Contains(ranks, call.Function()) {
			return false
		}
	}
	ordered := w.partition
	for _, entry := range call.List("orders") {
		if by := b.bare(entry.Child("expression")); by != nil {
			ordered = ordered.with(by)
		}
	}
	by, tied := b.tieBreakers(w.input, ordered, used)
	if !tied {
		return false
	}
	name := call.Function()
	switch excludes := call.Text("exclude_clause"); {
	case excludes == "GROUP" || excludes == "TIES" || call.Bool("distinct") || name == "fill" || call.Len("arg_orders") > 0 && (countsRows(call) || slices.Contains(rowCounting, name)):
		panic(unsupported("has a window for %s whose order leaves ties open", name))
	case countsRows(call) || slices.Contains(rowCounting, name):
		b.orderBy(c, call, "orders", by)
	default:
		// The frame is made of peers, so the window's own order must stay as it is.
		call["arg_orders"] = sqlast.ListOf(slices.Concat(call.List("arg_orders"), call.Clone().List("orders"))...)
		b.orderBy(c, call, "arg_orders", by)
	}
	return true
}

// tieBreakers returns the key of a node's rows or else all their values, and reports whether rows can agree in the ordered columns.
func (b *binder) tieBreakers(n node, ordered, used columns) (by columns, tied bool) {
	known := n.dependencies(b)
	if known.identifies(ordered) {
		return nil, false
	}
	if key, ok := known.key(outputOf(n).plain()); ok {
		return key.without(ordered...), true
	}
	return outputOf(n).within(used).without(ordered...), true
}

func (b *binder) breakLimitTies(l *limit, used columns) bool {
	by, _ := b.tieBreakers(l.input, l.tested, used)
	l.order = append(l.order, mapped(by, func(c *column) orderTerm { return orderTerm{by: c} })...)
	l.tested = l.order.columns()
	return len(by) > 0
}

// countsRows reports whether a window's frame ends at some number of rows from the current one.
func countsRows(call sqlast.Node) bool {
	return strings.HasSuffix(call.Text("start"), "_ROWS") || strings.HasSuffix(call.Text("end"), "_ROWS")
}

// orderBy adds columns to an ORDER BY within the call that defines c.
func (b *binder) orderBy(c *column, holder sqlast.Node, key string, by columns) {
	order := holder.List(key)
	for _, entry := range order {
		by = by.without(b.bare(entry.Child("expression")))
	}
	holder[key] = sqlast.ListOf(append(order, mapped(by, func(c *column) sqlast.Node { return sqlast.Ascending(c.expr().tree) })...)...)
	c.def.refs = c.def.refs.with(by...)
	c.from = c.def.refs
	b.printLater(c.def)
}
