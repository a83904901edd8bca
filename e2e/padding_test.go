package e2e

import (
	"database/sql"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/pgtest"
)

// padded.zip is a project as the first release left it, which stored char(n) with its padding. Its source.sql says what
// its source had by then. Never make it anew.
func paddedProject(t *testing.T) replica {
	t.Helper()
	t.Parallel()
	db := pgtest.New(t)
	r := replica{NewProject(t, "", "URL="+db.URL), t, db}
	r.unzip("padded.zip")
	db.Exec(r.Read("source.sql"))
	db.Exec("update t set v = 'D', at = '2026-01-03' where k = 'ES'")
	return r
}

func TestStoredRowsAndHistoryLoseTheirPadding(t *testing.T) {
	r := paddedProject(t)
	const since = `select rtrim(k), Change_Type, Change_Date from t_Delta where k not like 'ES%' order by 1`
	before := r.OK("sql", since)
	r.expect("select count(*) from mailed", "1")
	for _, flow := range []string{"RF", "COPY", "TF", "TF_KEPT", "TF_LIVE", "DF"} {
		r.Run(flow)
	}
	r.expectText("the changes to untouched rows", r.OK("sql", since), before)
	for _, table := range []string{"t", "copied"} {
		r.expect("select k, v, list from "+table+"_History order by k, Valid_From", `DE:a:{x,"y z"} DE:A:{x,"y z"} ES:d: ES:D: FR:b: IT:c:`)
	}
	for _, table := range []string{"kept", "upserted", "kept_labels", "asked", "flowed"} {
		r.expect("select k, v from "+table+" order by k", "DE:A ES:D FR:b IT:c")
	}
	r.expect("select k, v from since order by k", "DE:A ES:D FR:b")
	r.expect("select k from mailed order by k", "DE FR")
	r.expect("select k from padded", "DE")
	// What a query has made of the padding does change.
	r.expect("select label from labels_History where k = 'FR' order by Valid_From", "FR   . FR.")

	r.db.Exec("insert into t values ('PT', 'e', null, null, '2026-01-04')")
	for _, object := range r.Run("RF").Objects {
		if object.Load != api.DeltaLoad {
			t.Errorf("the second run loads %s again", object.Target)
		}
	}
	if run := r.Run("TF"); run.Strategy != api.Incremental {
		t.Errorf("TF ran %s: %s", run.Strategy, run.Reason)
	}
	r.OK("verify", "RF")
}

func TestOtherDatabasesLoseTheirPaddedKeys(t *testing.T) {
	r := paddedProject(t)
	for _, flow := range []string{"DIRECT", "RF", "ONWARD"} {
		r.Run(flow)
	}
	r.expectUnpaddedTargets()
}

func TestAKillLeavesNoKeyInBothWidths(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 1))
	for range 3 {
		shares := []float64{random.Float64(), random.Float64(), random.Float64()}
		t.Run("", func(t *testing.T) {
			r := paddedProject(t)
			began := time.Now()
			r.Run("COPY")
			takes := time.Since(began)
			for _, flow := range []string{"DIRECT", "RF", "ONWARD", "TF_KEPT"} {
				for _, share := range shares {
					process := r.Start("run", flow)
					time.Sleep(time.Duration(share * float64(takes)))
					process.Kill()
				}
				r.Run(flow)
			}
			r.expect("select k, v from t_History order by k, Valid_From", "DE:a DE:A ES:d ES:D FR:b IT:c")
			r.expect("select k, v from kept union all select k, v from kept_labels order by k", "DE:A DE:A ES:D ES:D FR:b FR:b IT:c IT:c")
			r.expectUnpaddedTargets()
		})
	}
}

func (r replica) expectUnpaddedTargets() {
	r.t.Helper()
	target, err := sql.Open("sqlite3", r.Path("dwh.db"))
	r.must(err)
	defer target.Close()
	for table, want := range map[string]string{
		"mirror": "DE:A ES:D FR:b", "onward": "DE:A ES:D FR:b", "since": "DE:A ES:D FR:b", "archive": "DE:A ES:D FR:b IT:c", "onward_archive": "DE:A ES:D FR:b IT:c",
	} {
		rows, err := sqldb.Ask(r.t.Context(), target, "select group_concat(k || ':' || v, ' ') from (select * from "+table+" order by k)")
		r.must(err)
		r.expectText(table, rows[0][0], want)
	}
	r.OK("verify", "DIRECT")
	r.OK("verify", "ONWARD")
}

