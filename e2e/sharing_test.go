package e2e

import (
	"strings"
	"testing"

	"weir/internal/api"
)

func TestAFlowCannotProbeTheRowsThatASharedViewHides(t *testing.T) {
	r := replicate(t, "create table t (id int primary key, v text); insert into t values (1, '10'), (2, 'the secret'), (3, '30')", objectT+`
--
spaces: {main: {share: {OTHER: [open_rows, all_rows]}}}
views:
  open_rows: {sql: "from t where length(v) + id in (3, 5) or regexp_matches(v, '^[0-9]+$')"}
  all_rows: {sql: select id from t}
---
space: OTHER
transformation_flows:
  PROBE: {target: probed, key: [id], sql: "from main.open_rows where v::int > 0"}
  COUNT: {target: counted, sql: "select id % 2 as odd, count(*) as n from main.all_rows group by 1"}`)
	r.OK("run", "RF+")
	r.db.Exec("update t set v = 'another secret' where id = 2; insert into t values (4, '40')")
	r.Run("RF")
	if run := r.Run("PROBE"); run.Strategy != api.Full || !strings.Contains(run.Reason, "view of another space") {
		t.Errorf("PROBE ran %s: %s", run.Strategy, run.Reason)
	}
	r.expect("from OTHER.probed order by id", "1:10 3:30 4:40")
	if run := r.Run("COUNT"); run.Strategy != api.Incremental {
		t.Errorf("COUNT ran %s: %s", run.Strategy, run.Reason)
	}
}

func TestAConnectionToTheProjectsFolderCannotReadItsSecrets(t *testing.T) {
	t.Parallel()
	p := NewProject(t, `
connections: {HERE: {type: files, url: .}}
replication_flows:
  RF:
    source: {connection: HERE, format: csv}
    objects: [{name: .env, target: a}, {name: ".e*", target: b}, {name: weir.yaml, target: c}, {name: .git/config, target: d}]
`)
	p.Write(".env", "A=1\nB=2\n")
	p.Write(".git/config", "A=1\nB=2\n")
	var run api.Run
	p.Weir("run", "RF", "--json").Expect(1).Decode(&run)
	if len(run.Objects) != 4 || run.Rows.Read > 0 {
		t.Errorf("got %+v", run)
	}
}
