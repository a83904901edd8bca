package shape

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/sql/sqlast"
)

// desugar rewrites SQL that compares collated texts without saying so into plain comparisons, which the source can decide.
func (c *collationRewriter) desugar(n sqlast.Node) {
	operands, arguments := operandsOf(n), n.Arguments()
	switch {
	case n.Function() == "nullif" && len(arguments) == 2 && c.collated(arguments):
		c.replace(n, fmt.Sprintf("case when %[1]s = %[2]s then null else %[1]s end", c.print(arguments[0]), c.print(arguments[1])))
	case (n.Function() == "greatest" || n.Function() == "least") && c.collated(arguments):
		c.refuse(n.Function(), arguments)
	case len(operands) > 1 && !slices.ContainsFunc(operands, func(operand sqlast.Node) bool { return !isRowLike(operand, operands[0]) }):
		c.desugarRows(n, operands)
	}
}

// isRowLike reports whether a node is a row, such as (a, b), with as many fields as another.
func isRowLike(n, other sqlast.Node) bool {
	return n.Function() == "row" && len(n.Arguments()) == len(other.Arguments())
}

// desugarRows compares rows field by field, if some of those are collated.
func (c *collationRewriter) desugarRows(n sqlast.Node, rows []sqlast.Node) {
	var alternatives []string
	var collated []sqlast.Node
	for _, row := range rows[1:] {
		var tests []string
		for i, field := range row.Arguments() {
			pair := []sqlast.Node{rows[0].Arguments()[i], field}
			if collated == nil && c.collated(pair) {
				collated = pair
			}
			tests = append(tests, c.print(pair[0])+" = "+c.print(pair[1]))
		}
		alternatives = append(alternatives, strings.Join(tests, " and "))
	}
	switch equal := strings.Join(alternatives, " or "); {
	case collated == nil:
	case n.Type() == "COMPARE_EQUAL" || n.Type() == "COMPARE_IN":
		c.replace(n, equal)
	case n.Type() == "COMPARE_NOTEQUAL":
		c.replace(n, "not ("+equal+")")
	default:
		c.refuse("this comparison of rows", collated)
	}
}

func (c *collationRewriter) refuse(what string, operands []sqlast.Node) {
	if c.err != nil {
		return
	}
	columns := c.collatingColumns(connector.ColumnOnly, operands...)
	column := columns[slices.IndexFunc(columns, hasCollation)].Name
	c.err = fault.Invalidf("weir can't apply the source's collation of %s in %s", column, what).
		Fix(`compare it with =, < or >, or write %s collate "C" to compare byte by byte`, column)
}

// replace puts an expression in a node's place.
func (c *collationRewriter) replace(n sqlast.Node, expression string) {
	if c.err != nil {
		return
	}
	var query sqlast.Node
	query, c.err = sqlast.Parse(c.ctx, c.conn, "select "+expression)
	if c.err == nil {
		n.Become(query.List("select_list")[0])
	}
}
