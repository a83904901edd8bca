package shape

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/sqlast"
)

var spelledNumber = regexp.MustCompile(`^[-+]?[\d.]+([eE][-+]?\d{1,2})?$`)

// unquoteNumbers makes a number of each quoted one that is compared with a column of fewer decimal places.
// DuckDB would round it to the column's type, so that n > '9.5' left out 10.
func (b *binder) unquoteNumbers(tree sqlast.Node) {
	tree.Walk(func(n sqlast.Node) bool {
		operands := comparedIn(n)
		for _, operand := range operands {
			scale, ok := b.scaleOf(operand)
			if !ok {
				continue
			}
			for _, other := range operands {
				literal := other.Child("literal")
				if plain, places := plainNumber(literal.Text("text")); literal.Text("kind") == "STRING" && places > scale {
					other.Become(sqlast.Literal("NUMERIC", plain))
				}
			}
		}
		return true
	})
}

// plainNumber returns a number without an exponent, and the decimal places that it needs. Other text needs none.
func plainNumber(text string) (plain string, places int) {
	text = strings.TrimSpace(text)
	if !spelledNumber.MatchString(text) {
		return "", 0
	}
	number, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", 0
	}
	places, _ = number.FloatPrec()
	return number.FloatString(places), places
}

// comparedIn returns the operands of a comparison, and nothing for any other node.
func comparedIn(n sqlast.Node) []sqlast.Node {
	if strings.HasPrefix(n.Type(), "COMPARE_") {
		return n.Children()
	}
	return nil
}

// scaleOf returns the decimal places of a node that is a source's column of exact numbers.
func (b *binder) scaleOf(n sqlast.Node) (scale int, ok bool) {
	if n.Class() != "COLUMN_REF" || len(n.Path()) != 1 {
		return 0, false
	}
	i := b.columnIndex(n.Path()[0])
	if i < 0 {
		return 0, false
	}
	t := b.shape.Source.Columns[i].Type
	_, scale, decimal := t.Digits()
	return scale, decimal || slices.Contains([]change.Type{change.SmallInt, change.Integer, change.BigInt}, t)
}

// CheckType refuses to turn a column of numbers or times into text, if the filter or an expression depends on its type.
func (s *Shape) CheckType(c connector.Column) error {
	had := s.Source.Schema()
	i := had.Index(c.Name)
	if i < 0 || c.Type != change.Varchar {
		return nil
	}
	was := had.Columns[i].Type
	_, _, decimal := was.Digits()
	timed := slices.Contains([]change.Type{change.Timestamp, change.TimestampTZ, change.Time, change.Interval}, was)
	uncast := func(own column) bool { return readsUncast(own.tree, c.Name) }
	if !decimal && !timed || !uncast(s.filter) && !slices.ContainsFunc(s.columns, uncast) {
		return nil
	}
	if timed {
		return fault.New("%s: column %s has values that no %s holds, such as those finer than a microsecond, and as text it would mean something else in the filter or an expression", s.Source.Ref, c.Name, was).
			Fix("cast the column there, as in cast(%s as %s)", c.Name, ident.Fold(string(was)))
	}
	return fault.New("%s: column %s has values that no decimal holds, such as NaN or more than 38 digits, and as text it would mean something else in the filter or an expression", s.Source.Ref, c.Name).
		Fix("correct those values in the source, or cast the column there, as in %s::double", c.Name)
}

// readsUncast reports whether an expression's result may depend on a column's type.
func readsUncast(tree sqlast.Node, column string) (reads bool) {
	isColumn := func(n sqlast.Node) bool { return len(n.Path()) > 0 && sqlast.SameName(n.Path()[0], column) }
	tree.Walk(func(n sqlast.Node) bool {
		if n.Class() == "CAST" || n.Type() == "OPERATOR_IS_NULL" || n.Type() == "OPERATOR_IS_NOT_NULL" {
			return !slices.ContainsFunc(n.Children(), func(child sqlast.Node) bool { return child.Class() == "COLUMN_REF" && isColumn(child) })
		}
		reads = reads || isColumn(n) && (n.Class() == "COLUMN_REF" || len(n.Path()) > 1)
		return true
	})
	return reads
}
