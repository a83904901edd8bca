package incremental

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// scan reads a table.
type scan struct {
	relation
	table  ident.Name
	schema change.Schema
	// capture is set unless all its changes are captured exactly. Then its stage is a snapshot of the uncaptured rows.
	capture *PartialCapture
}

// PartialCapture describes a table whose changes are not all captured.
type PartialCapture struct {
	// Uncaptured is a query of the rows that Source.Old and Source.New leave out. Their changes are found by comparing them with a snapshot.
	Uncaptured string
	// Loose is set if Source.Old may also hold rows that the table never had.
	Loose bool
	// Rows says to users which they are, and Why is the reason for a full run if there is no snapshot.
	Rows, Why string
}

// renaming returns the select list that gives the table's columns their names in the plan.
func (s *scan) renaming(want columns) string {
	return want.list(func(c *column) string {
		return ident.Quote(s.schema.Columns[slices.Index(s.output, c)].Name) + " AS " + c.sql()
	})
}

func (s *scan) rows(r *run, want columns, where restrictions) string {
	source := r.sources[s.table.Key()]
	if r.past && s.capture != nil {
		return s.stages[0].rows(r, want, where)
	}
	if len(where) == 0 {
		r.charge(source.Rows)
	}
	read := func(from string) string {
		return where.apply(want, func(want columns) string { return "SELECT " + s.renaming(want) + " FROM " + from })
	}
	switch {
	case r.twice && source.New != "" && len(where) > 0:
		// The rows that have stayed are looked up once, for the present and for the past.
		kept := r.read(r.materializeAny(read(nested(source.Kept))), want)
		if r.past {
			return unionAll(kept, read(nested(source.Old)))
		}
		return unionAll(kept, read(nested(source.New)))
	case r.past && source.New != "":
		return unionAll(read(nested(source.Kept)), read(nested(source.Old)))
	case source.Rows > r.sizes.ScanUpTo && slices.ContainsFunc(where, func(one restriction) bool { return s.onlyChanged(r, one) }):
		return read(nested(source.New))
	}
	return read(cmp.Or(r.views[s.table.Key()], s.table).SQL())
}

// onlyChanged reports whether a restriction names rows by their keys, and only
// rows that have changed. Then the new images hold them all, and the table need not be read.
func (s *scan) onlyChanged(r *run, where restriction) bool {
	source, key := r.sources[s.table.Key()], s.key()
	terms := filtered(where.terms, func(t equality) bool {
		return key.has(t.near.bare) && t.far.bare != nil && t.far.bare.typ == t.near.bare.typ
	})
	if source.New == "" || s.capture != nil || len(key) == 0 || !matching("", terms).refs().hasAll(key) {
		return false
	}
	images := selectFrom(s.renaming(key), unionAll(source.Old, source.New), "")
	on := mapped(terms, func(t equality) string { return "images." + t.near.sql + " " + notDistinct + " wanted." + t.far.sql })
	return must(r.conn.Int(r.ctx, "SELECT count(*) FROM "+where.table+" wanted ANTI JOIN "+nested(images)+" images ON "+strings.Join(on, " AND "))) == 0
}

func (s *scan) key() columns {
	return mapped(s.schema.Key, func(name string) *column { return s.output[s.schema.Index(name)] })
}

func (s *scan) changed(r *run, want columns) string {
	captured := r.read(s.captured(r), want)
	if s.capture == nil {
		return captured
	}
	return unionAll(captured, s.stages[0].changed(r, want))
}

func (s *scan) delta(r *run, want columns) string {
	if s.capture != nil {
		return s.stages[0].delta(r, want)
	}
	return s.images(r, want)
}

// images returns the old and new rows as a delta, or "" if the table hasn't changed.
func (s *scan) images(r *run, want columns) string {
	source := r.sources[s.table.Key()]
	with := func(query string, sign int) string {
		return selectFrom(fmt.Sprintf("%s, %d AS %s", s.renaming(want), sign, weight.sql()), query, "")
	}
	return selectFrom(want.with(weight).sql(), unionAll(with(source.Old, -1), with(source.New, 1)), "")
}

// captured materializes the old and new rows that don't cancel out on the used columns. It returns "" if there are none.
func (s *scan) captured(r *run) string {
	if s.capture != nil && s.capture.Loose {
		return r.materializeAny(s.images(r, s.used))
	}
	return r.materializeAny(net(s.used, s.images(r, s.used)))
}

func (s *scan) dependencies(*binder) dependencies {
	f := keyless(s.output)
	if len(s.schema.Key) > 0 {
		f.add(s.key(), f.row)
	}
	return f
}

// constant is rows that no table gives: VALUES, a table function, or the one row of a query without FROM.
type constant struct {
	relation
	query string
}

func (c *constant) rows(_ *run, want columns, where restrictions) string {
	return where.apply(want, func(want columns) string {
		if len(c.output) == 0 {
			return "SELECT " + want.sql()
		}
		return selectFrom(want.sql(), c.query, "AS given("+c.output.sql()+")")
	})
}

func (*constant) changed(*run, columns) string { return "" }

func (*constant) delta(*run, columns) string { return "" }

func (c *constant) dependencies(*binder) dependencies {
	if c.query == "" {
		return dependencies{}
	}
	return keyless(c.output)
}
