package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/connector/kit/technical"
	"weir/internal/testkit/kafkatest"
	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/storagetest"
)

const upserting = "write: upsert, objects: [t]"

func TestATruncateEmptiesATableThatIsUpserted(t *testing.T) {
	outlets := maps.Clone(sqlOutlets)
	outlets["files"] = func(t *testing.T) outlet { return filesOutlet(storagetest.Disk(t), "") }
	eachOutlet(t, outlets, func(t *testing.T, to outlet) {
		target := "target: {connection: OUT}, write: upsert"
		e := exporting(t, to, threeRows, upserting+`
  TRIGGERED: {source: {connection: ERP}, `+target+`, objects: [{name: t, target: triggered, delta: {method: trigger}}]}
  IN: {source: {connection: ERP}, write: upsert, objects: [{name: t, target: kept}]}
  SEND: {`+target+`, objects: [kept]}`)
		for _, change := range []string{"select", "truncate t; insert into t values (4, 'd')", "truncate t"} {
			e.source.Exec(change)
			for flow, table := range map[string]string{"RF": "t", "TRIGGERED": "triggered", "+SEND": "kept"} {
				e.Run(flow)
				e.holds(table, "select id, v from t")
			}
		}
	})
}

func TestATruncateEmptiesATopicThatIsUpserted(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	e := exporting(t, kafkaOutlet(c, ""), plain, upserting)
	e.Run("RF")
	e.source.Exec("truncate t; insert into t values (4, 'd')")
	e.Run("RF")
	e.expectText("rows", fmt.Sprint(replayed(c, "t", "id", "v")), "[[4 d]]")
}

func TestMySQLsTruncateEmptiesAFileSpaceThatIsUpserted(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), plain, objectT+"\nwrite: upsert")
	r.keepFiles("{type: files, url: lake}", ", auto_merge: true")
	r.Run("RF")
	r.db.Exec("truncate t; insert into t values (4, 'd')")
	r.Run("RF")
	r.expectText("rows", fmt.Sprint(r.Rows("from t")), "[[4 d]]")
}

func TestATruncateIsNotForgottenWhenItsLoadFails(t *testing.T) {
	o := sendOut(t, plain+"create table u (id int primary key)", direct+"write: upsert\nobjects: [t, u]")
	o.out.Exec("create table t (id int primary key, v varchar(3))")
	o.send("select")
	o.db.Exec("truncate t; insert into t values (4, 'too long'); insert into u values (1)")
	o.Weir("run", "OUT").Expect(1, "too long")
	o.send("update t set v = 'd'")
	o.arrived("select * from t", "select * from t")
}

func TestATruncateSparesRowsFromElsewhere(t *testing.T) {
	const question = "the rows that the source has deleted can't be told from those that write: upsert is to keep"
	t.Run("found there", func(t *testing.T) {
		o := sendOut(t, plain, direct+"write: upsert\n"+objectT)
		o.out.Exec("create table t (id int primary key, v text); insert into t values (9, 'theirs')")
		o.send("select")
		o.db.Exec("truncate t; insert into t values (4, 'd')")
		o.Weir("run", "OUT").Expect(1, "was truncated", question, "--allow-data-loss")
		o.OK("reload", "OUT")
		o.arrived("values (1), (2), (3), (4), (9)", "select id from t")
		o.db.Exec("truncate t; insert into t values (5, 'e')")
		o.Weir("run", "OUT").Expect(1, question)
		o.OK("reload", "OUT", "--allow-data-loss")
		o.arrived("select * from t", "select * from t")
	})
	t.Run("of another flow", func(t *testing.T) {
		o := sendOut(t, plain+"create table u as select 9 as id, 'z' as v; alter table u add primary key (id)", direct+"write: upsert\n"+objectT+`
--
  OTHER: {source: {connection: ERP}, target: {connection: DWH, container: public}, write: upsert, objects: [{name: u, target: t}]}`)
		o.send("select")
		o.send("truncate t; insert into t values (1, 'a'), (2, 'b'), (3, 'c')")
		o.Run("OTHER")
		o.db.Exec("truncate t")
		o.Weir("run", "OUT").Expect(1, question)
		o.arrived("select 4", "select count(*) from t")
	})
	t.Run("in a local table", func(t *testing.T) {
		r := replicate(t, plain+"create table u as select 9 as id, 'z' as v; alter table u add primary key (id)", "write: upsert\nobjects: [{name: u, target: t}]")
		r.Run("RF")
		r.Edit("{name: u, target: t}", "t")
		r.Run("RF")
		r.db.Exec("truncate t")
		r.Weir("run", "RF").Expect(1, question)
		r.expect("select count(*) from t", "4")
		r.OK("reload", "RF", "--allow-data-loss")
		r.expect("select count(*) from t", "0")
	})
}

