package mysql_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/testkit/mysqltest"
)

const plain = "create table t (id int primary key, v varchar(20), n int default 7); insert into t (id, v) values (1, 'a'), (2, 'b'), (3, 'c');"

func follow(t *testing.T, db *mysqltest.Database, setup string) conformance.Flow {
	t.Helper()
	return conformance.Follow(t, systemOf(db), setup, "t")
}

// applies expects that the log alone makes the table equal its source.
func applies(t *testing.T, flow conformance.Flow, sql string) {
	t.Helper()
	if sql != "" {
		flow.Exec(sql)
	}
	if err := flow.CatchUp(); err != nil {
		t.Fatalf("after %.100q: %v", sql, err)
	}
}

func expectGap(t *testing.T, flow conformance.Flow, because string) {
	t.Helper()
	err := flow.CatchUp()
	if gap, ok := errors.AsType[connector.Gap](err); !ok || !strings.Contains(string(gap), because) {
		t.Fatalf("got %v, want a gap because of %q", err, because)
	}
}

func TestTheLogAloneTellsTheseChanges(t *testing.T) {
	db := mysqltest.New(t)
	other := db.Server.NewDatabase(t)
	flow := follow(t, db, plain+"create table u (id int primary key)")
	for _, sql := range []string{
		"set binlog_row_image = minimal; update t set v = 'x' where id = 1; update t set n = null; delete from t where id = 2",
		"set binlog_row_image = noblob; update t set v = 'y'",
		"replace into t values (1, 'r', 1), (9, 's', 1); insert into t values (9, '', 0) on duplicate key update n = n + 1",
		"begin; insert into t values (20, '', 0); savepoint s; delete from t; rollback to s; commit",
		"create index i on t (v); analyze table t; optimize table t; create view w as select * from t; delete from t where id = 9",
		"alter table u add x int first; rename table u to u2; drop table u2; create table u3 like t; create table u4 as select * from t",
		fmt.Sprintf("use %s; create table t (id int); truncate t; insert into t values (1); drop table t", other.Name),
		"set binlog_format = mixed; create table r (id int) partition by range (id) (partition p values less than (9)); alter table r add x int; analyze table r; drop table r",
		"set binlog_format = statement; delete from mysql.time_zone_name where name = 'none'",
		"flush logs; insert into t values (30, '', 0); flush logs; flush logs",
		"insert into t values (31, '', 0); /* c */ TRUNCATE TABLE `t`; insert into t values (32, '', 0)",
		fmt.Sprintf("use %s; truncate %s . t", other.Name, db.Name),
		"insert into t values (40, '', 0); create temporary table t (id int); truncate t; drop table t",
	} {
		applies(t, flow, sql)
	}
}

func TestKeysThatDifferOnlyInCaseLeaveOneRow(t *testing.T) {
	flow := follow(t, mysqltest.New(t), "create table t (id varchar(9) collate utf8mb4_general_ci primary key); insert into t values ('abc')")
	applies(t, flow, "update t set id = 'ABC'")
	applies(t, flow, "replace into t values ('Abc ')")
}

func TestGeneratedAndHiddenColumnsFollow(t *testing.T) {
	index := "create index f on t ((a + 9));"
	if mariaDB {
		index = "alter table t add unique (long_text);"
	}
	flow := follow(t, mysqltest.New(t), `create table t (id int primary key, a int invisible, b int as (a + 1) virtual, c int as (a * 2) stored, long_text text);
		`+index+"insert into t (id, a) values (1, 1)")
	applies(t, flow, "insert into t (id, a) values (2, 2); update t set a = a + 5; update t set long_text = id")
}

func TestValuesLargerThanAPacketArriveWhole(t *testing.T) {
	flow := follow(t, mysqltest.New(t), "create table t (id int primary key, v longtext); insert into t values (1, repeat('a', 300000))")
	applies(t, flow, "insert into t values (2, repeat('b', 17000000))")
}

