package e2e

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/odatatest"
)

const (
	storeFile   = "store.duckdb"
	journalFile = "journal.sqlite"

	// twoCaptures follows objectT.
	twoCaptures = `
--
  BY_TRIGGER: {source: {connection: ERP}, delta: {method: trigger}, objects: [{name: t, target: triggered}]}
tables:
  notes: {open: true, columns: [{name: id, type: integer}]}`
)

func (p *Project) data(name string) string { return filepath.Join(".weir", "default", name) }

func (p *Project) removeData(patterns ...string) {
	p.t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(p.Path(p.data(pattern)))
		if len(paths) == 0 {
			p.t.Fatalf("the data folder has no %s: %v", pattern, err)
		}
		for _, path := range paths {
			p.must(os.Remove(path))
		}
	}
}

// captures counts the slots, publications and schemas of triggers that weir has in the source.
func (r replica) captures() string {
	r.t.Helper()
	return r.db.Value(`select (select count(*) from pg_replication_slots where database = current_database()) || ' ' ||
		(select count(*) from pg_publication) || ' ' || (select count(*) from pg_namespace where nspname like '\_weir\_%')`)
}

func (r replica) expectCaptures(want string) {
	r.t.Helper()
	if got := r.captures(); got != want {
		r.t.Fatalf("the source has %s slots, publications and schemas, want %s", got, want)
	}
}

// catchUp changes the source, and expects both flows of twoCaptures to follow.
func (r replica) catchUp() {
	r.t.Helper()
	r.db.Exec("insert into t select max(id) + 1, 'new' from t; delete from t where id = (select min(id) from t)")
	r.Run("RF")
	r.Run("BY_TRIGGER")
	r.equal("t")
	r.agree("select * from t", "from triggered")
}

func TestRecoverGoesOnFromWhatTheWALHasLeft(t *testing.T) {
	o := sendOut(t, plain, "objects: [t]\n--\n"+inward+`  BY_TRIGGER: {source: {connection: ERP}, delta: {method: trigger}, objects: [{name: t, target: triggered}]}
tables:
  notes: {open: true, columns: [{name: id, type: integer}]}`)
	o.Run("RF")
	o.Run("OUT")
	server := o.Serve()
	o.OK("sql", "--write", "insert into notes values (1)")
	kept := len(o.Read(o.data(storeFile + ".wal")))
	o.OK("sql", "--write", "insert into notes values (2)")
	o.catchUp()
	o.Run("OUT")
	server.Kill()
	wal := []byte(o.Read(o.data(storeFile + ".wal")))
	wal[kept+3] ^= 16
	o.Write(o.data(storeFile+".wal"), string(wal))

	o.Weir("sql", "from notes").Expect(1, "lost commits", "weir recover --allow-data-loss", "weir restore")
	o.Weir("serve").Expect(1, "lost commits")
	o.Weir("recover").Expect(2, "--allow-data-loss")
	o.Weir("recover", "--allow-data-loss").Expect(0, "The store goes on from", "Released the trigger capture")
	o.expect("from notes", "1")
	o.catchUp()
	o.expectCaptures("1 1 1")
	o.Run("OUT")
	o.arrived("select * from t", "select * from t")
}

func TestResetReleasesOnlyTheFoldersOwnCaptures(t *testing.T) {
	r := replicate(t, plain, objectT+twoCaptures)
	neighbour := replica{NewProject(t, r.Read("weir.yaml"), r.Env...), t, r.db}
	r.catchUp()
	neighbour.catchUp()
	r.Write(r.data(storeFile), neighbour.Read(neighbour.data(storeFile)))
	r.Weir("reset").Expect(2, "--allow-data-loss")
	r.Weir("recover", "--allow-data-loss").Expect(1, "another data folder")

	reachable := r.Env
	r.Env = []string{"URL=" + strings.Replace(r.db.URL, "/"+r.db.Name, "/no_such_database", 1)}
	r.Weir("reset", "--allow-data-loss").Expect(0, "is not released yet")
	r.expectCaptures("2 2 2")
	r.Env = reachable
	r.OK("deploy")
	r.expectCaptures("1 1 1")
	neighbour.sync("delta", "delete from t where id = 3")
	r.catchUp()
}

