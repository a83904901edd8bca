package datasphere

import (
	"regexp"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/project/yamledit"
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// bareWord matches the keywords and operators that a tree holds as text.
	bareWord = regexp.MustCompile(`^([A-Za-z_]+( [A-Za-z_]+)*|[-+*/%(),=<>]|<>|!=|<=|>=|\|\|)$`)
	number   = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)
)

func (c *converter) identifier(name string) string {
	if plainName.MatchString(name) && !c.Keywords[ident.Fold(name)] {
		return name
	}
	return ident.Quote(name)
}

func (p *printer) word(word string) string {
	if !bareWord.MatchString(word) {
		return p.fail("its query has %.40q, which weir does not know", word)
	}
	return strings.ToLower(word)
}

// tokens writes a row of words and expressions, with each branch of a CASE on a line.
func (p *printer) tokens(row *value) string {
	var sql strings.Builder
	previous := "("
	for _, token := range items(row) {
		next := p.operand(token)
		switch word := token.Kind == yamledit.Scalar; {
		case word && (next == "when" || next == "else"):
			sql.WriteString("\n  ")
		case word && next == "end":
			sql.WriteString("\n")
		case previous != "(" && (!word || next != ")" && next != ","):
			sql.WriteString(" ")
		}
		sql.WriteString(next)
		previous = next
	}
	return sql.String()
}

// operand is expression, in parentheses where what stands around it could bind more tightly.
func (p *printer) operand(e *value) string {
	if row := items(e.Get("xpr")); len(row) > 1 && e.Get("func") == nil && e.Get("cast") == nil {
		return "(" + p.expression(e) + ")"
	}
	return p.expression(e)
}

func (p *printer) expressions(all *value) string {
	var parts []string
	for _, e := range items(all) {
		parts = append(parts, p.expression(e))
	}
	return strings.Join(parts, ", ")
}

// truncating are the casts in which HANA cuts a fraction off, where DuckDB would round.
var truncating = map[string]string{"smallint": "TO_SMALLINT", "integer": "TO_INTEGER", "bigint": "TO_BIGINT"}

func (p *printer) expression(e *value) string {
	sql, cast := p.uncast(e), e.Get("cast")
	if cast == nil {
		return sql
	}
	kind, err := p.typeOf(cast)
	switch digits, decimal := strings.CutPrefix(kind, "decimal("); {
	case err != nil:
		return p.fail("%v", err)
	case truncating[kind] != "":
		return truncating[kind] + "(" + sql + ")"
	case kind == "varchar" && number.MatchString(cast.Get("length").String()):
		return "left(cast(" + sql + " as varchar), " + cast.Get("length").String() + ")"
	case decimal:
		return "TO_DECIMAL(" + sql + ", " + strings.Replace(digits, ",", ", ", 1)
	}
	return "cast(" + sql + " as " + kind + ")"
}

func (p *printer) uncast(e *value) string {
	switch {
	case e != nil && e.Kind == yamledit.Scalar:
		return p.word(e.Text)
	case isTrue(e.Get("param")):
		return "$" + p.word(first(e.Get("ref")).String())
	case e.Get("ref") != nil:
		return p.column(items(e.Get("ref")))
	case e.Get("val") != nil:
		return p.constant(e.Get("val"), e.Get("literal").String())
	case e.Get("func") != nil:
		return p.call(e)
	case e.Get("xpr") != nil:
		return p.tokens(e.Get("xpr"))
	case e.Get("list") != nil:
		return "(" + p.expressions(e.Get("list")) + ")"
	}
	p.nested++
	defer func() { p.nested-- }()
	return p.subquery(e)
}

// clockFunctions are the names that a tree has as columns, and SQL as functions.
var clockFunctions = []string{"current_date", "current_time", "current_timestamp", "current_utcdate", "current_utctime", "current_utctimestamp"}

func (p *printer) column(ref []*value) string {
	var names []string
	for i, step := range ref {
		switch name := step.String(); {
		case name == "" || strings.HasPrefix(name, "$") && name != "$projection":
			return p.fail("its query names %.80s, which weir does not know", list(ref...).JSON())
		case len(ref) == 1 && slices.Contains(clockFunctions, ident.Fold(name)):
			return ident.Fold(name)
		case i == 0 && len(ref) > 1 && (name == p.onlyTable || name == "$projection"):
		default:
			names = append(names, p.identifier(name))
		}
	}
	return strings.Join(names, ".")
}

func (p *printer) constant(v *value, literal string) string {
	switch {
	case v.Kind == yamledit.Null:
		return "null"
	case v.Kind != yamledit.Scalar:
		return p.fail("its query has the constant %.80s, which weir does not know", v.JSON())
	case v.Bare || literal == "number" && number.MatchString(v.Text):
		return v.Text
	case literal == "x":
		return "from_hex(" + literalOf(v.Text) + ")"
	case literal == "date" || literal == "time" || literal == "timestamp":
		return literal + " " + literalOf(v.Text)
	}
	return literalOf(v.Text)
}

// literalOf keeps a line break out of a constant, where indenting would change it.
func literalOf(text string) string {
	if !strings.ContainsAny(text, "\r\n") {
		return ident.Literal(text)
	}
	return "(" + strings.NewReplacer("\n", "' || chr(10) || '", "\r", "' || chr(13) || '").Replace(ident.Literal(text)) + ")"
}
