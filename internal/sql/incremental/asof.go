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

func (j *asofJoin) changed(r *run, want columns) string { return j.candidates.changed(r, want) }

func (j *asofJoin) delta(r *run, want columns) string { return j.candidates.deltaAs(r, j.kind, want) }

func (j *asofJoin) dependencies(b *binder) dependencies {
	f := j.candidates.left.dependencies(b)
	f.add(f.row, outputOf(j.candidates.right))
	return f
}
