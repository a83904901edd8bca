package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/api"
	"weir/internal/testkit/mysqltest"
)

// myReplica is a project whose flow RF reads a MariaDB or MySQL database.
type myReplica struct {
	*Project
	db *mysqltest.Database
}

// replicateMySQL makes the source from SQL, and the project from the flow's keys.
func replicateMySQL(t *testing.T, db *mysqltest.Database, sql, flow string) myReplica {
	t.Helper()
	db.Exec("do 0; " + sql)
	return myReplica{NewProject(t, flowFrom("mysql", flow), "URL="+db.URL), db}
}

func (r myReplica) equal(tables ...string) {
	r.t.Helper()
	for _, table := range tables {
		if diff := r.differenceFrom(r.db.Rows("select * from "+table), "from "+table); diff != "" {
			r.t.Fatalf("%s (-source +target):\n%.3000s", table, diff)
		}
	}
}

// sync changes the source, and expects one run to load all objects as said, and make them equal.
func (r myReplica) sync(load api.Load, sql string) {
	r.t.Helper()
	r.db.Exec("do 0; " + sql)
	for _, object := range r.Run("RF").Objects {
		if object.Load != load {
			r.t.Fatalf("after %q the load of %s was %s, want %s\n%s", sql, object.Target, object.Load, load, r.OK("logs", "RF"))
		}
		r.equal(object.Target)
	}
}

func TestChinookFromMariaDB(t *testing.T) {
	script, err := os.ReadFile(filepath.Join("..", "..", "shared", "data", "chinook", "mysql.sql"))
	if err != nil {
		t.Skip("the Chinook sample is not beside the repository")
	}
	t.Parallel()
	_, tables, _ := strings.Cut(string(script), "USE `Chinook`;")
	r := replicateMySQL(t, mysqltest.New(t), tables, "objects: ['*']\npartitions: 3")
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, `
		insert into Artist values (1000, 'Größe "€", ''ltd''');
		update Track set Name = upper(Name), Composer = null where TrackId % 7 = 0;
		update Invoice set BillingCountry = null, Total = Total + 0.01 where InvoiceId % 5 = 0;
		delete from InvoiceLine where InvoiceId % 3 = 0;
		delete from PlaylistTrack where PlaylistId = 8`)
	r.OK("verify", "RF")
}

func TestMySQLCascadesArriveWithoutAReload(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), `
		create table customers (code varchar(9) collate utf8mb4_general_ci primary key);
		create table orders (id int primary key, customer varchar(9) collate utf8mb4_general_ci, foreign key (customer) references customers (code) on delete cascade);
		create table items (id int, line int, primary key (id, line), foreign key (id) references orders (id) on delete cascade on update cascade);
		create table notes (n int primary key, id int, line int, foreign key (id, line) references items (id, line) on delete set null on update cascade);
		create table staff (id int primary key, boss int, foreign key (boss) references staff (id) on delete cascade);
		insert into customers values ('a'), ('b'), ('c'), ('ö');
		insert into orders values (1, 'a'), (2, 'A '), (3, 'Ä'), (4, 'b'), (5, 'b'), (6, 'c'), (7, 'O'), (8, 'c');
		insert into items select id, 1 from orders union select id, 2 from orders;
		insert into notes select id * 10 + line, id, line from items;
		insert into staff values (1, null), (2, 1), (3, 2), (4, 3), (5, 1)`, "objects: [orders, items, notes, staff]")
	r.sync(api.InitialLoad, "")
	for _, sql := range []string{
		"delete from orders where id = 4; delete from staff where id = 2",
		"delete from customers where code = 'a'",
		"insert into items values (5, 3); delete from orders where id = 5; insert into orders values (5, 'b'); insert into items values (5, 1)",
		"set binlog_row_image = minimal; delete from customers where code = 'ö'",
		"set foreign_key_checks = 0; delete from orders where id = 5",
	} {
		r.sync(api.DeltaLoad, sql)
	}
	r.db.Exec("delete from notes where id = 6; update orders set id = 60 where id = 6")
	r.Run("RF")
	r.equal("orders", "items", "notes")
}