func TestATruncateSparesRowsThatAnApplicationHasAdded(t *testing.T) {
	eachOutlet(t, sqlOutlets, func(t *testing.T, to outlet) {
		e := exporting(t, to, threeRows, upserting)
		e.Run("RF")
		// Changes and a reload leave the table the flow's alone.
		e.source.Exec("delete from t where id = 1; update t set v = 'x'; insert into t values (4, 'd'), (5, 'e')")
		e.Run("RF")
		e.OK("reload", "RF")
		e.source.Exec("truncate t; insert into t values (1, 'a'), (2, 'b')")
		e.Run("RF")
		e.holds("t", "select id, v from t")

		e.exec("insert into t values (9, 'theirs')")
		e.source.Exec("delete from t where id = 2")
		e.Run("RF")
		e.source.Exec("truncate t; insert into t values (6, 'f')")
		for range 2 {
			e.Weir("run", "RF").Expect(1, "was truncated", "can't be told from", "--allow-data-loss")
			e.holds("t", "values (1, 'a'), (9, 'theirs')")
		}
		e.OK("reload", "RF", "--allow-data-loss")
		e.source.Exec("truncate t; insert into t values (7, 'g')")
		e.Run("RF")
		e.holds("t", "select id, v from t")
	})
}

func TestAReloadAfterATruncateKeepsRowsThatAnApplicationHasAdded(t *testing.T) {
	o := sendOut(t, plain, direct+"write: upsert\n"+objectT)
	o.send("select")
	o.out.Exec("insert into t values (9, 'theirs')")
	o.db.Exec("truncate t; insert into t values (4, 'd')")
	o.Weir("run", "OUT").Expect(1, "was truncated")
	o.OK("reload", "OUT")
	o.arrived("values (1), (2), (3), (4), (9)", "select id from t")
}

func TestALoadCountsTheRowsOfALedgerThatHasNoCount(t *testing.T) {
	o := sendOut(t, plain, direct+"write: upsert\n"+objectT)
	o.send("select")
	o.out.Exec("update _weir_targets set filled = 1")
	o.OK("reload", "OUT")
	o.send("truncate t; insert into t values (4, 'd')")
	o.arrived("select * from t", "select * from t")
}

func TestATruncateSparesAnotherProducersMessages(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	e := exporting(t, kafkaOutlet(c, ""), plain, upserting)
	e.Run("RF")
	c.Produce("t", "9", `{"id": 9, "v": "theirs"}`)
	e.source.Exec("truncate t; insert into t values (4, 'd')")
	e.Run("RF")
	messages := map[string]int{}
	for _, message := range c.Messages("t") {
		messages[string(message.Key)]++
	}
	e.expectText("messages by key", fmt.Sprint(messages), "map[1:2 2:2 3:2 4:1 9:1]")
}

func TestATruncateSparesAnotherProgramsFiles(t *testing.T) {
	t.Parallel()
	e := exporting(t, filesOutlet(storagetest.Disk(t), ""), threeRows, upserting)
	e.Run("RF")
	theirs := filepath.Join(e.place.Config.Path(), "t/initial/part-theirs.parquet")
	e.must(os.WriteFile(theirs, nil, 0o600))
	e.source.Exec("truncate t; insert into t values (4, 'd')")
	e.Run("RF")
	e.must(os.Remove(theirs))
	e.holds("t", "select id, v from t")
}

