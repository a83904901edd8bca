package incremental

// extend adds columns that are computed from each row.
type extend struct {
	relation
	input node
	own   columns
}

func newExtend(input node, own columns) node {
	if len(own) == 0 {
		return input
	}
	return &extend{relation: above(input, own...), input: input, own: own}
}

func (x *extend) rows(r *run, want columns, where restrictions) string {
	down, rest := where.push(func(e *expr) *expr {
		if x.own.has(e.bare) {
			e = e.bare.def
		}
		if e.over(outputOf(x.input)) {
			return e
		}
		return nil
	})
	return rest.apply(want, func(want columns) string {
		return x.compute(want, x.input.rows(r, x.needs(want), down))
	})
}

func (x *extend) changed(r *run, want columns) string {
	return x.compute(want, x.input.changed(r, x.needs(want)))
}

func (x *extend) needs(want columns) columns { return want.needing(x.own).within(outputOf(x.input)) }

func (x *extend) compute(want columns, query string) string {
	return selectFrom(want.defining(x.own), query, "")
}

func (x *extend) dependencies(b *binder) dependencies {
	f := x.input.dependencies(b)
	for _, c := range x.own {
		if b.pure(c.def) {
			f.add(c.from, columns{c})
		} else {
			f.add(f.row, columns{c})
		}
	}
	return f
}

// filter keeps the rows that meet conditions.
type filter struct {
	relation
	input node
	keep  conditions
}

func newFilter(input node, keep ...*expr) node {
	if len(keep) == 0 {
		return input
	}
	if below, ok := input.(*filter); ok {
		input, keep = below.input, append(below.keep, keep...)
	}
	f := &filter{relation: above(input), input: input, keep: keep}
	f.tested = f.keep.refs()
	return f
}

func (f *filter) rows(r *run, want columns, where restrictions) string {
	query := f.input.rows(r, want.with(f.tested.within(f.output)...), where)
	return selectFrom(want.sql(), query, "WHERE "+f.keep.sql())
}

func (f *filter) changed(r *run, want columns) string {
	keep := f.keep.plain()
	if len(keep) == 0 {
		return f.input.changed(r, want)
	}
	return selectFrom(want.sql(), f.input.changed(r, want.with(keep.refs()...)), "WHERE "+keep.sql())
}

func (f *filter) dependencies(b *binder) dependencies {
	known := f.input.dependencies(b)
	known.learn(b, f.keep, f.output)
	return known
}
