// Package sparksql reads and writes Spark SQL. It finds the tables of a query
// and binds them to snapshots, follows a change to the rows of the result that
// it may touch, and writes the statements that merge those rows into a table.
//
// It knows only a query's outline. Expressions are Spark's business, and reach it as they were typed.
package sparksql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/query"
)

// Reads returns the tables and views that a query names, each once, whether or not they exist.
func Reads(space string, sql project.SQL) (reads []query.Reference, err error) {
	ts, err := lexQuery(sql)
	for _, r := range ts.references() {
		name, bad := r.name(space)
		if err = cmp.Or(err, errorAt(sql, r.start, bad)); bad == nil && !slices.ContainsFunc(reads, func(read query.Reference) bool { return read.Is(name) }) {
			reads = append(reads, query.Reference{Name: name, At: sql.PosAt(r.start)})
		}
	}
	return reads, err
}

func (r reference) name(space string) (ident.Name, error) {
	if len(r.path) > 2 {
		return ident.Name{}, fault.Invalidf("%s is not a table of the project", strings.Join(r.path, ".")).Fix("write NAME or SPACE.NAME")
	} else if len(r.path) == 2 {
		space = r.path[0]
	}
	return ident.Name{Space: space, Name: r.path[len(r.path)-1]}, nil
}

// lexQuery refuses all but one query, and what in it would reach past the project's tables.
func lexQuery(sql project.SQL) (tokens, error) {
	if len(sql.Text) > query.MaxBytes {
		return nil, errorAt(sql, 0, errTooLong)
	}
	ts, err := lex(sql)
	if err != nil {
		return nil, err
	} else if !ts.isQuery() {
		return nil, errorAt(sql, ts.at(0).start, fault.Invalidf("the SQL is not a query").Fix("write one SELECT"))
	}
	ts.walk(func(list tokens, i int) {
		t, called := list[i], list.at(i+1).is("(")
		switch name := ident.Fold(t.name()); {
		case err != nil:
		case t.is(";"):
			err = errorAt(sql, t.start, fault.Invalidf("the SQL holds more than one statement").Fix("write one SELECT"))
		case called && slices.Contains([]string{"reflect", "try_reflect", "java_method", "identifier"}, name):
			err = errorAt(sql, t.start, fault.Invalidf("a flow can't call %s", name))
		case t.is("using") && strings.ContainsAny(list.at(i+1).text, `'"`), t.is("using") && list.at(i+1).is(":"):
			err = errorAt(sql, t.start, fault.Invalidf("a flow can't run a script on Spark").Fix("use a python step"))
		}
	})
	return ts, err
}

var errTooLong = fault.Invalidf("the SQL is longer than %d MB", query.MaxBytes>>20).Fix("split it")

// Binder writes out the views of queries, and gives their tables the names of Source.
type Binder struct {
	// Lookup returns the view that a space means by a name, or nil for a table.
	Lookup     func(name ident.Name, from string) (*project.View, error)
	Parameters project.Parameters
	// Sources are the tables that have been found so far.
	Sources []ident.Name
}

// Source is the name by which bound SQL reads one of a binder's sources.
func Source(i int) string { return fmt.Sprintf("_weir_source_%d", i+1) }

// Variable is the name by which bound SQL reads a parameter.
func Variable(parameter string) string { return Quote("_weir_parameter_" + parameter) }

// Bind returns a query that still knows the user's lines.
func (b *Binder) Bind(space string, sql project.SQL) (project.SQL, error) {
	return b.bind(space, sql, nil)
}

// edit puts other text in the place of some.
type edit struct {
	start, end int
	text       project.SQL
}

