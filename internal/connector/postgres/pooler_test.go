package postgres_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/postgres"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/stalltest"
)

// poolers has in transaction mode each transaction take another process than the last, if there is one.
var poolers = map[string][]string{
	"session":     {"pool_mode = session"},
	"transaction": {"pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 3"},
}

// misprint gives the database's sessions settings under which values would arrive wrong.
func misprint(db *pgtest.Database) {
	for _, setting := range []string{"intervalstyle = sql_standard", "extra_float_digits = -3", "bytea_output = escape"} {
		db.Exec("alter database " + db.Name + " set " + setting)
	}
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	for mode, settings := range poolers {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			pooled := byTriggers()
			pooled.New = func(t *testing.T) conformance.Database {
				db := pgtest.New(t)
				database := sourceIn(t, db)
				misprint(db)
				database.Config = connector.Config{URL: db.Pooled(settings...)}
				return database
			}
			conformance.Run(t, pooled)
		})
	}
}

// A pooler that carries replication differs from the server only by the process id that it makes up.
func TestConformanceOfTheLogThroughAPooler(t *testing.T) {
	t.Parallel()
	pooled := system
	pooled.New = func(t *testing.T) conformance.Database {
		db := pgtest.New(t)
		database := sourceIn(t, db)
		misprint(db)
		database.Config = connector.Config{URL: stalltest.NewEditingProxy(t, db.URL, func(sent []byte) {
			const keyData = "K\x00\x00\x00\x0c"
			if _, pid, ok := bytes.Cut(sent, []byte(keyData)); ok && bytes.Contains(sent, []byte("server_version")) {
				pid[0] ^= 0x40
			}
		}).URL}
		return database
	}
	conformance.Run(t, pooled)
}

func TestTargetConformanceThroughPgBouncer(t *testing.T) {
	for mode, settings := range poolers {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			db := pgtest.New(t)
			misprint(db)
			conformance.RunTarget(t, sinkIn(db, db.Pooled(settings...)))
		})
	}
}

func TestTheApplicationGetsNoneOfWeirsSettingsFromAPool(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(items + "alter database " + db.Name + " set timezone = 'Asia/Tokyo'; alter database " + db.Name + " set statement_timeout = '1min'")
	db.Exec("alter database " + db.Name + " set standard_conforming_strings = off")
	misprint(db)
	config := connector.Config{URL: db.Pooled("pool_mode = transaction", "default_pool_size = 1")}
	application, err := pgconn.Connect(t.Context(), config.URL+"&application_name=shop")
	require.NoError(t, err)
	defer application.Close(t.Context())
	look := func() string {
		results, err := application.Exec(t.Context(), "select pg_backend_pid() || string_agg(name || '=' || setting, E'\\n' order by name) from pg_settings").ReadAll()
		require.NoError(t, err)
		return string(results[0].Rows[0][0])
	}
	before := look()

	source, err := postgres.Kind.Open(t.Context(), config)
	require.NoError(t, err)
	defer source.Close()
	_, err = source.Describe(t.Context(), []connector.Ref{{Container: "public", Name: "t"}})
	require.NoError(t, err)
	target, err := postgres.Kind.OpenTarget(t.Context(), config)
	require.NoError(t, err)
	defer target.Close()
	_, err = target.Inspect(t.Context(), []connector.TargetTable{{Ref: connector.Ref{Name: "t"}}})
	require.NoError(t, err)
	if difference := cmp.Diff(before, look()); difference != "" {
		t.Error(difference)
	}
}

func TestWhatPgBouncerRefusesHasItsRemedy(t *testing.T) {
	db := pgtest.New(t)
	plain := db.Pooled()
	for url, want := range map[string]string{
		plain:                        "does not support replication connections",
		plain + "&search_path=other": "take it out of the url",
		strings.Replace(plain, db.Server.Password, "wrong", 1): "refused the password",
		db.Pooled("ignore_startup_parameters = replication"):   "does not support replication connections",
		db.Pooled("pool_mode = statement"):                     "set its pool_mode",
	} {
		source, err := postgres.Kind.Open(t.Context(), connector.Config{URL: url})
		if err == nil {
			_, err = source.(connector.Capturer).Capture(connector.CaptureConfig{ID: "pooled", Method: connector.Log}).Check(t.Context(), nil, nil)
			source.Close()
		}
		if err == nil && url == plain {
			continue // From 1.23 on it can.
		}
		if err == nil || fault.KindOf(err) != fault.Failed || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALockBehindPgBouncerIsNamed(t *testing.T) {
	for mode, settings := range poolers {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			db := pgtest.New(t)
			db.Exec(items)
			ctx, received := stalltest.Listen(t)
			source, err := postgres.Kind.Open(ctx, connector.Config{URL: db.Pooled(settings...)})
			require.NoError(t, err)
			defer source.Close()
			tables, err := source.Describe(ctx, []connector.Ref{{Container: "public", Name: "t"}})
			require.NoError(t, err)
			snapshot, err := source.Snapshot(ctx)
			require.NoError(t, err)
			defer snapshot.Close()
			other := sessionIn(t, db)
			other("begin; lock table t")
			wait := stalltest.Go(func() error {
				return connector.ReadWhole(ctx, snapshot, tables[0], func(*change.Batch) error { return nil })
			})
			received.AwaitOutlasting("blocked on t by process")
			other("rollback")
			require.NoError(t, wait())
		})
	}
}
