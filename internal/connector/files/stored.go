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

// inherited returns what counts of a table's layout when another object adds rows to it.
// That object may come from another country, so it has to prove its own decimal mark and order of day and month.
func (l layout) inherited(stored []connector.Column) layout {
	next, places := layout{Twins: l.Twins, evidence: evidence{Assumed: l.Assumed, Chapters: l.Chapters}}, l.places()
	for _, c := range stored {
		need := notation.Need{Type: c.Type}
		if at, found := places[ident.Fold(c.Name)]; found && c.Type != change.Varchar && l.Columns[at].Met() == c.Type {
			need = l.Columns[at].Need
		}
		next.Columns = append(next.Columns, column{c.Name, need})
		next.prove(c.Name, l.Proofs[ident.Fold(c.Name)].OfCompact())
	}
	return next
}

// overturned returns an assumption on which some of the table's values rest, and which a later layout speaks against.
func (o *object) overturned(was, later layout) (assumption, bool) {
	places := was.places()
	was.Assumed = slices.DeleteFunc(slices.Clone(was.Assumed), func(a assumption) bool {
		at, found := places[a.Column]
		// Without a way, the column was not read, or its digits were taken for a number, which can stay beside dates as text.
		return !found || o.typeOf(was.Columns[at]) == change.Varchar || a.Way == 0 && o.known.Keeps
	})
	return was.overturned(later.evidence)
}

// contradiction is the error for new files that overturn an assumption about rows that can't be read again.
func (o *object) contradiction(a assumption, files []*file) error {
	again := "put their files back and run weir reload"
	if o.known.Token == "" {
		again = "load all files again with weir load --write replace"
	}
	taken, key := a.Way.Describe("")
	name, witness := o.layout.witness(a, files)
	if name == "" {
		return fault.New("the table's column %s was read %s as other files were, but with the new ones, the files disagree", a.Column, taken).
			Fix("state what is right, as in %s; if the earlier rows are wrong, %s", key, again)
	}
	value := witness.profile.Objection
	shown, key := a.Way.Opposite().Describe(value.Text)
	err := fault.New("%s is written %s, but the table's column %s was read %s for lack of proof", o.shown(witness.name, value.Text), shown, a.Column, taken).
		Fix("state %s; if the earlier rows were written so too, %s", key, again)
	return fault.At(name, fault.At(grid.Place(value.Line, witness.name), err))
}

// witness returns the field that speaks against an assumption, by preference in its own column, and the name of its file.
// There is none if the files only contradict the earlier proof on which it rests.
func (l layout) witness(a assumption, files []*file) (name string, found field) {
	for _, f := range files {
		for _, one := range f.fields {
			switch {
			case one.profile.Proves()&a.Among&^a.Way == 0:
			case ident.Fold(l.Twins.columnOf(&one)) == a.Column:
				return f.Name, one
			case name == "":
				name, found = f.Name, one
			}
		}
	}
	return name, found
}

// checkTurned tells of each column that has become text, and refuses that where it would harm the table.
func (o *object) checkTurned(was layout, files []*file, newRules bool) error {
	places := o.layout.places()
	for _, old := range was.Columns {
		at, found := places[ident.Fold(old.Name)]
		if !found || old.Met() == change.Varchar || o.typeOf(o.layout.Columns[at]) != change.Varchar || o.input.Stated(old.Name) != "" {
			continue
		}
		for _, f := range files {
			field := o.layout.fieldsOf(f)[ident.Fold(old.Name)]
			if field == nil {
				continue
			}
			v := o.layout.judge(f, field)
			if old.Join(v.Need).Met() != change.Varchar {
				continue
			}
			if err := o.refuseText(old, field, v, newRules); err != nil {
				return fault.At(f.Name, err)
			}
			o.note("column %s was %s, and is now text for a value in %s", old.Name, old.Met(), f.Name)
			break
		}
	}
	return nil
}

// refuseText says why a field may not make its column text. Where stored rows stay, only a zero in front or Parquet's strings may,
// and only if those rows then read as their files did. Nor may a doubt that is as new as the rules, since queries count on the type.
func (o *object) refuseText(old column, field *field, v notation.Verdict, newRules bool) error {
	value := field.profile.Objection
	place := grid.Place(value.Line, old.Name)
	switch {
	case v.Recheck != nil && (o.known.Keeps || newRules && field.profile.MayBeList()):
		return o.doubted(old.Name, v)
	case !o.known.Keeps:
		return nil
	case old.Currency != "" && v.Need.Currency != "" && old.Currency != v.Need.Currency:
		return fault.At(grid.Place(0, old.Name), fault.New("the amounts are in %s, and the table's were in %s", v.Need.Currency, old.Currency).
			Fix("load them into another table, or read all files anew into one, which then keeps the currencies as text"))
	case !v.Need.Code && value.Line > 0:
		return o.misfit(change.Column{Name: old.Name, Type: old.Met()}, value)
	case !old.Verbatim() || !v.Need.Code && v.Need.Met() != change.Varchar:
		return fault.At(place, fault.New("the column would become text, in which the table's values of %s may not read as their files did", old.Met()).
			Fix("state the column's type under types:, where varchar takes those values as the table shows them"))
	}
	return nil
}