func TestMySQLCascadesReachAnotherDatabase(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), `create table p (id binary(2) primary key); insert into p values ('a'), ('b');
		create table t (id int primary key, p binary(2), foreign key (p) references p (id) on delete cascade); insert into t values (1, 'a'), (2, 'b'), (3, 'a')`,
		objectT+"\ntarget: {connection: COPY}")
	r.Edit("connections:", "connections:\n  COPY: {type: sqlite, path: copy.db}")
	r.Run("RF")
	r.db.Exec("delete from p where id = 'a\\0'")
	if run := r.Run("RF"); run.Objects[0].Load != api.DeltaLoad || run.Rows.Deleted != 2 {
		t.Errorf("got %+v", run)
	}
	r.OK("verify", "RF")
}

func TestMySQLValuesThatTheLogLacksAreFetched(t *testing.T) {
	t.Parallel()
	db := mysqltest.New(t)
	own, change := "doc json", `set binlog_row_value_options = 'partial_json';
		update t set doc = json_object('pad', repeat('x', 200), 'n', 1, 'far', 1e300); update t set doc = json_set(doc, '$.n', 2) where id = 1;
		update t set doc = json_object('on', date '2024-01-31', 'exact', 1.50) where id = 2`
	if db.Server.MariaDB {
		own, change = "address inet6, packed text compressed", "update t set address = '::ffff:1.2.3.4', packed = repeat('abc', 200)"
	}
	r := replicateMySQL(t, db, "create table t (id int primary key, v text, n int default 7, twice int as (n * 2) stored, mood enum('ok', '🙂'), "+own+`);
		insert into t (id, v) values (1, 'a'), (2, 'b')`, objectT)
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, change+"; update t set mood = 2")
	r.sync(api.DeltaLoad, "set binlog_row_image = minimal; insert into t (id) values (3); update t set n = 8 where id = 1; update t set id = 9 where id = 2")
	r.sync(api.DeltaLoad, "set binlog_row_image = noblob; update t set n = n + 1")
}

func TestMySQLTablesAreFollowedThroughDDL(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), plain, objectT)
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, "insert into t values (4, 'd'); alter table t add index (id), comment 'x'; truncate t; insert into t values (5, 'e'), (6, 'f')")
	r.sync(api.DeltaLoad, "create unique index once on t (id); drop index once on t; alter table t drop key id, engine = InnoDB")
	r.sync(api.InitialLoad, "delete from t where id = 5; alter table t add w int default 9 after id; insert into t values (7, 1, 'g')")
	r.sync(api.InitialLoad, "create table _t_new like t; insert into _t_new select * from t where id = 7; rename table t to _t_old, _t_new to t")
	r.sync(api.DeltaLoad, "delete from _t_old; update t set w = 2")
	r.db.Exec("alter table t drop w")
	r.Weir("run", "RF").Expect(1, "no longer has the column w")
}

func TestMySQLKeepsDeletedRowsAcrossANewColumn(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), plain, "objects: [{name: t, deletes: ignore}]")
	r.Run("RF")
	r.db.Exec("insert into t values (4, 'brief'); delete from t where id in (1, 4); alter table t add w int default 9; update t set w = 1 where id = 2")
	r.Run("RF")
	if got := fmt.Sprint(r.Rows("from t order by id")); got != "[[1 a ] [2 b 1] [3 c 9] [4 brief ]]" {
		t.Error(got)
	}
}

func TestMySQLKeysOfTheUsersChoosing(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), "create table t (id int, v text); insert into t values (1, 'a'), (2, 'b')", "objects: [{name: t, key: [id]}]")
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, "update t set id = id + 1; insert into t values (3, 'twice'); delete from t where v = 'b'")
}