func TestATruncateSparesAnotherProgramsRowsInAFileSpace(t *testing.T) {
	t.Run("before the load", func(t *testing.T) {
		r := replicate(t, plain, objectT+"\nwrite: upsert")
		r.keepFiles("{type: files, url: lake}", ", auto_merge: true")
		r.Run("RF")
		r.disown()
		r.db.Exec("insert into t values (4, 'd')")
		r.Run("RF")
		r.db.Exec("truncate t; insert into t values (5, 'e')")
		r.Weir("run", "RF").Expect(1, "was truncated", "--allow-data-loss")
		r.expect("select count(*) from t", "4")
		r.OK("reload", "RF", "--allow-data-loss")
		r.db.Exec("truncate t; insert into t values (6, 'f')")
		r.Run("RF")
		r.expect("select id from t", "6")
	})
	t.Run("before the merge", func(t *testing.T) {
		r := replicate(t, plain, objectT+"\nwrite: upsert\n--\ntask_chains: {MERGE: {tasks: [merge: t]}}")
		r.keepFiles("{type: files, url: lake}", "")
		r.Run("RF")
		r.Run("MERGE")
		r.db.Exec("truncate t; insert into t values (5, 'e')")
		r.Run("RF")
		r.disown()
		r.Weir("run", "MERGE").Expect(1, "another program has written", "write: replace")
		r.expect("select count(*) from t", "3")
		r.Edit("write: upsert", "write: replace")
		r.OK("reload", "RF")
		r.Run("MERGE")
		r.expect("select id from t", "5")
	})
}

func TestACascadeReachesFilesThatAreUpserted(t *testing.T) {
	t.Parallel()
	place := storagetest.Disk(t)
	r := replicateMySQL(t, mysqltest.New(t), `create table p (id int primary key); insert into p values (1), (2);
		create table t (id int primary key, p int, foreign key (p) references p (id) on delete cascade); insert into t values (1, 1), (2, 2)`,
		objectT+"\nwrite: upsert\ntarget: {connection: OUT}")
	r.Edit("connections:", "connections:\n  OUT: "+place.YAML())
	r.Run("RF")
	r.db.Exec("delete from p where id = 1")
	r.Run("RF")
	rows, err := export{outlet: filesOutlet(place, ""), t: t}.rows("t", "id")
	r.must(err)
	r.expectText("rows", fmt.Sprint(rows), "[[2]]")
}

// A reload that fails halfway leaves a topic as a kill does.
func TestChangesThatUndoEachOtherAroundAReloadArrive(t *testing.T) {
	t.Parallel()
	const local = "objects: [{name: t, target: other}]\n  IN: {source: {connection: ERP}, objects: [t]}\n  SEND: {target: {connection: OUT}, write: upsert, objects: [%s]}"
	for name, flow := range map[string]string{
		"log":                   upserting,
		"log, a key of its own": "write: upsert, objects: [{name: t, key: [id]}]",
		"local":                 fmt.Sprintf(local, "t"),
		"local, filtered":       fmt.Sprintf(local, "{name: t, filter: id > 0}"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.New(t)
			e, sender := exporting(t, kafkaOutlet(c, ""), plain, strings.Replace(flow, "OUT}", "OUT, container: "+c.Prefix+"}", 1)), "RF"
			if strings.HasPrefix(name, "local") {
				sender = "SEND"
			}
			if strings.HasSuffix(name, "own") {
				e.source.Exec("alter table t drop constraint t_pkey, replica identity full")
			}
			change := func(sql string) {
				e.source.Exec(sql)
				if sender == "SEND" {
					e.Run("IN")
				}
			}
			e.Run("+" + sender)
			// The topic takes the first batch of rows, and then one is too large for it.
			change("delete from t where id = 1; update t set v = 'for now' where id = 2; insert into t select n, 'brief' from generate_series(10, 9000) n")
			change("insert into t values (9999, repeat('x', 3000000))")
			e.Weir("reload", sender).Expect(1, "id = 9999")
			if !strings.Contains(operations(c, "t"), " 10"+technical.Upsert) {
				t.Fatal("the reload has left nothing in the topic")
			}
			change("update t set v = 'b' where id = 2; delete from t where id >= 10")
			e.Run(sender)
			e.expectText("rows", fmt.Sprintf("%.200s", fmt.Sprint(replayed(c, "t", "id", "v"))), "[[2 b] [3 c]]")
		})
	}
}

