package incremental

import (
	"slices"
	"strconv"
	"strings"
)

const plainUnion = "UNION ALL"

// setOperation is UNION ALL, EXCEPT or INTERSECT. Each of its columns is made
// from one column of each input, and these are all of one type.
type setOperation struct {
	relation
	operator string
}

// in returns the columns of the i-th input that give cs.
func (*setOperation) in(i int, cs columns) columns {
	return mapped(cs, func(c *column) *column { return c.from[i] })
}

// branches returns, for each input, what ask gives for it under the operation's own names.
func (s *setOperation) branches(want columns, ask func(i int, want columns) string) []string {
	queries := make([]string, len(s.inputs))
	for i := range s.inputs {
		queries[i] = selectFrom(s.renaming(i, want), ask(i, columns{}.with(s.in(i, want)...)), "")
	}
	return queries
}

// renaming returns the select list that gives the i-th input's columns the operation's own names.
func (*setOperation) renaming(i int, want columns) string {
	return want.list(func(c *column) string { return c.from[i].sql() + " AS " + c.sql() })
}

func (s *setOperation) push(i int, where restrictions) (down, rest restrictions) {
	return where.push(func(e *expr) *expr {
		if e.bare == nil {
			return nil
		}
		return e.bare.from[i].expr()
	})
}

func (s *setOperation) rows(r *run, want columns, where restrictions) string {
	_, rest := s.push(0, where)
	return rest.apply(want, func(want columns) string {
		queries := s.branches(want.with(s.tested...), func(i int, want columns) string {
			down, _ := s.push(i, where)
			return s.inputs[i].rows(r, want, down)
		})
		return selectFrom(want.sql(), strings.Join(mapped(queries, nested), " "+s.operator+" "), "")
	})
}

func (s *setOperation) changed(r *run, want columns) string {
	return unionAll(s.branches(want, func(i int, want columns) string { return s.inputs[i].changed(r, want) })...)
}

func (s *setOperation) delta(r *run, want columns) string {
	if s.operator != plainUnion {
		return r.newMinusOld(s, want, s.output.plain())
	}
	queries := make([]string, len(s.inputs))
	for i, input := range s.inputs {
		queries[i] = selectFrom(s.renaming(i, want)+", "+weight.sql(), input.delta(r, columns{}.with(s.in(i, want)...)), "")
	}
	return selectFrom(want.with(weight).sql(), unionAll(queries...), "")
}

func (s *setOperation) dependencies(b *binder) dependencies {
	f := keyless(s.output)
	if !strings.HasSuffix(s.operator, "ALL") {
		f.add(s.output, f.row)
	}
	if key := s.taggedKey(b); key != nil && s.operator == plainUnion {
		f.add(key, f.row)
	}
	return f
}

// taggedKey returns the key of a union whose inputs each have one, and differ in a constant.
func (s *setOperation) taggedKey(b *binder) columns {
	at := slices.IndexFunc(s.output, func(c *column) bool {
		tags := tagsOf(s, c)
		return !slices.Contains(tags, "") && len(slices.Compact(slices.Sorted(slices.Values(tags)))) == len(tags)
	})
	if at < 0 {
		return nil
	}
	key := columns{s.output[at]}
	for i, input := range s.inputs {
		own, ok := input.dependencies(b).key(s.in(i, s.output))
		if !ok {
			return nil
		}
		key = key.with(filtered(s.output, func(c *column) bool { return own.has(c.from[i]) })...)
	}
	return key
}

// tagsOf returns the constants that a node's column can hold, with "" for anything
// else. It doesn't look below a join, which may put NULL in a constant's place.
func tagsOf(n node, c *column) []string {
	switch n := n.(type) {
	case *setOperation:
		var tags []string
		for i, input := range n.inputs {
			tags = append(tags, tagsOf(input, c.from[i])...)
		}
		return tags
	case *extend:
		if !n.own.has(c) {
			return tagsOf(n.input, c)
		}
		literal := c.def.tree.Child("literal")
		if literal.Text("kind") == "STRING" {
			return []string{"'" + literal.Text("text")}
		}
		if number, err := strconv.Atoi(literal.Text("text")); err == nil {
			return []string{strconv.Itoa(number)}
		}
	case *filter:
		return tagsOf(n.input, c)
	case *aggregate:
		if n.inEverySet().has(c) {
			return tagsOf(n.input, c)
		}
	}
	return []string{""}
}