func (b *Binder) bind(space string, sql project.SQL, within []*project.View) (project.SQL, error) {
	ts, err := lexQuery(sql)
	if err != nil {
		return sql, err
	}
	edits, err := b.bindParameters(sql, ts)
	if err != nil {
		return sql, err
	}
	size := len(sql.Text)
	for _, r := range ts.references() {
		text, err := b.bindTable(space, r, within)
		size += len(text.Text)
		if err == nil && size > query.MaxBytes {
			err = errTooLong
		}
		if err != nil {
			return sql, errorAt(sql, r.start, err)
		}
		if r.nameless {
			text = project.Compose(text, project.SQL{Text: " as " + Quote(r.path[len(r.path)-1])})
		}
		edits = append(edits, edit{r.start, r.end, text})
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	var parts []project.SQL
	at := 0
	for _, e := range edits {
		parts, at = append(parts, Excerpt(sql, at, e.start), e.text), e.end
	}
	return project.Compose(append(parts, Excerpt(sql, at, ts[len(ts)-1].end))...), nil
}

// Excerpt returns a part of some SQL, with its lines.
func Excerpt(sql project.SQL, start, end int) project.SQL {
	return project.SQL{Text: sql.Text[start:end], At: sql.At, Parts: []project.Part{{Offset: -start, SQL: sql}}}
}

func (b *Binder) bindTable(space string, r reference, within []*project.View) (project.SQL, error) {
	name, err := r.name(space)
	if err != nil {
		return project.SQL{}, err
	}
	switch view, err := b.Lookup(name, space); {
	case err != nil:
		return project.SQL{}, err
	case slices.Contains(within, view):
		return project.SQL{}, fault.Invalidf("there is a cycle: the view %s reads itself", view.Name)
	case view != nil:
		text, err := b.bind(view.Name.Space, view.SQL, append(slices.Clip(within), view))
		return Between("(", text, ")"), err
	}
	if !slices.ContainsFunc(b.Sources, name.Is) {
		b.Sources = append(b.Sources, name)
	}
	return project.SQL{Text: Source(slices.IndexFunc(b.Sources, name.Is))}, nil
}

// bindParameters gives one that is calculated with the type of its value. As text, Spark would take it for a floating-point number.
func (b *Binder) bindParameters(sql project.SQL, ts tokens) (edits []edit, err error) {
	names := b.Parameters.Names()
	ts.walk(func(list tokens, i int) {
		name, ok := strings.CutPrefix(list[i].text, "$")
		if !ok || name == "" {
			return
		}
		at := ident.Index(names, name)
		if at < 0 {
			err = cmp.Or(err, errorAt(sql, list[i].start, fault.Invalidf("there is no parameter %s", name).Fix("%s", ident.Suggest(name, names, "declare it under parameters:"))))
			return
		}
		text, value := Variable(names[at]), b.Parameters[names[at]]
		calculated := list.at(i-1).is("+", "-", "*", "/", "%", "div", "limit", "offset") || list.at(i+1).is("+", "-", "*", "/", "%", "div")
		if t := query.TypeOfValue(value); t != "" && calculated {
			text = "cast(" + text + " as " + string(t) + ")"
		}
		edits = append(edits, edit{list[i].start, list[i].end, project.SQL{Text: text}})
	})
	return edits, err
}

// Between puts weir's own text around a user's.
func Between(before string, sql project.SQL, after string) project.SQL {
	return project.Compose(project.SQL{Text: before}, sql, project.SQL{Text: after})
}

// Quote returns a word as an identifier.
func Quote(word string) string { return "`" + strings.ReplaceAll(word, "`", "``") + "`" }

// Literal returns a text as a constant.
func Literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}

// volatileFunctions are Spark's functions that can give another value for the same arguments in a later run.
var volatileFunctions = strings.Fields(`aes_encrypt curdate current_catalog current_database current_date current_schema current_time current_timestamp
	current_user input_file_block_length input_file_block_start input_file_name localtimestamp monotonically_increasing_id now rand randn random
	randstr session_user shuffle spark_partition_id uniform user uuid version`)

// FindVolatile names something in a bound query that can change its result while its
// tables stay the same, or returns "". UserDefined are the functions that are not Spark's own.
func FindVolatile(sql project.SQL, userDefined []string) (what string) {
	ts, _ := lex(sql)
	ts.walk(func(list tokens, i int) {
		name, called := ident.Fold(list[i].name()), list.at(i+1).is("(")
		switch text := ident.Fold(list[i].text); {
		case called && (slices.Contains(volatileFunctions, name) || ident.Index(userDefined, name) >= 0 || list.at(i-1).is(".")),
			called && (name == "unix_timestamp" || name == "to_unix_timestamp") && len(list[i+1].inner) == 0,
			list.keyword(i, "current_date", "current_time", "current_timestamp", "current_user", "session_user"):
			what = name
		case list.keyword(i, "tablesample"):
			what = "a sample"
		case slices.Contains([]string{"'now'", "'today'", "'tomorrow'", "'yesterday'"}, text):
			// As a date or a time, each is read off the clock.
			what = text
		}
	})
	return what
}
