package incremental

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/sql/sqlast"
)

// Each method here adds to the totals the partials of one kind of aggregate, and returns
// the SQL that folds them into its value, or "" if that can't be done without an error that would add up.

// additive adds a partial from which rows can be taken off again, and returns the SQL of its sum.
func (s *splitter) additive(t *totals, sql string, refs ...*column) string {
	return "sum(" + s.addPartial(t, sql, refs, func(p *partial) {
		p.merge = "sum(" + p.sql() + " * " + weight.sql() + ")"
	}).sql() + ")"
}

// addPartial returns the partial that some SQL computes. If it is new, describe says how to merge it.
func (s *splitter) addPartial(t *totals, sql string, refs columns, describe func(*partial)) *column {
	if i := slices.IndexFunc(t.partials, func(p partial) bool { return p.def.sql == sql }); i >= 0 {
		return t.partials[i].column
	}
	p := partial{column: s.defineSQL("partial", sql, refs...)}
	describe(&p)
	t.partials = append(t.partials, p)
	return p.column
}

func (s *splitter) count(x *column) string {
	return "coalesce(" + s.additive(s.main, "count("+x.sql()+")", x) + ", 0)"
}

// total is the sum of an expression of exact numbers, and 0 for no rows.
func (s *splitter) total(sql string, refs ...*column) string {
	return s.additive(s.main, "coalesce(sum("+sql+"), 0)", refs...)
}

func (s *splitter) sum(x *column, typ change.Type) string {
	var sum string
	switch {
	case typ != x.typ:
		return ""
	case isExact(typ) || typ == change.Boolean:
		sum = s.total(x.sql(), x)
	case isFloat(typ):
		sum = s.floatSum(x)
	default:
		return ""
	}
	return fmt.Sprintf("CASE WHEN %s > 0 THEN %s END", s.count(x), sum)
}

func isExact(t change.Type) bool {
	_, _, decimal := t.Digits()
	return decimal || slices.Contains(strings.Fields(`TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT`), string(t))
}

// floatSum adds up doubles without rounding, as fixed-point numbers in three integers of 62 bits. The rare
// values that these can't hold, such as NaN or 1e-30, have a sum apart, which is computed again when they change.
func (s *splitter) floatSum(x *column) string {
	const unit = "4611686018427387904"
	const shift = unit + "::DOUBLE"
	fits := fmt.Sprintf("(abs(%[1]s) < %[2]s AND (abs(%[1]s) >= 5e-22 OR %[1]s = 0))", x.sql(), shift)
	rest, limbs := fmt.Sprintf("CASE WHEN %s THEN %s::DOUBLE END", fits, x.sql()), make([]string, 3)
	for i := range limbs {
		limbs[i] = s.total("("+rest+")::BIGINT", x)
		rest = fmt.Sprintf("(%[1]s - (%[1]s)::BIGINT) * %[2]s", rest, shift)
	}
	// Each sum keeps only what is nearest to 0 and carries the rest, so that nothing cancels after they are rounded.
	for i := len(limbs) - 1; i > 0; i-- {
		carry := fmt.Sprintf("(%s / %s)::HUGEINT", limbs[i], shift)
		limbs[i-1], limbs[i] = "("+limbs[i-1]+" + "+carry+")", "("+limbs[i]+" - "+carry+" * "+unit+")"
	}
	outliers := s.addPartial(s.main, fmt.Sprintf("sum(CASE WHEN NOT %s THEN %s END)", fits, x.sql()), columns{x}, func(p *partial) {
		p.merge, p.varies = fmt.Sprintf("any_value(%s) FILTER (%s)", p.sql(), isStored), true
		p.stale = fmt.Sprintf("count(%s) FILTER (NOT %s) > 0", p.sql(), isStored)
	})
	return fmt.Sprintf("(%s + (%s + %s / %[4]s) / %[4]s + coalesce(sum(%[5]s), 0))", limbs[0], limbs[1], limbs[2], shift, outliers.sql())
}

// average hands an exact sum to DuckDB's own avg, whose division is more precise than that of doubles.
func (s *splitter) average(x *column) string {
	if isFloat(x.typ) {
		return s.sum(x, x.typ) + " / " + s.count(x)
	}
	if !isExact(x.typ) {
		return ""
	}
	typ := x.typ
	if _, _, decimal := typ.Digits(); !decimal && typ != change.SmallInt {
		typ = "HUGEINT"
	}
	return fmt.Sprintf("finalize(to_aggregate_state({'count': %s, 'value': coalesce(%s, 0)}, 'avg', ['%s']))", s.count(x), unscaled(s.total(x.sql(), x)), typ)
}

// unscaled returns the digits of an exact number as an integer.
func unscaled(sql string) string { return "replace(" + sql + "::VARCHAR, '.', '')::HUGEINT" }

// deviation is a variance, a covariance or the like. X and y are NULL in the same rows.
func (s *splitter) deviation(name string, x, y *column) string {
	if !isExact(x.typ) || !isExact(y.typ) || 2*max(scaleOf(x), scaleOf(y)) >= change.MaxPrecision {
		return ""
	}
	population := func() string { return fmt.Sprintf("%s / nullif(%s, 0)", s.comoment(x, y), s.count(x)) }
	sample := func() string { return fmt.Sprintf("%s / nullif(%s - 1, 0)", s.comoment(x, y), s.count(x)) }
	switch name {
	case "var_pop", "covar_pop":
		return population()
	case "var_samp", "variance", "covar_samp":
		return sample()
	case "stddev_pop":
		return "sqrt(" + population() + ")"
	case "stddev_samp", "stddev":
		return "sqrt(" + sample() + ")"
	case "corr":
		spread := fmt.Sprintf("(sqrt(%s) * sqrt(%s))", s.comoment(x, x), s.comoment(y, y))
		return fmt.Sprintf("if(%[1]s = 0, 'NaN'::DOUBLE, %[2]s / %[1]s)", spread, s.comoment(x, y))
	}
	return ""
}

