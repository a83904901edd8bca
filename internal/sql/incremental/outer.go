package incremental

import "slices"

// leftJoin keeps each row of left, with NULLs if right has no match for it.
type leftJoin struct {
	relation
	left, right node
	on          conditions
	// inner is the same join without the rows that have no match.
	inner *join
	// lookup is set if no row of left can have two matches.
	lookup bool
}

func newLeftJoin(left, right node, on conditions) *leftJoin {
	inner := newJoin([]node{left, right}, on)
	return &leftJoin{relation: inner.relation, left: left, right: right, on: on, inner: inner}
}

// prepare learns what rows needs to know of the bound plan.
func (j *leftJoin) prepare(b *binder) {
	j.inner.prepare(b)
	j.lookup = j.dependencies(b).identifies(j.inner.known[j.left].row)
}

func (j *leftJoin) rows(r *run, want columns, where restrictions) string {
	if j.lookup && outputOf(j.left).hasAll(want.with(where.refs()...)) {
		return j.left.rows(r, want, where)
	}
	if j.needsMatch(where) {
		return j.inner.rows(r, want, where)
	}
	down, rest := where.pushTo(outputOf(j.left))
	return rest.apply(want, func(want columns) string { return j.fromLeft(r, "LEFT", want, down) })
}

// needsMatch reports whether the restrictions turn away every row that is
// filled with NULLs, and say nothing of the left side that would do as well.
func (j *leftJoin) needsMatch(where restrictions) bool {
	if down, _ := where.pushTo(outputOf(j.left)); len(down) > 0 {
		return false
	}
	return slices.ContainsFunc(where, func(r restriction) bool {
		return slices.ContainsFunc(r.terms, func(term equality) bool { return term.operator == equal && outputOf(j.right).has(term.near.bare) })
	})
}

// fromLeft joins the restricted rows of the left side to their matches.
func (j *leftJoin) fromLeft(r *run, kind string, want columns, where restrictions) string {
	left := j.left.rows(r, j.needs(want, j.left), where)
	if len(where) == 0 {
		return j.joined(kind, want, nested(left), j.right.rows(r, j.needs(want, j.right), nil))
	}
	table, _ := r.materialize(left)
	return j.fromTable(r, kind, want, table)
}

// fromTable joins materialized rows of the left side to their matches.
func (j *leftJoin) fromTable(r *run, kind string, want columns, table string) string {
	return j.joined(kind, want, table, r.matchingRows(j.right, j.needs(want, j.right), j.on, table, outputOf(j.left)))
}

func (j *leftJoin) joined(kind string, want columns, left, right string) string {
	return "SELECT " + want.sql() + " FROM " + left + " " + kind + " JOIN " + nested(right) + " ON " + j.on.sql()
}

func (j *leftJoin) needs(want columns, side node) columns {
	return want.with(j.tested...).within(outputOf(side))
}

func (j *leftJoin) delta(r *run, want columns) string {
	if j.lookup && outputOf(j.left).hasAll(want) {
		return j.left.delta(r, want)
	}
	return j.deltaAs(r, "LEFT", want)
}

func (j *leftJoin) deltaAs(r *run, kind string, want columns) string {
	needs := j.needs(want, j.left)
	return r.deltaByRow(want, needs, j.left.delta(r, needs), r.matchingChanges(j.left, needs, j.right, j.on),
		func(want columns, table string) string { return j.fromTable(r, kind, want, table) })
}

func (j *leftJoin) changed(r *run, want columns) string {
	return unionAll(j.changedByLeft(r, want), j.changedByRight(r, want))
}