func TestResetOfACopyLeavesTheOriginalsCaptures(t *testing.T) {
	r, backup := replicate(t, plain, objectT+twoCaptures), filepath.Join(t.TempDir(), "backup")
	r.Run("RF")
	r.OK("backup", backup)
	copied := NewProject(t, r.Read("weir.yaml"), r.Env...)
	r.must(os.CopyFS(copied.Path(".weir"), os.DirFS(r.Path(".weir"))))
	copied.Run("BY_TRIGGER")
	copied.Weir("reset", "--allow-data-loss").Expect(0, "Released the trigger capture", "of which this folder is a copy")
	r.expectCaptures("1 1 0")

	copied.OK("restore", backup, "--allow-data-loss")
	copied.Weir("reset", "--allow-data-loss").Expect(0, "of which this folder is a copy")
	r.sync("delta", "delete from t where id = 3")

	moved := NewProject(t, r.Read("weir.yaml"), r.Env...)
	r.must(os.Rename(r.Path(".weir"), moved.Path(".weir")))
	moved.Weir("reset", "--allow-data-loss").Expect(0, "Released the log capture")
	r.expectCaptures("0 0 0")
}

// Before there were last commits, a data folder had only its store and its journal.
func TestResetOfAnOlderFolderAsksWhichStoreItHad(t *testing.T) {
	r := replicate(t, plain, objectT+twoCaptures+"\nenvironments: {prod: {}}")
	r.catchUp()
	own := regexp.MustCompile(`weir_([a-z0-9]+)_`).FindStringSubmatch(r.awaitSlot())[1]
	neighbour := replica{NewProject(t, r.Read("weir.yaml"), r.Env...), t, r.db}
	neighbour.catchUp()
	r.Run("RF", "--env", "prod")
	r.removeData("store.*", "last-commit.*", "captures.json")

	r.Weir("run", "RF").Expect(1, "store.duckdb is missing", "weir restore", "weir reset --allow-data-loss")
	r.Weir("reset", "--allow-data-loss").Expect(2, "store "+own+" has the log capture", "--store")
	prod, _, _ := strings.Cut(r.Read(".weir/prod/last-commit.store"), " ")
	r.Weir("reset", "--allow-data-loss", "--store", prod).Expect(2, "another environment's")
	r.expectCaptures("3 3 2")
	r.OK("reset", "--allow-data-loss", "--store", own)
	r.expectCaptures("2 2 1")
	neighbour.sync("delta", "delete from t where id = 3")
	r.catchUp()
}

func TestTheCapturesOfADeletedFolderAreNamedAndCanBeReleased(t *testing.T) {
	r := replicate(t, plain, objectT+twoCaptures+"\nenvironments: {prod: {}}")
	storeOf := func(environment string) string {
		id, _, _ := strings.Cut(r.Read(".weir/"+environment+"/last-commit.store"), " ")
		return id
	}
	r.catchUp()
	old := storeOf("default")
	r.must(os.RemoveAll(r.Path(".weir")))
	r.Run("RF", "--env", "prod")
	r.catchUp()
	r.OK("sql", "--write", "insert into notes values (1)")
	r.expectCaptures("3 3 2")
	for _, said := range []string{r.OK("logs", "RF"), r.OK("release")} {
		if !strings.Contains(said, old) || strings.Contains(said, storeOf("prod")) || strings.Contains(said, storeOf("default")) {
			t.Errorf("only the store %s should be named:\n%s", old, said)
		}
	}
	r.Weir("reset", "--allow-data-loss", "--store", old).Expect(2, "weir release "+old+" --yes")
	r.Weir("release", old).Expect(2, "--yes")
	r.Weir("release", storeOf("prod"), "--yes").Expect(2, "environments")
	r.Weir("release", storeOf("default"), "--yes").Expect(2, "environments")
	r.expectCaptures("3 3 2")

	server := r.Serve("--listen", "127.0.0.1:0")
	r.Weir("release", old, "--yes").Expect(0, "Released the log capture", "Released the trigger capture")
	server.Stop()
	r.expectCaptures("2 2 1")
	r.Weir("release").Expect(0, "no captures")
	r.sync("delta", "delete from t where id = 3")
	r.expect("from notes", "1")

	r.removeData("last-commit.*")
	r.Weir("release").Expect(1, "weir status")
	r.OK("status")
	r.Weir("release").Expect(0, "no captures")
}

