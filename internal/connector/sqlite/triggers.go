package sqlite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
)

// trigger is a trigger's name and statement, as the schema stores them.
type trigger struct{ name, sql string }

// triggerScript writes the triggers that log the keys of one table's changed rows.
// They run inside the application, whose SQLite may be old, so they use no recent syntax.
type triggerScript struct {
	*definition
	log changeLog
	key []string
}

// indexWithin returns a unique index that finds a row by the given columns.
func (d *definition) indexWithin(key []string) (index, bool) {
	for _, x := range d.unique {
		if x.plain() && !slices.ContainsFunc(x.terms, func(t term) bool { return ident.Index(key, t.column) < 0 }) {
			return x, true
		}
	}
	return index{}, false
}

func (w triggerScript) triggers() []trigger {
	triggers := []trigger{
		w.trigger("insert", "after insert", w.record("new", "")),
		w.trigger("update", "after update", w.record("old", "where not ("+w.sameKey("old", "new")+")")+w.record("new", "")),
		w.trigger("delete", "after delete", w.record("old", "")),
	}
	// REPLACE removes the rows in its way without firing a delete trigger.
	var inserting, updating string
	for _, x := range w.replaceIndexes() {
		from := "from " + ident.Quote(w.name) + " where " + w.collides(x)
		inserting += w.record(ident.Quote(w.name), from)
		updating += w.record(ident.Quote(w.name), from+" and not ("+w.sameKey(ident.Quote(w.name), "old")+")")
	}
	if inserting == "" {
		return triggers
	}
	event, first := w.displacingUpdates()
	return append(triggers, w.trigger("insert_or_replace", "before insert", inserting), w.trigger("update_or_replace", event, first+updating))
}

func (w triggerScript) trigger(role, event, body string) trigger {
	name := w.log.triggerName(role, w.name)
	return trigger{name, fmt.Sprintf("CREATE TRIGGER %s %s on %s begin\n%send", ident.Quote(name), event, ident.Quote(w.name), body)}
}

// record returns a statement that logs the key of a row.
func (w triggerScript) record(of, clauses string) string {
	columns, values := []string{"tbl"}, []string{ident.Literal(w.name)}
	for i, name := range w.key {
		columns, values = append(columns, sqldb.KeyColumn(i)), append(values, of+"."+ident.Quote(name))
	}
	source := "values (" + strings.Join(values, ", ") + ")"
	if clauses != "" {
		source = "select " + strings.Join(values, ", ") + " " + clauses
	}
	return fmt.Sprintf("  insert into %s (%s) %s;\n", w.log.table(), strings.Join(columns, ", "), source)
}

// sameKey compares exactly: under NOCASE, 'a' and 'A' are still two keys to the target.
func (w triggerScript) sameKey(a, b string) string {
	equal := make([]string, len(w.key))
	for i, name := range w.key {
		equal[i] = fmt.Sprintf("%[1]s.%[3]s is %[2]s.%[3]s collate binary", a, b, ident.Quote(name))
	}
	return strings.Join(equal, " and ")
}

// replaceIndexes returns the indexes through which a row can displace one with another key.
func (w triggerScript) replaceIndexes() []index {
	all := w.unique
	if w.rowid != "" && !w.stableRowid {
		all = append(slices.Clip(all), index{terms: []term{{column: w.rowid, collation: binary}}})
	}
	if w.stableRowid && len(w.key) == 1 && strings.EqualFold(w.key[0], w.rowid) {
		return all[1:]
	}
	return all
}

// collides returns the condition for the rows that have the same index entry as the new row.
func (w triggerScript) collides(x index) string {
	var conditions []string
	for _, t := range x.terms {
		stored, incoming := ident.Quote(t.column), w.incoming(w.column(t.column))
		if t.column == "" {
			stored, incoming = "("+t.expression+")", w.evaluate(t.expression)
		}
		conditions = append(conditions, stored+" = "+incoming+" collate "+ident.Quote(t.collation))
	}
	if x.where != "" {
		conditions = append(conditions, "("+x.where+")")
	}
	return strings.Join(conditions, " and ")
}

var constant = regexp.MustCompile(`^(-?[\d.]+|[xX]?('[^']*')+|(?i:current_(date|time|timestamp)))$`)

// incoming is a column of the new row. REPLACE puts the default in place of a
// forbidden NULL, but only after the trigger has run.
func (w triggerScript) incoming(c column) string {
	value := "new." + ident.Quote(c.name)
	if c.notNull && constant.MatchString(c.byDefault) {
		return "coalesce(" + value + ", " + c.byDefault + ")"
	}
	return value
}

// evaluate returns an expression's value for the new row. It names as few
// columns as it can, as SQLite won't drop a column that a trigger names.
func (w triggerScript) evaluate(expression string) string {
	columns, used := []string{"null"}, mentions(expression)
	for _, c := range w.columns {
		if used(c.name) {
			columns = append(columns, w.incoming(c)+" as "+ident.Quote(c.name))
		}
	}
	return "(select " + expression + " from (select " + strings.Join(columns, ", ") + "))"
}

// displacingUpdates returns the event of the updates that can displace a row:
// those of a column in a unique index. If that is generated, any update can, and
// the trigger must first name every column, or SQLite computes it as if they were NULL.
func (w triggerScript) displacingUpdates() (event, first string) {
	var conditions string
	for _, x := range w.unique {
		conditions += w.collides(x) + " "
	}
	inIndex := mentions(conditions)
	indexed, all, generated := slices.Clone(rowidNames), []string{}, false
	for _, c := range w.columns {
		all = append(all, "new."+ident.Quote(c.name))
		if inIndex(c.name) {
			indexed, generated = append(indexed, c.name), generated || c.generated
		}
	}
	if generated {
		return "before update", "  select " + strings.Join(all, ", ") + ";\n"
	}
	return "before update of " + ident.QuoteList(indexed), ""
}
