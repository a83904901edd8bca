package project

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// maxSteps bounds a flow, whose steps become one query.
const maxSteps = 200

func (d *decoder) steps(n *node, steps *Steps) {
	entries := d.entries(n, "steps")
	if len(entries) > maxSteps {
		d.fail(n.at, fault.Invalidf("there are more than the limit of %d steps", maxSteps).Fix("split the flow"))
		return
	}
	*steps = make(Steps, len(entries))
	for i, e := range entries {
		if first := steps.Index(e.key.text); first >= 0 && first < i {
			d.fail(e.key.at, fault.Invalidf("%s collides with %s", e.key.text, (*steps)[first].Name).Fix(caseRemedy))
		}
		d.fail(e.key.at, checkName(e.key.text))
		body := *e.value
		body.at = e.key.at
		(*steps)[i].Name = e.key.text
		d.structure(&body, reflect.ValueOf(&(*steps)[i]).Elem(), &key{name: "the step " + e.key.text})
	}
}

// expressions also takes "name: expression" for "expression as name".
func (d *decoder) expressions(n *node, list *Expressions, k *key) {
	add := func(value *node, alias string) {
		var sql SQL
		d.scalar(value, reflect.ValueOf(&sql).Elem(), k)
		if sql.IsZero() && value.kind == yaml.ScalarNode {
			d.fail(value.at, fault.Invalidf("an item of %s is empty", k.name).Fix("fill it in or take it out"))
		}
		// YAML takes the quotes off "Net Amount", which in SQL would be Net as Amount.
		if value.style == yaml.DoubleQuotedStyle && spacedName().MatchString(sql.Text) && !keyword().MatchString(sql.Text) {
			sql.Text = ident.Quote(sql.Text)
		}
		*list = append(*list, sql.within("", alias))
	}
	for _, item := range n.asList() {
		for _, e := range item.pairs() {
			add(e.value, " as "+ident.Quote(e.key.text))
		}
		if item.kind != yaml.MappingNode {
			add(item, "")
		}
	}
}

var (
	spacedName = pattern(`^\pL[\pL\d_]* [\pL\d_ ]+$`)
	keyword    = pattern(`(?i)\b(as|asc|desc|nulls|not|is|and|or|distinct|case|interval|collate)\b`)
)

func (l *loader) finishSteps(steps Steps) {
	before := l.failures
	for i := range steps {
		l.finishStep(&steps[i])
	}
	for i := 0; i < len(steps) && l.failures == before; i++ {
		s := &steps[i]
		l.resolveStep(steps, &s.From)
		for _, names := range [][]string{s.Join, s.Union} {
			for j := range names {
				l.resolveStep(steps, &names[j])
			}
		}
	}
}

// resolveStep corrects the letter case of a step's name.
func (l *loader) resolveStep(steps Steps, name *string) {
	if i := steps.Index(*name); i >= 0 {
		*name = steps[i].Name
	} else if *name != "" {
		l.unknown(l.places[name], "step", *name, steps.Names, "add one that reads it, like "+*name+": {table: "+*name+"}")
	}
}

func (l *loader) finishStep(s *Step) {
	what := "the step " + s.Name
	if l.oneOf(s, s.At, what, false, "sql", "sql_file") == "sql_file" {
		s.SQL = l.readBeside(s.SQLFile, l.places[&s.SQLFile], "SQL", ".sql")
	}
	if s.SQL.IsZero() && s.SQLFile == "" {
		l.oneOf(s, s.At, what, true, "table", "connection", "input", "join", "union", "sql")
	} else {
		l.oneOf(s, s.At, what, false, "table", "connection", "join", "union", "sql")
	}
	if s.Connection != "" {
		l.checkObject(&s.Remote, s.At, what)
	} else {
		l.refuse(s, "is for a step that reads a connection", "add connection:", append(l.inputKeys(), "object", "container")...)
	}
	l.finishJoin(s)
	if len(s.Union) == 1 {
		l.fail(s.At, fault.Invalidf("the union %s has one step", s.Name).Fix("list two or more"))
	}
	operation := l.oneOf(s, s.At, what, false, "select", "aggregate", "deduplicate", "python")
	if operation != "deduplicate" && operation != "python" {
		l.refuse(s, "is for deduplicate or python, as a table's rows have no order", "take it out", "order_by")
	}
	if operation == "select" || operation == "deduplicate" {
		l.refuse(s, "is for aggregate or python", "write aggregate: in place of "+operation+":", "group_by")
	}
	if operation != "python" {
		l.refuse(s, "is for a python step", "take it out; select: picks columns", "batch_size", "columns", "timeout")
	}
	l.finishCode(&s.Python)
	if len(s.Deduplicate) == 1 && strings.EqualFold(s.Deduplicate[0].Text, "true") {
		s.Deduplicate, s.Distinct = nil, true
	}
}

