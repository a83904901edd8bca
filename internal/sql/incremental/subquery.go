package incremental

// subquery adds the value of an EXISTS, IN or scalar subquery to each row.
type subquery struct {
	relation
	input node
	value *column
	// The value is opening, then test if there is one, then the query of results from top.
	opening string
	test    *expr
	top     node
	results columns
	// outer are the input's columns that the value depends on.
	outer columns
	// uncorrelated is the part of top that is the same for every row of the input.
	uncorrelated *uncorrelated
	// on are the conditions under which a row of the uncorrelated part affects a row of the input.
	on conditions
	// nullMatters is set for an IN whose NULL differs from false, as under NOT.
	// There a NULL on either side affects every row of the other.
	nullMatters bool
}

func (s *subquery) rows(r *run, want columns, where restrictions) string {
	down, rest := where.pushTo(outputOf(s.input))
	return rest.apply(want, func(want columns) string {
		if !want.has(s.value) {
			return s.input.rows(r, want, down)
		}
		input := s.input.rows(r, want.without(s.value).with(s.outer...), down)
		from := nested(input)
		if links := s.on.equalities(s.uncorrelated.output, outputOf(s.input)); len(down) > 0 && len(links) > 0 && !s.nullMatters {
			from, _ = r.materialize(input)
			r.subqueryFilters[s.uncorrelated] = matching(from, links)
			defer delete(r.subqueryFilters, s.uncorrelated)
		}
		value := s.opening + nested(selectFrom(s.results.sql(), s.top.rows(r, columns{}.with(s.results...), nil), ""))
		if s.test != nil {
			value = "((" + s.test.sql + ") " + value + ")"
		}
		return "SELECT " + want.list(func(c *column) string {
			if c == s.value {
				return value + " AS " + c.sql()
			}
			return c.sql()
		}) + " FROM " + from
	})
}

func (s *subquery) changed(r *run, want columns) string {
	if s.unused {
		return s.input.changed(r, want)
	}
	return unionAll(s.input.changed(r, want), s.affectedBySubquery(r, want))
}

// affectedBySubquery returns the input's rows that a changed row of the subquery affects.
func (s *subquery) affectedBySubquery(r *run, want columns) string {
	on := s.on.plain()
	table := r.changes(s.uncorrelated, nil, on)
	if table == "" {
		return ""
	}
	found := selectFrom(want.sql(), r.matchingRows(s.input, want, on, table, s.uncorrelated.output), "SEMI JOIN "+table+" ON "+on.sql())
	if !s.nullMatters || len(on) == 0 {
		return found
	}
	result := s.results[0]
	if r.among(table, columns{result})[0].terms[0].operator == notDistinct {
		return s.input.rows(r, want, nil)
	}
	null := equality{near: s.test, far: &expr{sql: "NULL"}, operator: notDistinct}
	return unionAll(found, s.input.rows(r, want, matching("(SELECT true)", []equality{null})))
}

func (s *subquery) dependencies(b *binder) dependencies {
	f := s.input.dependencies(b)
	f.add(f.row, columns{s.value})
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

func (h *uncorrelated) dependencies(b *binder) dependencies { return h.input.dependencies(b) }
