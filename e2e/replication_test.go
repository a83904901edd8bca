package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"weir/internal/api"
)

func TestLoadTypesMixInOneFlow(t *testing.T) {
	r := replicate(t, plain+`
		create table bag (v text); insert into bag values ('x'), ('x'), (null);
		create view upper_t as select id, upper(v) as v from t`, `
objects:
  - t
  - {name: t, target: since, load_type: delta_only}
  - {name: T, target: copied, load_type: initial_only}
  - {name: bag, load_type: initial_only}
  - {name: upper_t, key: [id]}`)
	r.Run("RF")
	r.expect("select count(*) from since", "0")
	run := r.sync(api.DeltaLoad, "update t set v = 'z' where id = 1; delete from t where id = 2; insert into t values (4, 'd'); insert into bag values ('x'); delete from bag where v is null")
	var loads []string
	for _, o := range run.Objects {
		loads = append(loads, fmt.Sprintf("%s:%s:%d/%d/%d", o.Target, o.NextLoad, o.Rows.Inserted, o.Rows.Updated, o.Rows.Deleted))
	}
	if got, want := strings.Join(loads, " "), "t:delta:1/1/1 since:delta:2/0/0 copied:initial:1/1/1 bag:initial:1/0/1 upper_t:delta:1/1/1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	r.equal("bag", "upper_t")
	r.agree("select * from t", "from copied")
	r.expect("from since order by id", "1:z 4:d")
	r.OK("verify", "RF")

	r.db.Exec("insert into t values (5, 'e'); alter table t add n int default 7; insert into t values (6, 'f', 8)")
	r.Run("RF")
	r.expect("from since order by id", "1:z:7 4:d:7 5:e:7 6:f:8")
}

func TestADeltaOnlyObjectFailsOnAGap(t *testing.T) {
	r := replicate(t, plain, objectT+"\nload_type: delta_only")
	r.Run("RF")
	r.db.Exec("select pg_drop_replication_slot('" + r.awaitSlot() + "')")
	r.Weir("run", "RF").Expect(1, "may be missing", "weir reload RF --object t")
	r.OK("reload", "RF")
	r.sync(api.DeltaLoad, "delete from t where id = 1")
}

func TestColumnsAreShapedAlikeByLoadAndLog(t *testing.T) {
	r := replicate(t, `create table t ("Id" int primary key, net numeric(12,4), iban text, "it's ""x""" text, secret text);
		insert into t values (1, 1.25, 'DE89', 'q', 's'), (2, null, null, null, null)`, `
objects:
  - name: t
    columns:
      - {name: key, source_column: id, type: bigint}
      - {name: amount, source_column: net, type: "decimal(18,2)"}
      - {name: iban, mask: hash}
      - {name: system, constant: "E'RP"}
      - {name: client, constant: 010}
      - {name: loaded, expression: now()}
      - {name: odd, expression: "to_varchar(date '2026-01-31', 'DD.MM.') || \"it's \"\"x\"\"\""}
--
settings: {mask_key: "${KEY}"}`)
	masked := func(key, text string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(text))
		return fmt.Sprintf("%x", mac.Sum(nil))
	}
	const rows = "select * exclude (loaded) from t order by key"
	r.Env = append(r.Env, "KEY=first key")
	r.Run("RF")
	r.expect(rows, "1:1.25:"+masked("first key", "DE89")+":E'RP:010:31.01.q 2:::E'RP:010:")
	r.db.Exec(`update t set "Id" = 3, iban = 'Größe' where "Id" = 1; update t set secret = 'unread' where "Id" = 2`)
	r.Run("RF")
	r.expect(rows, "2:::E'RP:010: 3:1.25:"+masked("first key", "Größe")+":E'RP:010:31.01.q")
	r.OK("verify", "RF")

	long := strings.Repeat("longer than a block ", 5)
	r.Env = append(r.Env, "KEY="+long)
	r.Run("RF")
	r.expect("select iban from t where key = 3", masked(long, "Größe"))

	r.db.Exec(`update t set net = 1.255 where "Id" = 3`)
	r.Weir("run", "RF").Expect(1, "public.t: column amount of the row with Id = 3 holds 1.2550, which DECIMAL(18,2) can't hold exactly")
	r.expect("select amount from t where key = 3", "1.25")
}