func (l *loader) finishJoin(s *Step) {
	if len(s.Join) == 0 {
		l.refuse(s, "is for a join", "take it out; filter: picks rows, and distinct: true has a union give equal rows once", "type", "condition", "using")
		return
	}
	if len(s.Join) != 2 {
		l.fail(s.At, fault.Invalidf("a join takes two steps, and %s has %d", s.Name, len(s.Join)).Fix("join further ones in steps of their own"))
	} else if strings.EqualFold(s.Join[0], s.Join[1]) {
		l.fail(s.At, fault.Invalidf("%s joins %s with itself", s.Name, s.Join[0]).Fix("give one side a name of its own, like other: {input: %s}", s.Join[0]))
	}
	s.Type = cmp.Or(s.Type, "inner")
	if s.Type == "cross" {
		l.refuse(s, "is not for a cross join", "take it out", "condition", "using")
	} else {
		l.oneOf(s, s.At, "the join "+s.Name, true, "condition", "using")
	}
}

// finishCode reads the file that a python key names, unless the key holds the code itself.
func (l *loader) finishCode(code *Code) {
	if !code.IsZero() && !strings.ContainsAny(code.Text, "\n(=") {
		*code = l.readBeside(code.Text, code.At, "code", ".py")
	}
}

func (l *loader) finishDataFlow(f *DataFlow) {
	l.finishSteps(f.Steps)
	l.checkKey(f.Key, nil)
	l.checkParameters(&f.Parameters)
	if f.Write == "" {
		l.fail(f.At, fault.Invalidf("%s does not say how it writes", f.Name.Name).Fix("add write: replace, upsert, append or delete"))
	}
	if t := &f.Target; t.Connection == "" {
		local := append(l.outputKeys(), "container")
		l.refuse(t, "is for a target in a connection", "add connection:, or take it out", local...)
		t.Table = ParseName(t.Name, f.Name.Space)
		l.fail(l.places[t], cmp.Or(checkSpace(t.Table.Space), checkName(t.Table.Name)))
	}
}

// shareOpenTargets notes which data flows write open tables, which have no one writer.
func (l *loader) shareOpenTargets() {
	for _, f := range l.project.DataFlows {
		if table := l.project.Table(f.Target.Table); table.Open {
			f.Target.Table, f.Target.Open = table.Name, true
			if _, shared := l.project.Writer(table.Name).(*DataFlow); shared {
				delete(l.project.writers, table.Name.Key())
			}
		}
	}
}

func (l *loader) checkSteps(object Object) {
	steps := StepsOf(object)
	for i := range steps {
		if s := &steps[i]; s.Connection != "" {
			l.checkRemote(&s.Connection, &s.Remote)
		}
	}
	if f, ok := object.(*DataFlow); ok && f.Target.Connection != "" {
		t := l.checkTarget(&f.Target.Connection, &f.Target.Output)
		if t != nil && t.Target.AppendOnly && f.Write == Delete {
			l.fail(l.places[&f.Write], fault.Invalidf("rows can't be deleted from %s", t.Name).Fix("use write: replace"))
		}
	}
}

// sql returns the texts in which the steps may name tables.
func (steps Steps) sql() []string {
	var texts []string
	for _, s := range steps {
		for _, sql := range slices.Concat(s.Select, s.Aggregate, Expressions{s.SQL, s.Filter, s.Condition}) {
			if !sql.IsZero() {
				texts = append(texts, sql.Text)
			}
		}
		if s.Table.Name != "" {
			texts = append(texts, "from "+s.Table.SQL())
		}
	}
	return texts
}
