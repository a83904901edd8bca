package incremental

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/sql/sqlast"
)

// fold computes an aggregate's values from its stages, by aggregating all their rows once more.
type fold struct {
	parts []*foldPart
	// values holds the SQL of each.
	values map[*column]string
}

// foldPart is a stage that a fold reads, with some windows over it.
type foldPart struct {
	stage   *stage
	windows columns
}

func (f *fold) list(want columns) string {
	return want.list(func(c *column) string {
		if sql, ok := f.values[c]; ok {
			return sql + " AS " + c.sql()
		}
		return c.sql()
	})
}

func (f *fold) rows(r *run, where restrictions) string {
	return strings.Join(mapped(f.parts, func(p *foldPart) string {
		return nested(selectFrom(p.stage.output.with(p.windows...).defining(p.windows), p.stage.rows(r, p.stage.output, where), ""))
	}), " UNION ALL BY NAME ")
}

// splitter splits the values of an aggregate into totals and their fold.
type splitter struct {
	*binder
	aggregate *aggregate
	fold      *fold
	// source is the aggregate's input, with the arguments of the partials.
	source *extend
	// main has the aggregate's own groups.
	main *totals
	// tallies count the rows that have each value of an argument, and counters count those values.
	tallies  []*tally
	counters []*totals
	// countsRows is set if the fold reads main's number of rows.
	countsRows bool
	// rowKey tells the input's rows apart, as far as anything does.
	rowKey columns
}

// tally is the totals of a group and one more column.
type tally struct {
	*totals
	value *column
	part  *foldPart
	// folded is set if the fold reads it.
	folded bool
}

// split gives an aggregate its totals, and reports whether all the values can be computed from such.
func (b *binder) split(a *aggregate, values, rowKey columns) bool {
	s := &splitter{binder: b, aggregate: a, rowKey: rowKey, fold: &fold{values: map[*column]string{}}, source: &extend{relation: above(a.input), input: a.input}}
	s.main = s.newTotals(s.source, a.groups)
	for _, c := range values {
		sql := s.value(c)
		if sql == "" {
			return false
		}
		s.fold.values[c] = "CAST(" + sql + " AS " + string(b.typeOf(c)) + ")"
	}
	by := describeColumns(" by ", a.groups)
	for _, t := range s.tallies {
		*t.part.stage = *b.totalsStage(t.totals, "the distinct values of "+t.value.label()+by)
		a.stages = append(a.stages, t.part.stage)
		if t.folded {
			s.fold.parts = append(s.fold.parts, t.part)
		}
	}
	for _, t := range s.counters {
		s.addStage(t, "the number of distinct values"+by)
	}
	// Any stage has all the groups.
	if len(s.main.partials) > 1 || s.countsRows || len(s.fold.parts) == 0 {
		s.addStage(s.main, "totals"+by)
	}
	a.fold = s.fold
	return true
}

func (s *splitter) addStage(t *totals, holds string) {
	added := s.totalsStage(t, holds)
	s.aggregate.stages, s.fold.parts = append(s.aggregate.stages, added), append(s.fold.parts, &foldPart{stage: added})
}

func (b *binder) totalsStage(t *totals, holds string) *stage {
	varying := filtered(t.partials, func(p partial) bool { return p.varies })
	s := b.newStage(t, t.source, t.columns(), holds)
	s.verified = s.output.without(mapped(varying, func(p partial) *column { return p.column })...)
	return s
}

func (s *splitter) newTotals(source node, groups columns) *totals {
	t := &totals{source: source, groups: groups}
	s.additive(t, "count(*)")
	return t
}

// defineSQL returns a new column that SQL of weir's own computes from others.
func (b *binder) defineSQL(label, sql string, refs ...*column) *column {
	return b.define(label, &expr{sql: sql, refs: columns{}.with(refs...)})
}

