package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// oneOf checks that exactly one of the named keys is set, or at most one, and returns it.
func (l *loader) oneOf(pointer any, at Pos, what string, required bool, names ...string) string {
	v, set := reflect.ValueOf(pointer).Elem(), ""
	for _, k := range shapeOf(v.Type()).keys {
		if field := v.FieldByIndex(k.field.Index); ident.Index(names, k.name) >= 0 && !field.IsZero() {
			if set != "" {
				l.fail(cmp.Or(l.places[field.Addr().Interface()], at), fault.Invalidf("%s has both %s and %s", what, set, k.name).Fix("keep one of the two"))
			}
			set = k.name
		}
	}
	if set == "" && required {
		l.fail(at, fault.Invalidf("%s has no %s", what, either(names)).Fix("add one"))
	}
	return set
}

func (l *loader) finishTable(t *Table) {
	if !t.Open {
		l.refuse(t, "is for an open table", "add open: true, or let the flow that writes the table decide", "columns", "key")
		return
	}
	l.refuse(t, "does not apply to an open table, which captures no changes", "take it out", "history", "keep_deleted")
	var names []string
	for _, column := range t.Columns {
		if ident.Index(names, column.Name) >= 0 {
			l.fail(column.At, fault.Invalidf("%s has two columns %s", t.Name.Name, column.Name).Fix(caseRemedy))
		}
		names = append(names, column.Name)
	}
	if len(names) == 0 {
		l.fail(t.At, fault.Invalidf("the open table %s has no columns", t.Name.Name).Fix("add columns: [{name: id, type: integer}]"))
	}
	l.checkKey(t.Key, names)
}

// checkKey checks a key, also against the columns if they are known.
func (l *loader) checkKey(key, columns []string) {
	l.checkDistinct("key", key)
	for i, name := range key {
		if len(columns) > 0 && ident.Index(columns, name) < 0 {
			l.unknown(l.places[&key[i]], "column", name, func() []string { return columns }, "add it to columns")
		}
	}
}

// checkSourceKey allows names that differ only in letter case, as a source's columns may.
func (l *loader) checkSourceKey(key []string) {
	for i, name := range key {
		if slices.Contains(key[:i], name) {
			l.fail(l.places[&key[i]], fault.Invalidf("key names %s twice", name).Fix("keep one of the two"))
		}
	}
}

// finishScript checks that an object has SQL, or else one of the keys that stand in its place.
func (l *loader) finishScript(object Object, s *Script, others ...string) {
	head := object.Head()
	if l.oneOf(object, head.At, head.Name.Name, true, append([]string{"sql", "sql_file"}, others...)...) == "sql_file" {
		s.SQL = l.readBeside(s.SQLFile, l.places[&s.SQLFile], "SQL", ".sql")
	}
}

