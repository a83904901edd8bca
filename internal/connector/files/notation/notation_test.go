package notation

import (
	"math/big"
	"testing"
	"time"

	"weir/internal/connector/files/grid"
	"weir/internal/data/change"
	"weir/internal/project"
)

// FuzzVerdict checks that a column's type holds the values that decided it, and a plain number exactly.
func FuzzVerdict(f *testing.F) {
	for _, seed := range [][2]string{{"1.234,5", "12-"}, {"1.5e-30", "-9223372036854775807"}, {"31/1/2026 9:30 pm", "2026-01-01"}, {"0.10", "99999999999999999"}, {"23:59", " "}, {"($1,000.5)", "+2 $"}, {"00000000", "20260131"}, {"00.00.0000", "1.2.2026"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		rules := RulesOf(project.Input{})
		profile, cells := rules.Profile(""), []grid.Cell{{Text: []byte(a), Kind: grid.Plain}, {Text: []byte(b), Kind: grid.Plain}}
		for i := range cells {
			profile.Add(&cells[i], i+1)
		}
		verdict := profile.Infer(Hints{File: Point})
		if verdict.Ambiguity != nil {
			return
		}
		v := &change.NewBatch([]change.Column{{Type: verdict.TypeNeed.ColumnType()}}).Vectors[0]
		for i := range cells {
			if !rules.Converter(v.Type, verdict.Notation)(v, &cells[i]) {
				t.Fatalf("%s does not hold %q", v.Type, cells[i].Text)
			}
		}
		if _, _, decimal := v.Type.Digits(); len(a) > 50 || verdict.Notation != Point || !decimal && v.Type != change.BigInt {
			return
		}
		high, low := v.Unscaled(0)
		_, scale := v.Digits()
		unscaled := new(big.Int).Add(new(big.Int).Lsh(big.NewInt(high), 64), new(big.Int).SetUint64(low))
		got := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		if want, plain := new(big.Rat).SetString(a); plain && got.Cmp(want) != 0 {
			t.Fatalf("%q became %s", a, got)
		}
	})
}

func TestEveryDayIsReadAsPackageTimeCountsIt(t *testing.T) {
	for day := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 10000; day = day.AddDate(0, 0, 17) {
		var m moment
		if text := day.Format(time.DateOnly); !m.read([]byte(text), false, "") || m.micros != day.UnixMicro() {
			t.Fatalf("%s is read as %v", text, time.UnixMicro(m.micros).UTC())
		}
	}
}
