package sqlite

import (
	"errors"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/project"
)

// readTimes reads a column v of the given values, as a flow with an input would.
func readTimes(t *testing.T, declared, values string, in project.Input, where connector.Condition) (string, error) {
	t.Helper()
	db := system.New(t)
	db.Exec("create table t (v " + declared + "); insert into t values " + values)
	s := &source{db.Config.(Config)}
	tables, undescribed := s.Interpret(t.Context(), []connector.Ref{{Name: "t"}}, []project.Input{in}, nil)
	table := tables[0]
	columns, unmeasured := s.Measure(t.Context(), table)
	snapshot, unopened := s.Snapshot(t.Context())
	if err := errors.Join(undescribed, unmeasured, unopened); err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	where.Column = columns[0]
	table.Columns, table.Where = columns, where
	var texts []string
	err := connector.ReadWhole(t.Context(), snapshot, table, func(batch *change.Batch) error {
		for row := range batch.Len() {
			texts = append(texts, string(render.Text(columns[0].Type)(nil, &batch.Vectors[0], row)))
		}
		return nil
	})
	return strings.Join(texts, ", "), err
}

func TestTimesAsProgramsWriteThem(t *testing.T) {
	const unclear, valueError, mixed = "do not show what they count", "can't hold exactly", "counts seconds, while others in the column count milliseconds"
	for _, c := range []struct{ values, unit, want string }{
		{"('2026-01-31 10:00:00.250 +00:00')", "", "2026-01-31 10:00:00.25"},
		{"('2026-01-31 10:00:00 -0130')", "", "2026-01-31 11:30:00"},
		{"('2026-01-31 10:00:00+01')", "", "2026-01-31 09:00:00"},
		{"('2026-01-31 10:00 Z'), ('2026-01-31 10:00:00 UTC')", "", "2026-01-31 10:00:00, 2026-01-31 10:00:00"},
		{"('2026-01-31 10:00:00.5 +0100 CET m=+0.015295301')", "", "2026-01-31 09:00:00.5"},
		{"('2026-01-31 10:00:00 +0330 +0330')", "", "2026-01-31 06:30:00"},
		{"('2026-01-31 10:00:00.1234560')", "", "2026-01-31 10:00:00.123456"},
		{"('2026-01-31 10:00:00.1234567 +01:00'), ('2026-02-01')", "", "2026-01-31 09:00:00.1234567, 2026-02-01 00:00:00"},
		{"('2026-01-31 10:00:00.000000001 +0000 UTC')", "", "2026-01-31 10:00:00.000000001"},
		{"('2026-01-31 10:00:00.000000001'), ('soon')", "", valueError},
		{"('2026-01-31 10:00:00 CET')", "", valueError},
		{"('2026-01-31 10:00:00 PM')", "", valueError},
		{"('2026-01-31 10:00:00 +0100 BC')", "", valueError},

		{"(1767225600)", "", "2026-01-01 00:00:00"},
		{"(1767225600.123456)", "", "2026-01-01 00:00:00.123456"},
		{"(1767225600123456)", "", "2026-01-01 00:00:00.123456"},
		{"(julianday('2026-01-31 10:00:00.123'))", "", "2026-01-31 10:00:00.123"},
		{"(0), (-86400000), (1767225600123), ('2026-01-02')", "", "1970-01-01 00:00:00, 1969-12-31 00:00:00, 2026-01-01 00:00:00.123, 2026-01-02 00:00:00"},
		{"(1767225600), (9e18)", "", valueError},
		{"(0)", "", unclear},
		{"(788918400)", "", unclear},
		{"(20260131120000)", "", unclear},
		{"(639028224000000000)", "", unclear},
		{"(1767225600000), (1728000000)", "", mixed},
		{"(1767225600000), (1728000000)", "milliseconds", "2026-01-01 00:00:00, 1970-01-21 00:00:00"},
		{"(253402300799999999)", "microseconds", "9999-12-31 23:59:59.999999"},
		{"(-1.5)", "seconds", "1969-12-31 23:59:58.5"},
		{"(1767225600000)", "seconds", valueError},
	} {
		got, err := readTimes(t, "datetime", c.values, project.Input{DateNumbers: c.unit}, connector.Condition{})
		if c.want == unclear || c.want == valueError || c.want == mixed {
			wantError(t, err, c.want)
		} else if got != c.want {
			t.Errorf("%s: got %q, %v; want %s", c.values, got, err, c.want)
		}
	}
}

func TestAConditionFindsTimesInEveryForm(t *testing.T) {
	for _, values := range []string{
		"(1735689600), (1767225600)", "(1735689600000), (1767225600000)", "(1735689600000000), (1767225600000000)", "(2460676.5), (2461041.5)",
		"('2025-01-01 01:00:00 +01:00'), ('2025-12-31 23:00:00 -0100 -01')",
	} {
		for _, operator := range []connector.Operator{connector.In, connector.GreaterOrEqual} {
			got, err := readTimes(t, "datetime", values, project.Input{}, connector.Condition{Operator: operator, Values: []string{"2026-01-01 00:00:00"}})
			if got != "2026-01-01 00:00:00" {
				t.Errorf("%s, %s: got %q, %v", values, operator, got, err)
			}
		}
		got, err := readTimes(t, "datetime", values, project.Input{}, connector.Condition{Operator: connector.Less, Values: []string{"2025-06-01 00:00:00"}})
		if !strings.HasPrefix(got, "2025-01-01 00:00:00") {
			t.Errorf("%s: got %q, %v", values, got, err)
		}
	}
}

func TestIntegersAreTimesOnlyIfTheFlowSaysSo(t *testing.T) {
	for stated, want := range map[string]string{"": "1767225600000", "timestamp": "2026-01-01 00:00:00", "date": "2026-01-01"} {
		got, err := readTimes(t, "integer", "(1767225600000)", project.Input{Implied: map[string]string{"v": stated}}, connector.Condition{})
		if got != want {
			t.Errorf("as %q: got %q, %v", stated, got, err)
		}
	}
}

func TestAStatedTypeWinsOverADeclaredTime(t *testing.T) {
	for _, c := range []struct{ declared, values, stated, want string }{
		{"date", "(1769814000000), ('2026-01-31 00:00:00 +01:00')", "timestamp", "2026-01-30 23:00:00, 2026-01-30 23:00:00"},
		{"date", "(20260131)", "bigint", "20260131"},
		{"datetime", "(639054504000000001)", "bigint", "639054504000000001"},
		{"datetime", "(791546400.5)", "double", "791546400.5"},
	} {
		got, err := readTimes(t, c.declared, c.values, project.Input{Implied: map[string]string{"v": c.stated}}, connector.Condition{})
		if got != c.want {
			t.Errorf("%s as %s: got %q, %v", c.values, c.stated, got, err)
		}
	}
	_, err := readTimes(t, "date", "(1769814000000)", project.Input{}, connector.Condition{})
	wantError(t, err, "with type: timestamp")
}

func TestADeleteIsNotLostWithTheNumbersThatShowedTheUnit(t *testing.T) {
	flow := conformance.Follow(t, system, "create table t (at datetime primary key); insert into t values (0), (1767225600)", "t")
	flow.Exec("delete from t")
	wantError(t, flow.CatchUp(), "do not show what they count")
}
