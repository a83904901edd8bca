package steps

import (
	"regexp"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/query"
)

const providedPrefix = "_weir_"

// GroupColumn is the last column of a Python step's argument if that has groups. It numbers them, in the order of the rows.
const GroupColumn = providedPrefix + "group"

// ObjectName is the name by which queries read the object of a step that has a connection.
func ObjectName(s *Step) string { return providedPrefix + "object " + s.Name }

// ResultName is the name by which queries read what a Python step returned.
func ResultName(s *Step) string { return providedPrefix + "result " + s.Name }

// Query is some of a flow's steps as SQL.
type Query struct {
	SQL project.SQL
	// Objects are the steps whose ObjectName it reads, and Scripts those whose ResultName it reads.
	Objects, Scripts []*Step
	// Copies is set if it gives the rows of its one object or script as they are.
	Copies bool
}

// Provided returns the steps whose rows the query has to be given, by the names under which it reads them.
func (q Query) Provided() map[string]*Step {
	provided := map[string]*Step{}
	for _, s := range q.Objects {
		provided[ObjectName(s)] = s
	}
	for _, s := range q.Scripts {
		provided[ResultName(s)] = s
	}
	return provided
}

// Shared reports whether the object of a step is read by more than one query of a run: that of the output, and those of Python steps' arguments.
func (g *Graph) Shared(object *Step) bool {
	readers := 0
	for _, s := range g.order {
		if (!s.Python.IsZero() || !g.isRead(s)) && slices.Contains(g.Argument(s).Objects, object) {
			readers++
		}
	}
	return readers > 1
}

// Rows returns the query of a step's rows.
func (g *Graph) Rows(s *Step) Query { return g.query(s, s.Python.IsZero()) }

// Argument returns the query of the rows that a Python step takes. For any other step it is Rows.
func (g *Graph) Argument(s *Step) Query { return g.query(s, true) }

func (g *Graph) query(last *Step, operate bool) Query {
	q := Query{Copies: true}
	needed := map[*Step]bool{last: true}
	var parts [][]project.SQL
	for _, s := range slices.Backward(g.order) {
		if !needed[s] {
			continue
		}
		body := []project.SQL{at(s, "select "+pick(s.Distinct, "distinct ", "")+"* from "+ident.Quote(ResultName(s)))}
		if s.Python.IsZero() || s == last && operate {
			body = g.operation(s, false)
			for _, input := range g.inputs[s] {
				needed[input] = true
			}
			q.Copies = q.Copies && passes(s)
			if s.Connection != "" {
				q.Objects = append(q.Objects, s)
			}
		} else {
			q.Scripts, q.Copies = append(q.Scripts, s), q.Copies && !s.Distinct
		}
		if s != last {
			body = slices.Concat(texts(at(s, ident.Quote(s.Name)+" as (\n")), body, words("\n)"))
		}
		parts = append(parts, body)
	}
	slices.Reverse(parts)
	slices.Reverse(q.Objects)
	slices.Reverse(q.Scripts)
	whole := parts[len(parts)-1]
	if len(parts) > 1 {
		whole = slices.Concat(words("with "), joined(parts[:len(parts)-1], ",\n"), words("\n"), whole)
	}
	q.SQL = project.Compose(whole...)
	return q
}

// passes reports whether a step gives the rows of its input or object as they are.
func passes(s *Step) bool {
	return (s.From != "" && s.SQL.IsZero() || s.Connection != "") && s.Filter.IsZero() && !shapes(s)
}

// shapes reports whether a step does more than take rows and filter them.
func shapes(s *Step) bool {
	return s.Distinct || !s.Python.IsZero() || len(s.Select)+len(s.Aggregate)+len(s.GroupBy)+len(s.Deduplicate) > 0
}

// operation returns the SELECT of a step, which for Python is that of its argument. Alone, it names only the step's own inputs.
func (g *Graph) operation(s *Step, alone bool) []project.SQL {
	var mentioned []string
	if !alone {
		mentioned = qualifiers(s.Select, s.Aggregate, s.GroupBy, s.Deduplicate, s.OrderBy, texts(s.Filter))
	}
	from, filters := g.source(s, mentioned)
	list, tail := g.selectList(s)
	sql := slices.Concat(texts(at(s, "select "+pick(s.Distinct && s.Python.IsZero(), "distinct ", ""))), list, texts(at(s, "\nfrom ")), from)
	for i, filter := range filters {
		sql = append(sql, word(pick(i == 0, "\nwhere (", "\nand (")), filter, word(closing(filter)+")"))
	}
	if len(s.Deduplicate) > 0 && g.columns != nil {
		return slices.Concat(words("select * except ("+rankColumn+") from (\n"), sql, words("\n) where "+rankColumn+" = 1"))
	}
	return append(sql, tail...)
}

