package incremental

import (
	"slices"
	"strings"
)

// join is an inner join of any number of inputs. It is worked outward from the
// input that is known to be small, so that each other one is read only where it
// has a match. DuckDB's optimizer doesn't carry keys that far.
type join struct {
	relation
	on conditions
	// equalPairs are the pairs of columns that hold the same value in every row.
	equalPairs [][2]*column
	// known holds the dependencies of each input.
	known map[node]dependencies
}

func newJoin(inputs []node, on conditions) *join {
	j := &join{relation: relation{inputs: inputs, tested: on.refs()}, on: on}
	for _, input := range inputs {
		j.output = slices.Concat(j.output, outputOf(input))
	}
	return j
}

// prepare learns what rows and changed need to know of the bound plan.
func (j *join) prepare(b *binder) {
	j.equalPairs, j.known = b.equalPairs(j.on), map[node]dependencies{}
	for _, input := range j.inputs {
		j.known[input] = input.dependencies(b)
	}
}

// equalColumn returns c, or else a column that is equal to it, from among those available.
func (j *join) equalColumn(c *column, available columns) *column {
	class := columns{c}
	for i := 0; i < len(class); i++ {
		if available.has(class[i]) {
			return class[i]
		}
		for _, pair := range j.equalPairs {
			if slices.Contains(pair[:], class[i]) {
				class = class.with(pair[:]...)
			}
		}
	}
	return nil
}

// push returns what the restrictions mean for one input.
func (j *join) push(input node, where restrictions) (down, rest restrictions) {
	return where.push(func(e *expr) *expr {
		if e.over(outputOf(input)) {
			return e
		}
		if equalColumn := j.equalColumn(e.bare, outputOf(input)); equalColumn != nil {
			return equalColumn.expr()
		}
		return nil
	})
}

func (j *join) rows(r *run, want columns, where restrictions) string {
	first, rest := j.driver(r, where)
	return rest.apply(want, func(want columns) string {
		needs := want.with(j.tested...)
		if first == nil {
			from := mapped(j.inputs, func(input node) string { return nested(input.rows(r, needs.within(outputOf(input)), nil)) })
			return "SELECT " + want.sql() + " FROM " + strings.Join(from, ", ") + " WHERE " + j.on.sql()
		}
		down, _ := j.push(first, where)
		w := j.start(first, first.rows(r, needs.within(outputOf(first)), down), j.on)
		for len(w.left) > 0 {
			table, _ := r.materialize(w.query)
			next := w.next(nil)
			down, _ = j.push(next, where)
			down = append(matching(table, j.on.equalities(outputOf(next), w.has)), down...)
			w.add(next, table, next.rows(r, needs.within(outputOf(next)), down), want)
		}
		return selectFrom(want.sql(), w.query, "")
	})
}

// driver returns the input that the restrictions are likely to cut down most,
// or nil if they apply to none, and those that no single input can enforce.
func (j *join) driver(r *run, where restrictions) (first node, rest restrictions) {
	var best []int64
	for _, input := range j.inputs {
		down, _ := j.push(input, where)
		score := []int64{0, 0}
		if j.known[input].identifies(down.refs()) {
			score[0] = 1
		}
		visit(input, func(n node) {
			if s, ok := n.(*scan); ok {
				score[1] += r.sources[s.table.Key()].Rows
			}
		})
		if len(down) > 0 && slices.Compare(score, best) > 0 {
			first, best = input, score
		}
	}
	return first, filtered(where, func(one restriction) bool {
		return !slices.ContainsFunc(j.inputs, func(input node) bool {
			_, rest := j.push(input, restrictions{one})
			return len(rest) == 0
		})
	})
}

func (j *join) changed(r *run, want columns) string {
	queries := make([]string, len(j.inputs))
	for i := range j.inputs {
		queries[i] = j.changedBy(r, i, want)
	}
	return unionAll(queries...)
}

// changedBy returns the joined rows whose first changed part comes from the
// i-th input. It joins only as far as it must to learn the wanted columns.
func (j *join) changedBy(r *run, i int, want columns) string {
	on := j.on.plain()
	needs := want.with(on.refs()...)
	w := j.start(j.inputs[i], j.inputs[i].changed(r, needs.within(outputOf(j.inputs[i]))), on)
	if w.query == "" {
		return ""
	}
	for len(w.left) > 0 {
		missing := filtered(want, func(c *column) bool { return j.equalColumn(c, needs.within(w.has)) == nil })
		next := w.next(missing)
		// With no column wanted, the question is whether any joined row changed at all.
		if len(missing) == 0 && (len(want) > 0 || len(on.equalities(outputOf(next), w.has)) == 0) {
			break
		}
		table := r.materializeAny(w.query)
		if table == "" {
			return ""
		}
		// The query may join these by a rank or the like, which is no help here.
		if len(on.equalities(outputOf(next), w.has)) == 0 {
			r.charge(r.counts[table] * r.inputRows(next))
		}
		matchingRows := r.oldAndNewMatchingRows
		if slices.Index(j.inputs, next) < i {
			matchingRows = r.matchingRows
		}
		w.add(next, table, matchingRows(next, needs.within(outputOf(next)), on, table, w.has), needs)
	}
	return selectFrom(want.list(func(c *column) string {
		if equalColumn := j.equalColumn(c, needs.within(w.has)); equalColumn != c {
			return "TRY_CAST(" + equalColumn.sql() + " AS " + string(c.typ) + ") AS " + c.sql()
		}
		return c.sql()
	}), w.query, "")
}

func (j *join) dependencies(b *binder) dependencies {
	var f dependencies
	for _, input := range j.inputs {
		own := j.known[input]
		f.row, f.rules = slices.Concat(f.row, own.row), slices.Concat(f.rules, own.rules)
	}
	f.learn(b, j.on, j.output)
	return f
}

// partialJoin is a join that is partly done.
type partialJoin struct {
	join *join
	// query joins the inputs so far, has are their columns, and left are the other inputs.
	query string
	has   columns
	left  []node
	// open are the conditions that are still to be applied.
	open conditions
}

func (j *join) start(first node, query string, on conditions) *partialJoin {
	left := filtered(j.inputs, func(n node) bool { return n != first })
	return &partialJoin{join: j, query: query, has: outputOf(first), left: left, open: on}
}

// next picks the input to join: one that an equality leads to, best by its key, so that the rows don't multiply.
func (w *partialJoin) next(missing columns) node { return w.nextOf(w.left, missing) }

func (w *partialJoin) nextOf(inputs []node, missing columns) node {
	score := func(input node) int {
		links := w.open.equalities(outputOf(input), w.has)
		score := 0
		if len(links) > 0 {
			score += 4
		}
		if w.join.known[input].identifies(matching("", links).refs()) {
			score += 2
		}
		if outputOf(input).hasAny(missing) {
			score++
		}
		return score
	}
	return slices.MaxFunc(inputs, func(a, b node) int { return score(a) - score(b) })
}

// add joins an input's rows to those so far, which table names.
func (w *partialJoin) add(input node, table, rows string, want columns) {
	w.has = slices.Concat(w.has, outputOf(input))
	w.left = filtered(w.left, func(n node) bool { return n != input })
	now := w.open.on(w.has)
	w.open = filtered(w.open, func(e *expr) bool { return !slices.Contains(now, e) })
	keep := want.with(w.open.refs()...).within(w.has)
	w.query = "SELECT " + keep.sql() + " FROM " + table + " JOIN " + nested(rows) + " ON " + now.sql()
}
