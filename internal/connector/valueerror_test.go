package connector

import (
	"strings"
	"testing"

	"weir/internal/data/change"
)

func TestAWiderTypeForAMisfit(t *testing.T) {
	for value, want := range map[string]change.Type{
		"2.125":                            change.Decimal(38, 3),
		"-0." + strings.Repeat("1", 38):    change.Decimal(38, 38),
		"1." + strings.Repeat("1", 38):     change.Varchar,
		strings.Repeat("9", 37):            change.Varchar,
		"NaN":                              change.Varchar,
		"-Infinity":                        change.Varchar,
		"0.125" + strings.Repeat("0", 100): change.Decimal(38, 3),
		"twelve":                           "",
		"1.5":                              "",
	} {
		misfit := ValueError{Column: Column{Column: change.Column{Type: change.Decimal(38, 2)}, Unbounded: true}, Value: value}
		if got, ok := misfit.Wider(); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
		misfit.Column.Unbounded = false
		if _, ok := misfit.Wider(); ok {
			t.Errorf("%s widens a column whose type the source has set", value)
		}
	}
}