func TestAPaddedKeyThatCannotBeMendedStopsItsObject(t *testing.T) {
	r := paddedProject(t)
	r.Weir("run", "MASK").Expect(1, "without its padding", "weir reload MASK --object masked --allow-data-loss", "no hash changes")
	r.OK("reload", "MASK", "--object", "masked", "--allow-data-loss")
	r.expect("select v from masked order by v", "A D b")

	r.Run("RF")
	r.Weir("run", "EXPORT").Expect(1, "exported_archive keeps")
	r.OK("reload", "EXPORT", "--allow-data-loss")
	for _, table := range []string{"exported", "exported_archive"} {
		files, err := filepath.Glob(r.Path("out/" + table + "/*/part-*"))
		r.must(err)
		if len(files) != 1 {
			t.Fatalf("%s has the files %v", table, files)
		}
		if text := r.Read(strings.TrimPrefix(files[0], r.Dir)); strings.Contains(text, "  ") || !strings.Contains(text, "FR") {
			t.Errorf("%s holds:\n%s", table, text)
		}
	}
}

// A varchar with blanks that becomes a char(n) is to weir what an upgrade is.
const (
	spelledOut = "create table t (k varchar(5) primary key, v text); insert into t values ('DE   ', 'a'), ('FR   ', 'b'); create schema dwh"
	toChar     = "alter table t alter k type char(5); update t set v = upper(v)"
)

func TestAPaddedKeyStopsAnObjectThatSharesItsTable(t *testing.T) {
	r := replicate(t, spelledOut+`; create table filled as select 'ABCDE'::varchar(5) as k, 'a' as v; alter table filled add primary key (k);
		create table dwh.t (k text primary key, v text); insert into dwh.t values ('US', 'other'); create table dwh.filled as select * from dwh.t`, `
target: {connection: ERP, container: dwh}
load_type: initial_only
objects: [{name: t, write: upsert}, {name: filled, write: upsert}]`)
	r.Run("RF")
	r.db.Exec(toChar + "; alter table filled alter k type char(5); update filled set v = 'A'")
	r.Weir("run", "RF").Expect(1, "the key k of public.t", "without its padding", "once no key there has it")
	holds := func(table, want string) {
		t.Helper()
		r.expectText(table, r.db.Rows("select string_agg(k || ':' || v, ' ' order by k) from dwh." + table)[0][0], want)
	}
	holds("t", "DE   :a FR   :b US:other")
	holds("filled", "ABCDE:A US:other")
	r.db.Exec("update dwh.t set k = rtrim(k)")
	r.Run("RF")
	holds("t", "DE:A FR:B US:other")
}

func TestATargetThatIgnoresBlanksLosesItsPaddedKeys(t *testing.T) {
	dwh := mysqltest.New(t)
	dwh.Exec("create table t (k varchar(5) primary key, v text)")
	r := replicate(t, spelledOut, "target: {connection: DWH}\nload_type: initial_only\nobjects: [{name: t, write: upsert}]")
	r.Edit("connections:", "connections:\n  DWH: {type: mysql, url: \""+dwh.URL+"\"}")
	r.Run("RF")
	r.db.Exec(toChar + "; delete from t where k = 'FR'")
	r.Run("RF")
	r.expectText("t", dwh.Rows("select group_concat(k, ':', v order by k) from t")[0][0], "DE:A,FR:b")
}

