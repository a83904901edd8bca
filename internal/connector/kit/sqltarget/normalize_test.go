package sqltarget

import (
	"testing"

	"weir/internal/data/change"
)

func TestWhichColumnsRespell(t *testing.T) {
	for _, c := range []struct {
		declared string
		class    Class
		from     change.Type
		want     bool
	}{
		{"character(3)", Text, change.Varchar, true},
		{"char(3) collate latin1_swedish_ci", Text, change.Integer, true},
		{"char(36) collate utf8mb4_nopad_bin", Text, change.UUID, false},
		{"character varying(3)", Text, change.Varchar, false},
		{"json", Other, change.JSON, false},
		{"jsonb", Other, change.JSON, true},
		{"uuid", Other, change.UUID, false},
		{"uuid", Other, change.Varchar, true},
		{"numeric(9,2)", Number, change.Varchar, true},
		{"numeric(9,2)", Number, change.Double, false},
	} {
		if got := (Field{Declared: c.declared, Capacity: Capacity{Class: c.class}, From: c.from}).normalizes(); got != c.want {
			t.Errorf("%s from %s: got %t", c.declared, c.from, got)
		}
	}
}
