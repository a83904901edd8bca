package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/project"
)

// object is a table's Private. It does not change once it is interpreted.
type object struct {
	*source
	ref       connector.Ref
	input     project.Input
	inputHash []byte
	rules     notation.Rules
	known     connector.Known

	interpreted bool
	// layout fits all rows of the files in covered. loaded are the files that the table already holds.
	layout          layout
	covered, loaded fileSet
	// readings are the notes on how values were read, which are exempt from the limit on notes.
	notes, readings []string
	// rewritten is set if a file that was already loaded is being written again.
	rewritten bool
}

func (s *source) newObject(ref connector.Ref, in project.Input, known connector.Known) *object {
	return &object{source: s, ref: ref, input: in, inputHash: hashInput(in), rules: notation.RulesOf(in), known: known}
}

func objectOf(table connector.Table) (*object, error) {
	if o, ok := table.Private.(*object); ok && o.interpreted {
		return o, nil
	}
	return nil, fmt.Errorf("%s was not interpreted", table.Ref)
}

func (o *object) table(entries []storage.Entry, problem error) connector.Table {
	t := connector.Table{Ref: o.ref, Methods: []connector.Method{connector.Files, connector.Compare}, Appends: true, Problem: problem, BeingWritten: o.rewritten, Private: o}
	t.Notes = slices.Concat(o.notes, o.readings)
	for _, entry := range entries {
		t.Bytes += entry.Size
	}
	for _, c := range o.layout.Columns {
		of := o.typeOf(c)
		t.Columns = append(t.Columns, connector.Column{Column: change.Column{Name: c.Name, Type: of}, SourceType: string(of), Unbounded: true})
		t.Columns[len(t.Columns)-1].Field = o.layout.CaseClashes.fieldOf(c.Name)
	}
	return t
}

// interpret finds the layout, and returns the files.
func (o *object) interpret(ctx context.Context, v *listingCache) ([]storage.Entry, error) {
	if format := o.input.Format; format != "" && ident.Index(formatNames, format) < 0 {
		return nil, fault.Invalidf("format can't be %q", format).Fix("%s", ident.Suggest(format, formatNames, "use csv, excel, json, jsonl or parquet"))
	}
	if problems := o.input.Check(); len(problems) > 0 {
		return nil, problems[slices.Min(slices.Collect(maps.Keys(problems)))]
	}
	was := parseToken(o.known.Token)
	o.loaded = was.fileSet()
	entries, busy, err := o.listComplete(ctx, v, o.loaded)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0 && len(busy) > 0 && o.known.Token == "":
		return nil, notWhole(busy)
	case len(entries)+len(busy) == 0 && !(o.known.Keeps && o.known.Token != ""):
		return nil, o.noFiles()
	case len(busy) > 0:
		o.note("%s, and waits for the next run", stillWritten(busy))
	}
	o.rewritten = slices.ContainsFunc(busy, o.loaded.had)
	files, err := o.findLayout(ctx, was, entries)
	if err != nil {
		return nil, err
	}
	o.covered, o.interpreted = fileSetOf(entries), true
	o.forget(o.covered)
	o.addNotes(files)
	return entries, cmp.Or(o.checkHeaders(was.layout, files), o.checkColumns(files), o.checkBecameText(o.before(was), files, was.Rules != rulesVersion))
}

// findLayout scans the files that the table lacks, or all files if the table has to be reloaded.
func (o *object) findLayout(ctx context.Context, was token, entries []storage.Entry) ([]*file, error) {
	fresh, same := o.loaded.lacking(entries), bytes.Equal(was.Input, o.inputHash)
	unchanged := len(entries)-len(fresh) == len(o.loaded) || o.rewritten
	if !same {
		fresh = entries
	}
	if o.known.Keeps || same && unchanged && was.Rules == rulesVersion {
		files, err := o.scanFiles(ctx, fresh)
		if err != nil {
			return nil, err
		}
		before := o.before(was)
		o.layout = before.with(files)
		a, contradicted := o.contradicted(before, o.layout)
		if o.known.Keeps && contradicted {
			return nil, o.contradiction(a, files)
		} else if o.known.Keeps || !contradicted && len(o.layout.CaseClashes) == len(before.CaseClashes) {
			return files, nil
		}
	}
	files, err := o.scanFiles(ctx, entries)
	if err != nil {
		return nil, err
	}
	if same {
		o.layout = layout{CaseClashes: was.CaseClashes, evidence: was.keptAfterReplacing(files)}.with(files).keepingColumnsOf(was.layout)
	} else {
		o.layout = layout{}.with(files)
	}
	return files, nil
}

func (o *object) typeOf(c column) change.Type { return cmp.Or(o.input.Stated(c.Name), c.ColumnType()) }

// holds takes a layout that has all of this one's columns, and reports whether it has no further columns and no other types.
func (o *object) holds(other layout) bool {
	return slices.EqualFunc(o.layout.Columns, other.Columns, func(a, b column) bool { return a.ColumnType() == b.ColumnType() || o.input.Stated(a.Name) != "" })
}

// checkHeaders refuses a file whose header may really be a row of data. If that is the file's only line, most of its names must
// occur in the table or in another file. If the file has rows that join those of others, at least one name must.
func (o *object) checkHeaders(was layout, files []*file) error {
	if o.input.Header != nil {
		return nil
	}
	uses := map[string]int{}
	for _, c := range o.known.Columns {
		uses[ident.Fold(c.Name)]++
	}
	for _, c := range was.Columns {
		uses[ident.Fold(c.Name)]++
	}
	for _, f := range files {
		for _, name := range f.ownNames() {
			uses[name]++
		}
	}
	for _, f := range slices.Backward(files) { // Of two that disagree, the later is more likely the odd one.
		names := f.ownNames()
		unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return uses[name] > 1 })
		switch {
		case !f.mayLackHeader():
		case f.rows == 0 && 2*len(unknown) >= len(names):
			return fault.At(f.Name, fault.New("its only row may be the columns' names, or data").Fix("set header: true, or header: false"))
		case len(unknown) == len(names) && len(o.layout.Columns) > len(f.fields):
			return fault.At(f.Name, fault.New("its first row has none of the other columns' names, and may be data").Fix("give the file a header, or set header: true if that row is one"))
		}
	}
	return nil
}

func (o *object) checkColumns(files []*file) error {
	names := make([]string, len(o.layout.Columns))
	for i, c := range o.layout.Columns {
		names[i] = c.Name
	}
	if len(names) == 0 && len(files) > 0 {
		return fault.New("%s is empty: it has no columns", files[0].Name).Fix("%s", strings.Join(files[0].notes, "; "))
	} else if len(names) > grid.MaxColumns {
		return fault.New("its files have more columns than the limit of %d", grid.MaxColumns)
	}
	for _, name := range slices.Sorted(maps.Keys(o.input.Types)) {
		if ident.Index(names, name) < 0 {
			return fault.New("%s has no column %s", o.ref.Name, name).Fix("%s", ident.Suggest(name, names, "take it out of types:"))
		}
	}
	return nil
}

// shown returns a value as a message may show it.
func (o *object) shown(column, value string) string {
	if o.secret(column) {
		return "the value"
	}
	return fmt.Sprintf("%.80q", value)
}

func (o *object) secret(column string) bool {
	return slices.ContainsFunc(o.input.Secret, func(pattern string) bool {
		return project.Match(pattern, column) || pattern == o.layout.CaseClashes.fieldOf(column)
	})
}
