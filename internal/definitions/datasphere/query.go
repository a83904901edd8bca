package datasphere

import (
	"cmp"
	"slices"
	"strings"
)

// printer writes a query tree (CQN) as SQL. It keeps the first thing that it can't write.
type printer struct {
	*converter
	// currentRows has a delta table read by its current rows, and dropped are the columns that those lack.
	currentRows bool
	dropped     []string
	// onlyTable is the name of the one table of the query at hand, which its columns need not repeat.
	onlyTable string
	// nested counts the expressions around that query, whose columns it may name.
	nested int
	err    error
}

// queryOf returns a view's SQL. With whole it reads current rows in place of changes, which weir follows by itself.
func (c *converter) queryOf(d *value, whole bool) (string, error) {
	if d.Get("query") == nil {
		c.note("the export has its SQL only as text, which is taken as it is")
		return c.asTyped(strings.TrimRight(typedSQL(d), "; \t\r\n")), nil
	}
	p := &printer{converter: c, currentRows: whole}
	sql := p.query(d.Get("query"))
	return sql, p.err
}

func typedSQL(d *value) string {
	return strings.ReplaceAll(d.Get("@DataWarehouse.sqlEditor.query").String(), "\r\n", "\n")
}

func hasQuery(d *value) bool { return d.Get("query") != nil || typedSQL(d) != "" }

func (p *printer) fail(format string, args ...any) string {
	if p.err == nil {
		p.err = refuse(format, args...)
	}
	return ""
}

func indent(sql string) string { return "  " + strings.ReplaceAll(sql, "\n", "\n  ") }

func (p *printer) subquery(q *value) string { return "(\n" + indent(p.query(q)) + "\n)" }

func (p *printer) query(q *value) string {
	if s := q.Get("SELECT"); s != nil {
		return p.selection(s)
	}
	set := q.Get("SET")
	operator := cmp.Or(set.Get("op").String(), "union")
	if len(items(set.Get("args"))) == 0 || !slices.Contains([]string{"union", "except", "intersect", "minus"}, operator) {
		return p.fail("its query has a part that weir does not know: %.80s", q.JSON())
	}
	operator = strings.Replace(operator, "minus", "except", 1)
	if isTrue(set.Get("all")) {
		operator += " all"
	}
	var parts []string
	for _, operand := range items(set.Get("args")) {
		if s := operand.Get("SELECT"); s != nil && s.Get("orderBy") == nil && s.Get("limit") == nil {
			parts = append(parts, p.selection(s))
		} else {
			parts = append(parts, p.subquery(operand))
		}
	}
	return strings.Join(parts, "\n"+operator+"\n") + p.orderAndLimit(set)
}

// clauses are the keys of a selection that the printer heeds.
var clauses = []string{"from", "columns", "mixin", "excluding", "distinct", "all", "where", "groupBy", "having", "orderBy", "limit", "elements"}

func (p *printer) selection(s *value) string {
	for _, key := range keys(s) {
		if !slices.Contains(clauses, key) {
			return p.fail("its query has %s, which weir does not know", key)
		}
	}
	defer func(outer string) { p.onlyTable = outer }(p.onlyTable)
	from := s.Get("from")
	source := p.source(from)
	p.onlyTable = ""
	if from.Get("join") == nil && p.nested == 0 {
		p.onlyTable = aliasOf(from)
	}
	sql := "select"
	if isTrue(s.Get("distinct")) {
		sql += " distinct"
	}
	sql += "\n" + indent(strings.Join(p.columns(s), ",\n")) + "\nfrom " + source
	if where := s.Get("where"); len(items(where)) > 0 {
		sql += "\nwhere " + p.tokens(where)
	}
	if groups := p.expressions(s.Get("groupBy")); groups != "" {
		sql += "\ngroup by " + groups
	}
	if having := s.Get("having"); len(items(having)) > 0 {
		sql += "\nhaving " + p.tokens(having)
	}
	// In ORDER BY a bare name means the result's column, which may be another.
	p.onlyTable = ""
	return sql + p.orderAndLimit(s)
}

