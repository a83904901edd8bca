package journal

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"weir/internal/api"
	"weir/internal/ident"
)

func TestAJournalOfTheFirstFormatOpensWithAllItHad(t *testing.T) {
	dir := t.TempDir()
	old := must(sql.Open("sqlite3", filepath.Join(dir, "journal.sqlite")))
	must(old.Exec(migrations[0] + `; pragma user_version = 1;
		insert into runs values
			(1, null, 'sales.tc', 'failed', 0, false, '{"space":"Sales","name":"TC","status":"failed","tasks":[{"id":"a"}]}'),
			(2, 1, 'sales.rf', 'completed', 0, false, '{"space":"Sales","name":"RF","status":"completed","parent":1}'),
			(3, 1, 'hr.tf', 'failed', 0, false, '{"space":"HR","name":"TF","status":"failed","parent":1}'),
			(4, null, 'hr.tf', 'running', 0, true, '{"space":"HR","name":"TF","status":"running"}');
		insert into logs values (1, 3, 0, 'error', 'it broke');
		insert into deployments values (7, 0, 'definitions');`))
	check(t, old.Close())

	j := must(Open(dir))
	defer j.Close()
	runs := must(j.Runs(Filter{Spaces: []string{"SALES"}}))
	equal(t, len(runs), 2)
	equal(t, runs[1].Reaches, []string{"HR"})
	equal(t, runs[0].Reaches, []string(nil))
	equal(t, must(j.Run(4)).Interrupted, true)
	equal(t, must(j.Lines(1, 0, 10))[0].Space, "HR")
	equal(t, must(j.Deployed(0)).Version, int64(7))
	check(t, j.AddUser("al", ""))
}

func TestEveryFilterChoosesWhatAScanWould(t *testing.T) {
	j := open(t)
	var all []api.Run
	for i := range runsAtOnce + 100 {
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
