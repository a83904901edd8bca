package sqldb_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/stalltest"
)

func TestABlockedSessionIsNamedAndAnIdleOneGivenUp(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Exec("create table t (id int primary key)")
	proxy := stalltest.NewProxy(t, db.URL)
	// The connection outlasts the work for which it was opened.
	opening, _ := stalltest.Listen(t)
	source, err := standIn.Connect(opening, connector.Config{URL: proxy.URL, MaxConnections: 1})
	require.NoError(t, err)
	defer source.Close()
	ctx, heard := stalltest.Listen(t)
	tables, err := source.Describe(ctx, []connector.Ref{{Container: "public", Name: "t"}})
	require.NoError(t, err)
	snapshot, err := source.Snapshot(ctx)
	require.NoError(t, err)
	defer snapshot.Close()

	other := db.Connect()
	_, err = other.Exec(ctx, "begin; lock table t")
	require.NoError(t, err)
	wait := stalltest.Go(func() error {
		return connector.ReadWhole(ctx, snapshot, tables[0], func(*change.Batch) error { return nil })
	})
	heard.AwaitOutlasting("blocked by session " + strconv.Itoa(int(other.PgConn().PID())))
	proxy.SilenceOpen()
	_, err = other.Exec(ctx, "rollback")
	require.NoError(t, err)
	heard.ExpectCut(sqldb.ExplainNetwork("PostgreSQL", wait(), ""), "is idle")
}
