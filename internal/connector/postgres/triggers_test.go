package postgres_test

import (
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/change"
)

func byTriggers() conformance.System {
	triggered := system
	triggered.Method = connector.Trigger
	triggered.Keys = []conformance.Value{
		value("char(5)", "ab", change.Varchar, "ab"),
		same("net_price", "12.50", "DECIMAL(7,2)"),
		same("float8", "0.30000000000000004", change.Double),
		value("timestamptz", "2026-03-29 02:30:00.25+05:45", change.TimestampTZ, "2026-03-28 20:45:00.25+00"),
		value("bytea", `\x00ff41`, change.Blob, `\x00\xFFA`),
		printed("mood", "so so"),
		printed("citext", "MiXed"),
		printed("timestamptz[]", `{"2026-01-01 00:00:00+00"}`),
	}
	return triggered
}

func TestConformanceOfTriggers(t *testing.T) { conformance.Run(t, byTriggers()) }

const (
	items       = "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b');"
	partitioned = `create table t (id int primary key, v text) partition by range (id);
		create table low partition of t for values from (0) to (10); create table high partition of t for values from (10) to (20);
		insert into t values (1, 'a'), (11, 'b');`
	// write fails the test if the triggers break it.
	write = "; insert into t values (5, 'e'); update t set v = 'x'; delete from t where v = 'x' and ctid = '(0,1)'"
	// ofLog runs a statement on the table's log.
	ofLog = `do $$ begin execute format('%s %s', current_setting('weir.verb'), (select oid::regclass from pg_class where relname ~ '^_weir.*\$[0-9a-f]+$')); end $$`
)

func TestTriggersFollowOrNoticeWhateverHappens(t *testing.T) {
	for _, c := range []struct {
		name, setup, harm string
		noticed           bool
	}{
		{"a truncate", items, "begin; insert into t values (3, 'c'); truncate t; insert into t values (2, 'again'); commit", false},
		{"a replica's session", items, "set session_replication_role = replica" + write, false},
		{"a role with no right to the log", items, "grant all on t to pg_monitor; set role pg_monitor" + write, false},
		{"a cascade", "create table p (id int primary key); insert into p values (1), (2);" + items + "alter table t add foreign key (id) references p on delete cascade on update cascade",
			"delete from p where id = 1; update p set id = 7", false},
		{"keys swapped", "create table t (id int primary key deferrable, v text); insert into t values (1, 'a'), (2, 'b')", "update t set id = 3 - id", false},
		{"a key's letter case", "create table t (id citext primary key); insert into t values ('a')", "update t set id = 'A'", false},
		{"a key's trailing zero", "create table t (id numeric primary key); insert into t values (1.50)", "update t set id = 1.5", false},
		{"a vacuum", items, "vacuum full", false},
		{"a publication of all tables", items + "create publication everything for all tables", write, false},
		{"writes to a partition", partitioned, "update low set v = 'x'; update t set id = 12 where id = 1; delete from high where id = 11", false},
		{"a replica's session in a partition", partitioned, "set session_replication_role = replica; delete from low", false},
		{"a partition truncated", partitioned, "truncate low", true},
		{"a partition detached", partitioned, "alter table t detach partition low; insert into low values (2, 'b'); truncate low", true},
		{"a partition added by the owner", partitioned + "grant create on schema public to pg_monitor; alter table t owner to pg_monitor",
			"set role pg_monitor; create table higher partition of t for values from (20) to (30); insert into t values (21, 'c')", true},
		{"triggers switched off and on", items, "alter table t disable trigger all; delete from t; alter table t enable trigger all", true},
		{"a partition's triggers switched off", partitioned, "alter table low disable trigger user; delete from low", true},
		{"the key renamed", items, write + "; alter table t rename id to code; delete from t" + write, true},
		{"the key renamed and back", items, "alter table t rename id to code; delete from t; alter table t rename code to id", true},
		{"the key widened", items, write + "; alter table t alter id type bigint; insert into t values (1e12, 'big'); delete from t" + write, true},
		{"the key dropped", items, write + "; alter table t drop id; insert into t values ('x'); delete from t", true},
		{"a key's type replaced", "create table t (id mood primary key)", "alter table t alter id type text; drop type mood cascade; insert into t values ('x')", true},
		{"the rows rewritten", items, "alter table t alter v type text using upper(v)", true},
		{"the table swapped", items, "alter table t rename to old; insert into old values (3, 'c');" + items, true},
		{"the log emptied", items, "delete from t; set weir.verb = 'delete from';" + ofLog, true},
		{"the log dropped", items, write + "; delete from t; set weir.verb = 'drop table';" + ofLog + write, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if noticed := conformance.Follow(t, byTriggers(), c.setup, "t").Disrupt(c.harm); noticed != c.noticed {
				t.Errorf("noticed: %t", noticed)
			}
		})
	}
}
