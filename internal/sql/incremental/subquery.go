package incremental

import "strings"

// subquery adds the value of an EXISTS, IN or scalar subquery to each row, or joins each to the rows of a lateral one.
type subquery struct {
	relation
	input node
	// values are the columns that it adds. Only a lateral join has several.
	values columns
	// A value is opening, then test if there is one, then the query of results from top.
	opening string
	test    *expr
	top     node
	results columns
	// lateral is JOIN or LEFT JOIN, if it is a lateral join.
	lateral string
	// outer are the input's columns that the values depend on.
	outer columns
	// uncorrelated is the part of top that is the same for every row of the input.
	uncorrelated *uncorrelated
	// on are the conditions under which a row of the uncorrelated part affects a row of the input.
	on conditions
	// nullMatters is set for an IN whose NULL differs from false, as under NOT.
	// There a NULL on either side affects every row of the other.
	nullMatters bool
}

// matters reports whether the rows, with the wanted columns, are other than the input's.
func (s *subquery) matters(want columns) bool { return s.lateral != "" || want.hasAny(s.values) }

func (s *subquery) needs(want columns) columns { return want.without(s.values...).with(s.outer...) }

// links returns the equalities by which the subquery can be restricted to some rows of the input.
func (s *subquery) links() []equality {
	if s.nullMatters {
		return nil
	}
	return s.on.equalities(s.uncorrelated.output, outputOf(s.input))
}

func (s *subquery) rows(r *run, want columns, where restrictions) string {
	down, rest := where.pushTo(outputOf(s.input))
	return rest.apply(want, func(want columns) string {
		if !s.matters(want) {
			return s.input.rows(r, want, down)
		}
		input := s.input.rows(r, s.needs(want), down)
		if len(down) == 0 || len(s.links()) == 0 {
			return s.compute(r, want, nested(input))
		}
		table, _ := r.materialize(input)
		return s.fromTable(r, want, table)
	})
}

// fromTable is compute for materialized rows of the input, to which it restricts the subquery.
func (s *subquery) fromTable(r *run, want columns, table string) string {
	r.subqueryFilters[s.uncorrelated] = matching(table, s.links())
	defer delete(r.subqueryFilters, s.uncorrelated)
	return s.compute(r, want, table)
}

// compute adds the values to a relation of the input's rows.
func (s *subquery) compute(r *run, want columns, input string) string {
	query := nested(selectFrom(s.results.sql(), s.top.rows(r, columns{}.with(s.results...), nil), ""))
	if s.lateral != "" {
		return strings.Join([]string{"SELECT", want.sql(), "FROM", input, s.lateral, "LATERAL", query, "AS given(" + s.values.sql() + ") ON true"}, " ")
	}
	value := s.opening + query
	if s.test != nil {
		value = "((" + s.test.sql + ") " + value + ")"
	}
	return "SELECT " + want.list(func(c *column) string {
		if s.values.has(c) {
			return value + " AS " + c.sql()
		}
		return c.sql()
	}) + " FROM " + input
}

func (s *subquery) changed(r *run, want columns) string {
	if s.unused {
		return s.input.changed(r, want)
	}
	return unionAll(s.input.changed(r, want), s.affectedBySubquery(r, want))
}

func (s *subquery) delta(r *run, want columns) string {
	if !s.matters(want) {
		return s.input.delta(r, want)
	}
	needs := s.needs(want)
	return r.deltaByRow(want, needs, s.input.delta(r, needs), s.affectedBySubquery(r, needs),
		func(want columns, table string) string { return s.fromTable(r, want, table) })
}

// affectedBySubquery returns the input's rows that a changed row of the subquery affects, each once.
func (s *subquery) affectedBySubquery(r *run, want columns) string {
	found := r.matchingChanges(s.input, want, s.uncorrelated, s.on)
	if found == "" || !s.nullMatters || len(s.on.plain()) == 0 {
		return found
	}
	result := columns{s.results[0]}
	if r.among(r.changes(s.uncorrelated, nil, s.on), result)[0].terms[0].operator == notDistinct {
		return s.input.rows(r, want, nil)
	}
	null := equality{near: s.test, far: &expr{sql: "NULL"}, operator: notDistinct}
	return unionAll(found, s.input.rows(r, want, matching("(SELECT true)", []equality{null})))
}

func (s *subquery) dependencies(b *binder) dependencies {
	f := s.input.dependencies(b)
	if s.lateral != "" {
		return f.multiplied(s.values)
	}
	f.add(f.row, s.values)
	return f
}

// uncorrelated marks where a subquery stops depending on the query around it. The
// restrictions of that query enter here, past the nodes that do depend on it.
type uncorrelated struct {
	relation
	input node
}

func newUncorrelated(input node) *uncorrelated {
	return &uncorrelated{relation: above(input), input: input}
}

func (h *uncorrelated) rows(r *run, want columns, _ restrictions) string {
	return h.input.rows(r, want, r.subqueryFilters[h])
}

func (h *uncorrelated) changed(r *run, want columns) string { return h.input.changed(r, want) }

func (h *uncorrelated) delta(r *run, want columns) string { return h.input.delta(r, want) }

func (h *uncorrelated) dependencies(b *binder) dependencies { return h.input.dependencies(b) }

// isCorrelated reports whether a node lies above the uncorrelated part of a subquery.
func isCorrelated(n node) bool {
	if _, ok := n.(*uncorrelated); ok {
		return true
	}
	_, isOpaque := n.(*opaque)
	return !isOpaque && len(n.base().inputs) > 0 && isCorrelated(n.base().inputs[0])
}