// comoment is the sum of (x - avg(x)) * (y - avg(y)), or NULL for no rows. The large
// terms of sum(x * y) - sum(x) * sum(y) / n cancel in integers, before anything is rounded.
func (s *splitter) comoment(x, y *column) string {
	wide := change.Decimal(change.MaxPrecision, scaleOf(x))
	if small := []change.Type{change.SmallInt, change.Integer}; slices.Contains(small, x.typ) && slices.Contains(small, y.typ) {
		wide = change.BigInt
	}
	return strings.NewReplacer(
		"{n}", "nullif("+s.count(x)+", 0)",
		"{x}", unscaled(s.total(x.sql(), x)),
		"{y}", unscaled(s.total(y.sql(), y)),
		"{xy}", unscaled(s.total(fmt.Sprintf("%s::%s * %s", x.sql(), wide, y.sql()), x, y)),
	).Replace(fmt.Sprintf("((({xy} - {x} // {n} * {y} - {x} %% {n} * ({y} // {n}) - %[1]s // {n})::DOUBLE - %[1]s %% {n} / {n}) / 1e%[2]d)",
		"({x} % {n} * ({y} % {n}))", scaleOf(x)+scaleOf(y)))
}

func scaleOf(c *column) int {
	_, scale, _ := c.typ.Digits()
	return scale
}

func isExtreme(call sqlast.Node) bool { return call.Function() == "min" || call.Function() == "max" }

// extreme is the min or max of a column, or else the payload of the row that has it. The totals note that row as
// the witness. While it stays, so does the value, even if other rows with the same value leave.
func (s *splitter) extreme(function string, by, payload *column) string {
	if !hasSortKey(by.typ) {
		return ""
	}
	row := s.fingerprint()
	noted, refs, field := row.sql(), columns{by, row}, ""
	if payload != nil {
		noted, refs, field = fmt.Sprintf("{'row': %s, 'payload': %s}", row.sql(), payload.sql()), refs.with(payload), ".row"
	}
	// The two partials refer to each other.
	best := s.defineSQL("partial", function+"("+by.sql()+")", by)
	witness := s.defineSQL("witness", fmt.Sprintf("arg_%s(%s, %s)", function, noted, exactOrder(by.sql(), by.typ)), refs...)
	offered := weight.sql() + " > 0"
	standing := offered + " AND NOT " + hasLeft(witness)
	merge := fmt.Sprintf("%s(%s) FILTER (%s)", function, best.sql(), standing)
	pick := fmt.Sprintf("arg_%s(%s, %s)", function, witness.sql(), exactOrder(best.sql(), by.typ))
	s.main.partials = append(s.main.partials,
		partial{column: best, merge: merge, stale: fmt.Sprintf("%s(%s) FILTER (%s) IS DISTINCT FROM %s", function, best.sql(), offered, merge)},
		partial{column: witness, merge: pick + " FILTER (" + standing + ")", row: witness.sql() + field, varies: true})
	if payload != nil {
		return "(" + pick + ").payload"
	}
	return function + "(" + best.sql() + ")"
}

// exactOrder returns a value that arg_min and arg_max order as min and max do the given one.
// They would compare a decimal as a double, which tells apart no more than 15 digits.
func exactOrder(sql string, t change.Type) string {
	if precision, _, _ := t.Digits(); precision > 15 || t == "UHUGEINT" || t == "BIGNUM" {
		return fmt.Sprintf("CASE WHEN %[1]s IS NOT NULL THEN create_sort_key(%[1]s, 'ASC NULLS LAST') END", sql)
	}
	return sql
}

// fingerprint returns a hash of what tells the input's rows apart. Rows that share one only cost a needless computation of their group.
func (s *splitter) fingerprint() *column {
	if s.main.fingerprint == nil {
		hash := fmt.Sprintf("(hash(%s) >> 1)::BIGINT", strings.Join(append(mapped(s.rowKey, (*column).sql), "0"), ", "))
		s.main.fingerprint = s.argument(&expr{sql: hash, refs: s.rowKey, typ: change.BigInt})
	}
	return s.main.fingerprint
}

// inOrder is the value in the first row, or for last in the last, of those that meet the conditions. The call's ORDER BY continues the given order.
func (s *splitter) inOrder(call sqlast.Node, by order, value *expr, when conditions) string {
	for _, entry := range call.Child("order_bys").List("orders") {
		by = append(by, termOf(entry, s.argument(s.newExpr(entry.Child("expression").Clone()))))
	}
	if slices.ContainsFunc(by.columns(), func(c *column) bool { return !hasSortKey(c.typ) }) {
		return ""
	}
	// The sort key lies beside the arguments, so it repeats their SQL.
	position := s.fingerprint().def
	if len(by) > 0 {
		position = &expr{sql: by.sortKeyOf(func(c *column) string { return c.def.sql }), refs: by.columns().needing(by.columns()), typ: change.Blob}
	}
	function := "min"
	if call.Function() == "last" {
		function = "max"
	}
	return s.extreme(function, s.argument(position, when...), s.argument(value))
}
