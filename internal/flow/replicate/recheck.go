package replicate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// maxRecheckValues is the number of values past which all of a table's rows are rechecked.
const maxRecheckValues = 500_000

// rechecks says which of a follower's rows a foreign key's cascade may have deleted or set to NULL, which the log leaves out.
type rechecks struct {
	// among has a Recheck's values by the list of its columns. The empty list stands for all rows.
	among  map[string]map[string][]string
	values int
	// nulled is set if rows may have changed, and not only gone.
	nulled bool
	// outcome is a temporary table of the changes that the source's answer comes to, if there was anything to ask.
	outcome string
}

// recheck stages a Recheck, which counts as one change. A follower whose rows can't be looked up is loaded again.
func (a *applier) recheck(ctx context.Context, t *follower, recheck connector.Recheck) error {
	if t.droppedOut() || t.ignoresDeletes() && len(recheck.Nulled) == 0 {
		return nil
	}
	if !t.destination.can().readBack || slices.ContainsFunc(t.shape.Source.Key, t.unstored) || slices.ContainsFunc(recheck.Nulled, t.shape.FiltersBy) {
		a.drop(t, cascaded)
		return nil
	}
	maps.DeleteFunc(recheck.Among, func(name string, _ []string) bool { return t.unstored(name) })
	if t.mayHoldForeignRows() && len(recheck.Nulled) == 0 && (len(recheck.Among) == 0 || t.rechecks != nil && t.rechecks.values > maxRecheckValues) {
		a.monitor.warnOnce("%s: rows that a cascade has deleted may stay, since under write: %s they can't be told from rows from elsewhere; %s", t.Target, t.Write, removeKeptRows)
		return nil
	}
	if t.rechecks == nil {
		t.rechecks = &rechecks{among: map[string]map[string][]string{}}
	}
	t.rechecks.add(recheck)
	t.rows++
	return a.stage(ctx, t, change.NewChanges(t.shape.Source.Schema().Columns))
}

// mayHoldForeignRows reports whether the table may hold rows that never were the source's.
func (t *follower) mayHoldForeignRows() bool {
	return !t.table.Draft && (t.Write == project.Upsert || t.Write == project.Append) && (t.target.foreign || !t.destination.can().excludeOthers)
}

func (r *rechecks) add(recheck connector.Recheck) {
	columns := ident.QuoteList(slices.Sorted(maps.Keys(recheck.Among)))
	r.nulled = r.nulled || len(recheck.Nulled) > 0
	if columns == "" || r.values > maxRecheckValues || r.among[""] != nil {
		r.among = map[string]map[string][]string{"": {}}
		return
	}
	if r.among[columns] == nil {
		r.among[columns] = map[string][]string{}
	}
	for name, values := range recheck.Among {
		r.among[columns][name], r.values = append(r.among[columns][name], values...), r.values+len(values)
	}
}

// applyRechecks asks the source for the rows to recheck, and returns the folded changes with what became of them.
func (t *follower) applyRechecks(ctx context.Context, tx *store.Tx, table *store.Table, final string) (string, error) {
	key := t.shape.Source.Key
	t.rechecks.outcome = ""
	keys, err := t.keysToRecheck(ctx, tx, table, final)
	if err != nil {
		return "", err
	}
	var columns []int
	for i := range t.shape.Source.Columns {
		if t.rechecks.nulled {
			columns = append(columns, i)
		}
	}
	found, err := t.fetch(ctx, tx, keys, columns)
	if err != nil || found == "" {
		return final, err
	}
	var outcomes []string
	if !t.ignoresDeletes() && (!t.mayHoldForeignRows() || t.rechecks.among[""] == nil) {
		outcomes = append(outcomes, fmt.Sprintf("select d.*, %d::smallint as %s from %s d anti join %s f on %s", change.Delete, change.OpColumn, keys, found, diff.Match("d", "f", key)))
	}
	if t.rechecks.nulled {
		outcomes = append(outcomes, fmt.Sprintf("select distinct on (%s) *, %d::smallint as %s from %s", ident.QuoteList(key), change.Update, change.OpColumn, found))
	}
	if t.rechecks.outcome, _, err = tx.Temp.Create(ctx, strings.Join(outcomes, " union all by name ")); err != nil {
		return "", err
	}
	final, _, err = tx.Temp.Create(ctx, fmt.Sprintf("select f.* from %s f anti join %s s on %s union all by name from %[2]s", final, t.rechecks.outcome, diff.Match("f", "s", key)))
	return final, err
}

// keysToRecheck returns a temporary table with the keys of the rows to recheck, as they would be after the folded changes.
func (t *follower) keysToRecheck(ctx context.Context, tx *store.Tx, table *store.Table, final string) (string, error) {
	schema, names := t.shape.Source.Schema(), slices.Clone(t.shape.Source.Key)
	var alternatives []string
	var lists []any
	for _, among := range t.rechecks.among {
		tests := []string{"true"}
		for name, values := range among {
			lists, names = append(lists, toJSON(values)), append(names, name)
			tests = append(tests, isAmong(schema.Columns[schema.Index(name)], fmt.Sprintf(`unnest(from_json($%d, '["varchar"]'))`, len(lists))))
		}
		alternatives = append(alternatives, strings.Join(tests, " and "))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	// The source would not know a row by the target's spelling of its key.
	if normalize, err := t.into().normalizer(ctx, t.object, t.shape.Target.KeyColumns()); normalize != nil || err != nil {
		return "", cmp.Or(err, error(cascaded))
	}
	held, err := t.storedColumns(ctx, tx, table, names)
	if err != nil {
		return "", err
	}
	keys, _, err := tx.Temp.Create(ctx, fmt.Sprintf(`select %s from (select h.* from %s h anti join %s f on %s union all select %s from %[3]s where %[6]s) where %[7]s`,
		ident.QuoteList(schema.Key), held, final, diff.Match("h", "f", schema.Key), ident.QuoteList(names), adds, strings.Join(alternatives, " or ")), lists...)
	return keys, err
}

// isAmong returns a condition that holds at least wherever the source takes a column to have one of the values.
func isAmong(c change.Column, values string) string {
	switch name := ident.Quote(c.Name); c.Type {
	case change.Varchar:
		return fmt.Sprintf("(lower(rtrim(%s)) in (select lower(rtrim(%s))) or regexp_matches(%[1]s, '[^ -~]'))", name, values)
	case change.Blob:
		return fmt.Sprintf("%s in (select unhex(%s))", name, values)
	default:
		return fmt.Sprintf("%s in (select try_cast(%s as %s))", name, values, c.Type)
	}
}

// storedColumns returns a relation with some of the source's columns, as the target holds them.
func (t *follower) storedColumns(ctx context.Context, tx *store.Tx, table *store.Table, names []string) (string, error) {
	columns, renamed := make([]change.Column, len(names)), make([]string, len(names))
	for i, name := range names {
		stored, _ := t.shape.Stored(name)
		columns[i], renamed[i] = t.shape.Target.Columns[t.shape.Target.Index(stored)], ident.Quote(stored)+" as "+ident.Quote(name)
	}
	relation := func(rows string) string { return "(select " + strings.Join(renamed, ", ") + " from " + rows + ")" }
	if t.truncated {
		return relation("(" + duck.NoRows(columns) + ")"), nil
	}
	stored, err := t.into().storedRows(ctx, t.object, table, columns, func(query string, fed []change.Column, rows connector.Rows) (string, error) {
		return temporaryOf(ctx, tx, query, fed, rows)
	})
	return relation(stored), err
}