func TestWhatTheLogDoesNotTellIsAGap(t *testing.T) {
	for sql, because := range map[string]string{
		"drop table t;" + plain: "dropped, renamed or replaced",
		"create table n like t; insert into n values (5, '', 0); rename table t to old, n to t":                                     "dropped, renamed or replaced",
		"create table n like t; alter table t rename to old; alter table n rename as t":                                             "ALTER TABLE",
		"alter table t drop n; alter table t add n int":                                                                             "ALTER TABLE",
		"alter table t modify v varchar(20) after n":                                                                                "columns changed",
		"alter table t add x int after id; update t set x = 1":                                                                      "columns changed",
		"alter table t convert to character set latin1":                                                                             "columns changed",
		"set binlog_format = statement; update t set n = n + 1":                                                                     "binlog_format",
		"create view w as select * from t; set binlog_format = statement; delete from w":                                            "binlog_format",
		"alter table t drop primary key; insert into t select * from t; delete from t limit 3; alter table t add primary key (id)":  "ALTER TABLE",
		"drop index `PRIMARY` on t; insert into t select * from t; delete from t limit 3; alter table t add primary key (id)":       "index was dropped",
		"alter table t comment 'innodb' engine = MEMORY; alter table t engine = InnoDB":                                             "ALTER TABLE",
		"alter table t rename column n to m; alter table t rename column m to n":                                                    "ALTER TABLE",
		"alter table t modify n int first; insert into t values (8, 9, ''); alter table t modify n int after v":                     "ALTER TABLE",
		"create table p like t; alter table p partition by key (id) partitions 1; alter table p exchange partition p0 with table t": "ALTER TABLE",
	} {
		t.Run(sql, func(t *testing.T) {
			flow := follow(t, mysqltest.New(t), plain)
			flow.Exec(sql)
			expectGap(t, flow, because)
		})
	}
}

func TestAStatementMayReachAnyTable(t *testing.T) {
	statements := []string{
		"do f()", "select f()", "set @x = f()", "insert into triggering values (1)", "delete from showing",
	}
	if mariaDB {
		statements = append(statements, "analyze update showing set n = 0", "set statement max_statement_time = 99 for analyze format=json delete from showing",
			"create table made as select f()", "create temporary table made select * from calling", "create table made as values (f())",
			"/*M!100000 update showing set n = 0 */")
	}
	for _, sql := range statements {
		t.Run(sql, func(t *testing.T) {
			db := mysqltest.New(t)
			other := db.Server.NewDatabase(t)
			flow := follow(t, db, plain)
			other.Exec(fmt.Sprintf(`create function f() returns int deterministic begin update %[1]s.t set n = n + 1; return 1; end;
				create view calling as select f() as one; create view showing as select * from %[1]s.t;
				create table triggering (id int); create trigger x after insert on triggering for each row update %[1]s.t set n = 0`, db.Name))
			other.Exec("set binlog_format = statement;" + sql)
			expectGap(t, flow, "binlog_format")
		})
	}
}

func TestAUniqueIndexThatWasGoneForAWhileIsAGap(t *testing.T) {
	for _, drop := range []string{"drop index u on t", "alter table t drop key u"} {
		flow := follow(t, mysqltest.New(t), "create table t (id int not null, unique u (id)); insert into t values (1), (2)")
		flow.Exec(drop + "; insert into t select * from t; delete from t limit 2; create unique index again on t (id)")
		expectGap(t, flow, "index was dropped")
	}
}