func TestMySQLDatesOutsideTheCalendar(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), "set sql_mode = ''; create table t (day date primary key); insert into t values ('2024-00-10')", objectT)
	r.Weir("run", "RF").Expect(1, "column day", "2024-00-10", "type: varchar")
	r.Edit("[t]", "[{name: t, columns: [{name: day, type: varchar}]}]")
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, "set sql_mode = ''; insert into t values ('0000-00-00')")
}

func TestMySQLDatesThatBecomeNULLAreLogged(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), "set sql_mode = ''; create table t (id int primary key, day date, at datetime); insert into t values (1, 0, now()), (2, 0, now())", objectT)
	for _, column := range []string{"day", "at"} {
		r.OK("run", "RF")
		if log := r.OK("logs", "RF"); strings.Count(log, "holds invalid dates") != 1 || !strings.Contains(log, "column "+column+" of") {
			t.Errorf("the log should name %s once:\n%s", column, log)
		}
		r.OK("verify", "RF")
		r.db.Exec("set sql_mode = ''; replace into t values (3, now(), 0)")
	}
}

func TestMySQLSourcesThatCannotBeFollowedAreNamed(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.Private(t, nil), `create table p (id int primary key); create user reader identified by 'secret';
		create table t (id int primary key, foreign key (id) references p (id) on delete cascade); grant select on t to reader;
		insert into p values (1), (2); insert into t values (1), (2)`, objectT)
	r.Env = []string{"URL=" + r.db.Server.URLAs("reader", "wrong", r.db.Name)}
	r.Weir("check").Expect(1, "refused user reader")
	r.Env = []string{"URL=" + r.db.Server.URLAs("reader", "secret", r.db.Name)}
	for _, step := range []struct{ harm, says, remedy string }{
		{"set global binlog_format = mixed", "binlog_format is MIXED", "set global binlog_format = row"},
		{"do 0", "grant replication slave, replication client on *.* to 'reader'@'%'", "grant replication client on *.* to reader"},
		{"do 0", "grant replication slave", "grant replication slave on *.* to reader"},
		{"do 0", "grant select on `" + r.db.Name + "`.`p`", "grant select on p to reader"},
	} {
		r.db.Exec(step.harm)
		r.Weir("check").Expect(1, step.says)
		r.db.Exec(step.remedy)
	}
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, "delete from p where id = 1")
}

func TestAPurgedBinlogOrAnotherServerLeadsToAReload(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.Private(t, mysqltest.Settings{"default_time_zone": "-07:00"}), plain, objectT)
	r.sync(api.InitialLoad, "")
	r.db.Exec("delete from t where id = 1; flush logs")
	r.Eventually("the binlog is purged", func() bool {
		return len(r.db.Rows("flush engine logs; purge binary logs to 'binlog.000002'; show binary logs")) == 1
	})
	r.sync(api.InitialLoad, "")
	r.Weir("logs", "RF").Expect(0, "gap in the log")

	other := mysqltest.Private(t, nil).Server.Create(t, r.db.Name)
	other.Exec("flush logs;" + plain + strings.Repeat("update t set v = concat(v, 'x');", 20))
	r.db, r.Env = other, []string{"URL=" + other.URL}
	r.sync(api.InitialLoad, "")
	r.Weir("logs", "RF").Expect(0, "another server")
}

// mysqlMishaps need a server of the test's own.
func mysqlMishaps(p *Project, db *mysqltest.Database) []mishap {
	ctx := p.t.Context()
	return []mishap{
		{"connections cut", 4, func() {
			for _, row := range db.Rows("select id from information_schema.processlist where user = '" + mysqltest.Superuser + "' and id <> connection_id()") {
				_, _ = db.Server.Run(ctx, "", "kill "+row[0]) // It may have ended since.
			}
		}},
		{"log rotated", 2, func() { db.Exec("flush logs") }},
		{"server crashed", 2, func() { p.must(db.Server.Crash()); p.must(db.Server.Resume(ctx)) }},
		{"server restarted", 1, func() { p.must(db.Server.Stop()); p.must(db.Server.Resume(ctx)) }},
	}
}