// selectList returns what a step selects, and the clauses after its WHERE.
func (g *Graph) selectList(s *Step) (list, tail []project.SQL) {
	list = words("*")
	switch {
	case !s.Python.IsZero():
		order := s.OrderBy
		if len(s.GroupBy) > 0 {
			list = slices.Concat(words("*, dense_rank() over (order by "), listed(s.GroupBy), words(") as "+GroupColumn))
			order = slices.Concat(words(GroupColumn), order)
		}
		return list, clause("\norder by ", order)
	case len(s.Select) > 0:
		return listed(s.Select), nil
	case len(s.GroupBy) > 0:
		var groups []project.SQL
		for _, item := range s.GroupBy {
			item.Text = trailingAlias.ReplaceAllString(item.Text, "")
			groups = append(groups, item)
		}
		// Those who think in SQL list the groups under aggregate too.
		unlisted := slices.DeleteFunc(slices.Clone(s.GroupBy), func(group project.SQL) bool {
			return slices.ContainsFunc(s.Aggregate, func(item project.SQL) bool { return strings.EqualFold(item.Text, group.Text) })
		})
		return listed(slices.Concat(unlisted, s.Aggregate)), clause("\ngroup by ", groups)
	case len(s.Aggregate) > 0:
		return listed(s.Aggregate), nil
	case len(s.Deduplicate) > 0 && g.columns != nil:
		return slices.Concat(words("*, "), rank(s, words("1")), words(" as "+rankColumn)), nil
	case len(s.Deduplicate) > 0:
		return list, slices.Concat(words("\nqualify "), rank(s, nil), words(" = 1"))
	}
	return list, nil
}

// rank numbers the rows that a step deduplicates, in its own order or else in the given one.
func rank(s *Step, order []project.SQL) []project.SQL {
	if len(s.OrderBy) > 0 {
		order = s.OrderBy
	}
	return slices.Concat(clause("row_number() over (partition by ", s.Deduplicate), clause(" order by ", order), words(")"))
}

var trailingAlias = regexp.MustCompile(`(?i)\s+as\s+("([^"]|"")+"|[\pL\w]+)$`)

// source returns a step's FROM clause, and the filters on it.
func (g *Graph) source(s *Step, mentioned []string) (from, filters []project.SQL) {
	name := " as " + ident.Quote(s.Name)
	switch {
	case !s.SQL.IsZero():
		from = slices.Concat(words("(\n"), ownQuery(g, s), words("\n)"+name))
	case s.Connection != "":
		from = words(ident.Quote(ObjectName(s)) + name)
	case s.Table.Name != "":
		from = words(s.Table.SQL() + name)
	case len(s.Union) > 0:
		branches := make([]string, len(s.Union))
		for i, input := range s.Union {
			branches[i] = "select " + g.aligned(input, s.Union) + " from " + ident.Quote(input)
		}
		from = words("(" + strings.Join(branches, pick(g.columns == nil, " union all by name ", " union all ")) + ")" + name)
	case len(s.Join) > 0:
		from = g.join(s, mentioned)
	case g.namesInnerTables(g.step(s.From), mentioned, true):
		input := g.step(s.From)
		from, filters = g.source(input, append(qualifiers(texts(input.Filter)), mentioned...))
	default:
		from = words(ident.Quote(s.From))
	}
	if !s.Filter.IsZero() {
		filters = append(filters, s.Filter)
	}
	return from, filters
}

// ownQuery returns the text of a sql step without a semicolon. It may call its input "input".
func ownQuery(g *Graph, s *Step) []project.SQL {
	sql := s.SQL
	if statements := query.Split(sql.Text); len(statements) == 1 {
		sql.Text = sql.Text[:strings.LastIndex(sql.Text, statements[0])+len(statements[0])]
	}
	if s.From == "" || g.step("input") != nil || !strings.Contains(ident.Fold(sql.Text), "input") {
		return texts(sql)
	}
	return texts(word("with input as (select * from "+ident.Quote(s.From)+") select * from (\n"), sql, word("\n)"))
}

func (g *Graph) join(s *Step, mentioned []string) []project.SQL {
	if mentioned != nil {
		mentioned = append(qualifiers(texts(s.Condition)), mentioned...)
	}
	side := func(name string) []project.SQL {
		if input := g.step(name); g.namesInnerTables(input, mentioned, false) {
			return slices.Concat(words("("), g.join(input, mentioned), words(")"))
		}
		return words(ident.Quote(name))
	}
	sql := slices.Concat(side(s.Join[0]), texts(at(s, " "+s.Type+" join ")), side(s.Join[1]))
	switch {
	case len(s.Using) > 0:
		return append(sql, word(" using ("+ident.QuoteList(s.Using)+")"))
	case !s.Condition.IsZero():
		return append(sql, word(" on ("), s.Condition, word(closing(s.Condition)+")"))
	}
	return sql
}

// namesInnerTables reports whether expressions name the steps above an input, as vendors.name does after a
// join. Then the input is written out in its reader's FROM clause, which only a join or a filter can be.
func (g *Graph) namesInnerTables(input *Step, mentioned []string, filtered bool) bool {
	transparent := len(input.Join) > 0 || filtered && input.From != "" && input.SQL.IsZero()
	if len(mentioned) == 0 || !transparent || shapes(input) || !filtered && !input.Filter.IsZero() || ident.Index(mentioned, input.Name) >= 0 {
		return false
	}
	return slices.ContainsFunc(input.Inputs(), func(name string) bool {
		return ident.Index(mentioned, name) >= 0 || g.namesInnerTables(g.step(name), mentioned, len(input.Join) == 0)
	})
}

var qualifier = regexp.MustCompile(`'[^']*'|(?:"([^"]+)"|([\pL_][\pL\w]*))\.`)

// qualifiers returns the names that stand before a dot. It is never nil.
func qualifiers(lists ...[]project.SQL) []string {
	found := []string{}
	for _, sql := range slices.Concat(lists...) {
		for _, match := range qualifier.FindAllStringSubmatch(sql.Text, -1) {
			if name := match[1] + match[2]; name != "" {
				found = append(found, name)
			}
		}
	}
	return found
}