func TestRecoverRefusesADamagedBlock(t *testing.T) {
	t.Parallel()
	p := NewProject(t, "tables:\n  notes: {open: true, columns: [{name: text, type: varchar}]}")
	p.OK("deploy")
	p.OK("sql", "--write", "insert into notes select md5(range::text) from range(60000)")
	p.Weir("recover", "--allow-data-loss").Expect(0, "have all their commits")
	file := []byte(p.Read(p.data(storeFile)))
	file[len(file)*2/3] ^= 16
	p.Write(p.data(storeFile), string(file))
	p.Weir("status").Expect(0)
	p.Weir("recover", "--allow-data-loss").Expect(1, "the store is damaged", "weir restore")
}

func TestRestoreOfAnOlderFolderFindsItsLaterCaptures(t *testing.T) {
	r, backup := replicate(t, plain, objectT+twoCaptures), filepath.Join(t.TempDir(), "backup")
	r.Run("RF")
	r.OK("backup", backup)
	r.catchUp()
	r.removeData("store.*", "last-commit.*", "captures.json")
	r.OK("restore", backup)
	r.expectCaptures("1 1 0")
	r.catchUp()
}

func TestResetFindsTriggersInMariaDB(t *testing.T) {
	t.Parallel()
	db := mysqltest.New(t)
	db.Exec("create table t (id int primary key)")
	p := NewProject(t, flowFrom("mysql", objectT+"\ndelta: {method: trigger}"), "URL="+db.URL)
	p.Run("RF")
	p.removeData("store.*", "captures.json")
	p.Weir("reset", "--allow-data-loss").Expect(0, "Released the trigger capture")
	if left := db.Value("select count(*) from information_schema.tables where table_schema = database()"); left != "1" {
		t.Errorf("the source has %s tables", left)
	}
	db.Exec("insert into t values (1)")
}

func TestAfterAResetAnOutboundFlowIsToldWhatBecomesOfItsOldRows(t *testing.T) {
	o := sendOut(t, plain, direct+objectT)
	o.Run("OUT")
	o.OK("reset", "--allow-data-loss")
	o.untouched()
	o.db.Exec("delete from t where id = 1")
	o.Weir("run", "OUT").Expect(1, "holds rows from elsewhere")
	o.Edit(objectT, "objects: [{name: t, write: replace}]")
	o.Run("OUT")
	o.arrived("select * from t", "select * from t")
}

func TestResetEndsASubscription(t *testing.T) {
	e := extract(t, odatatest.Quirks{}, 3, "", "")
	e.sync(nil)
	e.removeData("store.*")
	e.Weir("reset", "--allow-data-loss").Expect(0, "Released the subscription")
	if e.sap.Subscribed() {
		t.Error("the source still has the subscription")
	}
	e.sync(nil)
}

func TestAKillLeavesNoFolderThatIsRefused(t *testing.T) {
	r := replicate(t, plain, objectT+twoCaptures)
	random, backup := rand.New(rand.NewPCG(18, 1)), filepath.Join(t.TempDir(), "backup")
	// killAnywhere lets a command end once, to learn how long it takes.
	killAnywhere := func(prepare func(), args ...string) {
		prepare()
		began := time.Now()
		r.OK(args...)
		takes := time.Since(began)
		for range 6 {
			prepare()
			process := r.Start(args...)
			time.Sleep(time.Duration(random.Int64N(int64(takes))))
			process.Kill()
			r.OK("deploy")
		}
	}
	killAnywhere(func() { r.must(os.RemoveAll(r.Path(".weir"))) }, "deploy")
	r.Run("RF")
	r.OK("backup", backup)
	killAnywhere(func() { r.Run("BY_TRIGGER") }, "restore", backup, "--allow-data-loss")
	r.catchUp()
	r.expectCaptures("1 1 1")
	killAnywhere(func() { r.Run("RF") }, "reset", "--allow-data-loss")
	r.catchUp()
	r.expectCaptures("1 1 1")
}
