package incremental

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"weir/internal/data/ident"
	"weir/internal/sql/duck"
)

// ErrTooMuch says that following a change would be no cheaper than running the whole query.
var ErrTooMuch = errors.New("the change affects too many rows")

// maxSteps bounds the statements for one change, whose number can grow with each level of joins.
const maxSteps = 500

// Source is a table that a query reads, as it is in one run.
type Source struct {
	Rows int64
	// Old, New and Kept are queries of the rows that it lost, gained and kept since
	// the last run, with all its columns. They are empty if it hasn't changed.
	Old, New, Kept string
	// Uncaptured, unless empty, takes the place of that in its PartialCapture.
	Uncaptured string
}

// Views holds the relations that a run reads in place of some tables, by the keys of those. A plan and its stages stay the same.
type Views map[ident.Name]ident.Name

// Step is a statement that was run to follow a change.
type Step struct {
	SQL  string
	Rows int64
	Took time.Duration
}

// run follows one change through a plan. It keeps what it finds in temporary
// tables, so that each step knows what the one before found, and DuckDB knows
// how small each side of a join is.
type run struct {
	ctx     context.Context //nolint:containedctx // A run lives within the call that made it.
	conn    *duck.Conn
	params  duck.Named
	sources map[ident.Name]Source
	views   Views
	sizes   Sizes
	// budget is how many more rows may be materialized, or read without a restriction.
	budget int64
	// steps have been run, and lastStep is how many there may be.
	steps    []Step
	lastStep int
	// past is set while nodes are asked for the rows that they had at the last run.
	past bool
	// twice is set while they are asked for the same rows both as they are and as they were.
	twice bool
	// moved holds the clock terms that have another value than at the last run.
	moved map[*clockTerm]bool
	// tables holds the stages that are in use, by id.
	tables map[string]*stageTable
	// recomputed is set once a stage could not be patched from changes alone.
	recomputed bool
	// counts holds the rows of each step's table.
	counts map[string]int64
	// reads holds the table that has a query's rows, if one does.
	reads map[string]string
	// subqueryFilters holds the restrictions on the subqueries that are being written.
	subqueryFilters map[*uncorrelated]restrictions
}

// bailout carries an error out of the recursion over a tree.
type bailout struct{ err error }

func must[T any](value T, err error) T {
	if err != nil {
		panic(bailout{err})
	}
	return value
}

// catch is deferred by the exported functions, so that no bailout leaves the package.
func catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case bailout:
		*err = caught.err
	default:
		panic(caught)
	}
}

// try returns the error that work bails out with, if any.
func try(work func()) (err error) {
	defer catch(&err)
	work()
	return nil
}

// allRows returns a query of all of a node's rows, which materializes nothing.
func allRows(n node, want columns) string {
	return n.rows(&run{}, want, nil)
}

// allow gives the work that follows a budget of its own.
func (r *run) allow(rows int64) { r.budget, r.lastStep = rows, len(r.steps)+maxSteps }

// unlimited is the budget of work that there is no way around.
const unlimited = math.MaxInt64 / 2

// before returns a query that is built of nodes' rows as they were at the last run.
func (r *run) before(query func() string) string {
	r.past = true
	defer func() { r.past = false }()
	return query()
}

// nowAndBefore calls query for the present, and then for the past.
func (r *run) nowAndBefore(query func() string) (now, before string) {
	r.twice = true
	defer func() { r.twice = false }()
	return query(), r.before(query)
}

func (r *run) charge(rows int64) {
	r.budget -= rows
	if r.budget < 0 {
		panic(bailout{ErrTooMuch})
	}
}

// materialize stores a query's rows, and returns their table and how many they are.
func (r *run) materialize(query string) (table string, rows int64) {
	if len(r.steps) >= r.lastStep {
		panic(bailout{ErrTooMuch})
	}
	table, rows = r.create(query, fmt.Sprintf("\nLIMIT %d", r.budget+1))
	r.charge(rows)
	return table, rows
}

// create is materialize without a budget.
func (r *run) create(query, limit string) (table string, rows int64) {
	table = fmt.Sprintf("temp.main.weir_step_%d", len(r.steps)+1)
	create := "CREATE OR REPLACE TEMP TABLE " + strings.TrimPrefix(table, "temp.main.") + " AS\n" + query
	began := time.Now()
	rows = must(r.conn.Exec(r.ctx, create+limit, r.params))
	r.counts[table] = rows
	r.steps = append(r.steps, Step{SQL: create, Rows: rows, Took: time.Since(began)})
	return table, rows
}

// materializeAny is materialize for a query that may be known to be empty. It returns "" if there are no rows.
func (r *run) materializeAny(query string) string {
	if table, known := r.reads[query]; known || query == "" {
		return table
	}
	table, rows := r.materialize(query)
	if rows == 0 {
		table = ""
	}
	r.reads[query] = table
	return table
}

// read returns a query of a table that materializeAny gave, which materializeAny won't copy again.
func (r *run) read(table string, want columns) string {
	if table == "" {
		return ""
	}
	query := "SELECT " + want.sql() + " FROM " + table
	r.reads[query] = table
	return query
}

// among returns the restriction to rows whose columns have the values of some row of table.
func (r *run) among(table string, cs columns) restrictions {
	if len(cs) == 0 {
		return nil
	}
	terms := make([]equality, len(cs))
	for i, hint := range must(r.conn.Hints(r.ctx, table, mapped(cs, (*column).sql))) {
		terms[i] = equality{near: cs[i].expr(), far: cs[i].expr(), operator: notDistinct, prefilter: hint.Prefilter}
		if hint.Equal {
			terms[i].operator = equal
		}
	}
	return matching(table, terms)
}

// matchingRows returns a query of at least the present rows of n that meet the
// conditions with a row of table, which has the given columns.
func (r *run) matchingRows(n node, want columns, on conditions, table string, has columns) string {
	want = want.with(on.refs().within(outputOf(n))...)
	return n.rows(r, want, matching(table, on.equalities(outputOf(n), has)))
}

// oldAndNewMatchingRows is matchingRows, with the rows that n had before the change too.
func (r *run) oldAndNewMatchingRows(n node, want columns, on conditions, table string, has columns) string {
	want = want.with(on.refs().within(outputOf(n))...)
	return unionAll(r.matchingRows(n, want, on, table, has), n.changed(r, want))
}

// changes materializes the rows that n gained or lost, with the wanted columns that
// it has and those that the conditions read. It returns "" if there are none.
func (r *run) changes(n node, want columns, on conditions) string {
	return r.materializeAny(n.changed(r, want.with(on.refs()...).within(outputOf(n))))
}

// matchingChanges returns a query of the present rows of n that may meet the conditions with a changed row of another node, each once.
func (r *run) matchingChanges(n node, want columns, other node, on conditions) string {
	on = on.plain()
	table := r.changes(other, nil, on)
	if table == "" {
		return ""
	}
	return selectFrom(want.sql(), r.matchingRows(n, want, on, table, outputOf(other)), "SEMI JOIN "+table+" ON "+on.sql())
}

// affected materializes the values that the changed rows of n have in a scope, and restricts to them. It reports whether there are any.
func (r *run) affected(n node, scope columns) (restrictions, bool) {
	keys := r.materializeAny(selectFrom("DISTINCT "+scope.sql(), n.changed(r, scope), ""))
	if keys == "" {
		return nil, false
	}
	return r.among(keys, scope), true
}
