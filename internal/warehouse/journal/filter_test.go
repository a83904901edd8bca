package journal

import (
	"fmt"
	"slices"
	"testing"

	"weir/internal/api"
	"weir/internal/data/ident"
)

func TestEveryFilterChoosesWhatAScanWould(t *testing.T) {
	j := open(t)
	var all []api.Run
	for i := range runsPerPage + 100 {
		run := api.Run{Space: fmt.Sprint("S", i%3), Name: fmt.Sprint("N", i%2), Status: []api.Status{api.Completed, api.Completed, api.Failed, api.Skipped}[i%7%4]}
		if i%5 == 4 {
			run.Parent = &all[0].ID
		}
		must(j.Begin(&run, nil))
		all = append(all, run)
	}
	slices.Reverse(all)
	for _, spaces := range [][]string{nil, {}, {"s1"}, {"S0", "S2", "S0"}} {
		for _, f := range []Filter{
			{}, {Limit: 7, Before: 500}, {Status: api.Failed}, {Status: api.Completed, Limit: 9}, {Parent: 1},
			{Object: ident.Name{Space: "S1", Name: "n0"}}, {Object: ident.Name{Space: "S0", Name: "N0"}, Status: api.Skipped},
		} {
			var got, want []int64
			for _, run := range all {
				if (spaces == nil || ident.Index(spaces, run.Space) >= 0) && (f.Status == "" || run.Status == f.Status) && (f.Before == 0 || run.ID < f.Before) &&
					(f.Parent == 0 || run.Parent != nil) && (f.Object.Name == "" || f.Object.Is(run.Object())) && (f.Limit == 0 || len(want) < f.Limit) {
					want = append(want, run.ID)
				}
			}
			f.Spaces = spaces
			for _, run := range must(j.Runs(f)) {
				got = append(got, run.ID)
			}
			equal(t, got, want)
		}
	}
}
