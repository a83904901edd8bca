package sqldb_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/stall"
)

// sqliteFile is a driver.Connector.
type sqliteFile string

func (sqliteFile) Driver() driver.Driver { return &sqlite3.SQLiteDriver{} }

func (f sqliteFile) Connect(context.Context) (driver.Conn, error) {
	return f.Driver().Open(string(f) + "?_journal_mode=wal&_sync=off&_busy_timeout=60000")
}

func proberOf(file sqliteFile) sqldb.Prober {
	return sqldb.Prober{System: file, Refused: func(err error) bool { return errors.As(err, new(sqlite3.Error)) }}
}

// inProcess is a Dialect that needs no server. weir's own SQLite connector is not built this way.
var inProcess = sqldb.Dialect{
	Open: func(config connector.Config) (*sql.DB, error) {
		file := sqliteFile(config.URL)
		return sqldb.Open(file, config, sqldb.Server{Server: "SQLite", Init: proberOf(file).InitBy("select 'file', 1", "", ident.Literal)}), nil
	},
	Explain: func(err error) error { return err }, Quote: ident.Quote, Literal: ident.Literal, Mark: sqldb.Question, MostValues: 100,

	Containers: "select 'main'",
	Objects:    "select name from sqlite_schema where %s = 'main' and type in ('table', 'view')",
	Columns: `select t.name, substr(t.type, 1, 1), c.name, c.type, null, null, null, not (c."notnull" or c.pk), 0, ''
		from sqlite_schema t, pragma_table_info(t.name, %s) c where t.name in (%s) order by t.name, c.cid`,
	Indexes: `select t.name, '', c.name, c.pk from sqlite_schema t, pragma_table_info(t.name, %[1]s) c where t.name in (%[2]s) and c.pk
		union all select t.name, i.name, c.name, c.seqno from sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
		where t.name in (%[2]s) and i.origin = 'u' order by 1, 2, 4`,
	Sizes: "select name, 0, 0 from sqlite_schema where %s = 'main' and name in (%s)",
	Codec: func(d sqldb.Declaration) sqldb.Codec {
		c := sqldb.Codec{Declared: d.Type, Test: sqldb.Test.On, Type: change.Varchar}
		if t, ok := sqliteTypes[d.Type]; ok {
			c.Type = t
		}
		if d.Type == "digits_text" {
			c.Type, c.Unbounded, c.Test = change.Decimal(change.MaxPrecision, 0), true, nil
		}
		return c
	},
	// No test writes while a snapshot begins, so the clock may stand still.
	Pin: "select count(*) from sqlite_schema", Clock: "select 1",
	Triggers: sqliteTriggers{},
}

var sqliteTypes = map[string]change.Type{"boolean": change.Boolean, "smallint": change.SmallInt, "integer": change.BigInt, "real": change.Double, "blob": change.Blob}

// sqliteTriggers fire only while user_version is 0. So a test can do what TRUNCATE and bulk loads do on a server.
type sqliteTriggers struct{ plainTriggers }

func (s sqliteTriggers) Traits() sqldb.Traits {
	traits := s.plainTriggers.Traits()
	// The application_id stands for the id of a table's storage.
	traits.StorageIDs = func(ctx context.Context, session sqldb.Querier, tables []connector.Ref) ([]string, error) {
		rows, err := session.Query(ctx, "pragma application_id")
		if err != nil {
			return nil, err
		}
		return slices.Repeat(rows[0], len(tables)), nil
	}
	return traits
}

func (sqliteTriggers) Parts(ctx context.Context, server sqldb.Querier, prefix string) ([]sqldb.Part, error) {
	rows, err := server.Query(ctx, "select 'main', name, type, sql from sqlite_schema where instr(name, "+ident.Literal(prefix)+") = 1 order by type desc")
	return sqldb.PartsOf(rows, ident.Quote), err
}