// readBeside reads a file that a key names, from that key's file or from the project's folder.
func (l *loader) readBeside(name string, at Pos, content, extension string) SQL {
	name = strings.ReplaceAll(name, `\`, "/")
	candidates := []string{path.Join(path.Dir(at.File), name), path.Clean(name)}
	if filepath.IsAbs(name) {
		candidates = candidates[1:]
	}
	for _, candidate := range candidates {
		text, err := l.project.readText(candidate)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		l.report(err)
		if err == nil && strings.TrimSpace(text) == "" {
			l.fail(at, fault.Invalidf("%s is empty", candidate).Fix("write the %s into it", content))
		}
		return SQL{Text: trimEnd(text), At: Pos{candidate, 1}}
	}
	l.unknown(at, "file", candidates[0], func() []string {
		beside, _ := fs.Glob(os.DirFS(l.project.Dir), path.Join(path.Dir(candidates[0]), "*"+extension))
		return beside
	}, "give its path from this file or from the project's folder")
	return SQL{}
}

func (l *loader) finishView(v *View) {
	l.finishScript(v, &v.Script)
	if !v.Persist {
		l.refuse(v, "is for a persisted view", "add persist: true", "freshness", "key", "partitions", "schedule", "alerts", "retry", "timeout")
	}
	l.checkKey(v.Key, nil)
	if v.Partitions == nil {
		return
	}
	for _, r := range v.Partitions.Ranges {
		if r.From == nil && r.To == nil {
			l.fail(r.At, fault.Invalidf("the range has no from or to").Fix("add one or both"))
		}
	}
}

func (l *loader) finishTransformation(f *TransformationFlow) {
	l.finishScript(f, &f.Script, "steps")
	l.finishSteps(f.Steps)
	l.checkKey(f.Key, nil)
	l.checkParameters(&f.Parameters)
	switch {
	case f.LoadType != InitialOnly && f.Write != "" && f.Write != Replace:
		l.refuse(f, "is for load_type: initial_only, as otherwise the target always equals the query", "set that, or take it out", "write")
	case f.LoadType == InitialOnly && f.Write == "":
		l.fail(l.places[&f.LoadType], fault.Invalidf("%s is initial_only, but does not say how it writes", f.Name.Name).
			Fix("add write: replace, upsert or append"))
	case f.Write == Append:
		l.refuseFreshness(f)
	}
}

func (l *loader) finishProcedure(p *Procedure) {
	l.finishScript(p, &p.Script, "python")
	if p.Python.IsZero() {
		l.refuse(p, "is for a procedure in Python, as weir finds the tables in SQL itself", "take it out", "reads", "writes")
	}
	l.finishCode(&p.Python)
	l.checkParameters(&p.Parameters)
	l.checkDistinct("outputs", p.Outputs)
}

func (l *loader) finishReplication(f *ReplicationFlow) {
	l.finishInputs(f)
	flow := reflect.ValueOf(&f.Loading).Elem()
	deltas := false
	for i := range f.Objects {
		o := &f.Objects[i]
		own := reflect.ValueOf(&o.Loading).Elem()
		for j := range own.NumField() {
			if !l.given(own.Field(j).Addr().Interface()) {
				own.Field(j).Set(flow.Field(j))
			}
		}
		o.Container = cmp.Or(o.Container, f.Source.Container)
		l.finishDelta(o, f.Delta.Delta)
		l.finishEnds(f, o)
		deltas = deltas || o.LoadType != InitialOnly
		if o.AppendsEveryRun() {
			l.refuseFreshness(f)
		}
		if o.IsPattern() {
			l.refuse(o, "can't be set for a pattern", "list the object by its name", "renamed_from")
		} else if o.Target.Name == "" {
			o.Target = f.targetNamed(f.TableName(o.Name))
		}
		l.checkSourceKey(o.Key)
		l.oneOf(o, o.At, o.Name, false, "exclude", "columns")
		l.finishColumns(o)
	}
	if f.Continuous() && !deltas {
		l.fail(l.places[&f.Delta.Interval], fault.Invalidf("%s has an interval, but all its objects are initial_only", f.Name.Name).
			Fix("repeat full loads with schedule: {every: %s}", cmp.Or(*f.Delta.Interval, Duration(time.Hour))))
	}
}

func (l *loader) finishColumns(o *ReplicationObject) {
	seen := map[string]bool{}
	for i := range o.Columns {
		c := &o.Columns[i]
		if seen[ident.Fold(c.Name)] {
			l.fail(c.At, fault.Invalidf("%s has two columns %s", o.Name, c.Name).
				Fix("names match whatever their letter case, so rename one, as in {name: %s_2, source_column: %s}", c.Name, cmp.Or(c.SourceColumn, c.Name)))
		}
		seen[ident.Fold(c.Name)] = true
		if l.oneOf(c, c.At, "the column "+c.Name, false, "source_column", "constant", "expression") == "" {
			c.SourceColumn = c.Name
		}
	}
}

func (l *loader) finishPolicy(p *Policy) {
	l.finishAttempts(&p.Attempts)
	if p.Schedule != nil {
		l.finishSchedule(p.Schedule, l.places[&p.Schedule])
	}
}

func (l *loader) finishAttempts(a *Attempts) {
	if l.given(&a.Timeout) && a.Timeout == 0 {
		l.fail(l.places[&a.Timeout], fault.Invalidf("timeout can't be 0").Fix("take it out to have no limit"))
	}
}
