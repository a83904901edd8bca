package e2e

import (
	"archive/zip"
	"os"
	"testing"

	"weir/internal/api"
)

// format1.zip is a project whose store and journal have format 1, with one change pending in its source. Never make it anew.
func TestAStoreOfFormat1OpensAndItsFlowsGoOn(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/format1.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	r := replica{Project: NewProject(t, ""), t: t}
	if err := os.CopyFS(r.Dir, archive); err != nil {
		t.Fatal(err)
	}
	r.expect("select id, Change_Type from orders_Delta order by id", "1:I 2:U 3:D")
	r.expect("select (select count(*) from orders_History), note from notes", "4:kept")
	if runs := r.Runs("TC"); len(runs) != 2 || runs[0].Status != api.Completed {
		t.Errorf("runs: %+v", runs)
	}
	var plan api.Plan
	if r.JSON(&plan, "plan"); len(plan.Changes) > 0 {
		t.Errorf("the same files change %+v", plan.Changes)
	}

	r.SQLite("shop.db", "update orders set region = 'ES' where id = 1")
	if run := r.Run("RF"); run.Objects[0].Load != api.DeltaLoad || run.Rows.Read != 2 {
		t.Errorf("RF: %+v", run)
	}
	if run := r.Run("TF"); run.Strategy != api.Incremental {
		t.Errorf("TF ran %s: %s", run.Strategy, run.Reason)
	}
	r.expect("from totals order by region", "ES:31.50 FR:40.00")
	r.OK("verify", "RF")
	r.OK("stop", "RF", "--yes")
}
