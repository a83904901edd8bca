package incremental

import (
	"slices"
	"strings"

	"weir/internal/data/change"
)

// dependencies are the functional dependencies of a relation, with NULL as a value like any other.
type dependencies struct {
	// row are columns, real or imagined, in which no two rows agree.
	row   columns
	rules []dependency
}

// dependency says that rows which agree in the given columns agree in the others too.
type dependency struct {
	given, gives columns
	// constant is set if a filter holds the column to one value.
	constant bool
}

// keyless returns the dependencies of rows that only an imagined column tells apart.
func keyless(out columns) dependencies {
	f := dependencies{row: columns{{}}}
	f.add(f.row, out)
	return f
}

func (f *dependencies) add(given, gives columns) {
	f.rules = append(slices.Clip(f.rules), dependency{given: given, gives: gives})
}

// multiplied returns the dependencies after each row has become any number of rows, with more columns.
func (f dependencies) multiplied(added columns) dependencies {
	f.row = f.row.with(&column{})
	f.add(f.row, added)
	return f
}

// learn adds what the equalities among the conditions say of the columns in about.
func (f *dependencies) learn(b *binder, on conditions, about columns) {
	for _, c := range on {
		for i, side := range c.sides {
			if other := c.sides[1-i]; about.has(side.bare) && b.determinesOneValue(other, side.bare) {
				f.rules = append(slices.Clip(f.rules), dependency{given: other.refs, gives: side.refs, constant: len(other.refs) == 0})
			}
		}
	}
}

// determinedBy returns all that the given columns determine.
func (f dependencies) determinedBy(given columns) map[*column]bool {
	known := map[*column]bool{}
	for _, c := range given {
		known[c] = true
	}
	unknown := func(c *column) bool { return !known[c] }
	for size := -1; size < len(known); {
		size = len(known)
		for _, dependency := range f.rules {
			if slices.ContainsFunc(dependency.given, unknown) {
				continue
			}
			for _, c := range dependency.gives {
				known[c] = true
			}
		}
	}
	return known
}

func (f dependencies) determines(given, others columns) bool {
	known := f.determinedBy(given)
	return !slices.ContainsFunc(others, func(c *column) bool { return !known[c] })
}

// identifies reports whether no two rows agree in the given columns.
func (f dependencies) identifies(given columns) bool { return f.determines(given, f.row) }

// key returns few and natural columns, from among those given, that identify a row.
func (f dependencies) key(among columns) (columns, bool) {
	// A part of a table's key stays in the key though a filter pins it: the filter
	// may be a parameter, or change, and rows of several runs may meet in one target.
	f.rules = filtered(f.rules, func(r dependency) bool { return !r.constant || r.gives[0].role == attribute || !among.has(r.gives[0]) })
	if !f.identifies(among) {
		return nil, false
	}
	return f.minimalSet(among, f.row), true
}

// minimalSet drops from among, least natural first, each column without which the rest still determine goal.
func (f dependencies) minimalSet(among, goal columns) columns {
	kept := columns{}.with(among...)
	order := slices.Clone(kept)
	slices.Reverse(order)
	slices.SortStableFunc(order, func(a, b *column) int { return int(a.role - b.role) })
	for _, c := range order {
		if rest := kept.without(c); f.determines(rest, goal) {
			kept = rest
		}
	}
	return kept
}

// determinesOneValue reports whether only one value of c can equal a value of e. That is
// not so where DuckDB converts c to compare them: '1' and '01' both equal 1.
func (b *binder) determinesOneValue(e *expr, c *column) bool {
	if e.tree.Class() == "PARAMETER" || e.tree.Child("literal").Text("kind") == "STRING" {
		return true
	}
	t := b.typeOfExpr(e)
	return b.pure(e) && (t == change.Varchar || compatible(t, b.typeOf(c)))
}

// pure is false for the clock too, since rows of several runs may meet in one target.
func (b *binder) pure(e *expr) bool {
	return !b.volatile || b.query.Functions.FindVolatile(e.tree) == ""
}

// equalPairs returns the pairs of columns that the conditions hold equal, and of which either can stand for the other.
func (b *binder) equalPairs(on conditions) [][2]*column {
	var equalPairs [][2]*column
	for _, c := range on {
		if len(c.sides) == 0 || c.sides[0].bare == nil || c.sides[1].bare == nil {
			continue
		}
		one, other := c.sides[0].bare, c.sides[1].bare
		if compatible(b.typeOf(one), b.typeOf(other)) && equalMeansSame(one.typ) {
			equalPairs = append(equalPairs, [2]*column{one, other})
		}
	}
	return equalPairs
}

// compatible reports whether values of two types compare without losing anything.
func compatible(a, b change.Type) bool {
	signed := func(t change.Type) bool { return isExact(t) && !strings.HasPrefix(string(t), "U") }
	return a == b || signed(a) && signed(b)
}

// equalMeansSame is false for types with values that are equal and yet can be
// told apart, such as 0.0 and -0.0, or 1 month and 30 days.
func equalMeansSame(t change.Type) bool {
	return !slices.ContainsFunc([]string{"FLOAT", "DOUBLE", "INTERVAL", "TIME WITH", "VARIANT", "GEOMETRY"},
		func(word string) bool { return strings.Contains(string(t), word) })
}
