package files

import (
	"bytes"
	"slices"

	"weir/internal/connector"
	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// before returns the layout of the rows that the table has.
func (o *object) before(was token) layout {
	if o.known.Keeps && o.known.Token == "" {
		was = parseToken(o.known.Earlier)
		was.layout = was.inherited(o.known.Columns)
	}
	if !bytes.Equal(was.Input, o.inputHash) { // Whoever changes the keys has been asked about them.
		was.Assumed = nil
	}
	return was.layout
}

// inherited returns the part of a table's layout that still applies when another object adds rows to it. That object
// may come from another country, so it has to prove its own decimal mark and order of day and month.
func (l layout) inherited(stored []connector.Column) layout {
	next, indexes := layout{CaseClashes: l.CaseClashes, evidence: evidence{Assumed: l.Assumed, Chapters: l.Chapters}}, l.indexes()
	for _, c := range stored {
		need := notation.TypeNeed{Type: c.Type}
		if at, found := indexes[ident.Fold(c.Name)]; found && c.Type != change.Varchar && l.Columns[at].ColumnType() == c.Type {
			need = l.Columns[at].TypeNeed
		}
		next.Columns = append(next.Columns, column{c.Name, need})
		next.prove(c.Name, l.Proofs[ident.Fold(c.Name)].OfCompact())
	}
	return next
}

// contradicted returns an assumption by which some of the table's values were read, and which a later layout contradicts.
func (o *object) contradicted(was, later layout) (assumption, bool) {
	indexes := was.indexes()
	was.Assumed = slices.DeleteFunc(slices.Clone(was.Assumed), func(a assumption) bool {
		at, found := indexes[a.Column]
		// Without a notation, the column was either not read or its digits were read as a number, which can stay beside dates as text.
		return !found || o.typeOf(was.Columns[at]) == change.Varchar || a.Way == 0 && o.known.Keeps
	})
	return was.contradicted(later.evidence)
}

// contradiction is the error for new files that overturn an assumption about rows that can't be read again.
func (o *object) contradiction(a assumption, files []*file) error {
	again := "put their files back and run weir reload"
	if o.known.Token == "" {
		again = "load all files again with weir load --write replace"
	}
	taken, key := a.Way.Explain("")
	name, counterexample := o.layout.counterexample(a, files)
	if name == "" {
		return fault.New("the table's column %s was read %s as other files were, but with the new ones, the files disagree", a.Column, taken).
			Fix("state what is right, as in %s; if the earlier rows are wrong, %s", key, again)
	}
	value := counterexample.profile.Counterexample
	shown, key := a.Way.Opposite().Explain(value.Text)
	err := fault.New("%s is written %s, but the table's column %s was read %s since no value showed otherwise", o.shown(counterexample.name, value.Text), shown, a.Column, taken).
		Fix("state %s; if the earlier rows were written so too, %s", key, again)
	return fault.At(name, fault.At(grid.Place(value.Line, counterexample.name), err))
}

// counterexample returns the field that contradicts an assumption, preferably in the same column, and the name of its
// file. There is none if the files only contradict the earlier proof that the assumption was based on.
func (l layout) counterexample(a assumption, files []*file) (name string, found field) {
	for _, f := range files {
		for _, one := range f.fields {
			switch {
			case one.profile.Proves()&a.Among&^a.Way == 0:
			case ident.Fold(l.CaseClashes.columnOf(&one)) == a.Column:
				return f.Name, one
			case name == "":
				name, found = f.Name, one
			}
		}
	}
	return name, found
}

// checkBecameText warns of each column that has become text, and returns an error if that would damage the table.
func (o *object) checkBecameText(was layout, files []*file, newRules bool) error {
	indexes := o.layout.indexes()
	for _, old := range was.Columns {
		at, found := indexes[ident.Fold(old.Name)]
		if !found || old.ColumnType() == change.Varchar || o.typeOf(o.layout.Columns[at]) != change.Varchar || o.input.Stated(old.Name) != "" {
			continue
		}
		for _, f := range files {
			field := o.layout.fieldsOf(f)[ident.Fold(old.Name)]
			if field == nil {
				continue
			}
			v := o.layout.inferType(f, field)
			if old.Join(v.TypeNeed).ColumnType() != change.Varchar {
				continue
			}
			if err := o.checkMayBecomeText(old, field, v, newRules); err != nil {
				return fault.At(f.Name, err)
			}
			o.note("column %s was %s, and is now text for a value in %s", old.Name, old.ColumnType(), f.Name)
			break
		}
	}
	return nil
}

// checkMayBecomeText says why a field may not turn its column into text. If the stored rows are kept, only a
// leading zero or Parquet's strings may do so, and only if those rows then read as they did in their files. An
// ambiguity that only newer rules detect may not either, since queries rely on the type.
func (o *object) checkMayBecomeText(old column, field *field, v notation.Inference, newRules bool) error {
	value := field.profile.Counterexample
	place := grid.Place(value.Line, old.Name)
	switch {
	case v.Ambiguity != nil && (o.known.Keeps || newRules && field.profile.MayBeList()):
		return o.ambiguityError(old.Name, v)
	case !o.known.Keeps:
		return nil
	case old.Currency != "" && v.TypeNeed.Currency != "" && old.Currency != v.TypeNeed.Currency:
		return fault.At(grid.Place(0, old.Name), fault.New("the amounts are in %s, and the table's were in %s", v.TypeNeed.Currency, old.Currency).
			Fix("load them into another table, or read all files anew into one, which then keeps the currencies as text"))
	case !v.TypeNeed.Code && value.Line > 0:
		return o.valueError(change.Column{Name: old.Name, Type: old.ColumnType()}, value)
	case !old.Verbatim() || !v.TypeNeed.Code && v.TypeNeed.ColumnType() != change.Varchar:
		return fault.At(place, fault.New("the column would become text, and the table's %s values might then be spelled differently than in their files", old.ColumnType()).
			Fix("state the column's type under types:, where varchar takes those values as the table shows them"))
	}
	return nil
}
