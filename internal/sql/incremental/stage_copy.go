package incremental

import "fmt"

// copyOf keeps a node's rows as a run keeps the target: it computes again those in the affected part of a scope.
type copyOf struct {
	source  node
	columns columns
	scope   columns
}

func (c *copyOf) compute(r *run) string { return c.source.rows(r, c.columns, nil) }

func (c *copyOf) follow(r *run, s *stage) {
	if where, ok := r.affected(c.source, c.scope); ok {
		s.replace(r, where, c.source.rows(r, c.columns, where))
	}
}

// mostGrowth is how many times its first size the stage of a LIMIT may reach before it is cut back.
const mostGrowth = 4

// firstRows keeps the first rows of a LIMIT's input. The stage has every row that comes before its own last one.
type firstRows struct {
	copyOf
	order order
	// needed is how many rows the LIMIT reads.
	needed int64
}

func (f *firstRows) size(r *run) int64 { return f.needed + max(f.needed, r.sizes.Spare) }

func (f *firstRows) compute(r *run) string { return f.first(r, f.copyOf.compute(r)) }

func (f *firstRows) first(r *run, query string) string {
	return f.order.first(f.columns, query, f.size(r), 0)
}

// upToLast leaves out the rows of a query that come after the last of a stage, or with "<" also those beside it.
func (f *firstRows) upToLast(query, operator, stage string) string {
	return selectFrom(f.columns.sql(), query, fmt.Sprintf("WHERE %[1]s %[2]s (SELECT max(%[1]s) FROM %[3]s)", f.order.sortKey(), operator, nested(stage)))
}

func (f *firstRows) follow(r *run, s *stage) {
	where, ok := r.affected(f.source, f.scope)
	if !ok {
		return
	}
	t, wanted := r.tables[s.id], f.source.rows(r, f.columns, where)
	if !t.Complete {
		wanted = f.upToLast(wanted, "<=", s.stored(r, nil))
	}
	s.replace(r, where, wanted)
	if t.patch == "" {
		return
	}
	now := s.rows(r, f.columns, nil)
	switch rows := must(r.conn.Int(r.ctx, selectFrom("count(*)", now, ""))); {
	case rows < f.needed && !t.Complete:
		panic(bailout{&ObstacleError{"too many of the first rows have left"}})
	case rows > mostGrowth*f.size(r):
		s.replace(r, nil, f.first(r, now))
		t.Complete = false
	}
}

// comparable returns the rows that a stage, which has those of a query, is bound to agree on with its source.
func (f *firstRows) comparable(r *run, stage string, complete bool) (has, wanted string) {
	if complete {
		return stage, f.copyOf.compute(r)
	}
	return f.upToLast(stage, "<", stage), f.upToLast(f.copyOf.compute(r), "<", stage)
}
