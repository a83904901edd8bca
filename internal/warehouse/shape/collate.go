package shape

import (
	"context"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

// collationRewriter rewrites a condition so that the source decides its comparisons of text that has a collation.
type collationRewriter struct {
	*binder
	ctx context.Context
	err error
}

// collate returns a condition's SQL, in which the source decides each comparison of collated text. It leaves the tree as it is.
func (b *binder) collate(ctx context.Context, condition column) (string, error) {
	if !slices.ContainsFunc(condition.reads, func(name string) bool { return hasCollation(b.Table.Columns[b.columnIndex(name)]) }) {
		return condition.value, nil
	}
	c, tree := &collationRewriter{binder: b, ctx: ctx}, condition.tree.Clone()
	tree.Walk(c.visit)
	return c.print(tree), c.err
}

func (c *collationRewriter) visit(n sqlast.Node) bool {
	c.desugar(n)
	operands := operandsOf(n)
	if c.err != nil || !c.collated(operands) {
		return c.err == nil
	}
	tests := simplified(n)
	if tests == nil {
		c.delegate(n, c.operand)
		return c.err == nil
	}
	n.Become(tests)
	if _, coerces := c.Table.Collator.(connector.Coercer); !coerces || len(operands) == 2 {
		return c.visit(n)
	}
	common := c.derivedFrom(operands...)
	for _, test := range n.List("children") {
		c.delegate(test, func(sqlast.Node) connector.Operand { return common })
	}
	return c.err == nil
}

// operandsOf returns those of a comparison or a LIKE, and nil for any other node.
func operandsOf(n sqlast.Node) []sqlast.Node {
	switch {
	case n.Class() == "COMPARISON":
		return []sqlast.Node{n.Child("left"), n.Child("right")}
	case n.Class() == "BETWEEN":
		return []sqlast.Node{n.Child("input"), n.Child("lower"), n.Child("upper")}
	case n.Type() == "COMPARE_IN":
		return n.List("children")
	case n.Function() == "~~", n.Function() == "!~~":
		return n.Arguments()
	case n.Function() == "like_escape" && len(n.Arguments()) == 3 && isText(n.Arguments()[2]):
		return n.Arguments()[:2]
	}
	return nil
}

func isText(n sqlast.Node) bool { return n.Child("literal").Text("kind") == "STRING" }

func isNull(n sqlast.Node) bool { return n.Child("literal").Text("kind") == "NULL_LITERAL" }

// simplified rewrites a test with only the operators of a connector.Comparison. It returns nil if the test has no others.
func simplified(n sqlast.Node) sqlast.Node {
	operands := operandsOf(n)
	compare := func(kind string, right int) sqlast.Node {
		return sqlast.Compare(kind, operands[0].Clone(), operands[right].Clone())
	}
	not := func(test sqlast.Node) sqlast.Node { return sqlast.Operator("OPERATOR_NOT", test) }
	switch kind := n.Type(); {
	case kind == "COMPARE_NOTEQUAL":
		return not(compare("COMPARE_EQUAL", 1))
	case kind == "COMPARE_DISTINCT_FROM":
		return not(compare("COMPARE_NOT_DISTINCT_FROM", 1))
	case kind == "COMPARE_NOT_DISTINCT_FROM":
		bothNull := sqlast.Conjunction("CONJUNCTION_AND", sqlast.Operator("OPERATOR_IS_NULL", operands[0]), sqlast.Operator("OPERATOR_IS_NULL", operands[1]))
		return sqlast.Operator("OPERATOR_COALESCE", compare("COMPARE_EQUAL", 1), bothNull)
	case kind == "COMPARE_BETWEEN":
		return sqlast.Conjunction("CONJUNCTION_AND", compare("COMPARE_GREATERTHANOREQUALTO", 1), compare("COMPARE_LESSTHANOREQUALTO", 2))
	case kind == "COMPARE_IN" && slices.ContainsFunc(operands[1:], func(item sqlast.Node) bool { return !isText(item) }):
		var tests []sqlast.Node
		for i := range operands[1:] {
			tests = append(tests, compare("COMPARE_EQUAL", i+1))
		}
		return sqlast.Conjunction("CONJUNCTION_OR", tests...)
	case n.Function() == "!~~":
		like := n.Clone()
		like.SetPath("~~")
		return not(like)
	}
	return nil
}

// delegate turns a test into the call of a comparison.
func (c *collationRewriter) delegate(n sqlast.Node, operand func(sqlast.Node) connector.Operand) {
	operands, test := operandsOf(n), &comparison{table: c.Table.AsInSource()}
	switch operators, compares := comparisons[n.Type()]; {
	case compares && isText(operands[0]):
		test.Operator = operators[1]
		slices.Reverse(operands)
	case compares:
		test.Operator = operators[0]
	case n.Type() == "COMPARE_IN":
		test.Operator = connector.In
	case n.Function() == "like_escape":
		test.Operator, test.escape = connector.Like, n.Arguments()[2].Child("literal").Text("text")
	default:
		test.Operator = connector.Like
	}
	test.Left, test.Right = operand(operands[0]), operand(operands[1])
	if test.Left.Column == "" {
		test.Left = connector.Operand{Column: test.Right.Column, Derived: true, Computed: !isText(operands[0])}
	} else if test.Right.Column == "" {
		test.Right = connector.Operand{Column: test.Left.Column, Derived: true, Computed: !isText(operands[1])}
	}
	right := "''"
	if isText(operands[1]) {
		for _, item := range operands[1:] {
			test.Constants = append(test.Constants, item.Child("literal").Text("text"))
		}
	} else {
		right = c.print(operands[1])
	}
	call := duck.Call(test.name(), c.print(operands[0]), right)
	if c.err != nil {
		return
	}
	// A test that the source refuses shows now, and not at the first row that a load has left to it.
	_, c.err = test.ask(c.ctx, [][2]string{{}})
	if c.err != nil {
		return
	}
	c.shape.comparisons = append(c.shape.comparisons, test)
	c.replace(n, call)
}

func (c *collationRewriter) print(n sqlast.Node) string {
	if c.err != nil {
		return ""
	}
	var printed []string
	printed, c.err = sqlast.PrintExpressions(c.ctx, c.conn, []sqlast.Node{n})
	return "(" + strings.Join(printed, "") + ")"
}

// typeOf returns "" for what can't be bound by itself, such as the parameter of a lambda.
func (c *collationRewriter) typeOf(n sqlast.Node) change.Type {
	described, err := c.conn.Describe(c.ctx, "select "+c.print(n)+" from "+c.emptySource())
	if err != nil {
		return ""
	}
	return described[0].Type
}
