package incremental

// asofJoin gives each row of its left side the nearest match on the right. No two rows of the right side are equally near.
// Which row that is depends on other rows, so the right side's columns are read through derived ones above.
type asofJoin struct {
	relation
	// kind is ASOF or ASOF LEFT.
	kind string
	// candidates has all the matches, of which the nearest is one.
	candidates *leftJoin
}

func newASOFJoin(kind string, left, right node, on conditions) *asofJoin {
	candidates := newLeftJoin(left, right, on)
	return &asofJoin{relation: candidates.relation, kind: kind, candidates: candidates}
}

func (j *asofJoin) rows(r *run, want columns, where restrictions) string {
	down, rest := where.pushTo(outputOf(j.candidates.left))
	return rest.apply(want, func(want columns) string { return j.candidates.fromLeft(r, j.kind, want, down) })
}

func (j *asofJoin) changed(r *run, want columns) string {
	return unionAll(j.candidates.changed(r, want), j.displaced(r, want))
}

// displaced returns the matches that have not changed themselves, but may have lost or gained their place to one that has.
func (j *asofJoin) displaced(r *run, want columns) string {
	c, on := j.candidates, j.candidates.on.plain()
	if outputOf(c.left).hasAll(want) {
		return ""
	}
	needs := want.with(on.refs()...).within(outputOf(c.left))
	table := r.materializeAny(selectFrom("DISTINCT "+needs.sql(), c.changedByRight(r, needs), ""))
	if table == "" {
		return ""
	}
	right := r.matchingRows(c.right, want.within(outputOf(c.right)), on, table, outputOf(c.left))
	return selectFrom(want.sql(), right, "JOIN "+table+" ON "+on.sql())
}

func (j *asofJoin) delta(r *run, want columns) string { return j.candidates.deltaAs(r, j.kind, want) }

func (j *asofJoin) dependencies(b *binder) dependencies {
	f := j.candidates.left.dependencies(b)
	f.add(f.row, outputOf(j.candidates.right))
	return f
}
