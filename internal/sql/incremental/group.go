package incremental

import "slices"

// aggregate gives a row for each group. DISTINCT is one without values.
type aggregate struct {
	relation
	input  node
	groups columns
	values columns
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
	down, rest := where.pushTo(a.groups)
	return rest.apply(want, func(want columns) string {
		needs := a.groups.with(want.needing(a.values)...).within(outputOf(a.input))
		by := "()"
		if len(a.groups) > 0 {
			by = a.groups.sql()
		}
		return selectFrom(want.defining(a.values), a.input.rows(r, needs, down), "GROUP BY "+by)
	})
}

func (a *aggregate) changed(r *run, want columns) string {
	table := r.materializeAny(a.input.changed(r, want))
	if table == "" {
		return ""
	}
	return "SELECT DISTINCT " + want.sql() + " FROM " + table
}

func (a *aggregate) dependencies(b *binder) dependencies {
	f := a.input.dependencies(b)
	f.row = a.groups
	f.add(a.groups, a.values)
	return f
}

// window adds columns that are computed from all rows of a partition.
type window struct {
	relation
	input     node
	partition columns
	own       columns
}

func newWindow(input node, partition, own columns) *window {
	for _, c := range partition {
		c.role = grouping
	}
	return &window{relation: above(input, own...), input: input, partition: partition, own: own}
}

func (w *window) rows(r *run, want columns, where restrictions) string {
	if !want.with(where.refs()...).hasAny(w.own) {
		return w.input.rows(r, want, where)
	}
	down, rest := where.pushTo(w.partition)
	if found, _ := where.pushTo(outputOf(w.input)); len(down) == 0 && len(found) > 0 && len(w.partition) > 0 {
		table, _ := r.materialize(w.input.rows(r, w.partition, found))
		down = r.among(table, w.partition)
	}
	return rest.apply(want, func(want columns) string {
		needs := want.needing(w.own).within(outputOf(w.input))
		return selectFrom(want.defining(w.own), w.input.rows(r, needs, down), "")
	})
}

func (w *window) changed(r *run, want columns) string {
	partition := w.partition.plain()
	if w.unused || partition.hasAll(want) {
		return w.input.changed(r, want)
	}
	table := r.materializeAny(w.input.changed(r, want.with(partition...)))
	if table == "" {
		return ""
	}
	return unionAll("SELECT "+want.sql()+" FROM "+table, w.input.rows(r, want, r.among(table, partition)))
}

func (w *window) dependencies(b *binder) dependencies {
	f := w.input.dependencies(b)
	f.add(f.row, w.own)
	for _, c := range w.own {
		if c.def.tree.Function() == "row_number" {
			f.add(w.partition.with(c), f.row)
		}
	}
	return f
}