// argument returns a column with the value of an expression in the rows that meet the conditions, and NULL in the others.
func (s *splitter) argument(value *expr, when ...*expr) *column {
	s.print()
	sql, label := value.sql, "value"
	if len(when) > 0 {
		sql = fmt.Sprintf("CASE WHEN %s THEN %s END", conditions(when).sql(), sql)
	}
	if i := slices.IndexFunc(s.source.own, func(c *column) bool { return c.def.sql == sql }); i >= 0 {
		return s.source.own[i]
	}
	if len(value.refs) > 0 {
		label = value.refs[len(value.refs)-1].label()
	}
	c := s.defineSQL(label, sql, value.refs.with(conditions(when).refs()...)...)
	c.typ = s.typeOfExpr(value)
	s.source.own, s.source.output = append(s.source.own, c), s.source.output.with(c)
	s.source.clockTerms = slices.Concat(s.source.clockTerms, value.clockTerms, slices.Concat(mapped(when, func(e *expr) []*clockTerm { return e.clockTerms })...))
	return c
}

// tallyOf returns the tally of an argument.
func (s *splitter) tallyOf(value *column) *tally {
	if i := slices.IndexFunc(s.tallies, func(t *tally) bool { return t.value == value }); i >= 0 {
		return s.tallies[i]
	}
	t := &tally{totals: s.newTotals(s.source, s.aggregate.groups.with(value)), value: value, part: &foldPart{stage: &stage{}}}
	s.tallies = append(s.tallies, t)
	return t
}

// countDistinct returns the SQL for count(DISTINCT value), or "" if the values have to be counted in the fold.
func (s *splitter) countDistinct(value *expr, when conditions) string {
	a := s.aggregate
	if a.sets != nil || !equalMeansSame(s.typeOfExpr(value)) || slices.ContainsFunc(a.groups, func(c *column) bool { return !equalMeansSame(s.typeOf(c)) }) {
		return ""
	}
	x := s.argument(value, when...)
	if value.bare != nil && a.input.dependencies(s.binder).identifies(a.groups.with(value.bare)) {
		return s.count(x)
	}
	counter := s.newTotals(s.tallyOf(x).part.stage, a.groups)
	s.counters = append(s.counters, counter)
	return "coalesce(" + s.additive(counter, "count("+x.sql()+")", x) + ", 0)"
}

// overDistinct returns the SQL of a call that ignores repeated values of its first argument, on that argument's tally.
func (s *splitter) overDistinct(call sqlast.Node, when conditions) string {
	if len(when) > 0 && !slices.Contains(ignoringNulls, call.Function()) {
		return ""
	}
	call = call.Clone()
	first := call.Arguments()[0]
	shape, t := first.Shape(), s.tallyOf(s.argument(s.newExpr(first.Clone()), when...))
	t.folded = true
	for _, tree := range outermost(append([]sqlast.Node{first}, call.Child("order_bys")), func(n sqlast.Node) bool { return n.Shape() == shape }) {
		replace(tree, t.value)
	}
	call["filter"] = sqlast.Operator("OPERATOR_IS_NOT_NULL", t.count().expr().tree)
	folded := s.newExpr(call)
	if !(columns{t.value, t.count()}).hasAll(folded.refs) || len(folded.clockTerms) > 0 {
		return ""
	}
	s.print()
	return folded.sql
}

// median finds the one or two values in the middle from the running count in a tally.
func (s *splitter) median(x *column) string {
	if s.aggregate.sets != nil || !hasSortKey(x.typ) {
		return ""
	}
	t := s.tallyOf(x)
	over := fmt.Sprintf("sum(%s) FILTER (%s IS NOT NULL) OVER (PARTITION BY %s", t.count().sql(), x.sql(), strings.Join(append(mapped(s.aggregate.groups, (*column).sql), "true"), ", "))
	running, all := s.defineSQL("running", over+" ORDER BY "+x.sql()+")"), s.defineSQL("all", over+")")
	t.folded, t.part.windows = true, append(t.part.windows, running, all)
	low := fmt.Sprintf("min(%s) FILTER (%s > (%s - 1) // 2)", x.sql(), running.sql(), all.sql())
	high := fmt.Sprintf("min(%s) FILTER (%s > %s // 2)", x.sql(), running.sql(), all.sql())
	return fmt.Sprintf("list_aggregate([%[1]s, nullif(%[2]s, %[1]s)], 'median')", low, high)
}

