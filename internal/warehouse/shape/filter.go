package shape

import (
	"slices"

	"weir/internal/connector"
	"weir/internal/data/ident"
)

// KeyScan returns the source's table with only the columns that tell whether
// the target should hold a row and under which key, and one more.
func (s *Shape) KeyScan(more string) connector.Table {
	table := s.Source
	table.Columns = slices.DeleteFunc(slices.Clone(table.Columns), func(c connector.Column) bool {
		return c.Name != more && !slices.Contains(table.Key, c.Name) && !slices.Contains(s.filtered, c.Name)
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
