package odata

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"weir/internal/connector"
	"weir/internal/data/change"
)

func TestAFilterLetsAtLeastTheMatchingRowsThrough(t *testing.T) {
	for name, c := range map[string]struct {
		edm      string
		arrives  change.Type
		operator connector.Operator
		values   []string
		v2, v4   string
	}{
		"a quote":         {"Edm.String", change.Varchar, connector.In, []string{"it's"}, "p eq 'it''s'", "p eq 'it''s'"},
		"several numbers": {"Edm.Int64", change.BigInt, connector.In, []string{"1", "2"}, "(p eq 1L or p eq 2L)", "(p eq 1 or p eq 2)"},
		"a decimal":       {"Edm.Decimal", change.Decimal(9, 2), connector.Less, []string{"1.25"}, "p lt 1.25M", "p lt 1.25"},
		"NULL":            {"Edm.String", change.Varchar, connector.IsNull, nil, "", "p eq null"},
		"ordered GUIDs":   {"Edm.Guid", change.UUID, connector.Less, []string{"00000000-0000-0000-0000-000000000001"}, "", ""},
		"a fraction of a second": {
			"Edm.DateTimeOffset", change.TimestampTZ, connector.LessOrEqual, []string{"2026-01-31 10:00:00.5+00"},
			"p lt datetimeoffset'2026-01-31T10:00:01Z'", "p lt 2026-01-31T10:00:01Z",
		},
		"zero dates, which arrive as NULL": {
			"Edm.DateTimeOffset", change.TimestampTZ, connector.IsNull, nil,
			"(p eq null or p lt datetimeoffset'1900-01-01T00:00:00Z')", "(p eq null or p lt 1900-01-01T00:00:00Z)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := &property{edmProperty: edmProperty{Type: c.edm}, path: []string{"p"}}
			p.Column.Name, p.Column.Type = "p", c.arrives
			s := &set{service: &service{}, byName: map[string]*property{"p": p}}
			where := connector.Condition{Operator: c.operator, Column: p.Column, Values: c.values}
			assert.Equal(t, c.v2, s.filter(where))
			s.v4 = true
			assert.Equal(t, c.v4, s.filter(where))
		})
	}
}
