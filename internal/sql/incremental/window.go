package incremental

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

func (w *window) delta(r *run, want columns) string {
	if !want.hasAny(w.own) {
		return w.input.delta(r, want)
	}
	return r.newMinusOld(w, want, w.partition.plain())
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
