package incremental

import (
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
	// used are the columns that the query reads. A change to any other changes nothing.
	used columns
}

// renaming returns the select list that gives the table's columns their names in the plan.
func (s *scan) renaming(want columns) string {
	return want.list(func(c *column) string {
		return ident.Quote(s.schema.Columns[slices.Index(s.output, c)].Name) + " AS " + c.sql()
	})
}

func (s *scan) rows(r *run, want columns, where restrictions) string {
	if len(where) == 0 {
		r.charge(r.sources[s.table.Key()].Rows)
	}
	from := s.table.SQL()
	if slices.ContainsFunc(where, func(one restriction) bool { return s.onlyChanged(r, one) }) {
		from = nested(r.sources[s.table.Key()].New)
	}
	return where.apply(want, func(want columns) string { return "SELECT " + s.renaming(want) + " FROM " + from })
}

// onlyChanged reports whether a restriction names rows by their keys, and only
// rows that have changed. Then the new images hold them all, and the table need not be read.
func (s *scan) onlyChanged(r *run, where restriction) bool {
	source, key := r.sources[s.table.Key()], s.key()
	terms := filtered(where.terms, func(t equality) bool {
		return key.has(t.near.bare) && t.far.bare != nil && t.far.bare.typ == t.near.bare.typ
	})
	if source.New == "" || len(key) == 0 || !matching("", terms).refs().hasAll(key) {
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
	table, known := r.deltas[s]
	if source := r.sources[s.table.Key()]; !known && source.New != "" {
		table = r.materializeAny(s.difference(source))
		r.deltas[s] = table
	}
	return r.read(table, want)
}

// difference returns the old and new rows that don't cancel out on the used columns.
func (s *scan) difference(source Source) string {
	signed := unionAll(
		selectFrom(s.renaming(s.used)+", -1 AS sign", source.Old, ""),
		selectFrom(s.renaming(s.used)+", 1 AS sign", source.New, ""))
	groups := mapped(s.used, func(c *column) string {
		if equalMeansSame(c.typ) {
			return c.sql()
		}
		return fmt.Sprintf("%[1]s, CAST(%[1]s AS VARCHAR)", c.sql())
	})
	return selectFrom(s.used.sql(), signed, "GROUP BY ("+strings.Join(groups, ", ")+") HAVING sum(sign) <> 0")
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

func (c *constant) dependencies(*binder) dependencies {
	if c.query == "" {
		return dependencies{}
	}
	return keyless(c.output)
}
