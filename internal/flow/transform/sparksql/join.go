package sparksql

import (
	"cmp"
	"slices"

	"weir/internal/data/change"
)

// maxKeys bounds the keys that are remembered of a join, which could double with each table.
const maxKeys = 16

// from reads a FROM clause. Filters are those of its WHERE, which join tables too.
func (a *analyzer) from(ts tokens, filters []tokens, scope *cte) relation {
	whole := ts
	outer := ts.hasJoin("right", "full")
	if ts.has("lateral", "pivot", "unpivot", "tablesample", "natural") || ts.has(",") && (outer || ts.has("using")) {
		return a.unknown(whole.tables(true, nil), scope, "has a kind of join that weir can't follow")
	} else if outer {
		filters = nil
	}
	left, ts := a.table(ts, scope)
	for len(ts) > 0 {
		length := 1
		if !ts[0].is(",") {
			length = ts.index("join") + 1
		}
		if length >= len(ts) || !ts[0].is(",") && !ts.startsJoin(0) {
			return a.unknown(whole.tables(true, nil), scope, "has a FROM clause that weir can't follow")
		}
		j := join{kind: ts[:length], left: left}
		j.right, ts = a.table(ts[length:], scope)
		end := 0
		for end < len(ts) && !ts[end].is(",") && !ts.startsJoin(end) {
			end++
		}
		left, ts = j.on(ts[:end], filters).withUntraced(a.sources(ts[:end].references(), scope)), ts[end:]
	}
	return left
}

// startsJoin tells a join from the function left, and from a column.
func (ts tokens) startsJoin(i int) bool {
	for ts.keyword(i, joinWords[1:]...) || ts.keyword(i, "outer") {
		i++
	}
	return ts.keyword(i, "join")
}

func (ts tokens) hasJoin(kinds ...string) bool {
	for i := range ts {
		if ts[i].is(kinds...) && ts.startsJoin(i) {
			return true
		}
	}
	return false
}

// table reads one table of a FROM clause with its alias, and returns what follows.
func (a *analyzer) table(ts tokens, scope *cte) (r relation, rest tokens) {
	path, rest := ts.path()
	switch first := ts.at(0); {
	case first.is("(") && first.inner.isQuery():
		r, rest = a.query(first.inner, scope).under("", nil), ts[1:]
	case first.is("("):
		r, rest = a.from(first.inner, nil, scope), ts[1:]
	case len(path) == 1 && !rest.at(0).is("(") && !first.is("values"):
		r = a.named(path[0], scope)
	case rest.at(0).is("(") && !first.is("values"):
		r, rest = a.unknown(rest[:1].references(), scope, ""), rest[1:]
	default:
		return a.unknown(ts.tables(true, nil), scope, "has a FROM clause that weir can't follow"), nil
	}
	if !rest.aliased() {
		return r, rest
	}
	if rest[0].is("as") && len(rest) > 1 {
		rest = rest[1:]
	}
	if rest.at(1).is("(") {
		return r.under(rest[0].name(), rest[1].inner), rest[2:]
	}
	return r.under(rest[0].name(), nil), rest[1:]
}

type join struct {
	kind        tokens
	left, right relation
	// equal has the left's columns as own, and as parent the right's that they must equal.
	equal link
}

func (j join) keepsLeft() bool  { return !j.kind.has("right", "full") }
func (j join) keepsRight() bool { return !j.kind.has("left", "full", "semi", "anti") }

// on returns the joined relation. A side is kept if none of the join's rows lacks it.
func (j join) on(condition tokens, filters []tokens) relation {
	r := relation{
		fields: slices.Concat(j.left.fields, j.right.fields), hasUnknownFields: j.left.hasUnknownFields || j.right.hasUnknownFields,
		sources: union(j.left.sources, j.right.sources), why: cmp.Or(j.left.why, j.right.why),
	}
	if !j.keepsLeft() || !j.keepsRight() {
		filters = nil
	}
	if condition.at(0).is("using") {
		r.fields = j.using(condition.at(1).inner, &r)
	} else if condition.at(0).is("on") {
		filters = slices.Concat(filters, condition[1:].conjuncts())
	}
	for _, filter := range filters {
		if sides := filter.split("="); len(sides) == 2 {
			j.equate(r.resolve(sides[0]), r.resolve(sides[1]))
			j.equate(r.resolve(sides[1]), r.resolve(sides[0]))
		}
	}
	if j.kind.has("semi", "anti") {
		r.fields = slices.DeleteFunc(r.fields, func(f field) bool { return slices.Contains(j.right.columns(), f.column) })
	}
	if j.keepsLeft() {
		r.paths = attach(j.left, j.right, link{j.equal.parent, j.equal.own})
	}
	if j.keepsRight() {
		r.paths = append(r.paths, attach(j.right, j.left, j.equal)...)
	}
	if j.kind.has("full") {
		r.why = "has a full join"
	}
	r.keys = j.keys()
	return r
}

