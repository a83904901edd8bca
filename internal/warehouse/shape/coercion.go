package shape

import (
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/sql/sqlast"
)

// This file finds the collation, if any, by which a source compares an expression.

// collated reports whether a comparison is of texts, of which one has a collation, and none a COLLATE.
func (c *collationRewriter) collated(operands []sqlast.Node) bool {
	named := false
	for _, operand := range operands {
		operand.Walk(func(n sqlast.Node) bool {
			named = named || n.Class() == "COLLATE"
			return !named
		})
	}
	return !named && slices.ContainsFunc(c.collatingColumns(connector.ColumnOnly, operands...), hasCollation) &&
		!slices.ContainsFunc(operands, func(n sqlast.Node) bool { return !isText(n) && !isNull(n) && c.typeOf(n) != change.Varchar })
}

func hasCollation(column connector.Column) bool { return column.Collation.Name != "" }

// collatingColumns returns the columns whose collations apply to some expressions. Only a collation of at least the needed scope counts.
func (c *collationRewriter) collatingColumns(needed connector.CollationScope, expressions ...sqlast.Node) (columns []connector.Column) {
	for _, n := range expressions {
		column, ok := c.columnAt(n)
		if ok && column.Collation != (connector.Collation{}) && column.Collation.CollationScope >= needed {
			columns = append(columns, column)
		}
		inner := c.amongChoices(max(needed, connector.ThroughChoice), choicesOf(n))
		if inner == nil {
			inner = c.collatingColumns(connector.ThroughAll, n.Children()...)
		}
		if len(inner) > 0 && c.carriesText(n) {
			columns = append(columns, inner...)
		}
	}
	return columns
}

// choicesOf returns the values among which a COALESCE, NULLIF or CASE chooses, and nil for any other node.
func choicesOf(n sqlast.Node) (choices []sqlast.Node) {
	if n.Type() == "OPERATOR_COALESCE" {
		return n.List("children")
	}
	if n.Function() == "nullif" && len(n.Arguments()) == 2 {
		return n.Arguments()[:1]
	}
	if n.Class() != "CASE" {
		return nil
	}
	for _, check := range n.List("case_checks") {
		choices = append(choices, check.Child("then_expr"))
	}
	return append(choices, n.Child("else_expr"))
}

// amongChoices is collatingColumns, or nil if a choice is plain text and no constant: that makes the whole plain text.
func (c *collationRewriter) amongChoices(needed connector.CollationScope, choices []sqlast.Node) (columns []connector.Column) {
	for _, choice := range choices {
		own := c.collatingColumns(needed, choice)
		if own == nil && !isText(choice) && !isNull(choice) {
			return nil
		}
		columns = append(columns, own...)
	}
	return columns
}

// carriesText is false for a part of an expression through which no collation passes, such as a test or a length.
func (c *collationRewriter) carriesText(n sqlast.Node) bool {
	if n.Class() == "" || n.Class() == "LAMBDA" {
		return true
	}
	t := c.typeOf(n)
	return t == "" || t == change.JSON || strings.Contains(string(t), string(change.Varchar))
}

func (c *collationRewriter) columnAt(n sqlast.Node) (connector.Column, bool) {
	if path := n.Path(); n.Class() == "COLUMN_REF" && len(path) == 1 && c.columnIndex(path[0]) >= 0 {
		return c.Table.Columns[c.columnIndex(path[0])], true
	}
	return connector.Column{}, false
}

// operand returns the zero value for a text that takes the rule of what it is compared with.
func (c *collationRewriter) operand(n sqlast.Node) connector.Operand {
	if column, ok := c.columnAt(n); ok {
		return connector.Operand{Column: column.Spelled()}
	}
	return c.derivedFrom(n)
}

// derivedFrom returns an operand with the one collation that the source takes for some expressions, and fails if it takes none.
func (c *collationRewriter) derivedFrom(expressions ...sqlast.Node) connector.Operand {
	columns := c.collatingColumns(connector.ColumnOnly, expressions...)
	if len(columns) == 0 {
		return connector.Operand{}
	}
	chosen := columns[0]
	for _, other := range columns {
		switch c.prevailing(chosen, other) {
		case other.Spelled():
			chosen = other
		case "":
			c.err = fault.Invalidf("this mixes %s and %s, which the source compares by different rules", chosen.Name, other.Name).Fix(bytewise, other.Name)
		}
	}
	return connector.Operand{Column: chosen.Spelled(), Derived: true}
}

func (c *collationRewriter) prevailing(a, b connector.Column) string {
	if coercer, ok := c.Table.Collator.(connector.Coercer); ok {
		return coercer.Prevailing(c.Table.AsInSource(), a.Spelled(), b.Spelled())
	}
	if a.Collation == b.Collation {
		return a.Spelled()
	}
	return ""
}
