package shape_test

import (
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
	"weir/internal/warehouse/shape"
)

func filteredNumbers(t *testing.T, conn *duck.Conn, filter string) *shape.Shape {
	t.Helper()
	table := connector.Table{Columns: []connector.Column{{Column: change.Column{Name: "n", Type: change.Decimal(38, 0)}, Unbounded: true}}}
	s, err := shape.New(t.Context(), conn, shape.Spec{Object: project.ReplicationObject{Filter: project.SQL{Text: filter}}, Table: table, Columns: []string{"n"}})
	if err != nil {
		t.Fatalf("%s: %v", filter, err)
	}
	return s
}

func TestAQuotedNumberIsNotRoundedToItsColumn(t *testing.T) {
	conn := ducktest.Connect(t)
	for filter, want := range map[string]string{
		"n > '9.5'":                 "10 11",
		"'10.5' > n":                "-1 9 10",
		"n > ' +95e-1'":             "10 11",
		"n = '9.6'":                 "",
		"n = '10.00'":               "10",
		"n in ('9', '9.9')":         "9",
		"n not in ('9.9', '11')":    "-1 9 10",
		"n between '-.5' and '9.5'": "9",
	} {
		rows := filteredNumbers(t, conn, filter).Rows("(select unnest([-1, 9, 10, 11])::decimal(38,0) as n)")
		got, err := conn.Texts(t.Context(), "select n::varchar from ("+rows+") order by n")
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, %v; want %s", filter, got, err, want)
		}
	}
}

func TestANumberBecomesTextOnlyWhereThatMeansTheSame(t *testing.T) {
	conn := ducktest.Connect(t)
	for filter, may := range map[string]bool{
		"n::double > 1": true, "n is not null": true, "1 = 1": true,
		"n > '1'": false, "(n + 1)::double > 1": false, "n::double > 1 or N = 0": false, "n.abs() > 1": false,
	} {
		err := filteredNumbers(t, conn, filter).CheckType(connector.Column{Column: change.Column{Name: "n", Type: change.Varchar}})
		if (err == nil) != may {
			t.Errorf("%s: %v", filter, err)
		}
	}
}