var (
	// witnessed are the aggregates whose totals note a row, each with the extreme that this row has.
	witnessed = map[string]string{
		"min": "min", "bool_and": "min", "arg_min": "min", "argmin": "min", "min_by": "min", "first": "min", "arbitrary": "min", "any_value": "min",
		"max": "max", "bool_or": "max", "arg_max": "max", "argmax": "max", "max_by": "max", "last": "max",
	}
	// ignoringRepeats give the same with DISTINCT as without.
	ignoringRepeats = strings.Fields(`approx_count_distinct bit_and bit_or`)
	// ignoringNulls are those aggregates on distinct values for which a NULL is as good as a row that a FILTER turns away.
	ignoringNulls = append(strings.Fields(`count sum avg mean median string_agg group_concat listagg`), ignoringRepeats...)
)

// value returns the SQL that folds one of the aggregate's values, or "" if no totals can give it.
func (s *splitter) value(c *column) string {
	call := c.def.tree
	name := call.Function()
	if isGrouping(call) {
		return c.def.sql
	}
	if s.query.Functions[name].Macro || slices.ContainsFunc(call.List("arguments"), func(n sqlast.Node) bool { return n.Text("name") != "" }) {
		return ""
	}
	var when conditions
	if filter := call.Child("filter"); filter != nil {
		when = conditions{s.newExpr(filter.Clone())}
	}
	arguments := mapped(call.Arguments(), func(tree sqlast.Node) *expr { return s.newExpr(tree.Clone()) })
	switch distinct := call.Bool("distinct") && !isExtreme(call) || slices.Contains(ignoringRepeats, name); {
	case distinct && len(arguments) == 0:
		return ""
	case distinct && name == "count":
		if sql := s.countDistinct(arguments[0], when); sql != "" {
			return sql
		}
		return s.overDistinct(call, when)
	case distinct:
		return s.overDistinct(call, when)
	case len(arguments) == 0 && (name == "count_star" || name == "count") && len(when) == 0:
		s.countsRows = true
		return "coalesce(sum(" + s.main.count().sql() + "), 0)"
	case len(arguments) == 0 && (name == "count_star" || name == "count"):
		return s.count(s.argument(&expr{sql: "true", typ: change.Boolean}, when...))
	case len(arguments) == 1:
		return s.ofOne(call, arguments[0], when)
	case len(arguments) == 2:
		return s.ofTwo(call, arguments[0], arguments[1], when)
	}
	return ""
}

func (s *splitter) ofOne(call sqlast.Node, value *expr, when conditions) string {
	name := call.Function()
	switch name {
	case "first", "arbitrary", "last":
		return s.inOrder(call, nil, value, when)
	case "any_value":
		return s.inOrder(call, nil, value, append(when, notNull(s.binder, value)))
	}
	x := s.argument(value, when...)
	if extreme := witnessed[name]; extreme != "" {
		return s.extreme(extreme, x, nil)
	}
	switch name {
	case "count":
		return s.count(x)
	case "count_if", "countif":
		return s.sum(x, change.Boolean)
	case "sum", "fsum", "kahan_sum", "sumkahan":
		return s.sum(x, x.typ)
	case "avg", "mean", "favg":
		return s.average(x)
	case "median":
		return s.median(x)
	default:
		return s.deviation(name, x, x)
	}
}

func (s *splitter) ofTwo(call sqlast.Node, first, second *expr, when conditions) string {
	when = append(when, notNull(s.binder, first), notNull(s.binder, second))
	switch extreme := witnessed[call.Function()]; {
	case extreme == "" || isExtreme(call): // min(x, 3) is a list, for which there is no deviation either.
		return s.deviation(call.Function(), s.argument(first, when...), s.argument(second, when...))
	case call.Child("order_bys").Len("orders") > 0:
		return s.inOrder(call, order{{by: s.argument(second), descending: extreme == "max"}}, first, when)
	default:
		return s.extreme(extreme, s.argument(second, when...), s.argument(first))
	}
}

func notNull(b *binder, e *expr) *expr {
	return b.newExpr(sqlast.Operator("OPERATOR_IS_NOT_NULL", e.tree.Clone()))
}