func TestALocalTableThatGainsAColumnLosesNoDelete(t *testing.T) {
	o := sendOut(t, plain, "write: upsert\nobjects: [t]\n--\n"+inward)
	o.send("select")
	o.db.Exec("delete from t where id = 1")
	o.Run("RF")
	o.send("alter table t add n int default 7; delete from t where id = 2")
	o.arrived("select * from t", "select * from t")
}

func TestAReloadFollowsTheFilesThatAConsumerHasDeleted(t *testing.T) {
	t.Parallel()
	e := exporting(t, filesOutlet(storagetest.Disk(t), ""), threeRows, upserting)
	e.Run("RF")
	e.must(os.RemoveAll(filepath.Join(e.place.Config.Path(), "t/initial")))
	e.OK("reload", "RF")
	rows, err := e.rows("t", technical.Operation)
	e.must(err)
	e.expectText("operations", fmt.Sprint(rows), "[[A] [A] [A]]")
}

// copyOf returns SQL that puts the table t and weir's ledger back as they are now.
func copyOf(db *pgtest.Database) string {
	db.Exec("create schema copy; create table copy.t as table t; create table copy.ledger as table _weir_targets")
	return "truncate t, _weir_targets; insert into t table copy.t; insert into _weir_targets table copy.ledger"
}

func TestATargetThatIsPutBackCatchesUp(t *testing.T) {
	const all, change = "select * from t", "delete from t where id = 1; insert into t values (4, 'd')"
	t.Run("between runs", func(t *testing.T) {
		o := sendOut(t, plain, direct+objectT)
		o.send("select")
		putBack := copyOf(o.out)
		o.send(change)
		o.out.Exec(putBack)
		o.Weir("run", "OUT").Expect(0, "was put back")
		o.arrived(all, all)
	})
	t.Run("while the source is quiet", func(t *testing.T) {
		o := sendOut(t, plain, direct+objectT+"\ndelta: {interval: 0s}")
		o.Start("run", "OUT").Await("active")
		putBack := copyOf(o.out)
		o.db.Exec(change)
		o.Eventually("the change has arrived", func() bool { return o.lacks(all, all) == "" })
		o.out.Exec(putBack)
		o.Eventually("it has arrived again", func() bool { return o.lacks(all, all) == "" })
	})
	t.Run("under upsert", func(t *testing.T) {
		o := sendOut(t, plain, direct+"write: upsert\n"+objectT)
		o.send("select")
		putBack := copyOf(o.out)
		o.send(change)
		o.out.Exec(putBack)
		o.Weir("run", "OUT").Expect(1, "was put back", "--allow-data-loss")
		o.OK("reload", "OUT", "--allow-data-loss")
		o.arrived(all, all)
	})
}

func TestATopicThatIsPutBackCatchesUp(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	e := exporting(t, kafkaOutlet(c, ""), plain, objectT)
	e.Run("RF")
	earlier := c.Messages("t")
	e.source.Exec("delete from t where id = 1; insert into t values (4, 'd')")
	e.Run("RF")
	c.Restore("t", earlier)
	e.Weir("run", "RF").Expect(0, "was put back")
	e.expectText("rows", fmt.Sprint(replayed(c, "t", "id", "v")), "[[2 b] [3 c] [4 d]]")

	// A load of no rows leaves no message, which is no sign of a loss.
	e.Edit(objectT, "deletes: ignore, "+objectT)
	e.source.Exec("delete from t")
	e.OK("reload", "RF")
	if load := e.Run("RF").Objects[0].Load; load != api.DeltaLoad {
		t.Errorf("got %s", load)
	}
}