func TestAStatementInShiftJISIsReadByItsLetters(t *testing.T) {
	db := mysqltest.New(t)
	flow := follow(t, db, plain)
	conn := db.Connect()
	for _, sql := range []string{"set names sjis", "alter table t comment '\x95\x5c', drop n, add n int default 0"} {
		if _, err := conn.ExecContext(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	expectGap(t, flow, "ALTER TABLE")
}

func TestARollbackInTheLogIsNotApplied(t *testing.T) {
	if !mariaDB {
		t.Skip("with GTIDs, MySQL refuses such a transaction")
	}
	flow := follow(t, mysqltest.New(t), plain+"create table m (id int) engine = MyISAM")
	flow.Disrupt("begin; update t set n = 1; savepoint s; delete from t; insert into m values (1); rollback to s; commit")
}

func TestXATransactionsCountWhenTheyCommit(t *testing.T) {
	db := mysqltest.New(t)
	flow := follow(t, db, plain)
	prepare := func(id, sql string) (session func(string)) {
		session = flow.Session()
		session(fmt.Sprintf("xa start %s; %s; xa end %[1]s; xa prepare %[1]s", id, sql))
		return session
	}
	kept, undone := prepare("'kept', 'b', 7", "delete from t where id = 1"), prepare("'undone'", "delete from t where id = 2")
	applies(t, flow, "update t set n = 0 where id = 3; flush logs; flush logs")
	applies(t, flow, "xa start 'one'; insert into t values (4, '', 0); xa end 'one'; xa commit 'one' one phase")
	flow.Exec("insert into t values (5, '', 0)")
	kept("xa commit 'kept', 'b', 7")
	undone("xa rollback 'undone'")
	prepare("'quick'", "insert into t values (1, 'again', 0)")("xa commit 'quick'")
	applies(t, flow, "")
}

func resetLog() string {
	if mariaDB {
		return "reset master;"
	}
	return "reset binary logs and gtids;"
}

func TestTheLogIsFollowedAcrossRestartsAndSettings(t *testing.T) {
	t.Parallel()
	db := mysqltest.Private(t, mysqltest.Settings{"loose_log_bin_compress": "on", "loose_log_bin_compress_min_len": "10", "loose_binlog_transaction_compression": "on"})
	flow := follow(t, db, plain)
	applies(t, flow, "update t set v = repeat('z', 20); delete from t where id = 1; truncate table /* long enough to be compressed */ t;"+strings.SplitAfter(plain, ";")[1])
	for _, end := range []func() error{db.Server.Stop, db.Server.Crash} {
		flow.Exec("update t set n = n + 1; flush engine logs")
		if err := errors.Join(end(), db.Server.Resume(t.Context())); err != nil {
			t.Fatal(err)
		}
		applies(t, flow, "update t set n = n * 2")
	}
	applies(t, flow, "update t set n = 1; set global binlog_checksum = none; update t set n = 2")
	applies(t, flow, "update t set n = 3; set global binlog_checksum = crc32; update t set n = 4")
}

func TestALogThatIsNotTheSameIsAGap(t *testing.T) {
	t.Parallel()
	const busy = "insert into t (id) values (10); insert into t (id) values (11); insert into t (id) values (12); delete from t where id > 1;"
	server := mysqltest.Private(t, nil).Server
	for name, harm := range map[string]func(*testing.T, *mysqltest.Database){
		"reset and outgrown": func(_ *testing.T, db *mysqltest.Database) { db.Exec(resetLog() + strings.Repeat(busy, 9)) },
		"purged": func(_ *testing.T, db *mysqltest.Database) {
			// MariaDB keeps a file until its transactions are durable, and while a reader that has left has not been missed.
			for db.Exec(busy + "flush logs"); len(db.Rows("show binary logs")) > 1; {
				db.Exec("flush engine logs; do sleep(0.05); purge binary logs to '" + currentLog(db) + "'")
			}
		},
		"damaged": func(t *testing.T, db *mysqltest.Database) {
			db.Exec(strings.Repeat(busy, 3) + "update t set v = 'damage here';" + busy)
			path := server.Path("data", currentLog(db))
			log, err := os.ReadFile(path)
			if err = errors.Join(err, os.WriteFile(path, []byte(strings.ReplaceAll(string(log), "damage here", "DAMAGE HERE")), 0o600)); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := server.NewDatabase(t)
			db.Exec(resetLog())
			flow := follow(t, db, plain)
			harm(t, db)
			expectGap(t, flow, "gap in the binlog")
		})
	}
}
