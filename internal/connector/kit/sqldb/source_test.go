package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/stall"
	"weir/internal/testkit/pgtest"
)

// standIn is a Dialect for a server that can run here, with which the shared source passes the suite.
var standIn = sqldb.Dialect{
	Open: func(config connector.Config) (*sql.DB, error) {
		settings, err := pgx.ParseConfig(config.URL)
		if err != nil {
			return nil, err
		}
		settings.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
		settings.DialFunc = stall.Dial
		system := stdlib.GetConnector(*settings)
		prober := sqldb.Prober{System: system, Refused: func(err error) bool { return errors.As(err, new(*pgconn.PgError)) }}
		greet := prober.InitBy("select current_database()::text, pg_backend_pid()",
			"select (wait_event = 'ClientRead')::int, (pg_blocking_pids(pid))[1] from pg_stat_activity where datname = %s and pid = %s", ident.Literal)
		return sqldb.Open(system, config, sqldb.Server{Server: "PostgreSQL", Init: greet}), nil
	},
	Explain: func(err error) error { return err }, Quote: ident.Quote, Literal: ident.Literal,
	Mark: func(n int, _ any) string { return fmt.Sprint("$", n) }, MostValues: 100,

	Containers: "select 'public'",
	Objects:    "select table_name from information_schema.tables where table_schema = %s",
	Columns: `select table_name, left(lower(table_type), 1), column_name, udt_name, character_maximum_length, numeric_precision, numeric_scale,
			(is_nullable = 'YES')::int, ordinal_position, ''
		from information_schema.columns join information_schema.tables using (table_schema, table_name)
		where table_schema = %s and table_name in (%s) order by ordinal_position`,
	Indexes: `select table_name, constraint_name, column_name
		from information_schema.table_constraints join information_schema.key_column_usage using (table_schema, table_name, constraint_name)
		where table_schema = %s and table_name in (%s) order by 1, constraint_type, 2, ordinal_position`,
	Sizes: "select relname, 0, pg_relation_size(oid) from pg_class where relnamespace = %s::regnamespace and relname in (%s)",
	Codec: func(d sqldb.Declaration) sqldb.Codec {
		c := sqldb.Codec{Declared: d.Type, Test: sqldb.Test.On, Type: map[string]change.Type{
			"bool": change.Boolean, "int2": change.SmallInt, "int4": change.Integer, "int8": change.BigInt, "float4": change.Float, "float8": change.Double,
			"varchar": change.Varchar, "bytea": change.Blob, "uuid": change.UUID, "date": change.Date, "timestamp": change.Timestamp, "timestamptz": change.TimestampTZ,
			"numeric": change.Decimal(d.Precision, d.Scale),
		}[d.Type]}
		c.Unbounded = d.Type == "numeric" && d.Scale < 0
		if c.Unbounded {
			c.Type = change.Decimal(change.MaxPrecision, 0)
		}
		return c
	},
	Isolation: sql.LevelRepeatableRead, Pin: "select 1", Clock: "select pg_current_snapshot()::text",
	Triggers: plainTriggers{},
}

// plainTriggers has none for TRUNCATE.
type plainTriggers struct{}

func (plainTriggers) Traits() sqldb.Traits {
	return sqldb.Traits{
		Quote: ident.Quote, IsLockTimeout: func(error) bool { return false }, SelectSome: "select 1 from %s limit %d", Count: "count",
		Drift: func(table connector.Ref, log string) string {
			return "select count(*) - (select sum(tally) from " + log + ") from " + ident.Quote(table.Name)
		},
	}
}

func (plainTriggers) Home(container, _ string) (string, []string) { return container, nil }

func (plainTriggers) EditEntries(ctx context.Context, session sqldb.Querier, edit sqldb.Edit) error {
	return sqldb.Run(ctx, session, edit.SQL())
}

func (plainTriggers) Match(_ connector.Table, column, logged string) (condition, spelling string) {
	return "t." + ident.Quote(column) + " = " + logged, ""
}

func (plainTriggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	rows, err := server.Query(ctx, fmt.Sprintf(`
		select 'public', proname, 'function', (select min(oid) from pg_trigger where tgfoid = p.oid) from pg_proc p where starts_with(proname, '%[1]s')
		union all select 'public', relname, 'table', oid from pg_class where relkind = 'r' and starts_with(relname, '%[1]s')`, prefix))
	parts := sqldb.PartsOf(rows, ident.Quote)
	for i := range parts {
		parts[i].Drop += " cascade"
	}
	return parts, err
}

