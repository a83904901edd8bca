package project

import (
	"maps"
	"net/mail"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// checkReferences makes sure that whatever the files name exists and is of the right kind.
func (l *loader) checkReferences() {
	for _, object := range l.project.objects {
		switch o := object.(type) {
		case *Table:
			if !o.Open && l.project.Writer(o.Name) == nil && !l.project.mayHold(o.Name) {
				l.unknownTable(o.At, "flow that writes", o.Name, "to fill it yourself, add open: true")
			}
		case *ReplicationFlow:
			l.checkSource(o)
		case *RemoteTable:
			l.checkRemoteTable(o)
		case *TransformationFlow, *DataFlow:
			l.checkSteps(o)
		case *Chain:
			l.checkTasks(o)
		}
		if runnable, ok := object.(Runnable); ok {
			for i := range runnable.RunPolicy().Alerts {
				l.checkMessage(&runnable.RunPolicy().Alerts[i].Message, object)
			}
			if schedule := runnable.RunPolicy().Schedule; schedule != nil {
				l.checkEvents(schedule)
			}
		}
	}
	if len(l.problems) == 0 {
		l.checkNesting()
	}
}

func (l *loader) unknownTable(at Pos, what string, name ident.Name, otherwise string) {
	if l.full() {
		return
	}
	var near []string
	for _, object := range l.project.objects {
		tables := Targets(object)
		if table, ok := object.(*Table); ok && table.Open {
			tables = append(tables, table.Name)
		}
		for _, table := range tables {
			if ident.Fold(table.Space) == ident.Fold(name.Space) {
				near = append(near, table.Name)
			} else if ident.Fold(table.Name) == ident.Fold(name.Name) {
				otherwise = "that table is in the space " + table.Space
			}
		}
	}
	l.unknown(at, what, name.Name, func() []string { return near }, otherwise)
}

// connectionFor checks that a key names a connection with one of the roles, and corrects the key's letter case. It returns the connection's type, or nil.
func (l *loader) connectionFor(name *string, roles Role) *ConnectionType {
	c, t := l.project.Connection(*name), l.project.TypeOf(*name)
	switch {
	case c == nil:
		l.unknown(l.places[name], "connection", *name, l.project.connectionNames, "declare it under connections:")
	case t.Has(roles):
		*name = c.Name
		return t
	case roles == AsSource:
		l.fail(l.places[name], fault.Invalidf("the connection %s is of type %s, which has no tables", c.Name, c.Type).Fix("name a database, a service or files"))
	default:
		l.fail(l.places[name], fault.Invalidf("the connection %s is of type %s", c.Name, c.Type).
			Fix("name one of type %s here", either(l.project.Types.With(roles).Names())))
	}
	return nil
}

func (l *loader) checkSource(f *ReplicationFlow) {
	l.checkEnds(f)
	for _, o := range f.Objects {
		l.checkMasks(o.Columns)
	}
}

func (l *loader) checkMasks(columns []Column) {
	for i := range columns {
		if columns[i].Mask != "" && l.project.Declared.MaskKey == "" {
			l.fail(l.places[&columns[i].Mask], fault.Invalidf("masking needs settings.mask_key").Fix(`add settings: {mask_key: "${MASK_KEY}"}`))
		}
	}
}

// checkMessage checks a message that is sent about runs of the object.
func (l *loader) checkMessage(m *Message, about Object) {
	l.checkTemplate(m.Subject, l.places[&m.Subject], about)
	l.checkTemplate(m.Body, l.places[&m.Body], about)
	t := l.connectionFor(&m.Connection, AsMailServer|AsWebServer)
	if t == nil || !t.Has(AsMailServer) {
		return
	}
	if len(m.To) == 0 {
		l.fail(l.places[&m.Connection], fault.Invalidf("the e-mail goes to nobody").Fix("add to: [name@example.com]"))
	}
	for i, to := range m.To {
		if _, err := mail.ParseAddressList(to); err != nil {
			l.fail(l.places[&m.To[i]], fault.Invalidf("%q is not an e-mail address", to).Fix("write it like name@example.com"))
		}
	}
}

func (l *loader) checkTasks(c *Chain) {
	graph := graphOf(c)
	for i := range c.Tasks {
		switch t := &c.Tasks[i]; {
		case t.Run != "":
			l.checkRun(c, t)
		case t.Notify != nil:
			l.checkMessage(t.Notify, c)
		case t.API != nil:
			l.checkCall(t.API, c)
		case t.PurgeDeleted != nil:
			l.checkPurge(&t.PurgeDeleted.Table)
		case t.DeleteRows != nil:
			l.checkTable(&t.DeleteRows.Table)
		case t.Optimize != nil:
			l.checkLakeTask(&t.Optimize.Table, false)
		case t.Merge != nil:
			l.checkLakeTask(&t.Merge.Table, true)
		}
	}
	for i := range c.Tasks {
		l.checkArguments(c, &c.Tasks[i].Parameters, func(source int) bool { return graph.reaches(i, source) })
	}
	l.checkArguments(c, &c.Outputs, func(int) bool { return true })
}

func (l *loader) checkPurge(name *ident.Name) {
	switch at := l.places[name]; {
	case l.project.Table(*name).Open:
		l.fail(at, fault.Invalidf("%s is an open table, which keeps no deleted rows", name.Name).Fix("take the task out"))
	case l.project.Lake(name.Space) != nil:
		l.fail(at, fault.Invalidf("%s is in a file space", name.Name).Fix("use optimize: to remove its deleted rows for good"))
	default:
		l.checkTable(name)
	}
}

func (l *loader) checkTable(name *ident.Name) {
	at, object := l.places[name], l.project.Object(*name)
	table, _ := object.(*Table)
	switch {
	case table != nil || l.project.Writer(*name) != nil || l.project.mayHold(*name):
	case object != nil:
		l.fail(at, fault.Invalidf("%s is a %s", name.Name, object.Kind()).Fix("name a table"))
	default:
		l.unknownTable(at, "table", *name, "name a flow's target or a declared open table")
	}
}

func (l *loader) checkRun(c *Chain, t *Task) {
	at := l.places[&t.Run]
	if IsSelection(t.Run) {
		l.checkSelection(t.Run, c, at)
		return
	}
	name := ParseName(t.Run, c.Name.Space)
	object := l.project.Object(name)
	if _, ok := AsRunnable(object); !ok {
		l.notRunnable(at, name, object)
		return
	}
	t.Run = object.Head().Name.String()
	declared := ParametersOf(object)
	for _, given := range slices.Sorted(maps.Keys(t.Parameters)) {
		if _, ok := declared.Lookup(given); !ok {
			l.unknown(l.places[mapKey{&t.Parameters, given}], "parameter", given, declared.Names, "declare it under the parameters of "+name.Name)
		}
	}
}

func (l *loader) notRunnable(at Pos, name ident.Name, object Object) {
	if l.full() {
		return
	}
	elsewhere, _ := l.project.Find(name.Name)
	switch writer := l.project.Writer(name); {
	case writer != nil:
		l.fail(at, fault.Invalidf("%s is a table", name.Name).Fix("run %s, which writes it", writer.Head().Name.Name))
	case object != nil:
		l.fail(at, fault.Invalidf("the %s %s can't be run", object.Kind(), name.Name).Fix("name a flow, procedure, chain or view with persist: true"))
	case elsewhere != nil:
		l.fail(at, fault.Invalidf("there is no %s in the space %s", name.Name, name.Space).Fix("%s", fault.DidYouMean(elsewhere.Head().Name)))
	default:
		l.unknown(at, "object", name.Name, func() []string { return l.project.spellings("") }, "declare it, or name a flow, procedure or chain")
	}
}

// checkSelection refuses one that starts from nothing.
func (l *loader) checkSelection(selection string, c *Chain, at Pos) {
	wanted := strings.Trim(selection, "+")
	name := ParseName(wanted, c.Name.Space)
	fits := func(other ident.Name) bool { return Match(wanted, other.Name) || Match(wanted, other.String()) }
	if !l.project.mayHold(name) && !slices.ContainsFunc(l.project.objects, func(o Object) bool {
		return fits(o.Head().Name) || slices.ContainsFunc(Targets(o), fits)
	}) {
		l.unknown(at, "object", wanted, func() []string { return l.project.spellings(wanted) }, "the selection "+selection+" picks nothing")
	}
}

// checkArguments checks where values come from. ended reports whether a task has ended by the time they are needed.
func (l *loader) checkArguments(c *Chain, arguments *map[string]Argument, ended func(task int) bool) {
	for _, name := range slices.Sorted(maps.Keys(*arguments)) {
		a, at := (*arguments)[name], l.places[mapKey{arguments, name}]
		l.oneOf(&a, at, name, false, "value", "output", "parameter")
		if _, ok := c.Parameters.Lookup(a.Parameter); a.Parameter != "" && !ok {
			l.unknown(at, "parameter", a.Parameter, c.Parameters.Names, "declare it under the parameters of "+c.Name.Name)
		}
		if a.Output == "" {
			continue
		}
		id, output := a.Source()
		i := c.TaskIndex(id)
		switch {
		case id == "":
			l.fail(at, fault.Invalidf("the output %s names no task", output).Fix("write TASK.%s", output))
		case i < 0:
			l.unknown(at, "task", id, c.taskIDs, "name a task of "+c.Name.Name)
		case !ended(i):
			l.fail(at, fault.Invalidf("the task takes an output of %s, but does not wait for it", id).Fix("add after: [%s]", id))
		case ident.Index(c.outputsOf(&c.Tasks[i], l.project), output) < 0:
			l.unknown(at, "output", output, func() []string { return c.outputsOf(&c.Tasks[i], l.project) }, "list it under the outputs of "+id)
		}
	}
}
