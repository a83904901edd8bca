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

// clockTerm is a largest expression that reads the clock and no column, such as current_date - 30.
// It is a constant within a run. While it keeps its value, so does everything that is made of it.
type clockTerm struct {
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

// compareClock notes which clock terms have moved between two readings of them all, and gives the conditions of the last run their values.
func (r *run) compareClock(clockTerms []*clockTerm, before, now []Reading) {
	if slices.Equal(before, now) {
		return
	}
	var script string
	for i, m := range clockTerms {
		r.moved[m] = before[i] != now[i]
		script += "SET VARIABLE " + m.variable + " = " + before[i].Value + ";"
	}
	must(0, r.conn.Script(r.ctx, script))
}

func (r *run) hasMoved(clockTerms []*clockTerm) bool {
	return slices.ContainsFunc(clockTerms, func(m *clockTerm) bool { return r.moved[m] })
}

// findClockTerms returns the parts of a tree that are clock terms.
func (fs Functions) findClockTerms(tree sqlast.Node) (found []sqlast.Node) {
	tree.Walk(func(n sqlast.Node) bool {
		if n.Type() == "TABLE_FUNCTION" {
			found = slices.Concat(found, slices.Concat(mapped(n.Child("function").Arguments(), fs.findClockTerms)...))
			return false
		}
		if !fs.isClockTerm(n) {
			return true
		}
		found = append(found, n)
		return false
	})
	return found
}

func (fs Functions) isClockTerm(tree sqlast.Node) bool {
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

// clockTermsOf returns the clock terms in a tree, and a copy of it that reads their values at the last run.
func (b *binder) clockTermsOf(tree sqlast.Node) (clockTerms []*clockTerm, before sqlast.Node) {
	if !b.volatile {
		return nil, nil
	}
	before = tree.Clone()
	for _, part := range b.query.Functions.findClockTerms(before) {
		shape := part.Shape()
		if b.clockTerms[shape] == nil {
			b.clockTerms[shape] = &clockTerm{expr: b.printLater(&expr{tree: part.Clone()}), variable: fmt.Sprint("weir_clock_", len(b.clockTerms))}
		}
		clockTerms = append(clockTerms, b.clockTerms[shape])
		part.Become(sqlast.Call("getvariable", sqlast.Literal("STRING", b.clockTerms[shape].variable)))
	}
	return clockTerms, before
}

// noteClockTerms gives each node the clock terms that it reads for the used columns, and returns all of them.
func noteClockTerms(root node, used columns) (all []*clockTerm) {
	visit(root, func(n node) {
		own := outputOf(n).within(used)
		for _, input := range n.base().inputs {
			own = own.without(outputOf(input)...)
		}
		for _, e := range slices.Concat(conditionsOf(n), mapped(own, func(c *column) *expr { return c.def })) {
			if e != nil {
				n.base().clockTerms = append(n.base().clockTerms, e.clockTerms...)
			}
		}
		for _, m := range n.base().clockTerms {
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
