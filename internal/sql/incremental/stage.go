package incremental

import (
	"errors"
	"fmt"
	"slices"

	"weir/internal/data/change"
	"weir/internal/sql/diff"
)

// stage is a relation that can be kept in a hidden table between runs. The nodes above read it like a source.
// A run leaves that table alone until it ends, and holds the stage's changes in a patch.
type stage struct {
	relation
	upkeep
	// id stands for the SQL that computes it, so that equal stages share a table.
	id string
	// holds describes the rows to users.
	holds string
	// source is the node that it is computed from.
	source node
	// verified are the columns whose values are the same however they were computed.
	verified columns
}

// upkeep is what differs between the kinds of stage.
type upkeep interface {
	// compute returns a query of the stage's rows.
	compute(r *run) string
	// follow patches the stage from the changes of its source. It may bail out with ErrTooMuch.
	follow(r *run, s *stage)
}

// stageTable is a stage's rows in one run.
type stageTable struct {
	StageState
	// built is set if the run has computed it anew, into a temporary table.
	built bool
	// discarded is set if it was built, and has proved too large to keep.
	discarded bool
	// patch is a table of the rows that it has lost, with their diff.Row, and gained, with NULL there. It is "" if there are none.
	patch string
	// current is set once the patch is complete, and the nodes above may read the stage.
	current bool
}

func (s *stage) given(table string) string { return table + " AS given(" + s.output.sql() + ")" }

// stored returns a query of the rows as the last run left them, with diff.Row.
func (s *stage) stored(r *run, where restrictions) string {
	return where.apply(s.output.with(rowID), func(columns) string {
		return "SELECT *, rowid AS " + rowID.sql() + " FROM " + s.given(r.tables[s.id].Table)
	})
}

var rowID = &column{name: diff.Row}

func (s *stage) rows(r *run, want columns, where restrictions) string {
	t := r.tables[s.id]
	if len(where) == 0 {
		r.charge(t.Rows)
	}
	read := func(from string) string {
		return where.apply(want, func(want columns) string { return "SELECT " + want.sql() + " FROM " + from })
	}
	if t.patch == "" || r.past {
		return read(s.given(t.Table))
	}
	return unionAll(
		read(fmt.Sprintf("%s ANTI JOIN (SELECT %[2]s FROM %[3]s) ON given.rowid = %[2]s", s.given(t.Table), diff.Row, t.patch)),
		read(s.given(t.patch)+" WHERE "+diff.Row+" IS NULL"))
}

func (s *stage) changed(r *run, want columns) string {
	if r.tables[s.id].patch == "" {
		return ""
	}
	return "SELECT " + want.sql() + " FROM " + s.given(r.tables[s.id].patch)
}

func (s *stage) delta(r *run, want columns) string {
	return selectFrom(want.with(weight).list(func(c *column) string {
		if c == weight {
			return "if(" + diff.Row + " IS NULL, 1, -1) AS " + weight.sql()
		}
		return c.sql()
	}), s.changed(r, want.with(rowID)), "")
}

func (s *stage) dependencies(*binder) dependencies { return keyless(s.output) }

// replace sets the patch that makes the stored rows which meet the restrictions equal to those of a query.
func (s *stage) replace(r *run, where restrictions, wanted string) {
	t, stored, typed := r.tables[s.id], nested(s.stored(r, where)), s.output.typed()
	differing, n := r.create(diff.Net(stored, nested(wanted), typed), "")
	t.patch = ""
	if n > 0 {
		t.patch, _ = r.create(unionAll(diff.Excess(stored, differing, typed), selectFrom("*, NULL", diff.Surplus(differing), "")), "")
	}
}

// update brings a stage up to date, from the changes of its source if it can. It returns why it had to compute all rows, if it did.
func (s *stage) update(r *run, budget int64) (recomputed error) {
	t := r.tables[s.id]
	if t.current || !r.touched(s.source) {
		t.current = true
		return nil
	}
	r.allow(budget)
	recomputed = r.obstacle(s.source)
	if recomputed == nil {
		recomputed = try(func() { s.follow(r, s) })
	}
	if _, ok := errors.AsType[*ObstacleError](recomputed); ok || errors.Is(recomputed, ErrTooMuch) {
		r.allow(unlimited)
		wanted, rows := r.create(s.compute(r), "")
		s.replace(r, nil, "FROM "+wanted)
		t.Complete = s.isComplete(r, rows)
	} else {
		must(0, recomputed)
	}
	t.current = true
	return recomputed
}

// build computes a stage for the first time.
func (s *stage) build(r *run) *stageTable {
	if r.tables[s.id] == nil {
		t := &stageTable{built: true, current: true, StageState: StageState{ID: s.id}}
		t.Table, t.Rows = r.create(s.compute(r), "")
		t.Complete = s.isComplete(r, t.Rows)
		r.tables[s.id] = t
	}
	return r.tables[s.id]
}

// isComplete reports whether the first rows of a LIMIT's input, so many when they were computed, are all of it.
func (s *stage) isComplete(r *run, rows int64) bool {
	first, ok := s.upkeep.(*firstRows)
	return ok && rows < first.size(r)
}

// save writes a stage to its hidden table.
func (t *stageTable) save(r *run, newTable func() string) {
	exec := func(format string, args ...any) int64 { return must(r.conn.Exec(r.ctx, fmt.Sprintf(format, args...))) }
	if t.built {
		name := newTable()
		exec("CREATE TABLE %s AS FROM %s", name, t.Table)
		t.Table = name
	} else if t.patch != "" {
		t.Rows -= exec("DELETE FROM %s WHERE rowid IN (SELECT %s FROM %s)", t.Table, diff.Row, t.patch)
		t.Rows += exec("INSERT INTO %s SELECT * EXCLUDE (%s) FROM %s WHERE %[2]s IS NULL", t.Table, diff.Row, t.patch)
	}
}

// staged reports whether a node's rows come from its stages.
func (r *run) staged(n node) bool {
	return len(n.base().stages) > 0 && !slices.ContainsFunc(n.base().stages, func(s *stage) bool { return r.tables[s.id] == nil || !r.tables[s.id].current })
}

// typed returns the columns with their types, which must be known.
func (cs columns) typed() []change.Column {
	return mapped(cs, func(c *column) change.Column { return change.Column{Name: c.name, Type: c.typ} })
}
