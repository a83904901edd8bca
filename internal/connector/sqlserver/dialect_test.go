package sqlserver

import (
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

func TestTriggersNeedSnapshotIsolationAndNoticeANewAllocation(t *testing.T) {
	var server sourcetest.Script
	planned := func() ([]sqldb.Plan, error) {
		return triggers{}.Plan(t.Context(), &server, []connector.Table{orders}, []connector.Ref{ordersLog})
	}
	server.On("snapshot_isolation_state", "0")
	_, err := planned()
	require.ErrorContains(t, err, "allow_snapshot_isolation on")

	server.On("snapshot_isolation_state", "1")
	_, err = planned()
	require.ErrorIs(t, err, connector.ErrStale, "the table is gone")

	server.On("sys.allocation_units", "0|2026-01-01|5")
	before, err := planned()
	require.NoError(t, err)
	server.On("sys.allocation_units", "0|2026-01-01|6")
	after, err := planned()
	require.NoError(t, err)
	assert.NotEqual(t, before[0].Facts, after[0].Facts)
	assert.Contains(t, after[0].Gap(before[0].Facts), "truncated")
}

func TestALoggedTextFindsOnlyTheRowWithItsBytes(t *testing.T) {
	condition, spelling := triggers{}.Match(orders, "id", "k1")
	assert.Equal(t, "t.[id] = k1", condition)
	assert.Empty(t, spelling)
	condition, spelling = triggers{}.Match(orders, "co]de", "k2")
	assert.Equal(t, "t.[co]]de] = k2 and cast(t.[co]]de] as varbinary(8000)) + 0x01 = "+spelling, condition)
}

func TestEditingTheLogSkipsTheApplicationsOpenEntries(t *testing.T) {
	var server sourcetest.Script
	require.NoError(t, triggers{}.EditEntries(t.Context(), &server, sqldb.Edit{Log: "log", Where: "batch = 1"}))
	assert.Equal(t, []string{"delete from log with (readpast, readcommittedlock) where batch = 1"}, server.Received(""))
}

func TestTheServersErrorsAreToldApartByNumber(t *testing.T) {
	for number, want := range map[int32]string{18456: "correct the user", 229: "grant the right", 3952: "allow_snapshot_isolation"} {
		assert.ErrorContains(t, targetDialect.Explain(t.Context(), mssql.Error{Number: number}), want)
	}
	assert.Equal(t, fault.Transient, fault.KindOf(targetDialect.Explain(t.Context(), mssql.Error{Number: 9002})), "a full log")
	assert.True(t, triggers{}.Traits().IsLockTimeout(Explain(mssql.Error{Number: 1222})))
}

func TestATargetsColumnsHoldTheirTypesValues(t *testing.T) {
	const binary = " collate Latin1_General_100_BIN2"
	for _, c := range []struct {
		typ      change.Type
		keys     int
		declared string
		holds    sqltarget.Capacity
	}{
		{change.Boolean, 0, "bit", sqltarget.Capacity{Class: sqltarget.Boolean}},
		{change.Integer, 1, "int", sqltarget.Capacity{Class: sqltarget.Number, Bits: 32}},
		{"DECIMAL(10,2)", 0, "decimal(10,2)", sqltarget.Capacity{Class: sqltarget.Number, Precision: 10, Scale: 2}},
		{change.Double, 0, "float", sqltarget.Capacity{Class: sqltarget.Double, NoNaN: true, NoInfinity: true}},
		{change.Varchar, 2, "nvarchar(225)" + binary, sqltarget.Capacity{Class: sqltarget.Text, Length: 225, Unit: sqltarget.UTF16}},
		{change.JSON, 0, "nvarchar(max)" + binary, sqltarget.Capacity{Class: sqltarget.Text, Unit: sqltarget.UTF16}},
		{change.Blob, 1, "varbinary(900)", sqltarget.Capacity{Class: sqltarget.Binary, Length: 900, Unit: sqltarget.Bytes}},
		{change.Blob, 0, "varbinary(max)", sqltarget.Capacity{Class: sqltarget.Binary, Unit: sqltarget.Bytes}},
		{change.Time, 0, "time(6)", sqltarget.Capacity{Class: sqltarget.Time, Step: 1, NoEndOfDay: true}},
	} {
		assert.Equal(t, c.declared, declare(c.typ, c.keys))
		assert.Equal(t, c.holds, capacity(c.declared), c.declared)
	}
	assert.True(t, capacity("varchar(9) collate Latin1_General_CI_AS").OnlyASCII)
	assert.False(t, capacity("varchar(9) collate Latin1_General_100_CI_AS_SC_UTF8").OnlyASCII)
	assert.Equal(t, int64(10_000), capacity("datetime").Step)
	assert.Equal(t, sqltarget.Unsupported, capacity("xml").Class)
}

func TestATargetsStatementsKeepToTheServersLimits(t *testing.T) {
	assert.Empty(t, targetDialect.Index(orders.Ref, "i", []sqltarget.Field{{Name: "k", Declared: "nvarchar(max)"}}), "no index takes such a column")
	assert.Equal(t, `exec sp_rename N'[dbo].[orders]', N'it''s'`, targetDialect.Rename(orders.Ref, "it's"))
	assert.Equal(t, "2026-01-02T03:04:05", toDriver(&sqltarget.Field{Capacity: capacity("datetime")}, "2026-01-02 03:04:05"))
	assert.Equal(t, []byte(nil), toDriver(&sqltarget.Field{Capacity: capacity("binary(2)")}, nil))
}
