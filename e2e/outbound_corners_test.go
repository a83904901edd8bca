package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/storagetest"
)

const ignoringDeletes = "objects: [{name: t, deletes: ignore}]"

func TestATableThatCannotBeWrittenKeepsItsPlace(t *testing.T) {
	o := sendOut(t, plain, direct+"write: upsert\n"+objectT)
	o.send("select")
	o.out.Exec("alter table t add x int not null default 1; alter table t alter x drop default")
	o.db.Exec("delete from t where id = 1")
	o.Weir("run", "OUT").Expect(1, "its column x needs a value")
	o.out.Exec("alter table t drop x")
	if got := o.send("select"); got != "delta 0/0/1" {
		t.Errorf("got %s", got)
	}
}

func TestKeptRowsSurviveAnotherNameForTheirTable(t *testing.T) {
	for name, objects := range map[string]string{"deletes ignored": ignoringDeletes, "delta only": "load_type: delta_only\n" + objectT} {
		t.Run(name, func(t *testing.T) {
			o := sendOut(t, plain, direct+objects)
			o.send("select")
			o.send("update t set v = 'x'; delete from t where id = 1")
			before := o.out.Value("select count(*) from t")
			o.Edit("{connection: DWH}", "{connection: DWH, container: public}")
			o.Weir("run", "OUT").Expect(1, "holds rows from elsewhere", "set write:")
			o.arrived("select "+before, "select count(*) from t")
		})
	}
}

func TestAKeyThatIsMaskedLaterDoesNotDoubleKeptRows(t *testing.T) {
	o := sendOut(t, plain, direct+"objects: [{name: t, deletes: ignore, columns: [id, v]}]\n--\nsettings: {mask_key: 0123456789abcdef0123456789abcdef}")
	o.send("select")
	o.Edit("[id, v]", "[{name: id, mask: hash}, v]")
	o.Weir("run", "OUT").Expect(1, "no longer masked as it was", "--allow-data-loss")
	o.OK("reload", "OUT", "--allow-data-loss")
	o.arrived("select 64, v from t", "select length(id), v from t")
}

func TestTwoRowsWithOneKeyAreNotSentAsOne(t *testing.T) {
	const objects, files = "objects: [{name: t, key: [v]}]", " to files"
	for name, flow := range map[string]string{"direct": direct + objects, "local": objects + "\n--\n" + inward, "upserted": direct + "write: upsert\n" + objects,
		"direct" + files: direct + objects, "local" + files: objects + "\n--\n" + inward} {
		t.Run(name, func(t *testing.T) {
			o := sendOut(t, plain+"alter table t replica identity full; insert into t values (4, 'a')", flow)
			twins := []string{"insert into t values (5, 'e'), (6, 'e')", "insert into t values (7, 'b')"}
			if strings.HasSuffix(name, files) {
				o.Edit(`{type: postgres, url: "${OUT}"}`, "{type: files, url: out}")
			}
			o.Weir("run", "+OUT").Expect(1, "two rows have the key v = a")
			o.send("delete from t where id = 4")
			for _, sql := range twins {
				o.db.Exec(sql)
				o.Weir("run", "+OUT").Expect(1, "two rows have the key v = ")
				if got := o.send("update t set v = id where id > 5"); !strings.HasPrefix(got, "delta") {
					t.Errorf("got %s", got)
				}
			}
			if !strings.HasSuffix(name, files) {
				o.arrived("select * from t", "select * from t")
			}
		})
	}
}

func TestAKeptRowDoesNotLoseTheValueThatTheLogLeftOut(t *testing.T) {
	const large = "alter table t add n int default 0; update t set v = (select string_agg(md5(n::text), '') from generate_series(1, 2000) n)"
	for name, c := range map[string][2]string{
		"as it is": {ignoringDeletes, "values (1, 64000, 1), (2, 64000, 1), (3, 64000, 1)"},
		"computed": {"objects: [{name: t, deletes: ignore, columns: [id, n, {name: v, expression: upper(v)}]}]", "values (1, 64000, 0), (2, 64000, 1), (3, 64000, 1)"},
	} {
		t.Run(name, func(t *testing.T) {
			o := sendOut(t, plain+large, direct+c[0])
			o.send("select")
			o.db.Exec("update t set n = 1; delete from t where id = 1")
			if warned := strings.Contains(o.Weir("run", "OUT").Expect(0).Stderr, "lacks its last update"); warned != (name == "computed") {
				t.Errorf("warned: %t", warned)
			}
			o.arrived(c[1], "select id, length(v), n from t")
		})
	}
}