func (sqliteTriggers) Plan(_ context.Context, _ sqldb.Querier, tables []connector.Table, logs []connector.Ref) (plans []sqldb.Plan, _ error) {
	for i, table := range tables {
		log, plan := ident.Quote(logs[i].Name), sqldb.PlanOf(table)
		record := func(row string, tally int) string {
			key := sqldb.List(table.Key, func(_ int, name string) string { return row + "." + ident.Quote(name) })
			return fmt.Sprintf("insert into %s (tally, %s) values (%d, %s); ", log, sqldb.KeyColumns(table), tally, key)
		}
		trigger := func(event, body string) string {
			return fmt.Sprintf("create trigger %s after %s on %s when (select user_version = 0 from pragma_user_version) begin %s end",
				ident.Quote(logs[i].Name+"$"+event), event, ident.Quote(table.Name), body)
		}
		plan.Create = []string{
			fmt.Sprintf("create table %s (batch default %d, millis, tally, note, %s)", log, sqldb.OpenBatch, sqldb.KeyColumns(table)),
			trigger("insert", record("new", 1)), trigger("update", record("old", -1)+record("new", 1)), trigger("delete", record("old", -1)),
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

var inSQLite = conformance.System{
	Kind: connector.Kind{Open: connector.Opener(inProcess.Connect)},
	New: func(t *testing.T) conformance.Database {
		file := sqliteFile(filepath.Join(t.TempDir(), "source.db"))
		db := sql.OpenDB(file)
		t.Cleanup(func() { db.Close() })
		return conformance.Database{Config: connector.Config{URL: string(file)}, Container: "main", Exec: func(statements string) {
			_, err := db.ExecContext(t.Context(), statements)
			require.NoError(t, err)
		}}
	},
	Values: []conformance.Value{
		conformance.NewValue("boolean", "1", change.Boolean, "true"), conformance.NewValue("blob", "x'4142'", change.Blob, "AB"),
		same("smallint", "-32768", change.SmallInt), same("real", "0.1", change.Double), same("text", "007 Größe 🙂", change.Varchar),
		same("digits_text", "0.125", "DECIMAL(38,3)"), same("digits_text", strings.Repeat("1", 39), change.Varchar),
	},
	Keys: []conformance.Value{same("text", "a ", change.Varchar)},
}

func TestConformanceInSQLite(t *testing.T) { conformance.Run(t, inSQLite) }

func TestATruncateIsFollowedAndOtherUnloggedChangesAreAGap(t *testing.T) {
	unlogged := func(statement string) string {
		return "pragma user_version = 1; " + statement + "; pragma user_version = 0; "
	}
	truncate, newStorage := unlogged("delete from t"), "pragma application_id = 2; "
	for harm, gap := range map[string]bool{
		truncate: false,
		"delete from t where id = 1; " + truncate + "insert into t values (1), (20)": false,
		truncate + newStorage + "insert into t values (1), (2), (3)":                 false,
		unlogged("insert into t values (10)"):                                        true,
		unlogged("delete from t where id = 1"):                                       true,
		truncate + unlogged("insert into t values (1)"):                              true,
		unlogged("update t set id = id + 10") + newStorage:                           true,
		"alter table t add n integer":                                                true,
	} {
		flow := conformance.Follow(t, inSQLite, "create table t (id integer primary key); insert into t values (1), (2), (3)", "t")
		assert.Equal(t, gap, flow.Disrupt(harm), harm)
	}
}

func TestAValueThatItsTypeCantHoldNamesItsRow(t *testing.T) {
	for values, want := range map[string]string{
		"40000, ''":              "column n of the row with id = 7 holds 40000",
		"1, cast(x'ff' as text)": "column s of the row with id = 7 is not UTF-8 text",
	} {
		_, err := conformance.Read(t, inSQLite, "create table t (id integer primary key, n smallint, s text); insert into t values (7, "+values+")", "t")
		assert.ErrorContains(t, err, want)
	}
}

func TestAProbeTellsWhatASilentSessionDoes(t *testing.T) {
	file := sqliteFile(filepath.Join(t.TempDir(), "source.db"))
	conn, err := file.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	const own = " where %s = 'file' and %s = '7'"
	for _, c := range []struct {
		prober             sqldb.Prober
		identify, describe string
		want               stall.State
	}{
		{proberOf(file), "select 'file', 7", "select 1, null" + own, stall.Idle},
		{proberOf(file), "select 'file', 7", "select 0, 9" + own, stall.Blocked},
		{proberOf(file), "select 'file', 7", "select 0, null" + own, stall.Working},
		{proberOf(file), "select 'file', 8", "select 1, null" + own, stall.Unknown},
		{proberOf(file), "select 'file', 7", "select * from forbidden" + own, stall.Unknown},
		{proberOf(file), "select * from forbidden", "select 1, null" + own, stall.Unknown},
		{sqldb.Prober{System: file + "/gone", Refused: func(error) bool { return false }}, "select 'file', 7", "select 1, null" + own, stall.Unreachable},
	} {
		session, err := c.prober.InitBy(c.identify, c.describe, ident.Literal)(t.Context(), conn)
		require.NoError(t, err)
		assert.Equal(t, c.want, session.Probe(t.Context()).State, c)
	}
}
