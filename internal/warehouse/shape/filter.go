package shape

import (
	"slices"

	"weir/internal/connector"
	"weir/internal/data/ident"
)

// KeyScan returns the source's table with only its key, the columns that the filter reads, and one extra column, if that is named.
func (s *Shape) KeyScan(extra string) connector.Table {
	table := s.Source
	table.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(c connector.Column) bool {
		return c.Name != extra && !slices.Contains(table.Key, c.Name) && !slices.Contains(s.filtered, c.Name)
	})
	return table
}

// Passing returns the rows of a relation that pass the filter, as a relation.
func (s *Shape) Passing(from string) string {
	if s.filter.value == "" {
		return from
	}
	return "(from " + from + " where " + s.filter.value + ")"
}

// Filters reports whether some of the source's rows may be left out.
func (s *Shape) Filters() bool { return s.filter.value != "" }

// FiltersBy reports whether the filter reads a column of the source.
func (s *Shape) FiltersBy(column string) bool { return ident.Index(s.filtered, column) >= 0 }
