package postgres

import (
	"encoding/json"
	"testing"
)

// These are publications as survey.sql gives them.
const (
	listing   = `{"version": "50", "entries": {"1": 60}, "tables": {"1": {}}}`
	relisting = `{"version": "50", "entries": {"1": 61}, "tables": {"1": {}}}`
	ofAll     = `{"version": "50", "allTables": true, "tables": {"1": {}}}`
	ofSchema  = `{"version": "50", "entries": {"2200": 60}, "tables": {"1": {}}}`
)

func stampUnder(t *testing.T, publication string, edit func(*relation)) fingerprint {
	var s serverState
	if err := json.Unmarshal([]byte(publication), &s.Publication); err != nil {
		t.Fatal(err)
	}
	return logFingerprintOf(itemsTable(edit), s)
}

func vacuumFull(r *relation) { r.Parts[0].File = 9 }
func setLogged(r *relation)  { r.Parts[0].File, r.Parts[0].Toast = 9, 12 }
func retype(r *relation)     { r.Parts[0].File, r.Columns[1].Altered = 9, "11" }

const (
	wasRewritten = "ALTER TABLE rewrote its rows"
	wasUnlogged  = "it was rewritten, and may have been UNLOGGED meanwhile"
	republished  = "its publication changed"
)

func TestWhichChangesOfAStampAreGaps(t *testing.T) {
	for name, c := range map[string]struct {
		publication string
		edit        func(*relation)
		want        string
	}{
		"nothing":                      {listing, nil, ""},
		"replaced":                     {listing, func(r *relation) { r.OID = 5 }, "it is another table than before"},
		"a child was attached":         {listing, func(r *relation) { r.Parts = append(r.Parts, part{OID: 5, Kind: "r"}) }, changedPartitions},
		"the key was made anew":        {listing, func(r *relation) { r.Parts[0].Indexes[0].ID = 4 }, "its unique indexes changed"},
		"a column got a default":       {listing, func(r *relation) { r.Columns[1].Altered = "11" }, ""},
		"a column was rewritten":       {listing, retype, wasRewritten},
		"a listed table was rewritten": {listing, setLogged, ""},
		"VACUUM FULL":                  {ofAll, vacuumFull, ""},
		"SET LOGGED":                   {ofAll, setLogged, wasUnlogged},
		"SET LOGGED, then TRUNCATE":    {ofAll, func(r *relation) { setLogged(r); r.Parts[0].Truncated = true }, ""},
		"back in its schema":           {ofSchema, func(r *relation) { r.Parts[0].Lineage[0].Placed = "11" }, republished},
		"all schemas are published":    {ofAll, func(r *relation) { r.Parts[0].Lineage[0].Placed = "11" }, ""},
	} {
		if got := stampUnder(t, c.publication, c.edit).gapSince(stampUnder(t, c.publication, nil).String()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Stores hold stamps that know nothing of indexes, schemas and TOAST tables.
func TestAStampWithFewerFactsStillCounts(t *testing.T) {
	stored := func(publication string) string {
		return `{"table":1,"parts":"c5295c00ead93b36","files":"4355a46b19d348dc","publication":"` + publication + `","altered":{"1":"10","2":"10","3":"10"}}`
	}
	listed, unlisted, byTriggers := stored("30102c356cd46f70"), stored("7b481e750ff0d86a"), stored("01ba4719c80b6fe9")
	for name, c := range map[string]struct {
		before string
		now    fingerprint
		want   string
	}{
		"listed":              {listed, stampUnder(t, listing, nil), ""},
		"among all tables":    {unlisted, stampUnder(t, ofAll, nil), ""},
		"in a schema":         {unlisted, stampUnder(t, ofSchema, nil), ""},
		"by triggers":         {byTriggers, triggerFingerprintOf(itemsTable(nil)), ""},
		"VACUUM FULL":         {listed, stampUnder(t, listing, vacuumFull), ""},
		"listed anew":         {listed, stampUnder(t, relisting, nil), republished},
		"a column's rewrite":  {listed, stampUnder(t, listing, retype), wasRewritten},
		"an unlisted rewrite": {unlisted, stampUnder(t, ofAll, setLogged), wasUnlogged},
	} {
		if got := c.now.gapSince(c.before); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