func TestMistakesInAnObjectAreNamed(t *testing.T) {
	for object, says := range map[string]string{
		"filter: idd > 1": "public.t has no column idd; did you mean id?",
		"filter: id + 1":  "the filter is of type INTEGER, not boolean",
		"filter: 'id > 1) or (true) from x where (true'": "not one expression",
		"filter: id in (select 1)":                       "only the columns of one row",
		"filter: 'id >'":                                 "correct the SQL",
		"exclude: [vv]":                                  "did you mean v?",
		"exclude: [id]":                                  "part of the key",
		"key: [nothing]":                                 "has no column nothing",
		"columns: [{name: id, type: 'int) + (1'}]":       "is not a type",
		"columns: [id, {name: n, expression: sum(id)}]":  "aggregate",
	} {
		t.Run(object, func(t *testing.T) {
			r := replicate(t, plain, "objects: [{name: t, "+object+"}]")
			if result := r.Weir("run", "RF"); result.Code == 0 {
				t.Fatal("the run completed")
			} else {
				result.Expect(result.Code, "weir.yaml:6", says)
			}
			r.untouched()
		})
	}
}

func TestSchemaChangePolicies(t *testing.T) {
	r := replicate(t, plain, `
objects:
  - {name: t, target: guarded, exclude: [v]}
  - {name: t, target: ignoring, schema_change: ignore}
  - {name: t, target: failing, schema_change: fail}`)
	r.Run("RF")
	r.db.Exec("alter table t add ssn text default 's'; delete from t where id > 1")
	r.Weir("run", "RF").Expect(1, "ssn, which waits for `weir deploy`", "new column ssn, and schema_change is fail")
	r.expect("from guarded", "1")
	r.expect("from ignoring", "1:a")
	r.expect("select count(*) from failing", "3")
	r.OK("deploy")
	r.OK("reload", "RF", "--object", "failing")
	r.expect("from guarded", "1:s")
	r.expect("from ignoring", "1:a")
	r.expect("from failing", "1:a:s")

	r.db.Exec("alter table t rename v to was_excluded")
	r.Weir("run", "RF").Expect(1, "was_excluded, which waits")
	r.expect("from guarded", "1:s")
}

func TestWriteAndDeletesSayWhatStays(t *testing.T) {
	r := replicate(t, plain+"create table loose (id int, v text); alter table loose replica identity full", `
objects:
  - {name: t, target: kept, deletes: ignore}
  - {name: t, target: upserted, write: upsert, load_type: initial_only}
  - {name: loose, key: [id], deletes: ignore}
  - {name: loose, target: appended, write: append, load_type: initial_only}`)
	r.db.Exec("insert into loose values (1, 'a')")
	r.Run("RF")
	r.db.Exec(`delete from t where id = 1; update t set id = 20 where id = 2; insert into t values (4, 'brief'); delete from t where id = 4;
		insert into loose values (2, 'brief'); delete from loose where id = 2`)
	r.Run("RF")
	r.expect("from kept order by id", "1:a 3:c 4:brief 20:b")
	r.expect("from upserted order by id", "1:a 2:b 3:c 20:b")
	r.expect("from loose order by id", "1:a 2:brief")
	r.expect("from appended", "1:a 1:a")
	r.db.Exec("truncate t")
	r.OK("reload", "RF")
	r.expect("select count(*) from kept", "4")
}

func TestRowsFromElsewhereAndEmptySourcesAreSafe(t *testing.T) {
	r := replicate(t, plain+"create table u (id int primary key, v text); insert into u values (9, 'old')", "objects: [{name: u, target: t}]")
	r.Run("RF")
	r.Edit("  RF:\n", "  RF2:\n")
	r.Edit("{name: u, target: t}", "{name: t}")
	r.Weir("run", "RF2").Expect(1, "holds rows from elsewhere", "write:")
	r.Edit("{name: t}", "{name: t, write: upsert}")
	r.Run("RF2")
	r.db.Exec("delete from t where id = 1")
	r.OK("verify", "RF2", "--repair")
	r.expect("select id from t order by id", "2 3 9")

	r.Edit("write: upsert", "write: replace, load_type: initial_only")
	r.db.Exec("delete from t")
	r.Weir("run", "RF2").Expect(1, "gives no rows", "allow_empty: true")
	r.expect("select count(*) from t", "3")
	r.untouched()
	r.Edit("write: replace", "write: replace, allow_empty: true")
	r.Run("RF2")
	r.equal("t")
}

