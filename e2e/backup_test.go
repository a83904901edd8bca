package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"weir/internal/api"
)

func TestAfterARestoreEveryFlowCatchesUp(t *testing.T) {
	o := sendOut(t, "create table t (id int primary key, v int); insert into t select n, 0 from generate_series(1, 1000) n",
		"objects: [t]\n--\n"+inward+`    delta: {interval: 0s}
  BY_TRIGGER: {source: {connection: ERP}, delta: {method: trigger}, objects: [{name: t, target: triggered}]}
tables:
  notes: {open: true, key: [id], columns: [{name: id, type: integer}, {name: tags, type: "varchar[]"}]}
transformation_flows:
  TF: {target: total, sql: "select count(*) as n, sum(v) as v from t"}`)
	o.OK("deploy")
	server, dir := o.Serve(), filepath.Join(t.TempDir(), "backup")
	o.AwaitStatus("RF", api.Active)
	all := func() {
		for _, flow := range []string{"TF", "OUT", "BY_TRIGGER"} {
			o.Run(flow)
		}
	}
	all()
	o.OK("sql", "--write", "insert into notes values (1, ['a', 'b'])")

	// Each transaction keeps the sum at 0, so a backup that cut through one would show.
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for conn := o.db.Connect(); ; {
			select {
			case <-stop:
				return
			default:
				_, _ = conn.Exec(t.Context(), "update t set v = v + 1 where id <= 5; update t set v = v - 1 where id > 995")
			}
		}
	}()
	o.Eventually("changes arrive", func() bool { return o.Value("select max(v) from t") != "0" })
	o.OK("backup", dir)
	close(stop)
	<-stopped
	o.Weir("backup", dir).Expect(2, "not an empty folder")
	o.Weir("restore", dir, "--allow-data-loss").Expect(1, "another weir is using")

	o.db.Exec("insert into t values (2000, 7); delete from t where id = 500")
	o.awaitEqual("t")
	all()
	server.Stop()
	o.db.Exec("delete from t where id = 2000")
	o.Weir("restore", dir).Expect(2, "--allow-data-loss")
	o.OK("restore", dir, "--allow-data-loss")
	o.expect("select count(*), sum(v), max(v) > 0 from t", "1000:0:true")
	o.expect("from notes", "1:[a, b]")
	o.Weir("sql", "--write", "insert into notes values (1, null)").Expect(1, "key")

	o.Serve()
	o.awaitEqual("t")
	all()
	o.Weir("logs", "RF").Expect(0, "loaded again and compared")
	o.agree("select * from t", "from triggered")
	o.agree("select count(*), sum(v) from t", "from total")
	o.arrived("select * from t", "select * from t")
}

func TestARestoreKeepsTheDataFolderWhereItIs(t *testing.T) {
	t.Parallel()
	p, dir, disk := NewProject(t, "name: moved"), filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "disk")
	data := filepath.Join(p.Dir, ".weir", "default")
	p.OK("sql", "--write", "create table T as select 1 as a")
	p.OK("backup", dir)
	if err := errors.Join(os.Rename(data, disk), os.Symlink(disk, data)); err != nil {
		t.Fatal(err)
	}
	p.OK("restore", dir, "--allow-data-loss")
	if link, err := os.Readlink(data); link != disk || p.Value("from T") != "1" {
		t.Errorf("the link leads to %q: %v", link, err)
	}
}
