package incremental

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// moment is a largest expression that reads the clock and no column, such as current_date - 30.
// It is a constant within a run. While it keeps its value, so does everything that is made of it.
type moment struct {
	*expr
	// variable holds its value at the last run.
	variable string
}

// Reading is the value of an expression that reads the clock.
type Reading struct {
	SQL string `json:"sql"`
	// Value is the SQL of a constant.
	Value string `json:"value"`
}

// ReadClock returns the present values of the expressions of some readings.
func ReadClock(ctx context.Context, conn *duck.Conn, readings []Reading, params duck.Named) ([]Reading, error) {
	if len(readings) == 0 {
		return nil, nil
	}
	// An expression may fail in a branch that the query doesn't take.
	list := mapped(readings, func(r Reading) string { return fmt.Sprintf("TRY(%s)::VARCHAR, typeof(TRY(%[1]s))", r.SQL) })
	now := slices.Clone(readings)
	return now, conn.Each(ctx, "SELECT "+strings.Join(list, ", "), func(row *duck.Rows) error {
		values := row.Texts()
		for i := range now {
			literal := "NULL"
			if values[2*i] != nil {
				literal = ident.Literal(*values[2*i])
			}
			now[i].Value = "CAST(" + literal + " AS " + *values[2*i+1] + ")"
		}
		return nil
	}, params)
}

// compareClock notes which moments have moved between two readings of them all, and gives the conditions of the last run their values.
func (r *run) compareClock(moments []*moment, before, now []Reading) {
	if slices.Equal(before, now) {
		return
	}
	var script string
	for i, m := range moments {
		r.moved[m] = before[i] != now[i]
		script += "SET VARIABLE " + m.variable + " = " + before[i].Value + ";"
	}
	must(0, r.conn.Script(r.ctx, script))
}

func (r *run) hasMoved(moments []*moment) bool {
	return slices.ContainsFunc(moments, func(m *moment) bool { return r.moved[m] })
}

// findMoments returns the parts of a tree that are moments.
func (fs Functions) findMoments(tree sqlast.Node) (found []sqlast.Node) {
	tree.Walk(func(n sqlast.Node) bool {
		if n.Type() == "TABLE_FUNCTION" {
			found = slices.Concat(found, slices.Concat(mapped(n.Child("function").Arguments(), fs.findMoments)...))
			return false
		}
		if !fs.isMoment(n) {
			return true
		}
		found = append(found, n)
		return false
	})
	return found
}

func (fs Functions) isMoment(tree sqlast.Node) bool {
	clock, constant := false, tree.Class() != ""
	tree.Walk(func(n sqlast.Node) bool {
		function, known := fs[n.Function()]
		switch {
		case fs.clock(n) != "" && !function.Volatile:
			clock = true
		case n.Class() == "FUNCTION":
			constant = constant && known && !function.Volatile && !function.Aggregate && !function.Unnests
		case slices.Contains([]string{"COLUMN_REF", "SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "COLLATE"}, n.Class()):
			constant = false
		}
		return constant
	})
	return clock && constant
}

// momentsOf returns the moments in a tree, and a copy of it that reads their values at the last run.
func (b *binder) momentsOf(tree sqlast.Node) (moments []*moment, before sqlast.Node) {
	if !b.volatile {
		return nil, nil
	}
	before = tree.Clone()
	for _, part := range b.query.Functions.findMoments(before) {
		shape := part.Shape()
		if b.moments[shape] == nil {
			b.moments[shape] = &moment{expr: b.printLater(&expr{tree: part.Clone()}), variable: fmt.Sprint("weir_moment_", len(b.moments))}
		}
		moments = append(moments, b.moments[shape])
		part.Become(sqlast.Call("getvariable", sqlast.Literal("STRING", b.moments[shape].variable)))
	}
	return moments, before
}

// noteMoments gives each node the moments that it reads for the used columns, and returns all of them.
func noteMoments(root node, used columns) (all []*moment) {
	visit(root, func(n node) {
		own := outputOf(n).within(used)
		for _, input := range n.base().inputs {
			own = own.without(outputOf(input)...)
		}
		for _, e := range slices.Concat(conditionsOf(n), mapped(own, func(c *column) *expr { return c.def })) {
			if e != nil {
				n.base().moments = append(n.base().moments, e.moments...)
			}
		}
		for _, m := range n.base().moments {
			if !slices.Contains(all, m) {
				all = append(all, m)
			}
		}
	})
	return all
}

func conditionsOf(n node) conditions {
	switch n := n.(type) {
	case *filter:
		return n.keep
	case *join:
		return n.on
	case *leftJoin:
		return n.on
	case *fullJoin:
		return n.forward.on
	case *asofJoin:
		return n.candidates.on
	case *subquery:
		// Its own conditions are in a filter too, but they also say which rows a change affects.
		return append(slices.Clip(n.on), n.test)
	}
	return nil
}
