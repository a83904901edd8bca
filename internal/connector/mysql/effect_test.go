package mysql

import (
	"testing"

	"weir/internal/connector"
)

func TestWhatAStatementMeansForATable(t *testing.T) {
	table := connector.Ref{Container: "d", Name: "t"}
	for want, statements := range map[connector.Gap][]string{
		"": {
			"", "# Dummy event", "analyze table t", "optimize table t", "flush tables", "grant select on t to x", "set password for x = 'y'", "rename user a to b",
			"create table u (id int)", "create table if not exists t (id int)", "create temporary table t (id int)", "create table u like t", "drop temporary table t",
			"create table u (`select` int comment 'table') partition by list (id) (partition p values in (1))", "create or replace table u (id int)",
			"create or replace view w as select f() from t", "create definer = x trigger g after insert on t for each row delete from t", "create index i on t (v)",
			"alter table u drop primary key, engine = blackhole", "alter table o.t drop v", "alter view w as select 1", "drop table u, o.t", "drop index `PRIMARY` on u",
			"alter table t add x int, add unique (v), algorithm = inplace", "alter table t engine = 'InnoDB' comment 'x'", "alter table t drop index i",
			"set statement lock_wait_timeout = 1 for alter table u drop v", "/* update t */ drop view w",
			"INSERT INTO mysql.beat(id, value) values (1,17) ON DUPLICATE KEY UPDATE value = 17", "DELETE FROM mysql.info where name = 'x'",
		},
		statementBased.gap: {
			"update o.u set v = 1", "SELECT `o`.`f`()", "do f()", "analyze update u set v = 1", "analyze format = json delete from u", "set @x = f()",
			"set statement a = 1 for set statement b = 2 for delete from u", "/*!50000 delete from u */", "with c as (select 1) delete from u", "something new",
			"create table u select f()", "create temporary table if not exists u (select * from w)", "create table u table w", "create table u as values (f())",
			"create table u (a int default (1*/* it's */2)) select f()", "create table u /*!50000 select f() */",
			"insert into mysql.beat values (f())", "insert into mysql.beat select * from w", "delete from mysql.beat, t using t join mysql.beat", "insert into u values (1)",
		},
		gapReplaced: {
			"create table t (id int)", "create or replace table d.t (id int)", "drop table if exists u, `t`", "rename table u to t", "drop database d", "create or replace schema d",
		},
		gapAltered: {
			"alter ignore table t add unique (v)", "alter ignore online table t add unique (v)", "alter online ignore table t force", "alter table t import tablespace",
			"alter table t add primary key (v)", "alter table t drop key `PRIMARY`", "alter table t comment 'innodb' engine blackhole", "alter table t truncate partition p",
			"alter table t auto_increment = 5 with system versioning", "alter table u exchange partition p with table t", "alter table u convert table t to partition p values in (1)",
			"alter table u convert partition p to table t", "alter table u rename = t", "alter table t /*!50000 drop v */",
		},
		gapUnindexed:             {"drop index `primary` on t", "drop index if exists `PRIMARY` on d.t"},
		"the table was repaired": {"repair table u, t"},
	} {
		for _, sql := range statements {
			var got connector.Gap
			e := statement{tokens: lex(sql), database: "d"}.effect()
			if e.concerns(table) {
				got = e.gap
			}
			if got != want {
				t.Errorf("%s: got %q, want %q", sql, got, want)
			}
		}
	}
}

func TestSQLIsSplitAsItsServerAndSessionDo(t *testing.T) {
	for _, c := range []struct {
		syntax    syntax
		sql, want string
	}{
		{syntax{}, "a /*M! b */ c", "a, c"},
		{syntax{mariaDB: true}, "a /*M!100100 b */ c", "a, b, c"},
		{syntax{}, `"a\" b" c`, `a" b, c`},
		{syntax{ansiQuotes: true}, `"a\" b`, `a\, b`},
		{syntax{plainBackslash: true}, `'a\' b`, `a\, b`},
	} {
		if got := list(c.syntax.lex(c.sql), func(one token) string { return one.text }); got != c.want {
			t.Errorf("%+v %s: got %s, want %s", c.syntax, c.sql, got, c.want)
		}
	}
}