func TestCrashesLoseNothingOfABinlog(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.Private(t, mysqltest.Settings{"innodb_flush_log_at_trx_commit": "1", "sync_binlog": "1"}), "",
		"objects: "+ledgerObjects+"\npartitions: 6\ndelta: {interval: 0s}")
	db, err := r.db.Server.Open(r.db.Name)
	r.must(err)
	t.Cleanup(func() { _ = db.Close() })
	ledgerOrdeal(t, r.Project, db, mysqlMishaps(r.Project, r.db)...).endure(t)
}

func TestMySQLKeysWhoseLabelsTheCatalogGarbles(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), `set sql_mode = '';
		create table t (e enum('👍', '🎉') collate utf8mb4_general_ci, s set('👍', '🎉') collate utf8mb4_general_ci, n int default 7, primary key (e, s))`, objectT)
	r.sync(api.InitialLoad, "")
	r.sync(api.DeltaLoad, "insert into t values (1, 1, 1), (2, 1, 2)")
	r.sync(api.DeltaLoad, "set binlog_row_image = minimal; insert into t (e, s) values (2, 2), (2, 3), (1, 2)")
}

func TestAMySQLServerThatIsPutBackLeadsToAReload(t *testing.T) {
	for _, method := range []string{"log", "trigger"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			r := replicateMySQL(t, mysqltest.Private(t, nil), plain, objectT+"\ndelta: {method: "+method+"}")
			r.sync(api.InitialLoad, "")
			restore, err := r.db.Server.Backup(t.Context())
			r.must(err)
			r.sync(api.DeltaLoad, "update t set v = 'x' where id = 1")
			r.must(restore(t.Context()))
			r.sync(api.InitialLoad, "update t set v = 'y' where id = 2; update t set v = 'z' where id = 3")

			r.must(r.db.Server.Crash())
			r.must(r.db.Server.Resume(t.Context()))
			r.sync(api.DeltaLoad, "delete from t where id = 1")
			if warned := strings.Contains(r.OK("logs", "RF"), "sync_binlog"); warned != (method == "log") {
				t.Errorf("warned of a crash without sync_binlog: %t", warned)
			}
		})
	}
}

func TestRowsThatFireNoMySQLTriggerCostOneReload(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), `create table t (id int primary key);
		create table p (id int primary key) partition by key (id) partitions 1; insert into p values (1), (2)`, objectT+"\ndelta: {method: trigger}")
	r.sync(api.InitialLoad, "")
	r.sync(api.InitialLoad, "alter table p exchange partition p0 with table t")
	r.sync(api.DeltaLoad, "insert into t values (3)")
}

func TestTriggersAreRefusedOnAMySQLReplica(t *testing.T) {
	t.Parallel()
	primary := mysqltest.Private(t, mysqltest.Settings{"server_id": "2"}).Server
	r := replicateMySQL(t, mysqltest.Private(t, mysqltest.Settings{"loose_slave_skip_errors": "all"}), plain, objectT+"\ndelta: {method: trigger}")
	follow := "change replication source to source_host = '127.0.0.1', source_port = %d, source_user = '%s', source_password = '%s'; start replica"
	if primary.MariaDB {
		follow = "change master to master_host = '127.0.0.1', master_port = %d, master_user = '%s', master_password = '%s'; start slave"
	}
	r.db.Exec(fmt.Sprintf(follow, primary.Port, mysqltest.Superuser, primary.Password))
	r.Weir("run", "RF").Expect(1, "is a replica", "connect to the primary")
}

func TestAPartOfAMergeTableIsNotFollowedByTheBinlog(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), `create table t (id int primary key) engine = MyISAM; create table u like t;
		create table whole (id int primary key) engine = MERGE union = (u)`, objectT)
	r.sync(api.InitialLoad, "")
	r.db.Exec("alter table whole union = (u, t) insert_method = last; insert into whole values (1)")
	r.Weir("run", "RF").Expect(1, "is a part of", "method: compare")
}