func (j *join) equate(left, right *column) {
	if slices.Contains(j.left.columns(), left) && slices.Contains(j.right.columns(), right) {
		j.equal = link{append(j.equal.own, left), append(j.equal.parent, right)}
	}
}

// using puts the merged fields first, and hides those of both sides.
func (j *join) using(list tokens, both *relation) (merged []field) {
	for _, name := range list.split(",") {
		left, right := j.left.resolve(name), j.right.resolve(name)
		j.equate(left, right)
		kept := &column{}
		if j.keepsLeft() {
			kept = cmp.Or(left, kept)
		} else if j.keepsRight() {
			kept = cmp.Or(right, kept)
		}
		merged = append(merged, field{name: name.at(0).name(), column: kept})
		for i := both.index(name.at(0).name()); i >= 0; i = both.index(name.at(0).name()) {
			both.fields[i].hidden = true
		}
	}
	return append(merged, both.fields...)
}

// attach returns the paths of a kept side, which the other side's changes join by the equalities, whose own columns are the other's.
func attach(kept, other relation, equal link) (paths []changePath) {
	for _, w := range kept.paths {
		var own columns
		for i, parent := range equal.parent {
			if parent.of != nil && w.covers(parent.of) {
				own = append(own, equal.own[i])
			}
		}
		theirs, usable := other.best(own)
		var l link
		for i, parent := range equal.parent {
			if slices.Contains(usable, equal.own[i]) && parent.of != nil && w.covers(parent.of) && (l.parent == nil || l.parent[0].of == parent.of) {
				l = link{append(l.own, equal.own[i]), append(l.parent, parent)}
			}
		}
		if l.own == nil {
			paths = append(paths, w.withUntraced(other.sources))
			continue
		}
		w.links = slices.Concat(w.links, theirs.links, []link{l})
		paths = append(paths, w.withUntraced(theirs.untraced))
	}
	return paths
}

func (j join) keys() (keys []columns) {
	var exact link
	for i, left := range j.equal.own {
		if right := j.equal.parent[i]; left.Type != "" && (left.Type == right.Type || isInteger(left.Type) && isInteger(right.Type)) {
			exact = link{append(exact.own, left), append(exact.parent, right)}
		}
	}
	if j.kind.has("semi", "anti") || j.keepsLeft() && slices.ContainsFunc(j.right.keys, exact.parent.hasAll) {
		keys = append(keys, j.left.keys...)
	}
	if j.keepsRight() && slices.ContainsFunc(j.left.keys, exact.own.hasAll) {
		keys = append(keys, j.right.keys...)
	}
	if len(keys) == 0 && len(j.left.keys) > 0 && len(j.right.keys) > 0 && !j.kind.has("full") {
		keys = append(keys, slices.Concat(j.left.keys[0], j.right.keys[0]))
	}
	if j.keepsLeft() && j.keepsRight() {
		for _, key := range keys {
			keys = append(keys, key.swapped(exact.own, exact.parent), key.swapped(exact.parent, exact.own))
		}
	}
	return keys[:min(len(keys), maxKeys)]
}

func isInteger(t change.Type) bool {
	return t == change.SmallInt || t == change.Integer || t == change.BigInt
}

func (cs columns) swapped(from, to columns) (swapped columns) {
	for _, c := range cs {
		if i := slices.Index(from, c); i >= 0 {
			c = to[i]
		}
		if !slices.Contains(swapped, c) {
			swapped = append(swapped, c)
		}
	}
	return swapped
}

// conjuncts returns some of the conditions that must all hold for this one to.
func (ts tokens) conjuncts() (all []tokens) {
	if ts.has("or") {
		return nil
	}
	// The ANDs of a CASE are its own, as is that of a BETWEEN.
	parts := ts.split("and")
	for i, part := range parts {
		switch {
		case part.has("case"):
			return all
		case i > 0 && parts[i-1].has("between"):
		case len(part) == 1 && part[0].is("(") && !part[0].inner.isQuery():
			all = append(all, part[0].inner.conjuncts()...)
		default:
			all = append(all, part)
		}
	}
	return all
}
