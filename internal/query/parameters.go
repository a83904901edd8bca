package query

import (
	"regexp"
	"slices"

	"weir/internal/change"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/sqlast"
)

// WithParameters has the catalog bind SQL for these values, which whoever runs the SQL still has to pass.
func (c *Catalog) WithParameters(parameters project.Parameters) *Catalog {
	c.parameters = parameters
	return c
}

var (
	arithmetic = []string{"+", "-", "*", "/", "//", "%", "**", "^"}
	number     = regexp.MustCompile(`^[-+]?(\d*)(?:\.(\d+))?$`)
	date       = regexp.MustCompile(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:[\d.]+)?)?$`)
)

// typeOperands gives a parameter that is calculated with the type of its value.
// As text it would be ambiguous, or be rounded to the other operand's digits.
func typeOperands(tree sqlast.Node, parameters project.Parameters) {
	if len(parameters) == 0 {
		return
	}
	tree.Walk(func(n sqlast.Node) bool {
		if !slices.Contains(arithmetic, n.Function()) {
			return true
		}
		for _, operand := range n.Arguments() {
			if value, ok := parameters.Lookup(operand.Text("identifier")); ok && operand.Class() == "PARAMETER" {
				castByValue(operand, value)
			}
		}
		return true
	})
}

// castByValue takes the empty text for a whole number, so that SQL whose defaults are empty can be checked.
func castByValue(operand sqlast.Node, value string) {
	digits, moment := number.FindStringSubmatch(value), date.FindStringSubmatch(value)
	switch {
	case moment != nil && moment[1] == "":
		operand.CastTo("DATE")
	case moment != nil:
		operand.CastTo("TIMESTAMP")
	case digits == nil:
	case digits[2] == "" && len(digits[1]) <= 9:
		operand.CastTo("INTEGER")
	case digits[2] == "" && len(digits[1]) <= 18:
		operand.CastTo("BIGINT")
	case len(digits[1]+digits[2]) <= change.MaxPrecision:
		operand.CastTo("DECIMAL", len(digits[1]+digits[2]), len(digits[2]))
	}
}

// CheckParameters refuses a $NAME that has no value.
func (b *Bound) CheckParameters(parameters project.Parameters) error {
	names := parameters.Names()
	var check func(path []sqlast.Node) error
	check = func(path []sqlast.Node) error {
		n := path[len(path)-1]
		if n.Class() == "PARAMETER" && ident.Index(names, n.Text("identifier")) < 0 {
			return b.locate(path, fault.Invalidf("there is no parameter %s", n.Text("identifier")).
				Fix("%s", ident.Suggest(n.Text("identifier"), names, "declare it under parameters:")))
		}
		for _, child := range n.Children() {
			if err := check(append(path, child)); err != nil {
				return err
			}
		}
		return nil
	}
	return check([]sqlast.Node{b.Tree})
}
