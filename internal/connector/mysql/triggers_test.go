package mysql_test

import (
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
)

func byTriggers() conformance.System {
	system := systemWith("")
	system.Method, system.Passive = connector.Trigger, false
	return system
}

func TestConformanceOfTriggers(t *testing.T) { conformance.Run(t, byTriggers()) }

func TestTriggersFollowOrNoticeWhateverHappens(t *testing.T) {
	const (
		rows        = "; insert into t values (1, 'a'), (2, 'b'), (11, 'c');"
		items       = "create table t (id int primary key, v text)" + rows
		partitioned = "create table t (id int primary key, v text) partition by range (id) (partition low values less than (10), partition high values less than (20))" + rows
		family      = `create table top (id int primary key); insert into top values (1), (2);
			create table mid (top int, n int, primary key (top, n), foreign key (top) references top (id) on delete cascade on update cascade);
			insert into mid values (1, 1), (1, 2), (2, 1);
			create table t (top int, n int, item int, other int, primary key (top, n, item),
				foreign key (top, n) references mid (top, n) on delete cascade on update cascade, foreign key (other) references top (id) on delete set null);
			insert into t values (1, 1, 1, null), (1, 2, 1, null), (2, 1, 1, null), (2, 1, 2, null)`
		tree = `create table t (id int primary key, parent int, foreign key (parent) references t (id) on delete cascade);
			insert into t values (1, null), (2, 1), (3, 2), (4, 3), (5, null), (6, 5)`
		twin     = "create table p (id int primary key, v text) partition by key (id) partitions 1; insert into p values (1, 'x'), (2, 'y'), (11, 'z');"
		exchange = "alter table p exchange partition p0 with table t"
		// write fails the test if the triggers break it.
		write = "; set sql_mode = 'TRADITIONAL'; insert into t values (5, 'e'); update t set v = 'x'; delete from t limit 1"
		ofLog = `select concat(@verb, ' ', table_name) into @statement from information_schema.tables where table_schema = database() and table_name like '\_weir%$%';
			prepare s from @statement; execute s`
	)
	for _, c := range []struct {
		name, setup, harm string
		noticed           bool
	}{
		{"a truncate", items, "truncate t", false},
		{"a truncate and the same keys again", items, "update t set v = 'x' where id = 1; truncate t; insert into t values (1, 'again'), (2, 'again')", false},
		{"a truncate and more rows", items, "truncate t; insert into t values (3, ''), (4, ''), (5, ''), (6, '')", false},
		{"replace and upsert", items + "create unique index u on t (v(1))", "replace into t values (7, 'a'); insert into t values (2, 'z') on duplicate key update id = 8", false},
		{"a key's letter case", "create table t (id varchar(5) primary key); insert into t values ('a')", "update t set id = 'A'", false},
		{"a key's blank", "create table t (id varchar(5) primary key); insert into t values ('a')", "update t set id = 'a '", false},
		{"a parent deleted", family, "delete from mid where n = 2", false},
		{"a grandparent deleted", family, "delete from top where id = 1", false},
		{"a grandparent's key changed", family, "update top set id = 3 where id = 1", false},
		{"a reference set to null", family + "; insert into top values (9); update t set other = 9 where n = 2", "delete from top where id = 9", false},
		{"a tree's root deleted", tree, "delete from t where id = 1", false},
		{"a table optimized", items, "optimize table t" + write, true},
		{"a table analyzed", items, "analyze table t; flush tables" + write, false},
		{"writes to partitions", partitioned, "update t set id = 12 where id = 1", false},
		{"a cascade added", items, "create table p as select id from t; alter table p add primary key (id); alter table t add foreign key (id) references p (id) on delete cascade; delete from p limit 1", true},
		{"a partition truncated", partitioned, "alter table t truncate partition low", true},
		{"a partition dropped", partitioned, "alter table t drop partition low", true},
		{"the key renamed", items, "alter table t rename column id to code" + write, true},
		{"the key renamed and back", items, "alter table t rename column id to code; delete from t limit 1; alter table t rename column code to id", true},
		{"the key widened", items, "alter table t modify id bigint" + write + "; insert into t values (1e12, 'big')", true},
		{"a parent's key renamed", family, "alter table top rename column id to code; delete from top limit 1", true},
		{"values cut short", "create table t (id int primary key, v varchar(9)); insert into t values (1, 'long')", "alter table t modify v varchar(1)", true},
		{"values cut short and the type put back", "create table t (id int primary key, v varchar(9)); insert into t values (1, 'long')", "alter table t modify v varchar(1); alter table t modify v varchar(9)", true},
		{"two columns swapped", "create table t (id int primary key, a int, b int); insert into t values (1, 2, 3)", "alter table t rename column a to b, rename column b to a", true},
		{"a column dropped and added", items, "alter table t drop v; alter table t add v text", true},
		{"rows dropped for a unique index", "create table t (id int primary key, n int); insert into t values (1, 0), (2, 0)", "alter ignore table t add unique u (n); drop index u on t", true},
		{"the key dropped and added", items, "alter table t drop primary key; insert into t select * from t; delete from t limit 3; alter table t add primary key (id)", true},
		{"another engine for a while", items, "alter table t engine = MyISAM; begin; delete from t limit 1; rollback; alter table t engine = InnoDB", true},
		{"an empty table exchanged with a partition", "create table t (id int primary key); create table p (id int primary key) partition by key (id) partitions 1; insert into p values (1)",
			"alter table p exchange partition p0 with table t", true},
		{"exchanged with a partition that has the same keys", items + twin, exchange, true},
		{"exchanged with a partition that has fewer rows", items + twin, "delete from p where id = 1;" + exchange + "; insert into t values (5, 'e')", true},
		{"truncated and then exchanged", items + twin, "truncate t; insert into t values (1, 'a');" + exchange, true},
		{"exchanged with an empty partition", items + twin, "delete from p;" + exchange + write, false},
		{"another table exchanged", items + twin + "create table t2 like t", exchange + "2", false},
		{"the table swapped", items, "create table fresh like t; rename table t to old, fresh to t; delete from old", true},
		{"the log emptied", items, "delete from t limit 1; set @verb = 'truncate';" + ofLog, true},
		{"the log dropped", items, "set @verb = 'drop table';" + ofLog + write, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !mariaDB && c.name == "a grandparent's key changed" {
				t.Skip("MySQL 9.6 refuses this update, also without triggers")
			}
			if !mariaDB && (strings.Contains(c.harm, "alter ignore") || strings.Contains(c.harm, "MyISAM")) {
				t.Skip("MySQL has no ALTER IGNORE, and with GTIDs refuses a transaction on two engines")
			}
			t.Parallel()
			if noticed := conformance.Follow(t, byTriggers(), c.setup, "t").Disrupt(c.harm); noticed != c.noticed {
				t.Errorf("noticed: %t", noticed)
			}
		})
	}
}