func (plainTriggers) Plan(_ context.Context, _ sqldb.Querier, tables []connector.Table, logs []connector.Ref) (plans []sqldb.Plan, _ error) {
	for i, table := range tables {
		log, plan := ident.Quote(logs[i].Name), sqldb.PlanOf(table)
		record := func(unless, row string, tally int) string {
			return fmt.Sprintf("if tg_op <> '%s' then insert into %s (tally, %s) values (%d, %s); end if; ", unless, log, sqldb.KeyColumns(table), tally,
				sqldb.List(table.Key, func(_ int, name string) string { return row + "." + ident.Quote(name) }))
		}
		keys := sqldb.List(table.Key, func(i int, name string) string {
			return sqldb.KeyColumn(i) + " " + sqldb.RelationOf(table).Column(name).Type
		})
		plan.Create = []string{
			fmt.Sprintf("create table %s (batch int8 default %d, millis int8, tally int8, note text, %s)", log, sqldb.OpenBatch, keys),
			"create function " + log + "() returns trigger language plpgsql as " + ident.Literal("begin "+record("INSERT", "old", -1)+record("DELETE", "new", 1)+"return null; end"),
			fmt.Sprintf("create trigger %[1]s after insert or update or delete on %[2]s for each row execute function %[1]s()", log, ident.Quote(table.Name)),
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func same(sourceType, text string, t change.Type) conformance.Value {
	return conformance.Value{SourceType: sourceType, Literal: "'" + text + "'", Type: t, Text: text}
}

var system = conformance.System{
	Kind: connector.Kind{Open: connector.Opener(standIn.Connect)},
	New: func(t *testing.T) conformance.Database {
		db := pgtest.New(t)
		return conformance.Database{Config: connector.Config{URL: db.URL}, Container: "public", Exec: db.Exec}
	},
	Values: []conformance.Value{
		same("bool", "true", change.Boolean), same("int2", "-32768", change.SmallInt), same("int8", "9223372036854775807", change.BigInt),
		same("float4", "0.1", change.Float), same("float8", "5e-324", change.Double), same("numeric(38,2)", "-"+strings.Repeat("9", 36)+".99", "DECIMAL(38,2)"),
		same("numeric", "0.125", "DECIMAL(38,3)"), same("numeric", strings.Repeat("1", 39), change.Varchar),
		same("varchar", "007 Größe 🙂", change.Varchar), same("bytea", "AB", change.Blob), same("uuid", "f1234567-89ab-cdef-0123-456789abcdef", change.UUID),
		same("date", "0001-01-01", change.Date), same("timestamp", "1969-12-31 23:59:59.999999", change.Timestamp),
		same("timestamptz", "9999-12-31 00:00:00+00", change.TimestampTZ),
	},
}

func TestConformance(t *testing.T) { conformance.Run(t, system) }

func TestRowsThatComeOrGoWithNoTriggerAreAGap(t *testing.T) {
	const (
		setup = "create table t (id int primary key); insert into t select generate_series(1, 9)"
		off   = "; set session_replication_role = replica; "
	)
	for harm, noticed := range map[string]bool{
		"delete from t where id = 1; truncate t; insert into t values (1), (20)":   false,
		off + "insert into t values (10)":                                          true,
		off + "delete from t where id = 1":                                         true,
		"update t set id = id where id < 8" + off + "delete from t where id = 8":   true,
		"insert into t values (10); truncate t" + off + "insert into t values (1)": true,
	} {
		if got := conformance.Follow(t, system, setup, "t").Disrupt(harm); got != noticed {
			t.Errorf("%s: noticed: %t", harm, got)
		}
	}
}

func TestATableIsSplitByTheFirstKeyColumnThatDividesIt(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(`create table vbap (mandt varchar(3), vbeln varchar(10), primary key (mandt, vbeln));
		insert into vbap select '100', lpad(i::text, 10, '0') from generate_series(1, 400) i;
		create view open_items as select nullif(vbeln, '0000000007')::varchar as vbeln from vbap`)
	source, err := standIn.Connect(t.Context(), connector.Config{URL: db.URL, MaxConnections: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	tables, err := source.Describe(t.Context(), []connector.Ref{{Container: "public", Name: "vbap"}, {Container: "public", Name: "open_items"}})
	if err != nil {
		t.Fatal(err)
	}
	tables[1].Key = []string{"vbeln"}
	snapshot, err := source.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer snapshot.Close()
	for i, want := range []string{"[100 100 100 100]", "[101 100 100 99]"} {
		split, err := snapshot.Split(t.Context(), tables[i], 4)
		sizes := make([]int, len(split.Partitions))
		for j := 0; j < len(sizes) && err == nil; j++ {
			err = snapshot.Read(t.Context(), tables[i], split.Partitions[j], func(batch *change.Batch) error { sizes[j] += batch.Len(); return nil })
		}
		if got := fmt.Sprint(sizes); got != want || err != nil {
			t.Errorf("%s has partitions of %s, want %s: %v", tables[i].Name, got, want, err)
		}
	}
}
