package connector_test

import (
	"slices"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
)

func TestTwinsAreNumberedAndKeepTheirSpelling(t *testing.T) {
	for _, c := range []struct{ columns, unwanted, want string }{
		{"id name", "", "id name"},
		{"name Name NAME", "", "name Name_2 NAME_3"},
		{"name Name NAME", "name", "name_1 Name NAME_3"},
		{"name Name", "name Name", "name Name_2"},
		{"name Name name_2", "", "name Name_2_ name_2"},
		{"ä Ä", "", "ä Ä_2"},
	} {
		names := strings.Fields(c.columns)
		table := connector.Table{Key: names}
		for _, name := range names {
			table.Columns = append(table.Columns, connector.Column{Column: change.Column{Name: name}})
		}
		table = table.NumberCaseClashes(func(column connector.Column) bool { return !slices.Contains(strings.Fields(c.unwanted), column.Name) })
		if got := table.Schema().Names(); strings.Join(got, " ") != c.want || !slices.Equal(table.Key, got) {
			t.Errorf("%s: the columns are %v, and the key %v; want %s", c.columns, got, table.Key, c.want)
		}
		for i, name := range names {
			if table.ColumnIndex(name) != i || table.ColumnIndex(table.Columns[i].Name) != i {
				t.Errorf("%s: %s is not found at %d", c.columns, name, i)
			}
		}
		table.Where = connector.Any(connector.Condition{Operator: connector.IsNull, Column: table.Columns[0]}, connector.Condition{Operator: connector.IsNull, Column: table.Columns[1]})
		back := table.AsInSource()
		if !slices.Equal(back.Schema().Names(), names) || !slices.Equal(back.Key, names) || back.Where.String() != "("+names[0]+" is null or "+names[1]+" is null)" {
			t.Errorf("%s: the source gets %v where %s", c.columns, back.Schema(), back.Where)
		}
	}
}
