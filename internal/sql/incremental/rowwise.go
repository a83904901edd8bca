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

func (x *extend) delta(r *run, want columns) string {
	return x.compute(want.with(weight), x.input.delta(r, x.needs(want)))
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

// unnest makes a row for each element of some lists, which it walks side by side.
type unnest struct {
	relation
	input node
	own   columns
}

func newUnnest(input node, own columns) *unnest {
	u := &unnest{relation: above(input, own...), input: input, own: own}
	u.tested = own
	return u
}

func (u *unnest) rows(r *run, want columns, where restrictions) string {
	down, rest := where.pushTo(outputOf(u.input))
	return rest.apply(want, func(want columns) string { return u.compute(want, u.input.rows(r, u.needs(want), down)) })
}

func (u *unnest) changed(r *run, want columns) string { return u.input.changed(r, want) }

func (u *unnest) delta(r *run, want columns) string {
	return u.compute(want.with(weight), u.input.delta(r, u.needs(want)))
}

func (u *unnest) needs(want columns) columns {
	return want.with(u.own...).needing(u.own).within(outputOf(u.input))
}

func (u *unnest) compute(want columns, query string) string {
	return selectFrom(want.sql(), selectFrom(want.with(u.own...).defining(u.own), query, ""), "")
}

func (u *unnest) dependencies(b *binder) dependencies {
	return u.input.dependencies(b).multiplied(u.own)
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
	return selectFrom(want.sql(), f.input.rows(r, f.needs(want), where), "WHERE "+f.conditions(r, r.past).sql())
}

func (f *filter) needs(want columns) columns { return want.with(f.tested.within(f.output)...) }

// conditions returns those of this run, or of the last.
func (f *filter) conditions(r *run, past bool) conditions {
	if past && r.hasMoved(f.clockTerms) {
		return f.keep.before()
	}
	return f.keep
}

func (f *filter) changed(r *run, want columns) string {
	entered, left := f.crossings(r, want)
	// A row that the input has gained matters only if it passes now, and then the last run's conditions have passed it or it has entered.
	keep := f.conditions(r, true).plain()
	if len(keep) == 0 {
		return unionAll(f.input.changed(r, want), entered, left)
	}
	return unionAll(selectFrom(want.sql(), f.input.changed(r, want.with(keep.refs()...)), "WHERE "+keep.sql()), entered, left)
}

func (f *filter) delta(r *run, want columns) string {
	entered, left := f.crossings(r, want)
	passed := selectFrom(want.with(weight).sql(), f.input.delta(r, f.needs(want)), "WHERE "+f.conditions(r, true).sql())
	return unionAll(passed, weighted(want, entered, 1), weighted(want, left, -1))
}

// crossings returns queries of the input's present rows that the clock has let in, and shut out, since the last run.
func (f *filter) crossings(r *run, want columns) (entered, left string) {
	if !r.hasMoved(f.clockTerms) {
		return "", ""
	}
	crossed := func(passes, fails conditions) string {
		if s, ok := f.input.(*scan); ok {
			r.budget += r.sources[s.table.Key()].Rows // DuckDB skips most of the table, and reads only the tested columns of the rest.
		}
		return selectFrom(want.sql(), f.input.rows(r, f.needs(want), nil), "WHERE "+passes.sql()+" AND ("+fails.sql()+") IS NOT TRUE")
	}
	return crossed(f.keep, f.keep.before()), crossed(f.keep.before(), f.keep)
}

func (f *filter) dependencies(b *binder) dependencies {
	known := f.input.dependencies(b)
	known.learn(b, f.keep, f.output)
	return known
}