func TestADataFlowDoesNotWriteBesideAPaddedKey(t *testing.T) {
	r := replicate(t, spelledOut+"; create table dwh.fixed (k char(5) primary key, v text)", objectT+`
--
tables:
  shared: {open: true, columns: [{name: k, type: varchar}, {name: v, type: varchar}], key: [k]}
data_flows:
  OPEN: {target: shared, write: upsert, steps: {rows: {connection: ERP, object: public.t}}}
  OUT: {target: {connection: ERP, container: dwh, name: t}, write: upsert, steps: {rows: {connection: ERP, object: public.t}}}
  GONE: {target: {connection: ERP, container: dwh, name: t}, write: delete, steps: {rows: {connection: ERP, object: public.t}}}
  FIXED: {target: {connection: ERP, container: dwh, name: fixed}, write: upsert, steps: {rows: {connection: ERP, object: public.t}}}`)
	for _, flow := range []string{"OPEN", "OUT", "FIXED"} {
		r.Run(flow)
	}
	r.db.Exec(toChar)
	for _, flow := range []string{"OPEN", "OUT", "GONE"} {
		r.Weir("run", flow).Expect(1, "the key k of", "without its padding", "trim the keys")
	}
	r.Run("FIXED")

	r.OK("sql", "--write", "update shared set k = rtrim(k)")
	r.Run("OPEN")
	r.OK("sql", "--write", "insert into shared values ('US ', 'other')")
	r.Run("OPEN")
	r.expect("select k, v from shared order by k", "DE:A FR:B US :other")

	r.Run("OUT", "--allow-data-loss")
	r.Run("OUT")
	r.expectText("dwh.t", r.db.Rows("select count(*) from dwh.t")[0][0], "4")
}

func TestPaddingIsFollowedThroughViewsAndExpressions(t *testing.T) {
	r := replicate(t, spelledOut, objectT+`
--
  OUT:
    target: {connection: ERP, container: dwh}
    load_type: initial_only
    objects:
      - {name: V, target: passed, write: upsert, key: [k]}
      - {name: V, target: trimmed, write: upsert, key: [short]}
      - {name: V, target: computed, write: upsert, key: [id]}
      - {name: live, target: asked, write: upsert}
      - {name: H, target: hashed, write: upsert, key: [digest]}
remote_tables:
  live: {connection: ERP, object: t}
views:
  V: {sql: "select k, rtrim(k) as short, k || '-1' as id, v from t"}
  H: {sql: "select md5(k) as digest, k, v from t"}
transformation_flows:
  JOINED: {target: ids, load_type: initial_only, write: upsert, key: [id], sql: "select k || '-1' as id, v from t"}
  HASHED: {target: hashes, load_type: initial_only, write: upsert, key: [id], sql: "select md5(k) as id, v from t"}
  TRIMMED: {target: shorts, load_type: initial_only, write: upsert, key: [k], sql: "select rtrim(k) as k, v from t"}`)
	for _, flow := range []string{"RF", "OUT", "JOINED", "HASHED", "TRIMMED"} {
		r.Run(flow)
	}
	r.db.Exec(toChar)
	r.Run("RF")

	r.Run("TRIMMED")
	r.expect("select k, v from shorts order by k", "DE:A FR:B")
	r.Weir("run", "HASHED").Expect(1, "the key id of", "rpad")
	r.expect("select count(*) from hashes", "2")
	r.Edit("target: hashes", "target: new_hashes")
	r.Run("HASHED")
	r.Run("HASHED")
	r.Weir("run", "JOINED").Expect(1, "the key id of", "rpad")
	r.Edit("select k || '-1' as id", "select rpad(k, 5, ' ') || '-1' as id")
	r.Run("JOINED", "--allow-data-loss")
	r.Run("JOINED")
	r.expect("select id, v from ids order by id", "DE   -1:A FR   -1:B")

	r.Weir("run", "OUT").Expect(1, "the key id of", "computed keeps", "the key digest of")
	r.OK("reload", "OUT", "--allow-data-loss")
	for _, table := range []string{"passed", "trimmed", "computed", "asked", "hashed"} {
		r.expectText(table, r.db.Rows("select string_agg(k || ':' || v, ' ' order by k) from dwh." + table)[0][0], "DE:A FR:B")
	}
}

func TestLettingGoOfMaskedKeysLeavesNoneInATarget(t *testing.T) {
	r := replicate(t, spelledOut, `
target: {connection: ERP, container: dwh}
load_type: initial_only
objects: [{name: t, write: upsert, columns: [{name: k, mask: hash}, v]}]
--
settings: {mask_key: secret}`)
	r.Run("RF")
	r.db.Exec(toChar + "; alter table t alter v type char(2)")
	r.Weir("run", "RF").Expect(1, "without its padding")
	r.OK("reload", "RF", "--allow-data-loss")
	r.expectText("dwh.t", r.db.Rows("select string_agg(v, ' ' order by v) from dwh.t")[0][0], "A B")
}
