package incremental

import (
	"context"
	"slices"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

// Origin is a column of a table, which is named as in Query.Tables.
type Origin struct {
	Table  ident.Name
	Column string
}

// Derivation says where the values of a result's column are from.
type Derivation struct {
	From []Origin
	// Computed is set unless it only passes their values on as they are.
	Computed bool
}

// Derivations returns that of each column of a result.
func Derivations(ctx context.Context, conn *duck.Conn, query Query) (_ []Derivation, err error) {
	defer asUnsupported(&err)
	defer catch(&err)
	p, stored := newBinder(ctx, conn, query, true).plan(), map[*column]Origin{}
	visit(p.root, func(n node) {
		if s, ok := n.(*scan); ok {
			for i, c := range s.output {
				stored[c] = Origin{s.table.Key(), s.schema.Columns[i].Name}
			}
		}
	})
	found := make([]Derivation, len(p.results))
	for i, result := range p.results {
		parts := columns{result}.closure()
		found[i].Computed = slices.ContainsFunc(parts, (*column).computed)
		for _, c := range filtered(parts, func(c *column) bool { return len(c.from) == 0 }) {
			found[i].From = append(found[i].From, stored[c])
		}
	}
	return found, nil
}

// computed reports whether a column may have a value that none of those which it is made of has.
func (c *column) computed() bool {
	if c.def == nil {
		return c.derived
	}
	return c.def.bare == nil && !c.merged
}
