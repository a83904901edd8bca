package duck_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

func TestArgumentsComeBackAsTheyWere(t *testing.T) {
	var got []any
	err := ducktest.Connect(t).Each(t.Context(), "select ?, ?, ?, ?, ?, ?::int", func(row *duck.Rows) error {
		got = []any{row.Bool(0), row.Int(1), row.Float(2), row.Text(3), string(row.Bytes(4)), row.Null(5)}
		return nil
	}, true, int64(-7), 0.5, "it's\x00", []byte{0xff}, nil)
	require.NoError(t, err)
	assert.Equal(t, []any{true, int64(-7), 0.5, "it's\x00", "\xff", true}, got)
}

func TestMisuseIsAnError(t *testing.T) {
	conn := ducktest.Connect(t)
	_, err := conn.Int(t.Context(), "select 'seven' as n")
	require.ErrorContains(t, err, "column n was read as a type that it does not have")
	_, err = conn.Int(t.Context(), "select ?", uint8(7))
	require.ErrorContains(t, err, "can't bind a uint8")
	_, err = conn.Int(t.Context(), "select 1\x00 + 1")
	assert.ErrorContains(t, err, "NUL")
}

func TestAnErrorSaysWhetherTheStatementIsAtFault(t *testing.T) {
	conn, err := duck.Scratch(t.Context(), duck.Options{MemoryLimit: "4MB"})
	require.NoError(t, err)
	defer conn.Close()
	var failure *duck.Error

	require.ErrorAs(t, conn.Script(t.Context(), "select 'x'::int"), &failure)
	assert.False(t, failure.Machine)
	assert.Equal(t, "Could not convert string 'x' to INT32", failure.Error())
	assert.False(t, duck.IsDamage(failure))

	require.ErrorAs(t, conn.Script(t.Context(), "select list(range) from range(10000000)"), &failure)
	assert.True(t, failure.Machine)
	assert.ErrorContains(t, failure, "raise settings.memory_limit")
}

func TestAFileThatIsNoDatabaseIsDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.duckdb")
	require.NoError(t, os.WriteFile(path, make([]byte, 20000), 0o600))
	_, err := duck.OpenReadOnly(t.Context(), path, duck.Options{})
	assert.True(t, duck.IsDamage(err), err)
	_, inWAL := duck.WALDamageOf(err)
	assert.False(t, inWAL)
	assert.ErrorContains(t, err, "weir restore")
}

func TestBatchesCarryAQuerysRowsToATable(t *testing.T) {
	from, to := ducktest.Connect(t), ducktest.Connect(t)
	columns := []change.Column{{Name: "n", Type: change.Integer}, {Name: "a text", Type: change.Varchar}}
	const rows = "select nullif(range % 7, 0), repeat('x', nullif(range % 30, 1)) from range(5000)"
	appender, err := to.Gather(t.Context(), "copied", columns)
	require.NoError(t, err)
	defer appender.Close()
	require.NoError(t, from.Batches(t.Context(), rows, columns, func(batch *change.Batch) error { return appender.Append(t.Context(), batch) }))
	require.NoError(t, appender.Flush(t.Context()))

	different, err := to.Int(t.Context(), "select count(*) from ((from copied except all "+rows+") union all ("+rows+" except all from copied))")
	require.NoError(t, err)
	assert.Zero(t, different)
	described, err := to.Describe(t.Context(), duck.NoRows(columns))
	require.NoError(t, err)
	assert.Equal(t, columns, described)
}

func TestParameterTypesFollowFromTheirUse(t *testing.T) {
	types, err := ducktest.Connect(t).ParameterTypes(t.Context(), "select $day::date, $small::tinyint, $amount::decimal(9, 2), $names::varchar[]")
	require.NoError(t, err)
	assert.Equal(t, map[string]change.Type{"day": change.Date, "small": change.SmallInt, "amount": change.Decimal(change.MaxPrecision, 0), "names": "VARCHAR[]"}, types)
}

func TestAReaderReadsOnlyItsFolders(t *testing.T) {
	allowed, other := t.TempDir(), t.TempDir()
	db, err := duck.Reader(t.Context(), []string{allowed}, duck.Options{})
	require.NoError(t, err)
	defer db.Close()
	conn, err := db.Connect(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	for folder, readable := range map[string]bool{allowed: true, other: false} {
		path := filepath.Join(folder, "a.txt")
		require.NoError(t, os.WriteFile(path, []byte("text"), 0o600))
		_, err := conn.Texts(t.Context(), "select content from read_text("+ident.Literal(path)+")")
		assert.Equal(t, readable, err == nil, err)
	}
}