func TestFiveHundredObjectsByPattern(t *testing.T) {
	const each = "do $$ begin for i in 1 .. 500 loop execute format('%s', i); end loop; end $$"
	r := replicate(t, fmt.Sprintf(each, "create table sales_%s (id int primary key); insert into sales_%1$s values (%1$s)")+"; create table sales_tmp (id int)",
		"objects: [sales_*]\nexclude_objects: ['*_tmp']\ntarget: {prefix: erp_}")
	if run := r.Run("RF"); len(run.Objects) != 500 || run.Rows.Inserted != 500 {
		t.Fatalf("%d objects, %+v", len(run.Objects), run.Rows)
	}
	r.db.Exec(fmt.Sprintf(each, "update sales_%s set id = -id where id %% 10 = 0") + "; create table sales_new (id int primary key); insert into sales_new values (1)")
	if run := r.Run("RF"); len(run.Objects) != 501 || run.Rows.Inserted != 51 || run.Rows.Deleted != 50 {
		t.Fatalf("%d objects, %+v", len(run.Objects), run.Rows)
	}
	r.expect("from erp_sales_500, erp_sales_499, erp_sales_new", "-500:499:1")
}

func TestOneTableInSeveralFlowsAndEnvironments(t *testing.T) {
	r := replicate(t, plain, objectT+"\n--\n  RF2:\n    source: {connection: ERP}\n    objects: [{name: t, target: t2}]\nenvironments: {test: {}}")
	for _, change := range []string{"", "delete from t where id = 1"} {
		r.db.Exec(change)
		r.Run("RF")
		r.Run("RF2")
		r.Run("RF", "--env", "test")
	}
	r.OK("stop", "RF", "--yes")
	r.db.Exec("delete from t where id = 2")
	if run := r.Run("RF2"); run.Rows.Read != 1 || r.db.Value("select count(*) from pg_publication") != "2" {
		t.Errorf("got %+v", run.Rows)
	}
	r.agree("select * from t", "from t2")
}

func TestLoadsKeepWithinMaxConnections(t *testing.T) {
	r := replicate(t, "create table t as select i as id, md5(i::text) as v from generate_series(1, 50000) i; alter table t add primary key (id)",
		"objects: [{name: t, partitions: 12}]\nthreads: {source: 8, target: 2}\nload_type: initial_only")
	r.db.Exec("grant select on t to " + r.user("connection limit 3"))
	r.Edit(`"${URL}"`, `"${URL}", max_connections: 3`)
	if run := r.sync(api.InitialLoad, ""); len(run.Objects[0].Partitions) != 12 || strings.Contains(r.OK("logs", "RF"), "trying again") {
		t.Errorf("got %+v", run.Objects[0])
	}
	status := r.Status("RF")
	var rows int64
	for _, partition := range status.Objects[0].Partitions {
		rows += partition.Rows
	}
	if rows != 50000 || status.Bottleneck == "" || status.Objects[0].Bytes == 0 {
		t.Errorf("got %+v", status.ReplicationStatus)
	}
	r.Edit("max_connections: 3", "max_connections: 1")
	r.sync(api.InitialLoad, "delete from t where id > 10")
}

func TestVerifyNamesTheKeysAndRepairs(t *testing.T) {
	r := replicate(t, plain, objectT)
	r.Run("RF")
	r.db.Exec("insert into t values (4, 'pending')")
	r.OK("verify", "RF")
	r.db.Exec("select pg_replication_slot_advance('" + r.awaitSlot() + "', pg_current_wal_lsn())")
	r.db.Exec("delete from t where id = 1; update t set v = 'B' where id = 2; insert into t values (5, 'e')")
	r.db.Exec("select pg_replication_slot_advance('" + r.awaitSlot() + "', pg_current_wal_lsn())")
	r.Weir("verify", "RF").Expect(1, "extra: id = 1", "different: id = 2", "missing: id = 5")
	r.expect("select v from t where id = 2", "b")
	r.Weir("verify", "RF", "--repair").Expect(0, "id = 5")
	r.equal("t")
	r.OK("verify", "RF")
	r.sync(api.DeltaLoad, "delete from t where id = 2")

	r.OK("stop", "RF", "--yes")
	r.db.Exec("delete from t where id = 3")
	r.Weir("verify", "RF").Expect(1, "extra: id = 3")
	r.OK("verify", "RF", "--repair")
	r.equal("t")
	r.untouched()
}
