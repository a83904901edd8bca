package incremental

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/diff"
)

// totals keeps partial aggregates for each group of its source's rows. It adds the rows
// gained and takes off the rows lost. Where that can't tell a value, it computes the group again.
type totals struct {
	source node
	groups columns
	// partials begin with the number of rows.
	partials []partial
	// fingerprint tells the source's rows apart, for the partials that note which row gave their value.
	fingerprint *column
}

// partial is an aggregate that can be kept up to date. Its column's definition computes it from the source's rows.
type partial struct {
	*column
	// merge computes it from the partials of a group: that which is stored, and those of the rows gained and lost, each with its weight.
	merge string
	// stale, unless empty, is the condition on the same that merge may be wrong.
	stale string
	// row, unless empty, is the fingerprint of the row that it notes. Then merge may read its hasLeft.
	row string
	// varies is set if another run over the same rows may give another value.
	varies bool
}

// isStored is the condition that a partial is the stored one.
const isStored = `"stored:0"`

// hasLeft is the condition that a partial is the stored one, and that the row which it notes is among those lost.
func hasLeft(partial *column) string { return ident.Quote("left " + partial.name) }

func (t *totals) values() columns {
	return mapped(t.partials, func(p partial) *column { return p.column })
}

func (t *totals) columns() columns { return slices.Concat(t.groups, t.values()) }

func (t *totals) needs() columns { return t.columns().needing(t.values()) }

func (t *totals) count() *column { return t.partials[0].column }

func (t *totals) compute(r *run) string { return t.computeGroups(r, nil) }

func (t *totals) computeGroups(r *run, where restrictions) string {
	return selectFrom(t.columns().defining(t.values()), t.source.rows(r, t.needs(), where), groupByIdentical(t.groups)+" HAVING count(*) > 0")
}

func (t *totals) follow(r *run, s *stage) {
	delta, stale := t.source.delta(r, t.needs()), t.stale()
	if stale != "" {
		// A row that never was must not become a minimum.
		delta = r.read(r.materializeAny(net(t.needs(), delta)), t.needs().with(weight))
	}
	changes := selectFrom(t.columns().with(weight).defining(t.values()), delta, groupByIdentical(t.groups, weight.sql()))
	if stale == "" {
		changes = net(t.columns(), changes) // A change to a column that the query doesn't read leaves the stage alone.
	}
	changes = r.materializeAny(changes)
	if changes == "" {
		return
	}
	stored := r.tables[s.id]
	stored.patch, _ = r.materialize(t.patch(s.stored(r, r.amongGroups(changes, t.groups, stored.Rows)), changes, delta))
	if stale == "" {
		return
	}
	keys := r.materializeAny(fmt.Sprintf("SELECT %s FROM %s WHERE %s = %d", t.groups.sql(), stored.patch, diff.Row, staleRow))
	if keys == "" {
		return
	}
	r.recomputed = true
	where := r.among(keys, t.groups)
	sound := fmt.Sprintf("FROM %s p WHERE %s >= 0 OR NOT EXISTS (FROM %s k WHERE %s)", stored.patch, diff.Row, keys, t.sameGroup("p", "k"))
	stored.patch, _ = r.materialize(unionAll(sound, selectFrom("*, NULL", t.computeGroups(r, where), "")))
}

// staleRow stands in a patch, in place of a diff.Row, for a group that has to be computed again.
const staleRow = -1

// patch returns a query of the stored rows of the groups that a delta touches, and of the rows that replace them.
// Changes is a table of the delta's partials, for each group and weight.
func (t *totals) patch(stored, changes, delta string) string {
	with, row := `WITH "old:0" AS MATERIALIZED `+nested(stored), "NULL"
	if stale := t.stale(); stale != "" {
		row = fmt.Sprintf("CASE WHEN %s THEN %d END", stale, staleRow)
	}
	ofStored, ofChanges := fmt.Sprintf("* EXCLUDE (%s), 1 AS %s, true AS %s", diff.Row, weight.sql(), isStored), "*, false"
	for _, p := range t.partials {
		if p.row != "" {
			ofStored += fmt.Sprintf(", %s IN %s AS %s", p.row, nested(selectFrom(t.fingerprint.sql(), delta, "WHERE "+weight.sql()+" < 0")), hasLeft(p.column))
			ofChanges += ", false"
		}
	}
	partials := unionAll("SELECT "+ofStored+` FROM "old:0"`, "SELECT "+ofChanges+" FROM "+changes)
	list := slices.Concat(mapped(t.groups, (*column).sql), mapped(t.partials, func(p partial) string { return "CAST(" + p.merge + " AS " + string(p.typ) + ")" }))
	merged := selectFrom(strings.Join(append(list, row), ", "), partials, groupByIdentical(t.groups)+" HAVING "+t.partials[0].merge+" > 0")
	return "FROM " + nested(with+"\n"+unionAll(`FROM "old:0"`, merged))
}

func (t *totals) stale() string {
	conditions := mapped(t.partials, func(p partial) string { return p.stale })
	return strings.Join(filtered(conditions, func(condition string) bool { return condition != "" }), " OR ")
}

func (t *totals) sameGroup(a, b string) string {
	if len(t.groups) == 0 {
		return "true"
	}
	return diff.Match(a, b, mapped(t.groups, func(c *column) string { return c.name }))
}

// amongGroups is among for the rows of a stage. It saves the look at the keys where the stage is small.
func (r *run) amongGroups(table string, groups columns, stageRows int64) restrictions {
	if stageRows > fewRows {
		return r.among(table, groups)
	}
	return matching(table, mapped(groups, func(c *column) equality { return equality{near: c.expr(), far: c.expr(), operator: notDistinct} }))
}