func TestACascadeSparesRowsFromElsewhere(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), `create table g (id int primary key); insert into g values (1), (2);
		create table p (id int primary key, g int, foreign key (g) references g (id) on delete cascade); insert into p values (1, 1), (2, 2);
		create table t (id int primary key, p int, foreign key (p) references p (id) on delete cascade); insert into t values (1, 1)`,
		objectT+"\nwrite: upsert\ntarget: {connection: COPY}")
	r.Edit("connections:", "connections:\n  COPY: {type: sqlite, path: src.db}")
	r.SQLite("src.db", "create table t (id integer primary key, p integer); insert into t values (9, 9)")
	r.Run("RF")
	r.db.Exec("delete from g where id = 2; delete from p where id = 1")
	r.Run("RF")
	if got := strings.Join(sqliteTexts(r.Project, "select id from t"), " "); got != "9" {
		t.Errorf("the target has the rows %q", got)
	}
}

func TestAnErrorInSQLShowsNoHiddenValue(t *testing.T) {
	for name, keys := range map[string]string{
		"masked":   "columns: [id, {name: w, expression: 'v::int', mask: hash}]",
		"excluded": "exclude: [v], filter: 'v::int > 0'",
	} {
		t.Run(name, func(t *testing.T) {
			o := sendOut(t, plain+"update t set v = id", direct+"objects: [{name: t, "+keys+"}]\n--\nsettings: {mask_key: 0123456789abcdef0123456789abcdef}")
			o.send("select")
			o.db.Exec("update t set v = 'confidential'")
			failed := o.Weir("run", "OUT")
			failed.Expect(1, "a value of v")
			if all := fmt.Sprint(failed, o.OK("logs", "2"), o.OK("status", "OUT")); strings.Contains(all, "confidential") {
				t.Errorf("it shows:\n%s", all)
			}
		})
	}
}

func TestACorrectionCountsHoweverLongAfterTheRefusedValue(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), plain+"create table pad (v longtext)", "objects: [{name: t, batch_size: 1}]\ntarget: {connection: COPY}")
	r.Edit("connections:", "connections:\n  COPY: {type: sqlite, path: src.db}")
	r.SQLite("src.db", "create table t (id integer primary key, v varchar(3))")
	r.Run("RF")
	r.db.Exec("update t set v = 'too long' where id = 2; insert into pad values (repeat('x', 5000000)); insert into t values (4, 'd')")
	r.Weir("run", "RF").Expect(1, "id = 2", "too long")
	r.db.Exec("update t set v = 'ok' where id = 2")
	if run := r.Run("RF"); run.Objects[0].Load != api.DeltaLoad {
		t.Errorf("got %+v", run.Objects[0])
	}
	r.OK("verify", "RF")
}

func TestAColumnThatIsLeftOutLaterLeavesTheTarget(t *testing.T) {
	o := sendOut(t, plain, direct+objectT)
	o.send("select")
	o.out.Exec("alter table t add theirs int default 7")
	o.Edit(objectT, "objects: [{name: t, exclude: [v]}]")
	o.send("select")
	o.arrived("select id, null, 7 from t", "select * from t")
}

func TestAnUpsertThatIsCutShortLosesNoDelete(t *testing.T) {
	t.Parallel()
	for name, flow := range map[string]string{
		"log":   "write: upsert, objects: [t]",
		"local": "objects: [{name: t, target: other}]\n  IN: {source: {connection: ERP}, objects: [t]}\n  SEND: {target: {connection: OUT}, write: upsert, objects: [t]}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, sender := exporting(t, filesOutlet(storagetest.Disk(t), ""), threeRows, flow), "RF"
			if name == "local" {
				sender = "SEND"
			}
			e.OK("run", "+"+sender)
			e.source.Exec("update t set v = 'x'")
			e.OK("run", "+"+sender)
			e.source.Exec("delete from t where id = 1")
			if name == "local" {
				e.OK("run", "IN")
			}
			// A folder in the way of the last file leaves the table as a kill does.
			success := filepath.Join(e.place.Config.Path(), "t/initial/_SUCCESS")
			e.must(errors.Join(os.Remove(success), os.MkdirAll(filepath.Join(success, "x"), 0o700)))
			e.Weir("reload", sender).Expect(1, "_SUCCESS")
			e.must(os.RemoveAll(success))
			e.OK("run", sender)
			e.holds("t", "select id, v from t")
		})
	}
}

func TestACursorIntoFilesNoticesALaterRowWithTheSameKey(t *testing.T) {
	o := sendOut(t, stamped+"; alter table t add code int; update t set code = id, stamp = stamp - id * interval '1 day'",
		direct+"objects: [{name: t, key: [code], delta: {column: stamp, deleted_when: flag = 'X'}}]")
	o.Edit(`{type: postgres, url: "${OUT}"}`, "{type: files, url: out}")
	o.send("select")
	o.db.Exec("insert into t (id, code, stamp) values (1000, 50, now())")
	o.Weir("run", "OUT").Expect(1, "two rows have the key code = 50")
	o.send("update t set flag = 'X', stamp = now() where id = 1000")
}
