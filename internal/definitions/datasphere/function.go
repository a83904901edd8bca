package datasphere

import (
	"regexp"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/project/yamledit"
)

// renamed are the functions whose names DuckDB has for something else, and weir with HANA_ in front.
var renamed = []string{"weekday", "quarter", "dayname", "monthname", "week"}

// differing finds a call that gives another result in DuckDB than in HANA.
var differing = regexp.MustCompile(`(?i)\b(` + strings.Join(renamed, "|") + `|concat|greatest|least)\s*\(`)

// asTyped returns SQL that an export has only as text, and notes what it means differently in weir.
func (c *converter) asTyped(sql string) string {
	for _, call := range differing.FindAllStringSubmatch(sql, -1) {
		c.note("%s gives another result than in HANA; see docs/transform/hana-functions.md", strings.ToUpper(call[1]))
	}
	return sql
}

// call writes a function so that it gives HANA's result.
func (p *printer) call(e *value) string {
	name, arguments := e.Get("func").String(), e.Get("args")
	switch folded := ident.Fold(name); {
	case !plainName.MatchString(name) || arguments != nil && arguments.Kind != yamledit.List:
		return p.fail("it calls %.40s in a way that weir does not know", name)
	case slices.Contains(clockFunctions, folded):
		return folded
	case slices.Contains(renamed, folded):
		name = "HANA_" + name
	case len(items(arguments)) == 0:
	case folded == "st_geomfromtext" || folded == "st_geomfromwkt":
		p.note(spatialNote)
		return p.operand(first(arguments))
	case folded == "concat":
		return "(" + strings.Join(p.operands(arguments), " || ") + ")"
	case folded == "greatest" || folded == "least":
		// A list, as it names each argument once: nested calls would otherwise double the text at each level.
		return "list_reduce([" + p.expressions(arguments) + "], lambda x, y: if(x is null or y is null, null, " + folded + "(x, y)))"
	}
	sql := name + "(" + p.expressions(arguments) + ")"
	if over := e.Get("xpr"); over != nil {
		sql += " " + p.tokens(withNullsFirst(over))
	}
	return sql
}

func (p *printer) operands(all *value) (operands []string) {
	for _, e := range items(all) {
		operands = append(operands, p.operand(e))
	}
	return operands
}

// withNullsFirst returns a window with NULLS FIRST on each ascending term of its order, where HANA has them.
func withNullsFirst(window *value) *value {
	var row []*value
	depth, orderDepth, placed := 0, -1, false
	endTerm := func() {
		if depth == orderDepth && !placed {
			row = append(row, yamledit.Text("nulls first"))
		}
		placed = false
	}
	for _, token := range items(window) {
		words := strings.Fields(ident.Fold(token.String()))
		switch word := append(words, "")[0]; {
		case orderDepth < 0 && token.Get("func") == nil && token.Get("xpr") != nil:
			token = token.With("xpr", withNullsFirst(token.Get("xpr")), 0)
		case word == "(":
			depth++
		case word == "order":
			orderDepth, placed = depth, false
		case word == "desc" || word == "nulls":
			placed = true
		case word == ",":
			endTerm()
		case word == ")" || word == "rows" || word == "range" || word == "groups":
			endTerm()
			if depth == orderDepth {
				orderDepth = -1
			}
			if word == ")" {
				depth--
			}
		}
		row = append(row, token)
	}
	endTerm()
	return list(row...)
}