func TestAKillWhileAnUpsertPublishesFilesLosesNoDelete(t *testing.T) {
	t.Parallel()
	e := exporting(t, filesOutlet(storagetest.Disk(t), ", format: csv"), "create table t as select n as id, repeat('a', 200) as v from generate_series(1, 2000) n; alter table t add primary key (id)",
		"partitions: 32, "+upserting)
	e.Run("RF")
	publishing := func() bool {
		state, _ := os.ReadFile(filepath.Join(e.place.Config.Path(), "t/.weir/state"))
		return strings.Contains(string(state), "publishing")
	}
	// The moment is short, so that a kill may come too late.
	deleted := 0
	e.Eventually("a kill has met the moment", func() bool {
		deleted++
		e.source.Exec(fmt.Sprint("delete from t where id = ", deleted))
		reload := e.Start("reload", "RF")
		for began := time.Now(); !publishing() && time.Since(began) < patience/4; {
			time.Sleep(100 * time.Microsecond)
		}
		reload.Kill()
		return publishing()
	})
	e.source.Exec("delete from t where id = 2000")
	e.Run("RF")
	e.holds("t", "select id, v from t")
}

func TestRowsThatAGapLeavesUnderUpsertCanBeRemoved(t *testing.T) {
	r := replicate(t, plain, objectT+`
write: upsert
--
  OUT: {source: {connection: ERP}, target: {connection: FILES, format: csv}, write: upsert, objects: [t]}`)
	r.Edit("connections:", "connections:\n  FILES: {type: files, url: out}")
	r.must(os.Mkdir(r.Path("out"), 0o700))
	r.Run("RF")
	r.Run("OUT")
	const slots = " from pg_replication_slots where database = current_database()"
	r.Eventually("the slots are free", func() bool { return r.db.Value("select count(*)"+slots+" and active") == "0" })
	r.db.Exec("select pg_drop_replication_slot(slot_name)" + slots + "; delete from t where id = 1")
	for flow, verifiable := range map[string]bool{"RF": true, "OUT": false} {
		r.Run(flow)
		log := r.Weir("logs", flow).Expect(0, "one run with write: replace").Stdout
		if strings.Contains(log, "weir verify") != verifiable {
			t.Errorf("%s says:\n%s", flow, log)
		}
	}
	r.Write("weir.yaml", strings.ReplaceAll(r.Read("weir.yaml"), "write: upsert", "write: replace"))
	r.Run("RF")
	r.Run("OUT")
	r.equal("t")
	files, err := filepath.Glob(r.Path("out/t/*/part-*"))
	r.must(err)
	var rows string
	for _, file := range files {
		text, err := os.ReadFile(file)
		r.must(err)
		rows += string(text)
	}
	if strings.Contains(rows, "\n1,") || !strings.Contains(rows, "\n2,") {
		t.Errorf("the files have:\n%s", rows)
	}
}

func TestARestoreRemembersATruncateThatIsStillToBeSent(t *testing.T) {
	o, backup := sendOut(t, plain, direct+"write: upsert\n"+objectT), filepath.Join(t.TempDir(), "backup")
	o.send("select")
	o.db.Exec("truncate t; insert into t values (99999, 'large')")
	o.out.Exec("alter table t add constraint small check (id < 100)")
	o.Weir("run", "OUT").Expect(1, "small")
	o.OK("backup", backup)
	o.OK("restore", backup, "--allow-data-loss")
	o.out.Exec("alter table t drop constraint small")
	o.send("select")
	o.arrived("select * from t", "select * from t")
}

func TestAFirstLoadReplacesRowsFromElsewhereAlsoIfDeletesAreIgnored(t *testing.T) {
	o := sendOut(t, plain, direct+"write: replace\ndeletes: ignore\n"+objectT)
	o.out.Exec("create table t (id int primary key, v text); insert into t values (9, 'theirs')")
	o.send("select")
	o.arrived("select * from t", "select * from t")
}