func (p *printer) columns(s *value) (columns []string) {
	for _, column := range items(s.Get("columns")) {
		ref, alias := items(column.Get("ref")), column.Get("as").String()
		var last string
		if len(ref) > 0 {
			last = ref[len(ref)-1].String()
		}
		switch {
		case len(ref) > 0 && p.isAssociation(s, last):
			p.note("the association %s is left out", last)
		case len(ref) > 0 && slices.Contains(p.dropped, last):
		case alias != "" && (alias != last || column.Get("cast") != nil):
			columns = append(columns, p.expression(column)+" as "+p.identifier(alias))
		case last != "" && column.Get("cast") != nil:
			columns = append(columns, p.expression(column)+" as "+p.identifier(last))
		default:
			columns = append(columns, p.expression(column))
		}
	}
	if len(items(s.Get("columns"))) == 0 {
		columns = []string{"*"}
	}
	if excluded := items(s.Get("excluding")); len(excluded) > 0 && slices.Contains(columns, "*") {
		names := make([]string, len(excluded))
		for i, name := range excluded {
			names[i] = p.identifier(name.String())
		}
		columns[slices.Index(columns, "*")] = "* exclude (" + strings.Join(names, ", ") + ")"
	}
	return columns
}

// isAssociation reports whether a selection hands on an association of its own, or of a table that it reads.
func (p *printer) isAssociation(s *value, name string) bool {
	var has func(from *value) bool
	has = func(from *value) bool {
		if inner := from.Get("SELECT"); inner != nil {
			return p.isAssociation(inner, name)
		}
		return isAssociation(at(p.byName[first(from.Get("ref")).String()], "elements", name)) || slices.ContainsFunc(items(from.Get("args")), has)
	}
	return at(s, "mixin", name) != nil || has(s.Get("from"))
}

func (p *printer) orderAndLimit(s *value) (sql string) {
	var order []string
	for _, item := range items(s.Get("orderBy")) {
		// HANA takes NULL for the least value.
		sort, nulls := cmp.Or(item.Get("sort").String(), "asc"), item.Get("nulls").String()
		if nulls == "" && sort == "asc" {
			nulls = "first"
		}
		order = append(order, p.expression(item)+" "+p.word(sort)+" nulls "+p.word(cmp.Or(nulls, "last")))
	}
	if len(order) > 0 {
		sql += "\norder by " + strings.Join(order, ", ")
	}
	for _, clause := range [][2]string{{"rows", "limit"}, {"offset", "offset"}} {
		if count := at(s, "limit", clause[0]); count != nil {
			sql += "\n" + clause[1] + " " + p.expression(count)
		}
	}
	return sql
}

// aliasOf returns the name by which a query's columns know one of its tables.
func aliasOf(from *value) string {
	name := first(from.Get("ref")).String()
	return cmp.Or(from.Get("as").String(), name[strings.LastIndexByte(name, '.')+1:])
}

func (p *printer) source(from *value) string {
	switch ref := items(from.Get("ref")); {
	case from.Get("join") != nil:
		return p.join(from)
	case len(ref) == 1 && ref[0].String() != "":
		return p.table(ref[0].String(), aliasOf(from))
	case len(ref) > 0:
		return p.fail("it reads a view with input parameters, or follows an association")
	case from.Get("as") != nil:
		return p.subquery(from) + " as " + p.identifier(from.Get("as").String())
	}
	return p.subquery(from)
}

func (p *printer) table(name, alias string) string {
	read, suffix := p.activeSide(name), ""
	if read != name && p.currentRows {
		p.dropped = append(p.dropped, changeColumns(p.byName[name])...)
	} else if read != name {
		suffix = "_Delta"
	}
	table := p.nameOf(read).Suffixed(suffix)
	sql := p.identifier(table.Name)
	if table.Space != p.Space {
		sql = p.identifier(table.Space) + "." + sql
	}
	if alias != table.Name {
		sql += " as " + p.identifier(alias)
	}
	return sql
}

func (p *printer) join(from *value) string {
	kind, operands := from.Get("join").String(), items(from.Get("args"))
	if len(operands) != 2 || !slices.Contains([]string{"inner", "left", "right", "full", "cross"}, kind) {
		return p.fail("it has a join that weir does not know: %s", kind)
	}
	left, right := p.source(operands[0]), p.source(operands[1])
	if operands[1].Get("join") != nil {
		right = "(\n" + indent(right) + "\n)"
	}
	sql := left + "\n" + kind + " join " + right
	if on := from.Get("on"); len(items(on)) > 0 {
		defer func(outer string) { p.onlyTable = outer }(p.onlyTable)
		p.onlyTable = ""
		sql += "\n  on " + p.tokens(on)
	}
	return sql
}