func (j *leftJoin) changedByLeft(r *run, want columns) string {
	if outputOf(j.left).hasAll(want) {
		return j.left.changed(r, want)
	}
	on := j.on.plain()
	table := r.changes(j.left, want, on)
	if table == "" {
		return ""
	}
	right := r.matchingRows(j.right, want.within(outputOf(j.right)), on, table, outputOf(j.left))
	joined := "SELECT " + want.sql() + " FROM " + table + " LEFT JOIN " + nested(right) + " ON " + on.sql()
	if len(on) == len(j.on) {
		return joined
	}
	// A condition that was left out may have refused every match.
	return unionAll(joined, "SELECT "+withNulls(want, outputOf(j.left))+" FROM "+table)
}

func (j *leftJoin) changedByRight(r *run, want columns) string {
	on := j.on.plain()
	table := r.changes(j.right, want, on)
	if table == "" {
		return ""
	}
	matchingRows := r.oldAndNewMatchingRows
	if outputOf(j.left).hasAll(want) {
		matchingRows = r.matchingRows
	}
	left := matchingRows(j.left, want.within(outputOf(j.left)), on, table, outputOf(j.right))
	pairs := selectFrom(want.sql(), left, "JOIN "+table+" ON "+on.sql())
	if outputOf(j.left).hasAll(want) {
		return pairs
	}
	pairs = r.materializeAny(pairs)
	if pairs == "" {
		return ""
	}
	// The changed row may be the first match or the last.
	return unionAll("SELECT "+want.sql()+" FROM "+pairs, "SELECT "+withNulls(want, outputOf(j.left))+" FROM "+pairs)
}

func (j *leftJoin) dependencies(b *binder) dependencies {
	left, right := j.inner.known[j.left], j.inner.known[j.right]
	right.learn(b, j.on, outputOf(j.right))
	f := dependencies{row: slices.Concat(left.row, right.row), rules: slices.Clip(left.rules)}
	// What holds on the right holds among rows that have the same matches, or none.
	joinedBy := j.tested.within(outputOf(j.left))
	for _, dependency := range right.rules {
		dependency.given, dependency.constant = dependency.given.with(joinedBy...), false
		f.rules = append(f.rules, dependency)
	}
	return f
}

// fullJoin is a left join, and the rows of its right side that have no match.
type fullJoin struct {
	relation
	forward, backward *leftJoin
}

func newFullJoin(left, right node, on conditions) *fullJoin {
	forward := newLeftJoin(left, right, on)
	return &fullJoin{relation: forward.relation, forward: forward, backward: newLeftJoin(right, left, on)}
}

func (j *fullJoin) rows(r *run, want columns, where restrictions) string {
	left, right := j.forward.left, j.forward.right
	if len(where) == 0 {
		return j.forward.fromLeft(r, "FULL", want, nil)
	}
	return where.apply(want, func(want columns) string {
		lone := j.backward.fromLeft(r, "ANTI", want.within(outputOf(right)), j.push(right, where))
		return unionAll(j.forward.fromLeft(r, "LEFT", want, j.push(left, where)), selectFrom(withNulls(want, outputOf(right)), lone, ""))
	})
}

// push returns what the restrictions mean for the rows that one side contributes.
func (j *fullJoin) push(side node, where restrictions) restrictions {
	down, _ := where.push(func(e *expr) *expr {
		// The coalesce of two columns that the join equates is whichever of them is there.
		own := e.either.within(outputOf(side))
		if len(own) == 1 && j.equates(e.either) {
			return own[0].expr()
		}
		if e.over(outputOf(side)) {
			return e
		}
		return nil
	})
	return down
}

func (j *fullJoin) equates(pair columns) bool {
	return slices.ContainsFunc(j.forward.inner.equalPairs, func(equalPairs [2]*column) bool { return pair.hasAll(equalPairs[:]) })
}

func (j *fullJoin) changed(r *run, want columns) string {
	return unionAll(j.forward.changed(r, want), j.backward.changed(r, want))
}

func (j *fullJoin) delta(r *run, want columns) string {
	return r.newMinusOld(j, want, j.tested.plain())
}

// dependencies knows no key: both sides may bring a row whose key is NULL.
func (j *fullJoin) dependencies(*binder) dependencies { return keyless(j.output) }
