package incremental

import (
	"slices"
	"strings"
)

// aggregate gives a row for each group. DISTINCT is one without values.
type aggregate struct {
	relation
	input  node
	groups columns
	values columns
	// sets are those of GROUPING SETS, if there are several. A group column is NULL in the rows of a set that lacks it.
	sets []columns
	// fold computes the values from the stages. Without it, a stage is a copy of the rows.
	fold *fold
}

func newAggregate(input node, groups, values columns) *aggregate {
	for _, c := range groups {
		c.role = grouping
	}
	return &aggregate{
		relation: relation{inputs: []node{input}, output: slices.Concat(groups, values), tested: groups},
		input:    input, groups: groups, values: values,
	}
}

func (a *aggregate) rows(r *run, want columns, where restrictions) string {
	if r.staged(a) && a.fold == nil {
		return a.stages[0].rows(r, want, where)
	}
	down, rest := where.pushTo(a.inEverySet())
	return rest.apply(want, func(want columns) string {
		if r.staged(a) {
			return selectFrom(a.fold.list(want), a.fold.rows(r, down), a.groupBy(a.groups))
		}
		needs := a.groups.with(want.needing(a.values)...).within(outputOf(a.input))
		return selectFrom(want.defining(a.values), a.input.rows(r, needs, down), a.groupBy(a.groups))
	})
}

func (a *aggregate) inEverySet() columns {
	common := a.groups
	for _, set := range a.sets {
		common = common.within(set)
	}
	return common
}

// groupBy returns the GROUP BY clause for some of the group columns.
func (a *aggregate) groupBy(groups columns) string {
	tuple := func(set columns) string {
		return "(" + strings.Join(mapped(set.within(groups), (*column).sql), ", ") + ")"
	}
	if a.sets == nil {
		return "GROUP BY " + tuple(groups)
	}
	return "GROUP BY GROUPING SETS (" + strings.Join(mapped(a.sets, tuple), ", ") + ")"
}

func (a *aggregate) changed(r *run, want columns) string {
	if r.staged(a) && len(a.groups) == 0 {
		return r.changedExactly(a, want)
	}
	var changed string
	if r.staged(a) {
		changed = unionAll(mapped(a.stages, func(s *stage) string { return s.changed(r, want) })...)
	} else {
		changed = r.read(r.materializeAny(a.input.changed(r, want)), want)
	}
	return selectFrom(want.sql(), changed, a.groupBy(want))
}

func (a *aggregate) delta(r *run, want columns) string {
	return r.newMinusOld(a, want, a.groups.plain())
}

func (a *aggregate) dependencies(b *binder) dependencies {
	if a.sets != nil {
		return keyless(a.output)
	}
	f := a.input.dependencies(b)
	f.row = a.groups
	f.add(a.groups, a.values)
	return f
}
